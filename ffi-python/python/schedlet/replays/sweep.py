"""Runs many scenarios on threads, on another executor or on Dask, and keeps what finishes."""

import os
import pickle
import sys
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

from schedlet.cycles._worker import pack
from schedlet.errors import InputError
from schedlet.progress import new_bar
from schedlet.readers import Log
from schedlet.replays import shipping
from schedlet.replays.progress import progress_bar
from schedlet.replays.result import Replay
from schedlet.replays.scenario import Scenario
from schedlet.replays.stage import Stage

Outcome = Replay | Exception

# A wait without a timeout would not notice a signal that another thread received.
_WAIT_SECONDS = 0.1


def sweep(
    log: Log, scenarios: Mapping[str, Scenario], executor: Any, progress: bool | None
) -> Generator[tuple[str, Outcome], None, None]:
    """Each scenario's result or exception, as it comes. Closing it cancels what is left."""
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(os.cpu_count()))
        tasks = stack.enter_context(_Tasks())
        if isinstance(executor, ThreadPoolExecutor):
            # The bar is left first, which ends the replays that the pool would wait for.
            bar = stack.enter_context(progress_bar(len(log.jobs) * len(scenarios), progress))
            yield from _on_threads(tasks, executor, log, scenarios, bar.part)
            return
        shown = stack.enter_context(new_bar("Replaying", len(scenarios), "scenarios", progress))
        packed = {}
        for name, scenario in scenarios.items():
            try:
                packed[name] = pack(scenario, "the scenario")
            except InputError as error:
                shown.update()
                yield name, error
        run = _on_dask if _is_dask(executor) else _on_executor
        for name, answer in run(tasks, executor, pack(log, "the log"), packed):
            shown.update()
            is_failure = isinstance(answer, Exception)
            yield name, answer if is_failure else _attempt(shipping.unpack, answer, log)


def check_executor(executor: Any) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"expected a concurrent.futures executor or a Dask client: {executor!r}")
    if isinstance(executor, type):
        raise InputError(f"give an executor, as in {executor.__name__}(), and not its class")
    if _is_dask(executor) and executor.asynchronous:
        raise InputError("compare needs a Dask client that is not asynchronous")


class _Tasks:
    """The futures in flight, by their scenarios' names. Leaving it cancels them."""

    def __init__(self) -> None:
        self._flying: dict[str, Future[Any]] = {}
        self._landed: SimpleQueue[str] = SimpleQueue()

    def submit(self, name: str, submit: Callable[[], "Future[Any]"]) -> None:
        try:
            future = submit()
        except Exception as error:
            future = Future()
            future.set_exception(error)
        self._flying[name] = future
        future.add_done_callback(lambda _: self._landed.put(name))

    def landed(self, *, wait: bool = True) -> Iterator[tuple[str, Any]]:
        """Each one's result or exception, also of those that are submitted meanwhile."""
        while self._flying and (wait or not self._landed.empty()):
            with suppress(Empty):
                name = self._landed.get(timeout=_WAIT_SECONDS)
                yield name, _attempt(self._flying.pop(name).result)

    def __len__(self) -> int:
        return len(self._flying)

    def __enter__(self) -> "_Tasks":
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._flying.values():
            future.cancel()


def _attempt(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except Exception as error:
        return error


def _on_threads(
    tasks: _Tasks,
    pool: Executor,
    log: Log,
    scenarios: Mapping[str, Scenario],
    new_progress: Callable[[], Callable[[int], object]],
) -> Iterator[tuple[str, Outcome]]:
    def submit(scenario: Scenario) -> "Future[Replay]":
        # Functions of the jobs are called here, in the scenarios' order.
        stage, progress = Stage(log, scenario), new_progress()
        return pool.submit(lambda: Replay(stage, stage.run(progress)))

    for name, scenario in scenarios.items():
        tasks.submit(name, partial(submit, scenario))
        yield from tasks.landed(wait=False)
    yield from tasks.landed()


def _on_executor(
    tasks: _Tasks, executor: Executor, log: bytes, scenarios: Mapping[str, bytes]
) -> Iterator[tuple[str, Any]]:
    """An executor cannot address a worker. So each reads the log from a file, or else asks for it.

    A worker that asks gets one copy, with the next task. The other tasks that it hands back wait
    until that copy has landed, or they would only come back again.
    """
    with TemporaryDirectory(prefix="schedlet-") as folder:
        parcel = shipping.Parcel(shipping.digest_of(log), Path(folder, "log.pickle"))
        parcel.path.write_bytes(log)
        carriers: dict[str, shipping.LacksLog] = {}
        handed_back: deque[str] = deque()

        def submit(name: str, content: bytes | None = None) -> None:
            arguments = parcel._replace(content=content), scenarios[name]
            tasks.submit(name, lambda: executor.submit(shipping.run_from, *arguments))

        for name in scenarios:
            submit(name)
        for name, answer in tasks.landed():
            if not isinstance(answer, shipping.LacksLog):
                yield name, answer
            elif answer in carriers.values():
                handed_back.append(name)
            else:
                carriers[name] = answer
                submit(name, log)
                continue
            carriers.pop(name, None)
            while handed_back and not isinstance(answer, shipping.LacksLog):
                submit(handed_back.popleft())


def _is_dask(executor: Any) -> bool:
    return isinstance(executor, getattr(sys.modules.get("distributed"), "Client", ()))


def _on_dask(
    tasks: _Tasks, client: Any, log: bytes, scenarios: Mapping[str, bytes]
) -> Iterator[tuple[str, Any]]:
    from distributed import KilledWorker

    # Scattered data would be lost with its workers. A task's result is made again.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, log, key=f"schedlet-log-{uuid.uuid4().hex}")
    executor, suspects = client.get_executor(pure=False), []

    def submit(name: str) -> None:
        tasks.submit(name, lambda: executor.submit(shipping.run_with, shared, scenarios[name]))

    try:
        for name in scenarios:
            submit(name)
        for name, answer in tasks.landed():
            if isinstance(answer, KilledWorker):
                suspects.append(name)
            else:
                yield name, answer
        # Dask blames every task that a dying worker had, so each of those gets a turn by itself.
        for name in suspects:
            submit(name)
            yield from tasks.landed()
    finally:
        shared.release()
