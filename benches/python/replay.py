"""Times EASY backfilling beside a SimPy loop of the same rules, and the whole command on Curie.

It also gives the figures of the logs in $SCHEDLET_DATA, which it needs.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import simpy

import schedlet as sl


def easy_in_simpy(log: sl.Log, processors: int) -> int:
    """The total wait. Each job is a process, and a pass follows the last event of each second."""
    world, free, total_wait, is_due = simpy.Environment(), processors, 0, False
    waiting: list[Any] = []
    running: dict[int, tuple[int, int]] = {}

    def schedule(_: object) -> None:
        nonlocal free, total_wait, is_due
        is_due, shadow, spare, kept = False, None, 0, []
        for job in waiting:
            key, submit, limit, size, started = job
            if shadow is None and size > free:
                spare = free - size
                for shadow, ending in groupby(sorted(running.values()), lambda it: it[0]):  # noqa: B007
                    if (spare := spare + sum(size for _, size in ending)) >= 0:
                        break
            is_long = shadow is not None and world.now + limit > shadow
            if size > free or (is_long and size > spare):
                kept.append(job)
                continue
            free, spare = free - size, spare - size * is_long
            running[key] = (int(world.now) + limit, size)
            total_wait += int(world.now) - submit
            started.succeed()
        waiting[:] = kept

    def call_for_a_pass() -> None:
        nonlocal is_due
        if not is_due:
            is_due = True
            world.timeout(0).callbacks.append(schedule)

    def live(
        key: int, submit: int, run_time: int, limit: int, size: int
    ) -> Generator[Any, Any, None]:
        nonlocal free
        yield world.timeout(submit)
        waiting.append((key, submit, limit, size, started := world.event()))
        call_for_a_pass()
        yield started
        yield world.timeout(run_time)
        free += running.pop(key)[1]
        call_for_a_pass()

    for key, row in enumerate(
        log.jobs[["submit", "run_time", "time_limit", "cpu"]].astype(int).values.tolist()
    ):
        world.process(live(key, *row))
    world.run()
    return total_wait


def best_of(runs: int, call: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        began, answer = time.perf_counter(), call()
        times.append(time.perf_counter() - began)
    return min(times), answer


def time_replays(logs: Path) -> None:
    log = sl.read_log(logs / "KTH-SP2.easy.swf.gz")
    ours, result = best_of(20, partial(sl.replay, log))
    theirs, total_wait = best_of(3, partial(easy_in_simpy, log, 100))
    assert total_wait == result.summary["total_wait"]
    rates = [f"{len(log.jobs) / seconds:,.0f} jobs a second" for seconds in (ours, theirs)]
    print(f"KTH from Python: {rates[0]}; SimPy: {rates[1]}; ratio {theirs / ours:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "schedlet", "replay", str(logs / "CEA-curie.easy.swf.gz")]
        command += ["--out", f"{folder}/out.csv"]
        seconds, _ = best_of(5, partial(subprocess.check_output, command))
    print(f"The whole command on Curie: {seconds:.2f} s\n")


def compare_policies(logs: Path) -> None:
    print("| Log | `easy` | `fair` | `smallest` |\n|---|---|---|---|")
    for path in sorted(logs.glob("*.gz")):
        table = sl.compare(path, ["easy", "fair", "smallest"], progress=False).table
        cells = zip(table["bounded_slowdown"], table["longest_wait"] / 3600, strict=True)
        row = " | ".join(f"{slowdown:.1f}, {hours:.0f} h" for slowdown, hours in cells)
        print(f"| {path.name.partition('.')[0]} | {row} |")


if __name__ == "__main__":
    if "SCHEDLET_DATA" in os.environ:
        data = Path(os.environ["SCHEDLET_DATA"])
        time_replays(data / "swf-easy-reference")
        compare_policies(data / "swf-easy-reference")
    else:
        print("skipped: the logs need SCHEDLET_DATA")
