"""Queues and limits, as the native module takes them."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from schedlet.cluster.arguments import Amounts, Name, count, parsed, thousandths
from schedlet.quantities import Quantity

_Parsed = Collection[tuple[str, int]]


class QueueSpec(NamedTuple):
    weight: int = 1000
    caps: _Parsed = ()
    share: float | None = None
    demand: _Parsed | None = None
    parent: Name | None = None
    guarantee: _Parsed | None = None
    jobs_max: int | None = None
    is_account: bool = False
    shares_parent: bool = False

    def changed(self, **given: Any) -> "QueueSpec":
        """With the keywords of `add_queue`, apart from those that are `...`."""
        return self._replace(
            **{
                field: _CONVERTERS[field](value) if field in _CONVERTERS else value
                for field, value in given.items()
                if value is not ...
            }
        )


class LimitSpec(NamedTuple):
    amounts: _Parsed
    jobs_max: int | None
    amount_seconds: _Parsed
    per_job: _Parsed
    time_limit_max: float | None


def limit_spec(
    amounts: Amounts | None,
    more_amounts: Mapping[str, Quantity],
    jobs_max: int | None,
    amount_seconds: Amounts | None,
    per_job: Amounts | None,
    time_limit_max: float | None,
) -> LimitSpec:
    return LimitSpec(
        parsed(amounts, more_amounts),
        _jobs_max(jobs_max),
        parsed(amount_seconds),
        parsed(per_job),
        time_limit_max,
    )


def _jobs_max(given: int | None) -> int | None:
    return None if given is None else count("jobs_max", given)


def _optional_amounts(given: Amounts | None) -> _Parsed | None:
    return None if given is None else parsed(given)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "weight": lambda weight: thousandths("weight", weight),
    "caps": parsed,
    "demand": _optional_amounts,
    "guarantee": _optional_amounts,
    "jobs_max": _jobs_max,
    "is_account": bool,
    "shares_parent": bool,
}
