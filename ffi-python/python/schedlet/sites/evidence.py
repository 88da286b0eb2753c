"""Waits that no order of the queue explains.

On a busy machine, jobs that have room often wait so as not to delay a larger one. The rules would
take that for limits and outages, so each also needs a wait that cannot be put down to it.
"""

from collections.abc import Iterable

import numpy as np

from schedlet.readers.rows import Integers, Mask
from schedlet.sites.history import PATIENCE, History

# What is free on a cluster of nodes may be in pieces that are too small, so this much use is full.
_FILL_OF_NODES = 0.75
_OVERTAKERS_MIN = 0.001


class Evidence:
    def __init__(self, history: History) -> None:
        self._history = history
        self._fill = 1 if history.is_pooled else _FILL_OF_NODES
        self._backfills = np.mean(np.diff(history.start) < 0) > _OVERTAKERS_MIN
        self._closed = np.zeros((0, 2), np.int64)
        self._planned: Integers = np.zeros(0, np.int64)
        self.is_limited: Mask = np.zeros(len(history.start), np.bool_)
        """The jobs whose waits a limit explains."""

    def allow_for(self, outages: Iterable[tuple[int, int, bool]]) -> None:
        """From now on, these explain the waits within them, and before them if they are planned."""
        spans = np.array(sorted(outages), np.int64).reshape(-1, 3)
        self._closed = np.column_stack([spans[:, 0], np.maximum.accumulate(spans[:, 1])])
        self._planned = spans[spans[:, 2] > 0, 0]

    def is_open(self, jobs: Integers, times: Integers) -> Mask:
        """Whether each job could have started then, for all that the outages say."""
        starts, ends = self._closed.T
        is_open = times >= np.append(0, ends)[np.searchsorted(starts, times, "right")]
        planned = np.append(self._planned, np.iinfo(np.int64).max)
        next_planned = planned[np.searchsorted(self._planned, times)]
        return is_open & (times + self._history.time_limit[jobs] <= next_planned)

    def unexplained(self, time: int, waiting: Integers) -> Integers:
        """The jobs that had room, and would have ended before any that lacked it started."""
        history = self._history
        waiting = waiting if self._backfills else waiting[:1]
        has_room = history.had_room(waiting, time, self._fill)
        jobs: Integers = waiting[has_room & ~self.is_limited[waiting]]
        blocked = waiting[~has_room]
        jobs = jobs[time + history.time_limit[jobs] <= history.start[blocked].min(initial=2**62)]
        jobs = jobs[history.wait[jobs] > PATIENCE]
        return jobs[self.is_open(jobs, np.full(len(jobs), time))]

    def at(self, times: Integers) -> list[Integers]:
        """The unexplained waits at each of some times."""
        order, found = np.argsort(times), [times[:0]] * len(times)
        for index, waiting in zip(order, self._history.waiting_at(times[order]), strict=True):
            found[index] = self.unexplained(times[index], waiting)
        return found
