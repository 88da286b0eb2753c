"""Slurm's short form for lists of nodes, such as `gpu[01-04,07],login`."""

import re
from functools import lru_cache
from itertools import product
from math import prod

from schedlet.errors import InputError

NODES_MAX = 1_000_000

_ITEM = re.compile(r"(?:[^\[\],\s]|\[[\d,-]+\])+")
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?")


def expand_hostlist(hostlist: str) -> list[str]:
    """Every name in the list, once and in order."""
    items = _ITEM.findall(hostlist)
    # sacct marks a value that it cut short with a plus.
    if ",".join(items) != hostlist.replace(", ", ",") or hostlist.endswith("+"):
        raise InputError(f"{hostlist!r} is not a list of nodes such as 'n[01-04],n07'")
    names: list[str] = []
    for item in items:
        names += _expand_item(item) if "[" in item else [item]
        _check_count(len(names), hostlist)
    return list(dict.fromkeys(names))


def _expand_item(item: str) -> list[str]:
    pieces = re.split(r"[\[\]]", item)
    choices = [_numbers(piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
    _check_count(prod(map(len, choices)), item)
    return list(map("".join, product(*choices)))


def _expand_ranges(ranges: str) -> list[str]:
    numbers: list[str] = []
    for text in ranges.split(","):
        bounds = _RANGE.fullmatch(text)
        if bounds is None or not (span := range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1)):
            raise InputError(f"[{ranges}] is not a range of nodes such as [01-04,07]")
        _check_count(len(numbers) + len(span), f"[{ranges}]")
        numbers += [str(number).zfill(len(bounds[1])) for number in span]
    return numbers


_numbers = lru_cache(256)(_expand_ranges)


def _check_count(count: int, text: str) -> None:
    if count > NODES_MAX:
        raise InputError(f"{text!r} names more than {NODES_MAX:,} nodes")
