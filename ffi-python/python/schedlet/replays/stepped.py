"""A replay that stops before each round, for the caller's own decisions."""

from collections.abc import Iterable, Sequence
from copy import copy
from datetime import date
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from schedlet.cluster.arguments import Name
from schedlet.errors import InputError, StateError
from schedlet.readers import Log, Source
from schedlet.readers.rows import Integers
from schedlet.replays import present
from schedlet.replays.driver import Decision, Driver, changed_ranks, check_ordered_by_rank
from schedlet.replays.present import ARRIVAL, HELD, STATE, ClusterState, Jobs, by_job
from schedlet.replays.progress import progress_bar
from schedlet.replays.result import Replay
from schedlet.replays.scenario import Scenario, scenario_of
from schedlet.replays.site_choice import read_at, with_stored_site
from schedlet.replays.stage import Stage

Chosen = Jobs | Sequence[Jobs] | ArrayLike
Nodes = Name | Iterable[Name]

_STATES = {
    present.ENDED: "has ended",
    present.NOT_ARRIVED: "has not arrived",
    present.WAITING: "is waiting",
    present.CLAIMING: "has its room, and waits for victims to exit",
    present.RUNNING: "is running",
    present.EXITING: "is exiting",
}
_PRESENT = (present.WAITING, present.CLAIMING, present.RUNNING, present.EXITING)


class SteppedReplay(ClusterState):
    """A replay that you move on yourself. It takes what `replay` takes.

    `step` stops after the next events and before their round. There you can read the cluster and
    decide. Jobs are named by their `row`, by several rows, or as `Jobs`. Without decisions,
    `finish` gives exactly what `replay` does.
    """

    _decisions: list[Decision]
    _result: Replay | None
    _stints_of_step: tuple[int, int]

    def __init__(
        self, log: Log | Source, scenario: Scenario | str | None = None, **settings: Any
    ) -> None:
        scenario = with_stored_site(scenario_of(scenario, settings))
        self._begin(Stage(read_at(log, scenario.site), scenario))

    def step(self, until: float | str | date | None = None) -> bool:
        """Makes the round that is due, and goes to the next events, or on to a time.

        `until` is a date or the log's seconds. It returns False once nothing more can happen.
        """
        driver, time = self._driver, None if until is None else self._time_of(until)
        has_stopped = driver.advance(time, once=time is None)
        self._stints_of_step = self._stints_of_step[1], self._steps.stint_count()
        if has_stopped or time is None:
            return has_stopped
        return driver.position.has_more or self._keeps_jobs_waiting()

    @property
    def finished(self) -> Jobs:
        """The jobs that finished during the last step, in the order that they did."""
        return self._jobs("finished", self._steps.finished(*self._stints_of_step))

    def reorder(self, order: ArrayLike) -> None:
        """Takes a number for each of `waiting`. The lowest goes first, and later arrivals last."""
        self._check_no_live_order()
        check_ordered_by_rank(self._stage.policy)
        arrivals, ranks = changed_ranks(self.waiting, order)
        if len(arrivals):
            self._decide("set_ranks", arrivals, ranks)

    def set_rank(self, jobs: Chosen, rank: ArrayLike) -> None:
        """The lowest rank goes first. Under "multifactor" it is taken off a job's points."""
        self._check_no_live_order()
        self._set("set_ranks", jobs, "rank", present.RANK, rank)

    def set_priority(self, jobs: Chosen, priority: ArrayLike) -> None:
        """A higher priority goes first, and may evict the preemptible jobs of a lower one."""
        self._set("set_priorities", jobs, "priority", present.PRIORITY, priority)

    def hold(self, jobs: Chosen, held: ArrayLike = True) -> None:
        """No round starts a held job. One that runs goes on, and is held once it waits again."""
        self._set("set_held", jobs, "held", HELD, held)

    def start(self, job: Chosen, *, only: Nodes | None = None) -> bool:
        """Starts a waiting job now, on any nodes or `only` on some, and says whether it had room.

        Like `Cluster.place`, it heeds no hold, limit, booking or window. It evicts nobody.
        """
        arrivals = self._find(job, [present.WAITING])[:, ARRIVAL]
        if len(arrivals) != 1:
            raise InputError(f"start takes one job, not {len(arrivals):,}")
        return bool(self._decide("start", int(arrivals[0]), None if only is None else _names(only)))

    def evict(self, jobs: Chosen) -> None:
        """Stops running jobs, preemptible or not. They wait again after the `exit_time`."""
        arrivals = self._find(jobs, [present.RUNNING])[:, ARRIVAL]
        if len(arrivals):
            self._decide("evict", np.unique(arrivals))

    def drain(self, nodes: Nodes, drained: bool = True) -> None:
        """A drained node keeps its jobs and takes no more. `drain(nodes, False)` opens it again."""
        self._decide("set_drained", _names(nodes), bool(drained))

    def fail(self, nodes: Nodes) -> None:
        """Drains nodes, and stops their jobs as a `Failure` does."""
        self._decide("fail_nodes", _names(nodes))

    def finish(self, *, progress: bool | None = None) -> Replay:
        """Lets held jobs go, runs the rest without stopping, and gives the result."""
        if self._result is None:
            rows = self._columns["row"]
            self.hold(rows[by_job(self._steps.describe(np.arange(len(rows))))[:, HELD] != 0], False)
            with progress_bar(len(self._stage.jobs), progress) as bar:
                self._driver.progress = bar.part()
                try:
                    answer = self._driver.play()
                finally:
                    self._driver.progress = _ignore
            stage = copy(self._stage)
            stage.decisions = tuple(self._decisions)
            self._result = Replay(stage, answer)
        return self._result

    def copy(self) -> Self:
        """One that goes on by itself from here. It is replayed from the beginning to get there."""
        return copy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        beat, time, *_ = self._driver.position
        return self._stage, self._decisions, beat, time, self._stints_of_step

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        stage, decisions, beat, time, stints_of_step = state
        self._begin(stage)
        self._driver.repeat(decisions)
        self._driver.go_to(beat, time)
        self._decisions, self._stints_of_step = [*decisions], stints_of_step

    def __repr__(self) -> str:
        if self._result is not None:
            return f"SteppedReplay under {self._stage.policy}, finished"
        now = self._driver.position
        return (
            f"SteppedReplay under {self._stage.policy} at {self.now}: {now.waiting:,} waiting, "
            f"{len(self.running):,} running, {now.finished:,} of {len(self._stage.jobs):,} finished"
        )

    def _begin(self, stage: Stage) -> None:
        self._driver = Driver(stage, _ignore)
        super().__init__(stage, self._driver.steps)
        self._decisions, self._result, self._stints_of_step = [], None, (0, 0)

    def _decide(self, method: str, *arguments: Any) -> Any:
        beat, time, *_ = self._driver.position
        answer = getattr(self._steps, method)(*arguments)
        if answer is not False:
            self._decisions.append(Decision(beat, time, method, arguments))
        return answer

    def _set(self, method: str, jobs: Chosen, name: str, field: int, given: ArrayLike) -> None:
        found, values = self._find(jobs, _PRESENT), np.asarray(given)
        is_each = values.shape in [(), (len(found),)] and values.dtype.kind in "biuf"
        if not is_each or not (np.abs(values, dtype=float) < 2**31).all() or (values % 1).any():
            raise InputError(f"{name} must be one whole number of 32 bits, or one for each job")
        values = np.broadcast_to(values, len(found)).astype(np.int64)
        # Decisions are kept, so one that is made again at each step must add nothing.
        if (differs := values != found[:, field]).any():
            self._decide(method, found[differs, ARRIVAL], values[differs])

    def _find(self, jobs: Chosen, states: Iterable[int]) -> Integers:
        """Checks all of them first, so that a decision is made whole or not at all."""
        rows, logged = _rows(jobs), self._stage.jobs
        if (outside := (rows < 0) | (rows >= len(logged))).any():
            raise InputError(f"the log has no row {rows[outside][0]}: it has {len(logged):,} jobs")
        found = by_job(self._steps.describe(self._stage._components.arrivals[rows]))
        actual = found[:, STATE].tolist()
        if unfit := set(actual).difference(states):
            index = min(map(actual.index, unfit))
            job = logged["job"].iloc[rows[index]]
            raise StateError(f"job {job}, in row {rows[index]}, {_STATES[actual[index]]}")
        return found

    def _time_of(self, until: float | str | date) -> int:
        time = self._stage.dates.seconds("`until`", until)
        if time <= self.now and (time, self._driver.position.beat) != (self.now, 0):
            raise InputError(f"`until` must be after {self.now}, in the log's seconds, not {time}")
        return time - self._stage.origin

    def _check_no_live_order(self) -> None:
        if self._stage.live_order:
            raise InputError("the scenario's order sets every rank before each round")

    def _keeps_jobs_waiting(self) -> bool:
        """Whether a job waits that the caller could still let start."""
        waiting, stage = self.waiting, self._stage
        if waiting["held"].any():
            return True
        drained = self.nodes.query("drained").index
        closing = (it for it in self._decisions if it.method in ("set_drained", "fail_nodes"))
        own = {node for it in closing for node in it.arguments[0]}.intersection(drained)
        kinds = np.unique(stage.kind_indexes[waiting["row"]])
        return bool(own) and any(stage.cluster.plan(stage.kinds[kind]) for kind in kinds)


def _rows(jobs: Chosen) -> Integers:
    if isinstance(jobs, Jobs):
        return jobs["row"]
    if isinstance(jobs, list | tuple) and any(isinstance(it, Jobs) for it in jobs):
        return np.concatenate([_rows(it) for it in jobs])
    rows = np.atleast_1d(np.asarray(jobs))
    if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
        raise InputError(f"name jobs by their `row`, or as `waiting[mask]`, not by {jobs!r}")
    return rows.astype(np.int64)


def _names(nodes: Nodes) -> tuple[Name, ...]:
    return (nodes,) if isinstance(nodes, str) or not isinstance(nodes, Iterable) else tuple(nodes)


def _ignore(finished: int) -> None:
    pass
