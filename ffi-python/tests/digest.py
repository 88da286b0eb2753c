"""The scenario of ffi-c/examples/firmware/src/scenario, through the Python package."""

import struct

import pandas as pd

import schedlet as sl
from schedlet import resize as resizing
from schedlet.cycles import Dispatcher
from schedlet.versions import Application, DeviceRecipe, Gpu, Host, PlanClass, Version, remaining

NODES, JOBS, SHAPES = 70, 600, 12
WORD = 2**64


class Script:
    random, digest = 1, 0

    def below(self, bound):
        self.random = (self.random * 6364136223846793005 + 1442695040888963407) % WORD
        return (self.random >> 33) % bound

    def note(self, *answers):
        for answer in answers:
            if isinstance(answer, float):
                (answer,) = struct.unpack("Q", struct.pack("d", answer))
            mixed = (self.digest ^ answer) * 0x100000001B3 % WORD
            self.digest = (mixed << 29 | mixed >> 35) % WORD


def versions(script):
    half = DeviceRecipe("nvidia", 0.5, efficiency=0.2)
    classes = [
        PlanClass("threads", threads_max=6, flops_scale=1.1),
        PlanClass("gpu", cpus=1, cpu_fraction=0.05, devices=[half]),
    ]
    listed = [Version(), Version("threads"), Version("gpu")]
    application = Application(listed, classes)
    for _ in range(100):
        cpus, cpu_flops = 1 + script.below(32), (1 + script.below(20)) * 1e9 / 3
        gpu = Gpu("nvidia", peak_flops=(1 + script.below(90)) * 1e10 / 7, memory=1 << 30)
        host = Host(cpus=cpus, cpu_flops=cpu_flops, memory=1 << 36, gpus=[gpu])
        choice = application.select(host)
        script.note(listed.index(choice.version), choice.usage.flops, application.mix(host).flops)
        script.note(remaining(1e13, choice.usage.flops, elapsed=1 + script.below(999)))


def resize(script):
    job = resizing.Resizer(2, policy := resizing.Damped(max_nodes=500))
    for iteration in range(400):
        overhead = job.nodes * (1 + iteration // 100) + script.below(60)
        policy.observe(job.nodes, max(1000 - overhead, 0) / 1000)
        job.reconfigure()
        script.note(job.nodes)


def cycles(script):
    dispatcher, now, running = Dispatcher(), 0, {}
    for worker in range(3):
        dispatcher.join(worker, now=now)
    for _ in range(8):
        dispatcher.begin_cycle(now=now)
        for step in range(12):
            dispatcher.submit(step)
        for _ in range(12):
            for it in dispatcher.dispatch(now=now):
                seconds = (10 + it.step * 37 % 90) * (1 + it.worker) + script.below(20)
                running[now + seconds, it.worker] = it
                script.note(it.step * 3 + it.worker)
            now, _ = first = min(running)
            dispatcher.finish(running.pop(first), now=now)
        dispatcher.end_cycle(now=now)


def site(script):
    cluster, gpus = sl.Cluster(), [sl.Device("gpu", it, shareable=True) for it in range(4)]
    for node in range(NODES):
        cluster.add_node(node, cpu=16 + script.below(17), devices=gpus[: 2 + script.below(3)])
    for weight in (1, 2, 3):
        cluster.add_queue(f"q{weight}", weight=weight)
    return cluster


def next_job(script):
    shape = script.below(SHAPES)
    return {
        "cpu": 1 + shape,
        "gpu": [0.25, 0.4, 1, 2][shape % 4],
        "members": shape - 7 if shape >= 9 else 1,
        "queue": f"q{1 + script.below(3)}",
        "priority": int(script.below(10) == 0),
        "preemptible": script.below(4) > 0,
    }


def placement(script):
    cluster = site(script)
    for key in range(JOBS):
        if (leaver := script.below(JOBS)) in cluster:
            cluster.release(leaver)
        terms = next_job(script)
        request = sl.Request(cpu=terms.pop("cpu"), gpu=terms.pop("gpu"))
        if (members := terms.pop("members")) > 1:
            request = sl.Gang((request, members), one_per_node=True)
        plan = cluster.place(sl.Job(key, request, **terms), now=key)
        script.note(bool(plan))
        if plan:
            script.note(*plan.nodes)
            script.note(*(grant.position for it in plan.placements for grant in it.devices))
            script.note(*(victim.name for victim in plan.victims))


def replay(script):
    for policy in ("fair", "smallest"):
        cluster, rows = site(script), []
        for submit in range(JOBS):
            row = next_job(script) | {"submit": submit, "run_time": 10 + script.below(400)}
            row["time_limit"] = row["run_time"] + script.below(300)
            rows.append(row | {"user": f"u{script.below(5)}"})
        jobs = pd.DataFrame(rows)
        preemptible = jobs.pop("preemptible")
        result = sl.replay(jobs, policy, nodes=cluster, preemptible=preemptible, exit_time=3)
        script.note(result.summary["bounded_slowdown"])
        script.note(*result.jobs[["start", "node", "lost"]].astype(int).values.ravel().tolist())


def digests():
    for part in (versions, resize, cycles, placement, replay):
        part(script := Script())
        yield f"{part.__name__} {script.digest}"
