"""How much of the cluster a replay used within the log's own span."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.readers.span import own_span

if TYPE_CHECKING:
    from schedlet.replays.stage import Stage


def log_span(stage: "Stage", stints: pd.DataFrame) -> tuple[int, int]:
    """In the log's seconds. Where the log has no waits, the replay says when jobs ended."""
    submit = stage.jobs["submit"].to_numpy()
    if "logged_wait" in stage.jobs:
        waits = np.nan_to_num(stage.jobs["logged_wait"].to_numpy(np.float64)).astype(np.int64)
        return own_span(submit, submit + waits + stage.jobs["run_time"].to_numpy())
    end = submit.copy()
    np.maximum.at(end, stints["row"].to_numpy(), stints["end"].to_numpy())
    return own_span(submit, end)


def is_cut_short(stints: pd.DataFrame) -> NDArray[np.bool_]:
    """A run is lost with all of its stints, so each goes by the next that is not a resize."""
    fates = stints["ended_by"]
    if (is_resized := fates == "resized").any():
        fates = fates.mask(is_resized).groupby(stints["row"]).bfill()
    return (~fates.isin(["finished", "checkpointed"])).to_numpy(np.bool_)


def use_by_queue(stage: "Stage", stints: pd.DataFrame, span: tuple[int, int]) -> pd.DataFrame:
    """For each queue and each resource of the nodes, the part that these stints held."""
    row, start, end, members = (stints[it].to_numpy() for it in ("row", "start", "end", "members"))
    weights = (end.clip(*span) - start.clip(*span)) / max(span[1] - span[0], 1) * members
    queues, parts = stage.queue_indexes[row], {}
    for name, resource in stage.cluster.resources.items():
        if resource.kind in ("amount", "device"):
            is_held = name in stage.log.resources and resource.capacity > 0
            amounts = stage.jobs[name].to_numpy()[row] / resource.capacity if is_held else 0
            parts[name] = np.bincount(queues, weights * amounts, len(stage.queues))
    return pd.DataFrame(parts, dtype=float)
