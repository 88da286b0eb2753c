"""Checks of what callers type, shared by nodes, requests and queues."""

from collections.abc import Iterable, Mapping
from operator import index
from typing import Any, TypeVar

from schedlet.errors import InputError
from schedlet.quantities import Quantity, parse_quantity

T = TypeVar("T")
Name = str | int
Amounts = Mapping[str, Quantity]
Taints = str | Mapping[str, str | None] | Iterable[str | tuple[str, str | None]]

_POINTS_MAX = 3_000_000_000
COUNT_MAX = 2**32 - 1


def text(what: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"{what} must be a text that is not empty, not {value!r}")
    return _encodable(what, value)


def texts(what: str, values: str | Iterable[str]) -> tuple[str, ...]:
    """One text stands for a list of it alone."""
    return tuple(text(what, value) for value in listed(values))


def listed(values: Any) -> tuple[Any, ...]:
    is_one = isinstance(values, str | bytes) or not isinstance(values, Iterable)
    return (values,) if is_one else tuple(values)


def count(what: str, value: Any, least: int = 0, most: int = COUNT_MAX) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most}, not {value!r}")
    return index(value)


def thousandths(what: str, value: Quantity, least: int = 0, most: int = COUNT_MAX) -> int:
    amount = parse_quantity(what, value)
    if not least <= amount <= most:
        raise InputError(f"{what} must be from {least / 1000:g} to {most // 1000}, not {value!r}")
    return amount


def named(what: str, *mappings: Mapping[str, T] | None) -> dict[str, T]:
    """The items of several mappings, none of which may repeat a name."""
    merged: dict[str, T] = {}
    for mapping in mappings:
        if mapping is not None and not hasattr(mapping, "items"):
            raise InputError(f"expected a mapping with a name for each {what}, not {mapping!r}")
        for name, value in () if mapping is None else mapping.items():
            if text(f"a {what}'s name", name) in merged:
                raise InputError(f"the {what} {name!r} is given twice")
            merged[name] = value
    return merged


def parsed(*amounts: Amounts | None) -> list[tuple[str, int]]:
    """Each name with its amount in the kernel's unit."""
    return [(name, parse_quantity(name, it)) for name, it in named("resource", *amounts).items()]


def label_value(label: str, value: object) -> str:
    """Values are compared as text, so a rack can be 7 on a node and "7" in a selector."""
    if not isinstance(value, str | float) and not hasattr(value, "__index__"):
        raise InputError(f"the value of {label!r} must be a text or a number, not {value!r}")
    return _encodable(label, str(value))


def taint_pairs(taints: Taints) -> tuple[tuple[str, str | None], ...]:
    """Each key with its value, or with None if it has none."""
    pairs = []
    for taint in taints.items() if isinstance(taints, Mapping) else listed(taints):
        key, value = taint if isinstance(taint, tuple | list) and len(taint) == 2 else (taint, None)
        key = text("a taint's key", key)
        pairs.append((key, None if value is None else label_value(key, value)))
    return tuple(dict.fromkeys(pairs))


def attribute_amounts(*attributes: Amounts | None) -> tuple[tuple[str, int], ...]:
    """Lifeblood's "mem" is the same attribute as "memory"."""
    given = parsed(*attributes)
    renamed = ({"memory" if name == "mem" else name: amount} for name, amount in given)
    return tuple(named("attribute", *renamed).items())


def _encodable(what: str, value: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{what} is not valid text: {error}") from None
    return value


def check_points(**weights: object) -> None:
    """The weights that rounds add to a job's priority must leave room for its own points."""
    if (total := sum(it for it in weights.values() if isinstance(it, int))) > _POINTS_MAX:
        raise InputError(
            f"{' and '.join(weights)} may add up to at most {_POINTS_MAX:,}, not {total:,}; "
            "divide all the weights by the same number"
        )
