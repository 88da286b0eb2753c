"""Plain tables of jobs or of nodes, with a column for each resource. Alibaba's lists are such."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import AMOUNT_MAX, parse_quantity
from schedlet.readers.headings import (
    JOB_ROLES,
    NODE_ROLES,
    RESOURCES,
    TIMES,
    Heading,
    read_headings,
)
from schedlet.readers.hostlist import NODES_MAX
from schedlet.readers.log import (
    LABEL_COLUMNS,
    NEVER_STARTED,
    Log,
    arrival_order,
    job_table,
    node_table,
)
from schedlet.readers.rows import Numbers, Rows, is_absent, is_number, with_decimal_point
from schedlet.readers.sacct import qos_priorities
from schedlet.readers.table import Kind, Table
from schedlet.readers.times import SECONDS_PER, read_durations, read_times

Headings = Mapping[str, Heading]

_QUANTITY_LIKE = re.compile(r"-?[\d.,]+ ?(?:[kmgtp]i?)?b?", re.I)
_PLAIN_INTEGERS = re.compile(r"(?:(?:0|[1-9][0-9]{0,17})\n)*+")
_INTEGER_MAX = 2**31 - 1
# From 1990 to 2060.
_SPREADSHEET_DAYS = (32_874, 58_441)


def job_list(table: Table) -> Log:
    """Every row in file order, without times. Any further column of amounts is a resource."""
    headings = read_headings(table, JOB_ROLES)
    others = [name for name in headings if name not in JOB_ROLES]
    resources = [name for name in others if _holds_amounts(table, headings[name])]
    used = {name: headings[name] for name in headings if name in JOB_ROLES and name not in TIMES}
    rows, columns, amounts = _read_jobs(table, headings, used, resources, strict=True)
    return Log(job_table(rows, columns, amounts), notes=tuple(rows.notes))


def plain_log(
    table: Table,
    *,
    node_resources: Collection[str],
    qos_priority: Mapping[str, int],
    day_first: bool | None,
) -> Log:
    """The jobs that ran, by submit time.

    Logs have many columns of numbers, so a further one is a resource only if the nodes have it
    or the caller's mapping names it.
    """
    headings = read_headings(table, JOB_ROLES)
    _check_times(table, headings)
    resources, uncounted = [], []
    for name, heading in headings.items():
        if heading.name in (*RESOURCES, *node_resources) or (
            heading.column in table.mapped and name not in JOB_ROLES
        ):
            resources.append(name)
        elif name not in JOB_ROLES and _holds_amounts(table, heading):
            unused = [resource for resource in node_resources if resource not in headings]
            if hint := did_you_mean(name, unused):
                raise InputError(f"{table.name} asks for {name!r}, which no node has.{hint}")
            uncounted.append(name)
    used = {name: heading for name, heading in headings.items() if name in JOB_ROLES}
    rows, columns, amounts = _read_jobs(table, headings, used, resources, strict=False)
    columns |= _read_times(rows, used, day_first)
    if qos_priority:
        by_qos = qos_priorities(rows, rows.texts(_column(used, "qos")), qos_priority)
        columns["priority"] = np.where(np.isnan(by_qos), columns.get("priority", 0), by_qos)
    jobs = job_table(rows, columns, amounts, arrival_order(rows, columns["submit"]))
    return Log(jobs, None, dict(rows.dropped), tuple(rows.notes), uncounted=tuple(uncounted))


def node_list(table: Table) -> pd.DataFrame:
    """Every row in file order. A further column is a resource if it holds amounts, else text."""
    headings = read_headings(table, NODE_ROLES)
    others = [name for name in headings if name not in NODE_ROLES]
    resources = [name for name in others if _holds_amounts(table, headings[name])]
    kinds = {heading.column: Kind.LABEL for heading in headings.values()}
    rows = table.read(kinds | _amount_kinds(table, headings, resources), strict=True)
    if not len(rows):
        raise InputError(f"{table.name} holds no nodes")
    amounts = _read_resources(rows, headings, resources)
    if "gpu" in amounts:
        rows.reject(amounts["gpu"] % 1000 > 0, "a node's GPUs must be a whole number")

    def each(name: str) -> list[str]:
        texts = rows.texts(_column(headings, name))
        return [texts.values[code] for code in texts.codes.tolist()]

    names = each("node") if "node" in headings else [str(row) for row in range(len(rows))]
    rows.reject(np.array([not name for name in names]), "the node has no name")
    texts: dict[str, list[Any]] = {name: each(name) for name in others if name not in resources}
    texts["model"] = ["" if is_absent(model) else model for model in each("model")]
    for name in ["partitions", "features"]:
        texts[name] = [_split_names(text) for text in each(name)]
    nodes = node_table(names, amounts, texts)
    rows.reject(
        nodes["node"].duplicated().to_numpy(),
        "repeated node",
        lambda row: f"the node {names[row]!r} is listed twice",
    )
    if "count" not in headings:
        return nodes
    counts = np.nan_to_num(_read_integers(rows, headings["count"], least=0), nan=1).astype(np.int64)
    if not 0 < counts.sum() <= NODES_MAX:
        raise InputError(f"{table.name} counts {counts.sum():,} nodes, not 1 to {NODES_MAX:,}")
    nodes = nodes.loc[nodes.index.repeat(counts)]
    numbered = nodes["node"] + "-" + (nodes.groupby(level=0).cumcount() + 1).astype(str)
    return nodes.assign(node=numbered).reset_index(drop=True)


def _read_jobs(
    table: Table, headings: Headings, used: Headings, resources: list[str], *, strict: bool
) -> tuple[Rows, dict[str, Any], dict[str, Numbers]]:
    """The rows, their columns apart from the times, and their amounts for each member."""
    kinds = _amount_kinds(table, headings, resources)
    for name, heading in used.items():
        if name == "job":
            kinds[heading.column] = table.id_kind(heading.column)
        elif name in LABEL_COLUMNS:
            kinds[heading.column] = Kind.LABEL
        else:
            kinds[heading.column] = table.kind(heading.column, otherwise=Kind.TEXT)
    rows = table.read(kinds, strict=strict)
    job = _column(used, "job")
    if job is not None and kinds[job] is Kind.NUMBER and rows.frame[job].dtype != np.int64:
        # Further down, the ids were not all plain numbers after all.
        rows = table.read(kinds | {job: Kind.TEXT}, strict=strict)
    unused = [header for column, header in enumerate(table.headers) if column not in kinds]
    if any(unused):
        rows.notes.append(f"These columns are not used: {', '.join(filter(None, unused))}.")

    columns: dict[str, Any] = {"job": _read_ids(rows, job)}
    for name in used.keys() & LABEL_COLUMNS:
        tidy = _tidy_models if name == "gpu_models" else str
        columns[name] = rows.texts(used[name].column).labels(tidy)
    if "priority" in used:
        columns["priority"] = _read_integers(rows, used["priority"], least=-_INTEGER_MAX)
    amounts = _read_resources(rows, headings, resources)
    if gang := used.get("members") or used.get("nodes"):
        members = columns["members"] = _read_integers(rows, gang, least=1)
        for name in amounts.keys() & headings.keys():
            if headings[name].scope == "total":
                amounts[name] = np.floor(amounts[name] / np.fmax(members, 1))
            elif gang.name == "nodes" and not headings[name].scope and (members > 1).any():
                raise InputError(
                    f"{table.name} has jobs on several nodes, and {name} may be for each node or "
                    f"for all; name its column {name}_per_node or total_{name}"
                )
    return rows, columns, amounts


def _check_times(table: Table, headings: Headings) -> None:
    missing = [] if "submit" in headings else ["submit"]
    if "run_time" not in headings and not {"start", "end"} <= headings.keys():
        missing.append("run_time")
    if missing:
        mapping = ", ".join(f"{name!r}: ..." for name in missing)
        raise InputError(
            f"{table.name} has no column for {' or '.join(missing)} among "
            f"{', '.join(table.headers)}. Rename them, or pass columns={{{mapping}}} or --columns"
        )


def _read_times(rows: Rows, headings: Headings, day_first: bool | None) -> dict[str, Numbers]:
    def located(name: str) -> tuple[int | None, float]:
        unit = headings[name].unit if name in headings else ""
        return _column(headings, name), SECONDS_PER.get(unit, 1)

    present = [name for name in ["submit", "start", "end"] if name in headings]
    times = dict(zip(present, read_times(rows, [*map(located, present)], day_first), strict=True))
    _check_day_numbers(rows, headings["submit"], times["submit"])
    for name in ["run_time", "time_limit", "logged_wait"]:
        if name in headings:
            times[name] = read_durations(rows, *located(name))
    start, end = times.pop("start", None), times.pop("end", None)
    rows.reject(np.isnan(times["submit"]), "no submit time")
    if start is not None:
        rows.drop(np.isnan(start), NEVER_STARTED)
        rows.reject(start < times["submit"], "starts before it is submitted")
        times.setdefault("logged_wait", start - times["submit"])
        if end is not None:
            times.setdefault("run_time", end - start)
    rows.drop(np.isnan(times["run_time"]), "no run time")
    rows.reject(times["run_time"] < 0, "ends before it starts")
    return times


def _check_day_numbers(rows: Rows, heading: Heading, submit: Numbers) -> None:
    """A spreadsheet saves an unformatted date as days since 1900, with the time as a fraction."""
    first, last = _SPREADSHEET_DAYS
    if heading.unit or ((submit < first) | (submit > last)).any():
        return
    if (read_durations(rows, heading.column, SECONDS_PER["d"]) % SECONDS_PER["d"] > 0).any():
        raise InputError(
            f"{rows.name} may have a spreadsheet's day numbers as its times; "
            "save them as dates, or end their headers in _days or _s"
        )


def _column(headings: Headings, name: str) -> int | None:
    return headings[name].column if name in headings else None


def _holds_amounts(table: Table, heading: Heading) -> bool:
    """By the majority, so that one slip is reported instead of turning a resource into text."""
    if heading.name in RESOURCES or heading.unit or heading.column in table.mapped:
        return True
    values = [value for value in table.sampled(heading.column) if not is_absent(value)]
    return 2 * sum(bool(_QUANTITY_LIKE.fullmatch(value)) for value in values) >= len(values)


def _amount_kinds(table: Table, headings: Headings, resources: list[str]) -> dict[int, Kind]:
    if not resources:
        raise InputError(
            f"{table.name} has no column for a resource, such as cpu, memory or gpu, among "
            f"{', '.join(table.headers)}"
        )
    columns = [headings[name].column for name in resources]
    return {column: table.kind(column, otherwise=Kind.LABEL) for column in columns}


def _read_resources(rows: Rows, headings: Headings, resources: list[str]) -> dict[str, Numbers]:
    amounts = {name: _read_amounts(rows, headings[name]) for name in resources}
    empty = np.logical_and.reduce([np.isnan(column) for column in amounts.values()])
    rows.reject(empty, "no amount of any resource")
    if (share := amounts.pop("gpu_milli", None)) is not None:
        gpus = amounts.setdefault("gpu", share)
        if gpus is not share:
            # Only one GPU can be shared.
            amounts["gpu"] = np.where((gpus == 1000) & (share > 0), share, gpus)
    return amounts


def _read_amounts(rows: Rows, heading: Heading) -> Numbers:
    suffix = {"milli": "m", "bytes": ""}.get(heading.unit, heading.unit)

    def parse(text: str) -> int:
        text = with_decimal_point(text)
        return parse_quantity(heading.name, text + suffix if is_number(text) else text)

    if (numbers := rows.numeric(heading.column)) is not None:
        exact: Numbers = numbers * parse("1")
        # Anything doubtful goes the slow way, where the rules and their messages are.
        in_range = not ((exact < 0) | (exact >= AMOUNT_MAX)).any()
        if in_range and rows.frame[heading.column].dtype.kind != "f":
            return exact
        if in_range and not (np.abs(exact - np.rint(exact)) > exact * 1e-15).any():
            return np.rint(exact)
    return rows.numbers(heading.column, parse)


def _read_integers(rows: Rows, heading: Heading, least: int) -> Numbers:
    numbers = rows.numeric(heading.column)
    if numbers is None:
        numbers = rows.numbers(heading.column, lambda t: float(t) if is_number(t) else np.inf)
    header = rows.headers[heading.column]
    rows.reject(
        (numbers < least) | (numbers > _INTEGER_MAX) | (numbers > np.floor(numbers)),
        f"unreadable {header}",
        lambda row: f"{header} is not a whole number from {least:,} to {_INTEGER_MAX:,}",
    )
    return numbers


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
    return ids.astype(np.int64)


def _split_names(text: str) -> tuple[str, ...]:
    names = (name.strip() for name in re.split(r"[|,;]", text))
    return tuple(sorted({name for name in names if not is_absent(name)}))


def _tidy_models(text: str) -> str:
    return "|".join(_split_names(text))
