"""Replay a log under a policy, and say how long jobs would have waited.

The log may be compressed. Rows that cannot be replayed are counted by reason.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from schedlet.cli import log_arguments
from schedlet.cli.common import Report
from schedlet.errors import InputError

_PLOTS = ["utilisation", "schedule", "shares", "waits", "fragmentation"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        type=log_arguments.policy,
        default="easy",
        metavar="NAME",
        help=f"{log_arguments.POLICIES} (default: easy)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="F.csv",
        help="write job,submit,start,end and more for each job, in the log's ids and seconds",
    )
    parser.add_argument("--why", metavar="JOB", help="say why a job did not start when it arrived")
    parser.add_argument(
        "--plot-of",
        choices=_PLOTS,
        help="what --plot draws (default: the first)",
    )
    log_arguments.add_arguments(parser)


def run(arguments: Namespace) -> Report:
    from schedlet.replays import replay

    if arguments.plot_of and not arguments.plot:
        raise InputError("--plot-of needs --plot, which names the picture's file")
    log = log_arguments.read(arguments)
    result = replay(log, arguments.policy, **log_arguments.settings(arguments))
    text, figures = repr(result), {"policy": result.policy, **result.summary}
    if arguments.why is not None:
        figures["why"] = str(result.why_waiting(arguments.why))
        text += f"\nJob {arguments.why}: {figures['why']}"
    if arguments.plot:
        getattr(result, f"plot_{arguments.plot_of or _PLOTS[0]}")().savefig(arguments.plot)
    if arguments.out:
        result.to_csv(arguments.out)
    figures |= log_arguments.figures(log)
    figures |= {"notes": [*log.notes, *result.notes], "against_log": result.against_log}
    if arguments.json:
        figures["queues"] = result.queues.to_dict("index")
    return Report(text, figures, log_arguments.notes(log))
