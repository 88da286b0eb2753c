"""What goes to a sweep's worker in another process, and what comes back."""

import hashlib
import io
import os
import pickle
import socket
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import pandas as pd

from schedlet.cycles._worker import Raised
from schedlet.readers import Log
from schedlet.replays.result import Replay
from schedlet.replays.stage import Stage

# A worker keeps the logs of so many sweeps, which may share it.
_LOGS_KEPT = 2

_logs: dict[str, Log] = {}
# A worker's threads share its logs, and the functions of a scenario need not be safe for threads.
_lock = Lock()


class Parcel(NamedTuple):
    """Where a worker finds the pickled log: in a file, or else in `content`."""

    digest: str
    path: Path
    content: bytes | None = None


class LacksLog(NamedTuple):
    """The answer of a worker that has not been sent the log, and cannot see its file."""

    worker: tuple[str, int]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def run_with(log: Log, packed_scenario: bytes) -> bytes | Raised:
    """The pickled `Replay`. It refers to the log's jobs, which the caller has."""
    try:
        with _lock:
            stage = Stage(log, pickle.loads(packed_scenario))
        replay = Replay(stage, stage.run(lambda finished: None))
        # Worked out here, it is not left to the one process that collects them all.
        _ = replay.summary
        _Pickler(packed := io.BytesIO(), log).dump(replay)
        return packed.getvalue()
    except Exception as error:
        return Raised.of("step", error)


def run_from(parcel: Parcel, packed_scenario: bytes) -> bytes | Raised | LacksLog:
    with _lock:
        if (log := _logs.pop(parcel.digest, None)) is None:
            if (content := parcel.content or _read(parcel)) is None:
                return LacksLog((socket.gethostname(), os.getpid()))
            log = pickle.loads(content)
        _logs[parcel.digest] = log
        for digest in [*_logs][:-_LOGS_KEPT]:
            del _logs[digest]
    return run_with(log, packed_scenario)


def unpack(answer: bytes | Raised, log: Log) -> Replay:
    if isinstance(answer, Raised):
        raise answer.rebuild("a worker")
    replay: Replay = _Unpickler(io.BytesIO(answer), log).load()
    return replay


def _read(parcel: Parcel) -> bytes | None:
    # On another machine, a file of that name could be anybody's.
    with suppress(OSError):
        if digest_of(content := parcel.path.read_bytes()) == parcel.digest:
            return content
    return None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, log: Log) -> None:
        super().__init__(file)
        self._jobs = log.jobs

    def persistent_id(self, value: object) -> str | None:
        return "jobs" if isinstance(value, pd.DataFrame) and value.equals(self._jobs) else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, log: Log) -> None:
        super().__init__(file)
        self._jobs = log.jobs

    def persistent_load(self, name: Any) -> pd.DataFrame:
        # As in one process, the caller's later edits must not reach a result.
        return self._jobs.assign()
