"""The zones, link groups and cores that an aligned request takes on one node."""

import schedlet as sl


def answer(case, folder):
    request = case["request"]
    needs = [sl.Need(kind, count) for kind, count in request.get("devices", {}).items()]
    job = sl.Job("new", align=request["align"], devices=needs, **amounts(request))
    plan = cluster_of(case).plan(job)
    if not plan:
        return {"feasible": False, "reason": plan.reason}
    (placement,) = plan.placements
    groups = {(it.need, it.device.link or it.device) for it in placement.devices}
    return {
        "feasible": True,
        "link_groups": len(groups),
        "zones": len(placement.zones),
        "zone_set": [*placement.zones],
        "cores": [*placement.cores],
    }


def amounts(row):
    return {"cpu": row.get("cores", 0), "memory": row.get("memory", 0)}


def cluster_of(case):
    listed = case.get("devices", [])
    kinds = dict.fromkeys([*(it["type"] for it in listed), *case["request"].get("devices", {})], ())
    cluster = sl.Cluster(resources=["cpu", "memory"], device_types=kinds)
    zones = [sl.Zone(cores=it["cores"], memory=it.get("memory", 0)) for it in case["zones"]]
    devices = [
        sl.Device(it["type"], index, zone=it.get("zone"), link=it.get("link"))
        for index, it in enumerate(listed)
    ]
    # A job that holds a zone's anchor takes its memory there, even if it has no core.
    anchors = [sl.Device("anchor", f"zone {index}", zone=index) for index in range(len(zones))]
    cluster.add_node("node", zones=zones, devices=devices + anchors)
    for anchor, zone in zip(anchors, case["zones"], strict=True):
        cores, memory = zone.get("busy_cores", []), zone.get("busy_memory", 0)
        job = sl.Job(anchor.name, cpu=len(cores), memory=memory, anchor=1, align="single")
        cluster.adopt(job, sl.Seat("node", [anchor.name], cores=cores))
    for index, it in enumerate(listed):
        if it.get("busy"):
            cluster.adopt(sl.Job(index, devices=sl.Need(it["type"])), sl.Seat("node", [index]))
    cluster.adopt(sl.Job("floating", **amounts(case.get("floating", {}))), "node")
    return cluster
