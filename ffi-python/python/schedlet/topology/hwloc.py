"""hwloc's XML, of versions 1 to 3."""

import re
from collections.abc import Iterator
from itertools import product
from xml.etree.ElementTree import Element, ParseError, fromstring

from schedlet.errors import InputError
from schedlet.readers.source import File, open_text
from schedlet.topology.machine import (
    Gpu,
    Machine,
    MachineZone,
    link_groups,
    owners_of_cpus,
    zone_near,
    zones_of,
)

_GPU_CLASS = "0302"
_GPU_NAME = re.compile(r"cuda|nvml|rsmi|opencl")
_GPU_KIBIBYTES = ("CUDAGlobalMemorySize", "RSMIVRAMSize", "OpenCLGlobalMemorySize")
_LINKS = ("NVLinkBandwidth", "XGMIBandwidth")


def read_hwloc(file: File) -> Machine:
    """The machine in a file from `lstopo --of xml`."""
    text = open_text(file)
    try:
        return _Tree(fromstring(text.data.decode().lstrip())).machine()
    except ParseError as error:
        raise InputError(f"{text.name} is not XML, as `lstopo --of xml` writes: {error}") from None
    except KeyError as error:
        raise InputError(f"{text.name}: an object of hwloc's has no {error}") from None
    except ValueError as error:
        raise InputError(f"{text.name}: {error}") from None


class _Tree:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._parents = {child: parent for parent in root.iter() for child in parent}
        self._cpus = sorted(int(it.attrib["os_index"]) for it in _objects(root, "PU"))
        if (count := len(_objects(root, "Machine"))) > 1:
            raise InputError(f"it describes {count} machines; export each on its own")
        if not self._cpus or not count:
            raise InputError("it has no machine with CPUs, as `lstopo --of xml` writes")

    def machine(self) -> Machine:
        listed, sockets = (
            _objects(self._root, "NUMANode"),
            _objects(self._root, "Package", "Socket"),
        )
        listed.sort(key=lambda it: int(it.attrib["os_index"]))
        # Version 1 lists no NUMA node on a machine that has only one.
        nodes = owners_of_cpus(map(self._zone, listed or _objects(self._root, "Machine")))
        zones = zones_of(nodes, map(self._cpus_of, sockets))
        cores = (self._cpus_of(core)[:1] for core in _objects(self._root, "Core"))
        found = [it for it in _objects(self._root, "PCIDev") if _is_gpu(it)]
        gpus = sorted((self._gpu(it, zones) for it in found), key=lambda gpu: gpu.name)
        matrices = [it for it in self._root if it.get("name") in _LINKS]
        links = _links(matrices, self._link_ends(found))
        return Machine(
            tuple(self._cpus),
            zones,
            tuple(gpus),
            link_groups([gpu.name for gpu in gpus], links) if matrices else None,
            tuple(sorted(cpu for core in cores for cpu in core) or self._cpus),
            sum(node.memory or 0 for node in nodes),
            len(listed),
            len(sockets),
        )

    def _cpus_of(self, element: Element) -> tuple[int, ...]:
        """A set is words of 32 bits, the highest first, and an empty word is 0."""
        words = element.get("cpuset", "").replace("0xf...f", "0xffffffff").split(",")
        bits = int("".join(word.removeprefix("0x").zfill(8) for word in words), 16)
        return tuple(cpu for cpu in self._cpus if bits >> cpu & 1)

    def _zone(self, node: Element) -> MachineZone:
        number = int(node.attrib["os_index"]) if node.get("type") == "NUMANode" else None
        return MachineZone(self._cpus_of(node), number, int(node.get("local_memory", 0)))

    def _gpu(self, device: Element, zones: tuple[MachineZone, ...]) -> Gpu:
        above = device
        while not (cpus := self._cpus_of(above)) and above in self._parents:
            above = self._parents[above]
        facts = {it.get("name"): it.get("value", "") for it in device.iter("info")}
        memory = next((int(facts[name]) << 10 for name in _GPU_KIBIBYTES if name in facts), None)
        name, zone = device.attrib["pci_busid"], zone_near(cpus, zones)
        return Gpu(name, zone, _os_names(device), facts.get("GPUModel"), memory)

    def _link_ends(self, gpus: list[Element]) -> dict[str | None, str]:
        """The bus address of each GPU and switch, by hwloc's numbers. A processor joins nothing."""
        switches = [it for it in _objects(self._root, "PCIDev") if it.get("subtype") == "NVSwitch"]
        return {
            part.get("gp_index"): end.attrib["pci_busid"]
            for end in gpus + switches
            for part in end.iter("object")
        }


def _objects(within: Element, *types: str) -> list[Element]:
    return [it for it in within.iter("object") if it.get("type") in types]


def _os_names(device: Element) -> tuple[str, ...]:
    return tuple(filter(_GPU_NAME.match, (it.get("name", "") for it in _objects(device, "OSDev"))))


def _is_gpu(device: Element) -> bool:
    return device.get("pci_type", "").startswith(_GPU_CLASS) or bool(_os_names(device))


def _links(matrices: list[Element], ends: dict[str | None, str]) -> Iterator[tuple[str, str]]:
    for matrix in matrices:
        indexes, values = (
            [word for it in matrix.iter(tag) for word in (it.text or "").split()]
            for tag in ("indexes", "u64values")
        )
        if len(values) != len(indexes) ** 2:
            raise InputError(f"{matrix.get('name')} lacks a value for some pair of its objects")
        names = [ends.get(index.rpartition(":")[2]) for index in indexes]
        for (one, other), value in zip(product(names, names), values, strict=True):
            if one and other and int(value):
                yield one, other
