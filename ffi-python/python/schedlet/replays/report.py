"""Replays and comparisons in words and tables."""

from collections.abc import Sequence
from html import escape
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from schedlet.replays.closeness import factor_off
from schedlet.replays.setting import PlainSite
from schedlet.replays.topology import SPANNED

if TYPE_CHECKING:
    from schedlet.replays.comparison import Comparison
    from schedlet.replays.result import Replay

SPAN_NOTE = "Utilisation and plots cover the log's own span"
_QUEUES_SHOWN = 10
_FACTOR_MAX = 2
_UNITS = [("d", 86400, 3), ("h", 3600, 1.5), ("min", 60, 1.5)]


def duration(seconds: float) -> str:
    """In the unit that reads best, such as "45 s" or "2.5 h"."""
    for unit, length, least in _UNITS:
        if seconds >= least * length:
            return f"{seconds / length:.1f} {unit}"
    return "-" if isnan(seconds) else f"{seconds:.0f} s"


def count(number: Any, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def replay_lines(replay: "Replay") -> list[str]:
    """A title, and then the details."""
    figures = replay.summary
    lines = [
        f"Replay of {_subject(replay)} under {replay.policy}, over {duration(figures['span'])}",
        f"wait: {_waits(figures, 'wait')}",
        f"bounded slowdown: {figures['bounded_slowdown']:.2f}",
        f"utilisation: {_parts(replay.utilisation)}",
    ]
    spans = {it: figures[it + SPANNED] for it in replay._stage.cluster.levels}
    if means := [f"{level} {mean:.2f}" for level, mean in spans.items() if not isnan(mean)]:
        lines.append(f"mean domains that a gang spanned: {', '.join(means)}")
    if figures["lost_work"] or figures["evictions"]:
        evictions = count(figures["evictions"], "eviction")
        lines.append(f"{evictions}; {figures['lost_work']:.2%} of the cluster's time was lost")
        lines.append(f"lost to runs that were cut short: {_parts(replay.lost_utilisation)}")
    if logged := replay.against_log:
        lines.append(f"logged wait: {_waits(logged, 'logged_wait')}; {_nearness(logged)}")
    return [*lines, *replay.notes]


def far_from_log(replay: "Replay") -> str | None:
    if not (logged := replay.against_log):
        return None
    ours, theirs = logged["mean_wait"], logged["mean_logged_wait"]
    if (factor := factor_off(ours, theirs)) <= _FACTOR_MAX:
        return None
    by = f"a factor of {factor:,.1f}" if factor < 1000 else "a factor of over 1,000"
    advice = (
        "Try --site fitted." if isinstance(replay.site, PlainSite) else "The site lacks some rule."
    )
    return (
        f"Warning: the baseline is {by} from the log, with a mean wait of {duration(ours)} against "
        f"{duration(theirs)}. What-ifs from it may be far off. {advice}"
    )


def site_text(replay: "Replay") -> list[str]:
    lines = replay.site._lines()
    return ["\n  ".join(lines)] if lines else []


def comparison_lines(comparison: "Comparison") -> list[str]:
    """A title, and then the details that go under the table."""
    baseline = comparison[comparison.baseline]
    lines = [f"Comparison of {_subject(baseline)}"]
    if logged := baseline.against_log:
        lines.append(
            f"{comparison.baseline} against the log: mean wait {duration(logged['mean_wait'])} "
            f"against {duration(logged['mean_logged_wait'])}, median "
            f"{duration(logged['median_wait'])} against {duration(logged['median_logged_wait'])}; "
            f"{_nearness(logged)}"
        )
    if _ranges(comparison).any():
        fits = "; ".join(comparison.fits.columns[1:])
        lines.append(f"A range is over the fits that are also plausible: {fits}.")
    common = [it for it in baseline.notes if all(it in own.notes for own in comparison.values())]
    spans = {it for own in comparison.values() for it in own.notes if it.startswith(SPAN_NOTE)}
    if len({own.log_span for own in comparison.values()}) == 1:
        common += spans.difference(common)
    for name, replay in comparison.items():
        own = [*_who_gains(replay, comparison), *(it for it in replay.notes if it not in common)]
        own += _change_among(replay, baseline)
        lines += [f"{name}: {note}" for note in own]
    return lines + common


def _change_among(replay: "Replay", baseline: "Replay") -> list[str]:
    """Where other jobs finished than in the baseline, the table's means do not give its change."""
    both = replay._finished & baseline._finished
    if not both.any() or np.array_equal(replay._finished, baseline._finished):
        return []
    after, before = (duration(it._histories["wait"][both].mean()) for it in (replay, baseline))
    return [
        f"The change is that of the {count(both.sum(), 'job')} that finished here and in the "
        f"baseline: {after} in place of {before}."
    ]


def _yardstick(replay: "Replay", comparison: "Comparison") -> str:
    """The baseline, unless it has another policy and some scenario is this policy alone."""
    if comparison[comparison.baseline].policy == replay.policy:
        return comparison.baseline
    alone = (
        name
        for name, it in comparison.items()
        if it.policy == replay.policy and not it._stage.is_what_if
    )
    return next(alone, comparison.baseline)


def _who_gains(replay: "Replay", comparison: "Comparison") -> list[str]:
    """For a what-if that singles some jobs out, their mean wait and that of the rest."""
    stage, groups, yardstick = replay._stage, {}, _yardstick(replay, comparison)
    baseline = comparison[yardstick]
    if stage.in_preemptible_qos.any():
        groups["jobs in the QOS"] = stage.in_preemptible_qos
    tree = stage.cluster.tree if stage.scenario.shares else None
    for name in stage.scenario.shares or ():
        assert tree is not None
        inside: set[object] = {name}
        # Parents come before their children.
        for queue, standing in tree.items():
            inside |= {queue} if standing.parent in inside else set()
        groups[f"jobs of {name}"] = np.array([it in inside for it in stage.queues])[
            stage.queue_indexes
        ]

    def waits(chosen: Any) -> str:
        chosen = chosen & replay._finished & baseline._finished
        after, before = (it._histories["wait"][chosen] for it in (replay, baseline))
        return (
            f"{duration(after.mean())} in place of {duration(before.mean())}" if len(after) else "-"
        )

    is_baseline = replay is baseline
    opening = "The" if yardstick == comparison.baseline else f"Compared with {yardstick}, the"
    return [
        f"{opening} {who} wait {waits(it)}, and the others {waits(~it)}."
        for who, it in groups.items()
        if not is_baseline
    ]


def _percent(change: float) -> str:
    return "-" if isnan(change) else f"{round(100 * change):+,}%".replace("+0%", "0%")


def _ranges(comparison: "Comparison") -> "pd.Series[Any]":
    """Empty where the fits agree."""
    low, high = (comparison.table[f"wait_change_{it}"].map(_percent) for it in ("low", "high"))
    return (low + " to " + high).where(low != high, "")


def changes(comparison: "Comparison") -> "pd.Series[Any]":
    """Each scenario's range, or else its one figure. Empty for the baseline."""
    ranges = _ranges(comparison)
    return ranges.where(ranges != "", _own_changes(comparison))


def _own_changes(comparison: "Comparison") -> "pd.Series[Any]":
    table = comparison.table
    return table["wait_change"].map(_percent).where(table.index != comparison.baseline, "")


def queue_table(replay: "Replay") -> pd.DataFrame:
    queues = replay.queues.head(_QUEUES_SHOWN)
    columns = {
        "weight": queues["weight"],
        "jobs": queues["jobs"],
        "mean wait": queues["mean_wait"].map(duration),
        "evictions": queues["evictions"],
        "used": queues["used"].map("{:.1%}".format),
    }
    return pd.DataFrame(columns).reset_index()


def scenario_table(comparison: "Comparison") -> pd.DataFrame:
    table, resource = comparison.table, busiest_resource(comparison[comparison.baseline])
    columns = {
        "mean wait": table["mean_wait"].map(duration),
        "change": _own_changes(comparison),
        "range": _ranges(comparison),
        "median": table["median_wait"].map(duration),
        "longest": table["longest_wait"].map(duration),
        "slowdown": table["bounded_slowdown"].map("{:.1f}".format).replace("nan", "-"),
        f"{resource} used": table[f"{resource}_utilisation"].map("{:.1%}".format),
    }
    columns = {name: cells for name, cells in columns.items() if (cells != "").any()}
    for level in dict.fromkeys(
        it for own in comparison.values() for it in own._stage.cluster.levels[-1:]
    ):
        columns[f"{level} spanned"] = (
            table[level + SPANNED].map("{:.2f}".format).replace("nan", "-")
        )
    if table["evictions"].any() or table["lost_work"].any():
        lost = table["lost_work"].map("{:.2%}".format)
        columns |= {"evictions": table["evictions"], "lost": lost}
    if (table["finished"] < table["jobs"]).any():
        columns["unfinished"] = table["jobs"] - table["finished"]
    return pd.DataFrame(columns).reset_index()


def busiest_resource(replay: "Replay") -> str:
    return max(replay.utilisation, key=replay.utilisation.__getitem__)


def text(table: pd.DataFrame) -> str:
    rows = [[str(cell) for cell in row] for row in [list(table), *table.to_numpy(object).tolist()]]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
    )


def html(lines: Sequence[str], table: pd.DataFrame, warning: str | None) -> str:
    title, *details = map(escape, lines)
    items = "".join(f"<li>{detail}</li>" for detail in details)
    first = f"<p><b>{escape(warning)}</b></p>" if warning else ""
    return f"{first}<p><b>{title}</b></p>{table.to_html(index=False, escape=True)}<ul>{items}</ul>"


def _subject(replay: "Replay") -> str:
    stage = replay._stage
    source = "given" if stage.has_own_cluster else replay.log.nodes_source
    if replay.log.is_pooled and not stage.has_own_cluster:
        hardware = count(stage.cluster.resources["cpu"].capacity, "processor")
    else:
        hardware = count(len(stage.cluster.nodes), "node")
    return f"{count(len(stage.jobs), 'job')} on {hardware} ({source or 'given'})"


def _parts(parts: dict[str, float]) -> str:
    return ", ".join(f"{name} {part:.1%}" for name, part in parts.items())


def _waits(figures: dict[str, float], name: str) -> str:
    words = ("mean", "median", "longest")
    return ", ".join(f"{word} {duration(figures[f'{word}_{name}'])}" for word in words)


def _nearness(logged: dict[str, float]) -> str:
    return f"{logged['within_5_minutes']:.0%} of jobs start within 5 minutes of the log's time"
