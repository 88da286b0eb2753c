"""Describes the nodes of a cluster by the jobs that ran on them."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from schedlet.readers.assembly import node_table
from schedlet.readers.constraints import choices
from schedlet.readers.models import format_models
from schedlet.readers.rows import Coded, Integers
from schedlet.readers.timeline import Timeline


def estimate_nodes(
    jobs: pd.DataFrame,
    timeline: Timeline,
    sizes: dict[str, Integers],
    models: Coded[dict[str, int]],
) -> pd.DataFrame:
    """The table of nodes, given their sizes and the GPUs of each model that each job got."""
    partitions = _seen(timeline, _coded(jobs, "partition"))
    constraints = _seen(timeline, _coded(jobs, "constraints"))
    counts = _model_counts(jobs, timeline, models)
    if "gpu" in sizes:
        sizes = sizes | {"gpu": np.maximum(sizes["gpu"], [sum(it.values()) for it in counts])}
    texts: dict[str, list[Any]] = {
        "partitions": [tuple(sorted({*",".join(seen).split(",")} - {""})) for seen in partitions],
        "model": list(map(format_models, counts)),
        "features": list(map(_features, constraints)),
    }
    # A name may be listed only by rows that were dropped.
    is_used = np.bincount(timeline.node, minlength=len(timeline.names)) > 0
    return node_table(timeline.names, sizes, texts)[is_used].reset_index(drop=True)


def _coded(jobs: pd.DataFrame, name: str) -> Coded[str]:
    if name not in jobs:
        return Coded(np.zeros(len(jobs), np.intp), [""])
    return Coded.of(pd.Categorical(jobs[name]))


def _seen(timeline: Timeline, labels: Coded[Any]) -> list[list[Any]]:
    """For each node, the labels of its jobs that are not empty."""
    seen: list[list[Any]] = [[] for _ in timeline.names]
    count = len(labels.values)
    if any(labels.values):
        seats = np.flatnonzero(labels.test(bool)[timeline.job])
        pairs = timeline.node[seats] * count + labels.codes[timeline.job[seats]] % count
        for pair in np.sort(pd.unique(pairs)).tolist():
            seen[pair // count].append(labels.values[pair % count])
    return seen


def _features(constraints: list[str]) -> tuple[str, ...]:
    """What the node must have had. Of a choice that nothing else settles, it gets the first."""
    features: set[str] = set()
    for ways in sorted(map(choices, constraints), key=len):
        features |= min(ways, key=lambda way: len(way - features))
    return tuple(sorted(features))


def _model_counts(
    jobs: pd.DataFrame, timeline: Timeline, models: Coded[dict[str, int]]
) -> list[dict[str, int]]:
    """For each node, the fewest GPUs that it has of each model; 0 if it has one model."""
    is_gang = jobs["members"].to_numpy() > 1
    # A gang that got several models does not say which node had which.
    codes = np.where(is_gang & models.test(lambda got: len(got) > 1), -1, models.codes)
    seen = _seen(timeline, Coded(codes, [*models.values[:-1], {}]))
    counts = [dict.fromkeys((name for got in node for name in got), 0) for node in seen]
    mixed = defaultdict(list)
    for node, named in enumerate(counts):
        for model in named if len(named) > 1 else ():
            mixed[model].append(node)
    for model, nodes in mixed.items():
        held = np.array([got.get(model, 0) for got in models.values])[models.codes] * ~is_gang
        peaks = timeline.seats.peaks(held[timeline.job])
        for node in nodes:
            counts[node][model] = max(int(peaks[node]), 1)
    return counts
