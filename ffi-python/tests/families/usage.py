"""One association's usage after some passes.

Slurm decays usage once a second, and the kernel once a tick. To agree in all seven digits, each of
the vectors' seconds is one tick here.
"""

import schedlet as sl
from families._slurm import renamed, tres
from schedlet import slurm

TICK = 0.001


def answer(case, folder):
    passes = case["passes"]
    settings = sl.RoundSettings(
        order="multifactor",
        half_life=case["half_life"] * TICK or None,
        period=(passes[1] - passes[0]) * TICK,
        period_offset=passes[0] * TICK,
    )
    cluster, jobs = sl.Cluster(round_settings=settings), dict(enumerate(case["jobs"]))
    cluster.add_node("ample", cpu=len(jobs))
    cluster.set_usage("default", case["usage"] * TICK)
    moments = {
        *passes,
        *(job[key] for job in jobs.values() for key in job.keys() & {"start", "end"}),
    }
    for now in sorted(time for time in moments if time <= passes[-1]):
        for name, job in jobs.items():
            if job["start"] == now:
                cluster.submit(sl.Job(name, cpu=1, billing=rate(case, job)), now=now * TICK)
            if job.get("end") == now:
                cluster.release(name)
        cluster.round(now * TICK)
    return {"usage": cluster.tree_standing("default").usage / TICK}


def rate(case, job):
    return slurm.billing_rate(
        tres(job["tres"]),
        renamed(job.get("billing_weights", {})),
        licenses=["licence"],
        max_tres=case["max_tres"],
        usage_factor=job["usage_factor"],
    )
