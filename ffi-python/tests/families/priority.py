"""A job's multifactor priority, term by term."""

from families._slurm import renamed, tres
from schedlet import slurm

TERMS = {
    "age": "age",
    "assoc": "association",
    "fairshare": "fair_share",
    "jobsize": "job_size",
    "partition": "partition",
    "qos": "qos",
}


def answer(case, folder):
    given, job = case["settings"], case["job"]
    settings = slurm.PrioritySettings(
        **{TERMS[name]: weight for name, weight in given["weights"].items()},
        tres=renamed(given["tres_weights"]),
        flags=given["flags"],
        favor_small=given["favor_small"],
        max_age=given["max_age"],
    )
    terms = slurm.priority_terms(
        settings,
        tres(job["tres"]),
        cluster_tres=tres(case["cluster"]),
        partition_tres=tres(case["partition"]),
        since_eligible=case["now"] - job.get("eligible", case["now"]),
        since_submission=case["now"] - job["submit"],
        **{TERMS[name]: tuple(job[name]) for name in ["fairshare", "assoc", "qos", "partition"]},
        time_limit=job.get("time_limit"),
        nice=job["nice"],
    )
    by_name = {theirs: getattr(terms, ours) for theirs, ours in TERMS.items()}
    return {"priority": terms.priority, "terms": by_name}
