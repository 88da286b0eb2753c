"""The Standard Workload Format of the Parallel Workloads Archive."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.assembly import job_table, node_table
from schedlet.readers.durations import SECONDS_MAX
from schedlet.readers.log import Log
from schedlet.readers.rows import Numbers, Rows
from schedlet.readers.source import Text
from schedlet.readers.table import read_csv
from schedlet.readers.timeline import peak_use

_FIELDS = 18
# Job, submit, wait, run time, allocated and requested processors, requested time, user,
# partition; and the last field, which shows that a row is whole.
_WANTED = [0, 1, 2, 3, 4, 7, 8, 11, 15, _FIELDS - 1]
_STATUS = 10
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
    header, rows = _read_rows(text, _WANTED)
    job, submit, wait, run_time, allocated, requested, limit = (
        rows.frame[field].to_numpy(np.float64) for field in _WANTED[:7]
    )
    if (job[1:] <= job[:-1]).any() and not pd.Index(rows.frame[0]).is_unique:
        run_time = _join_parts(text, rows, run_time)
    source, size, logged = "given", np.where(requested > 0, requested, allocated), run_time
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
    rows.drop(size <= 0, "no processors")

    order = None
    if (job[1:] < job[:-1]).any() or (submit[1:] < submit[:-1]).any():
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
    jobs = job_table(rows, columns, {"cpu": size}, order)
    if processors is None:
        processors, source = _processors_used(jobs), "estimated from the jobs"
    work = rows.dropped_work(logged, {"cpu": size})
    cut = np.flatnonzero(rows.kept & (logged > run_time))
    if len(cut):
        seconds = (logged[cut] - run_time[cut]) @ size[cut]
        work["past the requested time"] = {"cpu": float(seconds) / 3600}
    kept = np.flatnonzero(rows.kept) if order is None else order
    real_use = {
        **{name: jobs[name].copy() for name in ("job", "cpu", "run_time")},
        "real_cpu": np.where(allocated > 0, allocated, size)[kept],
        "real_run_time": np.ceil(logged[kept]).astype(np.int64),
        "partition": rows.frame[15].to_numpy()[kept].astype(np.int64),
    }
    more = {"real_use": pd.DataFrame(real_use, copy=False), **_header_dates(header)}
    log = Log.of_rows(rows, jobs, work, is_pooled=True, **more)
    return replace(log, nodes=pool(processors), nodes_source=source)


def pool(processors: int) -> pd.DataFrame:
    """The one node of a log in this format."""
    return node_table(["processors"], {"cpu": [processors]}, {})


def _join_parts(text: Text, rows: Rows, run_time: Numbers) -> Numbers:
    """Run times. A preempted job has a row for each part, and may have one for the whole."""
    status = _read_rows(text, [_STATUS, *_WANTED])[1].frame[_STATUS].reindex(rows.frame.index)
    is_part, job = status.between(2, 4).to_numpy(), rows.frame[0]
    rows.drop_repeats(is_part & job.isin(job[~is_part]).to_numpy(), "parts of jobs")
    parts = np.flatnonzero(is_part & rows.kept)
    by_job = pd.Series(run_time[parts].clip(0)).groupby(job.to_numpy()[parts])
    joined, later = run_time.copy(), np.zeros(len(rows), np.bool_)
    joined[parts], later[parts] = by_job.transform("sum"), by_job.cumcount() > 0
    rows.drop_repeats(later, "parts of jobs")
    return joined


def _read_rows(text: Text, fields: list[int]) -> tuple[bytes, Rows]:
    first = _FIRST_ROW.search(text.data, 0, _HEADER_BYTES_MAX)
    if first is None:
        raise InputError(f"{text.name} has no row of the Standard Workload Format's 18 numbers")
    # Damaged rows above the first whole one are still rows, and must be counted.
    start = re.search(rb"^[ \t]*\d+[ \t,;]+-?\d", text.data, re.M) or first
    header, data = text.data[: start.start()], text.data
    above, names = header.count(b"\n"), [str(field) for field in range(_FIELDS)]
    skipped: int | None = above
    if start.start() < first.start() or first[1] in b",;" or data.find(b";", len(header)) >= 0:
        body = _COMMENT.sub(b"", data[len(header) :]).replace(first[1], b" ")
        # pandas takes the number of fields from the first line that it reads.
        data, skipped = " ".join(names).encode() + b"\n" + body, None
    frame = read_csv(
        text.name,
        # pandas splits at spaces alone a third faster than at any white space.
        data.replace(b"\t", b" "),
        sep=" ",
        skipinitialspace=True,
        skiprows=skipped,
        header=0 if skipped is None else None,
        usecols=fields,
        skip_blank_lines=False,
        quoting=3,
    ).set_axis(sorted(fields), axis="columns")
    frame.index += above + 1
    rows = Rows(text.name, names, frame, "line", strict=False)
    rows.remove_filler()

    bad = np.zeros(len(rows), np.bool_)
    numbers = {field: pd.to_numeric(rows.frame[field], errors="coerce") for field in fields}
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


def _header_dates(header: bytes) -> dict[str, Any]:
    """The keywords of a `Log`."""
    dates: dict[str, Any] = {}
    if epoch := re.search(rb'^[ \t"]*;\s*UnixStartTime\W*:\s*(\d{1,10})\b', header, re.M | re.I):
        dates["epoch"] = int(epoch[1])
    if zone := re.search(rb'^[ \t"]*;\s*TimeZoneString\W*:\s*(\w[\w/+-]*)', header, re.M | re.I):
        with suppress(ValueError, OSError, ZoneInfoNotFoundError):
            dates["timezone"] = ZoneInfo(zone[1].decode()).key
    return dates


def _processors_used(jobs: pd.DataFrame) -> int:
    """The most processors that were in use at once, or failing logged waits, by one job."""
    sizes = np.ceil(jobs["cpu"].to_numpy()).astype(np.int64)
    return peak_use(jobs, sizes) if "logged_wait" in jobs else int(sizes.max())
