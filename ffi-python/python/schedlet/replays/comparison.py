"""Replays of one log, side by side."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from schedlet.replays import report
from schedlet.replays.result import Replay
from schedlet.spreadsheets import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FAILURES_SHOWN = 5


class Comparison(Mapping[str, Replay]):
    """Each scenario's `Replay`, by name."""

    def __init__(
        self,
        replays: Mapping[str, Replay],
        failures: Mapping[str, Exception] | None = None,
        labels: Mapping[str, Mapping[str, Hashable]] | None = None,
    ) -> None:
        self._replays, self._labels = dict(replays), dict(labels or {})
        self.failures = dict(failures or {})
        """The exception of each scenario that failed, and so is not among the replays."""
        self.baseline = next(iter(replays))
        """The name of the first, which is held against the logged waits."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each scenario's `summary`, a row each, after its place on each axis of a grid."""
        names = pd.Index(list(self), name="scenario")
        rows = [{**self._labels.get(name, {}), **it.summary} for name, it in self.items()]
        return pd.DataFrame(rows, index=names)

    @cached_property
    def queues(self) -> pd.DataFrame:
        """Each scenario's `queues`, one under the other."""
        return pd.concat({name: it.queues for name, it in self.items()}, names=["scenario"])

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Writes `table`. Text that a spreadsheet would take for a formula stays text."""
        write_csv(path, self.table.reset_index())

    def plot(self) -> "Figure":
        """The main figures as bars, beside the distributions of waits."""
        from schedlet.replays.plots.waits import comparison

        return comparison(self)

    def __getitem__(self, name: str) -> Replay:
        return self._replays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._replays)

    def __len__(self) -> int:
        return len(self._replays)

    def __repr__(self) -> str:
        title, *details = report.comparison_lines(self) + failure_lines(self.failures)
        return "\n".join([title, report.text(report.scenario_table(self)), *details])

    def _repr_html_(self) -> str:
        lines = report.comparison_lines(self) + failure_lines(self.failures)
        return report.html(lines, report.scenario_table(self))


def failure_lines(failures: Mapping[str, Exception]) -> list[str]:
    lines = [f"{name} failed: {type(it).__name__}: {it}" for name, it in failures.items()]
    if (more := len(lines) - _FAILURES_SHOWN) > 0:
        lines[_FAILURES_SHOWN:] = [f"{more:,} more failed; see `failures`."]
    return lines
