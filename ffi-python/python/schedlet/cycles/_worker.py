"""A worker's side of a farm, whatever carries its messages."""

import io
import marshal
import pickle
import time
import traceback
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any, Literal, NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from schedlet.cycles._errors import StepError, WorkerTraceback
from schedlet.errors import InputError, StateError

Hook = Callable[[Any], object] | None
# What to do, and the pickle to do it with. Only the last order of a batch can be a step.
Order = tuple[Literal["startup", "begin_cycle", "end_cycle", "function", "step"], bytes]


@dataclass(frozen=True)
class Context:
    """What a step or a hook can know: `startup` and `state` as the farm was given them."""

    worker: Hashable
    startup: Any = None
    cycle: int | None = None
    state: Any = None


_serving: ContextVar["Worker"] = ContextVar("schedlet worker")


def context() -> Context:
    """The context of the step or hook that calls this."""
    worker = _serving.get(None)
    if worker is None:
        raise StateError("context() works only in a step or a hook that a farm is running")
    return worker.context


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the file names of functions, which cloudpickle drops and tracebacks need."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


def pack(value: object, what: str) -> bytes:
    try:
        return _dumps(value)
    except Exception as error:
        raise InputError(f"{what} cannot be sent to another process: {error}") from error


class Done(NamedTuple):
    """Every order of a batch was carried out. The fields are its step's, if it had one."""

    result: bytes = b""
    seconds: float = 0.0


class Raised(NamedTuple):
    """An order raised an exception, and those after it were not tried."""

    order: str
    exception: bytes
    summary: str
    traceback: str

    @classmethod
    def of(cls, order: str, error: BaseException) -> "Raised":
        try:
            packed = _dumps(error)
        except Exception:
            packed = b""
        text = "".join(traceback.format_exception(error))
        return cls(order, packed, f"{type(error).__name__}: {error}", text)

    def rebuild(self, place: str) -> BaseException:
        """The exception itself if it survives the journey, and otherwise a `StepError`."""
        try:
            error: BaseException = pickle.loads(self.exception)
        except Exception:
            error = StepError(self.summary)
        error.__cause__ = WorkerTraceback(f"in {place}\n{self.traceback.rstrip()}")
        return error


class Worker:
    """Keeps what it has been sent, and carries out orders."""

    def __init__(self, name: Hashable) -> None:
        self.context = Context(name)
        self._on_begin: Hook = None
        self._on_end: Hook = None
        self._function: Any = None

    def serve(self, batch: list[Order]) -> Done | Raised:
        token = _serving.set(self)
        try:
            for order, packed in batch:
                value = pickle.loads(packed)
                if order == "step":
                    return self._run_step(value)
                self._take(order, value)
            return Done()
        except BaseException as error:
            return Raised.of(order, error)
        finally:
            _serving.reset(token)

    def _take(self, order: str, value: Any) -> None:
        if order == "function":
            self._function = value
            return
        if order == "startup":
            state, hook, self._on_begin, self._on_end = value
            self.context = replace(self.context, startup=state)
        elif order == "begin_cycle":
            cycle, state, hook = value[0], pickle.loads(value[1]), self._on_begin
            self.context = replace(self.context, cycle=cycle, state=state)
        else:
            state, hook = value, self._on_end
        if hook is not None:
            hook(state)

    def _run_step(self, item: object) -> Done:
        start = time.perf_counter()
        result = self._function(item)
        seconds = time.perf_counter() - start
        try:
            return Done(_dumps(result), seconds)
        except Exception as error:
            raise StepError(f"the step's result cannot be sent back: {error}") from error
