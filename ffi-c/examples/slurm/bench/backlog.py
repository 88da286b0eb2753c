"""What each scheduler costs the controller with 10,000 jobs pending: backlog.py [JOBS]

The jobs are submitted once. The controller is then started with each scheduler in turn, and the
time is that of the scheduler's own thread on a processor.
"""

import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from daemons import Site
from testbed import cluster

JOBS = int(sys.argv[1]) if sys.argv[1:] else 10_000
NODES, CPUS, ACCOUNTS = 16, 32, [f"group{number}" for number in range(20)]
SITE = Site(
    nodes=[
        f"CPUs={CPUS} RealMemory=128000 " + "Gres=gpu:small:4" * (it < 4) for it in range(NODES)
    ],
    settings={
        "MaxJobCount": str(2 * JOBS + 1000),
        "PriorityType": "priority/multifactor",
        "PriorityWeightAge": "1000",
        "PriorityWeightFairshare": "10000",
        "PriorityWeightJobSize": "1000",
        "PriorityCalcPeriod": "600",
    },
    accounting=[
        f"add account {','.join(ACCOUNTS)} GrpTRES=cpu=384",
        f"add user root Account={','.join(ACCOUNTS)}",
    ],
)


def pending_options(chance):
    shape = chance.choices(
        [
            f"-c{chance.choice([1, 2, 4, 8, 16])} --mem={chance.randint(1, 32)}G",
            f"-n{chance.choice([4, 8, 16, 32])}",
            f"--gres=gpu:{chance.choice([1, 2, 4])} -c8",
            f"-N{chance.choice([2, 4, 8])} -c{CPUS}",
        ],
        [60, 15, 15, 10],
    )[0]
    return f"{shape} -A {chance.choice(ACCOUNTS)} --time={chance.choice([10, 30, 60, 240, 720])}"


def fill(slurm):
    chance = random.Random(1)
    slurm.until(lambda: slurm.attempt("sbatch", "-H", "-A", ACCOUNTS[-1], "job.sh").returncode == 0)
    for node in slurm.nodes:
        options = (
            f"-w {node} -c{CPUS} --time={chance.randint(120, 720)} -A {chance.choice(ACCOUNTS)}"
        )
        slurm.run("sbatch", *options.split(), "--wrap=sleep infinity")
    slurm.until(lambda: len(slurm.run("squeue", "-h", "--states=RUNNING").splitlines()) == NODES)
    slurm.reconfigure(SchedulerType="sched/builtin")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(slurm.submit, [pending_options(chance) for _ in range(JOBS)]))


def restart(slurm, thread, **settings):
    slurm.stop("slurmctld")
    slurm.configure(**settings)
    slurm.start_controller(timed_thread=thread)


def report(name, seconds, holds):
    writes = [it for it, is_write in holds if is_write]
    print(
        f"{name}: {1000 * seconds:,.1f} ms of processor time;",
        f"write locks {1000 * sum(writes):,.1f} ms in all,",
        f"and {1000 * max(writes, default=0):,.1f} ms at most;",
        f"any lock {1000 * max((it for it, _ in holds), default=0):,.1f} ms at most",
        flush=True,
    )


def time_backfill(slurm, depth):
    """One cycle, which may take as long as it needs. The main scheduler is off."""
    options = f"sched_interval=-1,defer,bf_continue,bf_max_time=3600,bf_max_job_test={depth}"
    restart(slurm, "bckfl", SchedulerType="sched/backfill", SchedulerParameters=options)

    def figure(name):
        stats = slurm.run("sdiag").split("Backfilling stats")[1]
        return int(re.search(rf"{name}: *(\d+)", stats)[1])

    while not figure("Total cycles"):
        time.sleep(1)
    seconds = slurm.thread_seconds("bckfl")
    assert figure("Total cycles") == 1
    report(f"sched/backfill, depth {figure('Last depth cycle'):,}", seconds, slurm.lock_holds())
    return seconds


def settle(slurm):
    """Waits until the plugin has been all but idle for three seconds, and gives its time so far."""
    while True:
        before = slurm.thread_seconds("schedlet")
        time.sleep(3)
        if (after := slurm.thread_seconds("schedlet")) - before < 0.02:
            return after


def time_plugin(slurm, depth):
    """From an empty mirror until it has nothing more to do, and then while nothing happens."""
    options = f"sched_interval=-1,defer,bf_max_job_test={depth}"
    restart(slurm, "schedlet", SchedulerParameters=options)
    slurm.until(lambda: "it has booked room" in slurm.describe_queue())
    seconds, holds = settle(slurm), slurm.lock_holds()
    starts = slurm.run("squeue", "-h", "--states=PENDING", "--format=%S").split()
    report(f"sched/schedlet, {sum(map(str.isdigit, starts))} starts shown", seconds, holds)

    time.sleep(10)
    idle, idle_holds = slurm.thread_seconds("schedlet"), slurm.lock_holds()
    report("  ten idle seconds", idle - seconds, idle_holds[len(holds) :])
    slurm.submit(f"-A {ACCOUNTS[0]} --nice=5000 --time=60")
    submitted, submitted_holds = settle(slurm), slurm.lock_holds()
    report("  one more job", submitted - idle, submitted_holds[len(idle_holds) :])
    return seconds


def time_early_end(slurm):
    before, holds = slurm.thread_seconds("schedlet"), slurm.lock_holds()
    slurm.run("scancel", slurm.run("squeue", "-h", "--states=RUNNING", "--format=%i").split()[0])
    report("  a job ends early", settle(slurm) - before, slurm.lock_holds()[len(holds) :])


with cluster(SITE) as slurm:
    fill(slurm)
    print(slurm.run("slurmctld", "-V").strip(), f"with {JOBS:,} jobs pending on {NODES} nodes")
    ratio = time_backfill(slurm, JOBS) / time_plugin(slurm, JOBS)
    time_early_end(slurm)
    print(f"sched/backfill takes {ratio:.1f} times as long")
    print("With the default bf_max_job_test:")
    time_backfill(slurm, 500)
    time_plugin(slurm, 500)
    time_early_end(slurm)
sys.exit(ratio < 10)
