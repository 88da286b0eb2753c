"""One job on one node, with no threshold on the improvement."""

import schedlet as sl
from families._armada import cluster_of, name_of, request_of, running_in


def answer(case, folder):
    cluster, job = cluster_of(case, [case["node"]], test="always"), case["job"]
    queue, priority = name_of(job["queue"]), job["priority"]
    job = sl.Job(job["id"], request_of(job), queue=queue, priority=priority)
    plan = cluster.plan(job)
    victims = plan.victims if plan else ()
    return {
        "scheduled": bool(plan),
        "victims": [running_in(case)[victim.name]["id"] for victim in victims],
        "cost": sum(victim.price for victim in victims),
        "max_queue_impact": max((victim.impact for victim in victims), default=0),
    }
