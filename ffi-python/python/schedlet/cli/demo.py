"""Compare the policies on a generated GPU cluster with queues, gangs and preemption."""

from argparse import ArgumentParser, Namespace

from schedlet.cli.common import Report
from schedlet.cli.compare import report


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, default=20_000, help="(default: %(default)s)")
    parser.add_argument("--nodes", type=int, default=64, help="of 8 GPUs (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")


def run(arguments: Namespace) -> Report:
    from schedlet.replays import compare, generate_log
    from schedlet.replays.report import queue_table, text

    log = generate_log(arguments.jobs, arguments.nodes, seed=arguments.seed)
    comparison = compare(log)
    gangs, urgent = ((log.jobs["members"] > 1).sum(), (log.jobs["priority"] > 0).sum())
    parts = [
        f"Five teams share a GPU cluster. {gangs:,} of their jobs are gangs, and {urgent:,} are "
        "urgent and may evict others.",
        repr(comparison),
        f"Each team under fair:\n{text(queue_table(comparison['fair']))}",
        "Try your own log: schedlet compare LOG --plot waits.png",
    ]
    return report(comparison)._replace(text="\n\n".join(parts))
