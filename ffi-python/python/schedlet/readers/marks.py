"""Decimal marks and separators of thousands, which a table uses alike in all its columns."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.rows import Rows, is_number
from schedlet.readers.table import Kind, Table

_NUMBER_AND_UNIT = re.compile(r"([+-]?)(\d[\d.,]*)( ?[a-z]*)", re.I)
_SPACED = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
_MARKED = re.compile(r"\d[,' \u2019\u00a0\u202f]\d|\.\d{3}\.")
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WITH_POINT = re.compile(r"(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?")
_SWAPPED = str.maketrans(".,", ",.")


def read_with_numbers(
    table: Table, kinds: Mapping[int, Kind], numbers: Collection[int], *, strict: bool
) -> Rows:
    """Reads the table, and rewrites the columns of `numbers` with a decimal point alone."""
    rows = table.read(kinds, strict=strict)
    texts = [column for column in numbers if rows.frame[column].dtype.kind == "O"]
    # Spreadsheets put semicolons between cells where the comma is the decimal mark.
    semicolons = table.separator == ";"
    if not semicolons and not any(_MARKED.search("\n".join(rows.texts(it).values)) for it in texts):
        return rows
    floats = [column for column in numbers if rows.frame[column].dtype.kind == "f"]
    if floats and isinstance(table.body, bytes):
        rows = table.read({**kinds, **dict.fromkeys(floats, Kind.TEXT)}, strict=strict)
        texts += floats
    columns = {column: rows.texts(column) for column in texts}
    marks = {_mark(text) for column in columns.values() for text in column.values} - {"", "?"}
    usual = marks.pop() if len(marks) == 1 else "" if marks or semicolons else None
    for column, cells in columns.items():
        values = [_rewritten(text, usual) for text in cells.values]
        if None in values:
            code = values.index(None)
            raise InputError(
                f"{rows.place(int((cells.codes == code).argmax()))}: in column "
                f"{rows.headers[column]!r}, the mark in {cells.values[code]!r} may be for "
                "thousands or decimals; leave it out, or add a fourth decimal"
            )
        if all(is_number(text) for text in values if text):
            rows.frame[column] = np.array([float(text or "nan") for text in values])[cells.codes]
        else:
            rewritten = np.array(values, object)[cells.codes]
            rows.frame[column] = pd.Series(rewritten, rows.frame.index, object)
    return rows


def _mark(text: str) -> str:
    """The decimal mark that a cell proves: "?" if it may be either, and empty if it has none."""
    match = _NUMBER_AND_UNIT.fullmatch(_SPACED.sub("", text))
    if match is None or match[2].isdigit():
        return ""
    if _DOUBTFUL.fullmatch(match[2]):
        return "?"
    if _WITH_POINT.fullmatch(match[2]):
        return "."
    return "," if _WITH_POINT.fullmatch(match[2].translate(_SWAPPED)) else ""


def _rewritten(text: str, usual: str | None) -> str | None:
    """`usual` is the table's mark: empty if it is in doubt, and None if nothing hints at one."""
    match = _NUMBER_AND_UNIT.fullmatch(_SPACED.sub("", text))
    if match is None:
        return text
    sign, number, unit = match.groups()
    if (mark := _mark(text)) == "?":
        mark = "." if usual is None and "." in number else usual or ""
        if not mark:
            return None
    if mark:
        number = (number.translate(_SWAPPED) if mark == "," else number).replace(",", "")
    return sign + number + unit
