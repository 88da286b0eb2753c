"""A log and a scenario, as a cluster and a trace that the kernel can run any number of times."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from math import ceil
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet._cluster import Job
from schedlet.cluster.arguments import Name, named
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.requests import Gang
from schedlet.cluster.tables import requests_of
from schedlet.cluster.windows import WindowSpec
from schedlet.errors import InputError, did_you_mean
from schedlet.readers import Log
from schedlet.readers.durations import SECONDS_MAX
from schedlet.readers.rows import Integers
from schedlet.replays.access import access_codes
from schedlet.replays.components import Components
from schedlet.replays.driver import Decision, Driver, live_order_of
from schedlet.replays.hardware import on_hardware
from schedlet.replays.limits import limit_codes
from schedlet.replays.present import FUTURE_COLUMNS, LiveOrder
from schedlet.replays.scenario import Failure, PerJob, Scenario
from schedlet.replays.windows import take_windows, window_specs

Progress = Callable[[int], object]


class Watch(NamedTuple):
    """When to look at the cluster, in seconds from the first arrival, and at what."""

    times: Sequence[int] = ()
    queues: Sequence[Name] = ()
    nodes: Sequence[Name] = ()
    device_type: str | None = None


class _Trace(NamedTuple):
    kinds: list[Job]
    queues: list[Name]
    accesses: list[Name]
    limit_lists: list[Job]
    rows: Integers
    node_events: list[tuple[int, Name, bool]]
    windows: list[WindowSpec]


class _Run(NamedTuple):
    policy: str
    exit_time: int
    score: object
    judge: object
    until: int | None
    asked: int | None
    progress: Progress
    id_of: Callable[[int], Name]


class Stage:
    """`jobs` are in order of arrival, and `origin` is the first one's time."""

    live_order: LiveOrder | None = None
    decisions: Sequence[Decision] = ()
    """Those of a `SteppedReplay`, which each further run repeats."""

    def __init__(self, log: Log, scenario: Scenario) -> None:
        if "submit" not in log.jobs or log.jobs.empty:
            raise InputError("a replay needs jobs with their times; see read_log")
        notes_as_read = log.notes
        log, self.cluster = on_hardware(log, scenario.nodes)
        _apply_settings(self.cluster, scenario)
        self.notes = [note for note in log.notes if note not in notes_as_read]
        self.log, self.scenario = log, scenario
        self.policy = str("easy" if scenario.policy is None else scenario.policy).lower()
        self.jobs = log.jobs
        if not self.jobs["submit"].is_monotonic_increasing:
            self.jobs = self.jobs.sort_values("submit", kind="stable")
        self.origin = int(self.jobs["submit"].iloc[0])
        self._align_passes()
        self.has_logged_queues = scenario.queue is None
        self.queue_indexes, self.queues = self._queue_codes()
        self._add_queues()
        requests, self.kind_indexes = requests_of(replace(log, jobs=self.jobs))
        self._components = Components(self.jobs)
        self._components.join_requests(requests, self.kind_indexes, self.cluster)
        self.kinds = [Job(0, request) for request in requests]
        self.failures = [self._failure(it) for it in scenario.failures or ()]
        windows = take_windows(self.cluster, self.origin)
        windows += window_specs(
            scenario.windows, self.origin, partial(seconds_of_moment, zone=log.timezone)
        )
        access = self._by_row("access", scenario.access)
        self._access_indexes, accesses = access_codes(access, self.jobs, windows)
        self._limit_indexes, lists = limit_codes(
            self._by_row("limits", scenario.limits),
            self._by_row("counts_in", scenario.counts_in),
            len(self.jobs),
        )
        if scenario.limits is None and self.cluster.limits:
            self.notes.append("The cluster's limits hold no job: say whose they are in `limits`.")
        rows, node_events = self._rows(), self._node_events()
        self._trace = _Trace(self.kinds, self.queues, accesses, lists, rows, node_events, windows)

    def run(
        self,
        progress: Progress,
        watch: Watch | None = None,
        until: int | None = None,
        asked: int | None = None,
    ) -> dict[str, Any]:
        """Replays on a copy of the cluster. Times are seconds from the first arrival."""
        if self.live_order or self.decisions:
            return Driver(self, progress, watch, until, asked).play(self.decisions, until)
        cluster, *arguments = self.prepare(progress, watch, until, asked)
        return self._components.by_row(cluster._replay(*arguments))

    def prepare(
        self, progress: Progress, watch: Watch | None, until: int | None, asked: int | None
    ) -> tuple[Cluster, _Trace, _Run, Watch]:
        """What the native module needs for one run."""
        scenario = self.scenario
        score = None if isinstance(scenario.score, str) else scenario.score
        exit_time = _seconds("exit_time", scenario.exit_time or 0, least=0)
        asked = None if asked is None else int(self._components.arrivals[asked])
        run = _Run(self.policy, exit_time, score, scenario.judge, until, asked, progress, self._id)
        return self.cluster.copy(), self._trace, run, watch or Watch()

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what the trace has taken in, which is often a lambda or an open file."""
        used = ["order", "priority", "preemptible", "members_min", "access", "failures", "windows"]
        used += ["queue", "limits", "counts_in", "rank", "billing"]
        emptied: dict[str, Any] = dict.fromkeys(used)
        if not isinstance(self.scenario.nodes, Cluster):
            emptied["nodes"] = None
        return {**vars(self), "scenario": replace(self.scenario, **emptied)}

    def _id(self, arrival: int) -> Name:
        job = self.jobs["job"].iloc[self._components.leaders[arrival]]
        return int(job) if isinstance(job, np.signedinteger) else str(job)

    def _align_passes(self) -> None:
        """The settings give the time of a pass in the log's seconds."""
        settings = self.cluster.round_settings
        offset = (settings.period_offset - self.origin) % ceil(settings.period)
        self.cluster.round_settings = replace(settings, period_offset=offset)

    def _queue_codes(self) -> tuple[Integers, list[Name]]:
        if self.scenario.queue is None:
            codes, names = _codes(self.jobs["queue"])
            return codes, [name or "default" for name in names]
        given = np.asarray(self._by_row("queue", self.scenario.queue), dtype=object)
        if given.shape not in [(), (len(self.jobs),)]:
            raise InputError(f"queue must give a name for each of the {len(self.jobs):,} jobs")
        cells = np.where(pd.isna(given), "default", given)
        codes, queues = pd.factorize(np.broadcast_to(cells, len(self.jobs)), sort=True)
        return codes.astype(np.int64), [*queues]

    def _add_queues(self) -> None:
        known = set(self.cluster.queues)
        for queue in sorted(known.intersection(self.queues), key=str):
            if not self.cluster.tree_standing(queue).is_leaf:
                raise InputError(
                    f"the jobs' queue {queue!r} is not a leaf of the cluster's tree; "
                    "give each job a leaf in `queue`"
                )
        for queue in sorted(set(self.queues) - known, key=str):
            self.cluster.add_queue(queue)
        weighable = known - {"default"} | set(self.queues)
        for queue, weight in named("queue", self.scenario.weights).items():
            if queue not in weighable:
                hint = did_you_mean(queue, map(str, weighable))
                raise InputError(f"the log has no queue {queue!r} to give a weight.{hint}")
            self.cluster.update_queue(queue, weight=weight)

    def _ranks(self) -> Integers:
        order, rank = self.scenario.order, self.scenario.rank
        if self.policy == "smallest" and (order is not None or rank is not None):
            raise InputError('"smallest" is an order itself; give yours to another policy')
        if order is None:
            return self._whole("rank", 0 if rank is None else rank)
        if rank is not None:
            raise InputError("give an order or a rank, not both")
        if (live_order := live_order_of(order, self.policy)) is not None:
            self.live_order = live_order
            return np.array(0)
        return np.unique(self._per_job("order", order), return_inverse=True)[1]

    def _billing(self) -> Integers:
        """The bits of each job's rate, or -1 for none."""
        if self.scenario.billing is None:
            return np.array(-1)
        rates = self._per_job("billing", self.scenario.billing)
        if not ((rates >= 0) & (rates <= np.finfo(np.float32).max)).all():
            raise InputError("billing must be finite and 0 or more for each job")
        return np.abs(rates.astype(np.float32)).view(np.uint32).astype(np.int64)

    def _rows(self) -> Integers:
        jobs, scenario = self.jobs, self.scenario
        members = jobs["members"].to_numpy()
        members_min = np.minimum(self._whole("members_min", scenario.members_min), members)
        # Only a gang of like members can shrink.
        requests = (kind.request for kind in self.kinds)
        is_malleable = [isinstance(it, Gang) and len(it.members) == 1 for it in requests]
        columns = (
            self.kind_indexes,
            self.queue_indexes,
            self._limit_indexes,
            _codes(jobs["user"])[0],
            jobs["submit"].to_numpy() - self.origin,
            self._components.longest(jobs["run_time"].to_numpy()),
            self._components.longest(jobs["time_limit"].to_numpy()),
            self._whole("priority", scenario.priority),
            self._ranks(),
            self._whole("preemptible", scenario.preemptible),
            np.where(np.take(is_malleable, self.kind_indexes), members_min, 0),
            self._access_indexes,
            self._billing(),
        )
        rows = np.stack(np.broadcast_arrays(*columns), axis=1).astype(np.int64, copy=False)
        return rows[self._components.leaders] if self._components.groups else rows

    def _whole(self, name: str, given: int | PerJob | None) -> Integers:
        """What the scenario gives each job, or else the log."""
        values = self._per_job(name, self.jobs.get(name, 0) if given is None else given)
        if (values.dtype.kind == "f" and not (np.abs(values) < 2**31).all()) or (values % 1).any():
            raise InputError(f"{name} must be a whole number of 32 bits for each job")
        return values.astype(np.int64)

    def _by_row(self, name: str, given: Any) -> Any:
        if callable(given):
            given = given(self.jobs.drop(columns=FUTURE_COLUMNS, errors="ignore"))
        if isinstance(given, pd.Series) and not given.index.equals(self.jobs.index):
            if not given.index.is_unique or not self.jobs.index.isin(given.index).all():
                raise InputError(f"{name} gives a Series that lacks the jobs' index; give an array")
            given = given.reindex(self.jobs.index)
        return given

    def _per_job(self, name: str, given: Any) -> NDArray[Any]:
        values = np.asarray(self._by_row(name, given))
        if values.shape not in [(), (len(self.jobs),)] or values.dtype.kind not in "biuf":
            raise InputError(f"{name} must give a number for each of the {len(self.jobs):,} jobs")
        values = np.broadcast_to(values, len(self.jobs))
        if (missing := np.isnan(values)).any():
            raise InputError(f"the {name} of job {self.jobs['job'].iloc[missing.argmax()]} is NaN")
        return values

    def _failure(self, given: object) -> tuple[Name, int, int | None]:
        if not isinstance(given, tuple) or len(given) not in (2, 3):
            raise InputError(f"expected Failure(node, start, end), not {given!r}")
        node, start, end = Failure(*given)
        start = seconds_of_moment("a failure's start", start, self.log.timezone)
        if end is None:
            return node, start, None
        end = seconds_of_moment("a failure's end", end, self.log.timezone, least=start)
        if end < self.origin:
            raise InputError(
                f"the failure of {node!r} ends at {end}, before the log begins at {self.origin}; "
                "give dates, or the log's own seconds"
            )
        return node, start, end

    def _node_events(self) -> list[tuple[int, Name, bool]]:
        changes = [(start, -1, node) for node, start, _ in self.failures]
        changes += [(end, 1, node) for node, _, end in self.failures if end is not None]
        # A node whose failures overlap is down until the last of them ends.
        events: list[tuple[int, Name, bool]] = []
        depths: dict[Name, int] = {}
        for time, step, node in sorted(changes, key=lambda change: change[:2]):
            depths[node] = depths.get(node, 0) + step
            events.append((max(time - self.origin, 0), node, depths[node] == 0))
        return events


def _apply_settings(cluster: Cluster, scenario: Scenario) -> None:
    if isinstance(scenario.score, str):
        cluster.score = scenario.score
    if scenario.rules is not None:
        cluster.rules = scenario.rules
    if scenario.round_settings is not None:
        cluster.round_settings = scenario.round_settings
    if scenario.depth is not ...:
        cluster.round_settings = replace(cluster.round_settings, depth=scenario.depth)


def _codes(labels: "pd.Series[Any]") -> tuple[Integers, list[str]]:
    codes, names = pd.factorize(labels, sort=True, use_na_sentinel=False)
    return codes.astype(np.int64), [str(name) for name in names]


def seconds_of_moment(
    what: str, value: float | str | date, zone: str | None, least: int = -SECONDS_MAX
) -> int:
    if isinstance(value, str | date):
        stamp = pd.to_datetime(str(value), format="ISO8601", errors="coerce")
        if pd.isna(stamp):
            raise InputError(f"{what} must be seconds or a date like 2024-03-25 14:30: {value!r}")
        if stamp.tzinfo is None:
            stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        value = stamp.timestamp()
    return _seconds(what, value, least)


def _seconds(what: str, value: float, least: int = -SECONDS_MAX) -> int:
    if not isinstance(cast(object, value), Real) or not least <= value <= SECONDS_MAX:
        raise InputError(f"{what} must be from {least} to {SECONDS_MAX} seconds, not {value!r}")
    return ceil(value)
