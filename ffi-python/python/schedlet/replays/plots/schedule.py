"""Who held each node over time."""

import re
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from schedlet.errors import InputError, did_you_mean
from schedlet.replays.plots.canvas import (
    COLOURS,
    GREY,
    Window,
    legend,
    mean_in_steps,
    new_figure,
    plain,
)
from schedlet.replays.report import busiest_resource
from schedlet.replays.result import Days, Replay
from schedlet.replays.stage import Watch

_WIDTH, _HEIGHT = 900, 512
_NODES_MAX = 256
_NODE_NAMES_MAX = 24
_JOBS_ON_ONE_NODE_MAX = 20_000
_IDLE = -1


def schedule(replay: Replay, resource: str | None, days: Days) -> Figure:
    stage, window = replay._stage, Window.of(replay, days)
    resource = busiest_resource(replay) if resource is None else resource
    if resource not in replay.log.resources:
        hint = did_you_mean(str(resource), replay.log.resources)
        raise InputError(f"the jobs ask for no {resource!r}.{hint}")
    sizes = {it: stage.cluster.node(it).capacity.get(resource, 0) for it in stage.cluster.nodes}
    having = sorted((node for node, size in sizes.items() if size), key=_natural)
    if not having:
        raise InputError(f"no node has {resource!r}")
    nodes = having[:: ceil(len(having) / _NODES_MAX)]
    tops = np.cumsum([sizes[node] for node in nodes], dtype=np.float64)
    amounts = stage.jobs[resource].to_numpy()
    colours = dict(zip(replay.queues.index, COLOURS, strict=False))
    hues = [colours.get(queue, GREY) for queue in stage.queues]

    sample = f", on {len(nodes):,} of {len(having):,} nodes" * (len(nodes) < len(having))
    figure = new_figure(f"Who holds {resource} under {replay.policy}{sample}", 6)
    axes = figure.subplots()
    starts = replay.stints["start"] - stage.origin
    if len(nodes) == 1 and starts.between(window.start, window.end).sum() > _JOBS_ON_ONE_NODE_MAX:
        _draw_queues(axes, replay, window, amounts, hues)
    else:
        seen = replay._run_again(Watch(window.middles(_WIDTH), nodes=nodes), int(window.end))
        rows = _job_of_each_pixel(seen["crowds"], seen["occupants"], amounts, tops)
        # Neighbouring jobs of one queue differ in shade.
        paleness = np.where(rows == _IDLE, 1, rows * 0.618 % 1 * 0.4)[..., None]
        image = to_rgba_array(hues)[stage.queue_indexes[rows]] * (1 - paleness) + paleness
        extent = (window.on_axis(window.start), window.on_axis(window.end), 0, tops[-1])
        axes.imshow(image.clip(0, 1), origin="lower", extent=extent, aspect="auto")

    window.label(axes)
    axes.set_ylim(0, tops[-1])
    if len(nodes) > 1:
        named = np.unique(np.searchsorted(tops, np.linspace(0, tops[-1], _NODE_NAMES_MAX)))
        middles = tops - np.diff(tops, prepend=0) / 2
        axes.set_yticks(middles[named], [plain(nodes[index]) for index in named], fontsize=8)
    else:
        axes.set_ylabel(plain(resource))
    entries = {str(queue): Patch(color=colour) for queue, colour in colours.items()}
    if others := len(stage.queues) - len(colours):
        entries[f"{others:,} more"] = Patch(color=GREY)
    legend(axes, entries, title="queue")
    return figure


def _natural(name: object) -> list[Any]:
    """By this key, n2 comes before n10."""
    return [int(it) if at % 2 else it for at, it in enumerate(re.split(r"(\d{1,99})", str(name)))]


def _draw_queues(
    axes: Axes, replay: Replay, window: Window, amounts: NDArray[Any], hues: list[str]
) -> None:
    """Each queue's mean use, stacked, for where single jobs would be too thin to see."""
    stage, edges = replay._stage, window.edges(_WIDTH // 4)
    row, start, end, members = replay.stints[["row", "start", "end", "members"]].to_numpy().T
    hue_of_stint, below = np.take(hues, stage.queue_indexes[row]), np.zeros(len(edges) - 1)
    for hue in [*COLOURS, GREY]:
        own = hue_of_stint == hue
        heights = amounts[row[own]] * members[own]
        top = below + mean_in_steps(start[own], end[own], heights, edges + stage.origin)
        axes.stairs(top, window.on_axis(edges), baseline=below, fill=True, color=hue)
        below = top


def _job_of_each_pixel(
    crowds: NDArray[Any], occupants: NDArray[Any], amounts: NDArray[Any], tops: NDArray[Any]
) -> NDArray[np.int64]:
    """Each node is a band up to its top, in which its members are stacked, the oldest lowest."""
    heights = (np.arange(_HEIGHT) + 0.5) * tops[-1] / _HEIGHT
    nodes = np.searchsorted(tops, heights)
    offsets = heights - np.concatenate([[0], tops])[nodes]
    # All the stacks, of every time and node, are laid end to end.
    stacked = np.concatenate([[0], np.cumsum(amounts[occupants])])
    bounds = np.concatenate([[0], np.cumsum(crowds, dtype=np.int64)])
    stacks = nodes[:, None] + np.arange(_WIDTH) * len(tops)
    found = np.searchsorted(stacked, stacked[bounds[stacks]] + offsets[:, None], "right") - 1
    rows = np.append(occupants.astype(np.int64), _IDLE)
    return np.where(found < bounds[stacks + 1], rows[found], _IDLE)
