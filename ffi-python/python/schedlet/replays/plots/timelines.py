"""Utilisation, shares and idle devices over time."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from schedlet.errors import InputError, did_you_mean
from schedlet.readers.rows import Integers
from schedlet.replays.plots.canvas import (
    COLOURS,
    GREY,
    Window,
    legend,
    mean_in_steps,
    new_figure,
    plain,
    tidy,
)
from schedlet.replays.result import Days, Replay
from schedlet.replays.stage import Watch
from schedlet.replays.usage import is_cut_short

_STEPS = 240
# What is not known exactly is the mean of so many looks at the cluster in each step.
_LOOKS_PER_STEP = 8
_NODE_LOOKS_MAX = 5_000_000
_QUEUES_SHOWN = 6
_LOGGED: dict[str, Any] = {"baseline": None, "linestyle": "--", "linewidth": 0.8, "zorder": 3}


class _Logged(NamedTuple):
    """The jobs whose waits are known, in seconds from the first arrival."""

    rows: Integers
    submit: Integers
    start: Integers
    end: Integers


def _logged(replay: Replay) -> _Logged | None:
    jobs = replay._stage.jobs
    if "logged_wait" not in jobs or not len(rows := np.flatnonzero(jobs["logged_wait"].notna())):
        return None
    submit = jobs["submit"].to_numpy()[rows] - replay._stage.origin
    start = submit + jobs["logged_wait"].to_numpy()[rows].astype(np.int64)
    return _Logged(rows, submit, start, start + jobs["run_time"].to_numpy()[rows])


def utilisation(replay: Replay, days: Days) -> Figure:
    stage, window, stints = replay._stage, Window.of(replay, days), replay.stints
    edges, rows = window.edges(_STEPS), stints["row"].to_numpy()
    starts, ends = (stints[name].to_numpy() - stage.origin for name in ("start", "end"))
    figure = new_figure(f"Utilisation under {replay.policy}", 5.5)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[2, 1])

    is_lost, logged, times = is_cut_short(stints), _logged(replay), window.on_axis(edges)
    lines, resources = {}, stage.cluster.resources
    offered = [it for it in replay.log.resources if it in resources and resources[it].capacity]
    for name, colour in zip(offered, COLOURS, strict=False):
        parts = stage.jobs[name].to_numpy() / resources[name].capacity
        held = parts[rows] * stints["members"].to_numpy()
        used = mean_in_steps(starts, ends, held * ~is_lost, edges)
        lines[name] = upper.stairs(used, times, color=colour, baseline=None)
        if logged is not None:
            held = (parts * stage.jobs["members"].to_numpy())[logged.rows]
            used = mean_in_steps(logged.start, logged.end, held, edges)
            lines[f"{name}, as logged"] = upper.stairs(used, times, color=colour, **_LOGGED)
        if is_lost.any():
            lost = mean_in_steps(starts, ends, held * is_lost, edges)
            lines[f"{name}, lost"] = upper.stairs(
                lost, times, color=colour, baseline=None, linestyle=":"
            )
    upper.set(ylim=(0, 1.03), ylabel="in use")
    upper.yaxis.set_major_formatter(PercentFormatter(1))
    legend(upper, lines)

    jobs = replay.jobs[replay.jobs["outcome"] == "finished"]
    came, left = (jobs[name].to_numpy(np.int64) - stage.origin for name in ("submit", "end"))
    present = mean_in_steps(came, left, np.ones(len(jobs)), edges)
    running = mean_in_steps(starts, ends, np.ones(len(stints)), edges)
    queue = lower.stairs(np.maximum(present - running, 0), times, fill=True, color=GREY)
    if logged is not None:
        waiting = mean_in_steps(logged.submit, logged.start, np.ones(len(logged.rows)), edges)
        as_logged = lower.stairs(waiting, times, color="black", **_LOGGED)
        legend(lower, {"replayed": queue, "as logged": as_logged})
    lower.set_ylabel("jobs waiting")
    window.label(lower)
    for axes in (upper, lower):
        tidy(axes)
    return figure


def shares(replay: Replay, queues: list[str] | None, days: Days) -> Figure:
    window, known = Window.of(replay, days), [str(queue) for queue in replay.queues.index]
    queues = known[:_QUEUES_SHOWN] if queues is None else list(queues)
    for queue in queues or [""]:
        if queue not in known:
            raise InputError(f"the log has no queue {queue!r}.{did_you_mean(str(queue), known)}")
    watch = Watch(window.middles(_STEPS * _LOOKS_PER_STEP), queues=queues)
    standings = replay._run_again(watch, int(window.end))["standings"]
    uses, fair = standings.reshape(_STEPS, _LOOKS_PER_STEP, len(queues), 2).mean(axis=1).T

    figure = new_figure(f"Use against fair share under {replay.policy}", 1.2 + 1.1 * len(queues))
    panels = figure.subplots(len(queues), sharex=True, squeeze=False)[:, 0]
    times = window.on_axis(window.edges(_STEPS))
    for axes, queue, use, share in zip(panels, queues, uses, fair, strict=True):
        entries = {
            "use": axes.stairs(use, times, fill=True, color=COLOURS[0], alpha=0.55),
            "fair share": axes.stairs(share, times, color="black", linewidth=0.9, baseline=None),
        }
        axes.set_title(plain(queue), loc="left", fontsize=10, pad=2)
        axes.set_ylim(0, max(use.max(), share.max(), 0.01) * 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        tidy(axes)
    legend(panels[0], entries)
    window.label(panels[-1])
    return figure


def fragmentation(replay: Replay, device_type: str, days: Days) -> Figure:
    cluster, window = replay._stage.cluster, Window.of(replay, days)
    devices = {name: it.capacity for name, it in cluster.resources.items() if it.kind == "device"}
    if not devices.get(device_type):
        raise InputError(f"no node has a {device_type}.{did_you_mean(str(device_type), devices)}")
    looks = min(_LOOKS_PER_STEP, ceil(_NODE_LOOKS_MAX / _STEPS / len(cluster.nodes)))
    watch = Watch(window.middles(_STEPS * looks), device_type=device_type)
    idle = replay._run_again(watch, int(window.end))["idle"].reshape(_STEPS, looks, 3)
    tops = np.cumsum(idle.mean(axis=1).T[::-1] / devices[device_type], axis=0)

    figure = new_figure(f"Where idle {device_type} devices are under {replay.policy}", 4)
    axes, times = figure.subplots(), window.on_axis(window.edges(_STEPS))
    layers = {
        "on unused nodes": (tops[2], "#d5d9de"),
        "whole, on busy nodes": (tops[1], COLOURS[1]),
        "fractions of busy devices": (tops[0], COLOURS[3]),
    }
    drawn = {it: axes.stairs(top, times, fill=True, color=hue) for it, (top, hue) in layers.items()}
    axes.set_ylabel(f"of {devices[device_type]:,} devices")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(axes, drawn)
    window.label(axes)
    tidy(axes)
    return figure
