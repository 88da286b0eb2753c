"""Slurm's accounting, as `sacct --parsable2` exports it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.readers.estimate import estimate_nodes
from schedlet.readers.hostlist import expand_hostlist
from schedlet.readers.log import NEVER_STARTED, Log, arrival_order, job_table
from schedlet.readers.rows import Coded, Mask, Numbers, Rows, is_absent
from schedlet.readers.slurm_values import Tres, parse_count, parse_gres, parse_memory, parse_tres
from schedlet.readers.table import Kind, Table, key
from schedlet.readers.times import read_durations, read_times

COMMAND = (
    "sacct --allusers --allocations --parsable2 --starttime=now-30days --format=JobID,User,"
    "Account,Partition,QOS,Submit,Eligible,Start,End,Elapsed,Timelimit,State,NNodes,NCPUS,"
    "ReqMem,ReqTRES,AllocTRES,NodeList"
)

# Each fact, and the columns that give it, best first.
_SPELLINGS = {
    "JobID": ["jobid", "jobidraw"],
    "Elapsed": ["elapsedraw", "elapsed"],
    "Timelimit": ["timelimit", "timelimitraw"],
    "NCPUS": ["ncpus", "alloccpus", "reqcpus"],
    "NNodes": ["nnodes", "allocnodes", "reqnodes"],
    "GRES": ["allocgres", "reqgres"],
    "User": ["user", "uid"],
} | {
    name: [name.lower()]
    for group in [
        ["Submit", "Eligible", "Start", "End", "State", "Account", "Partition", "QOS"],
        ["ReqMem", "ReqTRES", "AllocTRES", "NodeList", "Cluster"],
    ]
    for name in group
}
_MOSTLY_DISTINCT = {"JobID", "Submit", "Eligible", "Start", "End", "Elapsed", "NodeList"}
_FREE_TEXT = {"jobname", "comment", "submitline", "constraints", "workdir", "admincomment"}
_ONLY_SLURM = {"jobidraw", "reqmem", "reqtres", "alloctres", "reqcpus", "alloccpus"}
KEYS = _FREE_TEXT.union(*_SPELLINGS.values())


def is_sacct(table: Table) -> bool:
    keys = set(map(key, table.titles))
    # Other systems' tables have a job_id or a req_mem too, but not in Slurm's one word.
    words = {title.lower() for title in table.titles}
    ordinary = {"cpu", "cpus", "cores", "runtime", "duration"}
    return not keys & ordinary and bool(
        words & _ONLY_SLURM or ("jobid" in words and words & {"ncpus", "nnodes", "elapsed"})
    )


def sacct_log(
    table: Table, *, estimate: bool, qos_priority: Mapping[str, int], day_first: bool | None
) -> Log:
    """The jobs that ran, in the order they became eligible, and their nodes if `estimate`."""
    found = _find_columns(table)
    # Dates are the slowest columns to read, and Submit matters only where Eligible is unknown.
    needed = {name: found[name] for name in found if name != "Submit" or "Eligible" not in found}
    rows, ids = _read_allocations(table, needed)
    submit, start, run_time = _read_times(rows, needed, day_first)
    if needed != found and np.isnan(submit[rows.kept]).any():
        rows, ids = _read_allocations(table, found)
        submit, start, run_time = _read_times(rows, found, day_first)
    rows.reject(np.isnan(submit), "no submit time")

    hosts = _read_hosts(rows, found.get("NodeList")) if estimate and "NodeList" in found else None
    allocated = rows.parsed(found.get("AllocTRES"), parse_tres, Tres())
    requested = rows.parsed(found.get("ReqTRES"), parse_tres, Tres())
    members = _read_members(rows, found, hosts, allocated)
    resources = _read_resources(rows, found, members, allocated, requested)
    rows.reject(~(resources["cpu"] > 0), "no CPUs")
    rows.drop(_repeats(ids, start, rows.kept), "listed twice")

    qos = rows.texts(found.get("QOS"))
    columns = {
        "job": ids,
        "submit": submit,
        "run_time": run_time,
        "time_limit": read_durations(rows, found.get("Timelimit"), unit=60, slurm=True),
        "logged_wait": start - submit,
        "members": members,
        "priority": qos_priorities(rows, qos, qos_priority),
        "user": rows.texts(found.get("User")).labels(),
        "queue": rows.texts(found.get("Account")).labels(),
        "partition": rows.texts(found.get("Partition")).labels(),
        "qos": qos.labels(),
        "gpu_models": requested.labels(lambda tres: "|".join(sorted(tres.models))),
    }
    order = arrival_order(rows, submit)
    jobs = job_table(rows, columns, resources, order)
    if estimate and hosts is None:
        rows.notes.append("The export has no NodeList, so the nodes must come from sinfo.")
    log = Log(jobs, None, dict(rows.dropped), tuple(rows.notes), is_slurm=True)
    if hosts is None:
        return log
    chosen = slice(None) if order is None else order
    models = allocated.labels(lambda tres: "|".join(tres.models))[chosen]
    nodes = estimate_nodes(jobs, Coded(hosts.codes[chosen], hosts.values), models)
    return replace(log, nodes=nodes, nodes_source="estimated from NodeList")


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


def _find_columns(table: Table) -> dict[str, int]:
    keys = [key(title) for title in table.titles]
    found = {}
    for name, spellings in _SPELLINGS.items():
        if columns := [keys.index(spelling) for spelling in spellings if spelling in keys]:
            found[name] = columns[0]
    timing = found.keys() & {"Start", "End", "Elapsed"}
    satisfied = {
        "JobID": "JobID" in found,
        "Submit": "Submit" in found or "Eligible" in found,
        **{name: len(timing) > 1 or name in timing for name in ["Start", "End", "Elapsed"]},
        "NCPUS": bool(found.keys() & {"NCPUS", "AllocTRES", "ReqTRES"}),
    }
    if not all(satisfied.values()):
        satisfied |= {name: name in found for name in ["User", "Partition", "NodeList"]}
        missing = ", ".join(name for name, present in satisfied.items() if not present)
        raise InputError(f"{table.name} lacks the columns {missing}. Export them with: {COMMAND}")
    if table.sample and all(set(cell) == {"-"} for cell in table.sample[0]):
        raise InputError(
            f"{table.name} is sacct's layout for the screen, which cuts values short. "
            f"Export it with: {COMMAND}"
        )
    if len(timing) == 3:
        # Elapsed leaves out time spent suspended, and a change of the clocks cannot move it.
        del found["End"]
    return found


def _read_allocations(table: Table, found: Mapping[str, int]) -> tuple[Rows, np.ndarray]:
    """The rows that are jobs rather than their steps, and their ids."""
    kinds = {
        column: Kind.TEXT if name in _MOSTLY_DISTINCT else Kind.LABEL
        for name, column in found.items()
    }
    for name in found.keys() & {"Submit", "Eligible", "Start", "End", "Elapsed"}:
        kinds[found[name]] = table.kind(found[name], otherwise=Kind.TEXT)
    free_text = [column for column, title in enumerate(table.titles) if key(title) in _FREE_TEXT]
    rows = table.read(kinds, strict=False, short_rows=False, free_text=free_text)

    ids = rows.cells(found["JobID"])
    steps = np.array(["." in job for job in ids.tolist()], np.bool_)
    # A spreadsheet turns the step 12.0 into 12, but it still has no partition or user.
    bare = rows.texts(found.get("Partition", found.get("User"))).test(lambda name: not name)
    if (bare & ~steps).any():
        steps[bare] |= pd.Index(ids[bare]).isin(ids[~bare])
    rows.drop(steps, "steps of jobs")
    ids = ids[rows.kept]
    rows.compact()
    _check_one_cluster(rows, found.get("Cluster"))
    return rows, ids


def _check_one_cluster(rows: Rows, column: int | None) -> None:
    clusters = rows.texts(column)
    used = np.bincount(clusters.codes % len(clusters.values), minlength=len(clusters.values))
    names = {name for name, count in zip(clusters.values, used, strict=True) if name and count}
    if len(names) > 1:
        raise InputError(
            f"{rows.name} holds jobs of the clusters {', '.join(sorted(names))}; "
            "export one at a time with sacct --clusters=NAME"
        )


def _read_times(
    rows: Rows, found: Mapping[str, int], day_first: bool | None
) -> tuple[Numbers, Numbers, Numbers]:
    """When each job became eligible and started, and how long it ran."""
    columns = [(found.get(name), 1.0) for name in ["Eligible", "Submit", "Start", "End"]]
    eligible, submit, start, end = read_times(rows, columns, day_first)
    run_time = read_durations(rows, found.get("Elapsed"), slurm=True)
    if "Start" not in found:
        start = end - run_time
    elif "Elapsed" not in found:
        run_time = end - start
    submit = _first(eligible, submit)
    if (submit[rows.kept] < 100_000).any():
        raise InputError(f"{rows.name} has a spreadsheet's day numbers; save them as dates")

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
    rows.drop(np.isnan(run_time), "still running")
    rows.reject(run_time < 0, "ends before it starts")
    if running := np.count_nonzero(rows.kept & _in_state(states, "running", "suspended")):
        rows.notes.append(f"{running:,} jobs were still running, and count with their time so far.")
    # A requeued job, or a change of the clocks, can put the start first.
    return np.minimum(submit, start), start, run_time


def _in_state(states: Coded[str], *names: str) -> Mask:
    return states.test(lambda state: state.lower().startswith(names))


def _is_unplaced(hostlist: str) -> bool:
    return is_absent(hostlist) or hostlist.lower() == "none assigned"


def _read_hosts(rows: Rows, column: int | None) -> Coded[list[str]]:
    hosts: Coded[list[str]] = rows.parsed(column, expand_hostlist, [])
    rows.reject(~hosts.test(bool), "no NodeList")
    return hosts


def _read_members(
    rows: Rows, found: Mapping[str, int], hosts: Coded[list[str]] | None, allocated: Coded[Tres]
) -> Numbers:
    if hosts is None and "NNodes" not in found and "NodeList" in found:
        hosts = _read_hosts(rows, found["NodeList"])
    if hosts is not None:
        return np.maximum(hosts.numbers(len), 1)
    # A waiting job may ask for a range of nodes, such as 2-4.
    counts = rows.numbers(found.get("NNodes"), lambda text: parse_count(text.partition("-")[0]))
    return np.fmax(_first(allocated.numbers(lambda tres: tres.nodes), counts).round(), 1)


def _read_resources(
    rows: Rows,
    found: Mapping[str, int],
    members: Numbers,
    allocated: Coded[Tres],
    requested: Coded[Tres],
) -> dict[str, Numbers]:
    """What each member holds: an equal part of what was allocated, or else of what was asked."""
    per_node = rows.parsed(found.get("GRES"), parse_gres, Tres())

    def amounts(lists: Coded[Tres], name: str) -> Numbers:
        return lists.numbers(lambda tres: tres.amounts.get(name, np.nan))

    cpus = rows.numbers(found.get("NCPUS"), parse_count) * 1000
    cpus = _first(amounts(allocated, "cpu"), cpus, amounts(requested, "cpu"))
    asked = rows.parsed(found.get("ReqMem"), parse_memory, (np.nan, ""))
    times = np.select(
        [asked.test(lambda memory: memory[1] == "c"), asked.test(lambda memory: memory[1] == "n")],
        [cpus / 1000, members],
        default=1,
    )
    memory = asked.numbers(lambda memory: memory[0]) * times
    totals = {
        "cpu": cpus,
        "memory": _first(amounts(allocated, "memory"), memory, amounts(requested, "memory")),
    }
    lists = (*allocated.values, *requested.values, *per_node.values)
    for name in sorted({name for tres in lists for name in tres.amounts} - totals.keys()):
        given = amounts(per_node, name) * members
        totals[name] = _first(amounts(allocated, name), amounts(requested, name), given)

    # Rounding down lets a job that filled its nodes fit them again, but GPUs are whole.
    return {
        name: np.ceil(total / members / 1000) * 1000 if name == "gpu" else np.floor(total / members)
        for name, total in totals.items()
        if name == "cpu" or (total[rows.kept] > 0).any()
    }


def _first(*choices: Numbers) -> Numbers:
    """For each row, the first choice that is known."""
    result = choices[0]
    for choice in choices[1:]:
        if (unknown := np.isnan(result)).any():
            result = np.where(unknown, choice, result)
    return result


def _repeats(ids: np.ndarray, start: Numbers, kept: Mask) -> Mask:
    """Exports of adjoining periods both list a job that spans them; the later knows more."""
    repeats = np.zeros(len(ids), np.bool_)
    suspects = np.flatnonzero(kept & pd.Series(start).duplicated(keep=False).to_numpy())
    runs = pd.DataFrame({"job": pd.Series(ids[suspects], dtype=object), "start": start[suspects]})
    repeats[suspects] = runs.duplicated(keep="last")
    return repeats
