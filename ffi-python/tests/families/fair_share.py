"""Each queue's share by weight alone, its share capped by its demand, and its cost."""

import schedlet as sl
from families._armada import cluster_of, name_of


def answer(case, folder):
    cluster, queues = cluster_of(case), []
    by_weight = sl.fair_shares([queue["weight"] for queue in case["queues"]])
    for queue, share in zip(case["queues"], by_weight, strict=True):
        standing = cluster.standing(name_of(queue["name"]))
        figures = {"fair_share": share, "capped_share": standing.share, "cost": standing.cost}
        queues.append({"name": queue["name"], **figures})
    return {"queues": queues}
