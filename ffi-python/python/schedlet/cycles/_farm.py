"""A farm: cycles of real functions on real workers."""

import os
import pickle
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypeVar

from schedlet._cycles import Dispatcher
from schedlet.cycles._crew import Crew, Step, Work
from schedlet.cycles._errors import StepError
from schedlet.cycles._log import Log
from schedlet.cycles._pool import Pool
from schedlet.cycles._processes import ProcessPool
from schedlet.cycles._worker import Hook, pack
from schedlet.errors import InputError, StateError
from schedlet.progress import new_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A step that has not come up in this many cycles is forgotten, so that memory stays bounded.
_MEMORY_CYCLES = 64


@dataclass(slots=True)
class Cycle:
    """An open cycle. Set `end_state` to what each worker's `on_end` should get."""

    number: int
    end_state: Any = None


class Farm:
    """Runs cycles of steps on workers, and orders each cycle by what the earlier ones took.

    Args:
        workers: The most workers to have. By default, one for each CPU or Dask thread.
        estimate: Keep only as many of them as shorten the cycle.
        client: A `distributed.Client` on whose cluster to run, instead of local processes.
        startup: Sent once to each worker. Steps find it in `context().startup`.
        on_start: Called on each worker with `startup`, before anything else.
        on_begin: Called on each worker with a cycle's `state`, before its steps.
        on_end: Called on each worker with a cycle's `end_state`, if the cycle succeeded.
            A worker that starts late first goes through the hooks of the earlier cycles.
        ordering: If false, steps start in the order given.
        retries: How often a step whose worker died is given out again.
        progress: Whether to show a progress bar. By default, on a terminal or in a notebook.

    Attributes:
        log: What has happened, for a Gantt chart or a trace.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        estimate: bool = False,
        client: Any = None,
        startup: Any = None,
        on_start: Hook = None,
        on_begin: Hook = None,
        on_end: Hook = None,
        ordering: bool = True,
        retries: int = 3,
        progress: bool | None = None,
    ) -> None:
        if workers is not None:
            _check_count("workers", workers, least=1)
        elif client is None:
            workers = _cpu_count()
        _check_count("retries", retries, least=0)
        for name, hook in {"on_start": on_start, "on_begin": on_begin, "on_end": on_end}.items():
            if hook is not None:
                _check_callable(name, hook)
        packed = pack((startup, on_start, on_begin, on_end), "the start-up state or a hook")

        self._dispatcher = Dispatcher(ordering=ordering, losses_max=retries + 1, log=True)
        self._dispatcher.set_ceiling(workers, fixed=not estimate)
        self.log = Log()
        self._crew = Crew(self._dispatcher, _pool(client), self.log, packed, retries)
        self._dismiss_for_good = weakref.finalize(self, _dismiss, self._crew, os.getpid())
        self._has_end_hook = on_end is not None
        self._progress = progress
        self._cycle: Cycle | None = None
        self._calls: Counter[str] = Counter()
        self._last_seen: dict[Step, int] = {}
        # The map that has begun and not ended.
        self._running: object | None = None

    @property
    def workers(self) -> list[Hashable]:
        """The names of the workers that it has now."""
        return list(self._crew.links)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        state: Any = None,
        keys: Iterable[Hashable] | None = None,
    ) -> list[Result]:
        """Calls `function` on every item, and returns the results in the items' order.

        This is one whole cycle, unless it is inside `with farm.cycle()`. Steps find `state` in
        `context().state`. A step's history goes by its position, or by `keys` if positions change.
        """
        results = dict(self.as_completed(function, items, state=state, keys=keys))
        return [results[position] for position in range(len(results))]

    def as_completed(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        state: Any = None,
        keys: Iterable[Hashable] | None = None,
    ) -> Generator[tuple[int, Result], None, None]:
        """As `map`, but yields each item's position with its result as soon as that is in.

        Steps are handed out only while the iterator is waited on. Closing it drops the rest.
        """
        _check_callable("the function", function)
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        packed_function = pack(function, f"the function {name}")
        packed = [pack(item, f"item {position}") for position, item in enumerate(items)]
        keys = range(len(packed)) if keys is None else _checked_keys(keys, len(packed))
        return self._run(name, packed_function, dict(zip(keys, packed, strict=True)), state)

    @contextmanager
    def cycle(self, state: Any = None) -> Iterator[Cycle]:
        """One cycle around any number of maps, at whose end the workers get `end_state`."""
        self._check_ready()
        if self._cycle is not None:
            raise StateError("the previous cycle has not ended")
        packed = pack(state, "the cycle's state")
        cycle = self._cycle = Cycle(self._dispatcher.begin_cycle())
        messages = self._crew.messages
        messages["begin_cycle"] = pickle.dumps((cycle.number, packed))
        messages.pop("end_cycle", None)
        self._calls.clear()
        try:
            yield cycle
            if self._has_end_hook:
                messages["end_cycle"] = pack(cycle.end_state, "the cycle's end state")
        except KeyboardInterrupt:
            self._crew.dismiss_all()
            raise
        finally:
            failures = self._end_cycle(cycle)
        if failures:
            raise failures[0]

    def close(self) -> None:
        """Stops every worker. Closing again does nothing."""
        self._running = None
        self._dismiss_for_good()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        is_open = self._dismiss_for_good.alive
        return f"<Farm: {len(self.workers)} workers>" if is_open else "<Farm: closed>"

    def _run(
        self, name: str, function: bytes, items: dict[Hashable, bytes], state: Any
    ) -> Generator[tuple[int, Any], None, None]:
        self._check_ready()
        if self._cycle is not None and state is not None:
            raise InputError("inside `with farm.cycle(state)`, a map takes no state of its own")
        with nullcontext(self._cycle) if self._cycle else self.cycle(state) as cycle:
            self._calls[name] += 1
            steps = {Step(name, self._calls[name], key): item for key, item in items.items()}
            self._last_seen.update(dict.fromkeys(steps, cycle.number))
            work = self._running = Work(function, steps)
            try:
                with new_bar(
                    f"cycle {cycle.number}: {name}", len(steps), "steps", self._progress
                ) as bar:
                    yield from self._results(work, bar)
            except KeyboardInterrupt:
                self._crew.dismiss_all()
                raise
            finally:
                if self._running is work:
                    self._stop_running()

    def _results(self, work: Work, bar: Any) -> Iterator[tuple[int, Any]]:
        crew, positions = self._crew, {step: position for position, step in enumerate(work.items)}
        # A worker that died since the last map must not count against a step.
        crew.collect(wait=False)
        for step in work.items:
            self._dispatcher.submit(step)
        crew.dispatch(work)
        while positions:
            crew.collect()
            crew.dispatch(work)
            while crew.results:
                step, packed = crew.results.popleft()
                bar.update()
                yield positions.pop(step), _unpack(step, packed)
                if self._running is not work and positions:
                    raise StateError("the cycle or the farm was closed before this map had ended")

    def _stop_running(self) -> None:
        self._running = None
        if self._dispatcher.progress().running or self._dispatcher.progress().waiting:
            with self._or_dismiss():
                self._crew.abandon()
        self._crew.results.clear()

    def _end_cycle(self, cycle: Cycle) -> list[BaseException]:
        try:
            self._stop_running()
        finally:
            self._cycle = None
            self._dispatcher.end_cycle()
        with self._or_dismiss():
            if not (failures := self._crew.settle()):
                self._crew.remember_cycle()
            self._crew.retire_surplus()
        if cycle.number % _MEMORY_CYCLES == 0:
            for step, seen in list(self._last_seen.items()):
                if seen <= cycle.number - _MEMORY_CYCLES:
                    self._dispatcher.forget(step)
                    del self._last_seen[step]
        return failures

    @contextmanager
    def _or_dismiss(self) -> Iterator[None]:
        """If waiting for the workers is cut short, only new workers are in a known state."""
        try:
            yield
        except BaseException:
            self._crew.dismiss_all()
            raise

    def _check_ready(self) -> None:
        if not self._dismiss_for_good.alive:
            raise StateError("the farm is closed")
        if self._running is not None:
            raise StateError("another map has not ended: exhaust or close its iterator first")


def _pool(client: Any) -> Pool:
    if client is None:
        return ProcessPool()
    if not hasattr(client, "nthreads") or client.asynchronous:
        raise InputError(f"client must be a synchronous distributed.Client, not {client!r}")
    from schedlet.cycles._dask import DaskPool

    return DaskPool(client)


def _dismiss(crew: Crew, owner: int) -> None:
    # A fork of the master inherits the farm, but not the right to stop its workers.
    if os.getpid() == owner:
        crew.dismiss_all()


def _unpack(step: Step, packed: bytes) -> Any:
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise StepError(f"the result of step {step} cannot be read: {error}") from error


def _cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _check_count(name: str, value: object, *, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}")


def _check_callable(name: str, value: Any) -> None:
    if not callable(value):
        raise InputError(f"{name} must be callable, not {type(value).__name__}")


def _checked_keys(keys: Iterable[Hashable], count: int) -> list[Hashable]:
    keys = list(keys)
    if len(keys) != count:
        raise InputError(f"there are {len(keys)} keys for {count} items")
    try:
        repeated = [key for key, times in Counter(keys).items() if times > 1]
    except TypeError as error:
        raise InputError(f"keys must be hashable: {error}") from error
    if repeated:
        raise InputError(f"the key {repeated[0]!r} is given more than once")
    return keys
