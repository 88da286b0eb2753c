"""What an SWF log's jobs really held, where its cleaning goes by what they asked for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from schedlet.readers import Log
from schedlet.readers.assembly import node_table


def _own_rows(log: Log) -> pd.DataFrame | None:
    """Those of `real_use`, for the jobs that the log has now."""
    if log.real_use is None or not log.is_pooled:
        return None
    if np.array_equal(log.real_use["job"], log.jobs["job"]):
        return log.real_use
    return log.real_use.drop_duplicates("job").set_index("job").reindex(log.jobs["job"].to_numpy())


def with_real_use(log: Log) -> Log:
    """A figure that was edited after the log was read stays as it is."""
    if (real := _own_rows(log)) is None:
        return log
    columns = {}
    for name in ("cpu", "run_time"):
        now = log.jobs[name].to_numpy()
        is_as_read = now == real[name].to_numpy()
        columns[name] = np.where(is_as_read, real[f"real_{name}"], now).astype(now.dtype)
    return replace(log, jobs=log.jobs.assign(**columns))


def pool_nodes(pools: Mapping[str, int]) -> pd.DataFrame:
    return node_table([*pools], {"cpu": [*pools.values()]}, {"partitions": [(it,) for it in pools]})


def with_partitions(log: Log) -> Log:
    if (real := _own_rows(log)) is None:
        return log
    codes, numbers = pd.factorize(real["partition"].fillna(-1).astype(np.int64), sort=True)
    names = pd.Categorical.from_codes(codes, pd.Index([*map(str, numbers)]))
    return replace(log, jobs=log.jobs.assign(partition=names))
