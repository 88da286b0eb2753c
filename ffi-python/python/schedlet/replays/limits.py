"""Which limits the jobs of a replay are held to."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from schedlet._cluster import Job
from schedlet.cluster.arguments import Name, listed
from schedlet.errors import InputError
from schedlet.readers.rows import Integers


def limit_codes(limits: Any, counts_in: Any, count: int) -> tuple[Integers, list[Job]]:
    """Each job's index among the distinct lists of limits, and a job that has each list."""
    held, held_lists = _lists("limits", limits, count)
    counted, counted_lists = _lists("counts_in", counts_in, count)
    pairs, codes = np.unique(held * len(counted_lists) + counted, return_inverse=True)
    each = (divmod(pair, len(counted_lists)) for pair in pairs.tolist())
    return codes, [Job(0, limits=held_lists[a], counts_in=counted_lists[b]) for a, b in each]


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
