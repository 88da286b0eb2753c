"""Bookings and windows on one pool, with a round only when something happens or one is due."""

from collections import deque

import schedlet as sl


def answer(case, folder):
    jobs = case["jobs"]
    cluster = sl.Cluster(round_settings=sl.RoundSettings(depth=case["depth"]))
    cluster.add_node("pool", cpu=case["processors"])
    for name, it in enumerate(case["windows"]):
        times = {"start": it["start"], "end": it["end"]}
        cluster.add_window(name, **times, cpu=it["size"], access=it.get("access"))

    arrivals = deque(sorted((job["submit"], index) for index, job in enumerate(jobs)))
    starts, promised, ends, next_call = {}, {}, {}, []
    while times := [*ends.values(), *next_call, *(arrivals[0][:1] if arrivals else ())]:
        now = min(times)
        for index in [index for index, end in ends.items() if end == now]:
            cluster.release(index)
            del ends[index]
        while arrivals and arrivals[0][0] == now:
            job = jobs[index := arrivals.popleft()[1]]
            terms = {"time_limit": job["limit"], "access": job.get("access")}
            cluster.submit(sl.Job(index, cpu=job["size"], **terms), now=now)
        decided = cluster.round(now)
        for index in (plan.job.name for plan in decided.starts):
            starts[index], ends[index] = round(now), now + jobs[index]["run"]
        next_call = [] if decided.next_call is None else [decided.next_call]
        for index, booking in cluster.bookings.items():
            promised.setdefault(index, round(booking.start))
    indexes = range(len(jobs))
    return {"starts": [*map(starts.get, indexes)], "promised": [*map(promised.get, indexes)]}
