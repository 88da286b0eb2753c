"""The zones of the machine that Python runs on."""

import re
from collections import defaultdict
from pathlib import Path

from schedlet.cluster.zones import parse_cpu_list
from schedlet.topology.machine import MachineZone, owners_of_cpus, zones_of

SYSTEM = Path("/sys/devices/system")


def own_zones(cpu_count: int, memory: int) -> tuple[MachineZone, ...]:
    """A system that numbers no NUMA nodes has one zone, with these CPUs and this memory."""
    folders = sorted(SYSTEM.glob("node/node[0-9]*"), key=_number)
    nodes = owners_of_cpus(map(_zone, folders))
    sockets = defaultdict(list)
    for path in SYSTEM.glob("cpu/cpu[0-9]*/topology/physical_package_id"):
        sockets[int(path.read_text())].append(_number(path.parents[1]))
    whole = MachineZone(tuple(range(cpu_count)), memory=memory)
    return zones_of(nodes or [whole], map(sockets.__getitem__, sorted(sockets)))


def _number(folder: Path) -> int:
    return int(re.sub(r"\D", "", folder.name))


def _zone(folder: Path) -> MachineZone:
    cpus = parse_cpu_list((folder / "cpulist").read_text())
    total = re.search(r"MemTotal:\s*(\d+) kB", (folder / "meminfo").read_text())
    return MachineZone(tuple(cpus), _number(folder), int(total[1]) << 10 if total else None)
