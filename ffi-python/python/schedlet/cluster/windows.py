"""The description of a window, as the native module reads it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from schedlet.cluster.arguments import Amounts, Name, listed, parsed
from schedlet.errors import InputError


class WindowSpec(NamedTuple):
    name: Name
    start: float | None
    end: float
    nodes: Sequence[Name]
    access: Name | None
    amounts: Sequence[tuple[str, int]]


def room_of(
    name: Name, nodes: Name | Iterable[Name] | None, *amounts: Amounts | None
) -> tuple[tuple[Name, ...], list[tuple[str, int]]]:
    """A window's nodes and amounts. To the kernel, no node stands for any."""
    names, kept = () if nodes is None else listed(nodes), parsed(*amounts)
    if not names and nodes is not None:
        raise InputError(f"window {name!r} lists no node")
    if not names and not kept:
        raise InputError(f"window {name!r} keeps nothing: give it nodes, amounts or both")
    return names, kept
