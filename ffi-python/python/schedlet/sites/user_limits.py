"""Limits on users, from the waits of jobs that had room."""

from typing import NamedTuple

import numpy as np

from schedlet.readers.rows import Integers, Mask, Numbers
from schedlet.replays.dates import DAY
from schedlet.replays.questions import JOBS
from schedlet.sites.evidence import Evidence
from schedlet.sites.history import PATIENCE, History, Spans

_WEEK = 7 * DAY
_PROBES = (0.1, 0.3, 0.5, 0.7, 0.9)
_WITNESSES_MIN = 5
_CAPPED = ("cpu", "gpu")
# Of so many witnesses, spread over the log, this part must have waited for no other reason.
_EXAMINED, _UNEXPLAINED_MIN = 300, 0.05


class Found(NamedTuple):
    """A user's cap on the jobs submitted in a span."""

    user: str
    caps: dict[str, float]
    start: int
    end: int


class _Guess(NamedTuple):
    """For one measure, such as cores."""

    peaks: Numbers
    """Those of each user's weeks."""
    is_over: Mask
    """For each probe, whether the job was held by that peak."""
    support: Numbers
    """For each peak, how often its size was seen to hold jobs, among all users and weeks."""


def user_limits(history: History, evidence: Evidence, midnight: int) -> tuple[list[Found], Mask]:
    """The limits, and the jobs that they held.

    In each week, the most that a user had running as a job started is a limit if several of the
    user's jobs waited with room, when starting would have exceeded it.
    """
    was_held = np.zeros(len(history.start), np.bool_)
    jobs, times = _probes(history, evidence)
    if not len(jobs):
        return [], was_held
    week = (history.submit - midnight) // _WEEK
    weeks = int(week.max()) + 1
    periods, period = np.unique(history.user * weeks + week, return_inverse=True)
    users, numbers = np.divmod(periods, weeks)
    running = Spans(history.start, history.end, history.user)
    at_start = running.places(history.start, history.user)
    at_probe = running.places(times, history.user[jobs])
    measures = {JOBS: np.ones(len(period))}
    measures |= {name: history.amounts[name] for name in _CAPPED if name in history.amounts}

    def witnessed(is_over: Mask) -> Mask:
        was_over = np.zeros(len(period), np.bool_)
        was_over[jobs[is_over]] = True
        return np.bincount(period[was_over], minlength=len(periods)) >= _WITNESSES_MIN

    guesses, of_probe = {}, period[jobs]
    for index, (name, amounts) in enumerate(measures.items()):
        levels, peaks = running.levels(amounts).round(3), np.zeros(len(periods))
        np.maximum.at(peaks, period, levels[at_start])
        held, asked = levels[at_probe], amounts[jobs]
        is_over = (held > 0) & (asked > 0) & (held + asked > peaks[of_probe])
        is_limit, sizes = witnessed(is_over), np.unique(peaks, return_inverse=True)[1]
        support = np.bincount(sizes, is_limit)[sizes] - index / len(measures)
        guesses[name] = _Guess(peaks, is_over & is_limit[of_probe], np.asarray(support, np.float64))

    found, is_witness = [], np.zeros(len(jobs), np.bool_)
    for name, (peaks, is_over, support) in guesses.items():
        is_witness |= is_over
        # Ten jobs of eight cores also make eighty cores. The size that recurs more is the limit.
        for other in guesses.values():
            is_over = is_over & ~(other.is_over & (other.support > support)[of_probe])
        is_limit = witnessed(is_over)
        for first, last, most in _runs(users, peaks, is_limit):
            start, end = (midnight + int(it) * _WEEK for it in (numbers[first], numbers[last] + 1))
            caps = {name: int(most) if most % 1 == 0 else most}
            found.append(Found(history.users[users[first]], caps, start, end))
    if not _is_proven(evidence, jobs[is_witness], times[is_witness]):
        return [], was_held
    was_held[jobs[is_witness]] = True
    return sorted(found, key=lambda it: (it.user, it.start)), was_held


def _probes(history: History, evidence: Evidence) -> tuple[Integers, Integers]:
    """Jobs, and times at which they waited although they had room."""
    is_named = np.take([*map(bool, history.users)], history.user)
    slow = np.flatnonzero((history.wait > PATIENCE) & is_named)
    jobs = np.tile(slow, len(_PROBES))
    waited = np.concatenate([(history.wait[slow] * it).astype(np.int64) for it in _PROBES])
    times = history.submit[jobs] + waited
    kept = history.had_room(jobs, times)
    jobs, times = jobs[kept], times[kept]
    kept = evidence.is_open(jobs, times)
    return jobs[kept], times[kept]


def _runs(users: Integers, peaks: Numbers, is_limit: Mask) -> list[tuple[int, int, float]]:
    """The first and last week of each limit, and its size.

    A limit outlasts the weeks in which it held jobs, until the user exceeds it or meets another.
    """
    sizes = np.where(is_limit, peaks, 0).tolist()
    owners, most = users.tolist(), peaks.tolist()
    for step in (1, -1):
        for seen in np.flatnonzero(is_limit).tolist():
            at = seen + step
            while 0 <= at < len(sizes) and owners[at] == owners[seen]:
                if is_limit[at] or most[at] > most[seen]:
                    break
                sizes[at] = max(sizes[at], most[seen])
                at += step
    runs: list[tuple[int, int, float]] = []
    for at in np.flatnonzero(sizes).tolist():
        if runs and runs[-1][1:] == (at - 1, sizes[at]) and owners[at - 1] == owners[at]:
            runs[-1] = runs[-1][0], at, sizes[at]
        else:
            runs.append((at, at, sizes[at]))
    return runs


def _is_proven(evidence: Evidence, jobs: Integers, times: Integers) -> bool:
    some = np.linspace(0, len(jobs) - 1, min(len(jobs), _EXAMINED)).astype(np.int64)
    unexplained = np.count_nonzero(evidence.of_jobs(jobs[some], times[some]))
    return bool(unexplained >= max(_WITNESSES_MIN, _UNEXPLAINED_MIN * len(some)))
