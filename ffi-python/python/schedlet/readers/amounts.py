"""The columns of amounts and counts in a plain table, of jobs or of nodes."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from schedlet.quantities import AMOUNT_MAX, parse_quantity, unit_amount
from schedlet.readers.headings import RESOURCES, Heading
from schedlet.readers.rows import Mask, Numbers, Rows, is_absent, is_number
from schedlet.readers.table import Kind, Table

Headings = Mapping[str, Heading]
INTEGER_MAX = 2**31 - 1

_QUANTITY_LIKE = re.compile(r"-?\d[\d.,' ]*(?:e[+-]?\d+)? ?(?:[kmgtp]i?)?b?|\.\d+", re.I)
_TOTAL = re.compile(
    r"(?:.* )?(?:sub-?)?(?:total[se]?|totaal|sum|summ[ae]|suma|somme|gesamt\w*|average)"
    r"(?:[ :(].*)?",
    re.I,
)
_NONE = ("", "-", "none", "(null)")


def column_of(headings: Headings, name: str) -> int | None:
    return headings[name].column if name in headings else None


def holds_amounts(table: Table, heading: Heading) -> bool:
    """By the majority, so that one slip is reported instead of turning a resource into text."""
    if heading.name in RESOURCES or heading.unit or heading.column in table.mapped:
        return True
    values = [value for value in table.sampled(heading.column) if not is_absent(value)]
    return 2 * sum(bool(_QUANTITY_LIKE.fullmatch(value)) for value in values) >= len(values)


def amount_kinds(table: Table, headings: Headings, resources: list[str]) -> dict[int, Kind]:
    columns = [headings[name].column for name in resources]
    return {column: table.kind(column, otherwise=Kind.LABEL) for column in columns}


def is_total(label: str) -> bool:
    """Whether a spreadsheet's user would so name a row that sums up others."""
    return _TOTAL.fullmatch(label) is not None


def read_resources(
    rows: Rows, headings: Headings, resources: list[str], is_gang: Mask | None = None
) -> dict[str, Numbers]:
    """Cores, GPUs, bytes and counts. A gang's are means, and may be any fraction."""
    amounts = {name: _read_amounts(rows, headings[name], is_gang) for name in resources}
    empty = np.logical_and.reduce([np.isnan(column) for column in amounts.values()])
    rows.reject(empty, "no amount of any resource")
    for name in resources:
        _check_unknown(rows, headings[name], np.isnan(amounts[name]))
    if (share := amounts.pop("gpu_milli", None)) is not None:
        gpus = amounts.setdefault("gpu", share)
        if gpus is not share:
            # Only one GPU can be shared.
            amounts["gpu"] = np.where((gpus == 1) & (share > 0), share, gpus)
    return amounts


def read_integers(rows: Rows, heading: Heading, least: int) -> Numbers:
    numbers = rows.numeric(heading.column)
    if numbers is None:
        numbers = rows.numbers(heading.column, lambda t: float(t) if is_number(t) else np.inf)
    header = rows.headers[heading.column]
    rows.reject(
        (numbers < least) | (numbers > INTEGER_MAX) | (numbers > np.floor(numbers)),
        f"unreadable {header}",
        lambda row: f"{header} is not a whole number from {least:,} to {INTEGER_MAX:,}",
    )
    return numbers


def split_names(text: str) -> tuple[str, ...]:
    """Also reads a tuple or a list as pandas saves it."""
    if text.startswith(("(", "[")) and text.endswith((")", "]")) and not is_absent(text):
        text = re.sub(r"""['"]""", ",", text[1:-1])
    names = (name.strip() for name in re.split(r"[|,;]", text))
    return tuple(sorted({name for name in names if not is_absent(name)}))


def _read_amounts(rows: Rows, heading: Heading, is_gang: Mask | None) -> Numbers:
    def parse(text: str) -> int:
        return parse_quantity(heading.name, text + heading.suffix if is_number(text) else text)

    unit = unit_amount(heading.name)
    if (numbers := rows.numeric(heading.column)) is not None:
        exact: Numbers = numbers * parse("1")
        # Anything doubtful goes the slow way, where the rules and their messages are.
        if not ((exact < 0) | (exact >= AMOUNT_MAX)).any():
            if pd.api.types.is_integer_dtype(rows.frame[heading.column]):
                return np.divide(exact, unit, out=exact)
            is_finer = np.abs(exact - np.rint(exact)) > exact * 1e-15
            if not (is_finer if is_gang is None else is_finer & ~is_gang).any():
                return np.where(is_finer, exact, np.rint(exact)) / unit
    return rows.numbers(heading.column, parse) / unit


def _check_unknown(rows: Rows, heading: Heading, is_missing: Mask) -> None:
    """An empty cell is 0. So is n/a, but not of cores or memory, which everything has."""
    if not (is_missing & rows.kept).any():
        return
    header, is_basic = rows.headers[heading.column], heading.name in ("cpu", "memory")
    texts = rows.texts(heading.column)
    is_unknown = is_missing & texts.test(lambda text: text.lower() not in _NONE)
    if heading.name == "cpu" or (is_basic and rows.strict):
        rows.reject(
            is_unknown,
            f"unknown {header}",
            lambda row: f"{header} is {texts.values[texts.codes[row]]!r}; write 0 if it is none",
        )
    if count := np.count_nonzero((is_missing if is_basic else is_unknown) & rows.kept):
        rows.notes.append(f"{count:,} jobs give no {header}, and count as asking for none.")
