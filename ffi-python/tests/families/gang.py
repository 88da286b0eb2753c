"""A gang on a whole pool."""

import schedlet as sl
from families._armada import cluster_of, name_of, request_of


def answer(case, folder):
    cluster = cluster_of(case, case["nodes"], improvement_min_percent=case["min_improvement_pct"])
    gang, members = case["gang"], case["gang"]["members"]
    request = sl.Gang(*map(request_of, members), uniform_label=gang.get("uniformity_label"))
    job = sl.Job(0, request, queue=name_of(gang["queue"]), priority=gang["priority"])
    plan = cluster.plan(job)
    if not plan:
        reason = "job_does_not_fit" if len(members) == 1 else "gang_does_not_fit"
        if plan.reason == "no_node_has_label":
            reason = "no_node_has_uniformity_label"
        return {"scheduled": False, "reason": reason}
    victims = plan.victims
    placements = [
        {
            "member": members[it.member]["id"],
            "node": it.node,
            "victims": [victim.name for victim in victims if victim.for_member == it.member],
        }
        for it in plan.placements
    ]
    total = sum(victim.price for victim in victims)
    return {"scheduled": True, "placements": placements, "total_cost": total}
