"""Builds the cluster that a case of Armada's describes."""

import schedlet as sl

RESOURCES = ("millicores", "mebibytes", "gpus")


def amounts(vector):
    return dict(zip(RESOURCES, vector, strict=True))


def cluster_of(case, nodes=(), **rules):
    cluster = sl.Cluster(resources=RESOURCES, score="first_fit", rules=sl.Rules.armada(**rules))
    largest = case.get("max_victim_size", [0, 0, 0])
    for name, total, multiplier, most in zip(
        RESOURCES, case["total"], case["multipliers"], largest, strict=True
    ):
        cluster.update_resource(name, multiplier=multiplier, total=total, victim_max=most or None)
    for queue in case["queues"]:
        demand = amounts(queue["demand"]) if "demand" in queue else None
        share = queue.get("fair_share")
        cluster.add_queue(
            name_of(queue["name"]), weight=queue["weight"], share=share, demand=demand
        )
    # Ties go to the first node and the lowest-numbered job, and in Armada to the smallest id.
    for node in sorted(nodes, key=id_bytes):
        cluster.add_node(
            node["id"],
            amounts=amounts(node["capacity"]),
            labels=node.get("labels"),
            taints=pairs(node.get("taints", [])),
        )
    for number, running in enumerate(running_in(case)):
        job = sl.Job(
            number,
            request_of(running),
            queue=name_of(running["queue"]),
            priority=running["priority"],
            preemptible=running["preemptible"],
            members=1 if running.get("gang") else None,
        )
        node = running.get("node", nodes[0]["id"])
        cluster.adopt(job, node, started=running["start_ms"] / 1000)
    for queue in case["queues"]:
        cluster.set_allocation(name_of(queue["name"]), amounts(queue["allocated"]))
    return cluster


def running_in(case):
    """The jobs, each at the number that is its name in the cluster."""
    return sorted(case.get("running", []), key=id_bytes)


def name_of(queue):
    """A cluster already has a queue called "default", and so may a case."""
    return f"queue {queue}"


def request_of(job):
    return sl.Request(
        amounts=amounts(job["resources"]),
        selector=job.get("selector"),
        tolerations=pairs(job.get("tolerations", [])),
    )


def pairs(taints):
    return [(taint["key"], taint.get("value") or None) for taint in taints]


def id_bytes(row):
    return row["id"].encode()
