"""Estimates a cluster from where its jobs ran.

A node gets the most of each resource that was ever in use on it at once, and every partition
whose jobs it ran. So the logged schedule itself is valid on the estimate.
"""

from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from schedlet.readers.log import node_table, resource_columns
from schedlet.readers.rows import Coded, Integers


def estimate_nodes(
    jobs: pd.DataFrame, hosts: Coded[list[str]], models: pd.Categorical
) -> pd.DataFrame:
    """The nodes, by name, given the hosts of each job and the GPU models that it got."""
    lengths = np.array([len(names) for names in hosts.values])
    listed = np.array(list(chain.from_iterable(hosts.values)), object)
    listed_node, names = pd.factorize(listed, sort=True)

    # One pair for each member of each job.
    members = lengths[hosts.codes]
    job = np.repeat(np.arange(len(jobs)), members)
    offsets = (np.cumsum(lengths) - lengths)[hosts.codes] - (np.cumsum(members) - members)
    node = listed_node[np.arange(len(job)) + offsets[job]]

    partitions = _labels_seen(pd.Categorical(jobs["partition"]), ",", job, node)
    node_models = _labels_seen(models, "|", job, node)
    every = range(len(names))
    texts: dict[str, list[Any]] = {
        "partitions": [tuple(sorted(partitions[index])) for index in every],
        "model": ["|".join(sorted(node_models[index])) for index in every],
    }
    nodes = node_table(names.tolist(), peak_use(jobs, job, node, len(names)), texts)
    if "gpu" in nodes:
        nodes["gpu"] = -(-nodes["gpu"] // 1000) * 1000
    # A name may be listed only by rows that were dropped.
    return nodes[np.bincount(node, minlength=len(names)) > 0].reset_index(drop=True)


def peak_use(jobs: pd.DataFrame, job: Integers, node: Integers, nodes: int) -> dict[str, Integers]:
    """For each resource, the most in use at once on each node. `job[i]` ran on `node[i]`."""
    start = jobs["submit"].to_numpy() + jobs["logged_wait"].to_numpy().astype(np.int64)
    start -= start.min()
    end = start + jobs["run_time"].to_numpy()
    # Events sort by node and time. In a tie, the lowest bit puts ends before starts.
    span = 2 * int(end.max()) + 2
    base = node * span
    events = np.concatenate([base + 2 * start[job] + 1, base + 2 * end[job]])
    order = np.argsort(events)
    event_job = np.concatenate([job, job])[order]
    sign = (order < len(job)).astype(np.int8) * 2 - 1
    instant = (start == end)[job]
    counts = 2 * np.bincount(node, minlength=nodes)
    used = counts > 0
    firsts = (np.cumsum(counts) - counts)[used]

    peaks = {}
    for name in resource_columns(jobs):
        amounts = jobs[name].to_numpy()
        # Each node's changes add up to zero, so one running sum serves them all.
        changes = amounts[event_job]
        changes *= sign
        in_use = np.cumsum(changes, out=changes)
        peaks[name] = np.zeros(nodes, np.int64)
        peaks[name][used] = np.maximum.reduceat(in_use, firsts)
        # A job that ended in the second it started is in no sum, and must fit too.
        np.maximum.at(peaks[name], node[instant], amounts[job[instant]])
    return peaks


def _labels_seen(
    labels: pd.Categorical, separator: str, job: Integers, node: Integers
) -> dict[int, set[str]]:
    kinds = labels.categories.tolist()
    seen: dict[int, set[str]] = defaultdict(set)
    if any(kinds):
        for pair in pd.unique(node * len(kinds) + labels.codes[job]).tolist():
            index, kind = divmod(pair, len(kinds))
            seen[index].update(filter(None, kinds[kind].split(separator)))
    return seen
