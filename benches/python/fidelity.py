"""How close a fitted site comes to real logs, whether its what-ifs hold, and what a fit costs.

The real logs need $SCHEDLET_DATA. Any further logs that are named are scored in their place.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from known_sites import gain, logged_at, pooled_workload, sites_for

import schedlet as sl

LOGS = {
    "Theta": "site-logs/ALCF-Theta-2022.swf.gz",
    "Curie": "site-logs/CEA-Curie-2011.swf.gz",
    "HPC2N": "site-logs/HPC2N-2002.swf.gz",
    "Mason": "site-logs/IU-Mason-2017.sacct.txt.gz",
    "KTH": "swf/KTH-SP2-1996.swf.gz",
    "CM5": "site-logs/LANL-CM5-1994.swf.gz",
    "OSC": "site-logs/OSC-2000.swf.gz",
    "SDSC-BLUE": "site-logs/SDSC-BLUE-2000.swf.gz",
    "SDSC-SP2": "site-logs/SDSC-SP2-1998.swf.gz",
    "Gaia": "site-logs/UniLu-Gaia-2014.swf.gz",
    "phillips": "sacct/xdmod-phillips.txt.gz",
    "pozidriv": "sacct/xdmod-pozidriv.txt.gz",
}
SITES = ("plain", "fitted")
MEASURES = ("ratio", "distance", "rank")
WITHOUT_RULES = ("plain", "fair share")


def closeness(logs: dict[str, Path]) -> None:
    print("| Log | Plain: ratio | Distance | Rank | Fitted: ratio | Distance | Rank |")
    print("|---" * 7 + "|")
    rows = []
    for name, path in logs.items():
        log = sl.read_log(path)
        both = [sl.replay(log, site=site, progress=False).against_log for site in SITES]
        rows.append([it[measure] for it in both for measure in MEASURES])
        print(f"| {name} | {' | '.join(f'{it:.2f}' for it in rows[-1])} |")
    table = np.array(rows)
    table[:, ::3] = np.exp(np.abs(np.log(table[:, ::3])))
    print(f"| Median | {' | '.join(f'{it:.2f}' for it in np.median(table, axis=0))} |")
    print(f"Within a factor of two: {(table[:, ::3] <= 2).sum(axis=0)} of {len(rows)}\n")


def generated_workloads() -> list[sl.Log]:
    pooled = [pooled_workload(10_000, seed, load) for seed, load in enumerate([0.7, 0.9])]
    return pooled + [sl.generate_log(10_000, 16 << seed, load=0.7, seed=seed) for seed in range(2)]


def real_workloads(logs: dict[str, Path]) -> list[sl.Log]:
    """The last jobs of each log that names its users."""
    named = [log for log in map(sl.read_log, logs.values()) if log.jobs["user"].nunique() > 1]
    return [replace(log, jobs=log.jobs.iloc[-10_000:], real_use=None) for log in named]


def what_ifs(workloads: list[sl.Log]) -> None:
    rows = []
    for workload in workloads:
        for name, known in sites_for(workload).items():
            log = logged_at(workload, known)
            # A part of next to no wait means nothing.
            if log.jobs["logged_wait"].mean() < 60:
                continue
            site, truth = sl.fit_site(log), gain(workload, known)
            errors = {
                it: abs(gain(log, sl.Scenario(site=own)) - truth)
                for it, own in zip(SITES, ["plain", site], strict=True)
            }
            rules = len([*site.limits, *site.down_time, *site.stalls, *site.short_days])
            rows.append({"site": name, **errors, "has rules": rules > 0})
    table = pd.DataFrame(rows)
    print(f"Error in the gain from 25% more hardware, in points, over {len(workloads)} workloads")
    print(table.groupby("site", sort=False).mean().round(2))
    for site in SITES:
        errors = table[site]
        print(f"{site}: mean {errors.mean():.1f}, worst {errors.max():.1f}", end="; ")
        print(f"within 10 points in {(errors <= 10).sum()} of {len(table)}")
    invented = table.loc[table["site"].isin(WITHOUT_RULES), "has rules"]
    print(f"Limits or outages invented: at {invented.sum()} of {len(invented)} sites with none\n")


def least_seconds(call: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(3):
        began, answer = time.process_time(), call()
        times.append(time.process_time() - began)
    return min(times), answer


def cost(jobs: int) -> None:
    workload = pooled_workload(jobs, seed=0)
    table = logged_at(workload, sites_for(workload)["limits and outages"]).jobs
    fields = np.full((jobs, 18), -1)
    names = {1: "submit", 2: "logged_wait", 3: "run_time", 4: "cpu", 7: "cpu", 8: "time_limit"}
    fields[:, [*names]] = table[[*names.values()]]
    fields[:, 0], fields[:, 11] = np.arange(jobs), table["user"].cat.codes
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.swf")
        np.savetxt(
            path, fields, "%d", header="MaxProcs: 256\n; UnixStartTime: 1000000000", comments="; "
        )
        reading, log = least_seconds(lambda: sl.read_log(path))
    fitting, site = least_seconds(lambda: sl.fit_site(log))
    plain, fitted = (
        least_seconds(lambda it=it: sl.replay(log, site=it, progress=False))[0]
        for it in ("plain", site)
    )
    print(f"{jobs:,} jobs, in CPU time: the fit {fitting:.2f} s; reading {reading:.2f} s; ", end="")
    print(f"replaying {plain:.2f} s plain, and {fitted:.2f} s at the fitted site")


if __name__ == "__main__":
    data = os.environ.get("SCHEDLET_DATA")
    real = {name: Path(data, path) for name, path in LOGS.items()} if data else {}
    if real := {Path(it).name: Path(it) for it in sys.argv[1:]} or real:
        closeness(real)
        what_ifs(real_workloads(real))
    else:
        print("skipped: the real logs need SCHEDLET_DATA")
    what_ifs(generated_workloads())
    cost(1_000_000)
