"""A log's jobs after pandas has had them: joined to others, cut down, or saved and read back."""

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.cells import plain_column
from schedlet.readers.log import LABEL_COLUMNS, OPTIONAL_LABELS, TIME_COLUMNS, resource_columns
from schedlet.readers.rows import Coded, cell_text

_DEFAULTS = {"members": 1, "priority": 0, "preemptible": False, "one_per_node": True}


def with_usual_columns(jobs: pd.DataFrame) -> pd.DataFrame:
    """The same rows and index, with the columns and types that the readers give."""
    columns = {} if "job" in jobs else {"job": pd.Series(np.arange(len(jobs)), jobs.index)}
    jobs = jobs.assign(**columns)
    for name in resource_columns(jobs):
        if name in OPTIONAL_LABELS and jobs[name].isna().all():
            jobs = jobs.drop(columns=name)
        elif jobs[name].dtype not in (np.int64, np.float64) or jobs[name].hasnans:
            columns[name] = plain_column(jobs[name]).astype(float).fillna(0)
    optional = [name for name in OPTIONAL_LABELS if name in jobs and jobs[name].dtype.kind == "O"]
    for name in (*LABEL_COLUMNS, *optional):
        cells = jobs.get(name, pd.Series("", jobs.index))
        if cells.dtype != "category" or cells.hasnans:
            codes, values = pd.factorize(cells)
            labels = Coded(codes, [*map(cell_text, values.tolist()), ""]).labels()
            columns[name] = pd.Series(labels.remove_unused_categories(), jobs.index)
    for name, default in _DEFAULTS.items():
        if name in jobs and jobs[name].hasnans:
            columns[name] = jobs[name].astype(float).fillna(float(default)).astype(type(default))
        elif name not in jobs and not isinstance(default, bool):
            columns[name] = pd.Series(default, jobs.index)
    for name in TIME_COLUMNS:
        cells = jobs.get(name, pd.Series(np.nan, jobs.index))
        if name == "time_limit" and cells.hasnans:
            cells = cells.fillna(jobs["run_time"].clip(lower=1))
        if cells.dtype.kind not in "iuf" or cells.hasnans:
            raise InputError(f"each job needs its {name} in seconds; see read_log")
        if name not in jobs or jobs[name].dtype != np.int64:
            columns[name] = cells.round().astype(np.int64)
    return jobs.assign(**columns)
