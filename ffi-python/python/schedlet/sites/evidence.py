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
_NEVER = 2**62


def _has_overtakers(history: History) -> bool:
    """Whether jobs start before earlier ones of their priority, as they do under backfill."""
    jobs = np.flatnonzero(~history.is_preemptible)
    jobs = jobs[np.argsort(history.priority[jobs], kind="stable")]
    overtakes = (np.diff(history.start[jobs]) < 0) & (np.diff(history.priority[jobs]) == 0)
    return bool(overtakes.sum() > _OVERTAKERS_MIN * len(jobs))


class Evidence:
    def __init__(self, history: History) -> None:
        self._history = history
        self._fill = 1 if history.is_pooled else _FILL_OF_NODES
        self._backfills = _has_overtakers(history)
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
        planned = np.append(self._planned, _NEVER)
        next_planned = planned[np.searchsorted(self._planned, times)]
        return is_open & (times + self._history.time_limit[jobs] <= next_planned)

    def any_at(self, times: Integers) -> Mask:
        """Whether any job's wait is unexplained at each time."""
        blocked_start, soonest_end = self._outlook(times)
        return soonest_end <= blocked_start

    def of_jobs(self, jobs: Integers, times: Integers) -> Mask:
        """Whether each job's wait is unexplained at its time."""
        ends = times + self._history.time_limit[jobs]
        is_free = self._history.had_room(jobs, times, self._fill) & self._may_start(jobs, times)
        return is_free & (ends <= self._outlook(times)[0])

    def _outlook(self, times: Integers) -> tuple[Integers, Integers]:
        """The first start of a job that lacked room, and the soonest that one with room could end.

        A job that would have ended by that start could have delayed nobody.
        """
        history = self._history
        blocked_start, soonest_end = np.full(len(times), _NEVER), np.full(len(times), _NEVER + 1)
        for jobs, at in history.waiting_at(times):
            has_room = history.had_room(jobs, times[at], self._fill)
            np.minimum.at(blocked_start, at[~has_room], history.start[jobs[~has_room]])
            jobs, at = jobs[has_room], at[has_room]
            ends, is_free = times[at] + history.time_limit[jobs], self._may_start(jobs, times[at])
            np.minimum.at(soonest_end, at[is_free], ends[is_free])
        return blocked_start, soonest_end

    def _may_start(self, jobs: Integers, times: Integers) -> Mask:
        may = (self._history.wait[jobs] > PATIENCE) & ~self.is_limited[jobs]
        # Part of such a job's wait may be runs that were cut short.
        may &= ~self._history.is_preemptible[jobs]
        if not self._backfills:
            may &= self._history.queue_ends[jobs] <= times
        return may & self.is_open(jobs, times)
