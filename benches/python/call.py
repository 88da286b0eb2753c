"""Times a cluster's calls from Python beside the same calls from Rust, in benches/examples/call.rs.

`make bench-languages` builds that, and runs this.
"""

import subprocess
import time
import timeit

import numpy as np

import schedlet as sl

NODES, RUNNING, CALLS, BATCHES = 1000, 4000, 1000, 200
ASKS = {"cpu": 4, "memory": "16G", "gpu": 1}

IN_BOTH = {
    "plan": "cluster.plan(job)",
    "plan, refused": "cluster.plan(too_large)",
    "place and release": "cluster.place(job); cluster.release(job)",
    "plan, commit and release": "cluster.commit(cluster.plan(job)); cluster.release(job)",
}
IN_PYTHON = {
    "job.named(name)": "job.named('other')",
    "Job(name, request)": "sl.Job('other', job.request)",
    "Job(name, cpu=, memory=, gpu=)": "sl.Job('other', **ASKS)",
    "plan and .placements": "cluster.plan(job).placements",
    "plan, refused, and its text": "str(cluster.plan(too_large))",
}


def empty_cluster() -> sl.Cluster:
    cluster, gpus = sl.Cluster(), [sl.Device("gpu", it, memory="80G") for it in range(8)]
    for node in range(NODES):
        cluster.add_node(node, cpu=64, memory="512G", devices=gpus)
    return cluster


def time_calls() -> None:
    in_rust = map(float, subprocess.check_output("target/release/examples/call", text=True).split())
    cluster = empty_cluster()
    cluster.place_many(range(RUNNING), **ASKS)
    job, too_large = sl.Job("job", **ASKS), sl.Job("large", **ASKS | {"cpu": 65})
    names = globals() | {"cluster": cluster, "job": job, "too_large": too_large}

    def nanoseconds(statement: str, calls: int) -> float:
        best = min(timeit.repeat(statement, globals=names, number=calls, repeat=BATCHES))
        return best / calls * 1e9

    for (name, statement), rust in zip(IN_BOTH.items(), in_rust, strict=True):
        python = nanoseconds(statement, CALLS)
        print(f"{name:32} {python:6.0f} ns, in Rust {rust:5.0f}: {python - rust:5.0f} more")
    for name, statement in IN_PYTHON.items():
        print(f"{name:32} {nanoseconds(statement, CALLS // 10):6.0f} ns")


def time_bulk() -> None:
    count, draw, empty = 50_000, np.random.default_rng(1), empty_cluster()
    amounts = {"cpu": draw.choice([0.5, 1], count), "memory": draw.choice([1e9, 4e9], count)}
    times = []
    for _ in range(10):
        cluster, began = empty.copy(), time.process_time()
        assert cluster.place_many(range(count), **amounts).placed.all()
        times.append(time.process_time() - began)
    print(f"{'place_many, for each job':32} {min(times) / count * 1e9:6.0f} ns")


if __name__ == "__main__":
    time_calls()
    time_bulk()
