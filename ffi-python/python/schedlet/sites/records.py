"""The parts of a fitted site. Times are dates, or the log's seconds."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from schedlet.cluster.arguments import count, named, text, texts
from schedlet.errors import InputError
from schedlet.quantities import Quantity, parse_quantity
from schedlet.replays.dates import Dates, Moment, whole_seconds
from schedlet.replays.questions import JOBS


class UserLimit(NamedTuple):
    """The jobs that a user submits from `start` until `end` start only within these caps.

    The caps are amounts, or a number of "jobs". All of the user's running jobs count in them.
    """

    user: str
    caps: Mapping[str, Quantity]
    start: Moment | None = None
    end: Moment | None = None


class Outage(NamedTuple):
    """So many cores are out of service, or else all the nodes. Jobs that run go on."""

    start: Moment
    end: Moment
    planned: bool = False
    """Whether jobs start beforehand only if their time limits end in time."""
    cpu: float | None = None
    partitions: Sequence[str] = ()
    """Those whose nodes it is on, if it is not on all."""


OUTAGES = {"down_time": "down time", "stalls": "stall", "short_days": "short day"}
"""The fields of a site that list outages, and what one of each is called."""


def checked_limit(given: object) -> UserLimit:
    if not isinstance(given, UserLimit):
        raise InputError(f"expected UserLimit(user, caps, start, end), not {given!r}")
    caps = named("resource", given.caps)
    try:
        if not caps:
            raise InputError("it caps nothing")
        for name, most in caps.items():
            _ = count(name, most) if name == JOBS else parse_quantity(name, most)
        _check_span(given.start, given.end)
    except InputError as error:
        raise InputError(f"a limit of {given.user!r}: {error}") from None
    return given._replace(user=text("a limit's user", given.user), caps=caps)


def checked_outage(given: object) -> Outage:
    if not isinstance(given, Outage) or not isinstance(given.planned, bool):
        raise InputError(f"expected Outage(start, end, ...), not {given!r}")
    if given.start is None or given.end is None:
        raise InputError("an outage needs a start and an end")
    if given.cpu is not None:
        whole_seconds("an outage's cpu", given.cpu, 0)
    _check_span(given.start, given.end)
    if given.partitions == ():
        return given
    return given._replace(partitions=texts("a partition", given.partitions))


def _check_span(start: Any, end: Any) -> None:
    # Only the log can relate a date to its seconds, or to a date that names no zone.
    if not (isinstance(start, datetime) and isinstance(end, datetime)):
        for moment in (start, end):
            Dates().seconds("a time", 0 if moment is None else moment)
    with suppress(TypeError):
        if not isinstance(start, str) and end <= start:
            raise InputError(f"what starts at {start} must end after that, not at {end}")
