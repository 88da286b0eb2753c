"""Columns of dates, as seconds since 1970 on the clock that they were written by."""

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parse
from pandas.tseries.api import guess_datetime_format

from schedlet.errors import InputError
from schedlet.readers.durations import is_duration
from schedlet.readers.rows import Coded, Mask, Numbers, Rows, cell_text, is_absent

_NUMERIC_DAY = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(
    r"(?<![\d/.:-])(\d\d)([/.-])(0?[1-9]|1[0-2])\2(0?[1-9]|[12]\d|3[01])(?!\d)"
)
_COMPACT_DAY = r"(199\d|20[0-5]\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_COMPACT = re.compile(rf"{_COMPACT_DAY}([01]\d|2[0-3])([0-5]\d)([0-5]\d)?")
_ZONED = re.compile(r":\d\d(?:\.\d+)? ?(?:[ap]m )?(?:z|utc|gmt|[+-]\d\d)", re.I)
# What a text leaves out comes from one of these, and so shows.
_DEFAULTS = (datetime(4, 1, 1), datetime(8, 3, 2))
_VOTES = 9
# An order of year and day is ruled out if it spreads a log over this many more years.
_YEARS_MORE = 2


def holds_dates(cells: Iterable[Any]) -> bool:
    """By the majority of the first cells."""
    votes = []
    for text in map(cell_text, cells):
        if not is_absent(text):
            votes.append(not is_duration(text))
            if len(votes) == _VOTES:
                break
    return 2 * sum(votes) > len(votes)


def is_compact_day(text: str) -> bool:
    """Such as 20240325."""
    return re.fullmatch(_COMPACT_DAY, text) is not None


def spells_a_day(text: str) -> bool:
    return is_compact_day(text) or not (is_duration(text) or np.isnan(_parse(text, False)))


def spell_out_compact(rows: Rows, column: int) -> None:
    """Rewrites a column of dates such as 20240325143000, which are too large to be seconds."""
    cells = rows.frame[column]

    def is_empty(text: str) -> bool:
        return is_absent(text) or text in ("0", "-1")

    def spelled(text: str) -> str:
        if match := _COMPACT.fullmatch(text):
            return "{}-{}-{} {}:{}:{}".format(*match.groups("00"))
        return "" if is_empty(text) else text

    if cells.dtype.kind == "M":
        return
    first = list(islice((it for it in map(cell_text, cells) if not is_empty(it)), _VOTES))
    if 2 * sum(_COMPACT.fullmatch(text) is not None for text in first) > len(first):
        texts = list(map(spelled, rows.cells(column).tolist()))
        rows.frame[column] = pd.Series(texts, cells.index, object)


def read_dates(rows: Rows, columns: Iterable[int], day_first: bool | None) -> dict[int, Numbers]:
    """Columns are read together because one date such as 25/03 settles the order for all."""
    results, spelled = {}, {}
    for column in columns:
        cells = rows.frame[column]
        # pandas is slow to fail, so it does not get a column that starts in another form.
        is_iso = cells.empty or not _NUMERIC_DAY.match(str(cells.iloc[0]))
        results[column] = _seconds(cells, "ISO8601") if is_iso else np.full(len(cells), np.nan)
        unread = cells.iloc[np.flatnonzero(np.isnan(results[column]))]
        if cells.dtype.kind == "O" and not all(is_absent(cell_text(cell)) for cell in unread):
            spelled[column] = rows.texts(column)
    every = [text for texts in spelled.values() for text in texts.values]
    if _is_year_first(rows.name, every, day_first):
        every = []
        for column, texts in spelled.items():
            whole = [_YEAR_FIRST.sub(_with_century, text) for text in texts.values]
            spelled[column] = Coded(texts.codes, whole)
    day_first = _is_day_first(rows.name, every, day_first)
    for column, texts in spelled.items():
        seconds = np.full(len(texts.values), np.nan)
        seconds[texts.codes] = results[column]
        results[column] = _with_spelled(texts.values, seconds, day_first)[texts.codes]
        _reject_unread(rows, column, texts, results[column])
    return results


def names_its_zone(rows: Rows, column: int) -> Mask:
    cells = rows.frame[column]
    if cells.dtype.kind == "M":
        return np.full(len(cells), isinstance(cells.dtype, pd.DatetimeTZDtype))
    return rows.texts(column).test(lambda text: _ZONED.search(text) is not None)


def _seconds(cells: "pd.Series[Any]", layout: str) -> Numbers:
    stamps = pd.to_datetime(cells, format=layout, errors="coerce", utc=True, cache=False)
    seconds = stamps.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(seconds), np.nan, seconds.astype(np.int64))


def _with_spelled(texts: Iterable[str], seconds: Numbers, day_first: bool) -> Numbers:
    """Fills the gaps: at once for the dates that are spelled like the first, then one by one."""
    cells = pd.Series(list(texts), dtype=object)
    unread = cells[np.isnan(seconds)]
    unread = unread[[not is_absent(text) for text in unread.tolist()]]
    if len(unread) and not np.isnan(_parse(first := unread.iloc[0], day_first)):
        with warnings.catch_warnings(action="ignore"):
            layout = guess_datetime_format(first, dayfirst=_has_day_first(first, day_first))
        if layout and "%Z" not in layout:
            seconds[unread.index] = _seconds(unread, layout)
    for position, text in unread[np.isnan(seconds[unread.index])].items():
        seconds[position] = _parse(text, day_first)  # type: ignore[call-overload]
    return seconds


def _has_day_first(text: str, day_first: bool) -> bool:
    """dateutil would also put the day first in 2024/03/04."""
    return day_first and _NUMERIC_DAY.search(text) is not None


def _parse(text: str, day_first: bool) -> float:
    options: dict[str, Any] = {"dayfirst": _has_day_first(text, day_first), "tzinfos": _offset}
    # dateutil reads GMT+1 as POSIX does, an hour behind.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])", "", text)
    try:
        moment: datetime = parse(text, default=_DEFAULTS[0], **options)
        may_lack_parts = moment.day == _DEFAULTS[0].day or moment.month == _DEFAULTS[0].month
        if moment.year < 1000 or (
            may_lack_parts and moment != parse(text, default=_DEFAULTS[1], **options)
        ):
            return np.nan
        return moment.replace(microsecond=0).timestamp()
    except (ValueError, ArithmeticError):
        return np.nan


def _offset(name: str | None, seconds: int | None) -> timezone:
    if name and seconds is None:
        raise ValueError(f"{name} may stand for several zones")
    return timezone(timedelta(seconds=seconds)) if seconds else UTC


def _reject_unread(rows: Rows, column: int, texts: Coded[str], seconds: Numbers) -> None:
    header = rows.headers[column]
    rows.reject(
        np.isnan(seconds) & ~texts.test(is_absent),
        f"unreadable {header}",
        lambda row: (
            f"in column {header!r}, {texts.values[texts.codes[row]]!r} is not a date like "
            "2024-03-25 14:30:00"
        ),
    )


def _with_century(day: re.Match[str]) -> str:
    return f"{19 if int(day[1]) >= 70 else 20}{day[1]}-{day[3]:0>2}-{day[4]:0>2}"


def _is_year_first(name: str, texts: Iterable[str], day_first: bool | None) -> bool:
    """Of dates such as 24/03/13. A log has more days than years, which tells the two apart."""
    days = {day[0]: day for day in map(_NUMERIC_DAY.search, texts) if day}
    fitting = [day for text, day in days.items() if _YEAR_FIRST.fullmatch(text)]
    # A damaged date or two must not decide the order.
    if day_first or 2 * len(fitting) <= len(days):
        return False
    firsts, lasts = ([int(day[part]) for day in fitting] for part in (1, 4))
    if not any(1 <= first <= 31 for first in firsts):
        return True
    years_saved = np.ptp(lasts) - np.ptp(firsts)
    if years_saved >= _YEARS_MORE:
        return True
    if years_saved <= -_YEARS_MORE or max(firsts) <= 12:
        return False
    if day_first is not None:
        return True
    if fitting[0][2] == "." and min(lasts) == max(lasts):
        return False
    raise InputError(
        f"{name}: in dates such as {fitting[0][0]}, the day or the year may come first; "
        "pass day_first=True or False (--day-first or --no-day-first), or write YYYY-MM-DD"
    )


def _is_day_first(name: str, texts: Iterable[str], given: bool | None) -> bool:
    orders, doubtful = {} if given is None else {given: f"day_first={given}"}, []
    days = {day[0]: day for day in map(_NUMERIC_DAY.search, texts) if day}
    for day in days.values():
        first, second = int(day[1]), int(day[3])
        if first > 12 >= second or (day[2] == "." and second <= 12 and given is None):
            orders.setdefault(True, day[0])
        elif second > 12 >= first:
            orders.setdefault(False, day[0])
        elif first != second:
            doubtful.append(day[0])
    if len(orders) > 1:
        raise InputError(
            f"{name} has dates with the day first and the month first: "
            f"{orders[True]} and {orders[False]}"
        )
    if doubtful and not orders:
        raise InputError(
            f"{name}: in dates such as {doubtful[0]}, the day or the month may come first; "
            "pass day_first=True or False (--day-first or --no-day-first), or write YYYY-MM-DD"
        )
    return True in orders
