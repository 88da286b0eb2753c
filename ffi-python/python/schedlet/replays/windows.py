"""Maintenance and advance reservations in a replay."""

from collections.abc import Iterable
from math import ceil

import pandas as pd

from schedlet.cluster.arguments import Amounts, Name, named, parsed
from schedlet.cluster.cluster import Cluster
from schedlet.cluster.value import Value
from schedlet.cluster.windows import WindowSpec, room_of
from schedlet.errors import InputError
from schedlet.quantities import Quantity
from schedlet.replays.dates import DAY, Dates, Moment

# A site's planned windows are known this long before any job could reach them. Years of them at
# once would slow every booking.
_NOTICE = 60 * DAY


class Window(Value):
    """Room that is kept free from `start` until `end`, as dates or in the log's seconds.

    The rest is as in `Cluster.add_window`. One that is `planned` is known from the replay's
    beginning. Any other is known only once it starts, so no job makes way for it before then.
    """

    def __init__(
        self,
        name: Name,
        *,
        start: Moment | None = None,
        end: Moment,
        nodes: Name | Iterable[Name] | None = None,
        access: Name | None = None,
        planned: bool = True,
        amounts: Amounts | None = None,
        **more_amounts: Quantity,
    ) -> None:
        self.name, self.start, self.end, self.access = name, start, end, access
        self.planned = bool(planned)
        self.amounts = named("resource", amounts, more_amounts)
        self.nodes, kept = room_of(name, nodes, self.amounts)
        self._made_by(
            (name, start, end, self.nodes, access, self.planned, tuple(sorted(kept))),
            name,
            start=start,
            end=end,
            nodes=list(self.nodes),
            access=access,
            planned=None if planned else False,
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
    given: Iterable[Window] | None, of_site: Iterable[Window], jobs: pd.DataFrame, dates: Dates
) -> tuple[list[WindowSpec], list[tuple[int, WindowSpec]]]:
    """Those that are known from the first arrival, and the others with when they become known.

    Times are seconds from that arrival.
    """
    origin, notice = int(jobs["submit"].iloc[0]), int(jobs["time_limit"].max()) + _NOTICE
    early, late = list[WindowSpec](), list[tuple[int, WindowSpec]]()
    own = [given] if isinstance(given, Window) else [*(given or ())]
    for index, it in enumerate([*own, *of_site]):
        if not isinstance(it, Window):
            raise InputError(f"expected Window(name, start=, end=, ...), not {it!r}")
        start = origin if it.start is None else dates.seconds("a window's start", it.start)
        end = dates.seconds("a window's end", it.end)
        if end <= origin and index >= len(own):
            continue
        if end <= origin:
            raise InputError(
                f"window {it.name!r} ends at {end}, before the log begins at {origin}; "
                "give dates, or the log's own seconds"
            )
        if end <= start:
            raise InputError(f"window {it.name!r} must end after its start, {start}, not at {end}")
        times = max(start - origin, 0), end - origin
        spec = WindowSpec(it.name, *times, it.nodes, it.access, parsed(it.amounts))
        known = times[0] if not it.planned else 0 if index < len(own) else times[0] - notice
        if known > 0:
            late.append((known, spec))
        else:
            early.append(spec)
    return early, sorted(late, key=lambda it: it[0])
