"""CSV files in which text stays text."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet._spreadsheets import csv_bytes

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_EMPTY = np.iinfo(np.int64).min


def write_csv(path: str | PathLike[str], table: pd.DataFrame) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    columns = [_column(cells) for _, cells in table.items()]
    Path(path).write_bytes(csv_bytes([_text(name) for name in table], columns))


def _column(cells: "pd.Series[Any]") -> tuple[NDArray[np.int64], list[str] | None]:
    if pd.api.types.is_integer_dtype(cells):
        return np.ascontiguousarray(cells.to_numpy(np.int64, na_value=_EMPTY)), None
    indexes, values = pd.factorize(cells)
    return indexes.astype(np.int64), [_text(value) for value in values.tolist()]


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
    return str(cell).removesuffix(".0")
