"""Replay a log under several policies or what-ifs, side by side.

The first is the baseline, and is held against the waits that were logged.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from schedlet.cli import log_arguments, questions
from schedlet.cli.common import Report, pairs

if TYPE_CHECKING:
    from schedlet.replays import Comparison


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--policy",
        "--policies",
        type=lambda text: [log_arguments.policy(name.strip()) for name in text.split(",")],
        action="extend",
        metavar="NAME,...",
        help=f"{log_arguments.POLICIES} (default: all, or the site's beside a what-if)",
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
        type=pairs,
        action="append",
        default=[],
        metavar="QUEUE=W,...",
        help="also fair with these weights; may be repeated",
    )
    parser.add_argument("--out", type=Path, metavar="F.csv", help="write a row for each scenario")
    parser.add_argument(
        "--no-ranges", action="store_true", help="do not try the other plausible fits of the site"
    )
    questions.add_arguments(parser, "Each is a scenario beside the baseline, and may be repeated.")
    log_arguments.add_arguments(parser)


def run(arguments: Namespace) -> Report:
    from schedlet.replays import Scenario, compare
    from schedlet.replays.site_choice import policies_at

    log, settings = log_arguments.read(arguments, *arguments.try_nodes)
    tries = arguments.try_nodes or arguments.try_weights or arguments.questions
    names = arguments.policy or policies_at(settings["site"])[: 1 if tries else None]
    scenarios = {name: Scenario(name) for name in names}
    for nodes in arguments.try_nodes:
        scenarios[f"{names[0]} on {nodes}"] = Scenario(names[0], nodes=nodes)
    for weights in arguments.try_weights:
        name = ",".join(map("=".join, weights.items()))
        scenarios[f"fair with {name}"] = Scenario("fair", weights=weights)
    for name, keywords in arguments.questions:
        policy = _policy_for(keywords, names[0])
        # Beside the policy alone, a row shows what the what-if adds to it.
        scenarios.setdefault(policy, Scenario(policy))
        scenarios[name if policy == names[0] else f"{policy}, {name}"] = Scenario(
            policy, **keywords
        )
    settings["ranges"] = not arguments.no_ranges
    comparison = compare(log, scenarios, keep_going=False, **settings)
    questions.save_site(arguments, comparison[comparison.baseline])
    if arguments.plot:
        comparison.plot().savefig(arguments.plot)
    if arguments.out:
        comparison.to_csv(arguments.out)
    return report(comparison)


def _policy_for(keywords: dict[str, Any], first: str) -> str:
    """The baseline's, unless that would not heed the what-if."""
    if "priority_weights" in keywords:
        return "multifactor"
    return "fair" if "shares" in keywords and first != "multifactor" else first


def report(comparison: "Comparison") -> Report:
    baseline = comparison[comparison.baseline]
    changes = comparison.table.filter(like="wait_change").to_dict("index")
    figures = {
        "warning": comparison.warning,
        "scenarios": {
            name: {**it.summary, **changes[name], "notes": it.notes}
            for name, it in comparison.items()
        },
        "site": comparison.site._lines(),
        "baseline": comparison.baseline,
        "against_log": baseline.against_log,
        **log_arguments.figures(baseline.log),
    }
    return Report(repr(comparison), figures, log_arguments.notes(baseline.log))
