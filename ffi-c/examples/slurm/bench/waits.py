"""Runs one workload under one scheduler, and prints a row of figures: waits.py SCHEDULER SEED"""

import sys
from dataclasses import replace
from statistics import mean

import workload
from testbed import cluster

EAGER = "bf_interval=1,bf_resolution=1,sched_interval=1,batch_sched_delay=0,sched_min_interval=0"
SCHEDULERS = {
    "backfill": {"SchedulerType": "sched/backfill", "SchedulerParameters": "bf_continue"},
    "backfill-eager": {"SchedulerType": "sched/backfill", "SchedulerParameters": EAGER},
    "schedlet": {},
    "schedlet-restarted": {},
}

scheduler, seed = sys.argv[1], int(sys.argv[2])
jobs = workload.generate(seed, count=120, mean_seconds=20)
site = replace(workload.SITE, settings=workload.SITE.settings | SCHEDULERS[scheduler])
with cluster(site) as slurm:
    workload.run(slurm, jobs, restarts=scheduler.endswith("restarted"))
    evictions = workload.evictions(slurm)

waits = [job.began - job.submitted for job in jobs]
span = max(job.ended for job in jobs) - min(job.submitted for job in jobs)
used = sum(job.cpus * job.seconds for job in jobs) / (workload.NODES * workload.NODE_CPUS * span)
passed = workload.passed_limits(jobs)
print(
    f"seed {seed} {scheduler:18} mean wait {mean(waits):5.1f} s, longest {max(waits):3.0f} s,",
    f"utilisation {used:.1%}, {evictions} evictions, limits passed: {passed or 'none'}",
)
sys.exit(bool(passed or evictions))
