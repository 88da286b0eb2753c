"""A cluster's names as the note of its snapshot. It is JSON, so that loading runs no code."""

import json
from collections.abc import Callable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from schedlet.cluster import requests
from schedlet.cluster.nodes import Device, NodeSpec
from schedlet.cluster.value import Value
from schedlet.cluster.zones import Zone
from schedlet.errors import InputError

_HEAD = b'{"schedlet-python":'
_VERSION = 3
_SCALARS = frozenset([str, int, float, bool, type(None)])
_VALUES: dict[str, type] = {
    kind.__name__: kind
    for kind in [
        Device,
        Zone,
        requests.Alternatives,
        requests.Gang,
        requests.LoadedRequest,
        requests.Need,
        requests.Not,
        requests.Range,
        requests.Request,
    ]
}
_MAKERS: dict[str, Callable[[list[Any]], object]] = {
    "tuple": tuple,
    "list": list,
    "dict": lambda parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "Decimal": lambda parts: Decimal(*parts),
    "Presence": lambda parts: requests.Presence(*parts),
    "NodeSpec": lambda parts: NodeSpec(*parts),
}
# Before version 3 these keywords named an attribute or an amount.
_TAKEN = {"Device": ("attributes", {"zone", "link"}), "Request": ("amounts", {"align"})}
_TABLES = [
    "resources",
    "labels",
    "values",
    "patterns",
    "accesses",
    "queues",
    "limits",
    "windows",
    "terms",
]


class _Objects:
    """Lists each description once, after its parts. `[n]` stands for the nth."""

    def __init__(self, others: list[object] | None) -> None:
        self.others = others
        self.rows: dict[str, tuple[list[int], list[Any]]] = {}
        # An object is kept, so that no other gets its id.
        self.seen: dict[int, tuple[list[int], object]] = {}

    def refer(self, value: Any) -> Any:
        if type(value) in _SCALARS:
            return value
        if seen := self.seen.get(id(value)):
            return seen[0]
        row = self._row(value)
        if not isinstance(row, list):
            return row
        reference, _ = self.rows.setdefault(repr(row), ([len(self.rows)], row))
        self.seen[id(value)] = reference, value
        return reference

    def _row(self, value: Any) -> Any:
        kind = type(value)
        if kind in (tuple, list, NodeSpec):
            return [kind.__name__, *map(self.refer, value)]
        if kind is dict:
            return ["dict", *(self.refer(part) for item in value.items() for part in item)]
        if isinstance(value, Value) and _VALUES.get(kind.__name__) is kind:
            return [kind.__name__, *map(self.refer, value._call)]
        if kind in (Decimal, requests.Presence):
            return [kind.__name__, str(getattr(value, "value", value))]
        if self.others is not None:
            self.others.append(value)
            return ["pickled", len(self.others) - 1]
        # NumPy's scalars and the like mean what the plain ones do.
        for base, plain in [(str, str), (Integral, int), (Real, float), (tuple, tuple)]:
            if isinstance(value, base):
                return self.refer(plain(value))
        raise InputError(f"a snapshot cannot hold {value!r}, but a pickle of the cluster can")


def write(names: dict[str, Any], others: list[object] | None = None) -> bytes:
    """Objects of other classes go in `others`, for pickle. Without it they are errors."""
    objects = _Objects(others)
    refer = objects.refer
    names["requests"] = [*map(refer, names["requests"])]
    names["nodes"] = [
        (key, name, refer(spec), keys, [*map(refer, devices)])
        for key, name, spec, keys, devices in names["nodes"]
    ]
    rows = [row for _, row in objects.rows.values()]
    note = {"schedlet-python": _VERSION, "objects": rows, **names}
    return json.dumps(note, separators=(",", ":"), check_circular=False).encode()


def read(note: bytes, others: list[object] | None = None) -> dict[str, Any] | None:
    """The names, or None if the note is another host's."""
    if not note.startswith(_HEAD):
        return None
    try:
        names = json.loads(note)
        if names["schedlet-python"] == 1:
            names |= {"limits": [], "terms": [[*row, [], [], None] for row in names["terms"]]}
        if names["schedlet-python"] <= _VERSION:
            return _with_objects(names, others or [])
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"the names in the snapshot's note cannot be read: {error}") from None
    raise InputError("the snapshot was saved by a newer release")


def _renewed(kind: str, keywords: dict[str, Any]) -> dict[str, Any]:
    home, taken = _TAKEN.get(kind, ("", set()))
    kept = {key: keywords[key] for key in keywords if key not in taken}
    moved = {key: keywords[key] for key in keywords if key in taken}
    return kept | {home: {**kept.get(home, {}), **moved}} if moved else kept


def _with_objects(names: dict[str, Any], others: list[object]) -> dict[str, Any]:
    objects: list[Any] = []
    for kind, *given in names["objects"]:
        parts = [objects[it[0]] if type(it) is list else it for it in given]
        if kind in _VALUES:
            keywords = parts[1] if names["schedlet-python"] >= 3 else _renewed(kind, parts[1])
            objects.append(_VALUES[kind](*parts[0], **keywords))
        else:
            objects.append(others[parts[0]] if kind == "pickled" else _MAKERS[kind](parts))
    names["requests"] = [objects[index] for (index,) in names["requests"]]
    names["nodes"] = [
        (key, name, objects[spec], keys, [objects[index] for (index,) in devices])
        for key, name, (spec,), keys, devices in names["nodes"]
    ]
    return names | {field: [*map(tuple, names[field])] for field in _TABLES}
