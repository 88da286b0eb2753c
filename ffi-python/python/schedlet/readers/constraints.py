"""The features that a job asks of its nodes, as Slurm's `--constraint` writes them."""

import re
from collections.abc import Iterator, Set
from functools import lru_cache

from schedlet.readers.rows import is_absent
from schedlet.readers.spill import BAR

Choices = tuple[frozenset[str], ...]
"""A node will do if it has all the features of any one of these."""

_TOKEN = re.compile(r"[&,|()\[\]]|[^&,|()\[\]\s]+")
_CHOICES_MAX = 64
_DEPTH_MAX = 16
_ANY: Choices = (frozenset(),)


def tidy_constraint(text: str) -> str:
    return "" if is_absent(text) else text.replace(BAR, "|")


def _parse(constraint: str) -> Choices:
    """Operators apply from left to right. A feature for some nodes, `a*2`, binds none."""
    return _group(iter(_TOKEN.findall(constraint)), 0)


choices = lru_cache(4096)(_parse)


def choices_among(constraint: str, known: Set[str]) -> Choices:
    """The choices that nodes with these features could meet, or else all without the unknown."""
    ways = choices(constraint)
    return tuple(
        dict.fromkeys([way for way in ways if way <= known] or [it & known for it in ways])
    )


def _group(tokens: Iterator[str], depth: int) -> Choices:
    ways, is_either = _ANY, False
    for token in tokens:
        if token in ")]":
            break
        if token in "&,|":
            is_either = token == "|"
            continue
        if token not in "([":
            new = _ANY if "*" in token else (frozenset([token]),)
        else:
            new = _group(tokens, depth + 1) if depth < _DEPTH_MAX else _ANY
        ways = (*ways, *new) if is_either else tuple(old | way for old in ways for way in new)
        if len(ways := tuple(dict.fromkeys(ways))) > _CHOICES_MAX:
            ways = (frozenset.intersection(*ways),)
    return ways
