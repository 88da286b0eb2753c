"""A gang's unequal parts, written as in `cpu=32x2+8 gpu=4+4+0`: a term for each member.

The parts are proportions, so they stay right when a table's amounts are scaled.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from schedlet.errors import InputError
from schedlet.quantities import format_quantity, parse_quantity, unit_amount
from schedlet.readers.hostlist import NODES_MAX
from schedlet.readers.rows import Integers, Numbers

PARTS = "gang_parts"
# More than this of anything is a size, which need not be divided into whole parts.
_COUNT_MAX = 1 << 20


def format_parts(parts: Mapping[str, Sequence[int]]) -> str:
    """Leaves out what is shared equally, and puts the largest member first."""
    names = [name for name, amounts in parts.items() if min(amounts) < max(amounts)]
    names.sort(key=lambda name: (name != "gpu", name != "cpu", name))
    members = sorted(zip(*(parts[name] for name in names), strict=True), reverse=True)
    texts = []
    for name, amounts in zip(names, zip(*members, strict=True), strict=True):
        terms = [_term(name, amount, len([*run])) for amount, run in groupby(amounts)]
        texts.append(f"{name}={'+'.join(terms)}")
    return " ".join(texts)


def _format_term(name: str, amount: int, count: int) -> str:
    return format_quantity(name, amount * unit_amount(name)) + f"x{count}" * (count > 1)


_term = lru_cache(4096)(_format_term)


def parse_parts(text: str, members: int) -> dict[str, list[int]]:
    """Each member's weight for each resource. Parts for another number of members are void."""
    parts = {}
    for item in text.split():
        name, _, terms = item.partition("=")
        runs = [term.partition("x") for term in terms.split("+")]
        if not all(count.isdecimal() or not count for _, _, count in runs):
            raise InputError(f"{text!r} is not a gang's parts such as 'cpu=32x2+8'")
        counted = [(parse_quantity(name, amount), int(count or 1)) for amount, _, count in runs]
        if sum(count for _, count in counted) == members <= NODES_MAX and max(counted)[0]:
            parts[name] = [amount for amount, count in counted for _ in range(count)]
    return parts


def member_amounts(means: Mapping[str, float], members: int, text: str) -> dict[str, list[int]]:
    """Each member's amount, in the kernel's units, of the resources that are shared unequally."""
    amounts = {}
    for name, weights in parse_parts(text, members).items():
        total, whole = round(means.get(name, 0) * members * unit_amount(name)), sum(weights)
        if total and whole:
            amounts[name] = [total * weight // whole for weight in weights]
    return amounts


def even_shares(name: str, totals: Numbers, members: Numbers) -> tuple[Integers, Integers]:
    """What each member gets of whole totals, and how many members get one more."""
    each, spare = np.divmod(np.rint(totals).astype(np.int64), members.astype(np.int64))
    return each, spare * (unit_amount(name) != 1)


def even_parts(members: Numbers, totals: Mapping[str, Numbers]) -> np.ndarray | None:
    """The parts of each job whose cores or devices do not divide evenly; None if all do."""
    gangs = np.flatnonzero((members > 1) & (members <= NODES_MAX))
    spares = {}
    for name, amounts in totals.items():
        total = np.nan_to_num(amounts[gangs])
        # A member may go without a device, but not without a core.
        least = members[gangs] * (name == "cpu")
        is_whole = (total % 1 == 0) & (total >= least) & (total < _COUNT_MAX)
        spares[name] = even_shares(name, np.where(is_whole, total, 0), members[gangs])
    uneven = np.logical_or.reduce([spare > 0 for _, spare in spares.values()])
    if not uneven.any():
        return None
    columns = [members[gangs].astype(np.int64), *(it for pair in spares.values() for it in pair)]
    kinds, codes = np.unique(np.stack(columns, axis=1)[uneven], axis=0, return_inverse=True)
    texts = [
        format_parts(
            {
                name: [each + 1] * spare + [each] * (count - spare)
                for name, each, spare in zip(spares, shares[::2], shares[1::2], strict=True)
            }
        )
        for count, *shares in kinds.tolist()
    ]
    parts = np.full(len(members), "", object)
    parts[gangs[uneven]] = np.array(texts, object)[codes.ravel()]
    return parts
