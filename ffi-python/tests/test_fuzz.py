"""Damaged files and hostile values may raise only schedlet's own exceptions.

Each test tries a few hundred seeds, or as many as fit in its part of $SCHEDLET_FUZZ_SECONDS.
"""

import io
import itertools
import os
import random
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import schedlet as sl
from schedlet import readers, resize, topology, versions
from schedlet.cycles import Dispatcher

FILES = {
    "sacct": b"""\
JobID|User|Partition|Submit|Start|Elapsed|Timelimit|NNodes|ReqMem|AllocTRES|NodeList|State
7_1|ann|gpu|2024-03-04T09:00:00|2024-03-04T09:05:00|02:00:00|1-04:00:00|2|4Gn|cpu=16,gres/gpu:a1=4,mem=64G|g[1-2]|COMPLETED
7.batch|||2024-03-04T09:05:00|2024-03-04T09:05:00|02:00:00||1||cpu=8,mem=32G|g1|COMPLETED
8|bob|a,b|2024-03-04T09:01:00|Unknown|00:00:00|UNLIMITED|1|100Mc||None assigned|PENDING
""",
    "swf": b"""\
; MaxProcs: 4
1 0 5 100 3 -1 -1 3 100 -1 1 1 -1 -1 -1 -1 -1 -1
2 9 0 10 4 1.5 -1 -1 20 -1 1 2 -1 -1 -1 -1 -1 -1
""",
    "table": b"""\
Job;Submit;Run time (min);Cores;RAM (GB);gpus;members;priority;user;gpu_models
a;25/03/2024 14:30;1,5;2;4;0,5;1;3;ann;T4|V100
b;26/03/2024 2:30 PM;1h 30m;500m;1Gi;2;2;-1;bob;
""",
    "nodes": b"node,cpu,memory_gib,gpu,model,count,zone\nbox,8,64,2,T4,2,a\nfat,16,1T,0,,1,b\n",
    "sinfo": b"""\
NODELIST|PARTITION|CPUS|MEMORY|GRES|AVAIL_FEATURES
g[1-2]|gpu*|8|64000+|gpu:a1:2(S:0)|x,y
""",
    "worker": (Path(__file__).parent / "samples/render-node.toml").read_bytes(),
    "hwloc": (Path(__file__).parent / "samples/two-sockets.xml").read_bytes(),
    "matrix": b" GPU0 GPU1 CPU Affinity\nGPU0 X NV2 0-3,8\nGPU1 NV2 X 4-7\n",
    "tree": b"SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n3\nSwitchName=c Switches=a,b\n",
    "blocks": b"BlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n3\nBlockSizes=2,4\n",
    "kubernetes": b"""{"items": [{"metadata": {"name": "a", "labels": {"rack": "1"}},
"spec": {"taints": [{"key": "k"}]}, "status": {"allocatable": {"cpu": "2", "a/gpu": 1}}}]}""",
    "classes": b"""<plan_classes><plan_class><name>mt</name><max_threads>8</max_threads>
<os_regex>(Lin|[[:digit:]a-c\\]]+)\\b.{1,2}</os_regex></plan_class><plan_class><name>g</name>
<gpu_type>nvidia</gpu_type><cuda/><ngpus>0.5</ngpus></plan_class></plan_classes>""",
    "host": b"""<host_info><p_ncpus>6</p_ncpus><p_fpops>4e9</p_fpops><m_nbytes>8e9</m_nbytes>
<os_name>Linux</os_name><os_version>5.4.1</os_version><coprocs><coproc_cuda><count>1</count>
<peak_flops>1e12</peak_flops><available_ram>4e9</available_ram><major>7</major><minor>5</minor>
</coproc_cuda></coprocs></host_info>""",
}
SPLINTERS = [
    *(b"", b"0", b"-1", b"nan", b"inf", b"1e400", b"1e18", b"9" * 25, b"4294967296", b"True"),
    *(b"9999-99-99", b"0001-01-01", b"+01:00", b"[1-99999999]", b"\xff", b"\0", "²é".encode()),
    *(bytes([mark]) for mark in b"\n\r\t \"',;|=:.-_[]<>&\\"),
]
INTEGERS = [0, -1, 64, 65, 2**31, 2**32, 2**53 + 1, 2**63, 2**64, -(2**70), 10**400, True]
REALS = [0.0, -0.0, -1.5, 1e-320, 1e-4, 1e19, 1e308, float("inf"), float("nan")]
TEXTS = ["", " ", "gpu", "cpu", "default", "a", "4G", "1e999", "-1", "\0", "\ud800", "*", "é" * 999]


class Draw(random.Random):
    def either(self, usual, odd):
        return self.choice(odd) if self.random() < 0.08 else usual

    def count(self, most=4):
        return self.either(self.randint(1, most), INTEGERS)

    def real(self):
        return self.either(self.randint(1, 40) / 4, REALS + INTEGERS)

    def amount(self):
        return self.either(self.count(), REALS + TEXTS)

    def name(self):
        return self.either(self.choice("abc"), TEXTS + INTEGERS)

    def text(self, usual):
        return self.either(usual, TEXTS)

    def damaged(self, kind):
        data = FILES[kind]
        for _ in range(self.choice([0, 1, 1, 2, 5])):
            start, source = self.randrange(len(data) + 1), self.randrange(len(data) + 1)
            new = self.choice([*SPLINTERS, data[source : source + 30]])
            data = data[:start] + new + data[start + self.choice([0, 0, 1, 2, 9]) :]
        return io.BytesIO(data)


def logs(draw):
    kind, nodes = draw.choice([("sacct", "sinfo"), ("swf", "nodes"), ("table", "nodes")])
    log = sl.read_log(draw.damaged(kind), nodes=draw.choice([None, draw.damaged(nodes)]))
    result = sl.replay(log, draw.choice(["easy", "fair", "smallest"]))
    return log._repr_html_(), result._repr_html_(), result.jobs


def lists(draw):
    with suppress(sl.SchedletError):
        readers.read_jobs(draw.damaged("table"))
    with suppress(sl.SchedletError):
        sl.Cluster().add_worker(readers.read_worker(draw.damaged("worker")))
    return sl.Cluster.from_nodes(draw.damaged(draw.choice(["nodes", "sinfo"])))._repr_html_()


def machines(draw):
    kind, read = draw.choice([("hwloc", topology.read_hwloc), ("matrix", topology.read_nvidia_smi)])
    machine, it = read(draw.damaged(kind)), sl.Cluster()
    it.add_node("a", **machine.keywords())
    gpu = sl.Device("gpu", 0, zone=draw.count(1), link=draw.name())
    zones = [sl.Zone(cores=draw.text("8-9")), sl.Zone(cores=[draw.count()], memory=draw.amount())]
    it.add_node("b", zones=zones, devices=gpu)
    return repr(machine), repr(it.place(sl.Job(0, cpu=draw.amount(), align=draw.text("strict"))))


def networks(draw):
    if (kind := draw.choice(["tree", "blocks", "kubernetes"])) == "kubernetes":
        layout = topology.read_kubernetes(draw.damaged(kind), levels=draw.text("rack"))
    else:
        layout = topology.read_topology_conf(draw.damaged(kind))
    it, level = sl.Cluster(levels=layout.levels), draw.text(layout.levels[0])
    for name in layout.nodes:
        it.add_node(name, **layout.keywords(name))
    near = {draw.choice(["segment", "spread"]): (level, draw.count(2)), "required": level}
    return repr(layout), repr(it.place(sl.Job(0, members=draw.count(), **near)))


def boinc(draw):
    classes = versions.load_classes(draw.damaged("classes").read())
    application = versions.Application([versions.Version(it.name) for it in classes], classes)
    host = versions.load_host(draw.damaged("host").read())
    return list(map(str, application.explain(host))), application.mix(host)


def job(draw):
    need = sl.Need(draw.text("gpu"), draw.count(2), memory=draw.amount())
    request = sl.Request(
        amounts={draw.text("cpu"): sl.Range(draw.amount(), draw.amount())},
        devices=draw.choice([[], need]),
        selector=draw.choice([None, {draw.text("zone"): draw.name()}]),
        groups=draw.choice([(), draw.text("r*")]),
    )
    request = draw.choice([request, sl.Alternatives((request, draw.real()))])
    terms = {"priority": draw.count(), "time_limit": draw.real(), "rank": draw.count()}
    members = draw.choice([{}, {"members": draw.count(), "members_min": draw.count(1)}])
    return sl.Job(draw.name(), request, preemptible=True, **terms, **members)


def cluster(draw):
    it = sl.Cluster(device_types={"gpu": ["memory"]}, resources=["cpu"])

    def node():
        devices = [sl.Device(draw.text("gpu"), draw.name(), memory=draw.amount())]
        labels = {draw.text("zone"): draw.name()}
        return {
            "cpu": draw.amount(),
            "devices": devices,
            "labels": labels,
            "groups": draw.text("r"),
        }

    calls = [
        lambda: it.add_node(draw.name(), jobs_max=draw.count(), **node()),
        lambda: it.update_node(draw.name(), **node()),
        lambda: it.remove_node(draw.name()),
        lambda: it.add_queue(draw.name(), weight=draw.amount(), share=draw.real()),
        lambda: it.update_resource(draw.text("cpu"), multiplier=draw.amount(), total=draw.amount()),
        lambda: it.set_pool(draw.text("licence"), draw.amount()),
        lambda: it.place(job(draw), now=draw.real())._repr_html_(),
        lambda: it.plan(job(draw), score=lambda nodes: [draw.real() for _ in nodes.nodes]),
        lambda: it.place(job(draw), judge=lambda _: draw.count()),
        lambda: it.resize(draw.name(), draw.count()),
        lambda: it.adopt(job(draw), draw.name(), started=draw.real()),
        lambda: it.place_many([draw.name()], cpu=[draw.amount()]),
        lambda: it.submit(job(draw), now=draw.real()),
        lambda: it.round(draw.real(), budget=draw.count()),
        lambda: it.reorder(draw.name(), priority=draw.count()),
        lambda: it.update_job(draw.name(), time_limit=draw.real(), time_limit_min=draw.real()),
        lambda: it.hold(draw.name()),
        lambda: it.set_begin(draw.name(), draw.real()),
        lambda: it.set_submitted(draw.name(), draw.real()),
        lambda: it.suspend(draw.name(), frees=draw.text("cpu"), now=draw.real()),
        lambda: it.resume(draw.name(), now=draw.real()),
        lambda: it.release_member(draw.name(), draw.count()),
        lambda: it.fail_node(draw.name()),
        lambda: it.fail_start(draw.name(), draw.name()),
        lambda: it.why_waiting(draw.name()),
        lambda: it.release(draw.name()),
        lambda: setattr(it, "score", draw.text("spread")),
        lambda: setattr(
            it, "rules", sl.Rules(run_min=draw.real(), ranking=draw.text("least_impact"))
        ),
        lambda: setattr(it, "round_settings", sl.RoundSettings(look_back=draw.count())),
        it._repr_html_,
    ]
    for call in draw.choices(calls, k=40):
        with suppress(sl.SchedletError):
            str(call())


def scenario(draw):
    jobs = {"submit": [draw.real(), 0], "run_time": [draw.real(), 9], "cpu": [draw.amount(), 1]}
    nodes = {"node": [draw.name()], "cpu": [draw.amount()]}
    return repr(
        sl.replay(
            pd.DataFrame(jobs | {"queue": [draw.name(), "a"]}, dtype=object),
            draw.text("fair"),
            nodes=pd.DataFrame(nodes, dtype=object),
            weights={"a": draw.amount()},
            order=lambda jobs: [draw.real() for _ in jobs.index],
            priority=draw.count(),
            exit_time=draw.real(),
            failures=[(nodes["node"][0], draw.real(), draw.real())],
        )
    )


def application(draw):
    recipe = versions.DeviceRecipe(draw.text("nvidia"), draw.real(), memory=draw.count())
    plan_class = versions.PlanClass(
        "a", cpus=draw.real(), threads_max=draw.count(), devices=[recipe], text=draw.text("-x")
    )
    listed = [versions.Version(draw.text("a"), number=draw.count())]
    gpu = versions.Gpu(draw.text("nvidia"), peak_flops=draw.real(), count=draw.count())
    host = versions.Host(cpus=draw.count(), cpu_flops=draw.real(), memory=draw.count(), gpus=[gpu])
    versions.remaining(draw.real(), draw.real(), elapsed=draw.real())
    return versions.Application(listed, [plan_class]).mix(host, steps_max=draw.count())


def resizer(draw):
    policy = resize.Damped(max_nodes=draw.count(99), cooldown=draw.count())
    it = resize.Resizer(draw.count(), policy, interval=draw.count())
    policy.observe(draw.count(), draw.either(0.9, REALS + INTEGERS))
    it.next_expand(nodes=draw.count())
    it.check(draw.text("expand"), now=draw.count())
    it.complete(nodes=draw.count(1), now=draw.count(9))


def dispatcher(draw):
    it = Dispatcher(half_life=draw.count())
    it.join(draw.name(), now=draw.real())
    it.submit(draw.name())
    for assignment in it.dispatch(now=draw.real()):
        it.finish(assignment, duration=draw.real(), now=draw.real())


USES = [logs, lists, machines, networks, boinc, cluster, scenario, application, resizer, dispatcher]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("use", USES, ids=lambda use: use.__name__)
def test_only_our_own_exceptions_come_out(use):
    seconds = float(os.environ.get("SCHEDLET_FUZZ_SECONDS", 0)) / len(USES)
    deadline, sound = time.monotonic() + seconds, 0
    for seed in itertools.count():
        try:
            use(Draw(seed))
            sound += 1
        except sl.SchedletError:
            pass
        except BaseException as error:
            error.add_note(f"The seed was {seed}.")
            raise
        if seed >= 200 and time.monotonic() > deadline:
            break
    assert sound > seed / 50, "too few cases got to the end to show anything"
