"""Measures a cycle on the farm beside ProcessPoolExecutor.map and Dask's map.

Steps sleep, so the figures hold on a machine with fewer cores than workers. The contenders take
turns at each cycle, and the first two cycles of each workload are not counted.
"""

import argparse
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from schedlet.cycles import Farm

UNCOUNTED = 2


def step(seconds):
    if seconds:
        time.sleep(seconds)
    return seconds


def uneven_cycles(seed, arguments):
    """Log-normal steps, each of which strays by a tenth from cycle to cycle."""
    rng = random.Random(seed)
    base = [arguments.median * rng.lognormvariate(0, 1) for _ in range(arguments.steps)]
    for _ in range(UNCOUNTED + arguments.cycles):
        yield [seconds * rng.lognormvariate(0, 0.1) for seconds in base]


def timed(run, items, seed):
    start = time.perf_counter()
    results = run(items, [(seed, position) for position in range(len(items))])
    seconds = time.perf_counter() - start
    assert results == items
    return seconds


def compare(contenders, arguments):
    lengths, bounds = {name: [] for name in contenders}, []
    for seed in range(1, arguments.seeds + 1):
        for number, items in enumerate(uneven_cycles(seed, arguments)):
            row = {name: timed(run, items, seed) for name, run in contenders.items()}
            if number >= UNCOUNTED:
                bounds.append(max(sum(items) / arguments.workers, *items))
                for name, seconds in row.items():
                    lengths[name].append(seconds)
    print(f"{'':24} {'cycle, s':>9} {'over bound':>11} {'empty step, us':>15}")
    for name, run in contenders.items():
        ratio = statistics.mean(a / b for a, b in zip(lengths[name], bounds, strict=True))
        empty = min(timed(run, [0] * 500, 0) for _ in range(3)) / 500
        print(f"{name:24} {statistics.mean(lengths[name]):9.3f} {ratio:11.3f} {empty * 1e6:15.0f}")


def main():
    # Imported here, so that the executor's workers do not pay for it.
    from distributed import Client, LocalCluster

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--steps", type=int, default=48)
    parser.add_argument("--median", type=float, default=0.1, help="of a step, in seconds")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cycles", type=int, default=2, help="counted for each seed")
    arguments = parser.parse_args()
    count = arguments.workers
    with (
        LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
        ProcessPoolExecutor(count, get_context("spawn")) as executor,
        Farm(count, progress=False) as farm,
        Farm(client=client, progress=False) as dask_farm,
    ):
        contenders = {
            "Farm": lambda items, keys: farm.map(step, items, keys=keys),
            "ProcessPoolExecutor.map": lambda items, _: list(executor.map(step, items)),
            "Farm on Dask": lambda items, keys: dask_farm.map(step, items, keys=keys),
            "Client.map": lambda items, _: client.gather(client.map(step, items, pure=False)),
        }
        compare(contenders, arguments)


if __name__ == "__main__":
    main()
