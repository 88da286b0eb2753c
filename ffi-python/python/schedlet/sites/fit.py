"""Infers a site from the waits in its log, rule by rule."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from schedlet.cluster.cluster import Cluster
from schedlet.readers import Log, Source, read_log
from schedlet.readers.span import own_span
from schedlet.replays.dates import Dates
from schedlet.replays.hardware import in_order, on_hardware
from schedlet.sites import outages
from schedlet.sites.evidence import Evidence
from schedlet.sites.fitted import FittedSite
from schedlet.sites.history import CPU, History
from schedlet.sites.machines import machines
from schedlet.sites.real_use import pool_nodes, with_partitions, with_real_use
from schedlet.sites.records import Outage, UserLimit
from schedlet.sites.trial import without_excess
from schedlet.sites.user_limits import user_limits

_JOBS_MIN = 100
_OVERFULL_MAX = 0.01
_POOLS_MAX = 1.1
_DELAY_MAX = 300
_SURE_STALLS_MIN, _SURE_DAYS_MIN = 0.25, 0.5


def fit_site(log: Log | Source, *, nodes: Cluster | Source | None = None) -> FittedSite:
    """Infers a site's limits and outages from its logged waits. `nodes` replaces the log's own."""
    log = in_order(log if isinstance(log, Log) else read_log(log))
    known = int(log.jobs["logged_wait"].count()) if "logged_wait" in log.jobs else 0
    if known < _JOBS_MIN:
        remark = f"A fit needs {_JOBS_MIN} logged waits, and the log has {known or 'none'}."
        return FittedSite(remarks=[remark])
    if nodes is not None or log.nodes is None:
        log = on_hardware(log, nodes)[0]
    as_it_ran, history, rules = _as_it_ran(log)
    if not history.amounts:
        return FittedSite(remarks=["The jobs take nothing that the nodes have."])

    dates, evidence = Dates.of(log), Evidence(history)
    down_time = outages.proven(outages.down_time(history), evidence)
    evidence.allow_for(it[:3] for it in down_time)
    limits, evidence.is_limited = user_limits(history, evidence, _midnight(history, dates))
    # Only in a pool is it certain that a job had room.
    sure_min = 0 if history.is_pooled else _SURE_STALLS_MIN
    stalls = outages.proven(outages.stalls(history, evidence), evidence, sure_min)

    opens = own_span(history.submit, history.end)[0]

    def moment(time: int) -> Any:
        return dates.moment(history.origin + time)

    site = FittedSite(
        **rules,
        delay=_delay(history),
        opens=None if opens == 0 else moment(opens),
        limits=[UserLimit(it.user, it.caps, moment(it.start), moment(it.end)) for it in limits],
        down_time=_dated(down_time, history, dates),
        stalls=_dated(stalls, history, dates),
        short_days=_short_days(as_it_ran, history, evidence, dates),
    )
    return without_excess(site, log)


def _as_it_ran(log: Log) -> tuple[Log, History, dict[str, Any]]:
    """An SWF log with its real use and its pools, where it bears those out."""
    if log.real_use is None:
        return log, History(log), {}
    log = with_partitions(log)
    history = History(real := with_real_use(log))
    (times, use), size = history.use, history.totals[CPU]
    is_real = np.diff(times)[use[:-1] > size].sum() <= _OVERFULL_MAX * np.ptp(times)
    differs = not all(real.jobs[it].equals(log.jobs[it]) for it in (CPU, "run_time"))
    log, history = (real, history) if is_real else (log, History(log))
    rules: dict[str, Any] = {"real_use": bool(is_real and differs)}
    if len(history.partitions) > 1:
        # A job whose wait is unknown must fit too.
        largest = log.jobs.groupby("partition", observed=False)[CPU].max().to_numpy()
        peaks = np.ceil(np.maximum(history.partition_peaks[CPU], largest)).astype(int).tolist()
        if sum(peaks) <= _POOLS_MAX * size:
            rules["pools"] = dict(zip(history.partitions, peaks, strict=True))
            log = replace(log, nodes=pool_nodes(rules["pools"]))
    return log, history, rules


def _delay(history: History) -> int:
    """What nine jobs in ten waited, unless those that met no queue and had room began at once."""
    alone = np.flatnonzero(history.queue_ends <= history.submit)
    alone = alone[history.had_room(alone, history.submit[alone] - 1)]
    if not len(alone) or np.median(history.wait[alone]) == 0:
        return 0
    return int(min(np.percentile(history.wait, 10), _DELAY_MAX))


def _midnight(history: History, dates: Dates) -> int:
    """The last one before the first arrival."""
    first = pd.Timestamp(history.origin + dates.epoch, unit="s", tz=dates.zone)
    return -(first.hour * 3600 + first.minute * 60 + first.second)


def _dated(
    found: Iterable[outages.Found], history: History, dates: Dates, partitions: tuple[str, ...] = ()
) -> list[Outage]:
    return [
        Outage(
            dates.moment(history.origin + start),
            dates.moment(history.origin + end),
            planned,
            cpu,
            partitions,
        )
        for start, end, planned, cpu in found
    ]


def _short_days(log: Log, whole: History, evidence: Evidence, dates: Dates) -> list[Outage]:
    found, midnight = [], _midnight(whole, dates)
    for partitions, own in machines(log):
        if own.jobs["logged_wait"].count() >= _JOBS_MIN:
            history = History(own, whole.origin) if partitions else whole
            days = outages.proven(outages.short_days(history, midnight), evidence, _SURE_DAYS_MIN)
            found += _dated(days, whole, dates, partitions)
    return found
