"""Costs, shares and the order of victims, for a host that wants them without a cluster."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

from schedlet import _cluster
from schedlet.cluster.arguments import Amounts, parsed, thousandths
from schedlet.cluster.results import Standing
from schedlet.errors import InputError, did_you_mean

Queue = TypeVar("Queue", bound=Hashable)


class Price(NamedTuple):
    """A job's turn to yield."""

    job: int
    """Its index in the caller's arrays."""
    price: float
    """Its cost, or 0 if it yields by priority or leaves its queue above its share."""
    impact: float
    """The part of its queue's cost that has gone once it has."""


def cost(amounts: Amounts, totals: Amounts, multipliers: Amounts | None = None) -> float:
    """The largest multiplier * amount / total of any resource. A total of 0 adds nothing."""
    total, multipliers = dict(parsed(totals)), multipliers or {}
    for name in [*amounts, *multipliers]:
        if name not in total:
            raise InputError(f"{name!r} has no total.{did_you_mean(name, total)}")
    weights = {name: thousandths("multiplier", multipliers.get(name, 1)) for name in total}
    return _cluster.cost([(it, total[name], weights[name]) for name, it in parsed(amounts)])


def fair_shares(
    weights: Collection[float], demands: Collection[float] | None = None
) -> list[float]:
    """Each queue's share of 1: by weight, but never above its demand, which is a cost."""
    wanted = _column("demands", demands, len(weights), 1.0)
    return _cluster.fair_shares(list(zip(map(_weight, weights), wanted, strict=True)))


def order_victims(
    costs: Collection[float],
    queues: Collection[Queue],
    standings: Mapping[Queue, Standing],
    *,
    queue: Queue,
    priority: int = 0,
    priorities: Collection[int] | None = None,
    started: Collection[float] | None = None,
    orders: Collection[int] | None = None,
) -> list[Price]:
    """The order in which one node's jobs yield to a job of this `queue` and `priority`.

    The arrays have an item for each job. Jobs of higher priority are left out, and so are those of
    equal priority in the same queue. Within a queue and priority, the lowest of `orders` yields
    first.
    """
    numbers = {name: number for number, name in enumerate(standings)}
    if missing := [name for name in queues if name not in numbers]:
        raise InputError(f"the queue {missing[0]!r} has no standing")
    jobs = zip(
        costs,
        [numbers[name] for name in _column("queues", queues, len(costs), None)],
        _column("priorities", priorities, len(costs), 0),
        _column("started", started, len(costs), 0),
        _column("orders", orders, len(costs), 0),
        strict=True,
    )
    rows = [(_weight(it.weight), it.cost, it.share) for it in standings.values()]
    ordered = _cluster.order_victims(list(jobs), rows, priority, numbers.get(queue, len(numbers)))
    return list(map(Price._make, ordered))


def _weight(weight: float) -> int:
    return thousandths("weight", weight, least=1)


def _column(what: str, values: Collection[Any] | None, length: int, default: Any) -> list[Any]:
    if values is not None and len(values) != length:
        raise InputError(f"{what} has {len(values)} items, not {length}")
    return [default] * length if values is None else list(values)
