"""With schedlet_preempt, the kernel's fair order runs on the site's account tree."""

from collections import Counter
from dataclasses import replace

import pytest
from sites import FAIR_PARAMETERS, MIXED

SITE = replace(
    MIXED,
    settings={"SchedulerParameters": FAIR_PARAMETERS},
    accounting=[
        "add account greedy,starved,light,capped,busy,rested",
        "add account faculty Fairshare=3",
        "add account heavy Parent=faculty",
        "add user root Account=greedy,starved,light,heavy,capped,busy,rested",
        "modify account capped set GrpTRES=cpu=4",
    ],
)
pytestmark = pytest.mark.usefixtures("no_failed_start")


def test_a_starved_account_gets_its_share_by_preemption(slurm):
    greedy = [slurm.submit("-A greedy -c4") for _ in range(8)]
    slurm.runs(*greedy)
    starved = [slurm.submit("-A starved -c4") for _ in range(8)]
    slurm.runs(*starved[:4])

    # Once the victims may run again, they take nothing back.
    victims = slurm.having("PENDING", greedy)
    for job in [*victims, *starved[4:]]:
        slurm.waits(job, "schedlet: ")
    running = Counter(job.account for job in slurm.jobs().values() if job.state == "RUNNING")
    assert running == {"greedy": 4, "starved": 4}
    assert sorted(slurm.evicted()) == sorted(victims)

    slurm.run("scancel", *reversed(starved))
    slurm.reach("RUNNING", *greedy)
    slurm.until(lambda: all(slurm.starts().count(job) == 2 for job in victims))


def test_shares_follow_the_tree_and_spare_jobs_that_cannot_be_requeued(slurm):
    pinned = [slurm.submit("-A light -c4 --no-requeue") for _ in range(2)]
    slurm.runs(*pinned, *(slurm.submit("-A light -c4") for _ in range(6)))
    array = slurm.submit("-A heavy -c4 --array=1-8")
    slurm.runs(*(f"{array}_{task}" for task in range(1, 7)))
    slurm.waits(f"{array}_7", "schedlet: ")
    assert slurm.having("RUNNING", pinned) == pinned


def test_a_higher_tier_starts_only_when_its_victim_has_exited(slurm):
    victim = slurm.submit("-w n1 -c4")
    slurm.runs(victim)
    (slurm.folder / "linger").touch()
    urgent = slurm.submit("-p urgent -c4")
    slurm.waits(urgent, "the jobs that it evicted have not yet exited")
    assert slurm.jobs()[victim].state == "COMPLETING"
    (slurm.folder / "linger").unlink()
    assert slurm.runs(urgent) == "n1"


def test_a_job_that_a_limit_bars_evicts_nobody(slurm):
    slurm.runs(slurm.submit("-w n1 -c4"), slurm.submit("-A capped -w n2 -c4"))
    slurm.waits(slurm.submit("-A capped -p urgent -c4"), "AssocGrpCpuLimit")
    assert slurm.evicted() == []


def test_the_usage_that_slurm_has_recorded_counts(slurm):
    usage = {"PriorityType": "priority/multifactor", "PriorityDecayHalfLife": "10"}
    slurm.reconfigure(**usage)
    past = slurm.submit("-A busy -N7 -c4 -x n1")
    filler = slurm.submit("-p urgent -c4")
    slurm.runs(past, filler)
    slurm.until(lambda: int(slurm.field(past, "RunTime")[-2:]) >= 3)
    slurm.finish(past)

    # Only Slurm remembers that usage across a restart.
    slurm.reconfigure(**usage)
    slurm.control("update partitionname=urgent state=down")
    busy, rested = (slurm.submit(f"-A {it} -p urgent -c4") for it in ("busy", "rested"))
    slurm.finish(filler)
    slurm.control("update partitionname=urgent state=up")
    slurm.runs(rested)
    slurm.waits(busy, "schedlet: ")
