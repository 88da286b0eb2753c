"""The two forms of a judge."""

from collections.abc import Callable

from schedlet._cluster import Job
from schedlet.cluster.results import Case

Judge = Callable[[Job], bool | int] | Callable[[Job, Case], bool | int]


def takes_case(judge: Judge) -> bool:
    """A second parameter with a default is the judge's own, as in `lambda job, most=most: ...`."""
    from inspect import signature

    try:
        parameters = signature(judge).parameters.values()
    except (TypeError, ValueError):
        return False
    by_position = (
        it for it in parameters if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)
    )
    return sum(it.default is it.empty for it in by_position) >= 2
