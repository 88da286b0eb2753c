"""Amounts as people type them, to and from the kernel's integers.

The kernel counts memory and storage in bytes, and everything else in thousandths.
"""

import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from math import ceil
from numbers import Integral, Real

from schedlet.errors import InputError

AMOUNT_MAX = 2**53
# No machine or device has this few bytes: the unit was left out.
BYTES_MIN = 1_000_000

Quantity = int | float | str | Decimal

_BYTES_NAME = re.compile(r"(?:^|[\W_])(?:mem|memory|v?ram|disk|storage|scratch|swap|bytes)$", re.I)
_PROCESSOR_NAME = re.compile(r"(?:cpu|gpu|core)(?:s|_count)?", re.I)
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(?:e[+-]?\d{1,3})?)"
    r"\s*(?P<unit>(?P<prefix>[kmgtp]i?)?b?)",
    re.I | re.ASCII,
)
_PREFIXES: dict[str, int] = {
    letter + suffix: base**power
    for suffix, base in [("", 1000), ("i", 1024)]
    for power, letter in enumerate("KMGTP", start=1)
}
_is_in_bytes = lru_cache(1024)(_BYTES_NAME.search)


def unit_amount(resource_name: str) -> int:
    """The kernel's amount for a plain 1: 1 for memory and storage, otherwise 1000."""
    return 1 if _is_in_bytes(resource_name) else 1000


def parse_quantity(resource_name: str, value: Quantity) -> int:
    """The kernel's amount for a value such as 2, 0.05, "500m", "4G", "4 gb" or "16Gi".

    K, M, G, T and P are powers of 1000, and Ki to Pi powers of 1024. Letter case matters once:
    "500m" is a half, except of memory, where bytes cannot be split and it means 500M.
    """
    try:
        return _amount(resource_name, value)
    except InputError as cause:
        raise InputError(f"{resource_name} = {value!r} {cause}") from None


def format_quantity(resource_name: str, amount: int) -> str:
    """A short text that `parse_quantity` reads back as exactly this amount."""
    if unit_amount(resource_name) != 1:
        return _in_thousandths(amount)
    spellings = [
        _in_thousandths(amount * 1000 // size) + prefix
        for prefix, size in _PREFIXES.items()
        if size <= abs(amount) and amount * 1000 % size == 0
    ]
    return min([*spellings, str(amount)], key=len)


def _in_thousandths(thousandths: int) -> str:
    whole, part = divmod(abs(thousandths), 1000)
    return "-" * (thousandths < 0) + f"{whole}.{part:03}".rstrip("0").rstrip(".")


def _amount(resource_name: str, value: object) -> int:
    unit = unit_amount(resource_name)
    if isinstance(value, bool) or not isinstance(value, int | str | Decimal | Real):
        raise InputError("is not a number, or a text such as '4G'")
    amount: int | Fraction
    if isinstance(value, int | Integral):
        amount = int(value) * unit
    elif isinstance(value, str | Decimal):
        amount = _from_text(resource_name, str(value))
    else:
        # A float holds 15 digits; the rest is noise from sums such as 0.1 + 0.2.
        number = float(value)
        amount = _from_text(resource_name, f"{number:.{17 if number.is_integer() else 15}g}")
    if amount < 0:
        raise InputError("is negative")
    if amount > AMOUNT_MAX:
        raise InputError(f"is above the limit of {format_quantity(resource_name, AMOUNT_MAX)}")
    if amount.denominator != 1:
        raise InputError(
            "is not a whole number of bytes; give a unit, as in '1.5G'"
            if unit == 1
            else "is finer than a thousandth"
        )
    return int(amount)


def _parse_text(resource_name: str, text: str) -> int | Fraction:
    match = _QUANTITY.fullmatch(text.strip())
    if match is None:
        raise InputError("is not a quantity such as 2, 0.5, '500m', '4G' or '16Gi'")
    unit = unit_amount(resource_name)
    amount = Fraction(match["number"]) * unit
    if match["unit"] == "m" and unit != 1:
        return amount / 1000
    if match["unit"] and _PROCESSOR_NAME.fullmatch(resource_name):
        raise InputError("has a unit of size; write a count, or thousandths as in '500m'")
    if not match["prefix"]:
        return amount
    amount *= _PREFIXES[match["prefix"].capitalize()]
    # "1.1Gi" is an ordinary size, though it ends within a byte.
    return ceil(amount) if unit == 1 and amount > 0 else amount


_from_text = lru_cache(1024)(_parse_text)
