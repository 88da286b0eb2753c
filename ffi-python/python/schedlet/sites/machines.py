"""The parts of a site between which no job can move."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from schedlet.readers import Log


def machines(log: Log) -> Iterator[tuple[tuple[str, ...], Log]]:
    """The partitions of each part, and the log of it alone. A lone part names no partitions."""
    assert log.nodes is not None
    asked = {it: set(it.split(",")) - {""} for it in log.jobs["partition"].unique()}
    links = [*map(set, set(log.nodes["partitions"])), *asked.values()]
    parts: list[set[str]] = []
    for linked in links:
        joined = linked.union(*(it for it in parts if it & linked))
        parts = [*(it for it in parts if not it & linked), joined]
    if len(parts) == 1 or not all(links):
        yield (), log
        return
    for part in sorted(parts, key=min):
        is_own = log.jobs["partition"].isin([it for it, names in asked.items() if names & part])
        inside = np.array([not part.isdisjoint(it) for it in log.nodes["partitions"]])
        if is_own.any() and inside.any():
            yield tuple(sorted(part)), replace(log, jobs=log.jobs[is_own], nodes=log.nodes[inside])
