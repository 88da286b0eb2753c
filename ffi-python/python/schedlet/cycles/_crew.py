"""Carries out a dispatcher's decisions on a pool of workers."""

import time
from collections import deque
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from schedlet._cycles import Assignment, Dispatcher, LostStep
from schedlet.cycles._errors import WorkerError
from schedlet.cycles._log import Log
from schedlet.cycles._pool import Died, Pool
from schedlet.cycles._worker import Done, Order, Raised
from schedlet.errors import StateError

_PLACES = {
    "startup": "the start-up",
    "begin_cycle": "the beginning of the cycle",
    "end_cycle": "the end of the cycle",
}
_PAST_BYTES_MAX = 64 << 20


class Step(NamedTuple):
    """What ties a step to its history: its function, which map of the cycle, and its key."""

    function: str
    call: int
    key: Hashable

    def __str__(self) -> str:
        return f"{self.function}[{self.key!r}]"


class Work(NamedTuple):
    """One map's function and items, pickled."""

    function: bytes
    items: dict[Step, bytes]


@dataclass
class _Link:
    """A worker has one batch in flight at a time, which keeps its orders in order anywhere."""

    outbox: list[Order] = field(default_factory=list)
    # The last order of the batch in flight.
    awaited: str | None = None
    assignment: Assignment | None = None
    function: bytes | None = None


class Crew:
    """A worker joins the dispatcher only once it has started, so no step waits for a start-up."""

    def __init__(
        self, dispatcher: Dispatcher, pool: Pool, log: Log, startup: bytes, retries: int
    ) -> None:
        self.dispatcher = dispatcher
        self.links: dict[Hashable, _Link] = {}
        # What to send for each kind of a cycle's messages. A kind that is missing is not sent.
        self.messages: dict[str, bytes] = {}
        self.results: deque[tuple[Step, bytes]] = deque()
        self._pool = pool
        self._log = log
        self._startup = startup
        self._retries = retries
        self._recruits: list[Hashable] = []
        self._failed_starts = self._failed_starts_max = 0
        self._unsent: set[Hashable] = set()
        # The beginning and end of each cycle that a worker which joins later must catch up on.
        self._past: deque[list[Order]] = deque()
        self._past_bytes = 0

    def dispatch(self, work: Work) -> None:
        """Starts the workers that are wanted, and the steps that should start now."""
        if self.dispatcher.progress().waiting:
            self._recruit()
        self._post_messages()
        for assignment in self.dispatcher.dispatch():
            link = self.links[assignment.worker]
            link.assignment = assignment
            if link.function != work.function:
                link.function = work.function
                link.outbox.append(("function", work.function))
            link.outbox.append(("step", work.items[assignment.step]))
            self._unsent.add(assignment.worker)
        self._flush()

    def collect(self, *, wait: bool = True) -> None:
        """Takes in the replies that have come, then raises the first failure among them."""
        review = self.dispatcher.review_at()
        timeout = None if review is None else max(0.0, review - time.monotonic())
        if failures := self._receive(timeout if wait else 0.0):
            raise failures[0]

    def settle(self) -> list[BaseException]:
        """Delivers every message and awaits all but the recruits' replies. Returns the failures."""
        failures = []
        self._post_messages()
        self._flush()
        while any(link.awaited not in (None, "startup") for link in self.links.values()):
            failures += self._receive(None)
            self._flush()
        return failures

    def remember_cycle(self) -> None:
        """Keeps the messages of a cycle whose end the workers have heard, for later workers."""
        if "end_cycle" not in self.messages or len(self.links) == len(self._recruits):
            return
        begin, end = self.messages["begin_cycle"], self.messages["end_cycle"]
        self._past.append([("begin_cycle", begin), ("end_cycle", end)])
        self._past_bytes += len(begin) + len(end)
        while self._past_bytes > _PAST_BYTES_MAX and len(self._past) > 1:
            self._past_bytes -= sum(len(packed) for _, packed in self._past.popleft())

    def abandon(self) -> None:
        """Drops the steps that wait, and lets those that run end unheard."""
        self.dispatcher.cancel_waiting()
        # Whatever stopped one recruit from starting must not be reported again by the next.
        for worker in list(self._recruits):
            self._retire(worker)
        self.settle()
        # A worker that died meanwhile has put its step back.
        self.dispatcher.cancel_waiting()
        self.results.clear()

    def retire_surplus(self) -> None:
        while (worker := self.dispatcher.surplus_worker()) is not None:
            self._retire(worker)
        self._log.extend(self.dispatcher.events())

    def dismiss_all(self) -> None:
        """Starts afresh from any state, even one that an interrupt has left half changed."""
        for worker in self.links:
            with suppress(StateError):
                self.dispatcher.leave(worker)
        self.dispatcher.cancel_waiting()
        self.links.clear()
        self._recruits.clear()
        self.results.clear()
        self._unsent.clear()
        self._log.extend(self.dispatcher.events())
        self._pool.stop_all()

    def _recruit(self) -> None:
        # Recruits join together, or the first to be ready would take a short cycle for itself.
        if not any(self.links[worker].awaited for worker in self._recruits):
            for worker in self._recruits:
                self.dispatcher.join(worker)
                self.links[worker].outbox += chain.from_iterable(self._past)
                self._failed_starts = 0
            self._recruits.clear()
        for _ in range(self.dispatcher.headcount().wanted - len(self.links)):
            worker = self._pool.start()
            if worker is None:
                break
            self.links[worker] = _Link(outbox=[("startup", self._startup)])
            self._recruits.append(worker)
            self._failed_starts_max = self._retries * len(self._recruits)
            self._unsent.add(worker)

    def _post_messages(self) -> None:
        for message in self.dispatcher.messages():
            if message.kind in self.messages:
                self.links[message.worker].outbox.append(
                    (message.kind, self.messages[message.kind])
                )
                self._unsent.add(message.worker)

    def _flush(self) -> None:
        for worker in [worker for worker in self._unsent if not self.links[worker].awaited]:
            link = self.links[worker]
            batch, link.outbox = link.outbox, []
            link.awaited = batch[-1][0]
            self._unsent.remove(worker)
            self._pool.send(worker, batch)

    def _receive(self, timeout: float | None) -> list[BaseException]:
        failures = []
        for worker, reply in self._pool.receive(timeout):
            if isinstance(reply, Done):
                self._take_result(worker, reply)
            elif isinstance(reply, Raised):
                failures.append(self._take_exception(worker, reply))
            elif (failure := self._take_death(worker, reply)) is not None:
                failures.append(failure)
        self._log.extend(self.dispatcher.events())
        return failures

    def _take_result(self, worker: Hashable, done: Done) -> None:
        link = self.links[worker]
        if link.awaited == "step" and link.assignment:
            self.dispatcher.finish(link.assignment, duration=done.seconds)
            self.results.append((link.assignment.step, done.result))
            link.assignment = None
        link.awaited = None

    def _take_exception(self, worker: Hashable, raised: Raised) -> BaseException:
        link = self.links[worker]
        place = _PLACES.get(raised.order) or f"step {link.assignment and link.assignment.step}"
        if link.assignment:
            self.dispatcher.fail(link.assignment)
        link.awaited = link.assignment = link.function = None
        if raised.order in _PLACES:
            # After a failed hook the worker's state is unknown, so no step may run on it.
            self._retire(worker)
        return raised.rebuild(f"{place}, on worker {worker}")

    def _take_death(self, worker: Hashable, died: Died) -> WorkerError | None:
        if worker in self._recruits:
            self._drop(worker)
            self._failed_starts += 1
            if self._failed_starts <= self._failed_starts_max:
                return None
            self._failed_starts = 0
            return WorkerError(f"workers keep dying as they start. The last {died.how}.")
        lost = self._drop(worker)
        if lost is None or not lost.abandoned:
            return None
        return WorkerError(
            f"step {lost.step} is given up: every worker that took it died, {lost.losses} in all."
            f" The last {died.how}."
        )

    def _retire(self, worker: Hashable) -> None:
        self._pool.stop(worker)
        self._drop(worker)

    def _drop(self, worker: Hashable) -> LostStep | None:
        del self.links[worker]
        self._unsent.discard(worker)
        if worker in self._recruits:
            self._recruits.remove(worker)
            return None
        return self.dispatcher.leave(worker)
