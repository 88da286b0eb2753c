"""A site's nodes and licences, and what a job asks of them."""

from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from schedlet.cluster.arguments import count, named
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.partitions import Partitions
from schedlet.cluster.requests import GANG_MAX, AnyRequest, Gang, Request
from schedlet.cluster.tables import GPU, mixes_models, model_need
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import unit_amount
from schedlet.readers import Source, read_nodes, resource_columns
from schedlet.readers.models import parse_models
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
        self._groups, self._is_mixed = Partitions(each), mixes_models(self.nodes)
        self._models = {
            it.lower(): it for text in self.nodes["model"].unique() for it in parse_models(text)
        }
        self.partition_totals = {
            name: self._totals(self.nodes[[name in own for own in each]]) for name in partitions
        }

    def cluster(self) -> Cluster:
        cluster = Cluster.from_nodes(self.nodes, pools=self.licenses, score="first_fit")
        for name in self.licenses:
            cluster.update_resource(name, multiplier=0)
        return cluster

    def request(
        self,
        tres: Mapping[str, float],
        models: Mapping[str, float],
        partitions: Iterable[str],
        is_memory_by_cpu: bool,
    ) -> AnyRequest:
        """The first nodes take what cannot be split evenly. `models` are among the job's GPUs."""
        size = tres.get(NODE, 1)
        size = count("the number of nodes", int(size) if size % 1 == 0 else size, 1, GANG_MAX)
        taken = {name: it for name, it in tres.items() if it and name not in _DERIVED}
        for name in taken.keys() - self.resources:
            raise InputError(f"the site has no {name!r}.{did_you_mean(name, self.resources)}")
        licenses = {name: taken.pop(name) for name in self.licenses if name in taken}
        groups = [self._group(name) for name in partitions]
        if size == 1:
            return Request(**self._on_node(taken, models), pools=licenses, groups=groups)

        def part(member: int) -> tuple[dict[str, float], dict[str, float]]:
            own, of_models = (
                {name: it // size + (member < it % size) for name, it in whole.items()}
                for whole in (taken, models)
            )
            if is_memory_by_cpu and "memory" in own:
                own["memory"] = round(taken["memory"] * own["cpu"] / taken["cpu"])
            return own, of_models

        runs = [
            (Request(**self._on_node(*it), groups=groups), len([*run]))
            for it, run in groupby(map(part, range(size)))
        ]
        return Gang(*runs, one_per_node=True, once=licenses)

    def _group(self, partition: str) -> str:
        if self.partition_totals[partition][NODE]:
            return self._groups.group(partition)
        # One without nodes must not borrow those of its namesake.
        return Partitions([self.partition_totals]).group(partition)

    def _on_node(self, amounts: Mapping[str, float], models: Mapping[str, float]) -> dict[str, Any]:
        """The keywords of a `Request`."""
        for model in models.keys() - self._models.keys():
            hint = did_you_mean(model, self._models)
            raise InputError(f"the site has no GPU of the model {model!r}.{hint}")
        if not (wanted := {self._models[name]: it for name, it in models.items() if it}):
            return {"amounts": amounts}
        if not self._is_mixed:
            if len(models) > 1:
                raise InputError(f"no node has GPUs of several models: {', '.join(models)}")
            return {"amounts": amounts, "selector": {"model": [*wanted]}}
        wanted[""] = amounts[GPU] - sum(wanted.values())
        needs = [
            model_need(name, round(it * unit_amount(GPU))) for name, it in wanted.items() if it > 0
        ]
        return {
            "amounts": {name: it for name, it in amounts.items() if name != GPU},
            "devices": needs,
        }

    def _totals(self, nodes: pd.DataFrame) -> dict[str, float]:
        amounts = {name: float(nodes[name].sum()) for name in resource_columns(self.nodes)}
        return {**amounts, **self.licenses, NODE: len(nodes)}
