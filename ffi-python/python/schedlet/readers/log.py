"""What every reader returns, and the one place where its tables are put together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.quantities import format_quantity
from schedlet.readers.rows import Integers, Numbers, Rows

NEVER_STARTED = "never started"
TIME_COLUMNS = ("submit", "run_time", "time_limit")
LABEL_COLUMNS = ("user", "queue", "partition", "qos", "gpu_models")
JOB_COLUMNS = ("job", *TIME_COLUMNS, "logged_wait", "members", "priority", *LABEL_COLUMNS)
NODE_COLUMNS = ("node", "partitions", "model", "features")


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Jobs, the nodes that they ran on if known, and an account of what was left out.

    `jobs` has a row for each job:

    - `job`: the file's own id, an integer or a text. It may repeat.
    - `submit`, `run_time`, `time_limit`: whole seconds. A run time may be 0, or above the limit.
      A list read by `read_jobs` has no times.
    - `logged_wait`: seconds, as floats with NaN where unknown. Absent if the log has none.
    - `members`: the nodes of a gang, otherwise 1. `priority`: higher goes first.
    - `user`, `queue`, `partition`, `qos`, `gpu_models`: categorical text, empty if unknown.
      `partition` joins alternatives by "," and `gpu_models` by "|"; empty allows any.
    - `preemptible`: booleans, if you add the column.
    - One int64 column for each resource, per member, in the kernel's units. `gpu` is below 1000
      for a share of one device, and otherwise a multiple of 1000.

    `nodes` has `node`, an int64 column for each resource, `partitions` and `features` as tuples,
    the GPUs' `model`, and any further text columns of the file.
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

    @property
    def resources(self) -> tuple[str, ...]:
        """The columns of `jobs` that are resources."""
        return resource_columns(self.jobs)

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
            first[name] = [format_quantity(name, amount) for amount in first[name].tolist()]
        return f"<p><b>{title}</b></p><ul>{items}</ul>{first.to_html(index=False, escape=True)}"

    def _summary(self) -> list[str]:
        jobs = "1 job" if len(self.jobs) == 1 else f"{len(self.jobs):,} jobs"
        lines = [f"Log of {jobs}, asking for {', '.join(self.resources)}"]
        if self.nodes is not None:
            totals = ", ".join(
                f"{name} {format_quantity(name, sum(self.nodes[name].tolist()))}"
                for name in resource_columns(self.nodes)
            )
            lines.append(f"nodes: {len(self.nodes):,} ({self.nodes_source}), with {totals}")
        lines += [f"dropped {count:,}: {reason}" for reason, count in self.dropped.items()]
        return [*lines, *self.notes]


def resource_columns(table: pd.DataFrame) -> tuple[str, ...]:
    """The resources in a table of jobs or of nodes that a reader made."""
    fixed = JOB_COLUMNS if "job" in table else NODE_COLUMNS
    return tuple(name for name in table.select_dtypes(np.int64).columns if name not in fixed)


def job_table(
    rows: Rows,
    columns: Mapping[str, Any],
    resources: Mapping[str, Numbers],
    order: Integers | None = None,
) -> pd.DataFrame:
    """The kept rows with the usual columns, in `order` if given, or else in file order."""
    if not rows.kept.any():
        counts = "".join(f" Dropped {count:,}: {why}." for why, count in rows.dropped.items())
        raise InputError(" ".join([f"{rows.name} holds no usable jobs.{counts}", *rows.notes]))
    if order is None:
        chosen = slice(None) if rows.kept.all() else np.flatnonzero(rows.kept)
    else:
        chosen = order
    given = {name: values[chosen] for name, values in columns.items()}
    count = len(given["job"])
    table = {"job": given["job"]}
    for name in LABEL_COLUMNS:
        empty = pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([""]))
        given[name] = _without_unused(given[name]) if name in given else empty
    if "submit" in given:
        given["time_limit"] = _time_limits(given, rows.notes)
        table |= {name: given[name].astype(np.int64) for name in TIME_COLUMNS}
        if "logged_wait" in given and not np.isnan(given["logged_wait"]).all():
            table["logged_wait"] = given["logged_wait"]
    for name, default in [("members", 1), ("priority", 0)]:
        table[name] = _filled(given[name], default) if name in given else np.full(count, default)
    given["queue"] = _first_known(given["queue"], given["user"])
    table |= {name: given[name] for name in LABEL_COLUMNS}
    table |= {name: _filled(amounts[chosen], 0) for name, amounts in resources.items()}
    if "gpu" in table:
        table["gpu"] = _shares_or_whole(table["gpu"], rows.notes)
    return pd.DataFrame(table, copy=False)


def arrival_order(rows: Rows, submit: Numbers) -> Integers | None:
    """The kept rows by submit time, ties in file order; None if they already are."""
    if rows.kept.all() and (submit[1:] >= submit[:-1]).all():
        return None
    kept = np.flatnonzero(rows.kept)
    return kept[np.argsort(submit[kept], kind="stable")]


def node_table(
    names: Sequence[str], resources: Mapping[str, Any], texts: Mapping[str, Sequence[Any]]
) -> pd.DataFrame:
    """Nodes with the usual columns. `texts` holds those that are known, and any others."""
    defaults: dict[str, Any] = {"partitions": (), "model": "", "features": ()}
    return pd.DataFrame(
        {"node": list(names)}
        | {name: _filled(np.asarray(amounts, np.float64), 0) for name, amounts in resources.items()}
        | {name: [default] * len(names) for name, default in defaults.items()}
        | {name: list(values) for name, values in texts.items()}
    )


def _filled(numbers: Numbers, default: int) -> Integers:
    missing = np.isnan(numbers)
    return (np.where(missing, default, numbers) if missing.any() else numbers).astype(np.int64)


def _without_unused(labels: pd.Categorical) -> pd.Categorical:
    used = np.bincount(labels.codes, minlength=len(labels.categories)) > 0
    if used.all():
        return labels
    codes = (np.cumsum(used) - 1).astype(labels.codes.dtype)[labels.codes]
    return pd.Categorical.from_codes(codes, labels.categories[used])


def _first_known(first: pd.Categorical, second: pd.Categorical) -> pd.Categorical:
    if "" not in first.categories:
        return first
    if len(first.categories) == 1:
        return second
    return pd.Categorical(np.where(first == "", second, first).tolist())


def _time_limits(jobs: Mapping[str, Any], notes: list[str]) -> Numbers:
    run_times: Numbers = np.maximum(jobs["run_time"], 1)
    limits: Numbers = jobs.get("time_limit", np.zeros(1))
    unknown = ~(limits > 0)
    if unknown.all():
        notes.append("The log has no requested times, so run times are used in their place.")
        return run_times
    if not unknown.any():
        return limits
    # A job's own run time would tell the scheduler the future.
    notes.append(f"{unknown.sum():,} jobs have no time limit, and get their partition's longest.")
    partitions = jobs["partition"].codes
    longest = np.zeros(partitions.max() + 1)
    np.maximum.at(longest, partitions, np.where(unknown, run_times, limits))
    return np.where(unknown, longest[partitions], limits)


def _shares_or_whole(gpus: Integers, notes: list[str]) -> Integers:
    """Fractions never add up across devices, so anything above one GPU takes whole ones."""
    several = gpus > 1000
    if not (pd.unique(gpus[several]) % 1000).any():
        return gpus
    uneven = several & (gpus % 1000 != 0)
    notes.append(f"{uneven.sum():,} jobs ask for parts of several GPUs, and get whole ones.")
    return np.where(uneven, -(-gpus // 1000) * 1000, gpus)
