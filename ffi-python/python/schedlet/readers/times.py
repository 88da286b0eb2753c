"""Dates and durations, as seconds."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from schedlet._spreadsheets import cut_at_colon
from schedlet.errors import InputError
from schedlet.readers.rows import Numbers, Rows, cell_text, is_absent, is_number, with_decimal_point

SECONDS_MAX = 10**11
SECONDS_PER: dict[str, float] = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
    }.items()
    for spelling in spellings.split()
}

_NO_LIMIT = frozenset(["unlimited", "infinite", "inf", "partition_limit", "invalid"])
_CLOCK_DURATION = re.compile(r"(?:(\d+)(?:-| days?,? ))?(\d+):(\d\d)(?::(\d\d))?(\.\d+)?")
_WORDED_PART = re.compile(rf"(\d+(?:\.\d+)?) *({'|'.join(SECONDS_PER)})(?![a-z]) *")
_DAY_AND_HOUR = re.compile(r"(.*\D)([01]?\d|2[0-3])")
_PAST_HOUR = re.compile(r"([0-5]\d)(?::([0-5]\d)(?:\.\d+)?)?(.*)")
_ENDING = re.compile(r" ?([ap]m)?(?: ?(?:utc|gmt|z))?( ?\d{4})?", re.I)
_NUMERIC_DAY = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_EPOCH = date(1970, 1, 1)


def read_durations(
    rows: Rows, column: int | None, unit: float = 1, *, slurm: bool = False
) -> Numbers:
    """Seconds, or NaN for no limit. A bare number counts `unit` seconds."""
    numbers = rows.numeric(column)
    if numbers is None:
        seconds = rows.numbers(column, partial(_parse_duration, unit=unit, slurm=slurm))
    else:
        seconds = numbers * unit
        seconds[seconds == np.inf] = np.nan
    return _whole_seconds(rows, column, seconds)


def read_times(
    rows: Rows, columns: Sequence[tuple[int | None, float]], day_first: bool | None
) -> list[Numbers]:
    """Epoch seconds of dates, for each column and its unit. A bare number counts that unit.

    Columns are read together because one date such as 25/03 settles the order for all.
    """
    results, spelled, dated = [], {}, set()
    for position, (column, unit) in enumerate(columns):
        if column is None or not _holds_dates(rows, column):
            results.append(read_durations(rows, column, unit))
            if not np.isnan(results[-1]).all():
                dated.add(False)
            continue
        dated.add(True)
        seconds = _iso_dates(rows.frame[column])
        results.append(seconds)
        unread = rows.frame[column].iloc[np.flatnonzero(np.isnan(seconds))]
        if not all(is_absent(cell_text(cell)) for cell in unread):
            spelled[position] = column
    if len(dated) > 1:
        raise InputError(f"{rows.name} has dates in one column of times and numbers in another")
    dates = {position: _Dates(rows.cells(column).tolist()) for position, column in spelled.items()}
    if day_first is None:
        hours = chain.from_iterable(column.hours for column in dates.values())
        day_first = _is_day_first(rows.name, hours)
    for position, column in spelled.items():
        seconds = dates[position].seconds(day_first)
        results[position] = np.where(np.isnan(results[position]), seconds, results[position])
        _reject_unread(rows, column, dates[position].texts, results[position])
    return results


def _iso_dates(cells: "pd.Series[Any]") -> Numbers:
    # pandas is slow to fail, so it does not get a column that starts in another form.
    if cells.empty or _NUMERIC_DAY.match(str(cells.iloc[0])):
        return np.full(len(cells), np.nan)
    stamps = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
    seconds = stamps.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
    return np.where(np.isnat(seconds), np.nan, seconds.astype(np.int64))


def _reject_unread(rows: Rows, column: int, texts: list[str], seconds: Numbers) -> None:
    bad = np.isnan(seconds)
    bad[bad] = [not is_absent(texts[row]) for row in np.flatnonzero(bad).tolist()]
    header = rows.headers[column]
    rows.reject(
        bad,
        f"unreadable {header}",
        lambda row: f"in column {header!r}, {texts[row]!r} is not a date like 2024-03-25 14:30:00",
    )


def _holds_dates(rows: Rows, column: int) -> bool:
    cells = rows.frame[column]
    if cells.dtype.kind != "O":
        return cells.dtype.kind == "M"
    votes = []
    for cell in cells:
        if not is_absent(text := str(cell).strip()) and cell is not pd.NA:
            plain = is_number(text.replace(",", ".")) or _CLOCK_DURATION.fullmatch(text)
            votes.append(not plain and not _WORDED_PART.fullmatch(text))
            if len(votes) == 9:
                break
    return 2 * sum(votes) > len(votes)


def _whole_seconds(rows: Rows, column: int | None, seconds: Numbers) -> Numbers:
    if column is None:
        return seconds
    header = rows.headers[column]
    rows.reject(seconds < 0, f"negative {header}")
    rows.reject(
        seconds > SECONDS_MAX,
        f"{header} out of range",
        lambda row: f"{header} is over 3,000 years; if it counts milliseconds, end it in _ms",
    )
    return np.rint(seconds, out=seconds)


def _parse_duration(text: str, unit: float, slurm: bool) -> float:
    if match := _CLOCK_DURATION.fullmatch(text):
        days, first, second, third, fraction = match.groups()
        if days is None and third is None:
            if not slurm:
                raise InputError(f"{text!r} may be hours and minutes, or minutes and seconds")
            first, second, third = "0", first, second
        hours = float(days or 0) * 24 + float(first)
        return hours * 3600 + int(second) * 60 + int(third or 0) + float(fraction or 0)
    text = with_decimal_point(text).lower()
    if text in _NO_LIMIT:
        return np.nan
    if is_number(text):
        return float(text) * unit
    if _WORDED_PART.sub("", text):
        raise InputError(f"{text!r} is not a duration such as 90, '1h 30m' or '2-01:30:00'")
    return sum(float(count) * SECONDS_PER[word] for count, word in _WORDED_PART.findall(text))


def _is_day_first(name: str, texts: Iterable[str]) -> bool:
    orders, doubtful = set(), []
    for day in filter(None, map(_NUMERIC_DAY.match, texts)):
        first, second = int(day[1]), int(day[3])
        if first > 12 >= second or day[2] == ".":
            orders.add(True)
        elif second > 12 >= first:
            orders.add(False)
        elif first != second:
            doubtful.append(day[0])
    if len(orders) > 1:
        raise InputError(f"{name} has dates with the day first and the month first")
    if doubtful and not orders:
        raise InputError(
            f"{name}: in dates such as {min(doubtful)}, the day or the month may come first; "
            "pass day_first=True or False (--day-first or --no-day-first), or write YYYY-MM-DD"
        )
    return True in orders


class _Dates:
    """Dates in other forms than ISO 8601, cut at the first colon so that both parts repeat."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        # A day with no time of day is at midnight.
        (hour_codes, hours), (self._rest_codes, rests) = cut_at_colon(texts)
        is_midnight = np.array([not rest for rest in rests])[self._rest_codes]
        self._hour_codes = hour_codes + len(hours) * is_midnight
        self.hours = [*hours, *(f"{day} 0" for day in hours)]
        self._rests = [rest[1:] if rest else "00" for rest in rests]

    def seconds(self, day_first: bool) -> Numbers:
        """Epoch seconds, or NaN."""
        past_hour, endings = zip(*map(_parse_past_hour, self._rests), strict=True)
        ending_codes, distinct = pd.factorize(np.array(endings, object))
        codes, pairs = pd.factorize(
            self._hour_codes * len(distinct) + ending_codes[self._rest_codes]
        )
        starts = [
            _parse_hour(
                self.hours[pair // len(distinct)], distinct[pair % len(distinct)], day_first
            )
            for pair in pairs.tolist()
        ]
        seconds: Numbers = np.array(starts, np.float64)[codes]
        return seconds + np.array(past_hour, np.float64)[self._rest_codes]


def _parse_past_hour(text: str) -> tuple[float, str]:
    """The seconds in "30:00 PM", and what follows them."""
    match = _PAST_HOUR.fullmatch(text)
    if match is None:
        return np.nan, ""
    return int(match[1]) * 60 + int(match[2] or 0), match[3]


def _parse_hour(before: str, ending: str, day_first: bool) -> float:
    """The start of the hour in "3/25/24 2" with the ending " PM"."""
    start, end = _DAY_AND_HOUR.fullmatch(before), _ENDING.fullmatch(ending)
    if start is None or end is None:
        return np.nan
    hour = int(start[2]) % 12 + 12 * (end[1].lower() == "pm") if end[1] else int(start[2])
    try:
        return _parse_day(f"{start[1]} {end[2] or ''}".strip(" ,-T"), day_first) + hour * 3600
    except (ValueError, OverflowError):
        return np.nan


def _parse_day(text: str, day_first: bool) -> int:
    numbers = re.findall(r"\d+", text)
    if _NUMERIC_DAY.fullmatch(text):
        first, second, year = map(int, numbers)
        day, month = (first, second) if day_first else (second, first)
    elif len(numbers) == 3 and len(numbers[0]) == 4:
        year, month, day = map(int, numbers)
    else:
        (month,) = (n for n, name in enumerate(_MONTHS, start=1) if name in text.lower())
        day, year = map(int, sorted(numbers, key=len))
    if year < 100:
        year += 2000 if year < 70 else 1900
    return (date(year, month, day) - _EPOCH).days * 86400
