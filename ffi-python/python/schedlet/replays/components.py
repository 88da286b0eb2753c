"""Slurm's heterogeneous jobs: rows such as 9+0 and 9+1, which start together as one gang."""

from typing import Any

import numpy as np
import pandas as pd

from schedlet._cluster import Job
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.requests import AnyRequest, Gang
from schedlet.readers.rows import Integers


class Components:
    """The first row of each job arrives for all of them. Any other job is its own only row."""

    def __init__(self, jobs: pd.DataFrame) -> None:
        self._jobs, leaders = jobs, np.arange(len(jobs))
        self.groups: list[Integers] = []
        """The rows of each job that has several."""
        ids = [] if jobs["job"].dtype.kind != "O" else jobs["job"].tolist()
        if rows := [row for row, job in enumerate(ids) if isinstance(job, str) and "+" in job]:
            some = jobs.iloc[rows]
            wholes = some["job"].str.extract(r"^(\d+)\+\d+$")[0].to_numpy()
            groups = some.groupby([wholes, some["submit"].to_numpy()]).indices.values()
            self.groups = [np.take(rows, group) for group in groups if len(group) > 1]
        for group in self.groups:
            leaders[group] = group[0]
        self.leaders = np.flatnonzero(leaders == np.arange(len(jobs)))
        """The row of each arrival."""
        self.arrivals = np.searchsorted(self.leaders, leaders)
        """The arrival of each row."""

    def join_requests(self, requests: list[AnyRequest], kinds: Integers, cluster: Cluster) -> None:
        """Adds each job's gang to `requests`, and makes it the kind of all its rows."""
        known: dict[tuple[int, ...], int] = {}
        for group in self.groups:
            if (key := tuple(kinds[group].tolist())) not in known:
                parts = [requests[kind] for kind in key]
                runs = [it.members if isinstance(it, Gang) else [(it, 1)] for it in parts]
                members = [member for run in runs for member in run]
                # Components may share a node, but the members of one should not.
                apart = Gang(*members, one_per_node=True)
                is_apart = any(isinstance(it, Gang) for it in parts) and cluster.plan(Job(0, apart))
                known[key] = len(requests)
                requests.append(apart if is_apart else Gang(*members))
            kinds[group] = known[key]

    def longest(self, seconds: Integers) -> Integers:
        """For each row, the most of any row of its job."""
        most = seconds.copy()
        for group in self.groups:
            most[group] = seconds[group].max()
        return most

    def by_row(self, answer: dict[str, Any]) -> dict[str, Any]:
        """A replay's answer about arrivals, as one about rows."""
        if not self.groups:
            return answer
        run_times = self._jobs["run_time"].to_numpy()
        sooner = self.longest(run_times) - run_times
        histories = answer["histories"].reshape(len(self.leaders), -1)[self.arrivals]
        histories[:, 1] = np.maximum(histories[:, 1] - sooner, histories[:, 0])
        columns = ["row", "start", "end", "members", "cause"]
        stints = pd.DataFrame(answer["stints"].reshape(-1, 5), columns=["arrival", *columns[1:]])
        rows = pd.DataFrame({"row": np.arange(len(run_times)), "arrival": self.arrivals})
        stints = stints.merge(rows, on="arrival")
        own = stints[stints["row"].isin(np.concatenate(self.groups))]
        stints.loc[own.index, "members"] = self._jobs["members"].to_numpy()[own["row"]]
        stints.loc[own.index, "end"] = np.minimum(own["end"], own["start"] + run_times[own["row"]])
        return answer | {
            "histories": histories.ravel(),
            "stints": stints[columns].to_numpy().ravel(),
            "occupants": self.leaders[answer["occupants"]],
        }
