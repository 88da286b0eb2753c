"""The cluster that a log is replayed on."""

from dataclasses import replace
from itertools import islice
from os import PathLike

import pandas as pd

from schedlet.cluster.cluster import Cluster
from schedlet.cluster.partitions import Partitions
from schedlet.cluster.tables import GPU, node_specs, nodes_of
from schedlet.errors import InputError
from schedlet.readers import Log, Source
from schedlet.readers.edited import with_usual_columns
from schedlet.readers.fitting import on_other_nodes
from schedlet.readers.formats import open_nodes
from schedlet.readers.licenses import most_in_use
from schedlet.replays.additions import Additions, with_added


def in_order(log: Log) -> Log:
    """With the readers' columns and types, and in order of arrival."""
    if "submit" not in log.jobs or log.jobs.empty:
        raise InputError("a replay needs jobs with their times; see read_log")
    jobs = with_usual_columns(log.jobs)
    is_sorted = jobs["submit"].is_monotonic_increasing
    return replace(log, jobs=jobs if is_sorted else jobs.sort_values("submit", kind="stable"))


def on_hardware(
    log: Log, given: Cluster | Source | None, added: Additions | None = None
) -> tuple[Log, Cluster]:
    """The log as fitted to these nodes, or else to its own, and a cluster of them without jobs."""
    log, cluster = _on_given(log, given)
    return (log, cluster) if added is None else enlarged(log, cluster, added)


def enlarged(log: Log, cluster: Cluster, added: Additions) -> tuple[Log, Cluster]:
    """The jobs keep the shapes that they had, so that only the hardware differs."""
    assert log.nodes is not None
    nodes, note = with_added(log, log.nodes, added)
    if log.is_pooled:
        for name, size in zip(cluster.nodes, nodes["cpu"].tolist(), strict=True):
            cluster.update_node(name, cpu=size)
    for spec in islice(node_specs(nodes), len(log.nodes), None):
        cluster._put_node(spec, False)
    return replace(log, nodes=nodes, notes=(*log.notes, note)), cluster


def _on_given(log: Log, given: Cluster | Source | None) -> tuple[Log, Cluster]:
    if isinstance(given, Cluster):
        nodes = nodes_of(given)
        log = on_other_nodes(log, nodes, "given", "the cluster")
        return with_pools(log, _copy_for(given, nodes, log))
    if given is None and log.nodes is None:
        raise InputError(
            "this log does not say what it ran on: give its nodes too, with --nodes or `nodes`, "
            "or Slurm's exports as the site"
        )
    if given is None:
        assert log.nodes is not None
        own = open_nodes(log.nodes, ()).table
        log = on_other_nodes(log, own, log.nodes_source, "the log's table of nodes")
    else:
        opened = open_nodes(given, log.node_columns)
        name = str(given) if isinstance(given, str | PathLike) else "the scenario's table of nodes"
        log = replace(log, licenses={**log.licenses, **opened.licenses})
        log = on_other_nodes(log, opened.table, opened.source, name)
    assert log.nodes is not None
    return with_pools(log, Cluster.from_nodes(log.nodes))


def _copy_for(original: Cluster, nodes: pd.DataFrame, log: Log) -> Cluster:
    """A copy without jobs, whose `nodes` are changed as the log's table was."""
    cluster = original.copy()
    for job in cluster.jobs:
        cluster.release(job)
    assert log.nodes is not None
    if len(log.nodes) != len(nodes):
        for name in cluster.nodes:
            cluster.remove_node(name)
        cluster.add_node(log.nodes["node"].item(), cpu=log.nodes["cpu"].item())
        return cluster
    groups = map(Partitions(log.nodes["partitions"]).groups, log.nodes["partitions"])
    for name, old, new in zip(cluster.nodes, nodes["partitions"], groups, strict=True):
        if old != new:
            cluster.update_node(name, groups=new)
    return cluster


def with_pools(log: Log, cluster: Cluster) -> tuple[Log, Cluster]:
    """Declares the GPUs and the licences that the jobs ask for and the cluster lacks."""
    # The nodes' column may hold only zeros, and such jobs are then refused like any other.
    if GPU in log.resources and GPU not in cluster.resources:
        cluster.add_device_type(GPU)
    estimated, known = [], {name.lower(): count for name, count in log.licenses.items()}
    for name, most in most_in_use(log.jobs).items():
        if name not in cluster.resources:
            cluster.set_pool(name, known.get(name, most))
            # Licences limit what runs, but are no part of a queue's share of the machine.
            cluster.update_resource(name, multiplier=0)
            estimated += [f"{name} {most:,}"] * (name not in known)
    if estimated:
        note = f"The licences are the most that were in use at once: {', '.join(estimated)}."
        log = replace(log, notes=(*log.notes, note))
    return log, cluster
