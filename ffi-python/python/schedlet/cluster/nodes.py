"""What a node has."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from schedlet.cluster import arguments
from schedlet.cluster.arguments import Amounts, Name, Taints, listed, named
from schedlet.cluster.value import Value, not_empty, shared
from schedlet.cluster.zones import Zone, check_zones
from schedlet.errors import InputError
from schedlet.quantities import Quantity

_dict_of = lru_cache(4096)(dict[str, str])


def _shared_tags(tags: dict[str, str]) -> dict[str, str]:
    are_texts = all(type(value) is str for value in tags.values())
    return _dict_of(tuple(tags.items())) if are_texts else tags


class _Model(Value):
    """What a device can do and where it is, which equal devices share."""

    def __init__(
        self,
        shareable: bool,
        attributes: Amounts | None,
        more: Amounts,
        zone: int | None,
        link: str | int | None,
    ) -> None:
        self.shareable = shareable
        self.zone = None if zone is None else arguments.count("a device's zone", zone)
        self.link = None if link is None else arguments.label_value("link", link)
        self.attributes = MappingProxyType(named("attribute", attributes, more))
        self.amounts = arguments.attribute_amounts(self.attributes)
        self._made_by(
            (shareable, frozenset(self.amounts), self.zone, self.link),
            **more,
            attributes=dict(attributes or {}),
            shareable=shareable or None,
            zone=self.zone,
            link=self.link,
        )


class Device(Value):
    """One device of a node, with numeric attributes that needs can set floors on.

    Tags are never matched: they come back with the grant. Several jobs can each hold a part of a
    `shareable` device. `zone` is an index into its node's zones; without one it is near them all.
    Devices of one type with the same `link` are a link group, such as GPUs that NVLink joins.
    """

    __slots__ = ("_model", "_tags", "name", "type")

    type: str
    name: str
    _tags: dict[str, str]
    _model: _Model

    def __init__(
        self,
        type: str,
        name: str | int,
        *,
        shareable: bool = False,
        zone: int | None = None,
        link: str | int | None = None,
        tags: Mapping[str, str] | None = None,
        attributes: Amounts | None = None,
        **more_attributes: Quantity,
    ) -> None:
        tags = named("tag", tags)
        for slot, value in {
            "type": shared(arguments.text("a device type", type)),
            "name": shared(arguments.label_value("a device's name", name)),
            "_tags": _shared_tags(tags),
            "_model": shared(_Model(bool(shareable), attributes, more_attributes, zone, link)),
        }.items():
            object.__setattr__(self, slot, value)

    @property
    def shareable(self) -> bool:
        return self._model.shareable

    @property
    def zone(self) -> int | None:
        return self._model.zone

    @property
    def link(self) -> str | None:
        return self._model.link

    @property
    def tags(self) -> Mapping[str, str]:
        return MappingProxyType(self._tags)

    @property
    def attributes(self) -> Amounts:
        return self._model.attributes

    @property
    def _attributes(self) -> tuple[tuple[str, int], ...]:
        return self._model.amounts

    @property
    def _meaning(self) -> object:  # type: ignore[override]
        return self.type, self.name, self._model._meaning, self._tags

    @property
    def _call(self) -> tuple[tuple[Any, ...], dict[str, Any]]:  # type: ignore[override]
        return (self.type, self.name), self._model._call[1] | not_empty({"tags": dict(self._tags)})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __hash__(self) -> int:
        return hash((self.type, self.name))


class NodeSpec(NamedTuple):
    """A node as the native module reads it, with amounts in the kernel's units."""

    name: Name
    amounts: tuple[tuple[str, int], ...] = ()
    devices: tuple[Device, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    groups: tuple[str, ...] = ()
    taints: tuple[tuple[str, str | None], ...] = ()
    jobs_max: int = 0
    zones: tuple[Zone, ...] = ()
    core: tuple[str, int] = ("cpu", 1000)
    """The resource that a zone's cores count as, and how much of it one is."""

    @property
    def totals(self) -> tuple[tuple[str, int], ...]:
        """Its amounts, and the sum over its zones of each that it was not given."""
        if not self.zones:
            return self.amounts
        (resource, unit), sums = self.core, Counter[str]()
        for zone in self.zones:
            sums += Counter({resource: unit * len(zone.cores)} | dict(zone._amounts))
        return tuple((dict(sums) | dict(self.amounts)).items())

    def changed(
        self,
        amounts: Iterable[tuple[str, int]],
        devices: Device | Iterable[Device] | None,
        labels: Mapping[str, str | int] | None,
        groups: str | Iterable[str] | None,
        taints: Taints | None,
        jobs_max: int,
        zones: Zone | Iterable[Zone] | None,
    ) -> "NodeSpec":
        """With these amounts, and in place of its own each part that is not None."""
        devices = self.devices if devices is None else listed(devices)
        for device in devices:
            if not isinstance(device, Device):
                raise InputError(f"each of a node's devices must be a Device, not {device!r}")
        if zones := self.zones if zones is None else listed(zones):
            check_zones(self.name, zones, self.core[0])
            zones = shared(zones)
        labels = dict(self.labels) if labels is None else named("label", labels)
        return NodeSpec(
            self.name,
            shared(tuple((dict(self.amounts) | dict(amounts)).items())),
            devices,
            tuple(shared((name, arguments.label_value(name, it))) for name, it in labels.items()),
            self.groups if groups is None else arguments.texts("a group", groups),
            self.taints if taints is None else arguments.taint_pairs(taints),
            jobs_max,
            zones,
            self.core,
        )
