"""A plain table's times, with the jobs that reach past the log's edges cut to it."""

import numpy as np

from schedlet.readers.amounts import Headings, column_of
from schedlet.readers.durations import SECONDS_PER, read_durations
from schedlet.readers.log import NEVER_STARTED
from schedlet.readers.rows import Mask, Numbers, Rows, first_known
from schedlet.readers.times import Clock, Times, read_times

_RUNNING = ("r", "running", "run", "active", "started", "suspended")


def read_job_times(
    rows: Rows, headings: Headings, clock: Clock
) -> tuple[dict[str, Numbers], Numbers]:
    """`submit`, `run_time`, `time_limit` and `logged_wait`; and the logged starts."""

    def durations(name: str) -> Numbers:
        unit = headings[name].unit if name in headings else ""
        return read_durations(rows, column_of(headings, name), SECONDS_PER.get(unit, 1))

    columns = {
        it: (headings[it].column, headings[it].unit) for it in Times._fields if it in headings
    }
    run_time = durations("run_time")
    times = read_times(rows, columns, run_time, clock)
    limit, wait = durations("time_limit"), durations("logged_wait")
    submit, start = times.submit, times.start
    if "start" not in headings:
        start = first_known(submit + wait, times.end - run_time)
    run_time = first_known(run_time, times.end - start)
    if np.isnan(submit).any() or np.isnan(run_time).any():
        submit, start, run_time = _cut_to_edges(
            rows, headings, times._replace(start=start), run_time
        )
    rows.reject(np.isnan(submit), "no submit time")
    if "start" in headings:
        rows.drop(np.isnan(start), NEVER_STARTED)
        rows.reject(start < submit, "starts before it is submitted")
    rows.drop(np.isnan(run_time), "no run time")
    rows.reject(run_time < 0, "ends before it starts")
    if headings.keys() & {"start", "end"}:
        # Of a job that came before the log began, the wait is unknown.
        wait = first_known(wait, (start - times.submit).clip(0))
    return {"submit": submit, "run_time": run_time, "time_limit": limit, "logged_wait": wait}, start


def _cut_to_edges(
    rows: Rows, headings: Headings, times: Times, run_time: Numbers
) -> tuple[Numbers, Numbers, Numbers]:
    """A trace leaves empty the times that lie before its start or after its end."""
    submit, start, end, _ = times
    first = np.fmin.reduce(
        first_known(submit, start, end - run_time, end)[rows.kept], initial=np.inf
    )
    if not np.isfinite(first):
        return submit, start, run_time
    states = rows.texts(column_of(headings, "state"))
    is_running = states.test(lambda state: state.lower() in _RUNNING)
    may_run = is_running | (states.test(lambda state: not state) & ("end" in headings))
    is_open: Mask = may_run & np.isnan(end) & np.isnan(run_time)
    came_before = np.isnan(submit) & ~(np.isnan(start) & np.isnan(end))
    # A row with no times at all ran throughout, if the log has others that cross an edge.
    if (rows.kept & (came_before | (is_open & ~np.isnan(start)))).any():
        came_before |= np.isnan(submit) & is_open
    last = times.latest(run_time, rows.kept)
    start = np.where(
        came_before, first_known(start, end - run_time, np.full(len(rows), first)), start
    )
    submit = np.where(came_before, start, submit)
    began = (
        start if "start" in headings else first_known(start, np.where(is_running, submit, np.nan))
    )
    run_time = first_known(run_time, np.where(is_open, last, end) - began)
    for cut, edge in [(came_before, "there at its start"), (is_open, "running at its end")]:
        if count := np.count_nonzero(cut & rows.kept & (run_time >= 0)):
            rows.notes.append(f"{count:,} jobs are cut to the log, since they were {edge}.")
    return submit, start, run_time
