"""A whole site, and its translation into a cluster and jobs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from html import escape
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from schedlet._cluster import Job
from schedlet.cluster.arguments import check_points, count
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.settings import RoundSettings
from schedlet.cluster.tables import GPU
from schedlet.errors import InputError
from schedlet.readers import Source
from schedlet.readers.slurm_values import MIB
from schedlet.slurm.accounts import Accounts, by_name, find, queue_name, title
from schedlet.slurm.hardware import Hardware
from schedlet.slurm.limits import SiteLimits
from schedlet.slurm.records import (
    Account,
    Partition,
    PrioritySettings,
    Qos,
    Reservation,
    Submission,
    Unmodelled,
    User,
)
from schedlet.slurm.values import (
    NODE,
    Duration,
    amounts_of,
    is_unset,
    number,
    seconds_of,
    weights_of,
)
from schedlet.slurm.weights import PriorityTerms, billing_rate, flags_of, priority_terms

if TYPE_CHECKING:
    from schedlet.readers import Log
    from schedlet.replays import Scenario
    from schedlet.replays.setting import AnySite, Setting

# Slurm decays usage once a second, and a cluster once a millisecond. With a half-life that is so
# many seconds shorter, it keeps the same part.
_HALF_LIFE_SHIFT = 0.346
_FIXED_WEIGHTS = ["job_size", "partition", "qos", "association"]
_RANK_MAX = 2**31
_RESERVATION = "ReservationName"


class Terms(NamedTuple):
    """The keywords of a `Job` that stand for a site's policy."""

    queue: str
    limits: tuple[str, ...]
    counts_in: tuple[str, ...]
    priority: int
    rank: int
    billing: float
    time_limit: float | None


class _Settled(NamedTuple):
    """What a submission names, or gets by default."""

    user: User
    qos: Qos
    partitions: list[Partition]
    time_limit: float | None
    tres: dict[str, float]
    models: dict[str, float]
    is_memory_by_cpu: bool


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """A Slurm site's nodes and policy. It never changes; `dataclasses.replace` makes a variant."""

    nodes: Source
    """Anything that `read_nodes` takes. If it names no partitions, each has all the nodes."""
    _: KW_ONLY
    accounts: Sequence[Account] = ()
    users: Sequence[User] = ()
    qos: Sequence[Qos] = (Qos("normal"),)
    partitions: Sequence[Partition] = (Partition("main"),)
    priorities: PrioritySettings | None = field(default_factory=PrioritySettings)
    """None is `priority/basic`, which goes by submission."""
    licenses: Mapping[str, int] = field(default_factory=dict)
    default_mem_per_cpu: float = 0
    """`DefMemPerCPU`, in MiB, for a submission that names no memory."""
    default_mem_per_node: float = 0
    """`DefMemPerNode`, which wins if both are set."""
    backfill: bool = True
    depth: int | None = 500
    """`bf_max_job_test`."""
    enforce_limits: bool = True
    """Whether `AccountingStorageEnforce` has `limits`."""
    limits_stop: bool = False
    """`assoc_limit_stop`: a job that a limit holds keeps later ones under that limit waiting."""
    reservations: Sequence[Reservation] = ()
    """A replay keeps these. The site's clusters do not, since their clocks know no dates."""
    unread: Sequence[Unmodelled] = ()
    """The settings in its files that none of these fields stands for."""

    def __post_init__(self) -> None:
        for name in ["accounts", "users", "qos", "partitions", "reservations", "unread"]:
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not self.partitions:
            raise InputError("a site needs a partition")
        if not isinstance(self.priorities, PrioritySettings | None):
            raise InputError(f"expected PrioritySettings or None, not {self.priorities!r}")
        object.__setattr__(self, "nodes", self._hardware.given)
        for partition in self.partitions:
            self._check(partition)
            _check_memory(partition, title(partition))
        _check_memory(self, "the site")
        # Both of these check what they read.
        _ = self.unmodelled, self.round_settings

    @cached_property
    def unmodelled(self) -> tuple[Unmodelled, ...]:
        """Every setting that affects scheduling, and that the cluster does not follow."""
        found = [*self.unread, *(it for it in self._limits.unmodelled if self.enforce_limits)]
        kept = dict.fromkeys(it.name for it in self.reservations if it.planned)
        found += [Unmodelled(_RESERVATION, name, "except in a replay") for name in kept]
        if "ACCRUE_ALWAYS" in flags_of(self._settings):
            found.append(Unmodelled("PriorityFlags", "ACCRUE_ALWAYS", "the site"))
        weights = [("PriorityWeightTRES", self._settings.tres, "the site")]
        weights += [("TRESBillingWeights", it.billing_weights, title(it)) for it in self.partitions]
        for setting, given, where in weights:
            others = {
                k: it for k, it in weights_of(given).items() if k not in self._hardware.totals
            }
            found += [Unmodelled(setting, f"{name}={it:g}", where) for name, it in others.items()]
        own = self._settings
        fixed = [count(f"the weight of {it}", getattr(own, it)) for it in _FIXED_WEIGHTS]
        if (points := sum(fixed) + sum(weights_of(own.tres).values())) > _RANK_MAX:
            where = f"a job's points beside age and fair share stop at {_RANK_MAX:,}"
            found.append(Unmodelled("PriorityWeight*", f"{points:.0f}", where))
        if len(self.partitions) > 1 and not self.backfill:
            found.append(Unmodelled("SchedulerType", "sched/builtin", "each partition by itself"))
        return tuple(found)

    @cached_property
    def round_settings(self) -> RoundSettings:
        """The settings of its clusters' rounds."""
        own = self._settings
        half_life = seconds_of("half_life", own.half_life)
        check_points(PriorityWeightAge=own.age, PriorityWeightFairshare=own.fair_share)
        return RoundSettings(
            order="submission" if self.priorities is None else "multifactor",
            backfill=self.backfill,
            depth=self.depth,
            preempt=False,
            overtake_limited=not self.limits_stop,
            half_life=max(half_life - _HALF_LIFE_SHIFT, half_life / 2) or None,
            period=seconds_of("period", own.period),
            period_offset=own.pass_time,
            age_weight=count("the weight of age", own.age),
            age_max=seconds_of("max_age", own.max_age),
            fair_share_weight=count("the weight of fair_share", own.fair_share),
        )

    def cluster(self) -> Cluster:
        """A new cluster with the site's nodes, tree, usage, limits and settings.

        An account's queue has its name, and a user's is "account/user". The user root has the
        default queue.
        """
        cluster = self._hardware.cluster()
        cluster.round_settings = self.round_settings
        self._accounts.add_to(cluster)
        if self.enforce_limits:
            self._limits.add_to(cluster)
        for partition in self.partitions:
            if partition.max_time is not None:
                longest = seconds_of("max_time", partition.max_time)
                cluster.add_limit(_max_time(partition), time_limit_max=longest)
        return cluster

    def terms(self, submission: Submission) -> Terms:
        """A job's queue, limits, tier, rank and billing rate, in any of the site's clusters."""
        user, qos, (partition, *_), time_limit, tres, _, _ = self._settle(submission)
        of_partition = None if partition.qos is None else find("QOS", partition.qos, self._qos)
        limits, counts_in = (
            self._limits.of_job(user, qos, of_partition) if self.enforce_limits else ([], [])
        )
        limits += [_max_time(partition)] * (partition.max_time is not None)
        rank = 0 if self.priorities is None else self.priority(submission).rank
        billing = billing_rate(
            tres,
            partition.billing_weights,
            licenses=self._hardware.licenses,
            max_tres="MAX_TRES" in flags_of(self._settings),
            usage_factor=qos.usage_factor,
        )
        listed = tuple(limits), tuple(counts_in)
        return Terms(queue_name(user), *listed, partition.tier, rank, billing, time_limit)

    def job(self, submission: Submission) -> Job:
        """The job to submit to any of the site's clusters."""
        own = self._settle(submission)
        partitions = [it.name for it in own.partitions]
        request = self._hardware.request(own.tres, own.models, partitions, own.is_memory_by_cpu)
        return Job(submission.name, request, **self.terms(submission)._asdict())

    def priority(self, submission: Submission, cluster: Cluster | None = None) -> PriorityTerms:
        """A job's priority and all its terms, as `sprio` shows them.

        Its fair share, and its age if it has been submitted, are those of the last pass in
        `cluster`. Without one, both are 0.
        """
        user, qos, (partition, *_), time_limit, tres, _, _ = self._settle(submission)
        age = fair_share = 0.0
        if cluster is not None:
            fair_share = cluster.tree_standing(queue_name(user)).fair_share_factor or 0
            settings = cluster.round_settings
            if settings.age_weight and submission.name in cluster:
                age = cluster.priority(submission.name).age / settings.age_weight * settings.age_max
        return priority_terms(
            self._settings,
            tres,
            cluster_tres=self._hardware.totals,
            partition_tres=self._hardware.partition_totals[partition.name],
            since_eligible=age,
            since_submission=age,
            fair_share=(fair_share, 1),
            partition=(partition.job_factor, max(it.job_factor for it in self.partitions)),
            qos=(qos.priority, max(it.priority for it in self.qos)),
            association=(
                self._accounts.inherited(user, "priority") or 0,
                self._accounts.priority_max,
            ),
            time_limit=time_limit,
            nice=submission.nice,
        )

    @property
    def policy(self) -> str:
        """The policy of a replay that stands for its scheduler."""
        return "multifactor" if self.priorities else "easy" if self.backfill else "fcfs"

    def scenario(self, **changes: Any) -> "Scenario":
        """The same as `Scenario(site=site, ...)`."""
        from schedlet.replays.scenario import scenario_of

        return scenario_of(None, {"site": self, **changes})

    def _set_up(self, log: "Log", scenario: "Scenario") -> "Setting":
        from schedlet.slurm.logs import set_up

        return set_up(self, log, scenario)

    def _lines(self) -> Sequence[str]:
        title, *details = self._summary(it for it in self.unmodelled if it.setting != _RESERVATION)
        planned = [it.planned for it in self.reservations]
        calendar = f"reservations: {sum(planned):,}; nodes down: {planned.count(False):,}"
        return [title, *[calendar] * bool(planned), *details]

    def _other_fits(self) -> Mapping[str, "AnySite"]:
        return {}

    def __repr__(self) -> str:
        return "\n  ".join(self._summary(self.unmodelled))

    def _repr_html_(self) -> str:
        first, *details = map(escape, self._summary(self.unmodelled))
        return f"<p><b>{first}</b></p><ul>{''.join(f'<li>{it}</li>' for it in details)}</ul>"

    def _summary(self, unmodelled: Iterable[Unmodelled]) -> list[str]:
        counts = {
            "node": len(self._hardware.nodes),
            "partition": len(self.partitions),
            "account": len(self._accounts.accounts) - 1,
            "user": len({user.name for user in self.users}),
        }
        parts = [f"{it:,} {noun}{'s' * (it != 1)}" for noun, it in counts.items()]
        by_setting: dict[tuple[str, str], list[Unmodelled]] = {}
        for it in unmodelled:
            is_of_many = it.where.startswith(("user", "account", "node"))
            by_setting.setdefault((it.setting, "" if is_of_many else str(it)), []).append(it)
        return [f"Slurm site of {', '.join(parts)} and {len(self.qos):,} QOS"] + [
            f"not modelled: {first}" + f", and {len(others):,} more like it" * bool(others)
            for first, *others in by_setting.values()
        ]

    @cached_property
    def _settings(self) -> PrioritySettings:
        return self.priorities or PrioritySettings()

    @cached_property
    def _qos(self) -> dict[str, Qos]:
        return by_name(Qos, self.qos)

    @cached_property
    def _partitions(self) -> dict[str, Partition]:
        return by_name(Partition, self.partitions)

    @cached_property
    def _usual_partition(self) -> Partition:
        return next((it for it in self.partitions if it.is_default), self.partitions[0])

    @cached_property
    def _hardware(self) -> Hardware:
        return Hardware(self.nodes, self.licenses, self._partitions)

    @cached_property
    def _accounts(self) -> Accounts:
        return Accounts(self.accounts, self.users)

    @cached_property
    def _limits(self) -> SiteLimits:
        return SiteLimits(self._accounts, self._qos.values(), self._hardware.resources)

    def _check(self, partition: Partition) -> None:
        if partition.qos is not None:
            find("QOS", partition.qos, self._qos)
        for name in ["tier", "job_factor"]:
            count(f"the {name} of {title(partition)}", getattr(partition, name), most=2**16)
        for name in ["max_time", "default_time"]:
            seconds_of(f"the {name} of {title(partition)}", getattr(partition, name) or 0)

    def _settle(self, submission: Submission) -> _Settled:
        if not isinstance(submission, Submission):
            raise InputError(f"expected a Submission, not {submission!r}")
        asked = str(submission.partition or self._usual_partition.name).split(",")
        partitions = [find("partition", name, self._partitions) for name in asked]
        partition = partitions[0]
        user = self._accounts.association(submission.user, submission.account, partition.name)
        qos = submission.qos or self._accounts.inherited(user, "default_qos") or "normal"
        limits = (submission.time_limit, partition.default_time, partition.max_time)
        limit = next((_time_limit(it) for it in limits if it is not None), None)
        taken = self._taken(submission, partition)
        return _Settled(user, find("QOS", qos, self._qos), partitions, limit, *taken)

    def _taken(
        self, submission: Submission, partition: Partition
    ) -> tuple[dict[str, float], dict[str, float], bool]:
        """Its amounts with the defaults, its GPUs by model, and whether memory goes by CPUs."""
        tres, has = amounts_of(submission.tres), self._hardware.resources
        typed = [name for name in tres if name.startswith(f"{GPU}:") and name not in has]
        models = {name.partition(":")[2].lower(): tres.pop(name) for name in typed}
        if models:
            # A count without a model is the total.
            tres[GPU] = max(tres.get(GPU, 0), sum(models.values()))
        if "cpu" in has:
            tres.setdefault("cpu", tres.get(NODE, 1))
        own = partition if partition.default_mem_per_cpu or partition.default_mem_per_node else self
        is_default = "memory" in has and "memory" not in tres
        if is_default:
            by_node = own.default_mem_per_node * tres.get(NODE, 1)
            tres["memory"] = round((by_node or own.default_mem_per_cpu * tres.get("cpu", 0)) * MIB)
        elif "memory" in tres:
            tres["memory"] = round(tres["memory"])
        return tres, models, is_default and not own.default_mem_per_node


def _check_memory(own: Site | Partition, where: str) -> None:
    for name in ["default_mem_per_cpu", "default_mem_per_node"]:
        number(f"the {name} of {where}", getattr(own, name), 2**40)


def _time_limit(given: Duration) -> float | None:
    if given == inf or (isinstance(given, str) and given.strip() and is_unset(given)):
        return None
    return seconds_of("time_limit", given) or None


def _max_time(partition: Partition) -> str:
    return f"MaxTime of {title(partition)}"
