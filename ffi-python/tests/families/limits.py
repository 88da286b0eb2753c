"""The jobs that Slurm's limits let start on an ample cluster."""

from families._slurm import AMPLE, tres
from schedlet import slurm


def limits(record):
    each = record["limits"].items()
    return {
        kind: tres(it) if isinstance(it, dict) else it * 60 if kind == "MaxWall" else it
        for kind, it in each
    }


def answer(case, folder):
    site = slurm.Site(
        AMPLE,
        accounts=[
            slurm.Account(it["account"], it["parent"], limits=limits(it)) for it in case["accounts"]
        ],
        users=[slurm.User(it["user"], it["account"], limits=limits(it)) for it in case["users"]],
        qos=[
            slurm.Qos(it["name"], limits=limits(it), over_partition=it["over_partition"])
            for it in case["qos"]
        ],
        partitions=[slurm.Partition(it["name"], qos=it.get("qos")) for it in case["partitions"]],
    )
    cluster = site.cluster()
    for it in case["jobs"]:
        where = {name: it[name] for name in ["account", "qos", "partition"]}
        asked = slurm.Submission(
            it["id"], it["user"], tres(it["tres"]), **where, time_limit=it["minutes"] * 60
        )
        cluster.submit(site.job(asked))
    return {"started": sorted(start.job.name for start in cluster.round().starts)}
