"""Times making the cluster of a large Slurm site, reading its tree, and replaying a log on it."""

import time

import numpy as np
import pandas as pd

import schedlet as sl
from schedlet import slurm

USERS, ACCOUNTS, NODES, JOBS = 10_000, 500, 200, 50_000


def large_site() -> slurm.Site:
    nodes = pd.DataFrame({"node": [f"n{it}" for it in range(NODES)], "cpu": 64})
    accounts = [
        slurm.Account(
            f"a{it}", f"a{it // 8}" if it >= 8 else "root", limits={"GrpTRES": "cpu=4000"}
        )
        for it in range(ACCOUNTS)
    ]
    return slurm.Site(
        nodes,
        accounts=accounts,
        users=[slurm.User(f"u{it}", f"a{it % ACCOUNTS}", usage=it) for it in range(USERS)],
        qos=[slurm.Qos("normal", limits={"MaxJobsPerUser": 20, "MaxTRESPerUser": "cpu=512"})],
        priorities=slurm.PrioritySettings(age=1000, fair_share=10_000, job_size=1000),
    )


def jobs_table() -> pd.DataFrame:
    """A few users submit most of the jobs."""
    draw = np.random.default_rng(0)
    users = draw.zipf(1.3, JOBS) % USERS
    columns = {
        "user": [f"u{it}" for it in users],
        "account": [f"a{it % ACCOUNTS}" for it in users],
        "submit": np.arange(JOBS) * 5,
        "run_time": draw.integers(60, 7200, JOBS),
        "time_limit": 7200,
        "cpu": 2 ** draw.integers(0, 6, JOBS),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    site, log = large_site(), sl.read_log(jobs_table())
    cluster = site.cluster()
    for name, call in {
        "site": large_site,
        "cluster": site.cluster,
        "tree": lambda: cluster.tree,
        "save and load": lambda: sl.Cluster.load(cluster.save()),
        "replay": lambda: sl.replay(log, site.scenario(), progress=False),
    }.items():
        began = time.perf_counter()
        call()
        print(f"{name}: {time.perf_counter() - began:.2f} s", flush=True)
