"""The parts of a site's policy, in Slurm's own terms."""

from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

from schedlet.cluster.arguments import Name
from schedlet.slurm.values import Duration, Tres, Weights

Limits = Mapping[str, Tres | Duration]
"""By Slurm's names, as in {"GrpTRES": "cpu=64", "MaxJobs": 4, "MaxWall": "12:00:00"}."""
Shares = int | Literal["parent"]

ROOT = "root"


@dataclass(frozen=True)
class Account:
    """An account. One that is called "root" gives the whole cluster's limits and defaults."""

    name: str
    parent: str = ROOT
    _: KW_ONLY
    shares: Shares = 1
    limits: Limits = field(default_factory=dict)
    priority: int | None = None
    """None takes that of the account above, as does `default_qos`."""
    default_qos: str | None = None


@dataclass(frozen=True)
class User:
    """A user's association with one account, and perhaps with only one partition."""

    name: str
    account: str
    _: KW_ONLY
    partition: str | None = None
    shares: Shares = 1
    limits: Limits = field(default_factory=dict)
    priority: int | None = None
    default_qos: str | None = None
    default_account: str | None = None
    """For jobs that name none. Otherwise it is the user's first."""
    usage: float = 0
    """`RawUsage` in `sshare`."""


@dataclass(frozen=True)
class Qos:
    """A quality of service."""

    name: str
    _: KW_ONLY
    priority: int = 0
    limits: Limits = field(default_factory=dict)
    usage_factor: float = 1
    over_partition: bool = False
    """The flag `OverPartQOS`."""


@dataclass(frozen=True)
class Partition:
    """A partition. The table of nodes says which are in it."""

    name: str
    _: KW_ONLY
    is_default: bool = False
    """Without any, the first is the default."""
    tier: int = 1
    job_factor: int = 1
    qos: str | None = None
    billing_weights: Weights = ""
    max_time: Duration | None = None
    default_time: Duration | None = None
    default_mem_per_cpu: float = 0
    """`DefMemPerCPU`, in MiB. If both defaults of memory are 0, the site's apply."""
    default_mem_per_node: float = 0


@dataclass(frozen=True, kw_only=True)
class PrioritySettings:
    """The settings of `priority/multifactor`, with Slurm's defaults. Weights come first."""

    age: int = 0
    fair_share: int = 0
    job_size: int = 0
    partition: int = 0
    qos: int = 0
    association: int = 0
    tres: Weights = ""
    flags: Collection[str] = ()
    """`PriorityFlags`, such as "MAX_TRES"."""
    favor_small: bool = False
    max_age: Duration = "7-0"
    half_life: Duration = "7-0"
    """At 0, usage never fades."""
    period: Duration = "5"
    """`PriorityCalcPeriod`."""
    pass_time: float = 0
    """The time of any one pass, on the cluster's clock."""


@dataclass(frozen=True)
class Submission:
    """A job as it is handed to Slurm. What is None gets the site's default."""

    name: Name
    user: str
    tres: Tres = "cpu=1"
    """What the whole job takes, split evenly over its `node` count, which is 1 if not given."""
    _: KW_ONLY
    account: str | None = None
    qos: str | None = None
    partition: str | None = None
    """With several, as in "batch,debug", it may run in any, on the terms of the first."""
    time_limit: Duration | None = None
    """A number is seconds. A text is as for `sbatch`: minutes, "4:00:00" or "UNLIMITED"."""
    nice: int = 0


@dataclass(frozen=True)
class Reservation:
    """A reservation, or a time at which nodes were down. Its dates are in the log's zone."""

    name: str
    start: str
    end: str | None
    """None is until further notice."""
    _: KW_ONLY
    nodes: Collection[str] = ()
    cpu: float | None = None
    """So many of the nodes' cores, or of any nodes' if it names none. None is the whole nodes."""
    users: Collection[str] = ()
    accounts: Collection[str] = ()
    """The jobs of these users and accounts may use it."""
    repeat_days: int | None = None
    planned: bool = True
    """Whether the scheduler knew of it beforehand."""


class Unmodelled(NamedTuple):
    """A setting that affects scheduling, and that the translation leaves out."""

    setting: str
    value: str
    where: str

    def __str__(self) -> str:
        return f"{self.setting}={self.value} ({self.where})"
