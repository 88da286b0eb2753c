"""Replays a fit, to take back the rules with which it overshoots.

A replay loses some room to packing, as the real machine did. Stalls and short days can count that
loss a second time, and keep out a job that needs the whole machine.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from schedlet.readers import Log
from schedlet.replays.closeness import Closeness
from schedlet.replays.dates import Dates
from schedlet.replays.result import Replay
from schedlet.replays.scenario import Scenario
from schedlet.replays.stage import Stage
from schedlet.sites.fitted import FittedSite
from schedlet.sites.records import OUTAGES

_JOBS_MAX = 60_000
_GAIN_MIN = 0.03
_LEAST_SURE_FIRST = {"short_days": "short days", "stalls": "stalls"}


def without_excess(site: FittedSite, log: Log) -> FittedSite:
    if not any(getattr(site, rule) for rule in _LEAST_SURE_FIRST):
        return site
    log = _slowest_stretch(log)
    tried = _within(site, log)
    best = _closeness(tried, log)
    for rule, words in _LEAST_SURE_FIRST.items():
        if best.ratio > 1 and getattr(tried, rule):
            none: dict[str, Any] = {rule: ()}
            closeness = _closeness(replace(tried, **none), log)
            if closeness.misfit < best.misfit - _GAIN_MIN:
                remark = f"The log suggests {words}, but a replay is closer to it without them."
                site = replace(site, remarks=[*site.remarks, remark], **none)
                tried, best = replace(tried, **none), closeness
    return site


def _slowest_stretch(log: Log) -> Log:
    """Of a large log, the run of jobs that waited longest in all."""
    if len(log.jobs) <= _JOBS_MAX:
        return log
    waited = np.append(0, np.nancumsum(log.jobs["logged_wait"].to_numpy(np.float64)))
    first = int((waited[_JOBS_MAX:] - waited[:-_JOBS_MAX]).argmax())
    jobs, real = log.jobs.iloc[first : first + _JOBS_MAX], log.real_use
    return replace(
        log, jobs=jobs, real_use=real if real is None else real[real["job"].isin(jobs["job"])]
    )


def _within(site: FittedSite, log: Log) -> FittedSite:
    """Without the rules for other times, which would only slow the trial."""
    jobs, dates = log.jobs, Dates.of(log)
    first = dates.moment(jobs["submit"].iloc[0])
    last = dates.moment((jobs["submit"] + jobs["logged_wait"].fillna(0)).max())
    rules: dict[str, Any] = {
        name: [it for it in getattr(site, name) if it.end > first and it.start <= last]
        for name in ("limits", *OUTAGES)
    }
    return replace(site, **rules)


def _closeness(site: FittedSite, log: Log) -> Closeness:
    stage = Stage(log, Scenario(site=site))
    against = Replay(stage, stage.run(lambda _: None)).against_log or {}
    return Closeness(*(against.get(name, np.nan) for name in Closeness._fields))
