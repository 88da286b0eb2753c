"""What a node has."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from schedlet.cluster import arguments
from schedlet.cluster.arguments import Amounts, Name, Taints, listed, named
from schedlet.cluster.value import Value
from schedlet.errors import InputError
from schedlet.quantities import Quantity


class Device(Value):
    """One device of a node, with numeric attributes that needs can set floors on.

    Tags are never matched: they come back with the grant. Several jobs can each hold a part of a
    `shareable` device.
    """

    def __init__(
        self,
        type: str,
        name: str | int,
        *,
        shareable: bool = False,
        tags: Mapping[str, str] | None = None,
        attributes: Amounts | None = None,
        **more_attributes: Quantity,
    ) -> None:
        self.type = arguments.text("a device type", type)
        self.name = arguments.label_value("a device's name", name)
        self.shareable = bool(shareable)
        self.tags = MappingProxyType(named("tag", tags))
        self.attributes = MappingProxyType(named("attribute", attributes, more_attributes))
        self._attributes = arguments.attribute_amounts(self.attributes)
        self._made_by(
            (type, self.name, self.shareable, frozenset(self._attributes), dict(self.tags)),
            type,
            self.name,
            **more_attributes,
            attributes=dict(attributes or {}),
            shareable=self.shareable or None,
            tags=dict(self.tags),
        )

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

    def changed(
        self,
        amounts: Iterable[tuple[str, int]],
        devices: Device | Iterable[Device] | None,
        labels: Mapping[str, str | int] | None,
        groups: str | Iterable[str] | None,
        taints: Taints | None,
        jobs_max: int,
    ) -> "NodeSpec":
        """With these amounts, and in place of its own each part that is not None."""
        devices = self.devices if devices is None else listed(devices)
        for device in devices:
            if not isinstance(device, Device):
                raise InputError(f"each of a node's devices must be a Device, not {device!r}")
        labels = dict(self.labels) if labels is None else named("label", labels)
        return NodeSpec(
            self.name,
            tuple((dict(self.amounts) | dict(amounts)).items()),
            devices,
            tuple((name, arguments.label_value(name, value)) for name, value in labels.items()),
            self.groups if groups is None else arguments.texts("a group", groups),
            self.taints if taints is None else arguments.taint_pairs(taints),
            jobs_max,
        )
