"""A site's nodes and licences, and what a job asks of them."""

from collections.abc import Collection, Mapping
from itertools import groupby

import pandas as pd

from schedlet.cluster.arguments import count, named
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.requests import GANG_MAX, AnyRequest, Gang, Request
from schedlet.errors import InputError, did_you_mean
from schedlet.readers import Source, read_nodes, resource_columns
from schedlet.slurm.values import NODE

# Slurm lists these among a job's resources, and no node gives them.
_DERIVED = (NODE, "billing")


class Hardware:
    def __init__(
        self, nodes: Source, licenses: Mapping[str, int], partitions: Collection[str]
    ) -> None:
        self.given = read_nodes(nodes)
        self.nodes = self.given.copy()
        if not any(self.nodes["partitions"]):
            self.nodes["partitions"] = pd.Series(
                [tuple(partitions)] * len(self.nodes), self.nodes.index
            )
        self.licenses = {
            name.lower(): count(f"the licences of {name}", size)
            for name, size in named("licence", licenses).items()
        }
        self.totals = self._totals(self.nodes)
        self.resources = [name for name in self.totals if name != NODE]
        each = self.nodes["partitions"]
        self.partition_totals = {
            name: self._totals(self.nodes[[name in own for own in each]]) for name in partitions
        }

    def cluster(self) -> Cluster:
        cluster = Cluster.from_nodes(self.nodes, pools=self.licenses, score="first_fit")
        for name in self.licenses:
            cluster.update_resource(name, multiplier=0)
        return cluster

    def request(self, tres: Mapping[str, float], partition: str) -> AnyRequest:
        """The first nodes take what cannot be split evenly."""
        size = tres.get(NODE, 1)
        size = count("the number of nodes", int(size) if size % 1 == 0 else size, 1, GANG_MAX)
        taken = {name: it for name, it in tres.items() if it and name not in _DERIVED}
        for name in taken.keys() - self.resources:
            raise InputError(f"the site has no {name!r}.{did_you_mean(name, self.resources)}")
        licenses = {name: taken.pop(name) for name in self.licenses if name in taken}
        if size == 1:
            return Request(amounts=taken, pools=licenses, groups=partition)
        parts = (
            {name: it // size + (member < it % size) for name, it in taken.items()}
            for member in range(size)
        )
        runs = [(Request(amounts=it, groups=partition), len([*run])) for it, run in groupby(parts)]
        return Gang(*runs, one_per_node=True, once=licenses)

    def _totals(self, nodes: pd.DataFrame) -> dict[str, float]:
        amounts = {name: float(nodes[name].sum()) for name in resource_columns(self.nodes)}
        return {**amounts, **self.licenses, NODE: len(nodes)}
