"""Times reading a generated log of a million rows, beside `pandas.read_csv` of the same file.

An argument gives another number of rows. Times are CPU seconds, the best of three.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from schedlet.readers import read_log

NODES = 2000


def generate(count: int) -> pd.DataFrame:
    """Jobs of 500 users, a tenth of them on several nodes, with run times up to two days."""
    random = np.random.default_rng(1)
    limit = random.choice([3600, 14_400, 86_400, 172_800], count)
    members = np.where(random.random(count) < 0.1, random.choice([2, 4, 8], count), 1)
    return pd.DataFrame(
        {
            "job": np.arange(1, count + 1),
            "submit": 1_700_000_000 + np.cumsum(random.integers(0, 20, count)),
            "wait": random.exponential(600, count).astype(int),
            "run_time": 1 + (limit * random.random(count) ** 4).astype(int),
            "time_limit": limit,
            "members": members,
            "first_node": random.integers(0, NODES - 8, count),
            "cpu": random.choice([1, 2, 4, 8, 16, 32], count),
            "memory_gib": random.choice([2, 4, 16, 64], count),
            "gpu": random.choice([0, 0, 0, 1, 4], count),
            "user": random.integers(0, 500, count),
        }
    )


def write_swf(jobs: pd.DataFrame, path: Path) -> None:
    size = jobs.cpu * jobs.members
    known = {0: jobs.job, 1: jobs.submit - jobs.submit[0], 2: jobs.wait, 3: jobs.run_time}
    known |= {4: size, 7: size, 8: jobs.time_limit, 11: jobs.user}
    fields = pd.DataFrame({field: known.get(field, -1) for field in range(18)})
    path.write_text("; MaxProcs: 64000\n" + fields.to_csv(sep=" ", header=False, index=False))


def write_csv(jobs: pd.DataFrame, path: Path) -> None:
    columns = ["job", "submit", "run_time", "time_limit", "cpu", "memory_gib", "gpu"]
    jobs[columns].assign(user="user" + jobs.user.astype(str)).to_csv(path, index=False)


def write_dated_csv(jobs: pd.DataFrame, path: Path, date_format: str) -> None:
    dates = pd.to_datetime(jobs.submit, unit="s").dt.strftime(date_format)
    write_csv(jobs.assign(job="job" + jobs.job.astype(str), submit=dates), path)


def write_sacct(jobs: pd.DataFrame, path: Path) -> None:
    """A usual choice of columns, with ISO dates."""

    def dates(seconds: Any) -> Any:
        return seconds.to_numpy().astype("datetime64[s]").astype(str).tolist()

    def clock(s: int) -> str:
        days = f"{s // 86400}-" if s >= 86400 else ""
        return f"{days}{s // 3600 % 24:02}:{s // 60 % 60:02}:{s % 60:02}"

    start = jobs.submit + jobs.wait
    times = zip(dates(jobs.submit), dates(start), dates(start + jobs.run_time), strict=True)
    with path.open("w") as file:
        file.write(
            "JobID|User|Account|Partition|QOS|Submit|Eligible|Start|End|Elapsed|Timelimit|State|"
            "NNodes|NCPUS|ReqMem|ReqTRES|AllocTRES|NodeList\n"
        )
        for j, (submitted, started, ended) in zip(jobs.itertuples(), times, strict=True):
            cpus, memory = j.cpu * j.members, f"{j.memory_gib * j.members}G"
            gpus = f"gres/gpu={j.gpu * j.members}," if j.gpu else ""
            tres = f"billing={cpus},cpu={cpus},{gpus}mem={memory},node={j.members}"
            first, last = j.first_node, j.first_node + j.members - 1
            hosts = f"n[{first:04}-{last:04}]" if last > first else f"n{first:04}"
            file.write(
                f"{j.job}|user{j.user}|lab{j.user % 40}|p{first // 500}|normal|{submitted}|"
                f"{submitted}|{started}|{ended}|{clock(j.run_time)}|{clock(j.time_limit)}|"
                f"COMPLETED|{j.members}|{cpus}|{memory}|{tres}|{tres}|{hosts}\n"
            )


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


FORMATS: dict[str, tuple[Callable[[pd.DataFrame, Path], None], dict[str, Any]]] = {
    "swf": (write_swf, {"sep": r"\s+", "comment": ";", "header": None}),
    "csv": (write_csv, {}),
    "csv, ISO dates": (partial(write_dated_csv, date_format="%Y-%m-%d %H:%M:%S"), {}),
    "csv, day first": (partial(write_dated_csv, date_format="%d/%m/%Y %H:%M:%S"), {}),
    "sacct": (write_sacct, {"sep": "|"}),
}


def main(count: int) -> None:
    jobs = generate(count)
    print(f"{count:,} rows  read_log  read_csv  ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name, (write, options) in FORMATS.items():
            path = Path(folder, name)
            write(jobs, path)
            calls = [partial(read_log, path), partial(pd.read_csv, path, **options)]
            ours, plain = np.min([[*map(cpu_seconds, calls)] for _ in range(3)], axis=0)
            print(f"{name:14} {ours:7.2f} s {plain:7.2f} s {ours / plain:6.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
