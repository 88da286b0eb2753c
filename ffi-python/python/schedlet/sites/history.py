"""What ran and what waited over time, going by a log."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.readers import Log
from schedlet.readers.rows import Integers, Mask, Numbers

CPU = "cpu"
PATIENCE = 600
"""A shorter wait may be the scheduler's own cycle."""
# Sums of fractions are not exact.
_SLACK = 1e-6
_BATCH = 1 << 18


class Spans:
    """Stretches of time in groups. It sums amounts over those of a group that cover a time."""

    def __init__(self, start: Integers, end: Integers, group: Integers | int = 0) -> None:
        self._stride = int(end.max(initial=0)) + 1
        # Each group has a stretch of the axis to itself, over which its changes add up to zero.
        keys = np.concatenate([end + group * self._stride, start + group * self._stride])
        self._order = np.argsort(keys, kind="stable")
        self.keys: Integers = keys[self._order]
        """The times of all changes, in order, if there is one group."""

    def levels(self, amounts: NDArray[Any]) -> Numbers:
        """The sum before any change, and after each."""
        changes = np.concatenate([-amounts, amounts])[self._order]
        levels = np.zeros(len(changes) + 1)
        np.cumsum(changes, out=levels[1:])
        return levels

    def places(self, times: Integers, group: Integers | int = 0) -> Integers:
        """Where in the levels each time is, with all that happens at it done."""
        keys = np.minimum(times, self._stride - 1) + group * self._stride
        return np.searchsorted(self.keys, keys, "right")

    def steps(self, amounts: NDArray[Any]) -> tuple[Integers, Numbers]:
        """Each distinct key, and the sum from then on."""
        is_last = np.append(self.keys[1:] != self.keys[:-1], True)[: len(self.keys)]
        return self.keys[is_last], self.levels(amounts)[1:][is_last]

    def unions(self) -> tuple[Integers, Integers]:
        """The starts and ends of the stretches in which a group has any."""
        keys, counts = self.steps(np.ones(len(self.keys) // 2))
        edges = keys[np.diff(counts > 0, prepend=False)] % self._stride
        return edges[::2], edges[1::2]

    def peaks(self, amounts: NDArray[Any], groups: int) -> Numbers:
        peaks = np.zeros(groups)
        np.maximum.at(peaks, self.keys // self._stride, self.levels(amounts)[1:])
        return peaks


class History:
    """The jobs whose waits are known, in order of arrival. Times count from `origin`."""

    def __init__(self, log: Log, origin: int | None = None) -> None:
        assert log.nodes is not None
        jobs = log.jobs
        if jobs["logged_wait"].hasnans:
            jobs = jobs[jobs["logged_wait"].notna()]
        self.origin = int(jobs["submit"].iloc[0]) if origin is None else origin
        self.submit: Integers = jobs["submit"].to_numpy() - self.origin
        self.wait: Integers = jobs["logged_wait"].to_numpy().clip(0).astype(np.int64)
        self.start = self.submit + self.wait
        self.end: Integers = self.start + jobs["run_time"].to_numpy().clip(1)
        self.time_limit: Integers = jobs["time_limit"].to_numpy()
        self.priority: Integers = jobs["priority"].to_numpy()
        self.is_preemptible: Mask = np.broadcast_to(
            np.asarray(jobs.get("preemptible", 0), np.bool_), len(jobs)
        )
        self.user, self.users = _codes(jobs["user"])
        self.partition, self.partitions = _codes(jobs["partition"])
        counted = [it for it in log.resources if it in log.nodes and log.nodes[it].any()]
        members = jobs["members"].to_numpy()
        self.amounts: dict[str, Numbers] = {
            name: jobs[name].to_numpy(np.float64) * members for name in counted
        }
        self.totals = {name: float(log.nodes[name].sum()) for name in counted}
        self.is_pooled = log.is_pooled or len(log.nodes) == 1
        self.main = CPU if CPU in counted else next(iter(counted), CPU)
        """The resource by which the machine counts as busy or idle."""

    @property
    def has_users(self) -> bool:
        return any(self.users)

    @cached_property
    def running(self) -> Spans:
        return Spans(self.start, self.end)

    @cached_property
    def levels(self) -> dict[str, Numbers]:
        return {name: self.running.levels(amounts) for name, amounts in self.amounts.items()}

    @cached_property
    def use(self) -> tuple[Integers, Numbers]:
        """The times at which the use of the main resource changes, and the use from then on."""
        return self.running.steps(self.amounts[self.main])

    @cached_property
    def queue_ends(self) -> Integers:
        """For each job, when the last of those that came before it started."""
        return np.append(0, np.maximum.accumulate(self.start)[:-1])

    @cached_property
    def by_start(self) -> Integers:
        return np.argsort(self.start, kind="stable")

    @cached_property
    def starts(self) -> Integers:
        return self.start[self.by_start]

    @cached_property
    def _by_partition(self) -> Spans:
        return Spans(self.start, self.end, self.partition)

    @cached_property
    def partition_peaks(self) -> dict[str, Numbers]:
        count = len(self.partitions)
        return {name: self._by_partition.peaks(it, count) for name, it in self.amounts.items()}

    def had_room(self, jobs: Integers, times: Integers, fill: float = 1) -> Mask:
        """Whether the machine, and each job's partition at its peak size, had that job's amounts.

        Only the part `fill` of each counts as room.
        """
        fill += _SLACK
        fits, places = np.ones(len(jobs), np.bool_), self.running.places(times)
        for name, amounts in self.amounts.items():
            fits &= self.levels[name][places] + amounts[jobs] <= self.totals[name] * fill
        if len(self.partitions) > 1:
            left = np.flatnonzero(fits)
            jobs, partitions = jobs[left], self.partition[jobs[left]]
            places = self._by_partition.places(times[left], partitions)
            for name, amounts in self.amounts.items():
                needed = self._partition_levels[name][places] + amounts[jobs]
                fits[left] &= needed <= self.partition_peaks[name][partitions] * fill
        return fits

    @cached_property
    def _partition_levels(self) -> dict[str, Numbers]:
        return {name: self._by_partition.levels(it) for name, it in self.amounts.items()}

    def waiting_at(self, times: Integers) -> Iterator[tuple[Integers, Integers]]:
        """Each job that waited at one of the times, and that time's index, in batches."""
        order, waited = np.argsort(times), np.flatnonzero(self.wait > 0)
        first, last = (
            np.searchsorted(times[order], it[waited]) for it in (self.submit, self.start)
        )
        waited, first, counts = (it[last > first] for it in (waited, first, last - first))
        batches = np.cumsum(counts) // _BATCH
        for rows in np.split(np.arange(len(waited)), np.flatnonzero(np.diff(batches)) + 1):
            own = counts[rows]
            places = np.arange(own.sum()) + np.repeat(first[rows] - (np.cumsum(own) - own), own)
            yield np.repeat(waited[rows], own), order[places]


def _codes(labels: "pd.Series[Any]") -> tuple[Integers, list[str]]:
    return np.asarray(labels.cat.codes, np.int64), [*map(str, labels.cat.categories)]
