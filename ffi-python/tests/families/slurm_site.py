"""When each job of a real run starts, under the policy in the site's own files."""

import os
from pathlib import Path

import schedlet as sl
from schedlet import slurm


def answer(case, folder):
    data = Path(os.environ.get("SCHEDLET_DATA", "."))
    places = [base / case["folder"] for base in [folder, Path(), data / "slurm-site", data]]
    exports = next(filter(Path.is_dir, places), places[0])
    site = slurm.read_site(exports)
    log = sl.read_log(exports / "sacct.txt", nodes=site.nodes)
    jobs = sl.replay(log, site.scenario(), progress=False).jobs
    return {str(job): int(start) for job, start in zip(jobs["job"], jobs["start"], strict=True)}
