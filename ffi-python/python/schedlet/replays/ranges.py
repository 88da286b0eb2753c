"""A comparison's site, and how far its answers depend on which fit of that site is right."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from schedlet.readers import Log
from schedlet.replays.closeness import Closeness
from schedlet.replays.hardware import in_order
from schedlet.replays.scenario import Scenario
from schedlet.replays.setting import AnySite
from schedlet.replays.site_choice import site_of

if TYPE_CHECKING:
    from schedlet.replays.result import Replay

# Another fit is plausible if its baseline's misfit is worse by no more than this.
_MISFIT_MORE_MAX = 0.25
# No log can tell whether added hardware would have made up for a short day.
_ALWAYS_PLAUSIBLE = "without short days"


class Waits(NamedTuple):
    """All that a range needs of a replay."""

    of_jobs: NDArray[np.float64]
    """NaN for a job that did not finish."""
    misfit: float

    @classmethod
    def of(cls, replay: "Replay", *, is_baseline: bool = False) -> Self:
        waits = np.where(replay._finished, replay._histories["wait"], np.nan)
        logged = replay.against_log if is_baseline else None
        misfit = Closeness(*map(logged.__getitem__, Closeness._fields)).misfit if logged else np.nan
        return cls(waits, misfit)

    def change_from(self, baseline: "Waits") -> float:
        """In the mean wait of the jobs that finished in both, so refusing jobs gains nothing."""
        both = ~np.isnan(self.of_jobs + baseline.of_jobs)
        before, after = baseline.of_jobs[both].sum(), self.of_jobs[both].sum()
        return float(after / before - 1) if before else 0.0 if both.any() and not after else np.nan


def at_sites(log: Log, scenarios: Mapping[str, Scenario]) -> dict[str, Scenario]:
    """Each with its site, which is read or fitted once. One that names none has the first's."""
    first, log, known = next(iter(scenarios.values())), in_order(log), dict[Any, AnySite]()

    def site_for(scenario: Scenario) -> AnySite:
        given = first.site if scenario.site is None else scenario.site
        key = given if isinstance(given, str | PathLike) else id(given)
        if key not in known:
            known[key] = site_of(log, given, first.nodes)
        return known[key]

    return {name: replace(it, site=site_for(it)) for name, it in scenarios.items()}


class OtherFits:
    """The scenarios again, under each other fit of the baseline's site."""

    def __init__(self, scenarios: Mapping[str, Scenario], *, are_wanted: bool) -> None:
        self._baseline, site = next(iter(scenarios)), next(iter(scenarios.values())).site
        alike = {name: it for name, it in scenarios.items() if it.site is site}
        is_open = are_wanted and len(alike) > 1
        fits = site._other_fits() if is_open and isinstance(site, AnySite) else {}
        # No name of the caller's holds a NUL.
        self._sources = {f"{name}\0{fit}": (name, fit) for fit in fits for name in alike}
        self.scenarios = {
            key: replace(alike[name], site=fits[fit]) for key, (name, fit) in self._sources.items()
        }
        self._waits: dict[str, dict[str, Waits]] = {fit: {} for fit in fits}

    def keep(self, key: str, outcome: "Replay | Exception") -> None:
        """What fails under one fit fails under the site too, and is reported there."""
        name, fit = self._sources[key]
        if not isinstance(outcome, Exception):
            self._waits[fit][name] = Waits.of(outcome, is_baseline=name == self._baseline)

    def changes(self, replays: Mapping[str, "Replay"]) -> dict[str, dict[str, float]]:
        """For each plausible fit, each scenario's change in the mean wait."""
        if not self._waits or self._baseline not in replays:
            return {}
        most = Waits.of(replays[self._baseline], is_baseline=True).misfit + _MISFIT_MORE_MAX
        return {
            fit: {name: it.change_from(baseline) for name, it in waits.items()}
            for fit, waits in self._waits.items()
            if (baseline := waits.get(self._baseline)) is not None
            and (fit == _ALWAYS_PLAUSIBLE or baseline.misfit <= most)
        }
