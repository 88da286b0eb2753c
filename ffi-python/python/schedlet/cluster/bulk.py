"""Many jobs in one call, as arrays."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from schedlet._cluster import Job
from schedlet.cluster.arguments import Name
from schedlet.cluster.requests import AnyRequest, Request
from schedlet.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Placed:
    """Where many jobs went. `job`, `node` and `devices` have an item for each placed member."""

    placed: NDArray[np.bool_]
    """For each job, whether it was placed."""
    job: NDArray[np.int64]
    """The index of the member's job."""
    node: NDArray[np.int64]
    """The index of its node in `nodes`."""
    devices: NDArray[np.uint64]
    """A bit for the position of each of its devices."""
    nodes: list[Name]

    def __repr__(self) -> str:
        return f"<Placed {self.placed.sum():,} of {len(self.placed):,} jobs>"


def kinds_of_job(
    count: int,
    requests: Collection[AnyRequest] | None,
    amounts: Mapping[str, ArrayLike],
    terms: Mapping[str, Any],
) -> tuple[list[Job], NDArray[np.int64]]:
    """The distinct jobs apart from their names, and the index of each job's among them."""
    if requests is not None and amounts:
        raise InputError(f"jobs that are given requests take no {', '.join(amounts)} beside them")
    if requests is None:
        columns = [_column(name, values, count) for name, values in amounts.items()]
        firsts, indexes = distinct_rows(columns, count)
        rows = zip(*(column[firsts].tolist() for column in columns), strict=True)
        asked = [dict(zip(amounts, row, strict=True)) for row in rows] or [{}]
        return [Job(0, Request(amounts=it), **terms) for it in asked], indexes
    each = list(requests)
    if len(each) != count:
        raise InputError(f"there are {len(each)} requests for {count} names")
    firsts, indexes = distinct_rows([np.fromiter(map(id, each), np.uint64, count)], count)
    return [Job(0, each[first], **terms) for first in firsts.tolist()], indexes


def distinct_rows(
    columns: list[NDArray[Any]], count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first row of each kind, and the kind of each row."""
    kinds, firsts = np.zeros(count, np.int64), np.arange(min(count, 1))
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        _, firsts, kinds = np.unique(
            kinds * len(values) + codes, return_index=True, return_inverse=True
        )
    return firsts, kinds


def _column(name: str, values: ArrayLike, count: int) -> NDArray[Any]:
    column = np.asarray(values)
    if column.shape not in [(), (count,)]:
        raise InputError(f"{name} has the shape {column.shape}, for {count} names")
    if column.dtype == object or column.dtype == np.float32:
        # As text, mixed values can be sorted, and a short float keeps the digits it was given.
        column = column.astype(str)
    return np.broadcast_to(column, count)
