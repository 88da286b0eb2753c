"""The arguments that `replay` and `compare` share: the log, how to read it, and what to assume."""

from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    _ArgumentGroup,
)
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlet._cluster import policies
from schedlet.cli import questions
from schedlet.cli.common import add_score, check_output, listed_pairs, pairs
from schedlet.errors import InputError

if TYPE_CHECKING:
    from schedlet.readers import Log

POLICIES = (
    "easy backfills in order of arrival, fcfs does not backfill, fair shares between queues, "
    "smallest takes the least expected work first, and multifactor goes by age and past usage"
)


def add_columns(parser: ArgumentParser | _ArgumentGroup) -> None:
    parser.add_argument(
        "--columns",
        # A header may hold a comma.
        type=lambda text: listed_pairs(text, r",(?=[^,=]*=)"),
        action="extend",
        metavar="OURS=YOURS,...",
        help='names for columns of the jobs or the nodes, such as "submit=Queued at"',
    )


def columns(arguments: Namespace) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for ours, theirs in arguments.columns or ():
        headers.setdefault(ours, []).append(theirs)
    return headers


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
        "log", type=Path, metavar="LOG", help="an SWF log, accounting of Slurm or PBS, or a table"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="F.png", help="draw the result, as PNG, SVG or PDF"
    )
    reading = parser.add_argument_group("reading the log")
    reading.add_argument(
        "--nodes",
        type=Path,
        help="from sinfo, scontrol, slurm.conf or a table (default: from the log)",
    )
    add_columns(reading)
    reading.add_argument(
        "--qos-priority", type=pairs, metavar="QOS=N,...", help="higher priorities go first"
    )
    reading.add_argument(
        "--day-first", action=BooleanOptionalAction, help="whether 03/04/2024 is the 3rd of April"
    )
    reading.add_argument(
        "--timezone",
        metavar="ZONE",
        help="of the log's dates, such as Europe/Berlin (default: UTC)",
    )
    reading.add_argument(
        "--licenses",
        type=pairs,
        metavar="NAME=N,...",
        help="how many the site has (default: from slurm.conf, or the most in use at once)",
    )
    assuming = parser.add_argument_group("what to assume")
    assuming.add_argument(
        "--weights",
        type=pairs,
        metavar="QUEUE=W,...",
        help="under fair and multifactor (default: 1 each)",
    )
    assuming.add_argument(
        "--half-life",
        type=float,
        metavar="DAYS",
        help="let past use count under fair, and fade under multifactor",
    )
    assuming.add_argument(
        "--depth",
        type=depth,
        default=...,
        metavar="N|all",
        help="how many blocked jobs are promised a start (default: the site's, or 1)",
    )
    assuming.add_argument("--preempt", action="store_true", help="let every job be evicted")
    assuming.add_argument(
        "--checkpoint",
        metavar="TIME",
        help="how often a preemptible job saves its work, such as 1h",
    )
    assuming.add_argument(
        "--topology",
        type=Path,
        metavar="FILE",
        help="the nodes' network: topology.conf, or the output of kubectl get nodes -o json",
    )
    assuming.add_argument(
        "--slowdown",
        type=float,
        metavar="FACTOR",
        help="how many times as long a gang runs for each leaf or block past its first, as in 1.1",
    )
    add_score(assuming)


def read(arguments: Namespace, *more_inputs: Path) -> tuple["Log", dict[str, Any]]:
    """The log, and the keywords of a `Scenario` that hold for all its replays."""
    from dataclasses import replace

    from schedlet.readers import read_log
    from schedlet.replays.site_choice import stored_site
    from schedlet.slurm import Site

    inputs = [arguments.log, arguments.nodes, *more_inputs, *questions.inputs(arguments)]
    for output in (arguments.out, arguments.plot, arguments.save_site):
        check_output(output, arguments.topology, *inputs)
    site = stored_site(arguments.site or ("fitted" if arguments.save_site else arguments.site))
    if arguments.save_site and (site == "plain" or isinstance(site, Site)):
        raise InputError("--save-site writes a fit, and this site is not fitted")
    if arguments.plot:
        _check_plot(arguments.plot, arguments.out)
    licenses = _whole_numbers(arguments.licenses, "count in --licenses")
    log = read_log(
        arguments.log,
        nodes=arguments.nodes or getattr(site, "nodes", None),
        columns=columns(arguments),
        qos_priority=_whole_numbers(arguments.qos_priority, "priority in --qos-priority"),
        day_first=arguments.day_first,
        timezone=arguments.timezone,
    )
    if isinstance(site, Site) and (arguments.nodes or licenses):
        nodes = log.nodes if arguments.nodes and log.nodes is not None else site.nodes
        site = replace(site, nodes=nodes, licenses={**site.licenses, **licenses})
    return replace(log, licenses={**log.licenses, **licenses}), _settings(arguments) | {
        "site": site
    }


def _whole_numbers(given: dict[str, str] | None, what: str) -> dict[str, int]:
    try:
        return {name: int(number) for name, number in (given or {}).items()}
    except ValueError:
        raise InputError(f"each {what} must be a whole number") from None


def _settings(arguments: Namespace) -> dict[str, Any]:
    half_life = None if arguments.half_life is None else arguments.half_life * 86400
    return {
        "weights": arguments.weights,
        "score": arguments.score,
        "preemptible": arguments.preempt or None,
        "checkpoint": arguments.checkpoint,
        "topology": arguments.topology,
        "slowdown": arguments.slowdown,
        "depth": arguments.depth,
        "half_life": half_life,
    }


def notes(log: "Log") -> list[str]:
    return [*log.dropped_lines(), *log.notes]


def figures(log: "Log") -> dict[str, Any]:
    return {
        "nodes_source": log.nodes_source,
        "dropped": log.dropped,
        "work": log.work,
        "dropped_work": log.dropped_work,
        "notes": log.notes,
    }


def _check_plot(plot: Path, out: Path | None) -> None:
    if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"the name of the plot must end in .png, .svg or .pdf: {plot}")
    if out and out.resolve() == plot.resolve():
        raise InputError(f"--out and --plot are the same file: {plot}")
    # Without matplotlib this fails, and before the work rather than after it.
    import schedlet.replays.plots  # noqa: F401
