"""What a cluster takes, and what happens when memory runs out. Each case has its own process."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

import schedlet as sl

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

PRELUDE = """
import itertools, resource
import numpy as np
import schedlet as sl

def status(field):
    with open("/proc/self/status") as lines:
        return 1024 * next(int(it.split()[1]) for it in lines if it.startswith(field))

def leave(megabytes):
    most = resource.RLIM_INFINITY if megabytes is None else status("VmSize") + (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (most, resource.RLIM_INFINITY))

def add_gpu_node(number):
    gpus = [sl.Device("gpu", f"gpu{it}", memory="80G", tags={"bus": str(it)}) for it in range(8)]
    cluster.add_node(f"node-{number}", cpu=64, memory="256G", devices=gpus)

cluster = sl.Cluster()
"""


def run(*parts: str) -> str:
    code = PRELUDE + "\n".join(map(dedent, parts))
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@linux_only
@pytest.mark.parametrize("start", ["cluster.place(job)", "cluster.submit(job) or cluster.round()"])
def test_a_node_with_8_gpus_and_8_jobs_takes_6_kb_at_the_peak(start: str) -> None:
    """Just past a power of two, where growth has the most to copy."""
    peak = run(f"""
        before, nodes = status("VmRSS"), 4100
        for number in range(nodes):
            add_gpu_node(number)
        for number in range(8 * nodes):
            job = sl.Job(f"job-{{number}}", cpu=4, memory="16G", gpu=1, preemptible=True)
            {start}
        print((status("VmHWM") - before) // nodes)
        assert cluster.resources["gpu"].free == 0
    """)
    assert int(peak) <= 6000


@linux_only
def test_a_node_with_a_group_of_its_own_takes_3_kb_at_the_peak() -> None:
    peak = run("""
        before, nodes = status("VmRSS"), 8200
        for number in range(nodes):
            cluster.add_node(number, cpu=64, memory="256G", groups=["all", f"h{number}"])
        print((status("VmHWM") - before) // nodes)
        for number in (0, 7, 4242, nodes - 1):
            assert cluster.plan(sl.Job(0, cpu=1, groups=f"h{number}")).node == number
    """)
    assert int(peak) <= 3000


HUNGRY = {
    "nodes": "for it in itertools.count(100): add_gpu_node(it)",
    "groups": "for it in itertools.count(): cluster.add_node(it, cpu=1, groups=f'h{it}')",
    "queues": "for it in itertools.count(): cluster.add_queue(it)",
    "placed": "for it in itertools.count(): cluster.place(tiny.named(it))",
    "submitted": "for it in itertools.count(): cluster.submit(tiny.named(it))",
    "requests": "for it in itertools.count(1): cluster.submit(sl.Job(it, memory=it))",
    "rounds": """
        for it in itertools.count():
            cluster.submit(tiny.named(it))
            if it % 5000 == 0:
                kept.append(cluster.round())
    """,
    "plans": "while True: kept.append(cluster.plan(tiny))",
    "gangs": "while True: kept.append(cluster.plan(sl.Job(0, memory=1, members=20000)).placements)",
    "copies": "while True: kept.append(cluster.copy())",
    "bulk": "cluster.place_many(many, memory=1)",
    "replay": "while True: kept.append(sl.replay(log))",
    "python": """
        try:
            while True: kept.append(bytes(1000))
        except MemoryError:
            while True: kept.append((cluster.node("node-0"), cluster.plan(tiny)))
    """,
}
LOG = """
    import pandas as pd
    jobs = pd.DataFrame({"submit": np.arange(50_000), "run_time": 10, "cpu": 1})
    log = sl.read_log(jobs, nodes=pd.DataFrame({"node": ["box"], "cpu": [16]}))
    sl.replay(sl.generate_log(10, 2))
"""


@linux_only
@pytest.mark.parametrize("megabytes", [7, 30])
@pytest.mark.parametrize("case", HUNGRY)
def test_running_out_raises_and_leaves_the_cluster_usable(case: str, megabytes: int) -> None:
    hungry = "\n".join("    " + line for line in dedent(HUNGRY[case]).splitlines())
    run(
        LOG if case == "replay" else "",
        f"""
        for number in range(100):
            add_gpu_node(number)
        tiny, kept, many = sl.Job("tiny", memory=1), [], list(range(500_000))
        cluster.place_many(["first"], memory=1)
        cluster.release("first")
        leave({megabytes})
        """,
        f"try:\n{hungry}\n    raise SystemExit('it fits')\nexcept MemoryError:\n    kept.clear()",
        """
        assert cluster.node("node-1").capacity["cpu"] == 64
        leave(None)
        for name in cluster.jobs:
            cluster.release(name)
        assert cluster.resources["memory"].held == 0
        add_gpu_node(-1)
        cluster.submit(sl.Job("last", gpu=8, cpu=64))
        assert [it.job.name for it in cluster.round().starts] == ["last"]
        """,
    )


def test_sharing_equal_descriptions_does_not_show() -> None:
    by_text, by_bytes = (sl.Device("gpu", 0, memory=it) for it in ("1Gi", 2**30))
    assert by_text == by_bytes
    assert (by_text.attributes["memory"], by_bytes.attributes["memory"]) == ("1Gi", 2**30)
    cluster = sl.Cluster()
    cluster.add_node("box", cpu=64)
    jobs = [sl.Job(it, cpu=cpu, priority=it % 2) for it, cpu in enumerate([1, 1, 1.0, "1", 1, 1])]
    for job in jobs:
        cluster.submit(job)
    cluster.reorder(0, rank=5)
    assert [repr(cluster.job(it).job) for it in range(1, 6)] == list(map(repr, jobs[1:]))
