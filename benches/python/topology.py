"""Times a gang's plan among racks, and an aligned job beside a plain one, through Python."""

import random
import time
import timeit
from collections.abc import Callable

import schedlet as sl

LEVELS = {"pod": 256, "block": 64, "rack": 16}


def best_micros(call: Callable[[], object], number: int) -> float:
    """In processor time, which other programs disturb least."""
    return min(timeit.repeat(call, timer=time.process_time, number=number, repeat=9)) / number * 1e6


def time_gang(nodes: int, members: int) -> None:
    """Half of the nodes are busy, and one changes before each plan."""
    cluster, draw = sl.Cluster(levels=LEVELS), random.Random(1)
    for node in draw.sample(range(nodes), nodes):
        cluster.add_node(node, cpu=1, labels={level: node // it for level, it in LEVELS.items()})
    busy = draw.sample(range(nodes), nodes // 2)
    for node in busy:
        cluster.adopt(sl.Job(node, cpu=1, time_limit=draw.randrange(60, 86400)), node)
    gang = sl.Job("gang", cpu=1, members=members, preferred="rack", time_limit=3600)
    moved = sl.Job(busy[0], cpu=1, time_limit=600)

    def plan() -> None:
        cluster.release(moved)
        cluster.adopt(moved, moved.name)
        assert len(cluster.plan(gang).nodes) == members

    print(f"{members:3} members on {nodes:6,} nodes: plan {best_micros(plan, 20):8.1f} µs")


def time_aligned(nodes: int) -> None:
    """Each node has two zones and four linked pairs of GPUs, and the cluster is half full."""
    cluster = sl.Cluster()
    zones = [sl.Zone(cores=range(first, first + 32), memory="256G") for first in (0, 32)]
    gpus = [sl.Device("gpu", index, zone=index // 4, link=index // 2) for index in range(8)]
    for node in range(nodes):
        cluster.add_node(node, zones=zones, devices=gpus)
    draw, running = random.Random(1), sl.Job(0, cpu=8, memory="32G", gpu=1, align="prefer")
    for index, gpu in enumerate(draw.sample(range(nodes * 8), nodes * 4)):
        cluster.adopt(running.named(index), sl.Seat(gpu // 8, [gpu % 8]))

    def micros(align: str | None, read: bool = False) -> float:
        job = sl.Job("job", cpu=8, memory="32G", gpu=2, align=align)

        def place() -> None:
            plan = cluster.place(job)
            assert plan.placements[0].cores if read else plan
            cluster.release(job)

        return best_micros(place, 2000)

    plain, aligned, read = micros(None), micros("strict"), micros("strict", read=True)
    print(
        f"place and release on {nodes:6,} nodes: plain {plain:.1f} µs, aligned {aligned:.1f} µs "
        f"({aligned / plain:.2f} times), and with its cores read {read:.1f} µs"
    )


if __name__ == "__main__":
    time_gang(64, 8)
    time_gang(16_384, 256)
    time_aligned(16)
    time_aligned(16_384)
