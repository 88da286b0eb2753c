"""A cluster's answers.

Amounts are plain numbers: bytes of memory, and otherwise as they were given, so half a core is
0.5. Costs and shares are parts of the whole cluster, and times are seconds.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from schedlet._cluster import Job, Plan
from schedlet.cluster.arguments import Name
from schedlet.cluster.nodes import Device, NodeSpec
from schedlet.cluster.zones import Zone


class DeviceGrant(NamedTuple):
    """A device that a member receives, for the need with this index."""

    device: Device
    position: int
    need: int
    share: float
    """1 for all of it."""
    memory: int | None
    """The bytes, if it is shared by memory."""

    @property
    def type(self) -> str:
        return self.device.type

    @property
    def name(self) -> str:
        return self.device.name

    @property
    def tags(self) -> Mapping[str, str]:
        return self.device.tags


class Placement(NamedTuple):
    """Where one member of a job goes, and what it receives of amounts, pools and devices."""

    node: Name
    amounts: dict[str, float]
    devices: tuple[DeviceGrant, ...]
    member: int
    alternative: int
    speed: float
    cores: tuple[int, ...] = ()
    """The numbers of the cores to pin an aligned member to, rising."""
    zones: Mapping[int, dict[str, float]] = MappingProxyType({})
    """What an aligned member takes of each of its zones: no amount, if only a device."""


class Victim(NamedTuple):
    """A job that must stop, or give up one member. Queues' figures are from before the plan."""

    job: Job
    node: Name
    reason: Literal["priority", "fair_share", "node_lost", "resize"]
    displacer: Name | None
    for_member: int
    """The displacer's member that it makes room for."""
    member: int
    shrinks: bool
    """Whether it only gives up that member, and goes on running."""
    requeued: bool
    message: str
    cost: float
    price: float
    """Its cost, or 0 if it yields by priority or leaves its queue above its share."""
    impact: float
    """The part of its queue's cost that it and the victims before it on its node make up."""
    queue_cost: float
    queue_share: float
    displacer_cost: float
    displacer_share: float
    exits: bool
    """Whether it holds room until `confirm_exit`."""

    @property
    def name(self) -> Name:
        return self.job.name

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Victim {self.message}>"


class Cause(NamedTuple):
    """A condition, and the number of nodes that fail it. A node can fail several."""

    condition: str
    resource: str | None
    nodes: int


class DomainRoom(NamedTuple):
    """The most members that a gang's topology leaves room for, when that is too few."""

    level: str | None
    """The required level; None if the gang may use the whole cluster."""
    members: int
    """The most that one domain of it could hold: now, or for "never" if nothing ran."""
    needed: int


class Round(NamedTuple):
    """What the host must do now. All of it has already happened in the cluster."""

    starts: tuple[Plan, ...]
    victims: tuple[Victim, ...]
    """Each holds its room until `confirm_exit` or `release`."""
    next_call: float | None
    """When to call again even if nothing happens meanwhile."""
    finished: bool
    """False if the budget ran out. The next call goes on from there."""
    considered: int


class Case(NamedTuple):
    """A job that could be evicted, as a judge sees it."""

    job: Job
    ran: float
    """How long it has run since it last started."""
    evictions: int
    """How often it has been evicted before."""
    displacer: Job
    """The job that wants its room."""


class Booking(NamedTuple):
    """A promise. Only an overrun, a lost node, a new window or a more urgent job can delay it."""

    job: Job
    start: float | None
    """When it starts at the latest; None if that turns on a job with no time limit."""
    placements: tuple[Placement, ...]
    """Where each member goes, unless it can start sooner elsewhere, and the least that it gets."""

    @property
    def nodes(self) -> tuple[Name, ...]:
        return tuple(placement.node for placement in self.placements)


class WindowStatus(NamedTuple):
    """A window, and the room that it keeps."""

    name: Name
    start: float
    """When it begins, or when it was added if that was later."""
    end: float
    nodes: tuple[Name, ...]
    access: Name | None
    amounts: dict[str, float]
    """What it keeps in all; empty if it keeps its nodes whole."""


class Shortage(NamedTuple):
    """What a job would pass: a limit, a cap, a pool's size, or what the nearest node has."""

    resource: str | None
    """None where jobs or seconds are counted."""
    limit: float
    used: float
    """Against a cap or a limit, bookings count too."""
    asked: float
    """In all against a cap or a limit, and otherwise for one member."""
    measure: str = "amounts"
    """What is counted, as in `Bound`."""


class Bound(NamedTuple):
    """One bound of a limit."""

    measure: Literal["amounts", "jobs_max", "amount_seconds", "per_job", "time_limit_max"]
    """The keyword of `add_limit` that sets it."""
    resource: str | None
    max: float
    used: float
    """What the running jobs count for; 0 for a bound on any one job."""


class Priority(NamedTuple):
    """A job's points under the multifactor order, as of the last pass. The most go first."""

    total: int
    own: int
    """Its `rank`, with the sign turned round."""
    age: int
    fair_share: int


class Wait(NamedTuple):
    """Why a job waits."""

    reason: str
    expected_start: float | None
    """When it could start if running jobs end at their time limits and no other starts first.

    For a job with a booking it is a promise, and behind another job's it is when that job starts.
    """
    message: str
    detail: str | None
    """What rules out each node, if it lacks room."""
    shortage: Shortage | None = None
    other_job: Name | None = None
    """One that has a booking, is ahead of it under a cap, is last in view, or has yet to exit."""
    window: Name | None = None
    """A window that is in its way."""
    limit: Name | None = None
    """The limit that holds it."""
    queue: Name | None = None
    """The queue whose cap holds it."""
    domain: DomainRoom | None = None
    """What its topology leaves room for, if that is too little."""

    def __str__(self) -> str:
        detail = "" if self.detail is None else f" ({self.detail})"
        start = self.expected_start
        return self.message + detail + ("" if start is None else f"; expected at {start:.15g}")


class ResourceStatus(NamedTuple):
    """An amount, device type or pool over the whole cluster."""

    kind: Literal["amount", "device", "pool", "machine_pool"]
    capacity: float
    free: float
    held: float
    attributes: tuple[str, ...]
    multiplier: float
    total: float | None
    victim_max: float | None


class DeviceStatus(NamedTuple):
    """A device, and what is left of it."""

    device: Device
    free_share: float
    free_memory: int


class NodeStatus(NamedTuple):
    """A node. What is free is negative where it is over-committed."""

    name: Name
    capacity: dict[str, float]
    free: dict[str, float]
    devices: tuple[DeviceStatus, ...]
    labels: dict[str, str]
    groups: tuple[str, ...]
    taints: tuple[tuple[str, str | None], ...]
    jobs_max: int | None
    drained: bool
    jobs: tuple[Name, ...]
    """The job of each member on it, oldest first."""
    zones: tuple[Zone, ...] = ()


class JobStatus(NamedTuple):
    """A job in a cluster. One that is "claiming" starts once its victims have exited."""

    job: Job
    state: Literal["waiting", "claiming", "running", "suspended", "exiting"]
    started: float | None
    placements: tuple[Placement, ...]
    submitted: float
    """For a job that was placed or adopted, when it started."""
    held: bool
    begin: float | None
    """The time before which no round starts it."""
    deadline: float | None
    """While it runs, when it reaches its time limit. Time spent suspended does not count."""
    exiting: tuple[int, ...]
    """The members that were told to exit, which hold their room until `confirm_exit`."""


class Standing(NamedTuple):
    """A queue's place in the cluster."""

    weight: float
    cost: float
    """Of what it holds."""
    share: float
    """What it is entitled to."""
    demand: float = 0.0
    """The cost of all that it wants, running or not."""
    allocation: Mapping[str, float] = MappingProxyType({})
    caps: Mapping[str, float] = MappingProxyType({})


class TreeStanding(NamedTuple):
    """A queue's place in the tree. The figures of a parent include the queues beneath it."""

    name: Name
    parent: Name | None
    depth: int
    """The number of queues above it."""
    is_leaf: bool
    weight: float
    shares_parent: bool
    guarantee: dict[str, float] | None
    """As it was given. None stands for the sum of its children's."""
    caps: dict[str, float]
    jobs_max: int | None
    running_jobs: int
    allocation: dict[str, float]
    assured: dict[str, float]
    """What the guarantees give it, with what all the queues want now."""
    cost: float
    share: float
    demand: float
    usage: float
    """Billing rates multiplied by seconds and decayed, as of the last pass."""
    level_fair_share: float | None
    """Its part of its siblings' weights over its part of their usage, which may be infinite."""
    rank: int | None
    """A leaf's rank in Fair Tree, from the number of leaves for the first down to 1."""
    fair_share_factor: float | None
    """Its rank over the number of leaves."""


def tree_standing_from_parts(*parts: Any) -> TreeStanding:
    return TreeStanding._make(field for part in parts for field in part)


def victim_from_parts(*parts: Any) -> Victim:
    """The native module cannot pass so many arguments at once."""
    return Victim._make(field for part in parts for field in part)


def node_from_parts(
    spec: NodeSpec,
    capacity: dict[str, float],
    free: dict[str, float],
    left: list[tuple[float, int]],
    jobs: list[Name],
    drained: bool,
) -> NodeStatus:
    return NodeStatus(
        spec.name,
        capacity,
        free,
        tuple(DeviceStatus(it, *rest) for it, rest in zip(spec.devices, left, strict=True)),
        dict(spec.labels),
        spec.groups,
        spec.taints,
        spec.jobs_max or None,
        drained,
        tuple(jobs),
        spec.zones,
    )
