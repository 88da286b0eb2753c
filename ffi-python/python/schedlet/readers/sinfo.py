"""Slurm's table of nodes, as `sinfo --Node` prints it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.hostlist import expand_hostlist
from schedlet.readers.log import node_table
from schedlet.readers.rows import Coded, is_absent
from schedlet.readers.slurm_values import Tres, parse_count, parse_gres, parse_memory
from schedlet.readers.table import Kind, Table, key

COMMAND = 'sinfo --Node --format="%N|%P|%c|%m|%G|%f"'

_SPELLINGS = {
    "NODELIST": ["nodelist", "hostnames"],
    "CPUS": ["cpus", "cpusaiot"],
    "MEMORY": ["memory"],
    "PARTITION": ["partition"],
    "GRES": ["gres"],
    "FEATURES": ["availfeatures", "features", "activefeatures", "availfe"],
    "NODES": ["nodes"],
    "REASON": ["reason"],
}
KEYS = set().union(*_SPELLINGS.values())


@dataclass
class _Node:
    amounts: dict[str, float]
    model: str
    features: tuple[str, ...]
    partitions: list[str] = field(default_factory=list)


def is_sinfo(table: Table) -> bool:
    return not set(map(key, table.titles)).isdisjoint(_SPELLINGS["NODELIST"])


def sinfo_nodes(table: Table) -> pd.DataFrame:
    """A row for each node, with all its partitions. A node that is down today still counts."""
    keys = [key(title) for title in table.titles]
    found = {
        name: keys.index(spelling)
        for name, spellings in _SPELLINGS.items()
        for spelling in reversed(spellings)
        if spelling in keys
    }
    if missing := [name for name in ["NODELIST", "CPUS"] if name not in found]:
        raise InputError(
            f"{table.name} lacks the columns {', '.join(missing)}. Export them with: {COMMAND}"
        )
    free_text = [found.pop("REASON")] if "REASON" in found else []
    rows = table.read(dict.fromkeys(found.values(), Kind.LABEL), strict=True, free_text=free_text)

    hosts: Coded[list[str]] = rows.parsed(found["NODELIST"], expand_hostlist, [])
    cpus = rows.numbers(found["CPUS"], lambda text: parse_count(_exact(text).rpartition("/")[2]))
    if keys[found["CPUS"]] == "cpusaiot":
        cpus = cpus / np.maximum(hosts.numbers(len), 1)
    rows.reject(np.isnan(cpus), "no count of CPUs")
    memory = rows.numbers(found.get("MEMORY"), lambda text: parse_memory(_exact(text))[0])
    gres = rows.parsed(found.get("GRES"), parse_gres, Tres())
    partitions: Coded[tuple[str, ...]] = rows.parsed(found.get("PARTITION"), _names, ())
    features: Coded[tuple[str, ...]] = rows.parsed(found.get("FEATURES"), _names, ())

    nodes: dict[str, _Node] = {}
    for row in range(len(rows)):
        devices = gres.values[gres.codes[row]]
        amounts = {"cpu": cpus[row] * 1000, "memory": memory[row]} | devices.amounts
        model = "|".join(sorted(devices.models))
        for name in hosts.values[hosts.codes[row]]:
            node = nodes.setdefault(
                name, _Node(amounts, model, features.values[features.codes[row]])
            )
            node.partitions += partitions.values[partitions.codes[row]]
    if not nodes:
        raise InputError(f"{table.name} holds no nodes")
    names = dict.fromkeys(name for node in nodes.values() for name in node.amounts)
    if "MEMORY" not in found:
        del names["memory"]
    return node_table(
        list(nodes),
        {name: [node.amounts.get(name, 0) for node in nodes.values()] for name in names},
        {
            "partitions": [tuple(sorted(set(node.partitions))) for node in nodes.values()],
            "model": [node.model for node in nodes.values()],
            "features": [node.features for node in nodes.values()],
        },
    )


def _exact(text: str) -> str:
    if text.endswith("+"):
        raise InputError(f"{text!r} stands for nodes of several sizes; export with: {COMMAND}")
    return text


def _names(text: str) -> tuple[str, ...]:
    """A star marks the default partition."""
    return tuple(name.strip(" *") for name in text.split(",") if not is_absent(name))
