"""The matrix that `nvidia-smi topo -m` prints."""

import re

from schedlet.cluster.zones import parse_cpu_list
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

# The header is underlined even in a file, and a paste may lose the escape character.
_UNDERLINE = re.compile(r"\x1b?\[\d*m")
_HEADER = re.compile(r"\s*(GPU\d+\s.*?)CPU\s+AFFINITY")
_GPU = re.compile(r"GPU\d+")
_PATH = re.compile(r"NV\d+|[A-Z][A-Z\d]{2,3}")


def read_nvidia_smi(file: File) -> Machine:
    """The GPUs in the output of `nvidia-smi topo -m`, and the zones that have one."""
    text = open_text(file)
    lines = _UNDERLINE.sub("", text.data.decode()).upper().split("\n")
    headers = [header[1].split() for header in map(_HEADER.match, lines) if header]
    if len(headers) != 1:
        fault = "several machines' matrices" if headers else "no header from GPU0 to CPU Affinity"
        raise InputError(f"{text.name} has {fault}; give one output of `nvidia-smi topo -m`")
    columns, links, near = headers[0], [], {}
    for number, line in enumerate(lines, start=1):
        name, *cells = line.split() or [""]
        if _GPU.fullmatch(name) and not _HEADER.match(line):
            try:
                linked, near[name] = _row(name, cells, columns)
            except InputError as error:
                raise InputError(f"{text.name}, line {number}: {error}") from None
            links += [(name, other) for other in linked]
    names = [*filter(_GPU.fullmatch, columns)]
    if missing := [name for name in names if name not in near]:
        raise InputError(f"{text.name} is cut short: it has no row for {missing[0]}")
    zones = zones_of(owners_of_cpus(map(MachineZone, sorted(near.values()))))
    gpus = tuple(Gpu(name, zone_near(near[name], zones)) for name in names)
    cpus = tuple(sorted(set().union(*near.values())))
    return Machine(cpus, zones, gpus, link_groups(names, links))


def _row(name: str, cells: list[str], columns: list[str]) -> tuple[list[str], tuple[int, ...]]:
    """What a GPU is linked to, and the CPUs that are near it."""
    paths = dict(zip(columns, cells, strict=False))
    is_whole = len(cells) > len(columns) and paths.pop(name, "") == "X"
    if not is_whole or not all(map(_PATH.fullmatch, paths.values())):
        raise InputError(f"the row of {name} does not have the header's columns")
    affinity = cells[len(columns)]
    cpus = () if affinity == "N/A" else tuple(parse_cpu_list(affinity))
    return [other for other, path in paths.items() if path.startswith("NV")], cpus
