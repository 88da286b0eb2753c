"""Durations, as seconds."""

import re
from functools import partial

import numpy as np

from schedlet.errors import InputError
from schedlet.readers.rows import Numbers, Rows, is_number, with_decimal_point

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


def read_durations(
    rows: Rows, column: int | None, unit: float = 1, *, slurm: bool = False, signed: bool = False
) -> Numbers:
    """Whole seconds, or NaN for no limit. A bare number counts `unit` seconds."""
    if column is None:
        return np.full(len(rows), np.nan)
    numbers = rows.numeric(column)
    if numbers is None:
        seconds = rows.numbers(column, partial(parse_duration, unit=unit, slurm=slurm))
    else:
        seconds = numbers * unit
        seconds[seconds == np.inf] = np.nan
    header = rows.headers[column]
    if signed:
        # Traces write -1 for what is unknown, and other negative times for before their start.
        seconds[seconds == -unit] = np.nan
    else:
        rows.reject(seconds < 0, f"negative {header}")
    rows.reject(
        np.abs(seconds) > SECONDS_MAX,
        f"{header} out of range",
        lambda row: f"{header} is over 3,000 years; if it counts milliseconds, end it in _ms",
    )
    return np.rint(seconds, out=seconds)


def is_duration(text: str) -> bool:
    return is_number(text.replace(",", ".")) or any(
        form.fullmatch(text) for form in (_CLOCK_DURATION, _WORDED_PART)
    )


def parse_duration(text: str, unit: float, slurm: bool) -> float:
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
