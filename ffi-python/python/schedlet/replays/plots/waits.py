"""Distributions of waits, and scenarios side by side."""

from collections.abc import Callable, Mapping
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from schedlet.replays.comparison import Comparison
from schedlet.replays.plots.canvas import COLOURS, GREY, legend, new_figure, plain, tidy
from schedlet.replays.report import busiest_resource, changes, duration
from schedlet.replays.result import Replay

_TICKS = {"≤ 1 s": 1, "1 min": 60, "10 min": 600, "1 h": 3600, "1 d": 86400, "30 d": 30 * 86400}
_QUEUES_SHOWN = 5
_RED = "#b3261e"
_LOGGED = {"color": GREY, "linestyle": "--"}

Curves = dict[str, tuple["pd.Series[Any]", Mapping[str, Any]]]


def waits(replay: Replay) -> Figure:
    jobs, queues = replay.jobs, replay._stage.queues
    waited = _waits(replay)
    curves: Curves = {"all jobs": (waited, {"color": "black", "linewidth": 2})}
    if replay.against_log:
        curves["all, as logged"] = (jobs["logged_wait"], _LOGGED)
    shown = list(replay.queues.index[:_QUEUES_SHOWN]) if len(queues) > 1 else []
    for queue, colour in zip(shown, COLOURS, strict=False):
        own = waited[replay._stage.queue_indexes == queues.index(queue)]
        curves[f"queue {queue}"] = (own, {"color": colour, "linewidth": 1.2})
    figure = new_figure(f"Waits under {replay.policy}{_unfinished(replay, ', ')}", 4.5)
    _distributions(figure.subplots(), curves)
    return figure


def comparison(replays: Comparison) -> Figure:
    table, baseline = replays.table, replays[replays.baseline]
    resource, colours = busiest_resource(baseline), dict(zip(replays, cycle(COLOURS)))
    panels: dict[str, tuple[str, Callable[[float], str]]] = {
        "mean wait": ("mean_wait", duration),
        "longest wait": ("longest_wait", duration),
        "slowdown": ("bounded_slowdown", "{:,.1f}".format),
        f"{resource} used": (f"{resource}_utilisation", "{:.1%}".format),
    }
    if table["evictions"].any():
        panels["evictions"] = ("evictions", "{:,.0f}".format)
    if table["lost_work"].any():
        panels["lost work"] = ("lost_work", "{:.2%}".format)
    bars_height = 0.5 + 0.36 * len(replays)
    figure = new_figure(f"{len(baseline.jobs):,} jobs in each scenario", bars_height + 4)
    if replays.warning:
        figure.supxlabel(fill(replays.warning, 120), x=0.01, ha="left", fontsize=10, color=_RED)
    grid = figure.add_gridspec(2, height_ratios=[bars_height, 3.6])
    upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])

    row = upper.subplots(1, len(panels), sharey=True)
    for axes, (title, (column, words)) in zip(row, panels.items(), strict=True):
        bars = axes.barh(range(len(table)), table[column].fillna(0), color=list(colours.values()))
        labels = [words(value) for value in table[column]]
        if column == "mean_wait":
            labels = [
                f"{it}\n{own}".strip() for it, own in zip(labels, changes(replays), strict=True)
            ]
        axes.bar_label(bars, labels, padding=3, fontsize=9)
        axes.set_title(plain(title), loc="left", fontsize=10)
        axes.set(xticks=[], xlim=(0, 1.45 * table[column].fillna(0).max() or 1))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    names = [plain(name) + _unfinished(it, "\n") for name, it in replays.items()]
    row[0].set_yticks(range(len(table)), names)
    row[0].invert_yaxis()

    curves: Curves = {it: (_waits(replays[it]), {"color": colours[it]}) for it in replays}
    if baseline.against_log:
        curves["as logged"] = (baseline.jobs["logged_wait"], _LOGGED)
    _distributions(lower.subplots(), curves)
    return figure


def _waits(replay: Replay) -> "pd.Series[Any]":
    """A job that never finished waits for ever, and so holds its curve below 100%."""
    return replay.jobs["wait"].astype(np.float64).fillna(np.inf)


def _unfinished(replay: Replay, before: str) -> str:
    count = replay.summary["jobs"] - replay.summary["finished"]
    return f"{before}{count:,} unfinished" if count else ""


def _distributions(axes: Axes, curves: Curves) -> None:
    known = {name: np.sort(it.dropna().to_numpy(np.float64)) for name, (it, _) in curves.items()}
    longest = max(waits.max(initial=60, where=waits < np.inf) for waits in known.values())
    times, lines = np.geomspace(1, 1.1 * longest, 400), {}
    for name, (_, style) in curves.items():
        started = np.searchsorted(known[name], times, "right") / max(len(known[name]), 1)
        (lines[name],) = axes.plot(times, started, **style)
    axes.set_xscale("log")
    axes.set_xticks(list(_TICKS.values()), _TICKS)
    axes.set(
        xlim=(1, times[-1]), ylim=(0, 1.02), xlabel="wait", ylabel="jobs that waited no longer"
    )
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(axes, lines)
    tidy(axes)
