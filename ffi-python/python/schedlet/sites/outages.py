"""The times at which all or part of a machine took no jobs, from the gaps between starts."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from schedlet.readers.rows import Integers
from schedlet.replays.dates import DAY
from schedlet.sites.evidence import Evidence
from schedlet.sites.history import CPU, PATIENCE, History, Spans

_HOUR = 3600
_DOWN_USE_MAX, _DOWN_SECONDS_MIN = 0.05, _HOUR // 2
_STALL_USE_MAX, _STALL_SECONDS_MIN = 0.5, 2 * _HOUR
_CROWD = 3
# The parts of an outage at which to look for a wait that nothing else explains.
_LOOKS = (0.1, 0.3, 0.5, 0.7, 0.9)


class Found(NamedTuple):
    start: int
    end: int
    planned: bool = False
    cpu: int | None = None


def proven(found: Sequence[Found], evidence: Evidence, part_min: float = 0) -> list[Found]:
    """Those in which some job waited for no other reason. Fewer than that part count as chance."""
    starts, ends = np.array([it[:2] for it in found], np.int64).reshape(-1, 2).T
    times = starts + np.outer(_LOOKS, ends - starts).astype(np.int64)
    looks = evidence.any_at(times.ravel()).reshape(times.shape)
    sure = [*compress(found, np.ravel(looks.any(axis=0)))]
    return sure if len(sure) >= part_min * len(found) else []


def down_time(history: History) -> list[Found]:
    """The longest gap between starts in each stretch with the machine all but empty."""
    (times, use), starts = history.use, history.starts
    # The machine is empty before the first start.
    times = np.append(0, times)
    is_low = np.append(True, use <= _DOWN_USE_MAX * history.totals[history.main])
    is_first = is_low & ~np.append(False, is_low[:-1])
    long = np.flatnonzero(np.diff(starts, prepend=0) >= _DOWN_SECONDS_MIN)
    before = np.searchsorted(times, starts[long]) - 1
    long, stretches = long[is_low[before]], np.cumsum(is_first)[before[is_low[before]]] - 1
    begins = np.maximum(np.append(-1, starts)[long] + 1, times[is_first][stretches])
    ends = starts[long]
    order = np.lexsort([ends - begins, stretches])
    longest = order[np.diff(stretches[order], append=-1) != 0]
    longest = longest[(ends - begins)[longest] >= _DOWN_SECONDS_MIN]
    begins, ends, had_queue = begins[longest], ends[longest], np.zeros(len(longest), np.bool_)
    for _, at in history.waiting_at(ends - _DOWN_SECONDS_MIN):
        had_queue[at] = True
    begins, ends = begins[had_queue], ends[had_queue]
    return [*map(Found, begins.tolist(), ends.tolist(), _were_planned(history, begins, ends))]


def _were_planned(history: History, begins: Integers, ends: Integers) -> list[bool]:
    """Whether no job that started in the day before had a time limit which reached past the end."""
    reach = history.starts + history.time_limit[history.by_start]
    firsts, lasts = (np.searchsorted(history.starts, it).tolist() for it in (begins - DAY, begins))
    days = zip(firsts, lasts, ends.tolist(), strict=True)
    return [bool(reach[first:last].max(initial=0) <= end) for first, last, end in days]


def stalls(history: History, evidence: Evidence) -> list[Found]:
    """Long gaps between starts, in which several users' jobs would have fitted."""
    starts = history.starts
    long = np.flatnonzero(np.diff(starts) >= _STALL_SECONDS_MIN)
    use = history.levels[history.main][history.running.places(starts[long + 1] - _HOUR)]
    long = long[use <= _STALL_USE_MAX * history.totals[history.main]]
    ends = starts[long + 1]
    crowd, first = np.zeros(len(long), np.int64), np.full(len(long), len(starts) - 1)
    is_mixed = np.full(len(long), not history.has_users)
    for jobs, at in history.waiting_at(ends - _HOUR):
        fits = history.had_room(jobs, ends[at] - _HOUR) & ~evidence.is_limited[jobs]
        jobs, at = jobs[fits], at[fits]
        crowd += np.bincount(at, minlength=len(long))
        np.minimum.at(first, at, jobs)
        is_mixed[at[history.user[jobs] != history.user[first[at]]]] = True
    begins, kept = np.maximum(starts[long] + 1, history.submit[first]), is_mixed & (crowd >= _CROWD)
    return [*map(Found, begins[kept].tolist(), ends[kept].tolist())]


def short_days(history: History, midnight: int) -> list[Found]:
    """On a day with a crowd waiting for half of it, cores that were never used were missing."""
    if history.main != CPU:
        return []
    times, use = history.use
    days = np.arange(midnight, times[-1] + DAY, DAY)
    peaks = np.append(0, use)[np.searchsorted(times, days, "right")]
    np.maximum.at(peaks, (times - midnight) // DAY, use)
    missing = np.floor(history.totals[CPU] - peaks)
    is_short = (np.diff(_crowded_seconds(history, days)) >= DAY / 2) & (missing[:-1] > 0)
    return [
        Found(int(days[it]), int(days[it + 1]), cpu=int(missing[it]))
        for it in np.flatnonzero(is_short)
    ]


def _crowded_seconds(history: History, until: Integers) -> Integers:
    """For how long, up to each time, several users had been waiting."""
    slow = np.flatnonzero(history.wait > PATIENCE)
    if not len(slow):
        return np.zeros_like(until)
    begins, ends = history.submit[slow] + PATIENCE, history.start[slow]
    if history.has_users:
        begins, ends = Spans(begins, ends, history.user[slow]).unions()
    times, crowd = Spans(begins, ends).steps(np.ones(len(begins)))
    seconds = np.append(0, np.cumsum(np.diff(times) * (crowd[:-1] >= _CROWD)))
    return np.asarray(np.interp(until, times, seconds), np.int64)
