"""The conditions under which a log is replayed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from schedlet._cluster import Job
from schedlet.cluster.arguments import Name
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.scores import ScoreInput
from schedlet.cluster.settings import RoundSettings, Rules
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import Quantity
from schedlet.readers import Source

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
    """What differs from the log. Whatever is None stays as the log or the cluster has it.

    A function of the jobs gets the log's table, without the run times and logged waits that a
    scheduler could not know, and returns a value for each row.
    """

    policy: str | None = None
    """One of "easy", which is the default, "fcfs", "fair" and "smallest"."""
    nodes: Cluster | Source | None = field(default=None, kw_only=True)
    """Anything that `read_nodes` takes, or a cluster, which is copied without its jobs."""
    weights: Mapping[str, Quantity] | None = field(default=None, kw_only=True)
    """The queues' weights under "fair". Any other queue has 1."""
    order: PerJob | None = field(default=None, kw_only=True)
    """Your own queue order: a number for each job. The lowest goes first."""
    score: str | Callable[[ScoreInput], ArrayLike] | None = field(default=None, kw_only=True)
    """The name of a score, or your own, as in `Cluster.plan`. A job is named by its row."""
    judge: Callable[[Job], bool | int] | None = field(default=None, kw_only=True)
    priority: int | PerJob | None = field(default=None, kw_only=True)
    preemptible: bool | PerJob | None = field(default=None, kw_only=True)
    members_min: int | PerJob | None = field(default=None, kw_only=True)
    """How far a gang may be shrunk for others; 0 for not at all."""
    exit_time: float | None = field(default=None, kw_only=True)
    """The seconds that an evicted job takes to exit."""
    failures: Iterable[Failure] | None = field(default=None, kw_only=True)
    rules: Rules | None = field(default=None, kw_only=True)
    round_settings: RoundSettings | None = field(default=None, kw_only=True)
    """All but `order` and `backfill`, which the policy sets."""

    def __repr__(self) -> str:
        given = [f"{name}={value!r}" for name, value in vars(self).items() if value is not None]
        return f"Scenario({', '.join(given)})"


def scenario_of(given: Scenario | str | None, defaults: Mapping[str, Any]) -> Scenario:
    """The scenario or policy, with `defaults` for what it leaves open."""
    known = [it.name for it in fields(Scenario)]
    for name in defaults:
        if name not in known:
            raise InputError(f"a scenario has no {name!r}.{did_you_mean(name, known)}")
    if given is None or isinstance(given, str):
        given = Scenario(given)
    elif not isinstance(given, Scenario):
        raise InputError(f"expected a policy's name or a Scenario, not {given!r}")
    return replace(
        given, **{key: it for key, it in defaults.items() if getattr(given, key) is None}
    )
