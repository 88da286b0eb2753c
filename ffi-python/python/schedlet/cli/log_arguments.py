"""The arguments that `replay` and `compare` share: the log, how to read it, and what to assume."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlet._cluster import policies
from schedlet.cli.common import add_score, check_output
from schedlet.errors import InputError

if TYPE_CHECKING:
    from schedlet.readers import Log

POLICIES = (
    "easy backfills in order of arrival, fcfs does not backfill, fair shares between queues, "
    "and smallest takes the least expected work first"
)


def pairs(text: str) -> dict[str, str]:
    """NAME=VALUE, several joined by commas."""
    parts = [part.rpartition("=") for part in text.split(",")]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise ArgumentTypeError(f"expected NAME=VALUE, or several joined by commas, not {text!r}")
    return {name.strip(): value.strip() for name, _, value in parts}


def policy(text: str) -> str:
    if text.lower() not in policies():
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(policies())}")
    return text.lower()


def depth(text: str) -> int | None:
    if text.lower() == "all":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number above 0, or all, not {text!r}")
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log", type=Path, metavar="LOG", help="an SWF log, a sacct export or a table of jobs"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="F.png", help="draw the result, as PNG, SVG or PDF"
    )
    reading = parser.add_argument_group("reading the log")
    reading.add_argument(
        "--nodes", type=Path, help="sinfo's output or a table of nodes (default: from the log)"
    )
    reading.add_argument(
        "--columns", type=pairs, metavar="OURS=YOURS,...", help='such as "submit=Queued at"'
    )
    reading.add_argument(
        "--qos-priority", type=pairs, metavar="QOS=N,...", help="higher priorities go first"
    )
    reading.add_argument(
        "--day-first", action=BooleanOptionalAction, help="whether 03/04/2024 is the 3rd of April"
    )
    assuming = parser.add_argument_group("what to assume")
    assuming.add_argument(
        "--weights", type=pairs, metavar="QUEUE=W,...", help="under fair (default: 1 each)"
    )
    assuming.add_argument(
        "--half-life", type=float, metavar="DAYS", help="let past use count under fair"
    )
    assuming.add_argument(
        "--depth",
        type=depth,
        default=1,
        metavar="N|all",
        help="how many blocked jobs are promised a start (default: 1)",
    )
    assuming.add_argument("--preempt", action="store_true", help="let every job be evicted")
    add_score(assuming)


def read(arguments: Namespace, *more_inputs: Path) -> "Log":
    from schedlet.readers import read_log

    for output in (arguments.out, arguments.plot):
        check_output(output, arguments.log, arguments.nodes, *more_inputs)
    if arguments.plot:
        _check_plot(arguments.plot, arguments.out)
    priorities = arguments.qos_priority or {}
    try:
        priorities = {qos: int(priority) for qos, priority in priorities.items()}
    except ValueError:
        raise InputError("each priority in --qos-priority must be a whole number") from None
    return read_log(
        arguments.log,
        nodes=arguments.nodes,
        columns=arguments.columns,
        qos_priority=priorities,
        day_first=arguments.day_first,
    )


def settings(arguments: Namespace) -> dict[str, Any]:
    """The keywords of a `Scenario`."""
    from schedlet.cluster.settings import RoundSettings

    half_life = None if arguments.half_life is None else arguments.half_life * 86400
    return {
        "weights": arguments.weights,
        "score": arguments.score,
        "preemptible": arguments.preempt or None,
        "round_settings": RoundSettings(depth=arguments.depth, half_life=half_life),
    }


def notes(log: "Log") -> list[str]:
    return [*(f"dropped {count:,}: {reason}" for reason, count in log.dropped.items()), *log.notes]


def figures(log: "Log") -> dict[str, Any]:
    return {"nodes_source": log.nodes_source, "dropped": log.dropped, "notes": log.notes}


def _check_plot(plot: Path, out: Path | None) -> None:
    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"the name of the plot must end in .png, .svg or .pdf: {plot}")
    if out and out.resolve() == plot.resolve():
        raise InputError(f"--out and --plot are the same file: {plot}")
    # Without matplotlib this fails, and before the work rather than after it.
    import schedlet.replays.plots  # noqa: F401
