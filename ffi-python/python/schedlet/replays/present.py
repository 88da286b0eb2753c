"""The jobs and the cluster, as they are where a replay has stopped."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from schedlet._cluster import Steps
from schedlet.errors import InputError, did_you_mean
from schedlet.readers.rows import Integers

if TYPE_CHECKING:
    from schedlet.replays.stage import Stage

FUTURE_COLUMNS = ["run_time", "logged_wait"]
# What the native module says of each job, and the states that it gives.
ARRIVAL, STATE, HELD, PRIORITY, RANK, MEMBERS, STARTS, START, END = _FIELDS = range(9)
ENDED, NOT_ARRIVED, WAITING, CLAIMING, RUNNING, EXITING = range(-2, 4)

_ADDED_COLUMNS = {
    "waiting": ["wait", "held", "rank", "starts"],
    "running": ["wait", "held", "start", "starts"],
    "finished": ["wait", "start", "end", "starts", "run_time"],
}


def by_job(cells: Integers) -> Integers:
    return cells.reshape(-1, len(_FIELDS))


class Columns(dict[str, NDArray[Any]]):
    """A log's columns for each arrival. Each becomes an array once, when it is first used."""

    def __init__(self, stage: "Stage") -> None:
        self._stage, self.origin = stage, stage.origin
        self.names = ["row", *(it for it in stage.jobs.columns if it not in FUTURE_COLUMNS)]
        self["row"] = stage._components.leaders
        self["queue"] = np.array(stage.queues, dtype=object)[stage.queue_indexes[self["row"]]]

    def __missing__(self, name: str) -> NDArray[Any]:
        self[name] = self._stage.jobs[name].to_numpy()[self["row"]]
        return self[name]


class Jobs:
    """Some jobs at one moment. `jobs["cpu"]` is a NumPy array, and `jobs[mask]` is some of them.

    They have the log's columns without the run times and logged waits, and:

    - `row`: the job's place in the result's `jobs`, by which decisions name it.
    - `wait`: the seconds from its submission until now, or until its last start.
    - `starts`: how often it has started.
    - While it waits, `held` and `rank`; while it runs, `held` and `start`; and once it has
      finished, `start`, `end` and `run_time`.
    """

    def __init__(self, columns: Columns, kind: str, fields: Integers, now: int) -> None:
        self._columns, self._kind, self._fields, self._now = columns, kind, fields, now

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys(self._columns.names + _ADDED_COLUMNS[self._kind])]

    def to_frame(self) -> pd.DataFrame:
        """All the columns as a table, which takes far longer than a few arrays."""
        return pd.DataFrame({name: self[name] for name in self.columns})

    @overload
    def __getitem__(self, which: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, which: int | slice | list[int] | NDArray[Any]) -> "Jobs": ...
    def __getitem__(self, which: Any) -> Any:
        if not isinstance(which, str):
            return Jobs(self._columns, self._kind, by_job(self._fields[which]), self._now)
        if which not in self:
            hint = did_you_mean(which, self.columns)
            hint = " No scheduler could know it." if which in FUTURE_COLUMNS else hint
            raise InputError(f"{self._kind} jobs have no column {which!r}.{hint}")
        fields, origin = self._fields, self._columns.origin
        match which:
            case "wait":
                until = self._now if self._kind == "waiting" else fields[:, START] + origin
                # As floats, since its powers would soon overflow an integer.
                return np.subtract(until, self["submit"], dtype=np.float64)
            case "held" if self._kind != "finished":
                return fields[:, HELD] != 0
            case "priority" if self._kind != "finished":
                return fields[:, PRIORITY].copy()
            case "rank" if self._kind == "waiting":
                return fields[:, RANK].copy()
            case "members" if self._kind == "running":
                return fields[:, MEMBERS].copy()
            case "start" if self._kind != "waiting":
                return fields[:, START] + origin
            case "end" if self._kind == "finished":
                return fields[:, END] + origin
            case "starts":
                return fields[:, STARTS].copy()
        return self._columns[which][fields[:, ARRIVAL]]

    def __contains__(self, name: object) -> bool:
        return name in self._columns.names or name in _ADDED_COLUMNS[self._kind]

    def __iter__(self) -> Iterator["Jobs"]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Jobs {self._kind} at {self._now}:\n{self.to_frame()}"

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20, escape=True)


class ClusterState:
    """The cluster before a round. Times are the log's seconds, and amounts are as in its tables."""

    def __init__(self, stage: "Stage", steps: Steps) -> None:
        self._stage, self._steps, self._columns = stage, steps, Columns(stage)

    @property
    def now(self) -> int:
        return self._steps.position()[1] + self._stage.origin

    @property
    def waiting(self) -> Jobs:
        """The jobs that have arrived and do not run, in order of arrival."""
        return self._jobs("waiting", self._steps.waiting())

    @property
    def running(self) -> Jobs:
        """In order of arrival. `members` is what a malleable gang has now."""
        return self._jobs("running", self._steps.running())

    @cached_property
    def capacity(self) -> Mapping[str, float]:
        """Each resource over the whole cluster."""
        resources = self._stage.cluster.resources
        return MappingProxyType({name: it.capacity for name, it in resources.items()})

    @property
    def free(self) -> dict[str, float]:
        """What no job holds, apart from that on nodes which are drained or down."""
        return dict(zip(self.capacity, self._steps.free(), strict=True))

    @property
    def nodes(self) -> pd.DataFrame:
        """For each node, whether it is `drained`, its number of `members`, and what it has free."""
        names = self._stage.cluster.nodes
        drained, members, *free = self._steps.nodes().reshape(len(names), -1).T
        columns = {"drained": drained != 0, "members": members.astype(np.int64)}
        for (name, resource), amounts in zip(self._resources, free, strict=True):
            if resource.kind in ("amount", "device"):
                columns[name] = amounts
        return pd.DataFrame(columns, index=pd.Index(names, name="node"))

    @property
    def queues(self) -> pd.DataFrame:
        """For each queue, its `cost`, `share` and `demand`, as parts of the cluster."""
        names = self._stage.queues
        cells = self._steps.queues(names).reshape(len(names), -1)
        return pd.DataFrame(cells, pd.Index(names, name="queue"), ["cost", "share", "demand"])

    @cached_property
    def _resources(self) -> list[tuple[str, Any]]:
        return [*self._stage.cluster.resources.items()]

    def _jobs(self, kind: str, cells: Integers) -> Jobs:
        return Jobs(self._columns, kind, by_job(cells), self.now)


LiveOrder = Callable[[Jobs, ClusterState], ArrayLike]
