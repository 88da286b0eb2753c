"""Replays of one log, side by side."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from schedlet.replays import report
from schedlet.replays.ranges import Waits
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
        other_fits: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        self._replays, self._labels = dict(replays), dict(labels or {})
        self.failures = dict(failures or {})
        """The exception of each scenario that failed, and so is not among the replays."""
        self.baseline = next(iter(replays))
        """The name of the first, which is held against the logged waits."""
        self.site = replays[self.baseline].site
        self._other_fits = dict(other_fits or {})

    @property
    def warning(self) -> str | None:
        """What to read first, if the baseline is more than a factor of two from the log."""
        return self[self.baseline].warning

    @cached_property
    def fits(self) -> pd.DataFrame:
        """Each scenario's change in the mean wait: at its site, and in other plausible fits."""
        baseline = Waits.of(self[self.baseline])
        own = {name: Waits.of(it).change_from(baseline) for name, it in self.items()}
        names = pd.Index(list(self), name="scenario")
        return pd.DataFrame({"site": own, **self._other_fits}, index=names)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each scenario's `summary`, a row each, after its place on each axis of a grid.

        `wait_change` is that of the mean wait from the baseline's, where -0.1 is a tenth less.
        `wait_change_low` and `wait_change_high` are its range among the `fits`.
        """
        names = pd.Index(list(self), name="scenario")
        rows = [{**self._labels.get(name, {}), **it.summary} for name, it in self.items()]
        return pd.DataFrame(rows, index=names).assign(
            wait_change=self.fits["site"],
            wait_change_low=self.fits.min(axis="columns"),
            wait_change_high=self.fits.max(axis="columns"),
        )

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
        table, site = (
            report.text(report.scenario_table(self)),
            report.site_text(self[self.baseline]),
        )
        return "\n".join(filter(None, [self.warning, title, table, *details, *site]))

    def _repr_html_(self) -> str:
        lines = report.comparison_lines(self) + failure_lines(self.failures)
        return report.html([*lines, *self.site._lines()], report.scenario_table(self), self.warning)


def failure_lines(failures: Mapping[str, Exception]) -> list[str]:
    lines = [f"{name} failed: {type(it).__name__}: {it}" for name, it in failures.items()]
    if (more := len(lines) - _FAILURES_SHOWN) > 0:
        lines[_FAILURES_SHOWN:] = [f"{more:,} more failed; see `failures`."]
    return lines
