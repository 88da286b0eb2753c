"""The jobs of a log, under a site's policy."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError
from schedlet.readers import Log, resource_columns
from schedlet.readers.fitting import on_own_nodes
from schedlet.readers.licenses import parse_licenses
from schedlet.replays.additions import with_added
from schedlet.replays.hardware import on_hardware
from schedlet.replays.questions import priority_weights
from schedlet.replays.scenario import Scenario, scenario_of
from schedlet.replays.setting import Setting
from schedlet.slurm.calendar import accesses, windows_of
from schedlet.slurm.departed import with_departed
from schedlet.slurm.records import PrioritySettings, Submission
from schedlet.slurm.site import Site, Terms
from schedlet.slurm.values import NODE

_FACTS = ["user", "queue", "qos", "partition", "members", "time_limit", "licenses"]
_PER_JOB = ["queue", "limits", "counts_in", "priority", "rank", "billing"]


def set_up(site: Site, log: Log, scenario: Scenario) -> Setting:
    site, log, notes = with_departed(site, log)
    if log.is_slurm:
        log = on_own_nodes(log, site._hardware.nodes, "the site's")
    site = _as_changed(site, log, scenario, notes)
    if isinstance(scenario.nodes, Cluster):
        log, cluster = on_hardware(log, scenario.nodes, scenario.add_nodes)
    else:
        log, cluster = on_hardware(log, site.cluster())
        log = replace(log, nodes_source="the site's")
    if scenario.preemptible is not None:
        cluster.round_settings = replace(cluster.round_settings, preempt=True)

    policy = site.policy if scenario.policy is None else str(scenario.policy).lower()
    defaults: dict[str, Any] = {"policy": policy, **_terms_by_job(site, log.jobs)}
    # A rank stands for points, which only that order has.
    if policy != "multifactor" or scenario.order is not None:
        del defaults["rank"]
    if policy not in ("multifactor", "fair"):
        cluster.round_settings = replace(cluster.round_settings, half_life=None)
    windows = windows_of(site.reservations, log, cluster)
    if (access := accesses(site.reservations, windows, log.jobs)) is not None:
        defaults["access"] = access
    scenario = scenario_of(replace(scenario, priority_weights=None), defaults)
    return Setting(log, cluster, scenario, windows=windows, notes=notes)


def _as_changed(site: Site, log: Log, scenario: Scenario, notes: list[str]) -> Site:
    """A job's points depend on the weights, and on the size of the cluster."""
    if weights := priority_weights(scenario.priority_weights):
        changes: dict[str, Any] = weights
        site = replace(site, priorities=replace(site.priorities or PrioritySettings(), **changes))
        if str(scenario.policy or site.policy).lower() != "multifactor":
            notes.append('Priority weights count only under "multifactor".')
    is_unheeded = not (site.priorities and site.priorities.fair_share)
    if scenario.shares and scenario.policy is None and is_unheeded:
        notes.append("The site gives fair share no weight, so shares change nothing.")
    if not isinstance(scenario.nodes, Cluster):
        if scenario.nodes is not None:
            site = replace(site, nodes=scenario.nodes)
        if scenario.add_nodes is not None:
            nodes, note = with_added(log, site._hardware.nodes, scenario.add_nodes)
            site = replace(site, nodes=nodes)
            notes.append(note)
    return site


def _terms_by_job(site: Site, jobs: pd.DataFrame) -> dict[str, NDArray[Any]]:
    """Translates each distinct job once."""
    resources = [it for it in resource_columns(jobs) if it in site._hardware.resources]
    facts = [*(it for it in _FACTS if it in jobs), *resources]
    codes = jobs.groupby(facts, observed=True, sort=False, dropna=False).ngroup().to_numpy()
    firsts = jobs[["job", *facts]].iloc[np.unique(codes, return_index=True)[1]]
    terms = [_terms(site, row, resources) for row in firsts.to_dict("records")]
    return {
        name: pd.Series([getattr(it, name) for it in terms]).to_numpy()[codes] for name in _PER_JOB
    }


def _terms(site: Site, row: dict[Any, Any], resources: list[str]) -> Terms:
    # A replayed job takes what the log says, and so no default.
    tres = {"cpu": 0, "memory": 0}
    tres |= {name: round(row[name] * row["members"]) for name in resources}
    tres |= {NODE: row["members"], **parse_licenses(row.get("licenses", ""))}
    submission = Submission(
        row["job"],
        row["user"],
        tres,
        account=row["queue"] or None,
        qos=row["qos"] or None,
        # A job that names several partitions gets the terms of the first.
        partition=row["partition"].partition(",")[0] or None,
        time_limit=row["time_limit"] or None,
    )
    try:
        return site.terms(submission)
    except InputError as error:
        raise InputError(f"job {row['job']}: {error}") from None
