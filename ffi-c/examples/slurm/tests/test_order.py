"""Which job goes next: backfill, fair shares, and what Slurm itself holds back."""

from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("no_failed_start")


def test_a_short_job_is_backfilled_and_a_long_one_is_not(slurm):
    running = slurm.submit("-N6 -c4 --time=30")
    slurm.runs(running)
    wide = slurm.submit("-N8 -c4 --time=30")
    long = slurm.submit("-c4 --time=60")
    short = slurm.submit("-c4 --time=5")

    slurm.runs(short)
    slurm.waits(wide, "it has booked room")
    slurm.waits(long, f"could delay a job that has a booking: it waits for job {wide}")
    promised = slurm.run("squeue", "-h", "-j", wide, "--format=%S")
    assert promised == slurm.run("squeue", "-h", "-j", running, "--format=%e")

    slurm.finish(running, short)
    assert slurm.runs(wide) == "n[1-8]"
    assert slurm.jobs()[long].state == "PENDING"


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
    assert sum(slurm.log().count(f"schedlet: requeued JobId={job}:") for job in greedy) == 4

    slurm.run("scancel", *reversed(starved))
    slurm.reach("RUNNING", *greedy)
    slurm.until(lambda: all(slurm.starts().count(job) == 2 for job in victims))


def test_shares_follow_weights_and_spare_jobs_that_cannot_be_requeued(slurm):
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


def test_holds_dependencies_and_begin_times_are_kept(slurm):
    first = slurm.submit()
    held = slurm.submit("--hold")
    dependent = slurm.submit(f"--dependency=afterok:{first}")
    later = slurm.submit("--begin=now+1hour")
    slurm.runs(first, slurm.submit())
    for job, reason in [(held, "JobHeldUser"), (dependent, "Dependency"), (later, "BeginTime")]:
        slurm.waits(job, reason)

    slurm.run("scontrol", "release", held)
    slurm.run("scontrol", "update", f"jobid={later}", "starttime=now")
    slurm.finish(first)
    slurm.runs(held, dependent, later)


def test_changes_to_waiting_jobs_are_followed(slurm):
    filler = slurm.submit("-p middle -N2 -c4")
    slurm.runs(filler)
    held, moved, passed, raised = (slurm.submit("-p middle -N2 -c4") for _ in range(4))
    slurm.waits(raised, "schedlet: ")
    slurm.run("scontrol", "hold", held)
    slurm.run("scontrol", "update", f"jobid={moved}", "partition=left")
    slurm.run("scontrol", "update", f"jobid={passed}", "nice=100")
    assert slurm.runs(moved) == "n[1-2]"
    slurm.finish(filler)
    slurm.runs(raised)
    slurm.waits(held, "JobHeldAdmin")


def test_an_array_keeps_to_its_limit_and_runs_each_task_once(slurm):
    array = slurm.submit("--array=1-6%3 -c4")
    tasks = [f"{array}_{task}" for task in range(1, 7)]
    slurm.runs(*tasks[:3])
    slurm.waits(tasks[3], "JobArrayTaskLimit")
    slurm.finish(*tasks)
    assert sorted(job for job in slurm.starts() if job in tasks) == tasks
