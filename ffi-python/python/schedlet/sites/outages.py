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


def proven(found: Sequence[Found], evidence: Evidence) -> list[Found]:
    """Those in which some job waited for no other reason."""
    left, is_proven = np.arange(len(found)), np.zeros(len(found), np.bool_)
    starts, ends = np.array([it[:2] for it in found], np.int64).reshape(-1, 2).T
    for part in _LOOKS:
        times = starts[left] + ((ends - starts)[left] * part).astype(np.int64)
        is_proven[left] = [len(jobs) > 0 for jobs in evidence.at(times)]
        left = left[~is_proven[left]]
    return [*compress(found, is_proven)]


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
    order = np.argsort(ends - begins, kind="stable")
    longest = dict(zip(stretches[order].tolist(), order.tolist(), strict=True))
    gaps = [(int(begins[it]), int(ends[it])) for it in sorted(longest.values())]
    gaps = [(start, end) for start, end in gaps if end - start >= _DOWN_SECONDS_MIN]
    probes = np.array([end - _DOWN_SECONDS_MIN for _, end in gaps], np.int64)
    return [
        Found(start, end, _was_planned(history, start, end))
        for (start, end), waiting in zip(gaps, history.waiting_at(probes), strict=True)
        if len(waiting)
    ]


def _was_planned(history: History, start: int, end: int) -> bool:
    first, last = np.searchsorted(history.starts, [start - DAY, start])
    jobs = history.by_start[first:last]
    return not (history.start[jobs] + history.time_limit[jobs] > end).any()


def stalls(history: History, evidence: Evidence) -> list[Found]:
    """Long gaps between starts, in which several users' jobs would have fitted."""
    starts = history.starts
    long = np.flatnonzero(np.diff(starts) >= _STALL_SECONDS_MIN)
    use = history.levels[history.main][history.running.places(starts[long + 1] - _HOUR)]
    long = long[use <= _STALL_USE_MAX * history.totals[history.main]]
    found, probes = [], starts[long + 1] - _HOUR
    for index, time, waiting in zip(long, probes, history.waiting_at(probes), strict=True):
        if len(waiting) < _CROWD:
            continue
        jobs = waiting[history.had_room(waiting, time) & ~evidence.is_limited[waiting]]
        if len(jobs) >= _CROWD and (not history.has_users or np.ptp(history.user[jobs])):
            start = max(starts[index] + 1, history.submit[jobs[0]])
            found.append(Found(int(start), int(starts[index + 1])))
    return found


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
