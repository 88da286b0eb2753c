"""The times at which all or part of a machine took no jobs, from the gaps between starts."""

from typing import NamedTuple

import numpy as np

from schedlet.readers.rows import Integers
from schedlet.replays.dates import DAY
from schedlet.sites.history import PATIENCE, History, Spans

_HOUR = 3600
_DOWN_USE_MAX, _DOWN_SECONDS_MIN = 0.05, _HOUR // 2
_STALL_USE_MAX, _STALL_SECONDS_MIN = 0.5, 2 * _HOUR
_CROWD = 3


class Found(NamedTuple):
    start: int
    end: int
    planned: bool = False
    cpu: float | None = None


def down_time(history: History) -> list[Found]:
    """The longest gap between starts in each stretch with the machine all but empty."""
    (times, use), starts = history.use, history.starts
    is_low = use <= _DOWN_USE_MAX * history.totals[history.main]
    # The machine is empty before the first start.
    times, is_low = np.append(0, times), np.append(True, is_low)
    is_first = is_low & ~np.append(False, is_low[:-1])
    stretch = np.cumsum(is_first) - 1
    long = np.flatnonzero(np.diff(starts, prepend=0) >= _DOWN_SECONDS_MIN)
    ends = starts[long]
    before = np.searchsorted(times, ends) - 1
    begins = np.maximum(np.append(-1, starts)[long] + 1, np.append(times[is_first], 0)[stretch[before]])
    longest: dict[int, tuple[int, int]] = {}
    for index in np.argsort(ends - begins, kind="stable").tolist():
        if is_low[before[index]] and ends[index] - begins[index] >= _DOWN_SECONDS_MIN:
            longest[stretch[before[index]]] = int(begins[index]), int(ends[index])
    gaps = sorted(longest.values())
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


def stalls(history: History) -> list[Found]:
    """Long gaps between starts, in which several users' jobs would have fitted."""
    starts = history.starts
    long = np.flatnonzero(np.diff(starts) >= _STALL_SECONDS_MIN)
    use = history.levels[history.main][history.running.places(starts[long + 1] - _HOUR)]
    long = long[use <= _STALL_USE_MAX * history.totals[history.main]]
    found, probes = [], starts[long + 1] - _HOUR
    for index, time, waiting in zip(long, probes, history.waiting_at(probes), strict=True):
        if len(waiting) < _CROWD:
            continue
        jobs = waiting[history.had_room(waiting, np.full(len(waiting), time))]
        if len(jobs) >= _CROWD and (not history.has_users or np.ptp(history.user[jobs])):
            start = max(starts[index] + 1, history.submit[jobs[0]])
            found.append(Found(int(start), int(starts[index + 1])))
    return found


def short_days(history: History, midnight: int) -> list[Found]:
    """On a day with a crowd waiting for half of it, what never came into use was not there."""
    times, use = history.use
    days = np.arange(midnight, times[-1] + DAY, DAY)
    peaks = np.append(0, use)[np.searchsorted(times, days, "right")]
    np.maximum.at(peaks, (times - midnight) // DAY, use)
    missing = np.floor(history.totals[history.main] - peaks)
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
    return np.interp(until, times, seconds).astype(np.int64)
