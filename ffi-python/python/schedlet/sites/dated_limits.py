"""Limits that hold for a span of submissions, as a cluster's limits, which hold for ever."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from schedlet.readers.durations import SECONDS_MAX
from schedlet.replays.dates import Dates
from schedlet.replays.limits import JobLimits
from schedlet.replays.questions import add_user_limit
from schedlet.replays.setting import Setting
from schedlet.sites.records import UserLimit

# A job counts in so many of its user's other limits, the nearest in time. It has long ended
# before the rest hold anybody, and the kernel bounds the length of its list.
_NEIGHBOURS = 24

_Span = tuple[int, int, str]


def hold_users(setting: Setting, limits: Sequence[UserLimit]) -> None:
    """A job is held to the limits of the time at which it came, and counts in its user's others."""
    jobs, dates = setting.log.jobs, Dates.of(setting.log)
    spans: dict[str, list[_Span]] = {}
    added = set(setting.cluster.limits)
    for user, caps, start, end in limits:
        first = -SECONDS_MAX if start is None else dates.seconds("a limit's start", start)
        last = SECONDS_MAX if end is None else dates.seconds("a limit's end", end)
        for what, most in caps.items():
            if (name := f"{what} {most} for user {user}") not in added:
                add_user_limit(setting.cluster, name, {what: most})
                added.add(name)
            spans.setdefault(user, []).append((first, last, name))

    submit, rows_of = jobs["submit"].to_numpy(), jobs.groupby("user", observed=True).indices
    codes = np.zeros(len(jobs), np.int64)
    pairs: dict[tuple[tuple[str, ...], tuple[str, ...]], int] = {((), ()): 0}
    for user in [it for it in spans if it in rows_of]:
        rows = np.asarray(rows_of[user])
        edges = sorted(
            {-SECONDS_MAX, SECONDS_MAX, *(it for span in spans[user] for it in span[:2])}
        )
        bounds = np.searchsorted(submit[rows], edges).tolist()
        for (start, end), (first, last) in zip(pairwise(edges), pairwise(bounds), strict=True):
            if first < last:
                pair = _lists(spans[user], start, end)
                codes[rows[first:last]] = pairs.setdefault(pair, len(pairs))
    setting.limits.append(JobLimits(codes, [*pairs]))
    if absent := sorted(spans.keys() - rows_of.keys()):
        setting.notes.append(f"The site limits users who have no job: {', '.join(absent[:5])}.")


def _lists(spans: list[_Span], start: int, end: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    held = {name for first, last, name in spans if first <= start and end <= last}
    nearest = sorted(spans, key=lambda span: max(span[0] - end, start - span[1]))
    others = [*dict.fromkeys(name for *_, name in nearest if name not in held)]
    return tuple(sorted(held)), tuple(sorted(others[:_NEIGHBOURS]))
