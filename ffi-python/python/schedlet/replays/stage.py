"""A log and a scenario, as a cluster and a trace that the kernel can run any number of times."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from math import ceil
from typing import Any, NamedTuple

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
from schedlet.readers.rows import Integers, Mask
from schedlet.replays import questions, topology
from schedlet.replays.access import access_codes
from schedlet.replays.components import Components
from schedlet.replays.dates import Dates, duration_seconds, whole_seconds
from schedlet.replays.driver import Decision, Driver, live_order_of
from schedlet.replays.hardware import in_order
from schedlet.replays.limits import JobLimits
from schedlet.replays.present import FUTURE_COLUMNS, LiveOrder
from schedlet.replays.scenario import Failure, PerJob, Scenario
from schedlet.replays.setting import Setting
from schedlet.replays.site_choice import site_of
from schedlet.replays.windows import take_windows, window_specs

Progress = Callable[[int], object]

_LIMITS = ("limits", "counts_in")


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
    late_windows: list[tuple[int, WindowSpec]]


class _Run(NamedTuple):
    policy: str
    exit_time: int
    checkpoint: int
    slowdown: float
    score: object
    judge: object
    until: int | None
    progress: Progress
    id_of: Callable[[int], Name]


class Stage:
    """`jobs` are in order of arrival, and `origin` is the first one's time."""

    live_order: LiveOrder | None = None
    decisions: Sequence[Decision] = ()
    """Those of a `SteppedReplay`, which each further run repeats."""

    def __init__(self, log: Log, scenario: Scenario) -> None:
        log = in_order(log)
        self.site = site_of(log, scenario.site, scenario.nodes)
        self.dates = Dates.of(log)
        self.has_own_cluster = isinstance(scenario.nodes, Cluster)
        self.is_what_if = any(getattr(scenario, it) is not None for it in questions.KEYWORDS)
        setting = self.site._set_up(log, scenario)
        questions.with_implied_policy(setting)
        _apply_settings(setting)
        fabric = topology.lay_out(setting)
        self._slowdown = topology.slowdown_of(setting)
        questions.weigh_priorities(setting)
        questions.cap_users(setting)
        maintenance = questions.maintenance_window(setting)
        self.notes = [note for note in setting.log.notes if note not in log.notes] + setting.notes
        log, scenario, self.cluster = setting.log, setting.scenario, setting.cluster
        self.log, self.scenario, self.jobs = log, scenario, log.jobs
        self.policy = str("easy" if scenario.policy is None else scenario.policy).lower()
        self.origin = int(self.jobs["submit"].iloc[0])
        self._align_passes()
        self.has_logged_queues = scenario.queue is None
        self.queue_indexes, self.queues = self._queue_codes()
        self._add_queues()
        requests, self.kind_indexes = requests_of(replace(log, jobs=self.jobs))
        self._components = Components(self.jobs)
        self.arrivals = self._components.arrivals
        self._components.join_requests(requests, self.kind_indexes, self.cluster)
        self.kinds = [Job(0, topology.confined(request, fabric)) for request in requests]
        self.failures = [self._failure(it) for it in scenario.failures or ()]
        of_site = [*setting.windows, *maintenance]
        windows, late = window_specs(scenario.windows, of_site, self.jobs, self.dates)
        windows = take_windows(self.cluster, self.origin) + windows
        self.windows = windows + [spec for _, spec in late]
        access = self._by_row("access", scenario.access)
        self._access_indexes, accesses = access_codes(access, self.jobs, self.windows)
        self.in_preemptible_qos = self._preemptible_qos()
        limits = self._limits(setting)
        self.delays = setting.delays
        rows, events = self._rows(limits.codes), self._node_events()
        self._trace = _Trace(
            self.kinds, self.queues, accesses, limits.jobs(), rows, events, windows, late
        )

    def run(
        self,
        progress: Progress,
        watch: Watch | None = None,
        until: int | None = None,
    ) -> dict[str, Any]:
        """Replays on a copy of the cluster. Times are seconds from the first arrival."""
        if self.live_order or self.decisions:
            return Driver(self, progress, watch, until).play(self.decisions, until)
        cluster, *arguments = self.prepare(progress, watch, until)
        return self._components.by_row(cluster._replay(*arguments))

    def prepare(
        self, progress: Progress, watch: Watch | None, until: int | None
    ) -> tuple[Cluster, _Trace, _Run, Watch]:
        """What the native module needs for one run."""
        scenario = self.scenario
        score = None if isinstance(scenario.score, str) else scenario.score
        exit_time = whole_seconds("exit_time", scenario.exit_time or 0, least=0)
        times = exit_time, duration_seconds("checkpoint", scenario.checkpoint or 0)
        run = _Run(
            self.policy, *times, self._slowdown, score, scenario.judge, until, progress, self._id
        )
        return self.cluster.copy(), self._trace, run, watch or Watch()

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what the trace has taken in, which is often a lambda or an open file."""
        used = ["order", "priority", "preemptible", "members_min", "access", "failures", "windows"]
        used += ["queue", "limits", "counts_in", "rank", "billing", "site", "add_nodes"]
        used += ["preemptible_qos", "topology"]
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
        if self.scenario.shares is not None:
            questions.give_shares(self.cluster, self.scenario.shares, self.queues)

    def _preemptible_qos(self) -> Mask:
        """Whether each job is in it."""
        if (given := self.scenario.preemptible_qos) is None:
            return np.zeros((), np.bool_)
        if isinstance(given, str):
            raise InputError(f"preemptible_qos needs a key, as in {{'account': {given!r}}}")
        if isinstance(given, Mapping):
            chosen = questions.chosen_jobs(self.jobs, given)
        else:
            chosen = self._per_job("preemptible_qos", given).astype(np.bool_)
        self.notes.append(f"{chosen.sum():,} of the jobs are in the preemptible QOS.")
        return chosen

    def _limits(self, setting: Setting) -> JobLimits:
        held, counted = (self._by_row(it, getattr(self.scenario, it)) for it in _LIMITS)
        limits = reduce(
            JobLimits.joined, setting.limits, JobLimits.given(held, counted, len(self.jobs))
        )
        if self.has_own_cluster and self.cluster.limits and held is None and not setting.limits:
            self.notes.append("The cluster's limits hold no job: say whose they are in `limits`.")
        return limits.lifted(self.in_preemptible_qos) if self.in_preemptible_qos.any() else limits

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

    def _rows(self, limit_indexes: Integers) -> Integers:
        jobs, scenario = self.jobs, self.scenario
        priority = self._whole("priority", scenario.priority)
        preemptible = self._whole("preemptible", scenario.preemptible)
        if (yields := self.in_preemptible_qos).any():
            priority, preemptible = (
                np.where(yields, priority.min() - 1, priority),
                preemptible | yields,
            )
        members = jobs["members"].to_numpy()
        members_min = np.minimum(self._whole("members_min", scenario.members_min), members)
        # Only a gang of like members can shrink.
        requests = (kind.request for kind in self.kinds)
        is_malleable = [isinstance(it, Gang) and len(it.members) == 1 for it in requests]
        columns = (
            self.kind_indexes,
            self.queue_indexes,
            limit_indexes,
            _codes(jobs["user"])[0],
            jobs["submit"].to_numpy() - self.origin,
            self.delays,
            self._components.longest(jobs["run_time"].to_numpy()),
            self._components.longest(jobs["time_limit"].to_numpy()),
            priority,
            self._ranks(),
            preemptible,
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
        start = self.dates.seconds("a failure's start", start)
        if end is None:
            return node, start, None
        end = self.dates.seconds("a failure's end", end, least=start)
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


def _apply_settings(setting: Setting) -> None:
    cluster, scenario = setting.cluster, setting.scenario
    if isinstance(scenario.score, str):
        cluster.score = scenario.score
    if scenario.rules is not None:
        cluster.rules = scenario.rules
    if scenario.round_settings is not None:
        cluster.round_settings = scenario.round_settings
    if scenario.depth is not ...:
        cluster.round_settings = replace(cluster.round_settings, depth=scenario.depth)
    if scenario.half_life is not None:
        half_life = duration_seconds("half_life", scenario.half_life, least=1)
        cluster.round_settings = replace(cluster.round_settings, half_life=half_life)
    if scenario.preemptible_qos is not None:
        cluster.round_settings = replace(cluster.round_settings, preempt=True)


def _codes(labels: "pd.Series[Any]") -> tuple[Integers, list[str]]:
    codes, names = pd.factorize(labels, sort=True, use_na_sentinel=False)
    return codes.astype(np.int64), [str(name) for name in names]
