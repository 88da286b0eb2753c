"""Slurm's limits as a cluster's. The kernel settles which of them a job is checked against."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from schedlet import _slurm
from schedlet.cluster.arguments import count, named
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.queues import limit_spec
from schedlet.errors import InputError, did_you_mean
from schedlet.quantities import AMOUNT_MAX, unit_amount
from schedlet.slurm.accounts import Accounts, Association, title
from schedlet.slurm.records import Qos, Unmodelled, User
from schedlet.slurm.values import amounts_of, seconds_of

KINDS = {name: (measure, counter) for name, measure, counter in _slurm.limit_kinds()}
"""Each kind's keyword of `add_limit`, and which jobs it counts together."""
_OF_QOS = [kind for kind, (_, counter) in KINDS.items() if counter != "per_association"]
_OF_ASSOCIATIONS = [
    kind for kind, (_, counter) in KINDS.items() if counter in ("shared", "per_association")
]
_ON_ONE_JOB = ("per_job", "time_limit_max")
_MEASURES = ("amounts", "jobs_max", "amount_seconds", *_ON_ONE_JOB)


class _SetLimit(NamedTuple):
    """One kind of limit on one resource, where it is set."""

    owner: str
    kind: str
    resource: str | None
    max: float

    def name_for(self, user: User | None) -> str:
        """The cluster's limit in which the jobs of this association count."""
        name = " ".join(filter(None, [self.kind, self.resource, "of", self.owner]))
        counter = KINDS[self.kind][1]
        if user is None or counter == "shared":
            return name
        if counter == "per_association":
            return name if self.owner == title(user) else f"{name} for {title(user)}"
        return f"{name} for {user.name if counter == 'per_user' else user.account.lower()}"

    def spec(self) -> Any:
        bound = self.max if self.resource is None else {self.resource: self.max}
        bounds: dict[str, Any] = dict.fromkeys(_MEASURES) | {KINDS[self.kind][0]: bound}
        return limit_spec(more_amounts={}, **bounds)


class SiteLimits:
    """All that is set on the associations and the QOS of a site with these resources."""

    def __init__(self, accounts: Accounts, qos: Iterable[Qos], resources: Collection[str]) -> None:
        self._accounts, self._resources = accounts, {name: it for it, name in enumerate(resources)}
        self.unmodelled: list[Unmodelled] = []
        self._of_qos = {it.name: [*self._read(it, _OF_QOS)] for it in qos}
        every: list[Association] = [*accounts.accounts.values(), *accounts.users.values()]
        self._of_associations = {title(it): [*self._read(it, _OF_ASSOCIATIONS)] for it in every}

    def add_to(self, cluster: Cluster) -> None:
        of_qos = [limit for own in self._of_qos.values() for limit in own]
        needed = {
            limit.name_for(user): limit
            for user in self._accounts.users.values()
            for limit in [*self._above(user), *of_qos]
        }
        # A large site has each of a few bounds once for every user.
        specs = {limit: limit.spec() for limit in set(needed.values())}
        for name, limit in needed.items():
            cluster._put_limit(name, specs[limit], False)

    def of_job(self, user: User, qos: Qos, of_partition: Qos | None) -> tuple[list[str], list[str]]:
        """The limits that it is held to, and those that it only counts in."""
        around = [(limit, "association") for limit in self._above(user)]
        around += [(limit, "job_qos") for limit in self._of_qos[qos.name]]
        if of_partition is not None and of_partition is not qos:
            around += [(limit, "partition_qos") for limit in self._of_qos[of_partition.name]]
        asked = [(it.kind, on, self._resources.get(it.resource or "", 0)) for it, on in around]
        exemptions = _slurm.select_limits(asked, bool(qos.over_partition))
        held_to, counts_in = list[str](), list[str]()
        for (limit, _), is_exempt in zip(around, exemptions, strict=True):
            if not is_exempt or KINDS[limit.kind][0] not in _ON_ONE_JOB:
                (counts_in if is_exempt else held_to).append(limit.name_for(user))
        return held_to, counts_in

    def _above(self, user: User) -> list[_SetLimit]:
        return [it for own in self._accounts.path(user) for it in self._of_associations[title(own)]]

    def _read(self, record: Association | Qos, kinds: list[str]) -> Iterator[_SetLimit]:
        owner = title(record)
        limits: dict[str, Any] = named("limit", record.limits)
        for kind, given in limits.items():
            if kind not in kinds:
                raise InputError(
                    f"{owner} cannot have the limit {kind!r}.{did_you_mean(kind, kinds)}"
                )
            try:
                yield from self._bounds(owner, kind, given)
            except InputError as error:
                raise InputError(f"{kind} of {owner}: {error}") from None

    def _bounds(self, owner: str, kind: str, given: Any) -> Iterator[_SetLimit]:
        measure = KINDS[kind][0]
        if measure == "jobs_max":
            yield _SetLimit(owner, kind, None, count("the number of jobs", given))
        elif measure == "time_limit_max":
            yield _SetLimit(owner, kind, None, seconds_of("the time", given))
        else:
            for resource, amount in amounts_of(given).items():
                most = amount * (60 if measure == "amount_seconds" else 1)
                if resource in self._resources and most * unit_amount(resource) <= AMOUNT_MAX:
                    yield _SetLimit(owner, kind, resource, most)
                else:
                    self.unmodelled.append(Unmodelled(kind, f"{resource}={amount:.15g}", owner))
