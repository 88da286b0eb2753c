"""Moves a replay from stop to stop, asks its order before each round, and repeats decisions."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from schedlet._cluster import Steps
from schedlet.cluster.judges import takes_case as takes_second
from schedlet.errors import InputError
from schedlet.readers.rows import Integers
from schedlet.replays.present import ARRIVAL, RANK, ClusterState, Jobs, LiveOrder

if TYPE_CHECKING:
    from schedlet.replays.stage import Progress, Stage, Watch

# With fewer jobs waiting there is nothing to order.
_ORDERED_MIN = 2
# Ordered jobs get ranks from here up, and so go before any that come later.
_RANK_MIN = -(2**30)


class Position(NamedTuple):
    beat: int
    """It counts each arrival at events and each round."""
    time: int
    is_round_due: bool
    has_more: bool
    waiting: int
    finished: int


class Decision(NamedTuple):
    """A call of `Steps`, and where in the replay it was made."""

    beat: int
    time: int
    method: str
    arguments: tuple[Any, ...]


def live_order_of(order: Any, policy: str) -> LiveOrder | None:
    """The order, if it is one that is asked before each round."""
    if not callable(order) or not takes_second(order):
        return None
    check_ordered_by_rank(policy)
    live_order: LiveOrder = order
    return live_order


def check_ordered_by_rank(policy: str) -> None:
    if policy in ("smallest", "multifactor"):
        raise InputError(f'"{policy}" is an order itself; give yours to another policy')


def changed_ranks(waiting: Jobs, order: ArrayLike) -> tuple[Integers, Integers]:
    """The arrivals whose ranks must change for the lowest number to go first, and their ranks."""
    values = np.asarray(order)
    if values.shape != (len(waiting),) or values.dtype.kind not in "biuf":
        raise InputError(f"an order must give a number for each of {len(waiting):,} waiting jobs")
    if (missing := np.isnan(values)).any():
        raise InputError(f"the order of job {waiting['job'][missing.argmax()]} is NaN")
    ranks = np.sort(values).searchsorted(values) + _RANK_MIN
    differs = ranks != waiting._fields[:, RANK]
    return waiting._fields[differs, ARRIVAL], ranks[differs]


class Driver:
    """Times are seconds from the first arrival."""

    def __init__(
        self,
        stage: "Stage",
        progress: "Progress",
        watch: "Watch | None" = None,
        until: int | None = None,
    ) -> None:
        self._stage, self.progress = stage, progress
        self.steps = Steps(*stage.prepare(progress, watch, until))
        self._state = ClusterState(stage, self.steps)

    @property
    def position(self) -> Position:
        return Position(*self.steps.position())

    def advance(
        self, until: int | None = None, *, beat: int | None = None, once: bool = False
    ) -> bool:
        """Goes on to the time, to the beat or `once`. It says False if the events ran out first."""
        order = self._stage.live_order
        waiting_min = 0 if once else _ORDERED_MIN if order else None
        now = self.position
        while now.beat != beat:
            if order and now.is_round_due and now.waiting >= _ORDERED_MIN:
                waiting = self._state.waiting
                self.steps.set_ranks(*changed_ranks(waiting, order(waiting, self._state)))
            while (has_stopped := self.steps.advance(until, waiting_min, beat)) is None:
                self.progress(self.position.finished)
            now = self.position
            self.progress(now.finished)
            if not has_stopped or once or now.time == until:
                return has_stopped
        return True

    def repeat(self, decisions: Iterable[Decision], until: int | None = None) -> None:
        for beat, time, method, arguments in decisions:
            if until is not None and time > until:
                break
            self.go_to(beat, time)
            getattr(self.steps, method)(*arguments)

    def go_to(self, beat: int, time: int) -> None:
        self.advance(beat=beat)
        if self.position.time < time:
            self.advance(time)

    def play(self, decisions: Iterable[Decision] = (), until: int | None = None) -> dict[str, Any]:
        """Runs to the end or through a time, and gives the answer of a plain replay."""
        self.repeat(decisions, until)
        while self.advance(until):
            pass
        return self._stage._components.by_row(self.steps.end())
