"""One machine's zones and GPUs, and the rules for finding them that every reader shares."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from schedlet.cluster.nodes import Device
from schedlet.cluster.zones import CORES_MAX, ZONES_MAX, Zone, format_cpu_list
from schedlet.errors import InputError
from schedlet.quantities import format_quantity


class MachineZone(NamedTuple):
    """A NUMA node that has CPUs, or a socket if the machine has too many of those."""

    cpus: tuple[int, ...]
    """Its logical CPUs."""
    numa: int | None = None
    """The system's number for it."""
    memory: int | None = None


class Gpu(NamedTuple):
    """A GPU. What its file does not say is None."""

    name: str
    zone: int | None
    """An index into its machine's zones; None if it is near several."""
    os_names: tuple[str, ...] = ()
    model: str | None = None
    memory: int | None = None


@dataclass(frozen=True, repr=False)
class Machine:
    """A machine as a file describes it. What the file does not say is None."""

    cpus: tuple[int, ...]
    """Its logical CPUs."""
    zones: tuple[MachineZone, ...]
    gpus: tuple[Gpu, ...] = ()
    link_groups: tuple[tuple[str, ...], ...] | None = None
    """The names of each two or more GPUs that are joined, directly or not."""
    cores: tuple[int, ...] | None = None
    """The lowest logical CPU of each physical core."""
    memory: int | None = None
    numa_nodes: int | None = None
    sockets: int | None = None

    def keywords(self, *, physical: bool = False) -> dict[str, Any]:
        """The keywords of `Cluster.add_node`. Each logical CPU is a core, unless `physical`.

        Amounts that the zones have are left to them, so the caller can give other totals.
        """
        if (counted := self.cores if physical else self.cpus) is None:
            raise InputError("this description cannot tell physical cores from their threads")
        keywords: dict[str, Any] = {"devices": [*map(self._device, self.gpus)]}
        if not self.zones:
            totals = {"cpu": len(counted), "memory": self.memory}
            return keywords | {name: amount for name, amount in totals.items() if amount}
        zones = [
            Zone(
                cores={*it.cpus} & {*counted}, amounts={"memory": it.memory} if it.memory else None
            )
            for it in self.zones
        ]
        return keywords | {"zones": zones}

    def link_of(self, gpu: str) -> int | None:
        """The index of a GPU's link group."""
        return next((at for at, group in enumerate(self.link_groups or ()) if gpu in group), None)

    def _device(self, gpu: Gpu) -> Device:
        tags = {"os_names": ",".join(gpu.os_names), "model": gpu.model}
        keywords: dict[str, Any] = {"memory": gpu.memory} if gpu.memory else {}
        keywords["tags"] = {tag: text for tag, text in tags.items() if text}
        return Device("gpu", gpu.name, zone=gpu.zone, link=self.link_of(gpu.name), **keywords)

    def __repr__(self) -> str:
        lines = [f"Machine with CPUs {format_cpu_list(self.cpus) or 'unknown'}"]
        for index, zone in enumerate(self.zones):
            memory = f", memory {format_quantity('memory', zone.memory)}" if zone.memory else ""
            lines.append(f"zone {index}: CPUs {format_cpu_list(zone.cpus)}{memory}")
        for gpu in self.gpus:
            place = {"zone": gpu.zone, "link group": self.link_of(gpu.name)}
            known = [f"{what} {index}" for what, index in place.items() if index is not None]
            lines.append(f"gpu {gpu.name}: {', '.join(known) or 'near all zones'}")
        return "\n  ".join(lines)


def owners_of_cpus(nodes: Iterable[MachineZone]) -> list[MachineZone]:
    """Gives each CPU to the smallest node that lists it, and among equals to the first.

    hwloc lists a socket's CPUs for each memory beside it too, such as a GPU's.
    """
    listed, owners, taken = [*nodes], set[int](), set[int]()
    for index, node in sorted(enumerate(listed), key=lambda pair: len(pair[1].cpus)):
        if node.cpus and taken.isdisjoint(node.cpus):
            owners.add(index)
            taken.update(node.cpus)
    return [listed[index] for index in sorted(owners)]


def zones_of(
    nodes: Sequence[MachineZone], sockets: Iterable[Collection[int]] = ()
) -> tuple[MachineZone, ...]:
    """The NUMA nodes, or else the sockets, or else nothing: the first that a node may have."""
    if len(nodes) > ZONES_MAX:
        nodes = [_socket(set(cpus), nodes) for cpus in sockets if cpus]
    fits = len(nodes) <= ZONES_MAX and all(max(it.cpus) < CORES_MAX for it in nodes)
    return tuple(nodes) if fits else ()


def _socket(cpus: set[int], nodes: Sequence[MachineZone]) -> MachineZone:
    memory = sum(it.memory or 0 for it in nodes if it.cpus[0] in cpus)
    return MachineZone(tuple(sorted(cpus)), memory=memory)


def zone_near(cpus: Collection[int], zones: Sequence[MachineZone]) -> int | None:
    near = [index for index, zone in enumerate(zones) if not set(cpus).isdisjoint(zone.cpus)]
    return near[0] if len(near) == 1 else None


def link_groups(
    gpus: Sequence[str], links: Iterable[tuple[str, str]]
) -> tuple[tuple[str, ...], ...]:
    """The ends of a link are GPUs or switches."""
    joined: dict[str, set[str]] = {}
    for one, other in links:
        if other not in (group := joined.setdefault(one, {one})):
            group |= joined.get(other, {other})
            joined.update(dict.fromkeys(group, group))
    groups = (tuple(it for it in gpus if it in joined.get(gpu, ())) for gpu in gpus)
    return tuple(dict.fromkeys(group for group in groups if len(group) > 1))
