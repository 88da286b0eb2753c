"""One replay, or several side by side on all cores or on an executor."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

from schedlet._cluster import policies
from schedlet.errors import InputError, did_you_mean
from schedlet.readers import Log, Source
from schedlet.replays.comparison import Comparison, failure_lines
from schedlet.replays.grids import Grid
from schedlet.replays.progress import progress_bar
from schedlet.replays.ranges import OtherFits, at_sites
from schedlet.replays.result import Replay
from schedlet.replays.scenario import Scenario, scenario_of
from schedlet.replays.site_choice import policies_at, read_at, stored_site, with_stored_site
from schedlet.replays.stage import Stage
from schedlet.replays.sweep import check_executor, sweep
from schedlet.replays.topology import with_layouts


def replay(
    log: Log | Source,
    scenario: Scenario | str | None = None,
    *,
    progress: bool | None = None,
    **settings: Any,
) -> Replay:
    """Replays a log, or a file that `read_log` takes, under a policy or a `Scenario`.

    The keywords are those of `Scenario`. Ctrl-C stops it.
    """
    scenario = with_stored_site(scenario_of(scenario, settings))
    stage = Stage(read_at(log, scenario.site), scenario)
    with progress_bar(len(stage.jobs), progress) as bar:
        return Replay(stage, stage.run(bar.part()))


def compare(
    log: Log | Source,
    scenarios: Iterable[str] | Mapping[str, Scenario | str] | None = None,
    *,
    executor: Any = None,
    keep_going: bool = True,
    ranges: bool = True,
    progress: bool | None = None,
    **settings: Any,
) -> Comparison:
    """Replays a log under several policies, all by default, or under scenarios by name or a `grid`.

    The first is the baseline. The keywords are those of `Scenario`, and hold wherever a scenario
    does not say otherwise. Ctrl-C stops it.

    They run on all cores, or on an `executor`: any of `concurrent.futures`, or a Dask client. One
    that fails gives a warning and goes into the result's `failures`. Its exception is raised
    only if all fail, or without `keep_going`.

    All are at the first one's site unless they name another. If that site is fitted, `ranges` has
    them replayed under up to three other fits too.
    """
    check_executor(executor)
    if "site" in settings:
        settings["site"] = stored_site(settings["site"])
    named = _by_name(policies_at(settings.get("site")) if scenarios is None else scenarios)
    whole = {name: _with_known_policy(scenario_of(it, settings)) for name, it in named.items()}
    log = read_at(log, stored_site(next(iter(whole.values())).site))
    whole, outcomes = at_sites(log, with_layouts(whole)), {}
    others = OtherFits(whole, are_wanted=ranges)
    with closing(sweep(log, whole | others.scenarios, executor, progress)) as coming:
        for name, outcome in coming:
            if name not in whole:
                others.keep(name, outcome)
                continue
            if isinstance(outcome, Exception) and not keep_going:
                raise outcome
            outcomes[name] = outcome
    replays = {name: it for name in whole if isinstance(it := outcomes[name], Replay)}
    failures = {name: it for name in whole if isinstance(it := outcomes[name], Exception)}
    if not replays:
        raise next(iter(failures.values()))
    labels = scenarios.labels if isinstance(scenarios, Grid) else None
    comparison = Comparison(replays, failures, labels, others.changes(replays))
    if failures:
        warnings.warn("\n".join(failure_lines(failures)), RuntimeWarning, stacklevel=2)
    return comparison


def _with_known_policy(scenario: Scenario) -> Scenario:
    """A slip of the pen should not wait for all the other scenarios."""
    if (policy := scenario.policy) is not None and str(policy).lower() not in policies():
        known = ", ".join(policies())
        hint = did_you_mean(str(policy), policies())
        raise InputError(f"the policy must be one of {known}, not {policy!r}.{hint}")
    return scenario


def _by_name(scenarios: Any) -> Mapping[str, Scenario | str]:
    if not isinstance(scenarios, Mapping):
        names = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
        if isinstance(scenarios, str) or not all(isinstance(name, str) for name in names):
            raise InputError("give a list of policies, or a dictionary of scenarios by name")
        scenarios = dict(zip(names, names, strict=True))
    if not scenarios:
        raise InputError("there is nothing to compare")
    return {str(name): scenario for name, scenario in scenarios.items()}
