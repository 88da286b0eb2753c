"""The Standard Workload Format of the Parallel Workloads Archive."""

import re

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.estimate import peak_use
from schedlet.readers.log import Log, job_table, node_table
from schedlet.readers.rows import Rows
from schedlet.readers.source import Text
from schedlet.readers.table import read_csv
from schedlet.readers.times import SECONDS_MAX

_FIELDS = 18
# Job, submit, wait, run time, allocated and requested processors, requested time, user; and the
# last field, which shows that a row is whole.
_WANTED = [0, 1, 2, 3, 4, 7, 8, 11, _FIELDS - 1]
_HEADER_BYTES_MAX = 1 << 17
_FIRST_ROW = re.compile(rb"^[ \t]*\d+([ \t,;])[ \t]*(?:-?[\d.]+[ \t,;]+){16}-?[\d.]+", re.M)
_COMMENT = re.compile(rb'^[ \t"]*;.*', re.M)


def is_swf(text: Text) -> bool:
    """A table of 18 numbers is a log if only comments, or nothing, could be its header."""
    row = _FIRST_ROW.search(text.data, 0, _HEADER_BYTES_MAX)
    if row is None:
        return re.match(rb"\s*; *\w+:", text.data) is not None
    above = text.data[: row.start()]
    return ".swf" in text.name.lower() or not above.strip() or bool(_COMMENT.search(above))


def swf_log(text: Text, processors: int | None) -> Log:
    """Reads and cleans a log. `processors` replaces the header's count."""
    header, rows = _read_rows(text)
    job, submit, wait, run_time, allocated, requested, limit = (
        rows.frame[field].to_numpy(np.float64) for field in _WANTED[:7]
    )
    source = "given"
    if processors is None:
        processors, source = _header_processors(header), "log header"

    if processors is not None:
        rows.drop(np.maximum(allocated, requested) > processors, "more processors than the machine")
    rows.drop(run_time <= 0, "no run time")
    if (limit[rows.kept] > 0).any():
        rows.drop(limit <= 0, "no requested time")
        if overran := np.count_nonzero(rows.kept & (run_time > limit)):
            rows.notes.append(f"{overran:,} jobs ran past their requested time, and are cut to it.")
        run_time = np.minimum(run_time, limit)
    rows.drop(submit < 0, "negative submit time")
    size = np.where(requested > 0, requested, allocated)
    rows.drop(size <= 0, "no processors")

    order = np.flatnonzero(rows.kept)
    order = order[np.argsort(job[order], kind="stable")]
    order = order[np.argsort(submit[order], kind="stable")]
    columns = {
        "job": job.astype(np.int64),
        "submit": submit,
        "run_time": np.ceil(run_time),
        "time_limit": np.ceil(limit),
        "logged_wait": np.where(wait >= 0, wait, np.nan),
        "user": rows.texts(11).labels(lambda user: "" if user == "-1" else user),
    }
    jobs = job_table(rows, columns, {"cpu": size * 1000}, order)
    if processors is None:
        processors, source = _processors_used(jobs), "estimated from the jobs"
    nodes = pool(processors)
    return Log(jobs, nodes, dict(rows.dropped), tuple(rows.notes), source, is_pooled=True)


def pool(processors: int) -> pd.DataFrame:
    """The one node of a log in this format."""
    return node_table(["processors"], {"cpu": [processors * 1000]}, {})


def _read_rows(text: Text) -> tuple[bytes, Rows]:
    first = _FIRST_ROW.search(text.data, 0, _HEADER_BYTES_MAX)
    if first is None:
        raise InputError(f"{text.name} has no row of the Standard Workload Format's 18 numbers")
    # Damaged rows above the first whole one are still rows, and must be counted.
    start = re.search(rb"^[ \t]*\d+[ \t,;]+-?\d", text.data, re.M) or first
    header, body = text.data[: start.start()], text.data[start.start() :]
    if b";" in body:
        body = _COMMENT.sub(b"", body)
    if first[1] in b",;":
        body = body.replace(first[1], b" ")
    names = [str(field) for field in range(_FIELDS)]
    frame = read_csv(
        text.name,
        " ".join(names).encode() + b"\n" + body,
        sep=r"\s+",
        usecols=_WANTED,
        skip_blank_lines=False,
        quoting=3,
    ).set_axis(_WANTED, axis="columns")
    frame.index += header.count(b"\n") + 1
    rows = Rows(text.name, names, frame, "line", strict=False)
    rows.remove_filler()

    bad = np.zeros(len(rows), np.bool_)
    numbers = {field: pd.to_numeric(rows.frame[field], errors="coerce") for field in _WANTED}
    for values in numbers.values():
        bad |= ~(np.abs(values.to_numpy()) <= SECONDS_MAX)
    rows.frame = pd.DataFrame(numbers, copy=False)
    rows.reject(bad, "not a row of 18 numbers")
    rows.compact()
    return header, rows


def _header_processors(header: bytes) -> int | None:
    for field in (b"MaxProcs", b"MaxNodes"):
        if found := re.search(
            rb'^[ \t"]*;\s*' + field + rb"\W*:\s*([1-9]\d{0,11})\b", header, re.M | re.I
        ):
            return int(found[1])
    return None


def _processors_used(jobs: pd.DataFrame) -> int:
    """The most processors that were in use at once, or failing logged waits, by one job."""
    most = int(jobs["cpu"].max())
    if "logged_wait" in jobs:
        known = jobs[jobs["logged_wait"].notna()]
        every = np.arange(len(known))
        most = max(most, int(peak_use(known, every, np.zeros_like(every), 1)["cpu"][0]))
    return most // 1000
