"""Sites whose rules are known, and the logs that they would write."""

from dataclasses import replace

import numpy as np
import pandas as pd

import schedlet as sl
from schedlet.sites import FittedSite, Outage, UserLimit

DAY = 86400


def pooled_workload(jobs: int, seed: int, load: float = 0.8, processors: int = 256) -> sl.Log:
    """Forty users of very unequal weight, who submit like jobs in bursts."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, 41)
    user = random.choice(40, jobs, p=weights / weights.sum())
    widths, lengths = random.integers(0, 6, 40), random.lognormal(8, 1, 40)
    cpu = 2 ** np.clip(widths[user] + random.integers(-1, 3, jobs), 0, 7)
    burst = np.repeat(np.arange(jobs), np.minimum(random.zipf(1.8, jobs), 256 // cpu))[:jobs]
    run_time = np.clip(lengths[user][burst] * random.lognormal(0, 0.8, jobs), 10, DAY).round()
    span = (cpu[burst] * run_time).sum() / (processors * load)
    table = {
        "submit": np.sort(random.uniform(0, span, burst[-1] + 1)).round()[burst],
        "run_time": run_time,
        "time_limit": np.ceil(run_time * random.uniform(1, 4, jobs) / 900) * 900,
        "user": np.char.add("u", user[burst].astype(str)),
        "cpu": cpu[burst],
    }
    machine = pd.DataFrame({"node": ["processors"], "cpu": [processors]})
    return replace(sl.read_log(pd.DataFrame(table), nodes=machine), is_pooled=True)


def sites_for(log: sl.Log) -> dict[str, sl.Scenario]:
    """The first two have neither limits nor outages."""
    jobs, cores = log.jobs, int(log.nodes["cpu"].sum())
    largest = (jobs["cpu"] * jobs["members"]).groupby(jobs["user"], observed=True).max()
    by_jobs = [UserLimit(user, {"jobs": 4}) for user in largest.index]
    by_cores = [UserLimit(user, {"cpu": max(cores // 4, it)}) for user, it in largest.items()]
    first, last = int(jobs["submit"].min()), int(jobs["submit"].max())
    starts = range(first + 3 * DAY, last, 10 * DAY)
    outages = [Outage(it, it + DAY // 2, planned=bool(at % 2)) for at, it in enumerate(starts)]
    return {
        "plain": sl.Scenario(site="plain"),
        "fair share": sl.Scenario("fair", site="plain"),
        "limits on jobs": sl.Scenario(site=FittedSite(limits=by_jobs)),
        "limits on cores": sl.Scenario(site=FittedSite(limits=by_cores)),
        "outages": sl.Scenario(site=FittedSite(down_time=outages)),
        "limits and outages": sl.Scenario(site=FittedSite(limits=by_cores, down_time=outages)),
    }


def logged_at(log: sl.Log, scenario: sl.Scenario) -> sl.Log:
    waits = sl.replay(log, scenario, progress=False).jobs["wait"].astype(float)
    return replace(log, jobs=log.jobs.assign(logged_wait=waits), real_use=None)


def gain(log: sl.Log, scenario: sl.Scenario) -> float:
    """The points by which a quarter more hardware cuts the mean wait."""
    before, after = (
        sl.replay(log, scenario, add_nodes=more, progress=False).summary["mean_wait"]
        for more in (None, "25%")
    )
    return 100 * (1 - after / before) if before else 0
