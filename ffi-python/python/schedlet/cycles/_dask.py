"""Workers that are threads of a Dask cluster. Dask carries each batch to the worker we chose."""

import asyncio
import concurrent.futures
import pickle
import queue
import time
import uuid
from collections.abc import Hashable
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any

from distributed import threadpoolexecutor
from distributed.utils import thread_state  # type: ignore[attr-defined]

from schedlet.cycles._pool import Died, Reply
from schedlet.cycles._worker import Order, Worker
from schedlet.errors import StateError

# Dask lets a task wait for ever for a worker that has gone, so its list is read this often.
_ROLL_CALL_SECONDS = 0.2


class _Resident:
    """A farm's worker in a Dask worker's process.

    Dask promises no task a particular thread, and what `on_start` makes may be bound to one. So
    the worker has a thread of its own, for which each task waits.
    """

    def __init__(self, name: Hashable) -> None:
        self.worker = Worker(name)
        # Dask's own kind of pool, which `distributed.worker_client` expects.
        self._pool: Any = threadpoolexecutor.ThreadPoolExecutor(1)  # type: ignore[no-untyped-call]

    def serve(self, batch: list[Order]) -> Reply:
        # The task still counts as running, but leaves its thread to any tasks that a step submits.
        with suppress(AttributeError):
            threadpoolexecutor.secede()  # type: ignore[no-untyped-call]
        task = dict(vars(thread_state)), copy_context()
        reply: Reply = self._pool.submit(self._work, batch, *task).result()
        return reply

    def stop(self) -> None:
        self._pool.shutdown(wait=False)

    def _work(self, batch: list[Order], state: dict[str, Any], variables: Context) -> Reply:
        # These are how `distributed.get_worker` and its like know the task.
        vars(thread_state).update(state)
        for variable, value in variables.items():
            variable.set(value)
        return self.worker.serve(batch)


# In each Dask worker's process: the farm workers that live there, by their token.
_residents: dict[str, _Resident] = {}


def _serve(token: str, packed: bytes) -> bytes:
    name, batch = pickle.loads(packed)
    if batch[0][0] == "startup":
        _residents[token] = _Resident(name)
    resident = _residents.get(token)
    return pickle.dumps(Died("was restarted") if resident is None else resident.serve(batch))


def _evict(tokens: list[str]) -> None:
    for token in tokens:
        if (resident := _residents.pop(token, None)) is not None:
            resident.stop()


@dataclass
class _Seat:
    address: str
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    # Dask's future for the batch in flight, and ours for its reply.
    task: Any = None
    fetch: concurrent.futures.Future[bytes] | None = None


class DaskPool:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._seats: dict[str, _Seat] = {}
        self._arrivals: queue.SimpleQueue[tuple[str, _Seat]] = queue.SimpleQueue()
        self._threads: dict[str, int] = {}
        self._roll_call_due = 0.0

    def start(self) -> str | None:
        self._call_roll()
        # Each machine's first thread comes before any machine's second.
        for thread in range(max(self._threads.values(), default=0)):
            for address, threads in self._threads.items():
                name = f"{address}/{thread}"
                if thread < threads and name not in self._seats:
                    self._seats[name] = _Seat(address)
                    return name
        return None

    def send(self, worker: str, batch: list[Order]) -> None:
        seat = self._seats[worker]
        # As bytes, the batch is safe from Dask's search of arguments for tasks and keys.
        packed, key = pickle.dumps((worker, batch)), f"schedlet-{uuid.uuid4().hex}"
        seat.task = self._client.submit(_serve, seat.token, packed, key=key, workers=[seat.address])
        loop = self._client.loop.asyncio_loop
        seat.fetch = asyncio.run_coroutine_threadsafe(self._fetch(seat.task), loop)
        seat.fetch.add_done_callback(lambda _: self._arrivals.put((worker, seat)))

    def receive(self, timeout: float | None) -> list[tuple[Hashable, Reply]]:
        replies: list[tuple[Hashable, Reply]] = []
        patience = _ROLL_CALL_SECONDS if timeout is None else min(timeout, _ROLL_CALL_SECONDS)
        with suppress(queue.Empty):
            while True:
                worker, seat = self._arrivals.get(timeout=0 if replies else patience)
                if self._seats.get(worker) is seat:
                    replies.append((worker, self._read(seat)))
        self._call_roll()
        answered = dict(replies)
        for worker, seat in self._seats.items():
            if seat.address not in self._threads and worker not in answered:
                replies.append((worker, Died("left the cluster")))
        self._vacate([worker for worker, reply in replies if isinstance(reply, Died)])
        return replies

    def stop(self, worker: str) -> None:
        self._vacate([worker])

    def stop_all(self) -> None:
        self._vacate(list(self._seats))

    async def _fetch(self, task: Any) -> bytes:
        # On the client's own loop, where waiting for a result that died with its worker blocks
        # nobody. Cancelling the task ends the wait.
        packed: bytes = await self._client.gather(task, asynchronous=True)
        return packed

    def _read(self, seat: _Seat) -> Reply:
        fetch, seat.fetch, seat.task = seat.fetch, None, None
        assert fetch is not None
        try:
            reply: Reply = pickle.loads(fetch.result())
        except Exception as error:
            return Died(f"failed in Dask with {error!r}")
        return reply

    def _call_roll(self) -> None:
        if self._client.status == "closed":
            raise StateError("the farm's Dask client is closed")
        if time.monotonic() >= self._roll_call_due:
            self._threads = self._client.nthreads()
            self._roll_call_due = time.monotonic() + _ROLL_CALL_SECONDS

    def _vacate(self, workers: list[Any]) -> None:
        seats = [self._seats.pop(worker) for worker in workers]
        if not seats or self._client.status != "running":
            return
        for seat in seats:
            if seat.task is not None:
                seat.task.cancel()
        if addresses := list({seat.address for seat in seats} & self._client.nthreads().keys()):
            tokens = [seat.token for seat in seats]
            self._client.run(_evict, tokens, workers=addresses, on_error="ignore")
