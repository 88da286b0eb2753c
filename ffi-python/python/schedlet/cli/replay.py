"""Replay a log under a policy, and say how long jobs would have waited.

The log may be compressed. Rows that cannot be replayed are counted by reason.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from schedlet.cli import log_arguments, questions
from schedlet.cli.common import Report
from schedlet.errors import InputError

_PLOTS = ["utilisation", "schedule", "shares", "waits", "fragmentation"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        type=log_arguments.policy,
        metavar="NAME",
        help=f"{log_arguments.POLICIES} (default: the site's, or easy)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="F.csv",
        help="write job,submit,start,end and more for each job, in the log's ids and seconds",
    )
    parser.add_argument(
        "--why", metavar="JOB", help="say how long a job waited, and for what over time"
    )
    parser.add_argument(
        "--plot-of",
        choices=_PLOTS,
        help="what --plot draws (default: the first)",
    )
    questions.add_arguments(parser, "All that are given apply together.")
    log_arguments.add_arguments(parser)


def run(arguments: Namespace) -> Report:
    from schedlet.replays import replay

    if arguments.plot_of and not arguments.plot:
        raise InputError("--plot-of needs --plot, which names the picture's file")
    changes = questions.together(arguments.questions)
    log, settings = log_arguments.read(arguments)
    result = replay(log, arguments.policy, **settings | changes)
    text = repr(result)
    figures: dict[str, Any] = {"warning": result._own_warning, "policy": result.policy}
    figures |= {**result.summary, "site": result.site._lines()}
    if arguments.why is not None:
        story = result.why(arguments.why)
        figures |= {"why": repr(story), "story": story.to_dict()}
        text += f"\n{story!r}"
    questions.save_site(arguments, result)
    if arguments.plot:
        getattr(result, f"plot_{arguments.plot_of or _PLOTS[0]}")().savefig(arguments.plot)
    if arguments.out:
        result.to_csv(arguments.out)
    figures |= log_arguments.figures(log)
    figures |= {"notes": [*log.notes, *result.notes], "against_log": result.against_log}
    if arguments.json:
        figures["queues"] = result.queues.to_dict("index")
    return Report(text, figures, log_arguments.notes(log))
