"""The Gantt chart of a log."""

import math
from collections.abc import Iterable

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from schedlet.cycles._crew import Step
from schedlet.cycles._log import Log, Span
from schedlet.errors import InputError

# No red among them, which marks the runs that gave no result.
_COLOURS = ["#8fb8de", "#9fd3a8", "#f3cf85", "#c3b1e1", "#8ed1cf", "#d9c3a5", "#c5cbd3"]
_HALF_HEIGHT = 0.4
# More names than this would run into each other.
_ROW_NAMES_MAX = 40
_CYCLE_NAMES_MAX = 12
# About the share of the axis that one character of a bar's label takes.
_CHARACTER_SHARE = 0.009


def draw(log: Log, numbers: Iterable[int] | None, ax: Axes | None) -> Axes:
    spans, cycles = log.spans(), log.cycles()
    if numbers is not None:
        wanted = set(numbers)
        spans = [span for span in spans if span.cycle in wanted]
        cycles = {number: times for number, times in cycles.items() if number in wanted}
    if not spans:
        raise InputError("the log holds no step to draw")
    workers = log.workers()
    extents = [*((span.start, span.end) for span in spans), *cycles.values()]
    origin = min(start for start, _ in extents)
    length = max(end for _, end in extents) - origin or 1.0
    if ax is None:
        height = 1.4 + 0.32 * min(len(workers), _ROW_NAMES_MAX)
        _, ax = plt.subplots(figsize=(11, height), layout="constrained")

    rows = {worker: row for row, worker in enumerate(workers)}
    bars = [
        span._replace(worker=rows[span.worker], start=span.start - origin, end=span.end - origin)
        for span in spans
    ]
    _draw_bars(ax, bars, length)
    if len(workers) <= _ROW_NAMES_MAX:
        _label_bars(ax, bars, length)
    _mark_cycles(ax, {n: (start - origin, end - origin) for n, (start, end) in cycles.items()})

    named = workers[:: math.ceil(len(workers) / _ROW_NAMES_MAX)]
    ax.set_yticks([rows[worker] for worker in named], map(str, named), parse_math=False)
    ax.set(xlim=(0, length), ylim=(len(workers) - 0.5, -0.5), xlabel="seconds", ylabel="worker")
    return ax


def _draw_bars(ax: Axes, bars: list[Span], length: float) -> None:
    """A step keeps its colour from cycle to cycle."""
    order = {step: index for index, step in enumerate(dict.fromkeys(bar.step for bar in bars))}
    finished = [bar for bar in bars if bar.outcome == "finished"]
    colours = [_COLOURS[order[bar.step] % len(_COLOURS)] for bar in finished]
    # An edge would paint over a thin bar, which would then pass for idle time.
    edges = [0.5 if bar.end - bar.start > length / 300 else 0.0 for bar in finished]
    boxes = [_box(bar) for bar in finished]
    ax.add_collection(
        PolyCollection(boxes, facecolors=colours, edgecolors="white", linewidths=edges)
    )
    if wasted := [_box(bar) for bar in bars if bar.outcome != "finished"]:
        ax.add_collection(
            PolyCollection(
                wasted,
                facecolors="#fde8e6",
                edgecolors="#d1453b",
                hatch="///",
                label="lost or failed",
            )
        )
        ax.legend(loc="upper right", bbox_to_anchor=(1, 0), borderaxespad=1.6, frameon=False)


def _box(bar: Span) -> list[tuple[float, float]]:
    top, bottom = bar.worker - _HALF_HEIGHT, bar.worker + _HALF_HEIGHT
    return [(bar.start, top), (bar.end, top), (bar.end, bottom), (bar.start, bottom)]


def _label_bars(ax: Axes, bars: list[Span], length: float) -> None:
    for bar in bars:
        label = str(bar.step.key if isinstance(bar.step, Step) else bar.step)
        if bar.end - bar.start > (len(label) + 0.5) * _CHARACTER_SHARE * length:
            middle = (bar.start + bar.end) / 2
            ax.text(middle, bar.worker, label, ha="center", va="center", size=8, parse_math=False)


def _mark_cycles(ax: Axes, cycles: dict[int, tuple[float, float]]) -> None:
    if not cycles:
        return
    ends = [end for _, end in cycles.values()]
    ax.vlines(ends, 0, 1, transform=ax.get_xaxis_transform(), colors="0.3", linewidths=0.8)
    named = list(cycles.items())[:: math.ceil(len(cycles) / _CYCLE_NAMES_MAX)]
    top = ax.secondary_xaxis("top")
    top.set_ticks(
        [(start + end) / 2 for _, (start, end) in named],
        [f"cycle {number}\n{end - start:.3g} s" for number, (start, end) in named],
    )
    top.tick_params(length=0, labelsize=9)
