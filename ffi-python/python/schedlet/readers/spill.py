"""Rows of unquoted tables in which free text holds the separator, as a job's name may."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, islice

BAR = "¦"
"""What stands for the separator in a cell that was joined again."""
_WAYS_MAX = 500


@dataclass(frozen=True)
class FreeText:
    """The columns that may hold a bare separator, and what some of the others look like."""

    columns: Collection[int] = ()
    shapes: Mapping[int, re.Pattern[str]] = field(default_factory=dict)

    def rejoin(self, fields: list[str], width: int, wanted: Collection[int]) -> list[str] | None:
        """The row at its proper width, if only one reading of the `wanted` columns is sound."""
        owners = combinations_with_replacement(self.columns, len(fields) - width)
        rows = [_joined(fields, extra) for extra in islice(owners, _WAYS_MAX)]
        if len(rows) > 1:
            shapes = self.shapes.items()
            rows = [row for row in rows if all(it.fullmatch(row[column]) for column, it in shapes)]
        fixed = [column for column in wanted if column not in self.columns]
        if len({tuple(row[column] for column in fixed) for row in rows}) != 1:
            return None
        return max(rows, key=lambda row: sum(len(row[column]) for column in wanted))


def _joined(fields: list[str], owners: tuple[int, ...]) -> list[str]:
    row = list(fields)
    for column in sorted(set(owners)):
        span = slice(column, column + owners.count(column) + 1)
        row[span] = [BAR.join(row[span])]
    return row
