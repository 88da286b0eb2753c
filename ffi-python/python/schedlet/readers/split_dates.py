"""Tables that give a moment in two columns, such as `submit date` and `submit time`."""

import re

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.amounts import Headings
from schedlet.readers.dates import spells_a_day
from schedlet.readers.headings import TIMES
from schedlet.readers.rows import Rows, is_absent
from schedlet.readers.table import Table, key

DATE_ROLES = {"submit_date": "submit", "start_date": "start", "end_date": "end"}
_TIME_OF_DAY = re.compile(r"(?:[01]?\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?", re.I)
_MIDNIGHT = re.compile(r"[ T]00:00:00$")


def date_headings(table: Table, headings: Headings, used: Headings) -> Headings:
    """The date for each column that holds only the time of day."""
    spare = {name: it for name, it in headings.items() if name not in used}
    dates, lone = {}, []
    for date_role, role in DATE_ROLES.items():
        if role not in used or used[role].unit or not _holds_times_of_day(table, used[role].column):
            continue
        stems = [it.removesuffix("time") for it in TIMES[role]]
        keys = [it for stem in stems for it in (f"{stem}date", f"date{stem}")]
        if name := next((it for it in spare if key(it) in keys), None):
            dates[date_role] = spare.pop(name)
        else:
            lone.append(date_role)
    for heading in spare.values() if lone else ():
        if any(map(spells_a_day, table.sampled(heading.column)[:1])):
            times, days = (table.headers[it.column] for it in (used[DATE_ROLES[lone[0]]], heading))
            raise InputError(
                f"{table.name} has times without a date in {times!r}. If {days!r} has their "
                f"dates, pass columns={ {lone[0]: days} } or --columns; if they count from the "
                "log's beginning, end their header in _s"
            )
    return dates


def join_dates(rows: Rows, used: Headings) -> None:
    """Puts each date before its time."""
    for date_role in used.keys() & DATE_ROLES:
        column = used[DATE_ROLES[date_role]].column
        days, times = (rows.cells(it).tolist() for it in (used[date_role].column, column))
        rows.frame[column] = pd.Series(list(map(_joined, days, times)), rows.frame.index, object)


def _holds_times_of_day(table: Table, column: int) -> bool:
    values = [value for value in table.sampled(column) if not is_absent(value)]
    return 2 * sum(_TIME_OF_DAY.fullmatch(value) is not None for value in values) > len(values)


def _joined(day: str, time: str) -> str:
    """Half a moment becomes a text that is no date, so that its row is reported."""
    if is_absent(day):
        return "" if is_absent(time) else f"{time} without a date"
    return f"{_MIDNIGHT.sub('', day)} {'without a time' if is_absent(time) else time}"
