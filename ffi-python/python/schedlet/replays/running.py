"""One replay, or several side by side on all cores."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from schedlet._cluster import policies
from schedlet.errors import InputError
from schedlet.readers import Log, Source, read_log
from schedlet.replays.comparison import Comparison
from schedlet.replays.progress import progress_bar
from schedlet.replays.result import Replay
from schedlet.replays.scenario import Scenario, scenario_of
from schedlet.replays.stage import Stage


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
    stage = Stage(_read(log), scenario_of(scenario, settings))
    with progress_bar(len(stage.jobs), progress) as bar:
        return Replay(stage, stage.run(bar.part()))


def compare(
    log: Log | Source,
    scenarios: Iterable[str] | Mapping[str, Scenario | str] | None = None,
    *,
    progress: bool | None = None,
    **settings: Any,
) -> Comparison:
    """Replays a log under several policies, all by default, or under scenarios by name.

    The first is the baseline. The keywords are those of `Scenario`, and hold wherever a scenario
    does not say otherwise. Ctrl-C stops it.
    """
    named, log = _by_name(policies() if scenarios is None else scenarios), _read(log)
    stages = {name: Stage(log, scenario_of(it, settings)) for name, it in named.items()}
    # The bar is left first, which ends the replays that the pool would wait for.
    with (
        ThreadPoolExecutor(os.cpu_count()) as pool,
        progress_bar(len(log.jobs) * len(stages), progress) as bar,
    ):
        runs = {name: pool.submit(stage.run, bar.part()) for name, stage in stages.items()}
        pending = set(runs.values())
        while pending:
            # A wait without a timeout would not notice a signal that another thread received.
            done, pending = wait(pending, timeout=0.1)
            for run in done:
                run.result()
    return Comparison({name: Replay(stages[name], run.result()) for name, run in runs.items()})


def _read(log: Log | Source) -> Log:
    return log if isinstance(log, Log) else read_log(log)


def _by_name(scenarios: Any) -> Mapping[str, Scenario | str]:
    if not isinstance(scenarios, Mapping):
        names = list(scenarios) if isinstance(scenarios, Iterable) else [scenarios]
        if isinstance(scenarios, str) or not all(isinstance(name, str) for name in names):
            raise InputError("give a list of policies, or a dictionary of scenarios by name")
        scenarios = dict(zip(names, names, strict=True))
    if not scenarios:
        raise InputError("there is nothing to compare")
    return {str(name): scenario for name, scenario in scenarios.items()}
