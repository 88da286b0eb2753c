"""Plain tables of jobs, with a column for each resource. Alibaba's lists are such."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.readers.amounts import (
    INTEGER_MAX,
    Headings,
    amount_kinds,
    column_of,
    holds_amounts,
    is_total,
    read_integers,
    read_resources,
    split_names,
)
from schedlet.readers.assembly import arrival_order, job_table, qos_priorities
from schedlet.readers.columns import missing_columns
from schedlet.readers.constraints import tidy_constraint
from schedlet.readers.dates import holds_dates
from schedlet.readers.edges import read_job_times
from schedlet.readers.headings import (
    JOB_ROLES,
    QUALIFIED,
    RESOURCES,
    TIMES,
    Heading,
    read_headings,
    role_of,
)
from schedlet.readers.licenses import format_licenses, parse_licenses
from schedlet.readers.log import FLAG_COLUMNS, LABEL_COLUMNS, OPTIONAL_LABELS, Log, resource_columns
from schedlet.readers.marks import read_with_numbers
from schedlet.readers.parts import PARTS, even_parts
from schedlet.readers.rows import Numbers, Rows, cell_text, is_number
from schedlet.readers.scopes import total_columns
from schedlet.readers.split_dates import DATE_ROLES, date_headings, join_dates
from schedlet.readers.table import Kind, Table, key
from schedlet.readers.times import Clock

_PLAIN_INTEGERS = re.compile(r"(?:(?:0|[1-9][0-9]{0,17})(?:\.0)?\n)*+")
_LABELS = (*LABEL_COLUMNS, *OPTIONAL_LABELS)
_GANG_SIZES = ("members", "nodes", "workers")
_FLAGS = dict.fromkeys(["true", "yes", "y", "1"], 1) | dict.fromkeys(["false", "no", "n", "0"], 0)


def job_list(table: Table, nodes: pd.DataFrame | None) -> Log:
    """Every row in file order, without times. Any further column of amounts is a resource."""
    headings, roles = _headings(table)
    resources = [it for it in headings if it not in roles and holds_amounts(table, headings[it])]
    if not resources:
        raise missing_columns(table, headings, ["cpu"])
    used = {name: it for name, it in roles.items() if name not in (*TIMES, "state")}
    rows = _read_rows(table, headings, used, resources, strict=True)
    columns, amounts = _read_jobs(rows, headings, used, resources, nodes)
    return Log(job_table(rows, columns, amounts), notes=tuple(rows.notes))


def plain_log(
    table: Table,
    nodes: pd.DataFrame | None,
    qos_priority: Mapping[str, int],
    clock: Clock,
    skipped: tuple[int, ...] = (),
) -> Log:
    """The jobs that ran, by submit time."""
    headings, used = _headings(table, skipped)
    dates = date_headings(table, headings, used)
    headings = {name: it for name, it in headings.items() if it not in dates.values()}
    used = {**used, **dates}
    resources, uncounted = _sort_amounts(table, headings, used, nodes)
    missing = [] if "submit" in used else ["submit"]
    if "run_time" not in used and not {"start", "end"} <= used.keys():
        missing.append("run_time")
    if missing or not resources:
        raise missing_columns(table, headings, missing + ["cpu"] * (not resources))
    rows = _read_rows(table, headings, used, resources, strict=False)
    join_dates(rows, used)
    times, start = read_job_times(rows, used, clock)
    if _queue_is_wait(table, rows, used, start - times["submit"]):
        return plain_log(table, nodes, qos_priority, clock, (used["queue"].column,))
    columns, amounts = _read_jobs(rows, headings, used, resources, nodes)
    if qos_priority:
        by_qos = qos_priorities(rows, rows.texts(column_of(used, "qos")), qos_priority)
        columns["priority"] = np.where(np.isnan(by_qos), columns.get("priority", 0), by_qos)
    jobs = job_table(rows, columns | times, amounts, arrival_order(rows, times["submit"]))
    members = np.fmax(columns.get("members", 1), 1)
    totals = {name: it * members for name, it in amounts.items() if rows.dropped}
    work = rows.dropped_work(times["run_time"], totals)
    return Log.of_rows(rows, jobs, work, uncounted=tuple(uncounted))


def _headings(table: Table, skipped: tuple[int, ...] = ()) -> tuple[Headings, Headings]:
    """All the columns, and those among them that have a role."""
    headings = read_headings(table, JOB_ROLES, skipped)
    roles = {name: it for name, it in headings.items() if name in JOB_ROLES and _suits(table, it)}
    # A trace without submit times can let its starts serve as both.
    if "submit" in roles and role_of(table.headers[roles["submit"].column], JOB_ROLES) == "start":
        roles.setdefault("start", roles["submit"])
    return headings, roles


def _suits(table: Table, heading: Heading) -> bool:
    """Tables use some of our names for other things."""
    values = table.sampled(heading.column)
    if heading.column in table.mapped:
        return True
    if heading.name == "licenses":
        return not any(map(is_number, values))
    if heading.name in FLAG_COLUMNS:
        return all(value.lower() in _FLAGS for value in values)
    return heading.name != "workers" or key(table.headers[heading.column]) != "workers"


def _sort_amounts(
    table: Table, headings: Headings, roles: Headings, nodes: pd.DataFrame | None
) -> tuple[list[str], list[str]]:
    """The resources, and the other columns of amounts.

    Logs have many columns of numbers, so a further one is a resource only if the nodes have it
    or the caller's mapping names it.
    """
    offered = () if nodes is None else resource_columns(nodes)
    resources, uncounted = [], []
    for name, heading in [it for it in headings.items() if it[0] not in roles]:
        # A column such as mem_req has no unit, and may be for a core, a node or the job.
        is_vague = name == "memory" and heading.rank >= QUALIFIED and not heading.unit
        is_named = name in offered or f"{name}_bytes" in offered or heading.column in table.mapped
        if is_named or (heading.name in RESOURCES and not is_vague):
            resources.append(name)
        elif holds_amounts(table, heading):
            if hint := did_you_mean(name, [it for it in offered if it not in headings]):
                raise InputError(f"{table.name} asks for {name!r}, which no node has.{hint}")
            uncounted.append(name)
    return resources, uncounted


def _read_rows(
    table: Table, headings: Headings, used: Headings, resources: list[str], *, strict: bool
) -> Rows:
    kinds = amount_kinds(table, headings, resources)
    numbers = list(kinds)
    for name, heading in used.items():
        column = heading.column
        if name == "job":
            kinds[column] = table.id_kind(column)
        elif name in (*_LABELS, *FLAG_COLUMNS, *DATE_ROLES, "state"):
            kinds[column] = Kind.LABEL
        elif name in ("submit", "start", "end") and holds_dates(table.sampled(column)):
            kinds[column] = table.time_kind(column)
        else:
            kinds[column] = table.kind(column, otherwise=Kind.TEXT)
            numbers.append(column)
    rows = read_with_numbers(table, kinds, numbers, strict=strict)
    job = column_of(used, "job")
    if job is not None and kinds[job] is Kind.NUMBER and rows.frame[job].dtype != np.int64:
        # Further down, the ids were not all plain numbers after all.
        rows = read_with_numbers(table, kinds | {job: Kind.TEXT}, numbers, strict=strict)
    _remove_total(rows, [min(kinds), job], [headings[name].column for name in resources])
    if "submit" in used:
        _remove_bare_total(rows, used, [headings[name].column for name in resources])
    unused = [header for column, header in enumerate(table.headers) if column not in kinds]
    if any(unused):
        rows.notes.append(f"These columns are not used: {', '.join(filter(None, unused))}.")
    return rows


def _remove_total(rows: Rows, labels: list[int | None], amounts: list[int]) -> None:
    """A job may well be called "sum", so a last row of that name must also be one."""
    names = [cell_text(rows.frame[it].iloc[-1]) for it in labels if it is not None and len(rows)]
    if not (name := next(filter(is_total, names), None)):
        return
    numbers = rows.frame[amounts].astype(object).apply(pd.to_numeric, errors="coerce")
    if (
        name.lower().strip(":") in ("total", "grand total")
        or np.isclose(numbers.iloc[-1], numbers.iloc[:-1].sum()).any()
    ):
        rows.kept[-1] = False
        rows.compact()


def _remove_bare_total(rows: Rows, used: Headings, amounts: list[int]) -> None:
    """A last row without an id or a moment, whose amounts are the sums of those above."""
    marks = [used[name].column for name in ("job", "submit", "start", "end") if name in used]
    if len(rows) < 3 or any(cell_text(rows.frame[it].iloc[-1]) for it in marks):
        return
    numbers = rows.frame[amounts].astype(object).apply(pd.to_numeric, errors="coerce")
    given = numbers.iloc[-1].notna()
    if given.any() and np.isclose(numbers.iloc[-1], numbers.iloc[:-1].sum())[given].all():
        rows.kept[-1] = False
        rows.compact()


def _queue_is_wait(table: Table, rows: Rows, used: Headings, waits: Numbers) -> bool:
    """Some traces give the seconds that a job waited as its `queue`."""
    column = column_of(used, "queue")
    if column is None or key(table.titles[column]) != "queue" or column in table.mapped:
        return False
    if not any(map(is_number, table.sampled(column))) or not used.keys() & {"start", "end"}:
        return False
    numbers = rows.texts(column).numbers(lambda text: float(text) if is_number(text) else np.nan)
    return bool(2 * (rows.kept & (np.abs(numbers - waits) < 1)).sum() > rows.kept.sum())


def _read_jobs(
    rows: Rows, headings: Headings, used: Headings, resources: list[str], nodes: pd.DataFrame | None
) -> tuple[dict[str, Any], dict[str, Numbers]]:
    """The columns apart from the times, and the amounts for each member."""
    columns: dict[str, Any] = {"job": _read_ids(rows, column_of(used, "job"))}
    tidy: dict[str, Any] = {"gpu_models": _tidy_models, "constraints": tidy_constraint}
    for name in used.keys() & _LABELS:
        columns[name] = rows.texts(used[name].column).labels(tidy.get(name, str))
    if "licenses" in used:
        asked = rows.parsed(used["licenses"].column, parse_licenses, dict[str, int]())
        columns["licenses"] = asked.labels(format_licenses)
    for name in used.keys() & FLAG_COLUMNS:
        flags = rows.numbers(used[name].column, _parse_flag)
        columns[name] = np.nan_to_num(flags, nan=name == "one_per_node") > 0
    if "priority" in used:
        columns["priority"] = read_integers(rows, used["priority"], least=-INTEGER_MAX)
    if "logged_priority" in used:
        columns["logged_priority"] = rows.numeric(used["logged_priority"].column)
    gang = next((used[name] for name in _GANG_SIZES if name in used), None)
    if gang is None:
        return columns, read_resources(rows, headings, resources)
    # A trace may count no nodes for a job that needs only part of one.
    least = int(gang.name != "nodes")
    members = columns["members"] = np.fmax(read_integers(rows, gang, least), 1)
    amounts = read_resources(rows, headings, resources, members > 1)
    if gang.name == "workers":
        columns.setdefault("one_per_node", np.zeros(len(rows), np.bool_))
    if totals := {
        it: amounts[it] for it in total_columns(rows, headings, gang, members, amounts, nodes)
    }:
        columns[PARTS] = even_parts(members, totals)
    return columns, amounts | {name: total / members for name, total in totals.items()}


def _parse_flag(text: str) -> float:
    if text.lower() not in _FLAGS:
        raise InputError(f"{text!r} is neither true nor false")
    return _FLAGS[text.lower()]


def _read_ids(rows: Rows, column: int | None) -> np.ndarray:
    """Integers if all are written as such, or else text. Without ids, rows count from 0."""
    if column is None:
        return np.arange(len(rows))
    if rows.frame[column].dtype == np.int64:
        return rows.frame[column].to_numpy()
    ids = rows.cells(column)
    for some in (ids[:1], ids):
        if not _PLAIN_INTEGERS.fullmatch("\n".join([*some.tolist(), ""])):
            return ids
    # pandas saves integers as 7.0 once a column has had a gap.
    return np.array([int(it.removesuffix(".0")) for it in ids.tolist()], np.int64)


def _tidy_models(text: str) -> str:
    return "|".join(split_names(text))
