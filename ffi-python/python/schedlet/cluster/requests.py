"""What a job asks for."""

from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from itertools import starmap
from numbers import Real
from sys import float_info
from typing import Any, Literal, NamedTuple, cast

from schedlet._cluster import Prepared
from schedlet.cluster import arguments
from schedlet.cluster.arguments import Amounts, Taints, listed, named
from schedlet.cluster.value import Value, shared
from schedlet.errors import InputError
from schedlet.quantities import Quantity, parse_quantity

GANG_MAX = 2**16
DEVICES_MAX = 64

Align = Literal["prefer"] | Literal["strict"] | Literal["single"]
PerDomain = tuple[str, int]
ALIGNS: tuple[Align | None, ...] = (None, "prefer", "strict", "single")
"""By the kernel's numbers."""


class Range(Value):
    """At least `min`, and as much more as is free, up to `preferred`."""

    def __init__(self, min: Quantity, preferred: Quantity) -> None:
        self.min, self.preferred = min, preferred
        self._made_by((min, preferred), min, preferred=preferred)


class Not(Value):
    """In a selector: the label has none of these values, or is absent."""

    def __init__(self, value: str | int, *others: str | int) -> None:
        self.values = (*listed(value), *others)
        self._made_by(self.values, *self.values)


class Presence(Enum):
    """In a selector: the node has the label, whatever its value, or lacks it."""

    EXISTS = "exists"
    ABSENT = "absent"

    def __repr__(self) -> str:
        return self.name


EXISTS, ABSENT = Presence.EXISTS, Presence.ABSENT
Test = str | int | Iterable[str | int] | Not | Presence
_Condition = tuple[int, int | None, bool, bool]


class _Ask(NamedTuple):
    resource: str
    min: int
    preferred: int
    is_pool: bool


class _Need(NamedTuple):
    resource: str
    min: int
    preferred: int
    share: int
    memory: int
    among: int
    floors: tuple[tuple[str, int], ...]


class _Selector(NamedTuple):
    label: str
    values: tuple[str, ...]
    is_negated: bool
    or_else: bool = False


class _Request(NamedTuple):
    asks: tuple[_Ask, ...]
    needs: tuple[_Need, ...]
    selectors: tuple[_Selector, ...]
    groups: tuple[str, ...]
    tolerations: tuple[tuple[str, str | None], ...]
    exclusive: bool
    align: int


class _Topology(NamedTuple):
    required: str | None
    preferred: str | None
    segment: PerDomain | None
    spread: PerDomain | None


class Need(Value):
    """So many devices of one type, each with at least the given attributes.

    Each device is taken whole, unless it is shareable and the need gives either a `share` of it
    or a `share_memory`. `among` lists the positions on a node that may serve.
    """

    def __init__(
        self,
        type: str,
        count: int | Range = 1,
        *,
        share: Quantity | None = None,
        share_memory: Quantity | None = None,
        among: Iterable[int] | None = None,
        floors: Amounts | None = None,
        **more_floors: Quantity,
    ) -> None:
        self.type, self.count, self.share, self.share_memory = type, count, share, share_memory
        self.among = None if among is None else listed(among)
        self.floors = named("attribute", floors, more_floors)
        if share is not None and share_memory is not None:
            raise InputError("a need gives either a share or a share_memory, not both")
        memory = 0 if share_memory is None else parse_quantity("share_memory", share_memory)
        if share_memory is not None and not memory:
            raise InputError("share_memory must be above 0")
        if self.among == ():
            raise InputError("among lists no position")
        positions = {arguments.count("among", it, most=DEVICES_MAX - 1) for it in self.among or ()}
        least, preferred = (arguments.count("a need's count", it) for it in _bounds(count))
        self._spec = _Need(
            arguments.text("a device type", type),
            least,
            max(least, preferred),
            0 if share is None else arguments.thousandths("share", share, 1, 1000),
            memory,
            sum(1 << position for position in positions),
            arguments.attribute_amounts(self.floors),
        )
        self._made_by(
            self._spec,
            *([type] if count == 1 else [type, count]),
            share=share,
            share_memory=share_memory,
            among=self.among,
            floors=dict(floors or {}),
            **more_floors,
        )


class Request(Value):
    """What one member of a job needs from one node.

    Amounts are keywords, or go in `amounts` if their names cannot be. An amount of a device type
    is so many whole devices, or a share of one. `selector` maps each label to a value, a list of
    values, `Not(...)`, `EXISTS` or `ABSENT`. The node must be in a group that matches one of
    `groups`, in any case and with `*` and `?` as wildcards. A toleration without a value covers
    every taint with its key. An `exclusive` request fits only an idle node, and receives all of it.

    With `align` it takes whole cores by number, and everything from the best set of a node's zones.
    Any set will do for "prefer", one as good as the idle node's for "strict", and only one zone for
    "single".
    """

    _conditions: tuple[_Condition, ...] = ()

    def __init__(
        self,
        *,
        amounts: Mapping[str, Quantity | Range] | None = None,
        devices: Need | Iterable[Need] = (),
        pools: Mapping[str, Quantity | Range] | None = None,
        selector: Mapping[str, Test] | None = None,
        groups: str | Iterable[str] = (),
        tolerations: Taints = (),
        exclusive: bool = False,
        align: Align | None = None,
        **more_amounts: Quantity | Range,
    ) -> None:
        self.amounts, self.pools = named("resource", amounts, more_amounts), named("pool", pools)
        self.devices: tuple[Need, ...] = _all_of((Need,), "devices", listed(devices))
        self.selector = {name: _kept(test) for name, test in named("label", selector).items()}
        self.groups = arguments.texts("a group", groups)
        self.tolerations = arguments.taint_pairs(tolerations)
        self.exclusive, self.align = bool(exclusive), align
        if not isinstance(align, str | None) or align not in ALIGNS:
            raise InputError(f"align must be 'prefer', 'strict', 'single' or None, not {align!r}")
        asked = named("resource", self.amounts, self.pools)
        spec = _Request(
            tuple(_ask(name, amount, name in self.pools) for name, amount in asked.items()),
            tuple(need._spec for need in self.devices),
            (*starmap(_condition, self._conditions), *starmap(_selector, self.selector.items())),
            self.groups,
            self.tolerations,
            self.exclusive,
            ALIGNS.index(align),
        )
        self._prepared = _prepare_plain(spec)
        selectors = spec.selectors if self._conditions else tuple(sorted(spec.selectors))
        self._made_by(
            spec._replace(asks=tuple(sorted(spec.asks)), selectors=selectors),
            *self._conditions,
            **more_amounts,
            amounts=dict(amounts or {}),
            devices=list(self.devices),
            pools=self.pools,
            selector=self.selector,
            groups=list(self.groups),
            tolerations=list(self.tolerations),
            exclusive=self.exclusive or None,
            align=align,
        )


class LoadedRequest(Request):
    """A request from a snapshot of Rust's or C's, whose conditions need not fit a `selector`.

    Each is a label, a value or None for any, whether it is negated, and whether it is an
    alternative to the one before.
    """

    def __init__(self, *conditions: _Condition, **keywords: Any) -> None:
        self._conditions = conditions
        super().__init__(**keywords)


class Alternatives(Value):
    """Several ways to run a job, each a `Request` or a pair of one and its speed.

    The fastest that fits now is taken, and among equals the first.
    """

    def __init__(self, *alternatives: Request | tuple[Request, float]) -> None:
        requests, speeds = _pairs("alternatives", alternatives, (Request,))
        for speed in speeds:
            if not isinstance(cast(object, speed), Real) or not 0 < speed <= float_info.max:
                raise InputError(f"a speed must be positive and finite, not {speed!r}")
        self.requests: tuple[Request, ...] = requests
        self.speeds = tuple(map(float, speeds))
        prepared = tuple(zip((it._prepared for it in requests), self.speeds, strict=True))
        self._prepared = _prepare_alternatives(prepared)
        self._made_by((requests, self.speeds), *alternatives)


class Gang(Value):
    """Members that are placed together or not at all, numbered from 0 in the order given.

    Each is a `Request` or `Alternatives`, or a pair of one and a count. All of the gang's nodes
    have the same value of `uniform_label`. The gang takes the amounts of pools in `once` one time,
    however many members it has, and keeps them until the last has gone.

    All members lie in one domain of the `required` level, and in as few as there is room for down
    to the `preferred` one. With `segment=("rack", 4)` each rack holds a multiple of 4 members, and
    with `spread=("node", 2)` no node holds more than 2. Unlike members may have only `required`.
    """

    def __init__(
        self,
        *members: Request | Alternatives | tuple[Request | Alternatives, int],
        uniform_label: str | None = None,
        one_per_node: bool = False,
        once: Amounts | None = None,
        required: str | None = None,
        preferred: str | None = None,
        segment: PerDomain | None = None,
        spread: PerDomain | None = None,
    ) -> None:
        requests, counts = _pairs("members", members, (Request, Alternatives))
        runs: list[tuple[Request | Alternatives, int]] = []
        for request, given in zip(requests, counts, strict=True):
            # Like members make one run however they were listed, so that the gang can be resized.
            count = arguments.count("a count of members", given, 1, GANG_MAX)
            runs.append(
                (request, count + (runs.pop()[1] if runs and runs[-1][0] == request else 0))
            )
        self.members, self.one_per_node = tuple(runs), bool(one_per_node)
        self.size = arguments.count("a gang's size", sum(counts), 1, GANG_MAX)
        self.uniform_label = uniform_label
        if uniform_label is not None:
            arguments.text("uniform_label", uniform_label)
        prepared = tuple((request._prepared, count) for request, count in runs)
        self.once = named("pool", once)
        pools = Request(pools=self.once) if self.once else None
        topology = _Topology(
            None if required is None else arguments.text("the required level", required),
            None if preferred is None else arguments.text("the preferred level", preferred),
            _per_domain("segment", segment),
            _per_domain("spread", spread),
        )
        self.required, self.preferred, self.segment, self.spread = topology
        if self.segment and self.size % self.segment[1]:
            raise InputError(f"{self.size} members do not make segments of {self.segment[1]}")
        self._prepared = _prepare_gang(
            prepared, uniform_label, self.one_per_node, pools._prepared if pools else None, topology
        )
        self._made_by(
            (self.members, uniform_label, self.one_per_node, pools, topology),
            *self.members,
            uniform_label=uniform_label,
            one_per_node=self.one_per_node or None,
            once=self.once,
            **topology._asdict(),
        )


AnyRequest = Request | Alternatives | Gang

# Equal requests that are made one after another then share a cluster's record of them.
_prepare_plain = lru_cache(1024)(Prepared.plain)
_prepare_alternatives = lru_cache(256)(Prepared.alternatives)
_prepare_gang = lru_cache(256)(Prepared.gang)
# Jobs that are each made from keywords share their request.
_plain_request = lru_cache(1024)(Request)


def request_of_job(request: Any, members: int | None, asks: dict[str, Any] | None) -> Any:
    """The request that the arguments of `Job` describe."""
    asks = asks or {}
    topology = {}
    if not asks.keys().isdisjoint(_Topology._fields):
        topology = {key: it for key in _Topology._fields if (it := asks.pop(key, None)) is not None}
    if request is None:
        are_plain = all(type(it) in (int, str) for it in asks.values())
        request = _plain_request(**asks) if are_plain else shared(Request(**asks))
    elif not isinstance(request, AnyRequest):
        raise InputError(f"a job's request is a Request, Alternatives or Gang, not {request!r}")
    elif asks:
        raise InputError(f"a job that is given a request takes no {', '.join(asks)} beside it")
    elif topology and isinstance(request, Gang):
        raise InputError(f"give {', '.join(topology)} to the Gang, not to the job beside it")
    if members is None and not topology:
        return request
    return shared(Gang((request, 1 if members is None else members), **topology))


def _per_domain(what: str, given: PerDomain | None) -> PerDomain | None:
    if given is None:
        return None
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"{what} must be a level and a number, as in ('rack', 4), not {given!r}")
    level = arguments.text(f"the level of a {what}", given[0])
    return level, arguments.count(f"the members of a {what}", given[1], 1, GANG_MAX)


def _bounds(amount: Quantity | Range) -> tuple[Quantity, Quantity]:
    return (amount.min, amount.preferred) if isinstance(amount, Range) else (amount, amount)


def _ask(name: str, amount: Quantity | Range, is_pool: bool) -> _Ask:
    if not isinstance(amount, Range):
        return _Ask(name, parse_quantity(name, amount), 0, is_pool)
    least, preferred = (parse_quantity(name, bound) for bound in _bounds(amount))
    return _Ask(name, least, preferred, is_pool)


def _kept(test: Test) -> Test:
    """A list of values is copied, so that the caller's later changes to it do not show."""
    return test if isinstance(test, str) or not isinstance(test, Iterable) else list(test)


def _condition(label: int, value: int | None, is_negated: bool, or_else: bool) -> _Selector:
    return _Selector(str(label), () if value is None else (str(value),), is_negated, or_else)


def _selector(label: str, test: Test) -> _Selector:
    if isinstance(test, Presence):
        return _Selector(label, (), test is ABSENT)
    values = test.values if isinstance(test, Not) else listed(test)
    if not values:
        raise InputError(f"the selector for {label!r} lists no value")
    texts = sorted({arguments.label_value(label, value) for value in values})
    return _Selector(label, tuple(texts), isinstance(test, Not))


def _all_of(classes: tuple[type, ...], what: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    for value in values:
        if not isinstance(value, classes):
            expected = " or ".join(it.__name__ for it in classes)
            raise InputError(f"each of the {what} must be a {expected}, not {value!r}")
    return values


def _pairs(
    what: str, parts: tuple[Any, ...], classes: tuple[type, ...]
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The requests, and the number that goes with each, which is 1 if none is given."""
    arguments.count(f"the number of {what}", len(parts), 1, GANG_MAX)
    pairs = [part if isinstance(part, tuple) and len(part) == 2 else (part, 1) for part in parts]
    requests, numbers = zip(*pairs, strict=True)
    return _all_of(classes, what, requests), numbers
