"""Converts a table's columns, and accounts for every row that is left out."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.errors import InputError

T = TypeVar("T")
Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Numbers = NDArray[np.float64]
"""NaN where there is none."""
Work = dict[str, dict[str, float]]
"""For each reason, the hours for which one of each resource was held."""

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.I | re.ASCII)
# Three digits after a comma may as well be thousands.
_DECIMAL_COMMA = re.compile(r"0,\d+\D*|\d+,(?:\d\d?|\d{4,})\D*")
_NO_VALUE = frozenset(["", "-", "n/a", "na", "nan", "nat", "none", "null", "(null)", "unknown"])


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_absent(text: str) -> bool:
    """Whether a cell that should hold a number or a date says that there is none."""
    return text.lower() in _NO_VALUE


def with_decimal_point(text: str) -> str:
    if "," not in text:
        return text
    if not _DECIMAL_COMMA.fullmatch(text):
        raise InputError(f"{text!r} has a comma that may mark thousands or decimals")
    return text.replace(",", ".")


def first_known(*choices: Numbers) -> Numbers:
    """For each row, the first choice that is known."""
    result = choices[0]
    for choice in choices[1:]:
        if (unknown := np.isnan(result)).any():
            result = np.where(unknown, choice, result)
    return result


def cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, tuple | list | np.ndarray):
        return ",".join(map(str, cell))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell)


@dataclass(frozen=True)
class Coded(Generic[T]):
    """A column as its distinct values and each row's index into them, so work is done once."""

    codes: NDArray[np.intp]
    values: Sequence[T]

    @staticmethod
    def of(labels: pd.Categorical) -> "Coded[str]":
        return Coded(labels.codes.astype(np.intp), list(map(str, labels.categories)))

    def numbers(self, pick: Callable[[T], float]) -> Numbers:
        return np.array(list(map(pick, self.values)), np.float64).take(self.codes)

    def test(self, predicate: Callable[[T], bool]) -> Mask:
        return np.array([predicate(value) for value in self.values], np.bool_)[self.codes]

    def labels(self, pick: Callable[[T], str] = str) -> pd.Categorical:
        texts = np.array([pick(value) for value in self.values], object)
        codes, names = pd.factorize(texts, sort=True)
        return pd.Categorical.from_codes(codes[self.codes], pd.Index(names.tolist()))


class Rows:
    """Columns by their position in the table, and which rows are still kept."""

    def __init__(
        self, name: str, headers: list[str], frame: pd.DataFrame, row_word: str, strict: bool
    ) -> None:
        self.name = name
        self.headers = headers
        self.frame = frame
        self.kept: Mask = np.ones(len(frame), np.bool_)
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []
        self._drops: list[tuple[str, Integers]] = []
        self._row_word = row_word
        self.strict = strict

    def __len__(self) -> int:
        return len(self.frame)

    def drop(self, mask: Mask, reason: str) -> None:
        """Counts each row under the first reason that applies to it."""
        if len(positions := np.flatnonzero(mask & self.kept)):
            self.dropped[reason] += len(positions)
            self._drops.append((reason, positions))
            self.kept[positions] = False

    def drop_repeats(self, mask: Mask, reason: str) -> None:
        """Drops rows whose work is in other rows."""
        drops = list(self._drops)
        self.drop(mask, reason)
        self._drops = drops

    def dropped_work(self, seconds: Numbers, totals: Mapping[str, Numbers]) -> Work:
        """What the dropped rows held, as far as they say."""
        work: Work = {}
        for reason, positions in self._drops:
            for name in [name for name in ("cpu", "gpu") if name in totals]:
                with np.errstate(over="ignore", invalid="ignore"):
                    held = totals[name][positions].clip(0) * seconds[positions].clip(0)
                if hours := float(held[np.isfinite(held)].sum()) / 3600:
                    so_far = work.setdefault(reason, {})
                    so_far[name] = so_far.get(name, 0) + hours
        return work

    def place(self, position: int) -> str:
        return f"{self.name}, {self._row_word} {self.frame.index[position]}"

    def reject(self, mask: Mask, reason: str, cause: Callable[[int], str] | None = None) -> None:
        """Drops bad rows and reports the first. `cause` explains a row, given its position."""
        if (bad := mask & self.kept).any():
            first = int(bad.argmax())
            self.report(self.frame.index[first], cause(first) if cause else reason)
            self.drop(mask, reason)

    def report(self, row: object, cause: str) -> None:
        if self.strict:
            raise InputError(f"{self.name}, {self._row_word} {row}: {cause}")
        self.notes.append(f"Dropped {self._row_word} {row} and any like it: {cause}.")

    def compact(self) -> None:
        """Forgets the dropped rows. Arrays made earlier no longer line up."""
        if not self.kept.all():
            self.frame = self.frame[self.kept]
            self.kept = np.ones(len(self.frame), np.bool_)
            self._drops.clear()

    def remove_filler(self) -> None:
        """Removes empty rows, and the further headers of files that were joined end to end."""
        # Numbers and labels are compared fastest, and usually leave no row to look at.
        columns = sorted(self.frame.items(), key=lambda item: item[1].dtype in (object, "str"))
        filler = np.arange(len(self))
        for position, cells in columns:
            some = cells.iloc[filler] if len(filler) < len(self) else cells
            empty = some.isna().to_numpy()
            if some.dtype.kind == "O":
                blanks = ("", self.headers[int(str(position))])
                empty = empty | some.map(cell_text).isin(blanks).to_numpy()
            filler = filler[empty]
            if not len(filler):
                return
        self.kept[filler] = False
        self.compact()

    def texts(self, column: int | None) -> Coded[str]:
        """A column as text. One that the table lacks is empty."""
        if column is None:
            return Coded(np.zeros(len(self), np.intp), [""])
        cells = self.frame[column]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            codes, values = cells.cat.codes.to_numpy(np.intp), cells.cat.categories
        else:
            try:
                codes, values = pd.factorize(cells)
            except TypeError:  # Cells that hold lists cannot be hashed.
                codes, values = pd.factorize(cells.map(cell_text))
        # A missing cell has the code -1, and so finds the last value.
        return Coded(codes.astype(np.intp, copy=False), [*map(cell_text, values.tolist()), ""])

    def parsed(self, column: int | None, parse: Callable[[str], T], absent: T) -> Coded[T]:
        """Parses each distinct value, and rejects the rows where that raises InputError."""
        texts = self.texts(column)
        values, causes = [], {}
        for code, text in enumerate(texts.values):
            try:
                values.append(absent if is_absent(text) else parse(text))
            except InputError as error:
                values.append(absent)
                causes[code] = str(error)
        if causes and column is not None:
            header = self.headers[column]
            self.reject(
                np.isin(texts.codes, list(causes)),
                f"unreadable {header}",
                lambda row: f"in column {header!r}, {causes[int(texts.codes[row])]}",
            )
        return Coded(texts.codes, values)

    def numbers(self, column: int | None, parse: Callable[[str], float]) -> Numbers:
        return self.parsed(column, parse, np.nan).numbers(float)

    def numeric(self, column: int | None) -> Numbers | None:
        """The column, if pandas already holds it as numbers."""
        if column is None or self.frame[column].dtype.kind not in "iuf":
            return None
        numbers: Numbers = self.frame[column].to_numpy(np.float64, na_value=np.nan)
        return numbers

    def cells(self, column: int) -> NDArray[np.object_]:
        """A column as text, where most values are distinct."""
        cells = self.frame[column].to_numpy(object)
        try:
            return np.array(list(map(str.strip, cells.tolist())), object)
        except TypeError:
            return np.array(list(map(cell_text, cells.tolist())), object)
