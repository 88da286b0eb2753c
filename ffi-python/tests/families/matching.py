"""Acquires and releases on one machine, as Lifeblood's scheduler does."""

import schedlet as sl


def answer(case, folder):
    machine, operations = case["machine"], case["ops"]
    cluster = sl.Cluster()
    needs = [need for operation in operations for need in operation.get("devices", [])]
    for device in machine["devices"] + needs:
        cluster.add_device_type(device["type"], device["attrs"])
    devices = [
        sl.Device(it["type"], it["name"], attributes=it["attrs"]) for it in machine["devices"]
    ]
    cluster.add_node("machine", amounts=machine["resources"], devices=devices)
    return [{"acquire": acquire, "release": release}[it["op"]](cluster, it) for it in operations]


def acquire(cluster, operation):
    amounts = {name: bounds(it) for name, it in operation["resources"].items()}
    needs = [sl.Need(it["type"], bounds(it), floors=it["attrs"]) for it in operation["devices"]]
    plan = cluster.place(sl.Job(operation["job"], amounts=amounts, devices=needs))
    if not plan:
        return {"accepted": False}
    [placement] = plan.placements
    served = [grant.need for grant in placement.devices]
    counts = [served.count(need) for need in range(len(needs))]
    return {"accepted": True, "grants": placement.amounts, "device_counts": counts}


def release(cluster, operation):
    held = operation["job"] in cluster
    if held:
        cluster.release(operation["job"])
    return {"released": held}


def bounds(ask):
    return sl.Range(ask["min"], preferred=ask["pref"])
