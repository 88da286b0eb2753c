"""How many members an urgent gang evicts to meet its hard rules."""

from families._topology import cluster_of, job_of


def answer(case, folder):
    plan = cluster_of(case).plan(job_of(case, priority=1))
    if not plan:
        return {"feasible": False}
    evicted = [case["running"][name] for name in {victim.name for victim in plan.victims}]
    return {"feasible": True, "evicted_members": sum(len(job["nodes"]) for job in evicted)}
