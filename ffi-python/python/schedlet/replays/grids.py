"""Every combination of some settings, as scenarios."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.replays.scenario import Scenario, scenario_of


class Grid(dict[str, Scenario]):
    """Scenarios by name. `labels` has each one's place on each axis."""

    labels: dict[str, dict[str, Hashable]]


def grid(base: Scenario | str | None = None, /, **axes: Iterable[Any] | Mapping[Any, Any]) -> Grid:
    """A scenario for each combination of the values of some keywords of `Scenario`.

    An axis is a list of values, or a dictionary of them by name. The last axis changes fastest,
    and what no axis sets is as in `base`. A comparison's `table` has a column for each axis.
    """
    if not axes:
        raise InputError('a grid needs an axis, as in grid(policy=["easy", "fair"])')
    # This checks the names of the axes.
    scenario_of(None, axes)
    base, scenarios = scenario_of(base, {}), Grid()
    scenarios.labels = {}
    for points in product(*(_labelled(axis, values) for axis, values in axes.items())):
        labels, values = (dict(zip(axes, it, strict=True)) for it in zip(*points, strict=True))
        name = ", ".join(f"{axis}={label}" for axis, label in labels.items())
        scenarios[name], scenarios.labels[name] = replace(base, **values), labels
    return scenarios


def _labelled(axis: str, values: Any) -> list[tuple[Any, Any]]:
    if isinstance(values, str | pd.DataFrame) or not isinstance(values, Iterable):
        raise InputError(f"give {axis} a list of values, or a dictionary of them by name")
    if isinstance(values, Mapping):
        points = [*values.items()]
    else:
        plain = (it.item() if isinstance(it, np.generic) else it for it in values)
        points = [(_label(axis, value), value) for value in plain]
    names = pd.Index([str(label) for label, _ in points])
    if names.empty:
        raise InputError(f"{axis} has no values")
    if names.has_duplicates:
        raise InputError(
            f"two values of {axis} are called {names[names.duplicated()][0]}; "
            "give it a dictionary of values by name"
        )
    return points


def _label(axis: str, value: Any) -> Any:
    if isinstance(value, str | Real):
        return value
    # A table would take None for a missing value, and leave it out of groups.
    if value is None or isinstance(value, PathLike):
        return str(value)
    if isinstance(value, Mapping):
        return " ".join(f"{key}:{it}" for key, it in value.items())
    if hasattr(value, "__name__"):
        return value.__name__
    raise InputError(
        f"a {type(value).__name__} has no short name; give {axis} a dictionary of values by name"
    )
