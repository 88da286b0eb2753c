"""The zones of a node, and lists of cores as Linux writes them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from schedlet.cluster import arguments
from schedlet.cluster.arguments import Amounts, Name, named
from schedlet.cluster.value import Value
from schedlet.errors import InputError
from schedlet.quantities import Quantity

ZONES_MAX = 8
CORES_MAX = 1024
_ZONE_AMOUNTS_MAX = 3
_SPAN = re.compile(r"\s*(\d{1,5})(?:-(\d{1,5}))?\s*", re.ASCII)

Cores = str | Iterable[int]


class Zone(Value):
    """Cores and memory that are near each other, such as a NUMA node.

    `cores` has their numbers, or is a text such as "0-7,16-23". Each counts as one `cpu`. The other
    keywords are the zone's parts of its node's amounts.
    """

    def __init__(
        self, *, cores: Cores = (), amounts: Amounts | None = None, **more_amounts: Quantity
    ) -> None:
        self.cores = core_numbers(cores)
        self.amounts = named("resource", amounts, more_amounts)
        self._amounts = tuple(it for it in arguments.parsed(self.amounts) if it[1])
        self._made_by(
            (self.cores, frozenset(self._amounts)),
            cores=format_cpu_list(self.cores) or None,
            **more_amounts,
            amounts=dict(amounts or {}),
        )


def core_numbers(cores: Cores) -> tuple[int, ...]:
    """Rising, and each once."""
    if isinstance(cores, str):
        cores = parse_cpu_list(cores)
    elif not isinstance(cores, Iterable):
        raise InputError(f"cores must list their numbers, as range(8) or '0-7' do, not {cores!r}")
    numbers = {arguments.count("a core's number", it, most=CORES_MAX - 1) for it in cores}
    return tuple(sorted(numbers))


def parse_cpu_list(text: str) -> list[int]:
    numbers: set[int] = set()
    for part in text.split(",") if text.strip() else ():
        ends = _SPAN.fullmatch(part)
        if ends is None or not (span := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise InputError(f"{text!r} is not a list of cores such as '0-7,16'")
        numbers.update(span)
    return sorted(numbers)


def format_cpu_list(numbers: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    spans = ([number for _, number in run] for _, run in runs)
    return ",".join(f"{it[0]}-{it[-1]}" if len(it) > 1 else f"{it[0]}" for it in spans)


def check_zones(node: Name, zones: Sequence[Zone], core_resource: str) -> None:
    """The kernel would refuse the same zones, but could not say which core or amount is wrong."""
    for zone in zones:
        if not isinstance(zone, Zone):
            raise InputError(f"each of a node's zones must be a Zone, not {zone!r}")
    cores = Counter(core for zone in zones for core in zone.cores)
    divided = sorted({name for zone in zones for name, _ in zone._amounts})
    if len(zones) > ZONES_MAX:
        fault = f"has {len(zones)} zones, and may have at most {ZONES_MAX}"
    elif twice := [core for core, homes in cores.items() if homes > 1]:
        fault = f"has cores in more than one zone: {format_cpu_list(twice)}"
    elif cores and core_resource in divided:
        fault = f"gives a zone {core_resource}, which its cores already count as"
    elif len(divided) > _ZONE_AMOUNTS_MAX:
        fault = f"divides {', '.join(divided)} among zones, and may divide {_ZONE_AMOUNTS_MAX}"
    else:
        return
    raise InputError(f"node {node!r} {fault}")
