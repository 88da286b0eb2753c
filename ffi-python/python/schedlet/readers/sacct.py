"""Slurm's accounting, as `sacct --parsable2` exports it."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.quantities import AMOUNT_MAX
from schedlet.readers.assembly import arrival_order, job_table, qos_priorities
from schedlet.readers.constraints import tidy_constraint
from schedlet.readers.durations import read_durations
from schedlet.readers.hostlist import expand_hostlist
from schedlet.readers.licenses import format_licenses
from schedlet.readers.log import NEVER_STARTED, Log
from schedlet.readers.models import format_models
from schedlet.readers.parts import PARTS, even_parts
from schedlet.readers.placements import Placements, with_placements
from schedlet.readers.rows import Coded, Mask, Numbers, Rows, first_known, is_absent, is_number
from schedlet.readers.sacct_columns import DATES, find_columns, read_allocations, without_fallbacks
from schedlet.readers.slurm_values import Tres, parse_count, parse_gres, parse_memory, parse_tres
from schedlet.readers.table import Table
from schedlet.readers.times import Clock, Times, is_dated, read_times

Found = Mapping[str, int]
_HOUR = 3600


def sacct_log(
    table: Table, nodes: pd.DataFrame | None, qos_priority: Mapping[str, int], clock: Clock
) -> Log:
    """The jobs that ran, in the order they became eligible. Without `nodes`, they are estimated."""
    every = find_columns(table)
    found = without_fallbacks(table, every)
    rows, ids = read_allocations(table, found)
    times, run_time = _read_times(rows, found, clock)
    rows.drop_repeats(_repeats(ids, times.start, rows.kept), "listed twice")
    rows.reject(np.isnan(times.submit), "no submit time")
    submit = _with_components_together(ids, times, rows.kept)

    allocated = rows.parsed(found.get("AllocTRES"), parse_tres, Tres())
    requested = rows.parsed(found.get("ReqTRES"), parse_tres, Tres())
    hosts = _read_hosts(rows, every, strict=nodes is None) if "NodeList" in found else None
    if found != every and not allocated.test(_is_whole)[rows.kept].all():
        columns_left = [column for name, column in every.items() if name not in found]
        rows.frame = rows.frame.join(read_allocations(table, every)[0].frame[columns_left])
        found = every
    members = _read_members(rows, found, hosts, allocated)
    totals = _read_totals(rows, found, members, allocated, requested)
    rows.reject(~(totals["cpu"] > 0), "no CPUs")
    for name, total in totals.items():
        rows.reject(total / members > AMOUNT_MAX, f"too much {name}")

    qos = rows.texts(found.get("QOS"))
    columns = {
        "job": ids,
        "submit": submit,
        "run_time": run_time,
        "time_limit": read_durations(rows, found.get("Timelimit"), unit=60, slurm=True),
        "logged_wait": times.start - submit,
        "members": members,
        "priority": qos_priorities(rows, qos, qos_priority),
        "logged_priority": _read_priorities(rows, found.get("Priority")),
        "user": rows.texts(found.get("User")).labels(),
        "queue": rows.texts(found.get("Account")).labels(),
        "partition": rows.texts(found.get("Partition")).labels(),
        "qos": qos.labels(),
        "gpu_models": _either(requested, allocated).labels(_models),
        "constraints": rows.texts(found.get("Constraints")).labels(tidy_constraint),
        "licenses": _either(allocated, requested).labels(lambda it: format_licenses(it.licenses)),
        PARTS: even_parts(members, totals),
    }
    order = arrival_order(rows, submit)
    jobs = job_table(rows, columns, {name: it / members for name, it in totals.items()}, order)
    if nodes is None and hosts is None:
        rows.notes.append("The export has no NodeList, so the nodes must come from sinfo.")
    unsure = _overlap_is_unsure(rows, found, times, run_time, clock)
    log = Log.of_rows(rows, jobs, rows.dropped_work(run_time, totals), is_slurm=True)
    if hosts is None:
        return log
    chosen = slice(None) if order is None else order
    placements = Placements(
        Coded(hosts.codes[chosen], hosts.values),
        Coded(allocated.codes[chosen], [tres.models for tres in allocated.values]),
        unsure[chosen],
    )
    return with_placements(log, placements, nodes)


def _read_times(rows: Rows, found: Found, clock: Clock) -> tuple[Times, Numbers]:
    """When each job became eligible, started and ended, and how long it ran."""
    elapsed = read_durations(rows, found.get("Elapsed"), slurm=True)
    columns = {name.lower(): (found[name], "") for name in DATES if name in found}
    times = read_times(rows, columns, elapsed, clock, always_dates=True)
    start = times.start if "Start" in found else times.end - elapsed
    # Elapsed leaves out time spent suspended, and a change of the clocks cannot move it.
    run_time = first_known(elapsed, times.end - start)

    states = rows.texts(found.get("State"))
    # A job cancelled while it waited has that moment as its start, and no nodes.
    if "NodeList" in found:
        instant = np.flatnonzero(~(run_time > 0))
        hostlists = map(str, rows.frame[found["NodeList"]].iloc[instant].tolist())
        unplaced = np.zeros(len(rows), np.bool_)
        unplaced[instant] = [_is_unplaced(hostlist.strip()) for hostlist in hostlists]
    else:
        unplaced = (run_time == 0) & _in_state(states, "cancelled", "deadline")
    rows.drop(np.isnan(start) | unplaced | _in_state(states, "pending"), NEVER_STARTED)
    running = _in_state(states, "running", "suspended") if "State" in found else np.isnan(run_time)
    if count := np.count_nonzero(running & rows.kept):
        so_far = times.latest(run_time, rows.kept | np.isnan(start)) - start
        run_time = np.where(running & np.isnan(run_time), so_far, run_time)
        rows.notes.append(f"{count:,} jobs were still running, and count with their time so far.")
    rows.drop(np.isnan(run_time), "no run time")
    rows.reject(run_time < 0, "ends before it starts")
    # A requeued job, or a change of the clocks, can put the start first.
    return times._replace(submit=np.minimum(times.submit, start), start=start), run_time


def _overlap_is_unsure(
    rows: Rows, found: Found, times: Times, run_time: Numbers, clock: Clock
) -> Mask:
    """The jobs that were suspended at some time, or whose start is in doubt by an hour."""
    paused = np.where(rows.kept, times.end - times.start - run_time, 0)
    unsure: Mask = (np.abs(paused) > 0) | times.is_repeated
    is_hour_off = clock.timezone is None and (np.abs(paused) == _HOUR).any()
    if is_hour_off and is_dated(rows, found["End"]):
        rows.notes.append(
            "The clocks seem to have changed during the log, which moves waits by an hour; "
            "give its zone, as in timezone='Europe/Berlin' or --timezone."
        )
        # The hour that was repeated lies within each job that seems an hour too short.
        across = pd.DataFrame({"start": times.start, "end": times.end})[paused == -_HOUR]
        for _, jobs in across.groupby(across["end"] // (90 * 24 * _HOUR)):
            unsure |= (times.start > jobs["start"].max() - _HOUR) & (
                times.start < jobs["end"].min() + _HOUR
            )
    return unsure


def _with_components_together(ids: np.ndarray, times: Times, kept: Mask) -> Numbers:
    """Submit times. A heterogeneous job arrives once all of its components are eligible."""
    if "+" not in "".join(ids.tolist()):
        return times.submit
    rows = np.flatnonzero(kept & np.array(["+" in job for job in ids.tolist()]))
    wholes = [job.partition("+")[0] for job in ids[rows].tolist()]
    parts = pd.DataFrame({"job": wholes, "start": times.start[rows], "submit": times.submit[rows]})
    submit = times.submit.copy()
    submit[rows] = parts.groupby(["job", "start"])["submit"].transform("max")
    return submit


def _in_state(states: Coded[str], *names: str) -> Mask:
    return states.test(lambda state: state.lower().startswith(names))


def _is_unplaced(hostlist: str) -> bool:
    return is_absent(hostlist) or hostlist.lower() == "none assigned"


def _read_hosts(rows: Rows, found: Found, strict: bool) -> Coded[list[str]]:
    """Unless `strict`, a job can do without its hosts if it has a count of them."""

    def leniently(hostlist: str) -> list[str]:
        with suppress(InputError):
            return expand_hostlist(hostlist)
        return []

    strict = strict or "NNodes" not in found
    parse = expand_hostlist if strict else leniently
    hosts: Coded[list[str]] = rows.parsed(found["NodeList"], parse, [])
    if strict:
        rows.reject(~hosts.test(bool), "no NodeList")
    return hosts


def _read_members(
    rows: Rows, found: Found, hosts: Coded[list[str]] | None, allocated: Coded[Tres]
) -> Numbers:
    listed = np.full(len(rows), np.nan)
    if hosts is not None:
        listed = hosts.numbers(lambda names: len(names) or np.nan)
        if not np.isnan(listed[rows.kept]).any():
            return np.fmax(listed, 1)
    # A waiting job may ask for a range of nodes, such as 2-4.
    counts = rows.numbers(found.get("NNodes"), lambda text: parse_count(text.partition("-")[0]))
    return np.fmax(first_known(listed, allocated.numbers(lambda it: it.nodes), counts).round(), 1)


def _read_priorities(rows: Rows, column: int | None) -> Numbers:
    numbers = rows.numeric(column)
    if numbers is None:
        return rows.numbers(column, lambda text: float(text) if is_number(text) else np.nan)
    return numbers


def _is_whole(tres: Tres) -> bool:
    return "cpu" in tres.amounts and tres.nodes > 0


def _either(first: Coded[Tres], second: Coded[Tres]) -> Coded[Tres]:
    """The first list, or the second where the first is empty."""
    count = len(first.values)
    is_given = first.test(lambda tres: bool(tres.amounts))
    codes = np.where(is_given, first.codes, second.codes % len(second.values) + count)
    return Coded(codes, [*first.values, *second.values])


def _models(tres: Tres) -> str:
    """A gang does not say how many of each model its members hold, so they may take either."""
    return format_models(dict.fromkeys(tres.models, 0) if tres.nodes > 1 else tres.models)


def _read_totals(
    rows: Rows, found: Found, members: Numbers, allocated: Coded[Tres], requested: Coded[Tres]
) -> dict[str, Numbers]:
    """What each job was allocated, or else what it asked for."""
    per_node = rows.parsed(found.get("GRES"), parse_gres, Tres())

    def amounts(lists: Coded[Tres], name: str) -> Numbers:
        return lists.numbers(lambda tres: tres.amounts.get(name, np.nan))

    cpus = rows.numbers(found.get("NCPUS"), parse_count)
    cpus = first_known(amounts(allocated, "cpu"), cpus, amounts(requested, "cpu")).round()
    asked = rows.parsed(found.get("ReqMem"), parse_memory, (np.nan, ""))
    times = np.select(
        [asked.test(lambda memory: memory[1] == "c"), asked.test(lambda memory: memory[1] == "n")],
        [cpus, members],
        default=1,
    )
    # Where Slurm does not schedule memory, it allocates none, whatever a job asks for.
    given = allocated.numbers(lambda it: it.amounts.get("memory", 0) if it.amounts else np.nan)
    memory = asked.numbers(lambda memory: memory[0]) * times
    totals = {"cpu": cpus, "memory": first_known(given, memory, amounts(requested, "memory"))}
    lists = (*allocated.values, *requested.values, *per_node.values)
    for name in sorted({name for tres in lists for name in tres.amounts} - totals.keys()):
        given = amounts(per_node, name) * members
        totals[name] = first_known(
            amounts(allocated, name), amounts(requested, name), given
        ).round()
    return {name: it for name, it in totals.items() if name == "cpu" or (it > 0).any()}


def _repeats(ids: np.ndarray, start: Numbers, kept: Mask) -> Mask:
    """Exports of adjoining periods both list a job that spans them; the later knows more."""
    repeats = np.zeros(len(ids), np.bool_)
    suspects = np.flatnonzero(kept & pd.Series(start).duplicated(keep=False).to_numpy())
    runs = pd.DataFrame({"job": pd.Series(ids[suspects], dtype=object), "start": start[suspects]})
    repeats[suspects] = runs.duplicated(keep="last")
    return repeats
