"""Nodes as `NodeName=... Key=value`, from slurm.conf or from `scontrol show node`."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.hostlist import NODES_MAX, expand_hostlist
from schedlet.readers.licenses import parse_licenses
from schedlet.readers.rows import is_absent
from schedlet.readers.slurm_nodes import SlurmNode, slurm_node_table, split_names
from schedlet.readers.slurm_values import parse_count, parse_gres, parse_memory
from schedlet.readers.source import Text, open_text

Settings = dict[str, str]

_PAIR = re.compile(r'(?<!\S)(\w+) *=(?: (?=[^\s=]+(?!\S)))?(?:"([^"]*)"|(\S*))')
_SYNONYMS = {
    "procs": "cpus",
    "cputot": "cpus",
    "feature": "features",
    "availablefeatures": "features",
}


def is_slurm_conf(text: Text) -> bool:
    return (
        re.search(rb"(?im)^[ \t]*(?:NodeName|ClusterName|SlurmctldHost) *=", text.data) is not None
    )


def configured_nodes(text: Text) -> tuple[pd.DataFrame, dict[str, int], str]:
    """The nodes, the site's licences if the file has them, and which kind of file it is."""
    site = _Site()
    for place, settings in node_settings(text):
        try:
            site.take(place, settings)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    site.fill_partitions()
    source = "scontrol" if _is_listing(text) else "slurm.conf"
    return slurm_node_table(text.name, site.nodes), site.licenses, source


def node_settings(text: Text) -> Iterator[tuple[str, Settings]]:
    """The place of each record, and its settings by their names in lower case."""
    for place, line in _listing_lines(text) if _is_listing(text) else conf_lines(text):
        settings: Settings = {}
        for name, value in setting_pairs(line):
            settings.setdefault(_SYNONYMS.get(name.lower(), name.lower()), value)
        yield place, settings


def _is_listing(text: Text) -> bool:
    return b"CPUTot=" in text.data


def setting_pairs(line: str) -> list[tuple[str, str]]:
    return [(name, quoted or bare) for name, quoted, bare in _PAIR.findall(line)]


def _listing_lines(text: Text) -> Iterator[tuple[str, str]]:
    """Each node's lines as one."""
    line = 1
    for record in re.split(r"(?m)^(?=[ \t]*NodeName=)", text.data.decode()):
        yield f"{text.name}, line {line}", record
        line += record.count("\n")


def conf_lines(
    text: Text, included: set[Path] | None = None, missing: list[str] | None = None
) -> Iterator[tuple[str, str]]:
    """Without comments, with continued lines joined, and with the files that it includes.

    Those that cannot be found are added to `missing`.
    """
    begun, included = "", set() if included is None else included
    for number, raw in enumerate([*text.data.decode().split("\n"), ""], start=1):
        line, place = begun + re.split(r"(?<!\\)#", raw)[0].rstrip(), f"{text.name}, line {number}"
        begun = line[:-1] if line.endswith("\\") else ""
        if include := re.fullmatch(r"\s*include\s+(\S+)", line, re.I):
            # The folder may have been copied from the cluster.
            folder, path = Path(text.name).parent, Path(include[1])
            found = [it for it in (folder / path.name, folder / path) if it.is_file()]
            if found and (path := found[0].resolve()) not in included:
                included.add(path)
                yield from conf_lines(open_text(path), included, missing)
            elif not found and re.search(r"node|part", path.name, re.I):
                raise InputError(f"{place}: it includes {path.name}, which is not beside it")
            elif not found and missing is not None:
                missing.append(include[1])
        elif not begun:
            yield place, line


class _Site:
    def __init__(self) -> None:
        self.nodes: dict[str, SlurmNode] = {}
        self.licenses: dict[str, int] = {}
        self._defaults: dict[str, Settings] = {"nodename": {}, "partitionname": {}}
        self._future: set[str] = set()
        self._sets: dict[str, Settings] = {}
        self._partitions: list[tuple[str, Settings]] = []

    def take(self, place: str, settings: Settings) -> None:
        kind = next(iter(settings), "")
        if kind in self._defaults:
            settings = self._defaults[kind] | settings
            if settings[kind].upper() == "DEFAULT":
                self._defaults[kind] = settings
            elif kind == "nodename":
                self._add_nodes(settings)
            else:
                self._partitions.append((place, settings))
        elif kind == "nodeset":
            self._sets[settings[kind]] = settings
        elif kind == "licenses":
            self.licenses |= parse_licenses(settings[kind])

    def fill_partitions(self) -> None:
        for place, settings in self._partitions:
            try:
                for name in self._named(settings.get("nodes", "")):
                    self.nodes[name].partitions.add(settings["partitionname"])
            except InputError as error:
                raise InputError(f"{place}: {error}") from None

    def _named(self, hostlist: str, in_set: bool = False) -> Iterator[str]:
        for name in expand_hostlist(hostlist.strip()):
            if name in self._sets and not in_set:
                yield from self._named(self._sets[name].get("nodes", ""), in_set=True)
                feature = self._sets[name].get("features")
                yield from (it for it, node in self.nodes.items() if feature in node.features)
            elif name in self.nodes:
                yield name
            elif name.upper() == "ALL":
                yield from self.nodes
            elif name not in self._future:
                raise InputError(f"no NodeName line describes {name!r}")

    def _add_nodes(self, settings: Settings) -> None:
        names = expand_hostlist(settings["nodename"])
        if settings.get("state", "").upper().startswith("FUTURE"):
            self._future.update(names)
            return
        if len(self.nodes) + len(names) > NODES_MAX:
            raise InputError(f"there are more than {NODES_MAX:,} nodes")
        real, kept = (
            parse_memory(settings.get(it, "0"))[0] for it in ("realmemory", "memspeclimit")
        )
        gres = settings.get("gres", "")
        devices, cpus = parse_gres("" if is_absent(gres) else gres), _usable_cpus(settings)
        features = split_names(settings.get("features", ""))
        for name in names:
            partitions = set(split_names(settings.get("partitions", "")))
            self.nodes[name] = SlurmNode(cpus, max(real - kept, 0), devices, features, partitions)


def _usable_cpus(settings: Settings) -> float:
    """Without those that are set aside for the system."""

    def count(name: str, default: float = 1) -> float:
        return parse_count(settings[name]) if name in settings else default

    sockets = count("sockets", count("boards") * count("socketsperboard"))
    cores = sockets * count("corespersocket")
    cpus = count("cpus", cores * count("threadspercore"))
    threads = count("threadspercore") if cpus > cores else 1
    listed = expand_hostlist(f"[{settings['cpuspeclist']}]") if settings.get("cpuspeclist") else []
    return max(count("cpuefctv", cpus - (count("corespeccount", 0) * threads or len(listed))), 0)
