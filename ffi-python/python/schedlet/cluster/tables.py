"""What the readers return, as nodes and requests."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.arguments import Amounts
from schedlet.cluster.bulk import distinct_rows
from schedlet.cluster.nodes import Device, NodeSpec
from schedlet.cluster.requests import DEVICES_MAX, AnyRequest, Gang, Request
from schedlet.quantities import format_quantity
from schedlet.readers import Source, Worker, read_nodes, resource_columns
from schedlet.readers.log import NODE_COLUMNS

GPU = "gpu"


def node_specs(source: Source) -> Iterator[NodeSpec]:
    """Each row of a table of nodes."""
    nodes = read_nodes(source)
    resources = resource_columns(nodes)
    amounts = [name for name in resources if name != GPU]
    labels = ["model", *(name for name in nodes if name not in (*resources, *NODE_COLUMNS))]

    @cache
    def gpus(count: int) -> tuple[Device, ...]:
        # One past the limit is enough for the error, however many the file claims.
        numbers = range(min(count, DEVICES_MAX + 1))
        return tuple(Device(GPU, number, shareable=True) for number in numbers)

    for row in nodes.to_dict("records"):
        yield NodeSpec(
            row["node"],
            tuple((name, row[name]) for name in amounts),
            gpus(row.get(GPU, 0) // 1000),
            (
                *((str(name), str(row[name])) for name in labels if row[name] != ""),
                *((f"feature:{name}", "true") for name in row["features"]),
            ),
            row["partitions"],
        )


def node_of(worker: Worker) -> dict[str, Any]:
    """The keywords of `Cluster.add_node` for a worker."""
    devices = [
        Device(it.type, it.name, attributes=_quantities(it.attributes), tags=it.tags)
        for it in worker.devices
    ]
    return {"name": worker.name, "amounts": _quantities(worker.resources), "devices": devices}


def requests_of(jobs: pd.DataFrame) -> tuple[list[AnyRequest], NDArray[np.int64]]:
    """The distinct requests of a `Log`'s jobs, and the index of each job's among them."""
    resources = resource_columns(jobs)
    columns = [jobs[name].to_numpy() for name in (*resources, "members")]
    codes = [jobs[name].cat.codes.to_numpy() for name in ("gpu_models", "partition")]
    firsts, indexes = distinct_rows(columns + codes, len(jobs))
    requests: list[AnyRequest] = []
    for row in jobs.iloc[firsts].to_dict("records"):
        request = Request(
            amounts=_quantities({name: row[name] for name in resources if row[name]}),
            selector={"model": row["gpu_models"].split("|")} if row["gpu_models"] else None,
            groups=filter(None, row["partition"].split(",")),
        )
        is_gang = row["members"] > 1
        requests.append(Gang((request, row["members"]), one_per_node=True) if is_gang else request)
    return requests, indexes


def _quantities(amounts: dict[str, int]) -> Amounts:
    return {name: format_quantity(name, amount) for name, amount in amounts.items()}
