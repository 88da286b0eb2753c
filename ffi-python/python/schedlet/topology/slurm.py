"""Slurm's topology.conf, as a tree of switches or as blocks."""

import re
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from schedlet.cluster.arguments import texts
from schedlet.errors import InputError, did_you_mean
from schedlet.readers.hostlist import NODES_MAX, expand_hostlist
from schedlet.readers.slurm_conf import conf_lines, setting_pairs
from schedlet.readers.source import File, Text, open_text
from schedlet.topology.layout import Layout

_KEYS = ("SwitchName", "Switches", "Nodes", "LinkSpeed", "BlockName", "BlockSizes")
_Paths = dict[str, tuple[str, ...]]


class _Entry(NamedTuple):
    """A switch or a block."""

    place: str
    name: str
    nodes: list[str]
    switches: list[str]


def read_topology_conf(file: File, *, levels: Iterable[str] | None = None) -> Layout:
    """The layout in a topology.conf. `levels` names its levels, from the widest.

    Otherwise a tree has ..., "switch2", "switch1" and "leaf". Blocks have the level "block", and
    above it one such as "block32" for each larger size.
    """
    return topology_conf(open_text(file), levels)


def topology_conf(text: Text, levels: Iterable[str] | None = None) -> Layout:
    switches, blocks, sizes = _entries(text)
    if bool(switches) == bool(blocks):
        fault = (
            "both switches and blocks; keep one kind" if blocks else "no SwitchName or BlockName"
        )
        raise InputError(f"{text.name} has {fault}")
    paths = _tree_paths(switches) if switches else _block_paths(blocks, sizes)
    if not paths:
        raise InputError(f"{text.name} lists no nodes")
    depth = len(next(iter(paths.values())))
    usual = [f"switch{height}" for height in range(depth - 1, 0, -1)] + ["leaf"]
    if blocks:
        usual = [f"block{size}" for size in sizes[:0:-1]] + ["block"]
    names = tuple(usual) if levels is None else texts("a level", levels)
    if len(set(names)) != depth or len(names) != depth:
        raise InputError(f"{text.name} has {depth} levels, so give as many names, not {names}")
    labels = {node: dict(zip(names, path, strict=True)) for node, path in paths.items()}
    if blocks:
        return Layout(names, labels, "block", sizes)
    tops = {path[0] for path in paths.values()}
    return Layout(names, labels, "tree", required=names[0] if len(tops) > 1 else None)


def _entries(text: Text) -> tuple[dict[str, _Entry], dict[str, _Entry], tuple[int, ...]]:
    """The switches, the blocks and the blocks' sizes."""
    found: dict[str, dict[str, _Entry]] = {"switchname": {}, "blockname": {}}
    sizes, listed = tuple[int, ...](), 0
    missing: list[str] = []
    for place, line in conf_lines(text, missing=missing):
        try:
            settings = _settings(re.sub(r",\s+(?![^\s=]+\s*=)", ",", line))
            if "blocksizes" in settings:
                sizes = _block_sizes(settings["blocksizes"])
            for kind in found.keys() & settings.keys():
                nodes, switches = (
                    expand_hostlist(settings.get(it, "")) for it in ("nodes", "switches")
                )
                if (name := settings[kind]) in found[kind]:
                    raise InputError(f"{name} is described twice")
                if not name or (kind == "switchname" and bool(nodes) == bool(switches)):
                    raise InputError("it needs a name, and a switch either Nodes or Switches")
                if (listed := listed + len(nodes) + len(switches)) > 2 * NODES_MAX:
                    raise InputError(f"there are more than {NODES_MAX:,} nodes")
                found[kind][name] = _Entry(place, name, nodes, switches)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    if missing:
        raise InputError(f"{text.name} includes {missing[0]}, which is not beside it")
    return found["switchname"], found["blockname"], sizes


def _settings(line: str) -> dict[str, str]:
    pairs = setting_pairs(line)
    if re.match(r"\s*(?:ring|torus)", line, re.I):
        raise InputError("rings and toruses are not supported, only trees and blocks")
    if re.match(r"\s*(?:---|- topology:)", line):
        raise InputError(
            "topology.yaml is not read; give the same tree or blocks as a topology.conf"
        )
    for key, _ in pairs:
        if key.lower() not in map(str.lower, _KEYS):
            raise InputError(f"{key} is no key of topology.conf.{did_you_mean(key, _KEYS)}")
    settings = {key.lower(): value for key, value in pairs}
    words = re.sub(r'"[^"]*"', "_", re.sub(r"\s*=\s*(?![^\s=]+=)", "=", line)).split()
    if len(words) != len(settings) or (
        words and not settings.keys() & {"switchname", "blockname", "blocksizes"}
    ):
        raise InputError(
            f"{line.strip()[:80]!r} is not a line such as 'SwitchName=s1 Nodes=n[1-8]'"
        )
    return settings


def _block_sizes(text: str) -> tuple[int, ...]:
    if re.fullmatch(r"[1-9]\d{0,8}(?:,[1-9]\d{0,8})*", text):
        sizes = sorted({*map(int, text.split(","))})
        if all(larger % smaller == 0 for smaller, larger in pairwise(sizes)):
            return tuple(sizes)
    raise InputError(f"BlockSizes must be numbers that each divide the next, not {text!r}")


def _block_paths(blocks: dict[str, _Entry], sizes: tuple[int, ...]) -> _Paths:
    paths: _Paths = {}
    for index, block in enumerate(blocks.values()):
        wider = [f"{size}:{index * sizes[0] // size}" for size in sizes[:0:-1]]
        for node in block.nodes:
            if node in paths:
                raise InputError(f"{block.place}: {node} is in block {paths[node][-1]} too")
            paths[node] = (*wider, block.name)
    return paths


def _tree_paths(switches: dict[str, _Entry]) -> _Paths:
    """A short path repeats its top switch."""
    leaves, parents = _parents(switches)
    routes = {}
    for leaf in set(leaves.values()):
        route = [leaf]
        while route[0] in parents:
            route.insert(0, parents[route[0]])
        routes[leaf] = route
    depth = max(map(len, routes.values()))
    padded = {leaf: (*it[:1] * (depth - len(it)), *it) for leaf, it in routes.items()}
    nodes = (node for switch in switches.values() for node in switch.nodes)
    return {node: padded[leaves[node]] for node in nodes}


def _parents(switches: dict[str, _Entry]) -> tuple[dict[str, str], dict[str, str]]:
    """The switch above each node, and above each switch.

    Switches with the same children, such as the spines of a fat tree, count as one.
    """
    leaves: dict[str, str] = {}
    parents: dict[str, str] = {}
    by_children: dict[tuple[bool, frozenset[str]], str] = {}
    standing_for: dict[str, str] = {}
    for place, name, nodes, below in _from_leaves_up(switches):
        children = nodes or [standing_for[it] for it in below]
        standing_for[name] = by_children.setdefault((bool(nodes), frozenset(children)), name)
        for child in children if standing_for[name] == name else ():
            if (other := (leaves if nodes else parents).setdefault(child, name)) != name:
                raise InputError(
                    f"{place}: {child} is under both {other} and {name}, whose other children "
                    "differ; keep it under the nearer one"
                )
    return leaves, parents


def _from_leaves_up(switches: dict[str, _Entry]) -> list[_Entry]:
    for switch in switches.values():
        for name in switch.switches:
            if name not in switches:
                raise InputError(f"{switch.place}: no SwitchName line describes {name!r}")
    sorter, ordered = TopologicalSorter({it.name: it.switches for it in switches.values()}), []
    try:
        sorter.prepare()
    except CycleError as error:
        looped = switches[error.args[1][0]]
        raise InputError(f"{looped.place}: {looped.name} is beneath itself") from None
    positions = {name: position for position, name in enumerate(switches)}
    while ready := sorter.get_ready():
        ordered += sorted(ready, key=positions.__getitem__)
        sorter.done(*ready)
    return [switches[name] for name in ordered]
