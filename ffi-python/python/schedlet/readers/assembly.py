"""The one place where the tables of jobs and of nodes are put together."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import AMOUNT_MAX, unit_amount
from schedlet.readers.headings import RESOURCES
from schedlet.readers.log import (
    FLAG_COLUMNS,
    LABEL_COLUMNS,
    LOGGED_COLUMNS,
    OPTIONAL_LABELS,
    TIME_COLUMNS,
)
from schedlet.readers.parts import PARTS
from schedlet.readers.rows import Coded, Integers, Numbers, Rows


def with_labels(
    jobs: pd.DataFrame, name: str, rows: Integers, texts: Sequence[str]
) -> pd.DataFrame:
    """A copy with these texts in some rows of a column, which need not be there yet."""
    old = pd.Categorical(jobs[name]) if name in jobs else _no_labels(len(jobs))
    codes = old.codes.astype(np.intp)
    codes[rows] = np.arange(len(rows)) + len(old.categories)
    labels = Coded(codes, [*old.categories.tolist(), *texts]).labels()
    return jobs.assign(**{name: _without_unused(labels)})


def with_sizes_named_alike(
    jobs: pd.DataFrame, nodes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """If either table counts a resource as `NAME_bytes`, both do."""
    sizes = [str(name) for name in (*jobs, *nodes) if str(name).endswith("_bytes")]
    names = {name.removesuffix("_bytes"): name for name in sizes}
    jobs, nodes = (
        table.rename(columns={it: name for it, name in names.items() if name not in table})
        for table in (jobs, nodes)
    )
    return jobs, nodes


def qos_priorities(rows: Rows, qos: Coded[str], priorities: Mapping[str, int]) -> Numbers:
    """Each job's priority by its QOS, and NaN for a QOS that has none."""
    known = {name.lower() for name in qos.values}
    for name, priority in priorities.items():
        if name.lower() not in known:
            raise InputError(f"{rows.name} has no QOS {name!r}.{did_you_mean(name, qos.values)}")
        if not isinstance(priority, int | np.integer):
            raise InputError(f"the priority of QOS {name!r} is {priority!r}, not an integer")
    by_name = {name.lower(): priority for name, priority in priorities.items()}
    return qos.numbers(lambda name: by_name.get(name.lower(), np.nan))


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
    given = {name: values[chosen] for name, values in columns.items() if values is not None}
    count = len(given["job"])
    table = {"job": given["job"]}
    for name in LABEL_COLUMNS:
        given[name] = _without_unused(given[name]) if name in given else _no_labels(count)
    if "submit" in given:
        given["time_limit"] = _time_limits(given, rows.notes)
        table |= {name: given[name].astype(np.int64) for name in TIME_COLUMNS}
        table |= {
            it: given[it] for it in LOGGED_COLUMNS if it in given and not np.isnan(given[it]).all()
        }
    for name, default in [("members", 1), ("priority", 0)]:
        table[name] = _filled(given[name], default) if name in given else np.full(count, default)
    given["queue"] = _first_known(given["queue"], given["user"])
    table |= {name: given[name] for name in LABEL_COLUMNS}
    for name in [name for name in OPTIONAL_LABELS if name in given]:
        if any((labels := _without_unused(pd.Categorical(given[name]))).categories):
            table[name] = labels
    table |= {name: given[name] for name in FLAG_COLUMNS if name in given}
    table |= _amounts({name: amounts[chosen] for name, amounts in resources.items()})
    if "gpu" in table:
        table["gpu"] = _shares_or_whole(table["gpu"], table.get(PARTS), rows.notes)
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
        | _amounts({name: np.asarray(amounts, np.float64) for name, amounts in resources.items()})
        | {name: [default] * len(names) for name, default in defaults.items()}
        | {name: list(values) for name, values in texts.items()}
    )


def _amounts(resources: Mapping[str, Numbers]) -> dict[str, Numbers | Integers]:
    """Bytes as integers, and the rest as floats. A count too large for thousandths is a size."""
    columns: dict[str, Numbers | Integers] = {}
    for name, amounts in resources.items():
        if name not in RESOURCES and (amounts * unit_amount(name) > AMOUNT_MAX).any():
            name += "_bytes"
        is_size = unit_amount(name) == 1
        columns[name] = _filled(amounts, 0) if is_size else np.where(np.isnan(amounts), 0, amounts)
    return columns


def _no_labels(count: int) -> pd.Categorical:
    names: pd.Index[Any] = pd.Index([""])
    return pd.Categorical.from_codes(np.zeros(count, np.int8), names)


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
    overruns = np.count_nonzero(~unknown & (run_times > 2 * limits))
    if 2 * overruns > np.count_nonzero(~unknown):
        notes.append(
            f"{overruns:,} jobs ran for over twice their time limit, so the limits may be in "
            "another unit. A plain table can name it in the header, as in time_limit_h."
        )
    if not unknown.any():
        return limits
    # A job's own run time would tell the scheduler the future.
    notes.append(f"{unknown.sum():,} jobs have no time limit, and get their partition's longest.")
    partitions = jobs["partition"].codes
    longest = np.zeros(partitions.max() + 1)
    np.maximum.at(longest, partitions, np.where(unknown, run_times, limits))
    return np.where(unknown, longest[partitions], limits)


def _shares_or_whole(gpus: Numbers, parts: pd.Categorical | None, notes: list[str]) -> Numbers:
    """Fractions never add up across devices, so anything above one GPU takes whole ones."""
    uneven = (gpus > 1) & (gpus != np.floor(gpus))
    if parts is not None:
        uneven &= ~Coded.of(parts).test(lambda text: "gpu=" in text)
    if not uneven.any():
        return gpus
    notes.append(f"{uneven.sum():,} jobs ask for parts of several GPUs, and get whole ones.")
    return np.where(uneven, np.ceil(gpus), gpus)
