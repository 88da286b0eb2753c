"""A generated workload with accounts, limits, GPUs and wide jobs, and what became of it.

Each job notes when its own script began and ended, so the checks do not rest on Slurm's accounting.
"""

import random
import time
from dataclasses import dataclass

from daemons import Site

NODE_CPUS, NODES = 4, 8
ACCOUNT_CPUS = {"physics": 20, "biology": 12, "arts": NODE_CPUS * NODES}
USER_GPUS, BURST_JOBS = 3, 2
USERS = ["root", "nobody", "daemon"]

SITE = Site(
    nodes=[*[""] * (NODES - 2), *["Gres=gpu:small:2"] * 2],
    partitions={
        "gpu": f"Nodes=n[{NODES - 1}-{NODES}] DefCpuPerGPU=2 DefMemPerGPU=1000",
        "urgent": "Nodes=ALL PriorityTier=2",
    },
    settings={
        "PriorityType": "priority/multifactor",
        "PriorityWeightAge": "2000",
        "PriorityWeightFairshare": "10000",
        "PriorityWeightJobSize": "1000",
        "PriorityWeightQOS": "3000",
        "PriorityMaxAge": "10",
        "PriorityDecayHalfLife": "5",
        "PriorityCalcPeriod": "1",
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "REQUEUE",
    },
    accounting=[
        "add qos burst Priority=10",
        f"modify qos burst set MaxJobsPerUser={BURST_JOBS}",
        f"modify qos normal set MaxTRESPerUser=gres/gpu={USER_GPUS}",
        "modify account root set QOS+=burst",
        "add account science Fairshare=3",
        "add account physics,biology Parent=science",
        "add account arts,closed",
        *(f"modify account {name} set GrpTRES=cpu={it}" for name, it in ACCOUNT_CPUS.items()),
        "modify account closed set GrpTRES=cpu=0",
        f"add user {','.join(USERS)} Account={','.join(ACCOUNT_CPUS)},closed",
    ],
)

SCRIPT = """#!/bin/bash
began=$EPOCHREALTIME
sleep "$1"
echo "$SLURM_JOB_NAME $began $EPOCHREALTIME" >> runs
"""


@dataclass
class Job:
    arrival: float
    seconds: float
    user: str
    account: str
    qos: str
    cpus: int
    gpus: int
    options: str
    submitted: float = 0
    began: float = 0
    ended: float = 0


def generate(seed, count, mean_seconds, load=1.0):
    """Jobs that ask for `load` times the cluster's CPUs while they arrive."""
    chance, jobs = random.Random(seed), []
    for _ in range(count):
        account, qos, gpus = chance.choice([*ACCOUNT_CPUS]), "normal", 0
        kind = chance.choices(["small", "tasks", "gpu", "wide"], [50, 20, 20, 10])[0]
        if kind == "small":
            cpus, qos = chance.randint(1, NODE_CPUS), chance.choice(["normal", "normal", "burst"])
            options = f"-c{cpus} --mem={chance.choice([200, 1000, 2500])}"
        elif kind == "tasks":
            cpus = chance.randint(2, 10)
            options = f"-n{cpus}"
        elif kind == "gpu":
            gpus = chance.randint(1, 2)
            cpus, options = 2 * gpus, f"-p gpu --gres=gpu:{gpus}"
        else:
            nodes = chance.randint(3, ACCOUNT_CPUS[account] // NODE_CPUS)
            cpus, options = nodes * NODE_CPUS, f"-N{nodes} -c{NODE_CPUS}"
        seconds = min(0.5 + chance.expovariate(1 / mean_seconds), 5 * mean_seconds)
        options += f" --time={1 + int(seconds * chance.uniform(1.2, 4) / 60)}"
        user = chance.choice(USERS)
        jobs.append(Job(chance.random(), seconds, user, account, qos, cpus, gpus, options))
    span = sum(job.cpus * job.seconds for job in jobs) / (NODE_CPUS * NODES * load)
    for job in jobs:
        job.arrival *= span
    return sorted(jobs, key=lambda job: job.arrival)


def run(slurm, jobs, restarts=False):
    """Submits each job at its time, and waits until all have ended.

    Throughout, a job that a limit bars waits in a higher tier. A restart comes halfway through.
    """
    (slurm.folder / "work.sh").write_text(SCRIPT)
    runs = slurm.folder / "runs"
    runs.touch()
    runs.chmod(0o666)
    slurm.until(lambda: slurm.attempt("sbatch", "-H", "-A", "closed", "job.sh").returncode == 0)
    barred = slurm.submit("-A closed -p urgent -N4 -c4 --time=1")

    start = time.time()
    for number, job in enumerate(jobs):
        time.sleep(max(0, start + job.arrival - time.time()))
        if restarts and number == len(jobs) // 2:
            slurm.until(lambda: "RUNNING" in slurm.describe_queue())
            slurm.reconfigure()
        options = f"-J {number} -A {job.account} -q {job.qos} -o /dev/null {job.options}"
        job.submitted = time.time()
        slurm.run("sbatch", *options.split(), "work.sh", str(job.seconds), user=job.user)

    # The wait fails only if no job at all has ended for a long time.
    while (ended := len(runs.read_text().splitlines())) < len(jobs):
        slurm.until(lambda: len(runs.read_text().splitlines()) > ended)
    for number, began, end in map(str.split, runs.read_text().splitlines()):
        assert not jobs[int(number)].ended, f"job {number} ran twice"
        jobs[int(number)].began, jobs[int(number)].ended = float(began), float(end)
    assert slurm.jobs()[barred].state == "PENDING"


def peak(jobs, amount):
    """The most that these jobs held at once."""
    at_starts = ([it for it in jobs if it.began <= job.began < it.ended] for job in jobs)
    return max((sum(map(amount, running)) for running in at_starts), default=0)


def passed_limits(jobs):
    peaks = {
        f"CPUs of {name}": (
            peak([it for it in jobs if it.account == name], lambda it: it.cpus),
            cap,
        )
        for name, cap in ACCOUNT_CPUS.items()
    }
    for user in USERS:
        own = [it for it in jobs if it.user == user]
        peaks[f"GPUs of {user}"] = peak(own, lambda it: it.gpus), USER_GPUS
        peaks[f"burst jobs of {user}"] = peak(own, lambda it: it.qos == "burst"), BURST_JOBS
    return [name for name, (held, cap) in peaks.items() if held > cap]


def evictions(slurm):
    """Counts them as Slurm does, whoever chose them."""
    jobs = slurm.control("--oneliner show job").splitlines()
    return sum(" Restarts=0 " not in job or "JobState=PREEMPTED" in job for job in jobs if job)
