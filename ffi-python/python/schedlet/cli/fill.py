"""Place a list of jobs on a list of nodes, and say how full they get.

Jobs arrive in file order and never leave; one that fits nowhere is refused. Each file is a table
with a column for each resource, or one of Alibaba's lists.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from schedlet import Cluster
from schedlet.cli.common import Report, add_score, check_output
from schedlet.cli.log_arguments import add_columns, columns
from schedlet.cluster.arguments import Name

if TYPE_CHECKING:
    from schedlet.cluster.bulk import Placed


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", type=Path, metavar="JOBS", help="the jobs, a row each")
    parser.add_argument("--nodes", type=Path, required=True, help="the nodes, a row each")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="F.csv",
        help="write job,node,devices for each job: no node if it is refused, and its GPUs' "
        "numbers from 0 joined by | (the members of a gang are joined by ;)",
    )
    add_columns(parser)
    add_score(parser)


def run(arguments: Namespace) -> Report:
    import pandas as pd

    from schedlet.cluster.tables import requests_of
    from schedlet.readers import read_jobs
    from schedlet.replays.hardware import with_pools
    from schedlet.spreadsheets import write_csv

    check_output(arguments.out, arguments.jobs, arguments.nodes)
    log = read_jobs(arguments.jobs, nodes=arguments.nodes, columns=columns(arguments))
    assert log.nodes is not None
    log, cluster = with_pools(log, Cluster.from_nodes(log.nodes, score=arguments.score))
    requests, indexes = requests_of(log)
    # A file's ids may repeat, so the jobs go by their rows.
    placed = cluster.place_many(range(len(indexes)), [requests[it] for it in indexes.tolist()])
    if arguments.out:
        rows = _rows(log.jobs["job"].tolist(), placed)
        write_csv(arguments.out, pd.DataFrame(rows, columns=["job", "node", "devices"]))
    return _report(cluster, placed, log.notes)


def _rows(ids: list[Name], placed: "Placed") -> Iterator[tuple[Name, str, str]]:
    members: list[list[tuple[str, str]]] = [[] for _ in ids]
    numbers = cache(_numbers)
    lists = (placed.job.tolist(), placed.node.tolist(), placed.devices.tolist())
    for job, node, devices in zip(*lists, strict=True):
        members[job].append((str(placed.nodes[node]), numbers(devices)))
    for job, seats in zip(ids, members, strict=True):
        devices = [it for _, it in seats]
        yield job, ";".join(it for it, _ in seats), ";".join(devices) if any(devices) else ""


def _numbers(bits: int) -> str:
    return "|".join(str(number) for number in range(bits.bit_length()) if bits >> number & 1)


def _report(cluster: Cluster, placed: "Placed", notes: Sequence[str]) -> Report:
    jobs, count, nodes = len(placed.placed), int(placed.placed.sum()), len(placed.nodes)
    resources = cluster.resources.items()
    allocated = {name: 100 * it.held / it.capacity for name, it in resources if it.capacity}
    percents = ", ".join(f"{name} {percent:.2f}%" for name, percent in allocated.items())
    return Report(
        f"Placed {count:,} of {jobs:,} jobs on {nodes:,} node{'s' * (nodes != 1)}.\n"
        f"Allocated: {percents or 'nothing'}",
        {
            "jobs": jobs,
            "placed": count,
            "refused": jobs - count,
            "nodes": nodes,
            "score": cluster.score.replace("_", "-"),
            "allocated_percent": allocated,
        },
        notes,
    )
