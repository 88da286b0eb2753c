"""The what-ifs that change a site's rules: caps, shares, a preemptible QOS and maintenance."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schedlet.cluster.arguments import Name, count, listed, named
from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError, did_you_mean
from schedlet.replays.dates import Dates, duration_seconds
from schedlet.replays.limits import JobLimits
from schedlet.replays.setting import Setting
from schedlet.replays.windows import Window

JOBS = "jobs"
KEYWORDS = ("add_nodes", "user_cap", "shares", "preemptible_qos", "priority_weights", "maintenance")
PRIORITY_WEIGHTS = ("age", "fair_share", "job_size", "partition", "qos", "association")
_CHOSEN_BY = {"account": "queue", **{it: it for it in ("queue", "user", "qos", "partition")}}
_LONGER_THAN = "longer_than"
_WEIGHT_MAX = 4_000_000


def with_implied_policy(setting: Setting) -> None:
    """A share and a priority weight each mean something only under some policies."""
    scenario = setting.scenario
    if scenario.policy is None and (scenario.shares or scenario.priority_weights):
        policy = "multifactor" if scenario.priority_weights else "fair"
        setting.scenario = replace(scenario, policy=policy)
        setting.notes.append(
            f'The policy is "{policy}" here, since "easy" heeds no shares or weights. '
            "That is a change in itself."
        )


def add_user_limit(cluster: Cluster, name: Name, caps: Mapping[str, Any]) -> None:
    """`caps` has amounts, and the number of "jobs"."""
    amounts = {key: it for key, it in caps.items() if key != JOBS}
    for key in amounts.keys() - cluster.resources.keys():
        hint = did_you_mean(key, [JOBS, *cluster.resources])
        raise InputError(f"users cannot be capped in {key!r}, which the cluster lacks.{hint}")
    cluster.add_limit(name, amounts=amounts, jobs_max=caps.get(JOBS))


def cap_users(setting: Setting) -> None:
    if not (caps := named("resource", setting.scenario.user_cap)):
        return
    cluster, (codes, users) = setting.cluster, pd.factorize(setting.log.jobs["user"])
    if not any(users):
        raise InputError("the log names no users, so they cannot be capped")
    if not cluster.limits:
        cluster.round_settings = replace(cluster.round_settings, overtake_limited=True)
    names = [(f"cap on user {user}",) if user else () for user in users]
    for name in chain.from_iterable(names):
        add_user_limit(cluster, name, caps)
    setting.limits.append(JobLimits(codes.astype(np.int64), [(own, ()) for own in names]))


def give_shares(cluster: Cluster, given: Mapping[str, Any], used: Collection[Name]) -> None:
    """Each gets its part of what its parent has. The other siblings keep their ratios."""
    tree = cluster.tree
    queues = [name for name in tree if name != "default" or name in used]
    by_parent: dict[Name | None, dict[str, float]] = {}
    for queue, share in named("queue", given).items():
        if queue not in queues:
            hint = did_you_mean(queue, map(str, queues))
            raise InputError(f"there is no account or queue {queue!r} to give a share.{hint}")
        by_parent.setdefault(tree[queue].parent, {})[queue] = _part(queue, share)
    for parent, parts in by_parent.items():
        others = [it for it in queues if tree[it].parent == parent and it not in parts]
        left, total = 1 - sum(parts.values()), sum(tree[it].weight for it in others)
        if left < -1e-9:
            raise InputError(f"the shares of {', '.join(parts)} add up to more than 100%")
        rest = {it: max(left, 0) * tree[it].weight / total for it in others if total}
        whole = min(max(total, 1000), _WEIGHT_MAX)
        for name, part in (rest | parts).items():
            cluster.update_queue(name, weight=round(part * whole, 3))
        for name in parts:
            cluster.update_queue(name, shares_parent=False)


def _part(queue: str, share: Any) -> float:
    with suppress(TypeError, ValueError):
        is_percent = isinstance(share, str) and share.strip().endswith("%")
        part = float(share.strip()[:-1]) / 100 if is_percent else float(share)
        if 0 <= part <= 1:
            return part
    raise InputError(f"the share of {queue!r} must be like '40%' or 0.4, not {share!r}")


def priority_weights(given: Mapping[str, int] | None) -> dict[str, int]:
    """By our names. Slurm's, such as PriorityWeightFairshare, will do too."""
    spellings = {it.replace("_", ""): it for it in PRIORITY_WEIGHTS} | {"assoc": "association"}
    weights = {}
    for name, weight in named("priority weight", given).items():
        key = name.lower().replace("_", "").replace("-", "").removeprefix("priorityweight")
        if key not in spellings:
            raise InputError(f"{name!r} is not one of the weights {', '.join(PRIORITY_WEIGHTS)}")
        weights[spellings[key]] = count(f"the weight of {name}", weight)
    return weights


def weigh_priorities(setting: Setting) -> None:
    """For a site that has no priority settings of its own."""
    if weights := priority_weights(setting.scenario.priority_weights):
        for name in weights.keys() - {"age", "fair_share"}:
            raise InputError(
                f"the weight of {name} needs a site from Slurm's exports; without one, "
                "there are only age and fair_share"
            )
        changes: dict[str, Any] = {f"{name}_weight": it for name, it in weights.items()}
        setting.cluster.round_settings = replace(setting.cluster.round_settings, **changes)


def chosen_jobs(jobs: pd.DataFrame, terms: Mapping[str, Any]) -> NDArray[np.bool_]:
    """The jobs that meet all the terms."""
    if not terms:
        raise InputError("say which jobs the preemptible QOS is for, as in {'account': NAME}")
    chosen = np.ones(len(jobs), np.bool_)
    for key, wanted in named("column", terms).items():
        if key == _LONGER_THAN:
            chosen &= jobs["time_limit"].to_numpy() > duration_seconds(key, wanted)
        elif key in _CHOSEN_BY:
            cells, names = jobs[_CHOSEN_BY[key]], [*map(str, listed(wanted))]
            for name in set(names).difference(cells.unique()):
                hint = did_you_mean(name, cells.unique())
                raise InputError(f"no job has the {key} {name!r}.{hint}")
            chosen &= cells.isin(names).to_numpy()
        else:
            known = ", ".join([*_CHOSEN_BY, _LONGER_THAN])
            raise InputError(f"jobs are chosen by {known}, and not by {key!r}")
    return chosen


def maintenance_window(setting: Setting) -> list[Window]:
    if (given := setting.scenario.maintenance) is None:
        return []
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(f"maintenance is a start and a length, as in (date, '8h'), not {given!r}")
    dates, submit = Dates.of(setting.log), setting.log.jobs["submit"]
    start = dates.seconds("the start of maintenance", given[0])
    end = start + duration_seconds("the length of maintenance", given[1], least=1)
    first, last = submit.iloc[0], (submit + setting.log.jobs["time_limit"]).max()
    if end <= first or start > last:
        raise InputError(
            f"the maintenance at {given[0]} is outside the log, whose jobs arrive from "
            f"{dates.text(first)} to {dates.text(submit.iloc[-1])}"
        )
    setting.notes.append(f"All nodes stop from {dates.text(start)} to {dates.text(end)}.")
    return [Window("maintenance", start=start, end=end, nodes=setting.cluster.nodes)]
