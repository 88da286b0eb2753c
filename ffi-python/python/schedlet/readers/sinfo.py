"""Slurm's table of nodes, as `sinfo --Node` prints it."""

import re

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.hostlist import expand_hostlist
from schedlet.readers.rows import Coded
from schedlet.readers.slurm_nodes import SlurmNode, slurm_node_table, split_names
from schedlet.readers.slurm_values import Tres, parse_count, parse_gres, parse_memory
from schedlet.readers.source import Text
from schedlet.readers.spill import FreeText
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
_FORMAT_WIDTH = 20
_LONG_FEATURES_WIDTH = 8


def is_sinfo(table: Table) -> bool:
    return not set(map(key, table.titles)).isdisjoint(_SPELLINGS["NODELIST"])


def sinfo_nodes(table: Table) -> pd.DataFrame:
    """A row for each node, with all its partitions."""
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
    if keys[found.get("FEATURES", 0)] == "availfe" and any(
        len(cell) >= _LONG_FEATURES_WIDTH for cell in table.sampled(found["FEATURES"])
    ):
        # --long cuts them short, and half a list would keep jobs from nodes that suit them.
        del found["FEATURES"]
    free_text = FreeText([found.pop("REASON")]) if "REASON" in found else None
    rows = table.read(dict.fromkeys(found.values(), Kind.LABEL), strict=True, free_text=free_text)

    hosts: Coded[list[str]] = rows.parsed(found["NODELIST"], expand_hostlist, [])
    cpus = rows.numbers(found["CPUS"], lambda text: parse_count(_exact(text).rpartition("/")[2]))
    if keys[found["CPUS"]] == "cpusaiot":
        cpus = cpus / np.maximum(hosts.numbers(len), 1)
    rows.reject(np.isnan(cpus), "no count of CPUs")
    memory = rows.numbers(found.get("MEMORY"), lambda text: parse_memory(_exact(text))[0])
    gres = rows.parsed(found.get("GRES"), parse_gres, Tres())
    partitions: Coded[tuple[str, ...]] = rows.parsed(found.get("PARTITION"), split_names, ())
    features: Coded[tuple[str, ...]] = rows.parsed(found.get("FEATURES"), split_names, ())

    nodes: dict[str, SlurmNode] = {}
    for row in range(len(rows)):
        described = gres.values[gres.codes[row]], features.values[features.codes[row]]
        for name in hosts.values[hosts.codes[row]]:
            node = nodes.setdefault(name, SlurmNode(cpus[row], memory[row], *described))
            node.partitions.update(partitions.values[partitions.codes[row]])
    return slurm_node_table(table.name, nodes)


def refuse_cut_cells(text: Text, table: Table) -> None:
    """`sinfo --Format` pads each cell to its column's width, and silently cuts a longer one."""
    header, *lines = text.data.decode().split("\n")[table.header_line - 1 :]
    titles = list(re.finditer(r"\S+ *", header))
    is_usual = all(title.start() % _FORMAT_WIDTH == 0 for title in titles)
    if len(titles) != len(table.headers) or not (is_usual or header.endswith("  ")):
        return
    for title in [it for it in titles if key(it[0]) in KEYS - {"reason"}]:
        start = title.start()
        end = title.end() if title[0].endswith(" ") else start + _FORMAT_WIDTH
        for number, line in enumerate(lines, start=table.header_line + 1):
            fills = len(cell := line[start:end]) == end - start and " " not in cell
            if fills and (title is not titles[-1] or len(line) == end):
                raise InputError(
                    f"{text.name}, line {number}: {cell!r} fills its column of {len(cell)} "
                    f"characters, so sinfo may have cut it short. Export with: {COMMAND}"
                )


def _exact(text: str) -> str:
    if text.endswith("+"):
        raise InputError(f"{text!r} stands for nodes of several sizes; export with: {COMMAND}")
    return text
