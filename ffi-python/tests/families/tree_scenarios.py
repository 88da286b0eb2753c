"""What each leaf holds, and how often it yielded, once rounds have come to rest."""

from itertools import count

import schedlet as sl
from families._tree import amounts, cluster_of


def jobs_of(groups, names):
    for group in groups:
        asked, queue = amounts(group["resources"]), group["queue"]
        job = sl.Job(0, amounts=asked, queue=queue, preemptible=True)
        yield from (job.named(next(names)) for _ in range(group["count"]))


def answer(case, folder):
    cluster, names = cluster_of(case, round_settings=sl.RoundSettings(owed=0)), count()
    for job in jobs_of(case["running"], names):
        cluster.adopt(job, "pool", started=job.name)
    now = next(names)
    for job in jobs_of(case["waiting"], names):
        cluster.submit(job, now=now)
    leaves = [name for name, it in cluster.tree.items() if it.is_leaf and name != "default"]
    evicted, quiet_rounds = dict.fromkeys(leaves, 0), 0
    # A job that found no victims looks again after a pause, so one quiet round is not yet rest.
    while quiet_rounds < 2:
        decided = cluster.round(now)
        for victim in decided.victims:
            evicted[victim.job.queue] += 1
            cluster.confirm_exit(victim.job)
        quiet_rounds = 0 if decided.starts or decided.victims else quiet_rounds + 1
        now += cluster.round_settings.retry
    resources = amounts(case["total"])
    allocations = {name: cluster.standing(name).allocation for name in leaves}
    held = {name: [own.get(it, 0) for it in resources] for name, own in allocations.items()}
    return {"held": held, "evicted": evicted}
