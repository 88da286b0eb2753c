"""What every reader returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any, Self

import pandas as pd

from schedlet.quantities import format_quantity, unit_amount
from schedlet.readers.headings import RESOURCES, is_leftover
from schedlet.readers.parts import PARTS
from schedlet.readers.rows import Rows, Work

NEVER_STARTED = "never started"
TIME_COLUMNS = ("submit", "run_time", "time_limit")
LABEL_COLUMNS = ("user", "queue", "partition", "qos", "gpu_models")
OPTIONAL_LABELS = ("constraints", "licenses", PARTS)
FLAG_COLUMNS = ("preemptible", "one_per_node")
LOGGED_COLUMNS = ("logged_wait", "logged_priority")
JOB_COLUMNS = (
    "job",
    *TIME_COLUMNS,
    *LOGGED_COLUMNS,
    "members",
    "priority",
    *LABEL_COLUMNS,
    *FLAG_COLUMNS,
)
NODE_COLUMNS = ("node", "partitions", "model", "features")
_HOURS = {"cpu": "core-hours", "gpu": "GPU-hours"}


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Jobs, the nodes that they ran on if known, and an account of what was left out.

    `jobs` has a row for each job:

    - `job`: the file's own id, an integer or a text. It may repeat.
    - `submit`, `run_time`, `time_limit`: whole seconds. A run time may be 0, or above the limit.
      A list read by `read_jobs` has no times.
    - `members`: the nodes of a gang, otherwise 1. `priority`: higher goes first.
    - `user`, `queue`, `partition`, `qos`, `gpu_models`: categorical text, empty if unknown.
      Partitions are split by "," and GPU models by "|"; empty allows any.
    - A column for each resource, with the mean for a member: cores, GPUs, bytes or a plain count.
    - Where the log has them: `logged_wait` and `logged_priority`, with NaN where unknown; the
      texts `constraints`, `licenses` and `gang_parts`; the flags `preemptible` and `one_per_node`.

    `nodes` has `node`, a column for each resource, `partitions` and `features` as tuples, the
    GPUs' `model`, and any further text columns of the file.

    Each table means the same to the readers as to you, so it can be edited, saved and read again.
    """

    jobs: pd.DataFrame
    nodes: pd.DataFrame | None = None
    dropped: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    nodes_source: str | None = None
    is_pooled: bool = False
    """Whether the log knows only counts of processors, all of which are then one node."""
    is_slurm: bool = False
    """Whether its GPU models are those that the jobs got, and so may not be what they need."""
    uncounted: tuple[str, ...] = ()
    """The file's amounts that were left out of `jobs`, because its nodes did not list them."""
    dropped_work: Work = field(default_factory=dict)
    """For each reason, the core-hours ("cpu") and GPU-hours ("gpu") that were left out."""
    licenses: Mapping[str, int] = field(default_factory=dict)
    """How many the site has of each licence. A replay estimates any that is missing."""
    timezone: str | None = None
    """The zone of the log's dates, and so of a scenario's."""
    node_columns: Sequence[tuple[str, str]] = ()
    """The caller's names for columns, which hold for a scenario's nodes too."""
    epoch: int = 0
    """The log's second 0, in seconds since 1970, if an SWF header gives it."""
    real_use: pd.DataFrame | None = None
    """For each `job` of an SWF log, its `cpu` and `run_time` as cleaned, its `real_cpu` and
    `real_run_time` as logged, and its `partition`. A fitted site goes by these."""

    @classmethod
    def of_rows(cls, rows: Rows, jobs: pd.DataFrame, work: Work, **more: Any) -> Self:
        return cls(jobs, None, dict(rows.dropped), tuple(rows.notes), dropped_work=work, **more)

    @property
    def resources(self) -> tuple[str, ...]:
        """The columns of `jobs` that are resources. Any other number that you add there is not."""
        names = resource_columns(self.jobs)
        if self.nodes is None:
            return names
        return tuple(name for name in names if name in RESOURCES or name in self.nodes)

    @property
    def work(self) -> dict[str, float]:
        """The core-hours ("cpu") and GPU-hours ("gpu") of the jobs."""
        jobs = self.jobs
        seconds = jobs.get("run_time", 0) * jobs.get("members", 1)
        return {name: float((jobs[name] * seconds).sum()) / 3600 for name in _HOURS if name in jobs}

    @property
    def never_started(self) -> int:
        """How many of the dropped rows are sound jobs that never ran."""
        return self.dropped.get(NEVER_STARTED, 0)

    def __repr__(self) -> str:
        return "\n  ".join(self._summary())

    def _repr_html_(self) -> str:
        title, *details = map(escape, self._summary())
        items = "".join(f"<li>{detail}</li>" for detail in details)
        first = self.jobs.head().copy()
        for name in self.resources:
            first[name] = [format_amount(name, amount) for amount in first[name].tolist()]
        return f"<p><b>{title}</b></p><ul>{items}</ul>{first.to_html(index=False, escape=True)}"

    def _summary(self) -> list[str]:
        jobs = "1 job" if len(self.jobs) == 1 else f"{len(self.jobs):,} jobs"
        lines = [f"Log of {jobs}, asking for {', '.join(self.resources)}"]
        if self.nodes is not None:
            totals = ", ".join(
                f"{name} {format_amount(name, sum(self.nodes[name].dropna().tolist()))}"
                for name in resource_columns(self.nodes)
            )
            lines.append(f"nodes: {len(self.nodes):,} ({self.nodes_source}), with {totals}")
        return [*lines, *self.dropped_lines(), *self.notes]

    def dropped_lines(self) -> list[str]:
        """A line for each reason, with its rows and its part of all the log's work."""
        lines, read = [], self.work if self.dropped_work else {}
        for reason in {**self.dropped, **self.dropped_work}:
            shares = []
            for name, hours in self.dropped_work.get(reason, {}).items():
                whole = read.get(name, 0) + sum(
                    it.get(name, 0) for it in self.dropped_work.values()
                )
                shown = f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"
                shares.append(f"{shown} {_HOURS[name]}, {hours / whole:.1%} of all")
            rows = f" {self.dropped[reason]:,}" if reason in self.dropped else ""
            lines.append(f"dropped{rows}: {reason}" + f" ({'; '.join(shares)})" * bool(shares))
        return lines


def resource_columns(table: pd.DataFrame) -> tuple[str, ...]:
    """The resources in a table of jobs or of nodes that a reader made."""
    fixed = JOB_COLUMNS if "job" in table else NODE_COLUMNS
    return tuple(
        str(name)
        for name, dtype in table.dtypes.items()
        if dtype.kind in "iuf" and name not in fixed and not is_leftover(str(name))
    )


def kernel_amount(name: str, amount: float) -> int:
    """A table's amount in the kernel's units. Rounding down lets a gang's equal parts fit."""
    exact = amount * unit_amount(name)
    # Thousandths are not exact as floats.
    return round(exact) if abs(exact - round(exact)) <= exact * 1e-7 else int(exact)


def format_amount(name: str, amount: float) -> str:
    return "" if pd.isna(amount) else format_quantity(name, kernel_amount(name, amount))
