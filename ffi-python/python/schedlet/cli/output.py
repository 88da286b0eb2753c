"""What subcommands print and write."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from schedlet.errors import InputError

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Report(NamedTuple):
    """The text for people, the same for `--json`, and remarks for the standard error."""

    text: str
    figures: dict[str, Any]
    notes: Sequence[str] = ()


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Fails before the work is done, rather than after it or at the cost of an input."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: it is a folder, or its folder does not exist")
    if output.exists() and any(it and it.exists() and output.samefile(it) for it in inputs):
        raise InputError(f"{output} is an input, and would be overwritten")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_as_text, header))
        writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
