"""Measures a step's cost through Python, with the loop that plays the cycles included."""

import heapq
import random
import time

from schedlet.cycles import Dispatcher


def play(dispatcher, work, speeds, now):
    dispatcher.begin_cycle(now=now)
    for step in range(len(work)):
        dispatcher.submit(step)
    running = []
    for _ in work:
        for assignment in dispatcher.dispatch(now=now):
            end = now + work[assignment.step] / speeds[assignment.worker]
            heapq.heappush(running, (end, assignment.worker, assignment))
        now, _, assignment = heapq.heappop(running)
        dispatcher.finish(assignment, now=now)
    dispatcher.end_cycle(now=now)
    return now


for steps, workers in [(100, 16), (3000, 1000), (100_000, 1000)]:
    rng, dispatcher, now, costs = random.Random(1), Dispatcher(), 0.0, []
    base = [rng.lognormvariate(0, 1) for _ in range(steps)]
    speeds = [rng.uniform(1, 4) for _ in range(workers)]
    for worker in range(workers):
        dispatcher.join(worker, now=now)
    for _ in range(12):
        work = [each * rng.lognormvariate(0, 0.1) for each in base]
        start = time.process_time()
        now = play(dispatcher, work, speeds, now)
        costs.append((time.process_time() - start) / steps)
    print(f"{steps}x{workers}: {sum(costs[4:]) / 8 * 1e6:.2f} us a step")
