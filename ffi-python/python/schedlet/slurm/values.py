"""Lists of resources, weights and durations, as Slurm writes them or as Python gives them."""

import re
from collections.abc import Mapping
from math import isfinite
from numbers import Real
from typing import cast

from schedlet.cluster.arguments import Amounts, named
from schedlet.errors import InputError
from schedlet.quantities import parse_quantity, unit_amount
from schedlet.readers.headings import resource_named
from schedlet.readers.slurm_values import MIB, parse_count, parse_memory

Tres = str | Amounts
"""Slurm's "cpu=8,mem=16G,gres/gpu=1,node=2", or a cluster's {"cpu": 8, "memory": "16Gi"}."""
Weights = str | Mapping[str, float]
"""Slurm's "CPU=1,Mem=0.25G", or {"cpu": 1, "memory": 0.25 / 1024}, where memory is per MiB."""
Duration = str | float
"""Seconds, or a text as in slurm.conf: minutes, "12:00:00" or "7-0"."""

NODE = "node"
_NONE = frozenset(["", "(null)", "n/a", "none", "unlimited", "infinite", "-1"])
_DURATION = re.compile(r"(?:(\d{1,9})-)?(\d{1,12})(?::(\d{1,9}))?(?::(\d{1,9}))?")
_WEIGHT = re.compile(r"(\d+\.?\d*(?:e-?\d+)?|\.\d+)([kmgtp]?)", re.I)
_SECONDS_MAX = 10**11


def is_unset(text: str) -> bool:
    return text.strip().lower() in _NONE


def resource_name(tres: str) -> str:
    """The cluster's name for one of Slurm's: "gres/gpu" is "gpu", and "mem" is "memory"."""
    kind, _, name = tres.strip().lower().partition("/")
    if kind == "gres":
        return name if ":" in name else resource_named(name)[0]
    return name if kind == "license" else "memory" if kind == "mem" else tres.strip().lower()


def amounts_of(tres: Tres) -> dict[str, float]:
    """Bytes of memory, and otherwise counts. Slurm's -1, for no limit, is left out."""
    if not isinstance(tres, str):
        given = named("resource", tres)
        return {name: parse_quantity(name, it) / unit_amount(name) for name, it in given.items()}
    return {
        name: parse_memory(text)[0] if name == "memory" else _count(text)
        for name, text in _pairs(tres)
        if not is_unset(text)
    }


def weights_of(weights: Weights) -> dict[str, float]:
    """The weight of each resource's unit, which for memory is a MiB."""
    if not isinstance(weights, str):
        return {name: number(name, it) for name, it in named("resource", weights).items()}
    parsed = {}
    for name, text in _pairs(weights):
        if not (match := _WEIGHT.fullmatch(text)):
            raise InputError(f"{text!r} is not a weight such as 2 or '0.25G'")
        size = 1024 ** ("kmgtp".index(match[2].lower()) + 1) if match[2] else None
        unit = MIB if name == "memory" else 1
        parsed[name] = number(name, float(match[1]) * unit / (size or unit))
    return parsed


def weighed(name: str, amounts: Mapping[str, float]) -> float:
    """An amount in the unit that its weight is for."""
    return amounts.get(name, 0) / (MIB if name == "memory" else 1)


def seconds_of(what: str, duration: Duration) -> float:
    if not isinstance(duration, str):
        return number(what, duration, _SECONDS_MAX)
    if not (match := _DURATION.fullmatch(duration.strip())):
        raise InputError(f"{what} must be like '30', '12:00:00' or '7-0', not {duration!r}")
    days, *clock = match.groups()
    # Without days or three parts, the first is minutes.
    units = (3600, 60, 1) if days or clock[2] else (60, 1, 0)
    parts = (int(part or 0) * unit for part, unit in zip(clock, units, strict=True))
    return number(what, int(days or 0) * 86400 + sum(parts), _SECONDS_MAX)


def number(what: str, value: float, most: float = 1e30) -> float:
    is_real = isinstance(cast(object, value), Real) and not isinstance(value, bool)
    if not is_real or not 0 <= value <= most or not isfinite(value):
        raise InputError(f"{what} must be a number from 0 to {most:g}, not {value!r}")
    return float(value)


def _count(text: str) -> float:
    # A limit on minutes can be larger than any count of things.
    return float(text) if text.isdecimal() and len(text) < 20 else parse_count(text)


def _pairs(text: str) -> list[tuple[str, str]]:
    items = [] if is_unset(text) else [item.partition("=") for item in text.split(",") if item]
    if not all(name.strip() and equals for name, equals, _ in items):
        raise InputError(f"{text!r} is not a list such as 'cpu=8,mem=16G'")
    return [(resource_name(name), value.strip()) for name, _, value in items]
