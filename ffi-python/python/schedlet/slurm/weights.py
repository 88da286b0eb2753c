"""A job's priority and billing rate. The kernel works both out."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from schedlet import _slurm
from schedlet.cluster.arguments import count, texts
from schedlet.errors import InputError, did_you_mean
from schedlet.slurm.records import PrioritySettings
from schedlet.slurm.values import (
    NODE,
    Duration,
    Tres,
    Weights,
    amounts_of,
    number,
    seconds_of,
    weighed,
    weights_of,
)

Ratio = tuple[float, float]
"""A value, and the largest of its kind or the total."""

_RAW_FLAGS = ["NO_NORMAL_PART", "NO_NORMAL_QOS", "NO_NORMAL_ASSOC", "NO_NORMAL_TRES"]
FLAGS = (*_RAW_FLAGS, "NO_NORMAL_ALL", "SMALL_RELATIVE_TO_TIME", "MAX_TRES", "ACCRUE_ALWAYS")
_WEIGHTS = ["age", "fair_share", "job_size", "partition", "qos", "association"]


class PriorityTerms(NamedTuple):
    """A job's priority and its weighted terms, as `sprio` shows them."""

    priority: int
    age: float
    fair_share: float
    job_size: float
    partition: float
    qos: float
    association: float
    tres: dict[str, float]
    nice: int
    rank: int
    """The `Job.rank` that stands for all but its age and its fair share, which rounds add."""


def flags_of(settings: PrioritySettings) -> frozenset[str]:
    flags = frozenset(flag.upper() for flag in texts("a flag", settings.flags))
    for flag in flags.difference(FLAGS):
        raise InputError(f"the priority flag {flag!r} is not modelled.{did_you_mean(flag, FLAGS)}")
    return flags


def priority_terms(
    settings: PrioritySettings,
    tres: Tres,
    *,
    cluster_tres: Tres,
    partition_tres: Tres,
    since_eligible: float = 0,
    since_submission: float = 0,
    fair_share: Ratio = (0, 1),
    partition: Ratio = (0, 1),
    qos: Ratio = (0, 1),
    association: Ratio = (0, 1),
    time_limit: Duration | None = None,
    nice: int = 0,
) -> PriorityTerms:
    """The priority of a job that takes `tres`, without a `Site`.

    `fair_share` is its association's rank and the number of ranks. Each of the other pairs is a
    priority, and the largest of its kind.
    """
    own, totals, nearby = amounts_of(tres), amounts_of(cluster_tres), amounts_of(partition_tres)
    own.setdefault(NODE, 1)
    flags = flags_of(settings)
    raw = [flag in flags or "NO_NORMAL_ALL" in flags for flag in _RAW_FLAGS]
    age = since_submission if "ACCRUE_ALWAYS" in flags else since_eligible
    sizes = [(own.get(name, 0), totals.get(name, 0)) for name in (NODE, "cpu")]
    facts = (
        [count(f"the weight of {name}", getattr(settings, name)) for name in _WEIGHTS],
        [bool(settings.favor_small), "SMALL_RELATIVE_TO_TIME" in flags, *raw],
        [
            (age, seconds_of("max_age", settings.max_age)),
            fair_share,
            *sizes,
            partition,
            qos,
            association,
        ],
    )
    resources = {
        name: (weight, (weighed(name, own), weighed(name, nearby)))
        for name, weight in weights_of(settings.tres).items()
    }
    minutes = 0 if time_limit is None else seconds_of("time_limit", time_limit) / 60
    count("nice", nice, -(2**31), 2**31)
    terms, priority, rank = _slurm.priority(*facts, [*resources.values()], minutes, nice)
    each = {name: _slurm.priority(*facts, [it], 0, 0)[0][-1] for name, it in resources.items()}
    return PriorityTerms._make([priority, *terms[:-1], each, nice, rank])


def billing_rate(
    tres: Tres,
    weights: Weights = "",
    *,
    licenses: Collection[str] = (),
    max_tres: bool = False,
    usage_factor: float = 1,
) -> float:
    """The usage that each second of a job's run adds. `licenses` says which resources are such."""
    own: Mapping[str, float] = {NODE: 1} | amounts_of(tres)
    each = [(weighed(name, own), it, name in licenses) for name, it in weights_of(weights).items()]
    factor = number("usage_factor", usage_factor)
    return _slurm.billing_rate(own.get("cpu", 0), each, bool(max_tres), factor)
