"""What the readers return, as nodes and requests."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby, product
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.arguments import Amounts
from schedlet.cluster.bulk import distinct_rows
from schedlet.cluster.nodes import Device, NodeSpec
from schedlet.cluster.partitions import Partitions
from schedlet.cluster.requests import DEVICES_MAX, Alternatives, AnyRequest, Gang, Need, Request
from schedlet.quantities import format_quantity
from schedlet.readers import Log, Source, Worker, read_nodes, resource_columns
from schedlet.readers.assembly import node_table
from schedlet.readers.constraints import choices_among
from schedlet.readers.licenses import parse_licenses
from schedlet.readers.log import NODE_COLUMNS, kernel_amount
from schedlet.readers.models import parse_models
from schedlet.readers.parts import PARTS, member_amounts

if TYPE_CHECKING:
    from schedlet.cluster.cluster import Cluster

GPU = "gpu"
_FEATURE = "feature:"
_WHOLE = 1000
_TERMS = ("gpu_models", "partition", "constraints", "licenses", PARTS, "one_per_node")


def node_specs(source: Source) -> Iterator[NodeSpec]:
    """Each row of a table of nodes."""
    nodes = read_nodes(source)
    resources = resource_columns(nodes)
    amounts = [name for name in resources if name != GPU]
    labels = ["model", *(name for name in nodes if name not in (*resources, *NODE_COLUMNS))]
    is_mixed, partitions = mixes_models(nodes), Partitions(nodes["partitions"])

    @cache
    def gpus(count: int, model: str) -> tuple[Device, ...]:
        # One past the limit is enough for the error, however many the file claims.
        count = min(count, DEVICES_MAX + 1)
        counts = parse_models(model) if is_mixed else {}
        models = [it for it, number in counts.items() for _ in range(min(number, count))]
        models += [model if len(counts) == 1 else ""] * count
        return tuple(
            Device(GPU, number, shareable=True, attributes=_model_attributes(name))
            for number, name in enumerate(models[:count])
        )

    for row in nodes.to_dict("records"):
        yield NodeSpec(
            row["node"],
            tuple((name, kernel_amount(name, row[name])) for name in amounts),
            gpus(int(row.get(GPU, 0)), row["model"]),
            (
                *((str(name), str(row[name])) for name in labels if row[name] != ""),
                *((_FEATURE + name, "true") for name in row["features"]),
            ),
            partitions.groups(row["partitions"]),
        )


def nodes_of(cluster: "Cluster") -> pd.DataFrame:
    """A cluster's nodes as the readers would give them."""
    nodes = [cluster.node(name) for name in cluster.nodes]
    resources = [name for name, it in cluster.resources.items() if it.kind in ("amount", "device")]
    texts: dict[str, list[Any]] = {
        "partitions": [node.groups for node in nodes],
        "model": [node.labels.get("model", "") for node in nodes],
        "features": [
            tuple(it.removeprefix(_FEATURE) for it in node.labels if it.startswith(_FEATURE))
            for node in nodes
        ],
    }
    amounts = {name: [node.capacity.get(name, 0) for node in nodes] for name in resources}
    return node_table([str(node.name) for node in nodes], amounts, texts)


def node_of(worker: Worker) -> dict[str, Any]:
    """The keywords of `Cluster.add_node` for a worker."""
    devices = [
        Device(
            it.type,
            it.name,
            attributes=_quantities(it.attributes),
            tags=it.tags,
            zone=it.zone,
            link=it.link,
        )
        for it in worker.devices
    ]
    amounts = _quantities(worker.resources)
    return {"name": worker.name, "amounts": amounts, "devices": devices, "zones": worker.zones}


def requests_of(log: Log) -> tuple[list[AnyRequest], NDArray[np.int64]]:
    """The distinct requests of a log's jobs on its nodes, and the index of each job's."""
    jobs, resources = log.jobs, log.resources
    assert log.nodes is not None
    terms = [name for name in _TERMS if name in jobs and name not in resources]
    columns = [jobs[name].to_numpy() for name in (*resources, "members")]
    codes = [pd.factorize(jobs[name])[0] for name in terms]
    firsts, indexes = distinct_rows(columns + codes, len(jobs))
    maker = _Requests(resources, log.nodes)
    rows = jobs[[*resources, "members", *terms]].iloc[firsts].to_dict("records")
    return [maker.of_job(row) for row in rows], indexes


class _Requests:
    def __init__(self, resources: Sequence[str], nodes: pd.DataFrame) -> None:
        self._resources = resources
        self._features = frozenset().union(*nodes["features"])
        self._is_mixed = mixes_models(nodes)
        self._partitions = Partitions(nodes["partitions"])

    def of_job(self, job: Mapping[Any, Any]) -> AnyRequest:
        means = {name: job[name] for name in self._resources if job[name]}
        equal = {name: kernel_amount(name, mean) for name, mean in means.items()}
        licenses = {} if "licenses" in self._resources else parse_licenses(job.get("licenses", ""))
        if (members := int(job["members"])) == 1:
            return self._of_member(job, equal, licenses)
        parts = member_amounts(means, members, job.get(PARTS, ""))
        shapes = groupby(zip(*parts.values(), strict=True))
        runs = [(equal | dict(zip(parts, it, strict=True)), len([*run])) for it, run in shapes]
        (first, count), *others = runs or [(equal, members)]
        # A licence is the job's, so one member holds it.
        runs = [(first, 1), (first, count - 1), *others] if licenses else [(first, count), *others]
        requests = [
            (self._of_member(job, amounts, {} if index else licenses), count)
            for index, (amounts, count) in enumerate(runs)
            if count
        ]
        return Gang(*requests, one_per_node=job.get("one_per_node", True))

    def _of_member(
        self, job: Mapping[Any, Any], amounts: dict[str, int], licenses: Amounts
    ) -> Request | Alternatives:
        amounts = {name: amount for name, amount in amounts.items() if amount}
        if (gpus := amounts.get(GPU, 0)) > _WHOLE:
            gpus = amounts[GPU] = -(-gpus // _WHOLE) * _WHOLE
        models, needs = parse_models(job["gpu_models"]), list[list[Need]]([[]])
        selector: dict[str, Any] = {"model": list(models)} if models else {}
        if models and gpus and self._is_mixed:
            del amounts[GPU], selector["model"]
            if sum(models.values()) * _WHOLE == gpus:
                needs = [[model_need(model, count * _WHOLE) for model, count in models.items()]]
            else:
                needs = [[model_need(model, gpus)] for model in models]
        elif models and not gpus and job.get(GPU):
            selector = {}
        ways = choices_among(job.get("constraints", ""), self._features)
        requests = [
            Request(
                amounts=_quantities(amounts),
                devices=devices,
                pools=licenses,
                selector=selector | {_FEATURE + name: "true" for name in sorted(features)},
                groups=[self._partitions.group(it) for it in job["partition"].split(",") if it],
            )
            for features, devices in product(ways, needs)
        ]
        return requests[0] if len(requests) == 1 else Alternatives(*requests)


def mixes_models(nodes: pd.DataFrame) -> bool:
    return any(any(parse_models(text).values()) for text in nodes["model"].unique())


def _model_attributes(model: str) -> dict[str, int]:
    """Needs set only floors, and floors on a number and on its complement ask for just that one."""
    number = crc32(model.lower().encode())
    return {"model": number, "model_complement": 2**32 - number} if model else {}


def model_need(model: str, amount: int) -> Need:
    count, share = (amount // _WHOLE, None) if amount >= _WHOLE else (1, amount / _WHOLE)
    return Need(GPU, count, share=share, floors=_model_attributes(model))


def _quantities(amounts: dict[str, int]) -> Amounts:
    return {name: format_quantity(name, amount) for name, amount in amounts.items()}
