"""Which job goes next: backfill, and what Slurm itself holds back."""

import pytest
from sites import MIXED

SITE = MIXED
pytestmark = pytest.mark.usefixtures("no_failed_start")


def test_a_short_job_is_backfilled_and_a_long_one_is_not(slurm):
    running = slurm.submit("-N6 -c4 --time=30")
    slurm.runs(running)
    wide = slurm.submit("-N8 -c4 --time=30")
    long = slurm.submit("-c4 --time=60")
    short = slurm.submit("-c4 --time=5")

    slurm.runs(short)
    slurm.waits(wide, "it has booked room")
    slurm.waits(long, "it has booked room")
    promised = slurm.run("squeue", "-h", "-j", wide, "--format=%S")
    assert abs(int(promised) - int(slurm.run("squeue", "-h", "-j", running, "--format=%e"))) <= 1

    slurm.finish(running, short)
    assert slurm.runs(wide) == "n[1-8]"
    assert slurm.jobs()[long].state == "PENDING"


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
    slurm.run("scontrol", "update", f"jobid={passed}", "nice=100")
    slurm.run("scontrol", "hold", held)
    # Without accounting, Slurm 24.11 fails this at random with a stale errno.
    move = ["scontrol", "update", f"jobid={moved}", "partition=left"]
    slurm.until(lambda: slurm.attempt(*move).returncode == 0)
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


def test_each_task_of_an_array_follows_its_counterpart(slurm):
    first = slurm.submit("--array=1-3")
    second = slurm.submit(f"--array=1-3 --dependency=aftercorr:{first}")
    slurm.runs(*(f"{first}_{task}" for task in (1, 2, 3)))
    slurm.finish(f"{first}_2")
    slurm.runs(f"{second}_2")
    assert slurm.having("RUNNING", [f"{second}_1", f"{second}_3"]) == []


def test_a_job_starts_at_its_begin_time(slurm):
    slurm.runs(slurm.submit("--begin=now+3"))


def test_a_job_is_cut_to_its_deadline(slurm):
    job = slurm.submit("--time=60 --time-min=5 --deadline=now+20minutes")
    slurm.runs(job)
    assert "00:15:00" <= slurm.field(job, "TimeLimit") <= "00:20:00"


def test_a_job_that_names_two_partitions_is_booked_and_runs_once(slurm):
    left, middle = slurm.submit("-w n[1-2] -c4 --time=60"), slurm.submit("-w n[3-4] -c3 --time=9")
    slurm.runs(left, middle)
    either = slurm.submit("-p left,middle -N2 -c4 --time=5")
    slurm.waits(either, "it has booked room")
    # There is a free CPU on each node, but the job would still hold it when the booking is due.
    later = slurm.submit("-p middle --time=60")
    slurm.waits(later, "schedlet: ")

    slurm.finish(middle)
    assert slurm.runs(either) == "n[3-4]"
    assert slurm.field(either, "Partition") == "middle"
    slurm.finish(left, either)
    slurm.runs(later)
    assert slurm.starts().count(either) == 1


def test_the_higher_tier_among_its_partitions_is_taken(slurm):
    job = slurm.submit("-p all,urgent")
    slurm.runs(job)
    assert slurm.field(job, "Partition") == "urgent"


def test_cores_that_a_suspended_job_frees_are_used(slurm):
    sleeper = slurm.submit("-w n1 -c4 --mem=3000")
    slurm.runs(sleeper)
    greedy, modest = slurm.submit("-w n1 -c4 --mem=2000"), slurm.submit("-w n1 -c4 --mem=500")
    slurm.waits(modest, "schedlet: ")
    slurm.control(f"hold {greedy}")
    slurm.control(f"suspend {sleeper}")
    slurm.runs(modest)

    # A suspended job keeps its memory.
    slurm.finish(modest)
    slurm.control(f"release {greedy}")
    slurm.waits(greedy, "memory")
    slurm.control(f"resume {sleeper}")
    slurm.finish(sleeper)
    slurm.runs(greedy)
