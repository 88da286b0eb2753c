"""How a cluster evicts, and how its rounds decide. Times are seconds."""

from dataclasses import dataclass
from typing import Any, Literal

from schedlet._cluster import armada_rules


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The stages of preemption."""

    ranking: Literal["fewest_victims", "least_impact"] = "fewest_victims"
    """What decides between nodes whose victims have the same price."""
    test: Literal["shares", "member_gain", "always"] = "shares"
    """When a job may evict jobs of its own priority."""
    improvement_min_percent: int = 0
    """The percentage by which the test's gain must exceed its loss."""
    run_min: float = 0.0
    """How long a job runs before it can be evicted."""
    spare: bool = True
    """Whether victims that the finished plan can do without are spared."""
    retry: bool = True
    """Whether a gang that is left unplaced is tried again in other orders."""
    gangs_yield: bool = True
    """Whether malleable gangs are shrunk, and preemptible gangs evicted whole."""

    @classmethod
    def armada(cls, **changes: Any) -> "Rules":
        """The choices of Armada's optimiser. With the score "first_fit" they give its answers."""
        return cls(**armada_rules() | changes)


@dataclass(frozen=True, kw_only=True)
class RoundSettings:
    """How rounds decide. None is "no limit" or "off"."""

    order: Literal["fair_share", "submission", "smallest", "multifactor"] = "fair_share"
    """The order among jobs of one priority."""
    backfill: bool = True
    """Whether jobs may pass a blocked one, where they cannot delay it."""
    depth: int | None = 1
    """How many blocked jobs that compete for nodes are promised a start. None is all of them."""
    preempt: bool = True
    """Whether jobs may evict."""
    starved: float = 3600.0
    """A queue that has been owed and below half its share this long evicts whatever that costs."""
    owed: float = 21600.0
    """The same, once it has been owed this long. At 0 no eviction for a share waits."""
    retry: float = 60.0
    """How long a job that found no victims for its queue's share waits before it looks again."""
    half_life: float | None = None
    """Past use counts in the fair order, and halves in this time. So does multifactor usage."""
    ageing: float | None = None
    """A job that has waited this long goes before all ranks. Under "smallest", None is two days."""
    avoid: float = 60.0
    """How long a job avoids a node on which it failed to start."""
    look_back: int | None = None
    """How many of each queue's waiting jobs are looked at."""
    starts_max: int | None = None
    """The most jobs that one round starts."""
    evictions_max: int | None = None
    """The most victims of one round."""
    overtake_limited: bool = False
    """Whether later jobs may start under a limit or cap while an earlier one waits for it."""
    period: float = 300.0
    """The time between passes, which renew priorities and what is left of `amount_seconds`."""
    period_offset: float = 0.0
    """The time of any one pass."""
    age_weight: int = 1000
    """Under the multifactor order, the points of a job that has waited for `age_max`."""
    age_max: float = 604800.0
    """The wait after which a job gains no more points."""
    fair_share_weight: int = 10000
    """Under the multifactor order, the points of the leaf that is first in Fair Tree."""
