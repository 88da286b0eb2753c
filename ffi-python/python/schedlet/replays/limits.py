"""Which limits the jobs of a replay are held to."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from schedlet._cluster import Job
from schedlet.cluster.arguments import Name, listed
from schedlet.errors import InputError
from schedlet.readers.rows import Integers, Mask


class JobLimits(NamedTuple):
    """Each job's index among some pairs: the limits that hold it, and those that it counts in."""

    codes: Integers
    pairs: Sequence[tuple[tuple[Name, ...], tuple[Name, ...]]]

    @classmethod
    def given(cls, limits: Any, counts_in: Any, count: int) -> "JobLimits":
        held, held_lists = _lists("limits", limits, count)
        counted, counted_lists = _lists("counts_in", counts_in, count)
        only_counted = cls(counted, [((), names) for names in counted_lists])
        return cls(held, [(names, ()) for names in held_lists]).joined(only_counted)

    def joined(self, other: "JobLimits") -> "JobLimits":
        codes, both = pd.factorize(self.codes * len(other.pairs) + other.codes, sort=True)
        each = (divmod(code, len(other.pairs)) for code in both.tolist())
        parts = ((self.pairs[a], other.pairs[b]) for a, b in each)
        return JobLimits(codes.astype(np.int64), [(a[0] + b[0], a[1] + b[1]) for a, b in parts])

    def lifted(self, is_free: Mask) -> "JobLimits":
        """The same, with no limit on these jobs."""
        return JobLimits(np.where(is_free, len(self.pairs), self.codes), [*self.pairs, ((), ())])

    def jobs(self) -> list[Job]:
        """A job that has each pair."""
        return [Job(0, limits=held, counts_in=counted) for held, counted in self.pairs]


def _lists(what: str, given: Any, count: int) -> tuple[Integers, list[tuple[Name, ...]]]:
    if given is None or isinstance(given, str) or not isinstance(given, Iterable):
        return np.zeros(1, np.int64), [_names(given)]
    cells = given if isinstance(given, pd.Series) else pd.Series([*given], dtype=object)
    if len(cells) != count:
        raise InputError(f"{what} must give a name, a list or None for each of the {count:,} jobs")
    try:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    except TypeError:
        # Lists cannot be hashed.
        codes, distinct = pd.factorize(cells.map(_names))
    return codes.astype(np.int64), [*map(_names, distinct)]


def _names(cell: Any) -> tuple[Name, ...]:
    is_missing = cell is None or cell is pd.NA or (isinstance(cell, float) and np.isnan(cell))
    return () if is_missing else listed(cell)
