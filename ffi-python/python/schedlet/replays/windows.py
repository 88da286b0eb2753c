"""Maintenance and advance reservations in a replay."""

from collections.abc import Callable, Iterable
from datetime import date
from math import ceil

from schedlet.cluster.arguments import Amounts, Name, named, parsed
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.value import Value
from schedlet.cluster.windows import WindowSpec, room_of
from schedlet.errors import InputError
from schedlet.quantities import Quantity

Moment = float | str | date


class Window(Value):
    """Room that is kept free from `start` until `end`, as dates or in the log's seconds.

    The rest is as in `Cluster.add_window`. It is known from the replay's beginning.
    """

    def __init__(
        self,
        name: Name,
        *,
        start: Moment | None = None,
        end: Moment,
        nodes: Name | Iterable[Name] | None = None,
        access: Name | None = None,
        amounts: Amounts | None = None,
        **more_amounts: Quantity,
    ) -> None:
        self.name, self.start, self.end, self.access = name, start, end, access
        self.amounts = named("resource", amounts, more_amounts)
        self.nodes, kept = room_of(name, nodes, self.amounts)
        self._made_by(
            (name, start, end, self.nodes, access, tuple(sorted(kept))),
            name,
            start=start,
            end=end,
            nodes=list(self.nodes),
            access=access,
            amounts=dict(amounts or {}),
            **more_amounts,
        )


def take_windows(cluster: Cluster, origin: int) -> list[WindowSpec]:
    """Moves a cluster's windows out of it, reading their times as the log's seconds."""
    specs = []
    for name, start, end, nodes, access, amounts in cluster.windows.values():
        cluster.remove_window(name)
        if end > origin and (nodes or amounts):
            times = max(int(start) - origin, 0), ceil(end) - origin
            specs.append(WindowSpec(name, *times, nodes, access, parsed(amounts)))
    return specs


def window_specs(
    windows: Iterable[Window] | None, origin: int, seconds_of: Callable[[str, Moment], int]
) -> list[WindowSpec]:
    """A scenario's windows, in seconds from the first arrival."""
    specs = []
    for it in [windows] if isinstance(windows, Window) else windows or ():
        if not isinstance(it, Window):
            raise InputError(f"expected Window(name, start=, end=, ...), not {it!r}")
        start = origin if it.start is None else seconds_of("a window's start", it.start)
        end = seconds_of("a window's end", it.end)
        if end <= origin:
            raise InputError(
                f"window {it.name!r} ends at {end}, before the log begins at {origin}; "
                "give dates, or the log's own seconds"
            )
        if end <= start:
            raise InputError(f"window {it.name!r} must end after its start, {start}, not at {end}")
        times = max(start - origin, 0), end - origin
        specs.append(WindowSpec(it.name, *times, it.nodes, it.access, parsed(it.amounts)))
    return specs
