"""Counts, memory and trackable resources (TRES), as Slurm writes them. Units are binary."""

import re
from dataclasses import dataclass, field

from schedlet.errors import InputError
from schedlet.quantities import AMOUNT_MAX
from schedlet.readers.headings import resource_named
from schedlet.readers.rows import with_decimal_point

MIB = 1 << 20
# Some versions print a request per CPU as one per node, with this flag added to the MiB.
_PER_CPU_FLAG = (1 << 31) * MIB
_SCALED = re.compile(r"(\d{1,18}(?:\.\d+)?) ?([kmgtp]?)b?([nc?]?)\+?", re.I)
# These count the use of a GPU; they are not handed out.
_GAUGES = ("gpumem", "gpuutil")
_COUNT_MAX = 1 << 32


@dataclass
class Tres:
    """A list of resources, with the count of each GPU model and each licence that it names."""

    amounts: dict[str, float] = field(default_factory=dict)
    nodes: float = float("nan")
    models: dict[str, int] = field(default_factory=dict)
    licenses: dict[str, int] = field(default_factory=dict)


def parse_count(text: str) -> float:
    """A count such as 12 or 1.50K."""
    return _scaled(text, bare=1, most=_COUNT_MAX)[0]


def parse_memory(text: str) -> tuple[float, str]:
    """Bytes, and "c" if they are per CPU, "n" if per node, or else nothing."""
    amount, per = _scaled(text, bare=MIB)
    # A whole job may really have that much, but no node has.
    if amount >= _PER_CPU_FLAG and per == "n":
        return amount - _PER_CPU_FLAG, "c"
    return amount, per


def parse_tres(text: str) -> Tres:
    """A list such as `billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=62.50G,node=1`."""
    tres = Tres()
    devices = []
    for item in filter(None, text.lower().split(",")):
        name, equals, value = item.strip().partition("=")
        if not equals:
            raise InputError(f"{text!r} is not a list such as 'cpu=8,mem=16G,node=1'")
        if name == "cpu":
            tres.amounts["cpu"] = parse_count(value)
        elif name == "mem":
            tres.amounts["memory"] = _scaled(value, bare=MIB)[0]
        elif name == "node":
            tres.nodes = parse_count(value)
        elif name.startswith("license/"):
            tres.licenses[name.removeprefix("license/")] = round(parse_count(value))
        elif name.startswith("gres/"):
            kind, _, model = name.removeprefix("gres/").partition(":")
            devices.append((kind, model, value))
    # A count without a model is the total, and repeats the counts by model.
    totals = {kind for kind, model, _ in devices if not model}
    for kind, model, count in devices:
        _add_devices(tres, kind, model, count, is_counted=bool(model) and kind in totals)
    return tres


def parse_gres(text: str) -> Tres:
    """A list such as `gpu:a100:4(S:0-1),gpu:t4:2,fpga`."""
    tres = Tres()
    items = re.sub(r"\([^)]*\)", "", text.lower())
    if "(" in items or items.endswith((":", ",")):
        raise InputError(f"{text!r} is cut short")
    for item in filter(None, items.split(",")):
        kind, *rest = re.sub(r"^gres[:/]", "", item.strip()).split(":")
        if "no_consume" not in rest:
            count = rest.pop() if rest and _SCALED.fullmatch(rest[-1]) else "1"
            _add_devices(tres, kind, rest[0] if rest else "", count, is_counted=False)
    return tres


def _add_devices(tres: Tres, kind: str, model: str, text: str, is_counted: bool) -> None:
    if kind in _GAUGES:
        return
    name, unit = resource_named(kind)
    count = _scaled(text, bare=1, most=_COUNT_MAX if name == "gpu" else AMOUNT_MAX)[0]
    tres.amounts[name] = tres.amounts.get(name, 0) + (0 if is_counted else count * unit)
    if name == "gpu" and model and count:
        tres.models[model] = tres.models.get(model, 0) + round(count)


def _scaled(text: str, bare: int, most: int = 1 << 60) -> tuple[float, str]:
    match = _SCALED.fullmatch(with_decimal_point(text))
    if match is None:
        raise InputError(f"{text!r} is not an amount such as 12, '500M' or '62.50G'")
    number, prefix, per = match.groups()
    amount = float(number) * (1024 ** ("kmgtp".index(prefix.lower()) + 1) if prefix else bare)
    if amount > most:
        raise InputError(f"{text!r} is too large")
    return amount, per.lower().strip("?")
