"""Limits on users, from the waits of jobs that had room."""

from typing import NamedTuple

import numpy as np

from schedlet.readers.rows import Integers
from schedlet.replays.dates import DAY
from schedlet.replays.questions import JOBS
from schedlet.sites.history import PATIENCE, History, Spans

_WEEK = 7 * DAY
_PROBES = (0.1, 0.3, 0.5, 0.7, 0.9)
_WITNESSES_MIN = 5
_CAPPED = ("cpu", "gpu")


class Found(NamedTuple):
    """A user's caps on the jobs submitted in a span."""

    user: str
    caps: dict[str, float]
    start: int
    end: int


def user_limits(history: History, midnight: int) -> tuple[list[Found], Integers, Integers]:
    """The limits, and the jobs and times that bear witness to them.

    In each week, the most that a user had running as a job started is a limit if several of the
    user's jobs waited with room, when starting would have exceeded it.
    """
    slow = np.flatnonzero((history.wait > PATIENCE) & np.take([*map(bool, history.users)], history.user))
    jobs = np.tile(slow, len(_PROBES))
    times = np.concatenate([(history.wait[slow] * it).astype(np.int64) for it in _PROBES])
    times += history.submit[jobs]
    kept = history.had_room(jobs, times)
    jobs, times = jobs[kept], times[kept]
    if not len(jobs):
        return [], jobs, times

    week = (history.submit - midnight) // _WEEK
    weeks = int(week.max()) + 1
    periods, period = np.unique(history.user * weeks + week, return_inverse=True)
    running = Spans(history.start, history.end, history.user)
    at_start = running.places(history.start, history.user)
    at_probe = running.places(times, history.user[jobs])
    measures = {JOBS: np.ones(len(period))}
    measures |= {name: history.amounts[name] for name in _CAPPED if name in history.amounts}
    caps: dict[int, dict[str, float]] = {}
    is_witness = np.zeros(len(jobs), np.bool_)
    for name, amounts in measures.items():
        levels, peaks = running.levels(amounts).round(3), np.zeros(len(periods))
        np.maximum.at(peaks, period, levels[at_start])
        held = levels[at_probe]
        is_over = (held > 0) & (amounts[jobs] > 0) & (held + amounts[jobs] > peaks[period[jobs]])
        was_over = np.bincount(jobs[is_over], minlength=len(period)) > 0
        is_limit = np.bincount(period[was_over], minlength=len(periods)) >= _WITNESSES_MIN
        is_witness |= is_over & is_limit[period[jobs]]
        for index in np.flatnonzero(is_limit).tolist():
            peak = float(peaks[index])
            caps.setdefault(index, {})[name] = int(peak) if peak % 1 == 0 else peak

    found: list[Found] = []
    for index, own in sorted(caps.items()):
        code, number = divmod(int(periods[index]), weeks)
        user, start = history.users[code], midnight + number * _WEEK
        if found and found[-1] == (user, own, found[-1].start, start):
            found[-1] = found[-1]._replace(end=start + _WEEK)
        else:
            found.append(Found(user, own, start, start + _WEEK))
    return found, jobs[is_witness], times[is_witness]
