"""Plays cycles of known work on workers of known speed. The dispatcher sees only durations."""

import heapq
import math

from schedlet.cycles import Dispatcher


def answer(case, folder):
    speeds, dispatcher, clock = case["speeds"], Dispatcher(), 0.0
    for worker in range(len(speeds)):
        dispatcher.join(worker, now=clock)
    schedules = []
    for work in case["work"]:
        schedule, length = play(dispatcher, work, speeds, clock)
        schedules.append(schedule)
        clock += length
    return schedules


def play(dispatcher, work, speeds, origin):
    """Runs one cycle from the time `origin`, and returns its schedule and its length."""
    dispatcher.begin_cycle(now=origin)
    for step in range(len(work)):
        dispatcher.submit(step)
    schedule, running, time = [], [], 0.0
    while running or len(schedule) < len(work):
        for assignment in dispatcher.dispatch(now=origin + time):
            step, worker = assignment.step, assignment.worker
            schedule.append({"step": step, "worker": worker, "start": time})
            heapq.heappush(running, (time + work[step] / speeds[worker], worker, assignment))
        review = dispatcher.review_at()
        time = min(running[0][0], math.inf if review is None else review - origin)
        while running and running[0][0] <= time:
            dispatcher.finish(heapq.heappop(running)[2], now=origin + time)
    dispatcher.end_cycle(now=origin + time)
    return schedule, time
