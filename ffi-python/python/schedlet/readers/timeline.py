"""What was in use on each node over time, going by the log."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from schedlet._timeline import Seats
from schedlet.readers.rows import Coded, Integers, Mask


class Timeline(NamedTuple):
    """A seat is one member of a job on one node, and a job's seats are adjacent."""

    seats: Seats
    job: Integers
    node: Integers
    names: list[str]
    """The nodes, sorted."""

    @classmethod
    def of(cls, jobs: pd.DataFrame, hosts: Coded[list[str]], alone: Mask) -> "Timeline":
        """What ran beside the jobs marked `alone` is unknown."""
        lengths = np.array([len(names) for names in hosts.values])
        listed = np.array(list(chain.from_iterable(hosts.values)), object)
        listed_node, names = pd.factorize(listed, sort=True)
        members = lengths[hosts.codes]
        job = np.repeat(np.arange(len(jobs)), members)
        offsets = (np.cumsum(lengths) - lengths)[hosts.codes] - (np.cumsum(members) - members)
        node = listed_node[np.arange(len(job)) + offsets[job]].astype(np.int64, copy=False)
        return cls(Seats(*_stays(jobs, alone), job, node, len(names)), job, node, names.tolist())


def peak_use(jobs: pd.DataFrame, amounts: Integers) -> int:
    """The most that the jobs held at once."""
    every = np.arange(len(jobs))
    seats = Seats(*_stays(jobs, np.zeros(len(jobs), np.bool_)), every, np.zeros_like(every), 1)
    return int(seats.peaks(amounts)[0])


def _stays(jobs: pd.DataFrame, alone: Mask) -> tuple[Integers, Integers]:
    waits = jobs["logged_wait"].to_numpy() if "logged_wait" in jobs else np.zeros(len(jobs))
    start = jobs["submit"].to_numpy() + np.nan_to_num(waits).astype(np.int64)
    start -= start.min()
    end = start + jobs["run_time"].to_numpy()
    # These must still fit, so each gets a second to itself after all the others.
    apart = np.flatnonzero((end <= start) | np.isnan(waits) | alone)
    start[apart] = end.max() + np.arange(len(apart))
    end[apart] = start[apart] + 1
    return start, end
