"""The domains that a gang takes in free room."""

from families._topology import cluster_of, domain_of, job_of


def answer(case, folder):
    plan = cluster_of(case).plan(job_of(case))
    if not plan:
        return {"feasible": False}
    levels, gang = [*case["levels"], "node"], case["gang"]
    depths = [levels.index(gang[it]) + 1 for it in ("required", "preferred") if it in gang]
    slots = {index: node[-1] for index, node in enumerate(case["nodes"]) if None not in node}
    domains, room = [], []
    for level in levels[: max(depths, default=0)]:
        used = {domain_of(case, node, level) for node in plan.nodes}
        domains.append(len(used))
        room.append(sum(it for node, it in slots.items() if domain_of(case, node, level) in used))
    return {"feasible": True, "domains": domains, "room": room}
