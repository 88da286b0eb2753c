"""The conditions under which a log is replayed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date, timedelta
from os import PathLike
from types import EllipsisType
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from schedlet.cluster.arguments import Name
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.judges import Judge
from schedlet.cluster.scores import ScoreInput
from schedlet.cluster.settings import RoundSettings, Rules
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import Quantity
from schedlet.readers import Source
from schedlet.readers.source import File
from schedlet.replays.additions import Additions
from schedlet.replays.dates import Moment
from schedlet.replays.present import LiveOrder
from schedlet.replays.setting import AnySite
from schedlet.replays.windows import Window
from schedlet.topology import Layout

PerJob = Callable[[pd.DataFrame], ArrayLike]


class Failure(NamedTuple):
    """A node is down from `start` until `end`, as dates or in the log's seconds.

    Its jobs start again.
    """

    node: Name
    start: float | str | date
    end: float | str | date | None = None


@dataclass(frozen=True, eq=False)
class Scenario:
    """What differs from the log. Whatever is left out stays as the log or the cluster has it.

    A function of the jobs gets the log's table, without the run times and logged waits that a
    scheduler could not know, and returns a value for each row.
    """

    policy: str | None = None
    """One of "easy", "fcfs", "fair", "smallest" and "multifactor"; else the site's, or "easy"."""
    site: AnySite | str | PathLike[str] | None = field(default=None, kw_only=True)
    """One of "plain" and "fitted", a folder of Slurm's exports, a saved fit, or a site itself.

    By default an accounting export is fitted, and any other log is plain.
    """
    nodes: Cluster | Source | None = field(default=None, kw_only=True)
    """Anything that `read_nodes` takes, or a cluster, which is copied without its jobs."""
    add_nodes: Additions | None = field(default=None, kw_only=True)
    """So many like the commonest node, "25%" more, {node or partition: number}, or a table."""
    topology: Layout | File | None = field(default=None, kw_only=True)
    """The nodes' network: a `Layout`, Slurm's topology.conf, or Kubernetes' list of nodes."""
    slowdown: float | None = field(default=None, kw_only=True)
    """A gang runs this many times as long for each narrowest domain past its first."""
    user_cap: Mapping[str, Quantity] | None = field(default=None, kw_only=True)
    """The most that each user may hold, and run as "jobs", beside the site's own limits."""
    shares: Mapping[str, float | str] | None = field(default=None, kw_only=True)
    """An account's or queue's part among its siblings, such as "40%" or 0.4."""
    preemptible_qos: Mapping[str, Any] | PerJob | None = field(default=None, kw_only=True)
    """The jobs that go last, yield to all others and are free of all limits.

    A mapping chooses them by "account", "user", "qos", "partition" or "longer_than".
    """
    checkpoint: float | str | None = field(default=None, kw_only=True)
    """How often a preemptible job saves its work: seconds, or a text such as "1h"."""
    priority_weights: Mapping[str, int] | None = field(default=None, kw_only=True)
    """New weights for "age", "fair_share", "job_size", "partition", "qos" or "association"."""
    maintenance: tuple[Moment, float | str | timedelta] | None = field(default=None, kw_only=True)
    """The start and the length of a planned stop of all the nodes."""
    weights: Mapping[str, Quantity] | None = field(default=None, kw_only=True)
    """The queues' weights under "fair" and "multifactor". A queue that the cluster lacks has 1."""
    queue: Name | PerJob | None = field(default=None, kw_only=True)
    """Each job's queue, in place of the log's. In a tree it must be a leaf."""
    limits: Name | PerJob | None = field(default=None, kw_only=True)
    """The cluster's limits that each job is held to: a name, a list of names, or None."""
    counts_in: Name | PerJob | None = field(default=None, kw_only=True)
    """The same, for the limits that it only counts in."""
    rank: int | PerJob | None = field(default=None, kw_only=True)
    """Each job's `rank`. Under "multifactor" it is taken off the job's points."""
    billing: float | PerJob | None = field(default=None, kw_only=True)
    """Each job's billing rate under "multifactor"."""
    order: PerJob | LiveOrder | None = field(default=None, kw_only=True)
    """Your own queue order: a number for each job. The lowest goes first. With a second parameter
    it is asked before each round, and gets the waiting `Jobs` and the `ClusterState`."""
    score: str | Callable[[ScoreInput], ArrayLike] | None = field(default=None, kw_only=True)
    """The name of a score, or your own, as in `Cluster.plan`. A job is named by its row."""
    judge: Judge | None = field(default=None, kw_only=True)
    priority: int | PerJob | None = field(default=None, kw_only=True)
    preemptible: bool | PerJob | None = field(default=None, kw_only=True)
    members_min: int | PerJob | None = field(default=None, kw_only=True)
    """How far a gang may be shrunk for others; 0 for not at all."""
    exit_time: float | None = field(default=None, kw_only=True)
    """The seconds that an evicted job takes to exit."""
    failures: Iterable[Failure] | None = field(default=None, kw_only=True)
    windows: Iterable[Window] | None = field(default=None, kw_only=True)
    """Maintenance and advance reservations, beside those of a cluster given as `nodes`."""
    access: Name | PerJob | None = field(default=None, kw_only=True)
    """The `access` of the windows that a job may use, or None."""
    depth: int | EllipsisType | None = field(default=..., kw_only=True)
    """The depth of backfill, in place of that of `round_settings`. None is no limit."""
    half_life: float | str | None = field(default=None, kw_only=True)
    """That of past use, in place of the one in `round_settings`."""
    rules: Rules | None = field(default=None, kw_only=True)
    round_settings: RoundSettings | None = field(default=None, kw_only=True)
    """All but `order` and `backfill`, which the policy sets. "multifactor" heeds `backfill`."""

    def __repr__(self) -> str:
        given = [f"{name}={it!r}" for name, it in vars(self).items() if it is not _LEFT_OUT[name]]
        return f"Scenario({', '.join(given)})"


_LEFT_OUT = {it.name: it.default for it in fields(Scenario)}


def scenario_of(given: Scenario | str | None, defaults: Mapping[str, Any]) -> Scenario:
    """The scenario or policy, with `defaults` for what it leaves open."""
    for name in defaults:
        if name not in _LEFT_OUT:
            raise InputError(f"a scenario has no {name!r}.{did_you_mean(name, _LEFT_OUT)}")
    if given is None or isinstance(given, str):
        given = Scenario(given)
    elif not isinstance(given, Scenario):
        raise InputError(f"expected a policy's name or a Scenario, not {given!r}")
    return replace(
        given, **{key: it for key, it in defaults.items() if getattr(given, key) is _LEFT_OUT[key]}
    )
