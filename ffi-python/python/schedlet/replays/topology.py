"""A replay's network: the nodes' places in it, and the domains that gangs spanned."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from schedlet.cluster.requests import AnyRequest, Gang
from schedlet.errors import InputError
from schedlet.readers.rows import Integers, Mask
from schedlet.readers.source import File, open_text
from schedlet.topology.kubernetes import kubernetes
from schedlet.topology.layout import Layout
from schedlet.topology.slurm import topology_conf

if TYPE_CHECKING:
    from schedlet.replays.scenario import Scenario
    from schedlet.replays.setting import Setting
    from schedlet.replays.stage import Stage

SPANNED = "_spanned"


def layout_of(given: Layout | File | None) -> Layout | None:
    if given is None or isinstance(given, Layout):
        return given
    text = open_text(given)
    return kubernetes(text) if text.data.lstrip()[:1] in b"{[" else topology_conf(text)


def with_layouts(scenarios: Mapping[str, "Scenario"]) -> dict[str, "Scenario"]:
    """Reads each file once, and here, since another machine may run the scenario."""
    given = {id(it.topology): it.topology for it in scenarios.values()}
    read = {key: layout_of(it) for key, it in given.items()}
    return {name: replace(it, topology=read[id(it.topology)]) for name, it in scenarios.items()}


def lay_out(setting: "Setting") -> str | None:
    """Gives the cluster the scenario's levels, and returns the one that gangs must require."""
    cluster, layout = setting.cluster, layout_of(setting.scenario.topology)
    if layout is None:
        return None
    if not layout.levels:
        raise InputError("the topology has no levels: name its labels in read_kubernetes(levels=)")
    paths = {node: layout.path(str(node)) for node in cluster.nodes}
    outside = [node for node, path in paths.items() if path is None]
    if len(outside) == len(paths):
        own = (
            "the log's processors are one pool"
            if setting.log.is_pooled
            else f"one is {outside[0]!r}"
        )
        raise InputError(
            f"the topology has none of the replay's nodes: {own}, and it has such as "
            f"{layout.nodes[0]!r}. It needs a log of jobs on nodes, and those nodes by name"
        )
    cluster.set_levels(layout.levels)
    for node, path in paths.items():
        labels = dict(cluster._node_spec(node).labels)
        others = {label: it for label, it in labels.items() if label not in layout.levels}
        cluster.update_node(
            node, labels=others | dict(zip(layout.levels, path or (), strict=False))
        )
    if outside:
        fate = "takes no gang" if layout.required else "counts as a domain of its own"
        setting.notes.append(
            f"The topology lacks {len(outside):,} of the nodes, such as {outside[0]}; each {fate}."
        )
    return layout.required


def confined(request: AnyRequest, level: str | None) -> AnyRequest:
    """A log's request, kept within one domain of a level."""
    if level is None or not isinstance(request, Gang):
        return request
    return Gang(*request.members, one_per_node=request.one_per_node, required=level)


def slowdown_of(setting: "Setting") -> float:
    given: Any = setting.scenario.slowdown
    if given is None:
        return 1.0
    if not isinstance(given, Real) or not 1 <= float(given) < inf:
        raise InputError(f"slowdown must be a factor from 1 up, as 1.1 is for 10%, not {given!r}")
    if not setting.cluster.levels:
        raise InputError("slowdown needs a topology, which says what the domains are")
    return float(given)


def domain_table(
    starts: Integers, levels: tuple[str, ...], arrivals: Integers, finished: Mask
) -> pd.DataFrame:
    """`starts` has a gang's arrival and its counts for each time that one started."""
    rows = starts.reshape(-1, 1 + len(levels))[::-1]
    gangs, last = np.unique(rows[:, 0], return_index=True)
    counts = np.ones((len(arrivals), len(levels)), np.int64)
    counts[gangs] = rows[last, 1:]
    columns = (pd.arrays.IntegerArray(column[arrivals], ~finished) for column in counts.T)
    return pd.DataFrame(dict(zip(levels, columns, strict=True)), index=range(len(arrivals)))


def mean_spans(domains: pd.DataFrame, stage: "Stage") -> dict[str, float]:
    """Over the gangs that finished."""
    is_gang = np.take([isinstance(it.request, Gang) for it in stage.kinds], stage.kind_indexes)
    means = domains[is_gang].astype(float).mean()
    return {f"{level}{SPANNED}": float(mean) for level, mean in means.items()}
