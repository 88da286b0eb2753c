"""The nodes that `kubectl get nodes -o json` lists."""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from schedlet.cluster.arguments import texts
from schedlet.cluster.nodes import Device
from schedlet.cluster.requests import DEVICES_MAX
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import format_quantity, parse_quantity, unit_amount
from schedlet.readers.source import File, Text, open_text
from schedlet.topology.layout import Layout

# From the widest. Of each tuple, the first that some node has is a level.
_USUAL_LEVELS = [
    *(
        (f"topology.kubernetes.io/{it}", f"failure-domain.beta.kubernetes.io/{it}")
        for it in ("region", "zone")
    ),
    ("cloud.google.com/gce-topology-block", "topology.k8s.aws/network-node-layer-1"),
    ("cloud.google.com/gce-topology-subblock", "topology.k8s.aws/network-node-layer-2"),
    ("cloud.google.com/gce-topology-host", "topology.k8s.aws/network-node-layer-3"),
]
_CORDON = "node.kubernetes.io/unschedulable"


def read_kubernetes(file: File, *, levels: Iterable[str] | None = None) -> Layout:
    """The nodes in the output of `kubectl get nodes -o json`, with what is allocatable on them.

    `levels` lists labels from the widest. Otherwise they are those that the nodes have of region,
    zone, and the three levels of Google's or Amazon's networks.
    """
    return kubernetes(open_text(file), levels)


def kubernetes(text: Text, levels: Iterable[str] | None = None) -> Layout:
    labels, hardware = dict[str, dict[str, str]](), {}
    try:
        document = json.loads(text.data)
        for node in document if type(document) is list else document.get("items", [document]):
            name = node["metadata"]["name"]
            if (kind := node.get("kind", "Node")) != "Node":
                raise InputError(f"{name} is a {kind}, not a node")
            if name in labels:
                raise InputError(f"{name} is listed twice")
            labels[name], hardware[name] = (
                dict(node["metadata"].get("labels") or {}),
                _hardware(node),
            )
    except InputError as error:
        raise InputError(f"{text.name}: {error}") from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        cause = f"an item has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{text.name} is not from `kubectl get nodes -o json`: {cause}") from None
    if not labels:
        raise InputError(f"{text.name} lists no nodes")
    known = set[str]().union(*labels.values())
    usual = (next((it for it in names if it in known), None) for names in _USUAL_LEVELS)
    chosen = tuple(filter(None, usual)) if levels is None else texts("a level", levels)
    for level in chosen:
        if level not in known:
            hint = did_you_mean(level, known)
            raise InputError(f"{text.name}: no node has the label {level!r}.{hint}")
    return Layout(chosen, labels, hardware=hardware)


def _hardware(node: dict[str, Any]) -> dict[str, Any]:
    status, spec = node.get("status") or {}, node.get("spec") or {}
    amounts, gpus, pods = {}, 0, 0
    for name, quantity in (status.get("allocatable") or status.get("capacity") or {}).items():
        amount = _amount(name, str(quantity))
        if name == "pods":
            pods = amount // 1000
        elif name.endswith("/gpu"):
            gpus += amount // 1000
        elif amount:
            amounts[name] = format_quantity(name, amount)
    taints = [
        (it["key"], it.get("value") or None)
        for it in spec.get("taints") or ()
        if it.get("effect") != "PreferNoSchedule"
    ]
    if spec.get("unschedulable"):
        taints.append((_CORDON, None))
    # One past the limit is enough for the error, however many the file claims.
    devices = _gpus(min(gpus, DEVICES_MAX + 1))
    given = {"amounts": amounts, "devices": devices, "taints": taints, "jobs_max": pods}
    return {keyword: value for keyword, value in given.items() if value}


def _amount(name: str, quantity: str) -> int:
    """To Kubernetes "m" means thousandths even of bytes."""
    if quantity.endswith("m") and unit_amount(name) == 1:
        return int(quantity[:-1]) // 1000
    return parse_quantity(name, quantity)


def _numbered_gpus(count: int) -> tuple[Device, ...]:
    return tuple(Device("gpu", number) for number in range(count))


_gpus = cache(_numbered_gpus)
