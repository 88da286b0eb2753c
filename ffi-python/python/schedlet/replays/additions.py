"""The nodes that a scenario adds to those that there are."""

import re
from collections.abc import Mapping
from itertools import count as numbers
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from schedlet.cluster.arguments import count, named
from schedlet.errors import InputError, did_you_mean
from schedlet.readers import Log, Source, read_nodes, resource_columns
from schedlet.readers.fitting import count_processors
from schedlet.readers.log import format_amount

Additions = int | Mapping[str, int] | Source
"""A number, a text such as "25%", a number for each node or partition to copy, or a table."""

_PERCENT = re.compile(r"\s*\+?(\d{1,4}(?:\.\d+)?) *%\s*")
_ADDED_MAX = 1_000_000


def with_added(log: Log, nodes: pd.DataFrame, given: Additions) -> tuple[pd.DataFrame, str]:
    """The larger table, and a note that says what is new. A pooled log's nodes grow instead."""
    if isinstance(given, str) and given.strip().isdecimal():
        given = int(given)
    if log.is_pooled:
        more = _more_processors(log, nodes, given)
        return nodes.assign(cpu=nodes["cpu"] + more), f"Added {int(more.sum()):,} processors."
    added = _added_nodes(log, nodes, given)
    totals = {name: sum(added[name].tolist()) for name in resource_columns(added)}
    amounts = ", ".join(f"{name} {format_amount(name, it)}" for name, it in totals.items() if it)
    partitions = ", ".join(sorted(set().union(*added["partitions"])))
    note = f"Added {len(added):,} node{'s' * (len(added) != 1)}"
    note += f", with {amounts} in all" * bool(amounts) + f", to {partitions}" * bool(partitions)
    joined = pd.concat([nodes, added], ignore_index=True)
    for name in set(nodes).symmetric_difference(added):
        is_amount = name in (*resource_columns(nodes), *totals)
        joined[name] = joined[name].fillna(0 if is_amount else "")
    return joined, f"{note}."


def _part(given: object) -> float | None:
    match = _PERCENT.fullmatch(given) if isinstance(given, str) else None
    return float(match[1]) / 100 if match else None


def _count(number: Any) -> int:
    return count("the number of nodes to add", number, 0, _ADDED_MAX)


def _added_nodes(log: Log, nodes: pd.DataFrame, given: Additions) -> pd.DataFrame:
    if (part := _part(given)) is not None:
        # Evenly spaced among like nodes, they keep the cluster's mix.
        order, size = np.argsort(_kinds(nodes), kind="stable"), _count(round(part * len(nodes)))
        rows = order[((np.arange(size) + 0.5) * len(nodes) / max(size, 1)).astype(int)]
    elif isinstance(given, Mapping):
        models = named("node", given).items()
        rows = np.array(
            [row for like, it in models for row in [_model(nodes, like)] * _count(it)], int
        )
    elif isinstance(given, Integral | float):
        rows = np.full(_count(given), _commonest(nodes))
    else:
        return _listed_nodes(log, nodes, given)
    taken = set(nodes["node"])
    names = (name for it in numbers(1) if (name := f"added-{it}") not in taken)
    return nodes.take(rows).assign(node=[*islice(names, len(rows))])


def _listed_nodes(log: Log, nodes: pd.DataFrame, source: Any) -> pd.DataFrame:
    added = read_nodes(source)
    for name in added["node"][added["node"].isin(nodes["node"])]:
        raise InputError(f"the node {name!r} cannot be added: the cluster has it already")
    for name in log.resources:
        if name in nodes and name not in added and nodes[name].all():
            raise InputError(f"the nodes to add list no {name!r}, which all the others have")
    every = tuple(sorted(set().union(*nodes["partitions"])))
    return added.assign(partitions=added["partitions"].map(lambda own: own or every))


def _more_processors(log: Log, pools: pd.DataFrame, given: Any) -> Any:
    sizes = pools["cpu"].to_numpy()
    if isinstance(given, Mapping):
        more = np.zeros(len(pools))
        for name, number in named("pool", given).items():
            more[_model(pools, name)] += _count(number)
        return more
    if (part := _part(given)) is not None:
        total = round(part * sizes.sum())
    elif isinstance(given, Integral | float):
        total = _count(given)
    else:
        total = count_processors(read_nodes(given))
    return np.diff((np.cumsum(sizes) * total / sizes.sum()).round(), prepend=0)


def _kinds(nodes: pd.DataFrame) -> Any:
    """A number for each node, which like nodes share. Larger nodes have higher ones."""
    return nodes.groupby([*resource_columns(nodes), "model", "partitions"]).ngroup().to_numpy()


def _commonest(nodes: pd.DataFrame) -> int:
    kinds = _kinds(nodes)
    return int(np.lexsort([kinds, np.bincount(kinds)[kinds]])[-1])


def _model(nodes: pd.DataFrame, name: str) -> int:
    """The row of the node of that name, or of the commonest sort in that partition."""
    if (is_named := (nodes["node"] == name).to_numpy()).any():
        return int(is_named.argmax())
    if len(rows := np.flatnonzero([name in own for own in nodes["partitions"]])):
        return int(rows[_commonest(nodes.iloc[rows])])
    known = [*nodes["node"], *set().union(*nodes["partitions"])]
    raise InputError(f"there is no node or partition {name!r} to copy.{did_you_mean(name, known)}")
