"""Descriptions of what is in a snapshot from Rust or C. A number stands for each name."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from schedlet.cluster.arguments import Name
from schedlet.cluster.nodes import Device, NodeSpec
from schedlet.cluster.requests import (
    ALIGNS,
    DEVICES_MAX,
    Alternatives,
    Gang,
    LoadedRequest,
    Need,
    Range,
    Request,
)
from schedlet.cluster.value import shared
from schedlet.cluster.zones import Zone
from schedlet.quantities import format_quantity

Pairs = list[tuple[str, int]]


def device(
    type: str, key: int, shareable: bool, attributes: Pairs, zone: int | None, link: int | None
) -> Device:
    return _shared_device(type, key, shareable, tuple(attributes), zone=zone, link=link)


def _device(
    type: str, key: int, shareable: bool, attributes: Iterable[tuple[str, int]], **place: Any
) -> Device:
    return Device(type, key, shareable=shareable, attributes=_quantities(attributes), **place)


_shared_device = lru_cache(4096)(_device)


def node(
    name: Name,
    amounts: Pairs,
    devices: list[Device],
    labels: list[tuple[int, int]],
    taints: list[tuple[int, int]],
    jobs_max: int,
    zones: list[tuple[list[int], Pairs]],
    core: tuple[str, int] | None,
) -> NodeSpec:
    texts = tuple((str(label), str(value)) for label, value in labels)
    own = shared(tuple(Zone(cores=cores, amounts=_quantities(parts)) for cores, parts in zones))
    spec = NodeSpec(name, tuple(amounts), tuple(devices), texts, (), _taints(taints), jobs_max, own)
    return spec if core is None else spec._replace(core=core)


def request(
    asks: list[tuple[str, int, int]],
    needs: list[tuple[Any, ...]],
    conditions: list[tuple[int, int | None, bool, bool]],
    tolerations: list[tuple[int, int]],
    exclusive: bool,
    align: int,
) -> Request:
    keywords: dict[str, Any] = {
        "amounts": {name: _ask(name, least, preferred) for name, least, preferred in asks},
        "devices": [_need(*need) for need in needs],
        "tolerations": _taints(tolerations),
        "exclusive": exclusive,
        "align": ALIGNS[align],
    }
    return LoadedRequest(*conditions, **keywords) if conditions else Request(**keywords)


def alternatives(requests: list[Request], speeds: list[float]) -> Alternatives:
    return Alternatives(*zip(requests, speeds, strict=True))


def gang(
    parts: list[Any],
    counts: list[int],
    label: int | None,
    one_per_node: bool,
    levels: list[tuple[int | None, int] | None],
) -> Gang:
    """A part without a count is what the gang takes once."""
    once = parts.pop().amounts if len(parts) > len(counts) else None
    members, uniform_label = zip(parts, counts, strict=True), None if label is None else str(label)
    topology: dict[str, Any] = {}
    for field, given in zip(["required", "preferred", "segment", "spread"], levels, strict=True):
        if given is not None:
            level = "node" if given[0] is None else str(given[0])
            topology[field] = (level, given[1]) if given[1] else level
    return Gang(
        *members, uniform_label=uniform_label, one_per_node=one_per_node, once=once, **topology
    )


def _ask(name: str, least: int, preferred: int) -> str | Range:
    text = format_quantity(name, least)
    return Range(text, format_quantity(name, preferred)) if preferred > least else text


def _need(
    type: str, least: int, preferred: int, share: int, memory: int, among: int, floors: Pairs
) -> Need:
    return Need(
        type,
        Range(least, preferred) if preferred > least else least,
        share=format_quantity("share", share) if 0 < share < 1000 and not memory else None,
        share_memory=memory or None,
        among=[position for position in range(DEVICES_MAX) if among >> position & 1] or None,
        floors=_quantities(floors),
    )


def _quantities(amounts: Iterable[tuple[str, int]]) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in amounts}


def _taints(taints: list[tuple[int, int]]) -> tuple[tuple[str, str | None], ...]:
    return tuple((str(key), str(value) if value else None) for key, value in taints)
