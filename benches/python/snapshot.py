"""Times saving and loading a cluster from Python, beside describing it anew."""

import random
import timeit

import schedlet as sl

REPEATS = 3


def describe(nodes: int, jobs: int) -> sl.Cluster:
    """Four jobs run on each node, and the rest wait. There are 1,000 sorts of request."""
    draw, cluster = random.Random(1), sl.Cluster()
    gpus = [sl.Device("gpu", it, memory="80G") for it in range(8)]
    requests = [sl.Request(cpu=1 + it % 16, memory=f"{1 + it // 8}G", gpu=2) for it in range(1000)]
    for node in range(nodes):
        cluster.add_node(f"node{node}", cpu=64, memory="512G", devices=gpus)
    for number in range(jobs):
        job = sl.Job(f"job{number}", draw.choice(requests), time_limit=3600 * draw.randint(1, 48))
        if number < 4 * nodes:
            cluster.adopt(job, f"node{number // 4}")
        else:
            cluster.submit(job)
    return cluster


def time_one(nodes: int, jobs: int) -> None:
    cluster = describe(nodes, jobs)
    snapshot = cluster.save()
    calls = {
        "describe": lambda: describe(nodes, jobs),
        "save": cluster.save,
        "load": lambda: sl.Cluster.load(snapshot),
    }
    times = {name: min(timeit.repeat(it, repeat=REPEATS, number=1)) for name, it in calls.items()}
    figures = ", ".join(f"{name} {1000 * seconds:.0f} ms" for name, seconds in times.items())
    print(f"{nodes} nodes, {jobs} jobs, {len(snapshot) / 1e6:.1f} MB: {figures}")


if __name__ == "__main__":
    time_one(10_000, 100_000)
    time_one(100_000, 1_000_000)
