"""When jobs were submitted, started and ended, as seconds on one steady clock."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd

from schedlet.errors import InputError, did_you_mean
from schedlet.readers.dates import (
    holds_dates,
    is_compact_day,
    names_its_zone,
    read_dates,
    spell_out_compact,
)
from schedlet.readers.durations import SECONDS_PER, read_durations
from schedlet.readers.rows import Mask, Numbers, Rows, first_known

# From 1990 to 2060.
_SPREADSHEET_DAYS = (32_874, 58_441)
# Seconds above this count from 1970, and not from a log's beginning.
_EPOCH_MIN = 3 * 10**8


@dataclass(frozen=True)
class Clock:
    """How to read dates that do not say it themselves."""

    day_first: bool | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        if self.timezone is None:
            return
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
            hint = did_you_mean(str(self.timezone), available_timezones())
            raise InputError(
                f"{self.timezone!r} is not a time zone such as 'Europe/Berlin'.{hint}"
            ) from None


class Times(NamedTuple):
    """NaN where unknown. `is_repeated` marks the starts in an hour that the clocks showed twice."""

    submit: Numbers
    start: Numbers
    end: Numbers
    is_repeated: Mask

    def latest(self, run_time: Numbers, rows: Mask) -> float:
        """The last moment that these rows speak of."""
        moments = (
            self.submit,
            self.start,
            self.end,
            first_known(self.start, self.submit) + run_time,
        )
        return max(float(np.fmax.reduce(it[rows], initial=0)) for it in moments)


def read_times(
    rows: Rows,
    columns: Mapping[str, tuple[int, str]],
    run_time: Numbers,
    clock: Clock,
    *,
    always_dates: bool = False,
) -> Times:
    """Reads each column, given with the unit of its bare numbers.

    They are "submit", "start", "end", and "eligible", which takes the place of "submit" where it
    is known. `always_dates` says that numbers cannot count from the log's beginning.
    """
    for column in {column for column, unit in columns.values() if not unit}:
        spell_out_compact(rows, column)
    dated = [column for column, _ in columns.values() if is_dated(rows, column)]
    dates, unknown = read_dates(rows, dated, clock.day_first), np.full(len(rows), np.nan)
    early, late = {}, {}
    for name, (column, unit) in columns.items():
        if column in dates:
            early[name], late[name] = _both_readings(rows, column, dates[column], clock.timezone)
            continue
        seconds = read_durations(rows, column, SECONDS_PER.get(unit, 1), signed=not always_dates)
        early[name] = late[name] = seconds
        if not unit:
            _refuse_day_numbers(rows, column, seconds, always_dates)
            if name == "submit":
                _refuse_compact_days(rows, column, seconds, always_dates)
        if dates and (seconds > 0).any():
            raise InputError(f"{rows.name} has dates in one column of times and numbers in another")
    for times in (early, late):
        times["submit"] = first_known(times.get("eligible", unknown), times.get("submit", unknown))
        if np.fmax.reduce(times["submit"], initial=0) > _EPOCH_MIN:
            # Databases write 0 for what has not happened.
            times |= {
                it: np.where(times[it] == 0, np.nan, times[it])
                for it in ("start", "end")
                if it in times
            }
        if clock.timezone is None:
            submit, start, end = (times.get(it, unknown) for it in Times._fields[:3])
            return Times(submit, start, end, np.zeros(len(rows), np.bool_))
    pairs = ((early.get(it, unknown), late.get(it, unknown)) for it in Times._fields[:3])
    return _most_consistent(run_time, *pairs)


def is_dated(rows: Rows, column: int) -> bool:
    cells = rows.frame[column]
    return holds_dates(cells) if cells.dtype.kind == "O" else cells.dtype.kind == "M"


def _refuse_day_numbers(rows: Rows, column: int, numbers: Numbers, always_dates: bool) -> None:
    """A spreadsheet saves an unformatted date as days since 1900, with the time as a fraction."""
    first, last = _SPREADSHEET_DAYS
    if ((numbers < first) | (numbers > last)).any() or np.isnan(numbers).all():
        return
    day = SECONDS_PER["d"]
    if always_dates or (read_durations(rows, column, day) % day > 0).any():
        others = "" if always_dates else ", or end their headers in _days or _s"
        raise InputError(
            f"{rows.name} may have a spreadsheet's day numbers as its times; "
            f"save them as dates{others}"
        )


def _refuse_compact_days(rows: Rows, column: int, numbers: Numbers, always_dates: bool) -> None:
    """20240325 is also a second in the eighth month of a log."""
    known = numbers[rows.kept & ~np.isnan(numbers)]
    if len(known) and all(is_compact_day(f"{number:.0f}") for number in known):
        others = "" if always_dates else ", or end the header in _s if they are seconds"
        raise InputError(
            f"{rows.name}: in column {rows.headers[column]!r}, numbers such as {known[0]:.0f} "
            f"may be dates; write them as YYYY-MM-DD{others}"
        )


def _both_readings(
    rows: Rows, column: int, shown: Numbers, timezone: str | None
) -> tuple[Numbers, Numbers]:
    """The earliest and the latest moment at which the zone's clocks showed each time."""
    if timezone is None:
        return shown, shown
    is_local = ~np.isnan(shown) & ~names_its_zone(rows, column)
    stamps = pd.DatetimeIndex(shown[is_local].astype(np.int64).astype("datetime64[s]"))
    readings = []
    for is_summer in (True, False):
        flags = np.full(len(stamps), is_summer)
        zoned = stamps.tz_localize(ZoneInfo(timezone), flags, "shift_forward").tz_convert(None)
        readings.append(shown.copy())
        readings[-1][is_local] = zoned.to_numpy("datetime64[s]").astype(np.int64)
    return np.minimum(*readings), np.maximum(*readings)


def _most_consistent(run_time: Numbers, *readings: tuple[Numbers, Numbers]) -> Times:
    """In a repeated hour, takes the readings that keep a job's times in order and its run time."""
    submits, starts, ends = readings
    misfits = [np.fmin(*(np.abs(end - start - run_time) for end in ends)) for start in starts]
    start = np.where((misfits[1] < misfits[0]) | (starts[0] < submits[0]), starts[1], starts[0])
    is_late = (ends[0] < start) | (2 * (start + run_time) > ends[0] + ends[1])
    submit = np.where(submits[1] <= start, submits[1], submits[0])
    return Times(submit, start, np.where(is_late, ends[1], ends[0]), starts[0] < starts[1])
