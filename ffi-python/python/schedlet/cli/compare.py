"""Replay a log under several policies, weights or lists of nodes, side by side.

The first is the baseline, and is held against the waits that were logged.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from schedlet._cluster import policies
from schedlet.cli import log_arguments
from schedlet.cli.common import Report

if TYPE_CHECKING:
    from schedlet.replays import Comparison


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        "--policies",
        type=lambda text: [log_arguments.policy(name.strip()) for name in text.split(",")],
        action="extend",
        metavar="NAME,...",
        help=f"{log_arguments.POLICIES} (default: all, or easy beside a --try)",
    )
    parser.add_argument(
        "--try-nodes",
        type=Path,
        action="append",
        default=[],
        metavar="NODES",
        help="also the first policy on these nodes; may be repeated",
    )
    parser.add_argument(
        "--try-weights",
        type=log_arguments.pairs,
        action="append",
        default=[],
        metavar="QUEUE=W,...",
        help="also fair with these weights; may be repeated",
    )
    parser.add_argument("--out", type=Path, metavar="F.csv", help="write a row for each scenario")
    log_arguments.add_arguments(parser)


def run(arguments: Namespace) -> Report:
    from schedlet.replays import Scenario, compare

    log = log_arguments.read(arguments, *arguments.try_nodes)
    tries = arguments.try_nodes or arguments.try_weights
    names = arguments.policy or policies()[: 1 if tries else None]
    scenarios = {name: Scenario(name) for name in names}
    for nodes in arguments.try_nodes:
        scenarios[f"{names[0]} on {nodes}"] = Scenario(names[0], nodes=nodes)
    for weights in arguments.try_weights:
        name = ",".join(map("=".join, weights.items()))
        scenarios[f"fair with {name}"] = Scenario("fair", weights=weights)
    comparison = compare(log, scenarios, keep_going=False, **log_arguments.settings(arguments))
    if arguments.plot:
        comparison.plot().savefig(arguments.plot)
    if arguments.out:
        comparison.to_csv(arguments.out)
    return report(comparison)


def report(comparison: "Comparison") -> Report:
    baseline = comparison[comparison.baseline]
    figures = {
        "scenarios": {name: it.summary | {"notes": it.notes} for name, it in comparison.items()},
        "baseline": comparison.baseline,
        "against_log": baseline.against_log,
        **log_arguments.figures(baseline.log),
    }
    return Report(repr(comparison), figures, log_arguments.notes(baseline.log))
