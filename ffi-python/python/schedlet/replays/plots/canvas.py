"""What all plots share: figures, colours, legends and the axis of time."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from numpy.typing import NDArray

from schedlet.errors import InputError
from schedlet.replays.dates import Dates
from schedlet.replays.result import Days, Replay

COLOURS = ["#3d7dbf", "#e8923a", "#4aa564", "#c8524f", "#8e6bbf", "#3fb0b5", "#c9b33c", "#d880b8"]
GREY = "#9aa0a6"
_DAY = 86400
_NAME_LENGTH_MAX = 28


class _Picture(Figure):
    """Shows itself in a notebook. pyplot does not know it, so it is freed like any other value."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(title: str, height: float) -> Figure:
    figure = _Picture(figsize=(11, height), layout="constrained")
    figure.suptitle(plain(title, 120), x=0.01, ha="left", fontweight="bold")
    return figure


def plain(name: object, length_max: int = _NAME_LENGTH_MAX) -> str:
    """A user's text, which matplotlib must not read as a formula."""
    text = str(name)
    return (text if len(text) <= length_max else f"{text[: length_max - 1]}…").replace("$", r"\$")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e8eb", linewidth=0.7)
    axes.set_axisbelow(True)


def legend(axes: Axes, entries: Mapping[str, Artist], title: str | None = None) -> None:
    placement: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    shown = axes.legend(entries.values(), ["-"] * len(entries), title=title, **placement)
    # Given to `legend`, a name that starts with an underscore would be left out.
    for text, name in zip(shown.get_texts(), entries, strict=True):
        text.set_text(plain(name))


class Window(NamedTuple):
    """A stretch of a replay, in seconds from its first arrival."""

    start: float
    end: float
    origin: int
    dates: Dates

    @classmethod
    def of(cls, replay: Replay, days: Days) -> "Window":
        first, last = (time - replay._stage.origin for time in replay.log_span)
        calendar = replay._stage.origin, replay._stage.dates
        if days is None:
            return cls(first, max(last, first + 1), *calendar)
        span = max(replay.summary["span"], last, 1)
        if np.shape(days) != (2,) or not 0 <= days[0] < min(days[1], span / _DAY):
            raise InputError(f"days must be a pair within 0 to {span / _DAY:.4g}, not {days!r}")
        return cls(days[0] * _DAY, min(days[1] * _DAY, span), *calendar)

    def edges(self, steps: int) -> NDArray[np.float64]:
        return np.linspace(self.start, self.end, steps + 1)

    def middles(self, steps: int) -> list[int]:
        edges = self.edges(steps)
        return [int(time) for time in (edges[1:] + edges[:-1]) / 2]

    def on_axis(self, seconds: Any) -> Any:
        if self.dates.are_known:
            return date2num(np.datetime64(self.origin + self.dates.epoch, "s")) + seconds / _DAY
        return seconds / (_DAY if self._is_in_days else 3600)

    @property
    def _is_in_days(self) -> bool:
        return self.end > 2 * _DAY

    def label(self, axes: Axes) -> None:
        axes.set_xlim(self.on_axis(self.start), self.on_axis(self.end))
        if self.dates.are_known:
            locator = AutoDateLocator(tz=self.dates.tzinfo)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=self.dates.tzinfo))
        else:
            axes.set_xlabel(f"{'days' if self._is_in_days else 'hours'} from the first arrival")


def mean_in_steps(
    starts: NDArray[Any], ends: NDArray[Any], heights: NDArray[Any], edges: NDArray[Any]
) -> NDArray[Any]:
    """The exact mean, between each two edges, of a sum of rectangles."""
    times = np.concatenate([edges, starts, ends])
    order = np.argsort(times, kind="stable")
    levels = np.cumsum(np.concatenate([np.zeros(len(edges)), heights, -heights])[order])
    areas = np.concatenate([[0], np.cumsum(levels[:-1] * np.diff(times[order]))])
    means: NDArray[Any] = np.diff(areas[order < len(edges)]) / np.diff(edges)
    return means
