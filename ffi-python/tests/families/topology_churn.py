"""Where and when rounds start a stream of gangs on 1,024 nodes in halls, pods, blocks and racks."""

import heapq
import random
from collections import deque

import schedlet as sl

NODES = 1024
LEVELS = {"hall": 512, "pod": 256, "block": 64, "rack": 16}
LOOSE, PREFERRING, REQUIRING = range(3)


def answer(case, folder):
    jobs = case["jobs"]
    cluster = sl.Cluster(levels=LEVELS, round_settings=sl.RoundSettings(order="submission"))
    for node in random.Random(1).sample(range(NODES), NODES):
        cluster.add_node(node, cpu=1, labels={level: node // it for level, it in LEVELS.items()})

    arrivals = deque(sorted((job[0], index) for index, job in enumerate(jobs)))
    rows, ends, next_call = [None] * len(jobs), [], []
    while times := [*(queue[0][0] for queue in (ends, arrivals) if queue), *next_call]:
        now = min(times)
        while ends and ends[0][0] == now:
            cluster.release(heapq.heappop(ends)[1])
        while arrivals and arrivals[0][0] == now:
            index = arrivals.popleft()[1]
            cluster.submit(job_of(index, *jobs[index]), now=now)
        decided = cluster.round(now)
        for plan in decided.starts:
            rows[index := plan.job.name] = [round(now), [*plan.nodes]]
            heapq.heappush(ends, (now + jobs[index][2], index))
        next_call = [] if decided.next_call is None else [decided.next_call]
    return rows


def job_of(name, submit, members, run, limit, kind):
    large_enough = [level for level, nodes in LEVELS.items() if nodes >= members]
    return sl.Job(
        name,
        cpu=1,
        time_limit=limit,
        members=None if (members, kind) == (1, LOOSE) else members,
        preferred=None if kind == LOOSE else "rack",
        required=large_enough[-1] if kind == REQUIRING and large_enough else None,
    )
