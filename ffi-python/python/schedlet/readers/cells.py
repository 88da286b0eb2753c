"""Gives a table's columns the few types that the readers know."""

from typing import Any

import numpy as np
import pandas as pd

from schedlet.readers.rows import is_absent

STAMP = "S20"
"""One byte more than `2024-03-25T14:30:00`, which shows whether a cell is longer."""
NAME = "S40"
_CLOCK = np.frombuffer(b"0000-00:00:00", np.uint8)
_CLOCK_SECONDS = np.array([0, 8_640_000, 864_000, 86_400, 0, 36_000, 3600, 0, 600, 60, 0, 10, 1])


def plain_column(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """A DataFrame's column as NumPy's numbers or times, or else as Python's values."""
    kind = cells.dtype.kind
    if kind == "f" and (size := getattr(cells.dtype, "itemsize", 8)) < 8:
        short = cells.to_numpy(f"f{size}", na_value=np.nan)
        values, codes = np.unique(short, return_inverse=True)
        # As text, a short float's fraction keeps the digits that it was given.
        exact = np.where(values == np.floor(values), values, values.astype(str).astype(float))
        return pd.Series(exact[codes], cells.index)
    if isinstance(cells.dtype, np.dtype | pd.DatetimeTZDtype) or kind in "iuf":
        return cells
    objects = cells.astype(object).where(cells.notna(), None)
    return objects.infer_objects() if kind in "mM" else objects


def stamps(cells: "pd.Series[Any]") -> np.ndarray | None:
    """Cells read as `STAMP` as times, if each is an ISO date and time to the second, or absent."""
    texts = np.array(cells.to_numpy(), STAMP)
    letters = texts.view(np.uint8).reshape(len(texts), texts.itemsize)
    odd = (letters[:, 16] != ord(":")) | (letters[:, 19] != 0)
    if not all(is_absent(text.decode(errors="replace")) for text in set(texts[odd].tolist())):
        return None
    texts[odd] = b"NaT"
    try:
        return texts.astype("datetime64[s]")
    except ValueError:
        return None


def clock_seconds(cells: "pd.Series[Any]") -> np.ndarray | None:
    """Cells read as `STAMP` as seconds, if each is like `02:30:00` or `7-02:30:00`."""
    texts, width = np.array(cells.to_numpy(), STAMP), len(_CLOCK)
    if not len(texts) or np.char.str_len(texts).max() > width - 1:
        return None
    letters = np.char.rjust(texts, width, b"0").astype(f"S{width}").view(np.uint8)
    digits = letters.reshape(-1, width) - _CLOCK
    # Without days, padding stands in the place of the dash.
    digits[np.char.str_len(texts) == len("02:30:00"), 4] = 0
    is_sound = (digits.max(axis=0) <= np.where(_CLOCK_SECONDS > 0, 9, 0)).all()
    return np.einsum("ij,j->i", digits, _CLOCK_SECONDS) if is_sound else None


def short_names(cells: "pd.Series[Any]") -> "pd.Series[Any] | None":
    """Cells read as `NAME` as text, if none is longer. pandas takes thrice as long to make it."""
    texts = np.asarray(cells.to_numpy(), NAME)
    if texts.view(np.uint8)[texts.itemsize - 1 :: texts.itemsize].any():
        return None
    return pd.Series(list(map(bytes.decode, texts.tolist())), dtype=object)
