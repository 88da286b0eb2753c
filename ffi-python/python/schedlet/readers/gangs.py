"""Works out how gangs were divided among their nodes, of which accounting gives only the sum."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from schedlet.readers.assembly import with_labels
from schedlet.readers.parts import PARTS, even_shares, format_parts
from schedlet.readers.rows import Integers
from schedlet.readers.timeline import Timeline


class Division(NamedTuple):
    """One resource's whole amounts: what each seat surely held, and its even share."""

    least: Integers
    shares: Integers


def divide_evenly(
    timeline: Timeline, jobs: pd.DataFrame, names: tuple[str, ...]
) -> dict[str, Division]:
    seats = np.flatnonzero((jobs["members"].to_numpy() > 1)[timeline.job])
    gang = timeline.job[seats]
    members, cores = (jobs[name].to_numpy()[gang] for name in ("members", "cpu"))
    ranks = np.arange(len(gang)) - gang.searchsorted(gang)
    divisions = {}
    for name in names:
        amounts = jobs[name].to_numpy()
        least = amounts.astype(np.int64)[timeline.job]
        each, spare = even_shares(name, amounts[gang] * members.astype(float), members)
        shares = least.copy()
        shares[seats] = each + (ranks < spare)
        # A member has a core, and memory goes by the node or by the core.
        least[seats] = (
            each // np.maximum(cores, 1) if name == "memory" else np.minimum(each, name == "cpu")
        )
        divisions[name] = Division(least, shares)
    return divisions


def with_settled_parts(
    jobs: pd.DataFrame,
    timeline: Timeline,
    divisions: Mapping[str, Division],
    sizes: Mapping[str, Integers],
) -> pd.DataFrame:
    """The jobs, with gangs divided so that the logged schedule fits nodes of these sizes."""
    settled = {name: timeline.seats.settle(*it, sizes[name]) for name, it in divisions.items()}
    is_moved = np.logical_or.reduce([settled[name] != it.shares for name, it in divisions.items()])
    if not len(gangs := np.unique(timeline.job[is_moved])):
        return jobs
    bounds = (timeline.job.searchsorted(it).tolist() for it in (gangs, gangs + 1))
    texts = [
        format_parts({name: shares[seats].tolist() for name, shares in settled.items()})
        for seats in map(slice, *bounds)
    ]
    return with_labels(jobs, PARTS, gangs, texts)
