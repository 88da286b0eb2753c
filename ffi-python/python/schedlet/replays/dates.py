"""A log's seconds as dates and back, and durations as people write them."""

from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache
from math import ceil
from numbers import Real
from typing import NamedTuple, Self, cast

import pandas as pd

from schedlet.errors import InputError
from schedlet.readers import Log
from schedlet.readers.durations import SECONDS_MAX, parse_duration

Moment = float | str | date
"""An ISO date, or the log's seconds."""

DAY = 86400
# Seconds since 1970 between these two, 1980 and 2100, are taken for dates.
_DATED = range(315_532_800, 4_102_444_800)


class Dates(NamedTuple):
    """`epoch` is the log's second 0, in seconds since 1970."""

    zone: str | None = None
    epoch: int = 0
    are_known: bool = False

    @classmethod
    def of(cls, log: Log) -> Self:
        return cls(log.timezone, log.epoch, int(log.jobs["submit"].min()) + log.epoch in _DATED)

    @property
    def tzinfo(self) -> tzinfo:
        return _tzinfo(self.zone)

    def seconds(self, what: str, moment: Moment, least: int = -SECONDS_MAX) -> int:
        if isinstance(moment, datetime) and moment.tzinfo is not None:
            moment = moment.timestamp() - self.epoch
        elif isinstance(moment, str | date):
            stamp = pd.to_datetime(str(moment), format="ISO8601", errors="coerce")
            if pd.isna(stamp):
                raise InputError(
                    f"{what} must be seconds or a date like 2024-03-25 14:30: {moment!r}"
                )
            if stamp.tzinfo is None:
                stamp = stamp.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
            moment = stamp.timestamp() - self.epoch
        return whole_seconds(what, moment, least)

    def moment(self, seconds: float) -> datetime | int:
        """A date if the log has dates, and otherwise the same seconds."""
        if not self.are_known or not 0 <= seconds + self.epoch <= SECONDS_MAX:
            return int(seconds)
        local = datetime.fromtimestamp(int(seconds) + self.epoch, self.tzinfo)
        # Dates of one zone compare by their clocks, which is wrong in the hour that is repeated.
        return local.replace(tzinfo=timezone(local.utcoffset() or timedelta()), fold=0)

    def text(self, seconds: float) -> str:
        return moment_text(self.moment(seconds))


def _find_tzinfo(zone: str | None) -> tzinfo:
    return pd.Timestamp(0, tz=zone).tzinfo or UTC


_tzinfo = cache(_find_tzinfo)


def moment_text(moment: Moment) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if isinstance(moment, datetime) else str(moment)


def whole_seconds(what: str, value: float, least: int = -SECONDS_MAX) -> int:
    if not isinstance(cast(object, value), Real) or not least <= value <= SECONDS_MAX:
        raise InputError(f"{what} must be from {least} to {SECONDS_MAX} seconds, not {value!r}")
    return ceil(value)


def duration_seconds(what: str, duration: float | str | timedelta, least: int = 0) -> int:
    """Seconds, or a text such as "90 min" or "2-12:00:00"."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    elif isinstance(duration, str):
        try:
            duration = parse_duration(duration.strip(), 1, slurm=False)
        except InputError as error:
            raise InputError(f"{what}: {error}") from None
    return whole_seconds(what, duration, least)
