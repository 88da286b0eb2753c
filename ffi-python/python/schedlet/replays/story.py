"""Why one job waited, from its submission to its start."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from schedlet.cluster.results import Wait
from schedlet.replays import report
from schedlet.replays.driver import Driver
from schedlet.replays.progress import progress_bar
from schedlet.replays.stage import Stage

if TYPE_CHECKING:
    from schedlet.replays.result import Replay

# Where more happened during a wait, the looks are spread evenly among those events.
_LOOKS_MAX = 1000
_ROWS_SHOWN = 12
_RAN = "ran"
_RAN_MESSAGE = "it ran, until it was evicted or lost a node"


class Story:
    """A job's wait in the replay and in the log, and what held it when, in the log's seconds."""

    def __init__(self, replay: "Replay", row: int) -> None:
        stage, outcome = replay._stage, replay.jobs.iloc[row]
        self._dates, is_finished = stage.dates, outcome["outcome"] == "finished"
        self.job, self.submit = outcome["job"], int(outcome["submit"])
        self.start = int(outcome["start"]) if is_finished else None
        self.wait = int(outcome["wait"]) if is_finished else None
        logged = outcome.get("logged_wait", np.nan)
        self.logged_wait = None if pd.isna(logged) else int(logged)
        self.reasons = _reasons(replay, row, self.submit, self.start)
        """Each stretch with one reason: its `start`, `end`, `reason` and first `message`."""

    def to_dict(self) -> dict[str, Any]:
        figures = {it: getattr(self, it) for it in ("submit", "start", "wait", "logged_wait")}
        return {"job": str(self.job), **figures, "reasons": self.reasons.to_dict("records")}

    def __repr__(self) -> str:
        return "\n  ".join(self._lines())

    def _repr_html_(self) -> str:
        title, *details = map(escape, self._lines())
        return f"<p><b>{title}</b></p><ul>{''.join(f'<li>{it}</li>' for it in details)}</ul>"

    def _lines(self) -> list[str]:
        text, lines = self._dates.text, [f"Job {self.job} came at {self._dates.text(self.submit)}"]
        if self.start is None or self.wait is None:
            lines.append("replayed: it never finished")
        else:
            lines.append(f"replayed: waited {report.duration(self.wait)}, until {text(self.start)}")
        if (logged := self.logged_wait) is not None:
            lines.append(
                f"logged: waited {report.duration(logged)}, until {text(self.submit + logged)}"
            )
        reasons = self.reasons.assign(length=self.reasons["end"] - self.reasons["start"])
        shown = reasons.nlargest(_ROWS_SHOWN, "length").sort_index()
        lines += [
            f"from {text(it['start'])}, for {report.duration(it['length'])}: {it['message']}"
            for it in shown.to_dict("records")
        ]
        if len(shown) < len(reasons):
            totals = reasons.groupby("reason")["length"].sum().sort_values(ascending=False)
            each = [
                f"{str(name).replace('_', ' ')} {report.duration(it)}"
                for name, it in totals.items()
            ]
            lines.append(f"with {len(reasons) - len(shown):,} shorter stretches: {', '.join(each)}")
        return lines


def waits_at(stage: Stage, row: int, times: Iterable[int]) -> Iterator[Wait]:
    """Replays the log once, and asks after the round at each time. Times are the log's seconds."""
    arrival, decisions = int(stage._components.arrivals[row]), [*reversed(stage.decisions)]
    with progress_bar(len(stage.jobs)) as bar:
        driver = Driver(stage, bar.part())
        for time in times:
            while decisions and decisions[-1].time <= time - stage.origin:
                driver.repeat([decisions.pop()])
            while driver.advance(time - stage.origin):
                pass
            wait = driver.steps.why(arrival)
            start = wait.expected_start
            yield wait._replace(expected_start=None if start is None else start + stage.origin)


def _reasons(replay: "Replay", row: int, submit: int, start: int | None) -> pd.DataFrame:
    stage, own = replay._stage, replay.stints[replay.stints["row"] == row]
    last = max(stage.origin + int(replay.summary["span"]), submit + 1)
    end = start if start is not None else last if own.empty else int(own["end"].max())
    times, runs = _looks(replay, row, submit, end), own[["start", "end"]].to_numpy()
    has_run = np.array([((runs[:, 0] <= it) & (it < runs[:, 1])).any() for it in times], np.bool_)
    asked = times[~has_run].tolist()
    waits = dict(zip(asked, waits_at(stage, row, asked), strict=True))

    def cause(time: int) -> tuple[Any, ...]:
        wait = waits.get(time)
        return (_RAN,) if wait is None else (wait.reason, wait.limit, wait.queue, wait.window)

    firsts = [next(stretch) for _, stretch in groupby(times.tolist(), cause)]
    columns = {
        "start": np.array(firsts, np.int64),
        "end": np.array([*firsts, end][1:], np.int64),
        "reason": [cause(it)[0] for it in firsts],
        "message": [_message(waits[it]) if it in waits else _RAN_MESSAGE for it in firsts],
    }
    return pd.DataFrame(columns)


def _message(wait: Wait) -> str:
    is_delayed = wait.reason == "begin_time"
    return (
        "the site's delay has not passed" if is_delayed else str(wait._replace(expected_start=None))
    )


def _looks(replay: "Replay", row: int, submit: int, end: int) -> Any:
    """The times at which its reason may have changed."""
    stage, stints = replay._stage, replay.stints
    own = stints.loc[stints["row"] == row, ["start", "end"]].to_numpy().ravel()
    edges = [stage.origin + int(time or 0) for it in stage.windows for time in (it.start, it.end)]
    delayed = submit + np.broadcast_to(stage.delays, len(stage.jobs))[row]

    def inside(*times: Any) -> Any:
        every = np.concatenate(times).astype(np.int64)
        return np.unique(every[(submit <= every) & (every < end)])

    events = inside(stints["start"], stints["end"], stage.jobs["submit"], edges)
    if len(events) > _LOOKS_MAX:
        events = events[np.searchsorted(events, np.linspace(submit, events[-1], _LOOKS_MAX))]
    return inside(events, own, [submit, delayed])
