"""The exports of a made-up site, to try things on."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from schedlet.errors import InputError
from schedlet.readers import Log, read_log
from schedlet.replays import generate_log, replay

_BEGINS = "2024-03-01"
_SETTINGS = """\
AccountingStorageEnforce=limits
SchedulerParameters=bf_max_job_test=5
PriorityType=priority/multifactor
PriorityWeightAge=1000 PriorityWeightFairshare=10000 PriorityWeightJobSize=500
NodeName=gpu[1-{nodes}] CPUs=96 RealMemory=786432 Gres=gpu:8
PartitionName=main Nodes=ALL Default=YES TRESBillingWeights=GRES/gpu=1
"""


def generate_exports(
    folder: str | PathLike[str], jobs: int = 6000, nodes: int = 32, *, seed: int = 0
) -> Path:
    """Writes a site's files and its `sacct.txt` into a folder, and returns that.

    The jobs are those of `generate_log`. They start when a replay at the site starts them.
    """
    log, path = generate_log(jobs, nodes, seed=seed), Path(folder).expanduser()
    texts = {
        "slurm.conf": _SETTINGS.format(nodes=nodes),
        "dump.cfg": _accounts(log),
        "qos.txt": f"Name|MaxJobsPU|MaxTRESPU\nnormal|8|gres/gpu={max(nodes // 4, 1) * 8}\n",
    }
    for name in [*texts, "sacct.txt"]:
        if (path / name).exists():
            raise InputError(f"{path / name} exists, and would be overwritten")
    path.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (path / name).write_text(text, encoding="utf-8")
    unhindered = read_log(_accounting(log, log.jobs["submit"]), nodes=path / "slurm.conf")
    starts = replay(unhindered, site=path, progress=False).jobs["wait"] + log.jobs["submit"]
    _accounting(log, starts).to_csv(path / "sacct.txt", sep="|", index=False)
    return path


def _accounts(log: Log) -> str:
    lines = ["Cluster - 'made-up'"]
    for account, users in log.jobs.groupby("queue", observed=True)["user"]:
        lines += ["Parent - 'root'", f"Account - '{account}':Fairshare=20", f"Parent - '{account}'"]
        lines += [f"User - '{user}':Fairshare=1" for user in sorted(users.unique())]
    return "\n".join(lines) + "\n"


def _accounting(log: Log, starts: "pd.Series[int]") -> pd.DataFrame:
    jobs, members = log.jobs, log.jobs["members"]
    times = {"Submit": jobs["submit"], "Start": starts, "End": starts + jobs["run_time"]}
    cpu, gpu = (np.ceil(jobs[name] * members).astype(int) for name in ("cpu", "gpu"))
    gibibytes = jobs["memory"] * members // 2**30
    amounts = zip(cpu, gibibytes, gpu, members, strict=True)
    columns = {
        "JobID": jobs["job"],
        "User": jobs["user"],
        "Account": jobs["queue"],
        "Partition": "main",
        "QOS": "normal",
        **{
            name: pd.to_datetime(it, unit="s", origin=_BEGINS).dt.strftime("%Y-%m-%dT%H:%M:%S")
            for name, it in times.items()
        },
        "TimelimitRaw": jobs["time_limit"] // 60,
        "NNodes": members,
        "AllocTRES": ["cpu={},mem={}G,gres/gpu={},node={}".format(*it) for it in amounts],
    }
    return pd.DataFrame(columns)
