"""Plain tables of nodes, with a column for each resource. Alibaba's lists are such."""

from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.amounts import (
    amount_kinds,
    column_of,
    holds_amounts,
    is_total,
    read_integers,
    read_resources,
    split_names,
)
from schedlet.readers.assembly import node_table
from schedlet.readers.columns import missing_columns
from schedlet.readers.headings import NODE_ROLES, read_headings
from schedlet.readers.hostlist import NODES_MAX
from schedlet.readers.marks import read_with_numbers
from schedlet.readers.rows import is_absent
from schedlet.readers.table import Kind, Table


def node_list(table: Table) -> pd.DataFrame:
    """Every row in file order. A further column is a resource if it holds amounts, else text."""
    headings = read_headings(table, NODE_ROLES)
    others = [name for name in headings if name not in NODE_ROLES]
    resources = [name for name in others if holds_amounts(table, headings[name])]
    if not resources:
        raise missing_columns(table, headings, ["cpu"])
    numbers = amount_kinds(table, headings, resources + ["count"] * ("count" in headings))
    kinds = {heading.column: Kind.LABEL for heading in headings.values()} | numbers
    rows = read_with_numbers(table, kinds, numbers, strict=True)
    for column in {min(kinds), column_of(headings, "node")}:
        rows.drop(rows.texts(column).test(is_total), "totals")
    rows.compact()
    if not len(rows):
        raise InputError(f"{table.name} holds no nodes")
    amounts = read_resources(rows, headings, resources)
    if "gpu" in amounts:
        rows.reject(amounts["gpu"] % 1 > 0, "a node's GPUs must be a whole number")

    def each(name: str, tidy: Any = str) -> list[Any]:
        texts = rows.texts(column_of(headings, name))
        values = list(map(tidy, texts.values))
        return [values[code] for code in texts.codes.tolist()]

    names = each("node") if "node" in headings else [str(row) for row in range(len(rows))]
    rows.reject(np.array([not name for name in names]), "the node has no name")
    texts = {name: each(name) for name in others if name not in resources}
    texts["model"] = each("model", lambda model: "" if is_absent(model) else model)
    texts |= {name: each(name, split_names) for name in ["partitions", "features"]}
    nodes = node_table(names, amounts, texts)
    rows.reject(
        nodes["node"].duplicated().to_numpy(),
        "repeated node",
        lambda row: f"the node {names[row]!r} is listed twice",
    )
    if "count" not in headings:
        return nodes
    given = read_integers(rows, headings["count"], least=0)
    counts = np.nan_to_num(given, nan=1).astype(np.int64)
    if not 0 < counts.sum() <= NODES_MAX:
        raise InputError(f"{table.name} counts {counts.sum():,} nodes, not 1 to {NODES_MAX:,}")
    nodes = nodes.loc[nodes.index.repeat(counts)]
    numbered = nodes["node"] + "-" + (nodes.groupby(level=0).cumcount() + 1).astype(str)
    # A row without a count is one node, and keeps its name.
    numbered = numbered.where(~np.isnan(given).repeat(counts), nodes["node"])
    return nodes.assign(node=numbered).reset_index(drop=True)
