"""Recognises the output of `sacct`, and reads its rows that are jobs."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.rows import Rows
from schedlet.readers.spill import BAR, FreeText
from schedlet.readers.table import Kind, Table, key

COMMAND = (
    "SLURM_TIME_FORMAT=%s sacct --allusers --allocations --duplicates --noconvert --parsable2 "
    "--starttime=now-30days --format=JobID,User,Account,Partition,QOS,Priority,Reservation,Submit,"
    "Eligible,Start,End,Elapsed,Timelimit,State,NNodes,NCPUS,ReqMem,ReqTRES,AllocTRES,NodeList,"
    "Constraints"
)
DATES = ("Submit", "Eligible", "Start", "End")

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
        [*DATES, "State", "Account", "Partition", "QOS", "Priority", "Constraints"],
        ["ReqMem", "ReqTRES", "AllocTRES", "NodeList", "Cluster"],
    ]
    for name in group
}
_FREE_TEXT = {"jobname", "submitline", "constraints", "workdir", "extra", "wckey"} | {
    f"{whose}comment" for whose in ("", "admin", "system")
}
_SHAPES = {
    name: re.compile(shape)
    for names, shape in {
        "jobid jobidraw": r"\d[\w.+\[\],%:-]*",
        "constraints": rf"(?:[\w.:=/+*&,()\[\]-]+(?:{BAR}[\w.:=/+*&,()\[\]-]+)*)?",
        "state": r"[A-Z_]+(?: by \S+)?",
        "submit eligible start end": r"Unknown|None|\d{4}\S*\d(?: [\d:]+)?",
        "elapsed suspended exitcode": r"[\d-]+:[\d:]+|INVALID",
        "elapsedraw ncpus alloccpus nnodes priority uid": r"[\d.K-]*",
        "timelimit timelimitraw": r"[\d:-]*|UNLIMITED|Partition_Limit|INVALID",
        "reqtres alloctres": r"(?:\S+=\S+)?",
        "user account partition qos": r"\S*",
    }.items()
    for name in names.split()
}
# What SLURM_TIME_FORMAT=relative makes of a time within a year of today.
_RELATIVE = re.compile(r"(?:(?:[a-z]{3,6}|\d\d? [a-z]{3}) )?\d\d:\d\d(?::\d\d)?", re.I)
_ONLY_SLURM = {"jobidraw", "reqmem", "reqtres", "alloctres", "reqcpus", "alloccpus"}
KEYS = _FREE_TEXT.union(*_SPELLINGS.values()) - {"extra"}


def is_sacct(table: Table) -> bool:
    keys = set(map(key, table.titles))
    # Other systems' tables have a job_id or a req_mem too, but not in Slurm's one word.
    words = {title.lower() for title in table.titles} | (keys & {"alloctres", "reqtres"})
    ordinary = {"cpu", "cpus", "cores", "runtime", "duration"}
    return not keys & ordinary and bool(
        words & _ONLY_SLURM or ("jobid" in words and words & {"ncpus", "nnodes", "elapsed"})
    )


def find_columns(table: Table) -> dict[str, int]:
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
    dates = (cell for name in DATES if name in found for cell in table.sampled(found[name]))
    if relative := next(filter(_RELATIVE.fullmatch, dates), None):
        raise InputError(
            f"{table.name} has times without their date, such as {relative!r}, as "
            f"SLURM_TIME_FORMAT=relative writes them. Export it with: {COMMAND}"
        )
    return found


def without_fallbacks(table: Table, found: dict[str, int]) -> dict[str, int]:
    """Without the columns that AllocTRES replaces, if the first rows have it. That saves time."""
    lists = table.sampled(found["AllocTRES"]) if "AllocTRES" in found else []
    if 2 * sum("node=" in text for text in lists) <= len(table.sample):
        return found
    return {name: it for name, it in found.items() if name not in ("NCPUS", "NNodes", "ReqMem")}


def read_allocations(table: Table, found: Mapping[str, int]) -> tuple[Rows, np.ndarray]:
    """The rows that are jobs rather than their steps, and their ids."""
    kinds = dict.fromkeys(found.values(), Kind.LABEL)
    for name, column in found.items():
        if name in DATES:
            kinds[column] = table.time_kind(column)
        elif name == "Elapsed" and all(it.count(":") == 2 for it in table.sampled(column)):
            kinds[column] = Kind.CLOCK
        elif name in ("Elapsed", "Priority"):
            kinds[column] = table.kind(column, otherwise=Kind.TEXT)
        elif name == "JobID":
            kinds[column] = table.name_kind(column)
        elif name == "NodeList":
            kinds[column] = Kind.TEXT
    keys = list(enumerate(map(key, table.titles)))
    free_text = FreeText(
        [column for column, name in keys if name in _FREE_TEXT],
        {column: _SHAPES[name] for column, name in keys if name in _SHAPES},
    )
    rows = table.read(kinds, strict=False, short_rows=False, free_text=free_text)

    ids = rows.cells(found["JobID"])
    steps = np.zeros(len(ids), np.bool_)
    if "." in "".join(ids.tolist()):
        steps = np.array(["." in job for job in ids.tolist()], np.bool_)
    if steps.all() and all(job.endswith(".0") for job in ids.tolist()):
        # There are no steps without jobs: these ids were saved as floats.
        ids, steps = np.array([job.removesuffix(".0") for job in ids.tolist()], object), ~steps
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
