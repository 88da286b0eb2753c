"""The cluster. The calls that are made for every job are those of its native base."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from functools import partial
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, SupportsIndex

import schedlet
from schedlet import _cluster
from schedlet._cluster import Job
from schedlet.cluster import arguments
from schedlet.cluster.arguments import Amounts, Name, Taints, listed, named, parsed, thousandths
from schedlet.cluster.nodes import Device, NodeSpec
from schedlet.cluster.queues import QueueSpec, limit_spec
from schedlet.cluster.requests import AnyRequest
from schedlet.cluster.windows import WindowSpec, room_of
from schedlet.cluster.zones import Cores, Zone, core_numbers
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import Quantity, parse_quantity

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from schedlet.cluster.bulk import Placed
    from schedlet.cluster.settings import RoundSettings, Rules
    from schedlet.cluster.tree import Tree
    from schedlet.readers import Source, Worker

_USAGE_MAX = 1e97
_LEVELS_MAX = 8
_CHANGEABLE = {
    "time_limit",
    "time_limit_min",
    "priority",
    "rank",
    "queue",
    "preemptible",
    "members_min",
    "access",
    "limits",
    "counts_in",
    "billing",
}


class Seat(NamedTuple):
    """Where one member of a running job is, and what it holds.

    Of devices, amounts and cores that are not given, it holds what it would be granted now, and at
    least its minimums. Only an aligned member has `cores`.
    """

    node: Name
    devices: Collection[str] = ()
    alternative: int = 0
    amounts: Amounts | None = None
    cores: Cores = ()


class _SeatSpec(NamedTuple):
    node: Name
    devices: list[str]
    alternative: int
    amounts: Collection[tuple[str, int]]
    cores: tuple[int, ...]


class Cluster(_cluster.Cluster):
    """Nodes, queues and jobs, and every decision about them. A call that fails changes nothing.

    Resources and device types are learned from the nodes. Declare them in `resources` and
    `device_types`, which gives each type's attributes, to catch a misspelling on a node too, or to
    ask for something before any node has it. `pools` are counted per job and `machine_pools` per
    machine. `levels` are as for `set_levels`.

    Names are texts or integers. Times are seconds on the caller's clock, to a millisecond; a call
    without `now` happens at the latest time given. One thread uses a cluster at a time.
    """

    def __init__(
        self,
        *,
        resources: Iterable[str] | None = None,
        device_types: Mapping[str, Iterable[str]] | None = None,
        pools: Amounts | None = None,
        machine_pools: Mapping[str, int] | None = None,
        levels: str | Iterable[str] = (),
        score: str | None = None,
        rules: "Rules | None" = None,
        round_settings: "RoundSettings | None" = None,
    ) -> None:
        if resources is not None:
            self._declare_amounts(arguments.texts("a resource", resources))
        for name, attributes in named("device type", device_types).items():
            self.add_device_type(name, attributes)
        for sizes, per_machine in [(pools, False), (machine_pools, True)]:
            for name, size in named("pool", sizes).items():
                self.set_pool(name, size, per_machine=per_machine)
        if levels := listed(levels):
            self.set_levels(levels)
        if score is not None:
            self.score = score
        if rules is not None:
            self.rules = rules
        if round_settings is not None:
            self.round_settings = round_settings

    @classmethod
    def from_nodes(cls, nodes: "Source", **keywords: Any) -> Self:
        """A cluster of the nodes in anything that `readers.read_nodes` takes.

        GPUs are shareable devices numbered from 0, and partitions are groups. The GPUs' model and
        other columns of text are labels, and so is each feature, as "feature:NAME".
        """
        from schedlet.cluster.tables import node_specs

        cluster = cls(**keywords)
        for spec in node_specs(nodes):
            cluster._put_node(spec, False)
        return cluster

    def set_levels(self, levels: str | Iterable[str]) -> None:
        """Names the labels that say how near nodes are to each other, from the widest.

        The last level is always "node", whether it is listed or not. Jobs are then packed into few
        domains, and gangs may name these levels. Running jobs stay where they are.
        """
        names = arguments.texts("a level", levels)
        names = names[:-1] if names[-1:] == ("node",) else names
        if "node" in names:
            raise InputError("'node' is the last level: list the levels from the widest")
        if len(names) > _LEVELS_MAX:
            raise InputError(f"a cluster may have {_LEVELS_MAX} levels, not {len(names)}")
        self._set_levels([*named("level", *({name: None} for name in names))])

    def add_device_type(self, name: str, attributes: Iterable[str] = ()) -> None:
        """Declares a device type, or more of its attributes. Any other is then an error."""
        given = dict.fromkeys(arguments.texts("an attribute", attributes), 0)
        names = [attribute for attribute, _ in arguments.attribute_amounts(given)]
        self._declare_device_type(arguments.text("a device type", name), names)

    def set_pool(self, name: str, size: Quantity, *, per_machine: bool | None = None) -> None:
        """Adds a pool, or changes its size, even to less than its jobs hold.

        A node takes one from a pool that is `per_machine`, however many of its jobs ask.
        """
        amount = parse_quantity(arguments.text("a pool's name", name), size)
        if per_machine is None:
            per_machine = name in (known := self.resources) and known[name].kind == "machine_pool"
        self._set_pool(name, amount, per_machine)

    def update_resource(
        self,
        name: str,
        *,
        multiplier: Quantity | EllipsisType = ...,
        total: Quantity | EllipsisType | None = ...,
        victim_max: Quantity | EllipsisType | None = ...,
    ) -> None:
        """Changes how a resource counts in costs. What is not given stays as it is.

        At a `multiplier` of 0 it counts for fitting only. `total` stands in for the sum over the
        nodes. A job that holds more than `victim_max` is never evicted.
        """
        limits = {
            field: None if quantity is None else parse_quantity(name, quantity)
            for field, quantity in [("total", total), ("victim_max", victim_max)]
            if quantity is not ...
        }
        weight = None if multiplier is ... else thousandths("multiplier", multiplier)
        self._set_costs(name, weight, limits)

    def add_node(
        self,
        name: Name,
        *,
        amounts: Amounts | None = None,
        devices: Device | Iterable[Device] = (),
        zones: Zone | Iterable[Zone] = (),
        labels: Mapping[str, str | int] | None = None,
        groups: str | Iterable[str] = (),
        taints: Taints = (),
        jobs_max: int | None = None,
        **more_amounts: Quantity,
    ) -> None:
        """Adds a machine, all of whose workers draw on the same amounts and devices.

        Amounts are keywords, or go in `amounts` if their names cannot be. `jobs_max` is its number
        of workers. An amount that is not given is the sum over the `zones`. Ties between nodes go
        to the one that was added first.
        """
        given, workers = parsed(amounts, more_amounts), _workers(jobs_max)
        spec = NodeSpec(name).changed(given, devices, labels, groups, taints, workers, zones)
        self._put_node(spec, False)

    def add_worker(self, worker: "Worker", **keywords: Any) -> None:
        """Adds the machine that a worker file describes. The keywords are those of `add_node`."""
        from schedlet.cluster.tables import node_of

        self.add_node(**node_of(worker) | keywords)

    def update_node(
        self,
        name: Name,
        *,
        amounts: Amounts | None = None,
        devices: Device | Iterable[Device] | None = None,
        zones: Zone | Iterable[Zone] | None = None,
        labels: Mapping[str, str | int] | None = None,
        groups: str | Iterable[str] | None = None,
        taints: Taints | None = None,
        jobs_max: int | EllipsisType | None = ...,
        **more_amounts: Quantity,
    ) -> None:
        """Changes the amounts that are given, and replaces each other part that is given.

        Jobs keep what they hold, even if that is now more than the node has. A device stays the
        same one for as long as it keeps its type and name.
        """
        old, given = self._node_spec(name), parsed(amounts, more_amounts)
        workers = old.jobs_max if jobs_max is ... else _workers(jobs_max)
        self._put_node(old.changed(given, devices, labels, groups, taints, workers, zones), True)

    def add_queue(
        self,
        name: Name,
        *,
        parent: Name | None = None,
        weight: Quantity = 1,
        guarantee: Amounts | None = None,
        caps: Amounts | None = None,
        jobs_max: int | None = None,
        share: float | None = None,
        demand: Amounts | None = None,
        is_account: bool = False,
        shares_parent: bool = False,
    ) -> None:
        """Adds a queue, at the top of the tree or under a `parent`. Only leaves hold jobs.

        Its `weight` counts against its siblings'. Without a `guarantee`, it has the sum of its
        children's. Rounds keep it and the queues beneath it within `caps` and `jobs_max`.

        A host that keeps its own accounts can supply its `share`, or its `demand`: all that it
        wants, running or not. One that `is_account` is no leaf even without children, and
        `shares_parent` is Slurm's `Fairshare=parent`.
        """
        spec = QueueSpec(share=share, parent=parent).changed(
            weight=weight,
            guarantee=guarantee,
            caps=caps,
            jobs_max=jobs_max,
            demand=demand,
            is_account=is_account,
            shares_parent=shares_parent,
        )
        self._put_queue(name, spec, False)

    def update_queue(
        self,
        name: Name,
        *,
        parent: Name | EllipsisType | None = ...,
        weight: Quantity | EllipsisType = ...,
        guarantee: Amounts | EllipsisType | None = ...,
        caps: Amounts | EllipsisType | None = ...,
        jobs_max: int | EllipsisType | None = ...,
        share: float | EllipsisType | None = ...,
        demand: Amounts | EllipsisType | None = ...,
        is_account: bool | EllipsisType = ...,
        shares_parent: bool | EllipsisType = ...,
    ) -> None:
        """Replaces each part that is given. With a `parent` it moves, with all that is in it."""
        spec = QueueSpec(**self._queue_spec(name)).changed(
            parent=parent,
            weight=weight,
            guarantee=guarantee,
            caps=caps,
            jobs_max=jobs_max,
            share=share,
            demand=demand,
            is_account=is_account,
            shares_parent=shares_parent,
        )
        self._put_queue(name, spec, True)

    @property
    def tree(self) -> "Tree":
        """Each queue's `tree_standing` by its name, all read at once. It prints as a table."""
        from schedlet.cluster.tree import Tree

        return Tree(self._tree(), by_usage=self._round_settings()["order"] == "multifactor")

    def set_usage(self, queue: Name, usage: float) -> None:
        """Gives a leaf its usage as of the last pass.

        That is billing rates multiplied by seconds, such as `RawUsage` from Slurm's `sshare`.
        """
        if isinstance(usage, int | float) and usage >= _USAGE_MAX:
            raise InputError(
                f"queue {queue!r}: usage must be finite and below {_USAGE_MAX:g}, not {usage}"
            )
        super().set_usage(queue, usage)

    def add_limit(
        self,
        name: Name,
        *,
        amounts: Amounts | None = None,
        jobs_max: int | None = None,
        amount_seconds: Amounts | None = None,
        per_job: Amounts | None = None,
        time_limit_max: float | None = None,
        **more_amounts: Quantity,
    ) -> None:
        """Adds a limit, to which rounds hold the jobs that list it, whatever their queues.

        Amounts and `jobs_max` bound what those jobs hold together, and `amount_seconds` the sum of
        their amounts multiplied by the time that each has left. `per_job` and `time_limit_max`
        bound any one of them. A bound of 0 allows nothing.
        """
        spec = limit_spec(amounts, more_amounts, jobs_max, amount_seconds, per_job, time_limit_max)
        self._put_limit(name, spec, False)

    def update_limit(
        self,
        name: Name,
        *,
        amounts: Amounts | None = None,
        jobs_max: int | None = None,
        amount_seconds: Amounts | None = None,
        per_job: Amounts | None = None,
        time_limit_max: float | None = None,
        **more_amounts: Quantity,
    ) -> None:
        """Changes the given bounds, which the limit must have. Jobs that run go on."""
        spec = limit_spec(amounts, more_amounts, jobs_max, amount_seconds, per_job, time_limit_max)
        self._put_limit(name, spec, True)

    def set_allocation(self, queue: Name, amounts: Amounts | None) -> None:
        """Says what a queue holds now, here and elsewhere. None goes back to what is here."""
        self._set_allocation(queue, None if amounts is None else parsed(amounts))

    def add_window(
        self,
        name: Name,
        *,
        start: float | None = None,
        end: float,
        nodes: Name | Iterable[Name] | None = None,
        access: Name | None = None,
        amounts: Amounts | None = None,
        **more_amounts: Quantity,
    ) -> None:
        """Has rounds keep room free from `start`, by default now, until `end`.

        It keeps `nodes` whole, or else the amounts in all, from those nodes or from any. Only jobs
        with its `access` may use the room; without one it is for maintenance. Jobs that already run
        are left alone.
        """
        names, kept = room_of(name, nodes, amounts, more_amounts)
        self._add_window(WindowSpec(name, start, end, names, access, kept))

    def adopt(
        self, job: Job, on: Name | Seat | Iterable[Name | Seat], *, started: float | None = None
    ) -> None:
        """Takes in a job that already runs, given a node or a `Seat` for each member.

        The caller is believed even if the node is drained, fails a selector, has lost devices or is
        left over-committed. `started` does not move the clock.
        """
        given = [on] if isinstance(on, Seat) else listed(on)
        self._adopt(
            job, [_seat_spec(it if isinstance(it, Seat) else Seat(it)) for it in given], started
        )

    def update_job(self, job: Job | Name, **changes: Any) -> None:
        """Changes the given keywords of a `Job`, whether it waits or runs. It keeps its age.

        They are `time_limit`, `time_limit_min`, `priority`, `rank`, `queue`, `preemptible`,
        `members_min`, `access`, `limits`, `counts_in` and `billing`. It keeps its booking unless
        it gets a longer time limit or another access.
        """
        for keyword in changes.keys() - _CHANGEABLE:
            hint = did_you_mean(keyword, sorted(_CHANGEABLE))
            raise InputError(f"a job's {keyword} cannot change.{hint}")
        name_and_request, keywords = self._job_spec(job).__getnewargs_ex__()
        self._update_job(Job(*name_and_request, **keywords | changes))

    def reorder(
        self, job: Job | Name, *, priority: int | None = None, rank: int | None = None
    ) -> None:
        """`update_job`, for only the priority and the rank."""
        changes = {"priority": priority, "rank": rank}
        self.update_job(job, **{name: it for name, it in changes.items() if it is not None})

    def suspend(
        self, job: Job | Name, *, frees: str | Iterable[str] = "cpu", now: float | None = None
    ) -> None:
        """Suspends a running job, which gives back the amounts and pools in `frees`.

        It keeps the rest, and its time limit stops running until `resume`.
        """
        self._suspend(job, arguments.texts("a resource", frees), now)

    def place_many(
        self,
        names: Iterable[Name],
        requests: Collection[AnyRequest] | None = None,
        *,
        queue: Name | None = None,
        priority: int = 0,
        preemptible: bool = False,
        limits: Name | Iterable[Name] | None = None,
        counts_in: Name | Iterable[Name] | None = None,
        billing: float | None = None,
        now: float | None = None,
        amounts: "Mapping[str, ArrayLike] | None" = None,
        **more_amounts: "ArrayLike",
    ) -> "Placed":
        """Places jobs in order, in free room, while other threads run.

        Give a request for each name, or an array for each resource. An error or Ctrl-C releases
        those that it had placed.
        """
        from schedlet.cluster import bulk

        each = names.tolist() if hasattr(names, "tolist") else listed(names)
        terms: dict[str, Any] = {"queue": queue, "priority": priority, "preemptible": preemptible}
        for keyword, given in [("limits", limits), ("counts_in", counts_in)]:
            terms[keyword] = None if given is None else listed(given)
        terms["billing"] = billing
        columns = named("resource", amounts, more_amounts)
        kinds, indexes = bulk.kinds_of_job(len(each), requests, columns, terms)
        return bulk.Placed(*self._place_many(each, kinds, indexes, now))

    @property
    def rules(self) -> "Rules":
        """The stages of preemption."""
        return schedlet.Rules(**self._rules())

    @rules.setter
    def rules(self, rules: "Rules") -> None:
        self._set_rules(_checked(rules, schedlet.Rules))

    @property
    def round_settings(self) -> "RoundSettings":
        """How rounds decide."""
        return schedlet.RoundSettings(**self._round_settings())

    @round_settings.setter
    def round_settings(self, settings: "RoundSettings") -> None:
        settings = _checked(settings, schedlet.RoundSettings)
        arguments.check_points(
            age_weight=settings.age_weight, fair_share_weight=settings.fair_share_weight
        )
        self._set_round_settings(settings)

    def copy(self) -> Self:
        """A cluster of its own that gives the same answers, to try something on."""
        copy = type(self).__new__(type(self))
        copy._copy_from(self)
        vars(copy).update(vars(self))
        return copy

    def save(self) -> bytes:
        """A snapshot of all that a later answer depends on, which Rust and C can load too."""
        from schedlet.cluster import note

        return self._save(note.write)

    @classmethod
    def load(
        cls, snapshot: bytes | bytearray | memoryview, *, resources: Iterable[str] = ()
    ) -> Self:
        """The cluster that was saved. A snapshot that is damaged, cut or newer is an `InputError`.

        In a snapshot from Rust or C, all is named by its key or number. `resources` can give that
        one's resources their names, in the order of their numbers.
        """
        from schedlet.cluster import note

        if not isinstance(snapshot, bytes | bytearray | memoryview):
            raise InputError(f"a snapshot is bytes, not {type(snapshot).__name__}")
        cluster = cls.__new__(cls)
        cluster._load(bytes(snapshot), note.read, arguments.texts("a resource", resources))
        return cluster

    def __getstate__(self) -> tuple[bytes, list[object], dict[str, Any]]:
        from schedlet.cluster import note

        others: list[object] = []
        return self._save(partial(note.write, others=others)), others, vars(self)

    def __setstate__(self, state: tuple[bytes, list[object], dict[str, Any]]) -> None:
        from schedlet.cluster import note

        snapshot, others, attributes = state
        self._load(snapshot, partial(note.read, others=others), ())
        vars(self).update(attributes)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # The older protocols would try to pickle the native base by itself.
        return super().__reduce_ex__(max(2, int(protocol)))

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copy = memo[id(self)] = self.copy()
        vars(copy).update(deepcopy(vars(self), memo))
        return copy

    def __repr__(self) -> str:
        from schedlet.cluster.display import cluster_text

        return f"<Cluster of {cluster_text(self)}>"

    def _repr_html_(self) -> str:
        from schedlet.cluster.display import cluster_html

        return cluster_html(self)


def _seat_spec(seat: Seat) -> _SeatSpec:
    devices, cores = [*map(str, listed(seat.devices))], core_numbers(seat.cores)
    alternative = arguments.count("alternative", seat.alternative)
    return _SeatSpec(seat.node, devices, alternative, parsed(seat.amounts), cores)


def _workers(jobs_max: int | None) -> int:
    return 0 if jobs_max is None else arguments.count("jobs_max", jobs_max, least=1)


def _checked(value: Any, expected: type) -> Any:
    if not isinstance(value, expected):
        raise InputError(f"expected {expected.__name__}, not {value!r}")
    return value
