"""Times stepped replays, orders that are asked before each round, and sweeps.

The replays are of KTH's log in $SCHEDLET_DATA, and are timed by the processor's clock.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import schedlet as sl


def wfp3(jobs: sl.Jobs, cluster: sl.ClusterState) -> Any:
    return -((jobs["wait"] / jobs["time_limit"]) ** 3) * jobs["cpu"]


def step_through(log: sl.Log, look: Callable[[sl.SteppedReplay], object]) -> sl.Replay:
    steps = sl.SteppedReplay(log)
    while steps.step():
        look(steps)
    return steps.finish()


def time_replays(log: sl.Log) -> None:
    cases = {
        "Plain": lambda: sl.replay(log),
        "Stepped": lambda: step_through(log, lambda steps: None),
        "Stepped, reading the waiting jobs": lambda: step_through(
            log, lambda it: it.waiting["cpu"]
        ),
        "WFP3 as an order": lambda: sl.replay(log, order=wfp3),
    }
    print("| Replay | A job | Bounded slowdown |\n|---|---|---|")
    for name, call in cases.items():
        times = []
        for _ in range(3):
            began, result = time.process_time(), call()
            times.append(time.process_time() - began)
        each, slowdown = min(times) / len(log.jobs) * 1e6, result.summary["bounded_slowdown"]
        print(f"| {name} | {each:.1f} µs | {slowdown:.1f} |")


def time_sweeps(log: sl.Log) -> None:
    grid = sl.grid(policy=["easy", "fair", "smallest", "multifactor"], depth=range(1, 6))
    with ProcessPoolExecutor() as pool:
        for name, executor in {"threads": None, "processes": pool}.items():
            began, own = time.perf_counter(), time.process_time()
            rows = len(sl.compare(log, grid, executor=executor, progress=False).table)
            wall, own = time.perf_counter() - began, time.process_time() - own
            print(f"{rows} scenarios on {name}: {wall:.1f} s, and {own:.2f} s in this process")


if __name__ == "__main__":
    if "SCHEDLET_DATA" in os.environ:
        kth = sl.read_log(
            Path(os.environ["SCHEDLET_DATA"], "swf-easy-reference/KTH-SP2.easy.swf.gz")
        )
        time_replays(kth)
        time_sweeps(kth)
    else:
        print("skipped: the log needs SCHEDLET_DATA")
