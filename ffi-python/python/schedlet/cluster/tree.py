"""A cluster's tree of queues, which prints as a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from schedlet.cluster.arguments import Name
from schedlet.cluster.display import html_table, quantity_text
from schedlet.cluster.results import TreeStanding

ROWS_SHOWN = 200


class Tree(Mapping[Name, TreeStanding]):
    """Each queue's standing by its name, before those of the queues beneath it.

    It is of the moment at which it was read. The table leaves out columns that would be empty.
    """

    def __init__(self, standings: Iterable[TreeStanding], by_usage: bool) -> None:
        self._standings = {it.name: it for it in standings}
        self._by_usage = by_usage

    def __getitem__(self, name: Name) -> TreeStanding:
        return self._standings[name]

    def __iter__(self) -> Iterator[Name]:
        return iter(self._standings)

    def __len__(self) -> int:
        return len(self._standings)

    def __repr__(self) -> str:
        headings, rows = self._table("  ")
        widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in [headings, *rows]
        ]
        hidden = len(self) - len(rows)
        return "\n".join(lines + [f"and {hidden:,} more"] * (hidden > 0))

    def _repr_html_(self) -> str:
        headings, rows = self._table("\N{NO-BREAK SPACE}" * 4)
        table = html_table(headings, rows, len(self))
        # Notebooks align cells to the right, which would hide the indentation.
        return table.replace("<tr><td>", '<tr><td style="text-align: left">')

    def _table(self, indent: str) -> tuple[list[str], list[list[str]]]:
        shown = [*self.values()][:ROWS_SHOWN]
        columns = {"queue": [indent * it.depth + _printable(it.name) for it in shown]}
        for heading, cell in (_COLUMNS | (_BY_USAGE if self._by_usage else _BY_SHARE)).items():
            if any(cells := [*map(cell, shown)]):
                columns[heading] = cells
        return [*columns], [[*row] for row in zip(*columns.values(), strict=True)]


def _printable(name: Name) -> str:
    return str(name) if str(name).isprintable() else repr(name)


def _amounts(amounts: Mapping[str, float] | None, jobs: int | None = None) -> str:
    parts = [
        f"{_printable(name)} {quantity_text(name, it)}" for name, it in (amounts or {}).items()
    ]
    return ", ".join(parts + ([] if jobs is None else [f"{jobs:,} job{'s' * (jobs != 1)}"]))


def _optional(number: float | None, form: str) -> str:
    return "" if number is None else format(number, form)


_Columns = dict[str, Callable[[TreeStanding], str]]
_COLUMNS: _Columns = {
    "weight": lambda it: "parent" if it.shares_parent else str(it.weight),
    "guarantee": lambda it: _amounts(it.guarantee),
    "cap": lambda it: _amounts(it.caps, it.jobs_max),
    "jobs": lambda it: f"{it.running_jobs:,}",
    "holds": lambda it: _amounts(it.allocation),
}
_BY_SHARE: _Columns = {
    "assured": lambda it: _amounts(it.assured),
    "cost": lambda it: f"{it.cost:.1%}",
    "share": lambda it: f"{it.share:.1%}",
}
_BY_USAGE: _Columns = {
    "usage": lambda it: f"{it.usage:,.0f}",
    "level": lambda it: _optional(it.level_fair_share, ".3f"),
    "fair share": lambda it: _optional(it.fair_share_factor, ".3f"),
}
