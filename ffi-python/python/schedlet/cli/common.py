"""What the subcommands have in common."""

import re
from argparse import ArgumentParser, ArgumentTypeError, _ArgumentGroup
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from schedlet._cluster import scores
from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError


class Report(NamedTuple):
    """The text for people, the same for `--json`, and remarks for the standard error."""

    text: str
    figures: dict[str, Any]
    notes: Sequence[str] = ()


def pairs(text: str) -> dict[str, str]:
    """NAME=VALUE, several joined by commas."""
    return dict(listed_pairs(text, ","))


def listed_pairs(text: str, separator: str) -> list[tuple[str, str]]:
    parts = [part.rpartition("=") for part in re.split(separator, text)]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise ArgumentTypeError(f"expected NAME=VALUE, or several joined by commas, not {text!r}")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Fails before the work is done, rather than after it or at the cost of an input."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {output}: it is a folder, or its folder does not exist")
    if output.exists() and any(it and it.exists() and output.samefile(it) for it in inputs):
        raise InputError(f"{output} is an input, and would be overwritten")


def add_score(parser: ArgumentParser | _ArgumentGroup) -> None:
    parser.add_argument(
        "--score",
        type=lambda text: text.lower().replace("_", "-"),
        choices=[name.replace("_", "-") for name in scores()],
        help=f"how a node is chosen (default: {Cluster().score.replace('_', '-')})",
    )
