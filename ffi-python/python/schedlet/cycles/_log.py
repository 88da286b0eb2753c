"""A dispatcher's events, as spans, a trace and a chart."""

import json
import os
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from schedlet._cycles import Event
from schedlet.errors import SchedletError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OUTCOMES = {"finished", "failed", "lost", "abandoned"}


class Span(NamedTuple):
    """One run of a step, from its assignment to its outcome, on the master's clock."""

    step: Any
    worker: Any
    cycle: int | None
    start: float
    end: float
    outcome: str


class Log:
    """The latest `limit` events, or with `None` all of them. Iterating gives them in order."""

    def __init__(self, events: Iterable[Event] = (), *, limit: int | None = 200_000) -> None:
        self._events = deque(events, limit)

    def extend(self, events: Iterable[Event]) -> None:
        self._events.extend(events)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    def __repr__(self) -> str:
        return f"<Log: {len(self)} events>"

    def spans(self) -> list[Span]:
        """Every run of a step that has ended, in the order in which they did."""
        spans, starts = [], {}
        for event in self:
            if event.kind == "started":
                starts[event.worker] = event.time
            elif event.kind in _OUTCOMES and event.worker in starts:
                start = starts.pop(event.worker)
                spans.append(
                    Span(event.step, event.worker, event.cycle, start, event.time, event.kind)
                )
        return spans

    def cycles(self) -> dict[int, tuple[float, float]]:
        """When each cycle began and ended, by its number."""
        starts = {event.cycle: event.time for event in self if event.kind == "cycle_began"}
        return {
            event.cycle: (starts[event.cycle], event.time)
            for event in self
            if event.kind == "cycle_ended" and event.cycle and event.cycle in starts
        }

    def workers(self) -> list[Hashable]:
        """Every worker that appears, in the order in which they first do."""
        return list(dict.fromkeys(event.worker for event in self if event.worker is not None))

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a Chrome trace, which Perfetto opens: a track for the cycles, one per worker."""
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": list(self._trace_events()), "displayTimeUnit": "ms"}, file)

    def gantt(self, *, cycles: Iterable[int] | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draws a row for each worker and a bar for each step, of all cycles or of those given."""
        if find_spec("matplotlib") is None:
            raise SchedletError("a Gantt chart needs matplotlib: pip install 'schedlet[plot]'")
        from schedlet.cycles._gantt import draw

        return draw(self, cycles, ax)

    def _trace_events(self) -> Iterator[dict[str, Any]]:
        origin = self._events[0].time if self._events else 0.0
        tracks = {worker: track for track, worker in enumerate(self.workers(), start=2)}

        def entry(phase: str, name: str, track: int, **fields: Any) -> dict[str, Any]:
            return {"ph": phase, "name": name, "pid": 1, "tid": track, **fields}

        def microseconds(time: float) -> int:
            return round((time - origin) * 1e6)

        # Both ends are rounded alike, since Perfetto drops slices that overlap.
        def extent(start: float, end: float) -> dict[str, int]:
            return {"ts": microseconds(start), "dur": microseconds(end) - microseconds(start)}

        yield entry("M", "process_name", 1, args={"name": "schedlet"})
        yield entry("M", "thread_name", 1, args={"name": "cycles"})
        for worker, track in tracks.items():
            yield entry("M", "thread_name", track, args={"name": f"worker {worker}"})
        for number, times in self.cycles().items():
            yield entry("X", f"cycle {number}", 1, cat="cycle", **extent(*times))
        for span in self.spans():
            details = {"cycle": span.cycle, "outcome": span.outcome}
            times_and_details = {**extent(span.start, span.end), "args": details}
            yield entry("X", str(span.step), tracks[span.worker], cat="step", **times_and_details)
        for event in self:
            if event.kind in ("joined", "left"):
                yield entry(
                    "i", event.kind, tracks[event.worker], ts=microseconds(event.time), s="t"
                )
