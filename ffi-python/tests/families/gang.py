"""A gang on a whole pool."""

import schedlet as sl
from families._armada import cluster_of, name_of, request_of, running_in


def answer(case, folder):
    cluster = cluster_of(case, case["nodes"], improvement_min_percent=case["min_improvement_pct"])
    gang, members = case["gang"], case["gang"]["members"]
    request = sl.Gang(*map(request_of, members), uniform_label=gang.get("uniformity_label"))
    job = sl.Job("new", request, queue=name_of(gang["queue"]), priority=gang["priority"])
    plan = cluster.plan(job)
    if not plan:
        reason = "job_does_not_fit" if len(members) == 1 else "gang_does_not_fit"
        if plan.reason == "no_node_has_label":
            reason = "no_node_has_uniformity_label"
        return {"scheduled": False, "reason": reason}
    victims, ids = plan.victims, [it["id"] for it in running_in(case)]
    placements = [
        {
            "member": members[it.member]["id"],
            "node": it.node,
            "victims": [ids[victim.name] for victim in victims if victim.for_member == it.member],
        }
        for it in plan.placements
    ]
    total = sum(victim.price for victim in victims)
    return {"scheduled": True, "placements": placements, "total_cost": total}
