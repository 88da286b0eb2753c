"""Finds the header and the separator of a table, and has pandas read the wanted columns."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers.cells import NAME, STAMP, clock_seconds, plain_column, short_names, stamps
from schedlet.readers.rows import Integers, Rows, cell_text, is_absent, is_number
from schedlet.readers.source import Frame, Text
from schedlet.readers.spill import FreeText

_TITLE_LINES_MAX = 50
_SAMPLE_ROWS = 200
_SHORT_NAME_MAX = 20
_BLOCK_BYTES = 1 << 16
_SEPARATORS = "|\t;,"
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")


class Kind(Enum):
    """How a column is best read. It changes the speed, never the values."""

    LABEL = "label"
    """Text with few distinct values."""
    TEXT = "text"
    """Text with many."""
    NAME = "name"
    """Short text that seldom repeats."""
    NUMBER = "number"
    SECONDS = "seconds"
    """Numbers, with Slurm's words for none."""
    STAMP = "stamp"
    """ISO dates with a time to the second."""
    CLOCK = "clock"
    """Slurm's durations."""


def key(header: str) -> str:
    """A header without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", header.lower())


@dataclass(frozen=True)
class Table:
    """A table whose header is known and whose rows are not yet read."""

    name: str
    headers: list[str]
    sample: list[list[str]]
    body: bytes | pd.DataFrame
    """The lines from the header on, which spares most files a copy."""
    separator: str = ","
    quoted: bool = True
    header_line: int = 1
    row_word: str = "line"
    mapped: dict[int, str] = field(default_factory=dict)
    """The names that the caller gave to columns, by position."""

    @property
    def titles(self) -> list[str]:
        """The headers, after the caller's mapping."""
        return [self.mapped.get(column, header) for column, header in enumerate(self.headers)]

    def find(self, header: str) -> int | None:
        """The column with this header, or else with the same letters and digits."""
        if header in self.headers:
            return self.headers.index(header)
        return next((at for at, it in enumerate(self.headers) if key(it) == key(header)), None)

    def sampled(self, column: int) -> list[str]:
        """The column's first values, without the empty ones."""
        return [row[column] for row in self.sample if column < len(row) and row[column]]

    def kind(self, column: int, otherwise: Kind) -> Kind:
        """NUMBER if the column starts with numbers."""
        return Kind.NUMBER if all(map(is_number, self.sampled(column))) else otherwise

    def time_kind(self, column: int) -> Kind:
        values = [value for value in self.sampled(column) if not is_absent(value)]
        if values and all(map(_STAMP.fullmatch, values)):
            return Kind.STAMP
        return Kind.SECONDS if values and all(map(is_number, values)) else Kind.TEXT

    def id_kind(self, column: int) -> Kind:
        """NUMBER only if that cannot cost an id its leading zeros."""
        if isinstance(self.body, pd.DataFrame):
            return Kind.TEXT
        before = self.separator if column else "\n"
        plain = all(re.fullmatch(r"0|[1-9]\d*", value) for value in self.sampled(column))
        if plain and not _has_leading_zero(self.body, before):
            return Kind.NUMBER
        return self.name_kind(column)

    def name_kind(self, column: int) -> Kind:
        is_short = all(len(value) <= _SHORT_NAME_MAX for value in self.sampled(column))
        return Kind.NAME if is_short else Kind.TEXT

    def read(
        self,
        kinds: Mapping[int, Kind],
        *,
        strict: bool,
        short_rows: bool = True,
        free_text: FreeText | None = None,
    ) -> Rows:
        """Reads some columns. A bad row is an error if `strict`, and is otherwise counted.

        `short_rows` allows a row to leave out its last fields.
        """
        misshapen: list[int] = []
        if isinstance(self.body, pd.DataFrame):
            columns = {column: plain_column(self.body.iloc[:, column]) for column in kinds}
            frame = pd.DataFrame(columns, copy=False)
        else:
            body, removed = self._straighten(self.body, short_rows, free_text, kinds)
            frame = self._parse(body, kinds)
            lines = np.arange(len(frame) + len(removed)) + self.header_line + 1
            frame.index = pd.Index(np.delete(lines, list(removed)))
            misshapen = [lines[row] for row, held_data in removed.items() if held_data]
        rows = Rows(self.name, self.headers, frame, self.row_word, strict)
        if misshapen:
            cause = f"the row does not have the header's {len(self.headers)} fields"
            rows.report(misshapen[0], cause)
            rows.dropped["wrong number of fields"] = len(misshapen)
        rows.remove_filler()
        return rows

    def _parse(self, body: bytes, kinds: Mapping[int, Kind]) -> pd.DataFrame:
        parsers = {Kind.STAMP: stamps, Kind.CLOCK: clock_seconds, Kind.NAME: short_names}
        dtypes: dict[Kind, Any] = {Kind.LABEL: "category", Kind.TEXT: object}
        dtypes |= {Kind.STAMP: STAMP, Kind.CLOCK: STAMP, Kind.NAME: NAME}
        absent = {Kind.NUMBER: [""], Kind.SECONDS: ["", "Unknown", "None"]}
        frame = read_csv(
            self.name,
            body,
            header=0,
            names=[str(column) for column in range(len(self.headers))],
            sep=self.separator,
            usecols=list(kinds),
            dtype={str(column): dtypes[kind] for column, kind in kinds.items() if kind in dtypes},
            na_values={
                str(column): absent[kind] for column, kind in kinds.items() if kind in absent
            },
            keep_default_na=False,
            na_filter=any(kind in absent for kind in kinds.values()),
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            # It slows pandas by a third, and only `a, "b"` needs it.
            skipinitialspace=self.quoted and b'"' in body,
            skip_blank_lines=False,
        )
        columns: dict[int, Any] = {column: frame[str(column)] for column in kinds}
        parsed = {it: parsers[kind](columns[it]) for it, kind in kinds.items() if kind in parsers}
        if other := [column for column, values in parsed.items() if values is None]:
            return self._parse(body, {**kinds, **dict.fromkeys(other, Kind.TEXT)})
        return pd.DataFrame(columns | parsed, copy=False)

    def _straighten(
        self, body: bytes, short_rows: bool, free_text: FreeText | None, kinds: Mapping[int, Kind]
    ) -> tuple[bytes, dict[int, bool]]:
        """Mends or removes the rows of another width, whose values pandas would silently shift.

        Also tells of each removed row, counted from 0 below the header, whether it held data.
        """
        width = len(self.headers)
        outline = self._outline(body)
        if b'"' in outline:
            body = self._requote(body)
            outline = self._outline(body)
        if outline == f"{self.separator * (width - 1)}\n".encode() * (len(outline) // width):
            return body, {}
        widths = np.diff(_line_ends(outline))
        ends = _line_ends(body) + 1
        pieces: list[bytes | memoryview] = []
        removed, copied = {}, 0
        for row in np.flatnonzero(widths != width).tolist():
            line = body[ends[row] : ends[row + 1] - 1].decode()
            fields = _split(line, self.separator, self.quoted)
            extra, mended = len(fields) - width, ""
            if not any(fields) or (extra < 0 and line.lstrip().startswith("#")):
                removed[row] = False
            elif (
                extra > 0
                and free_text is not None
                and not self.quoted
                and (joined := free_text.rejoin(fields, width, kinds))
            ):
                mended = self.separator.join(joined) + "\n"
            elif any(fields[width:]) or (extra < 0 and (not short_rows or len(fields) == 1)):
                removed[row] = True
            else:
                continue
            pieces += [memoryview(body)[copied : ends[row]], mended.encode()]
            copied = ends[row + 1]
        return b"".join([*pieces, memoryview(body)[copied:]]), removed

    def _outline(self, body: bytes) -> bytes:
        """Only the line ends, the separators outside quotes, and quotes that have no partner."""
        kept = f"\n{self.separator}".encode() + b'"' * self.quoted
        outline = body.translate(None, bytes(set(range(256)) - set(kept)))
        if b'"' not in outline:
            return outline
        return re.sub(rb'"[^"\n]*"', b"", outline.replace(b'""', b""))

    def _requote(self, body: bytes) -> bytes:
        """Puts each row on one line, with its quotes in pairs."""
        lines = io.StringIO(body.decode())
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        result = io.StringIO()
        writer = csv.writer(result, delimiter=self.separator, lineterminator="\n")
        lines_read = 0
        try:
            for row in reader:
                writer.writerow([cell.replace("\n", " ") for cell in row])
                lines_read = reader.line_num
        except csv.Error:
            line = self.header_line + lines_read
            raise InputError(f"{self.name}, line {line}: a quote is not closed") from None
        return result.getvalue().encode()


def read_csv(name: str, data: bytes, **options: Any) -> pd.DataFrame:
    """`pandas.read_csv`, with a message in place of its errors."""
    with warnings.catch_warnings():
        # Columns of mixed types and rows with extra fields are the callers' to deal with.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        try:
            frame: pd.DataFrame = pd.read_csv(io.BytesIO(data), index_col=False, **options)
        except pd.errors.ParserError as error:
            raise InputError(f"{name} is not a table: {str(error).strip()}") from None
    return frame


def open_table(source: Text | Frame, is_known: Callable[[str], bool]) -> Table:
    """The table under the line that has the most known headers."""
    if isinstance(source, Frame):
        frame = source.data
        if named := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(named)
        first = frame.head(_SAMPLE_ROWS).itertuples(index=False)
        sample = [[cell_text(cell) for cell in row] for row in first]
        headers = [str(header) for header in frame.columns]
        return Table(source.name, headers, sample, frame, row_word=source.row_word)

    raw_lines = list(islice(io.BytesIO(source.data), _TITLE_LINES_MAX + _SAMPLE_ROWS))
    lines = [line.decode().rstrip("\n") for line in raw_lines]
    number, separator = _find_header(lines[:_TITLE_LINES_MAX], is_known)
    # Slurm quotes nothing, so a quote in one of its job names is only a character.
    quoted = separator not in "| " or '"' in lines[number]
    body = source.data[sum(map(len, raw_lines[:number])) :]
    if separator == " ":
        separator = "\t"
        lines = ["\t".join(line.split()) for line in lines]
        body = b"\n".join(b"\t".join(line.split()) for line in body.split(b"\n"))
    headers, *rows = (_split(line, separator, quoted) for line in lines[number:])
    if any(map(is_number, headers)) and not any(map(is_known, headers)):
        raise InputError(f"{source.name} has no header: no line names its columns")
    sample = [row for row in rows if len(row) >= min(2, len(headers)) and row != headers]
    return Table(source.name, headers, sample, body, separator, quoted, number + 1)


def _find_header(lines: list[str], is_known: Callable[[str], bool]) -> tuple[int, str]:
    def merit(candidate: tuple[int, str]) -> tuple[bool, bool, int, int]:
        number, separator = candidate
        line = lines[number]
        cells = line.split() if separator == " " else _split(line, separator, quoted=True)
        names = set(filter(None, cells))
        known = 0 if any(map(is_number, names)) else sum(map(is_known, names))
        # Any title splits at its spaces, so a real separator counts for more.
        separated = separator != " " and len(names) > 1
        return known > 0 and separated, known > 0 or separated, known, len(names) * separated

    candidates = [
        (number, separator)
        for number, line in enumerate(lines)
        for separator in _SEPARATORS + " "
        if line.strip() and (separator in line or separator == " ")
    ]
    return max(candidates, key=merit, default=(0, ","))


def _line_ends(data: bytes) -> Integers:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))


def _has_leading_zero(data: bytes, before: str) -> bool:
    """Whether `before`, a zero and a digit occur in a row. `re` takes five times as long."""
    every = np.frombuffer(data, np.uint8)
    for start in range(0, len(every), _BLOCK_BYTES):
        block = every[start : start + _BLOCK_BYTES + 2]
        zeros = (block[:-2] == ord(before)) & (block[1:-1] == ord("0"))
        if zeros.any() and (zeros & (block[2:] - np.uint8(ord("0")) < 10)).any():
            return True
    return False


def _split(line: str, separator: str, quoted: bool) -> list[str]:
    if quoted and '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]
