"""What follows from where an accounting log's jobs ran: the gangs' parts, and the nodes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from schedlet.quantities import AMOUNT_MAX
from schedlet.readers.assembly import with_sizes_named_alike
from schedlet.readers.estimate import estimate_nodes
from schedlet.readers.gangs import Division, divide_evenly, with_settled_parts
from schedlet.readers.log import Log
from schedlet.readers.rows import Coded, Integers, Mask
from schedlet.readers.timeline import Timeline

# A node or two may have had more memory then than now.
_OVERFILLED_PART_MAX = 0.02


class Placements(NamedTuple):
    """For each job: its nodes, its GPUs by model, and whether it is unknown what ran beside it."""

    hosts: Coded[list[str]]
    models: Coded[dict[str, int]]
    alone: Mask


def with_placements(log: Log, placements: Placements, nodes: pd.DataFrame | None) -> Log:
    """Divides the gangs so that they fit these nodes, or else nodes that it estimates."""
    jobs = log.jobs
    if nodes is not None:
        jobs, nodes = with_sizes_named_alike(jobs, nodes)
        log = replace(log, jobs=jobs)
    timeline = Timeline.of(jobs, placements.hosts, placements.alone)
    if not len(timeline.job):
        return log
    divisions = divide_evenly(timeline, jobs, log.resources)
    if nodes is None:
        sizes = {name: timeline.seats.estimate(*it) for name, it in divisions.items()}
        nodes = estimate_nodes(jobs, timeline, sizes, placements.models)
        log = replace(log, nodes=nodes, nodes_source="estimated from NodeList")
    else:
        # What the table does not list sets no limit.
        listed = nodes.set_index("node").reindex(index=timeline.names, columns=list(divisions))
        sizes = {name: listed[name].fillna(AMOUNT_MAX).to_numpy(np.int64) for name in divisions}
        if "memory" in sizes and _memory_is_unscheduled(timeline, divisions, sizes):
            note = "Jobs ran together in more memory than their nodes have, so it is not counted."
            jobs, log = jobs.drop(columns="memory"), replace(log, notes=(*log.notes, note))
            del divisions["memory"]
    return replace(log, jobs=with_settled_parts(jobs, timeline, divisions, sizes))


def _memory_is_unscheduled(
    timeline: Timeline, divisions: dict[str, Division], sizes: dict[str, Integers]
) -> bool:
    """Whether jobs often started on a node that had the cores for them, but not the memory."""
    cores, memory = (
        timeline.seats.on_arrival(divisions[name].least) > sizes[name][timeline.node]
        for name in ("cpu", "memory")
    )
    nodes = len(np.unique(timeline.node[memory & ~cores]))
    return bool(
        (memory & ~cores).mean() > _OVERFILLED_PART_MAX and 4 * nodes >= len(timeline.names)
    )
