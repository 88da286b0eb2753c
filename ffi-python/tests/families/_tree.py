"""The cluster of the families about trees. Resources are called by their numbers."""

import schedlet as sl


def amounts(values):
    given = () if values is None else enumerate(values)
    return {f"r{number}": amount for number, amount in given if amount is not None}


def cluster_of(case, **settings):
    cluster = sl.Cluster(**settings)
    cluster.add_node("pool", amounts=amounts(case["total"]))
    for name, multiplier in amounts(case.get("multipliers")).items():
        cluster.update_resource(name, multiplier=multiplier)
    for it in case["queues"]:
        cluster.add_queue(
            it["name"],
            parent=it.get("parent"),
            weight=it["weight"],
            guarantee=amounts(it["guarantee"]) if "guarantee" in it else None,
            caps=amounts(it.get("cap")),
            demand=amounts(it["demand"]) if "demand" in it else None,
        )
    return cluster
