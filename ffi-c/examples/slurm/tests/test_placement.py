"""Jobs run where they may, and say why when they cannot."""

import random

import pytest
from sites import MIXED

SITE = MIXED
pytestmark = pytest.mark.usefixtures("no_failed_start")


def test_a_multi_node_job_runs_a_task_on_each_node(slurm):
    command = "--wrap=srun printenv SLURMD_NODENAME"
    job = slurm.run("sbatch", "--parsable", "-N4", "-c4", "-C", "new", command).strip()
    slurm.reach("COMPLETED", job)
    output = (slurm.folder / f"slurm-{job}.out").read_text()
    assert sorted(output.split()) == ["n5", "n6", "n7", "n8"]
    assert f"schedlet: started JobId={job} on n[5-8]" in slurm.log()


def test_srun_gets_an_allocation(slurm):
    assert slurm.run("srun", "--nodelist=n6", "printenv", "SLURMD_NODENAME") == "n6\n"


@pytest.mark.parametrize(
    ("options", "nodes"),
    [
        ("-C new&fast -N2", "n[7-8]"),
        ("-C old|fast -N6", "n[1-4,7-8]"),
        ("--exclude=n[1-5,7-8]", "n6"),
        ("--nodelist=n2,n5 -n7", "n[2,5]"),
        ("-p left -n10 --mem=1000", "n[1-3]"),
        ("--gpus=large:1", "n8"),
        ("--prefer=fast -N2", "n[7-8]"),
    ],
)
def test_a_job_goes_where_it_asks(slurm, options, nodes):
    assert slurm.runs(slurm.submit(options)) == nodes


def test_a_preference_that_cannot_be_met_now_is_dropped(slurm):
    slurm.runs(slurm.submit("-C new -N4 -c4"))
    assert slurm.runs(slurm.submit("--prefer=fast -x n[1-2] -N2")) == "n[3-4]"


def test_loose_tasks_fill_the_gaps(slurm):
    slurm.runs(slurm.submit("-N8 -c3"))
    assert slurm.runs(slurm.submit("-n8")) == "n[1-8]"


@pytest.mark.parametrize(
    ("holder", "waiter", "reason"),
    [
        ("-w n1 --mem=3000", "-w n1 --mem=2000", "memory"),
        ("-w n1", "-w n1 --exclusive", "schedlet: "),
        ("-p left -N3 -c4", "-p middle -N2", "cpu"),
        ("-N3 -L solver:2", "-L solver", "license/solver"),
        ("--gres=gpu:2", "--gres=gpu:small:1", "gres/gpu"),
    ],
    ids=["memory", "exclusive", "overlapping partitions", "licence", "gpu"],
)
def test_a_job_waits_for_what_another_holds(slurm, holder, waiter, reason):
    first = slurm.submit(holder)
    slurm.runs(first)
    second = slurm.submit(waiter)
    slurm.waits(second, reason)
    slurm.finish(first)
    slurm.runs(second)


def test_slurm_places_a_job_that_cannot_be_modelled(slurm):
    filler = slurm.submit("-C fast -N2 -c4")
    slurm.runs(filler)
    job = slurm.submit("-C [old*4&fast*2] -N6 -c4")
    slurm.waits(job, "schedlet: cannot model a complex constraint")
    slurm.finish(filler)
    assert slurm.runs(job) == "n[1-4,7-8]"
    slurm.waits(slurm.submit("-C old"), "cpu")


def test_an_unmodelled_job_does_not_take_room_that_an_earlier_one_waits_for(slurm):
    slurm.runs(slurm.submit("-p left -c4 --time=10"))
    slurm.waits(slurm.submit("-p left -N3 -c4"), "schedlet: ")
    assert slurm.runs(slurm.submit("-C old --contiguous --time=20")) == "n4"


def test_a_job_that_cannot_be_modelled_is_not_starved_by_later_ones(slurm):
    first = [slurm.submit(f"-w n{node} -c4 --time=5") for node in (1, 2, 3)]
    slurm.runs(*first)
    wide = slurm.submit("-p left -N3 -c4 --contiguous --time=5")
    slurm.waits(wide, "cannot model a layout of nodes")
    slurm.until(lambda: slurm.field(wide, "StartTime").isdigit())
    later = [slurm.submit("-p left -c4 --time=10") for _ in range(3)]
    for job in first:
        slurm.finish(job)
    assert slurm.runs(wide) == "n[1-3]"
    assert slurm.having("PENDING", later) == later


def test_tasks_are_spread_more_thinly_if_that_lets_them_start(slurm):
    slurm.runs(slurm.submit("-p left -N3 -c2"))
    assert slurm.runs(slurm.submit("-p left -n6 --mem=500")) == "n[1-3]"


def test_a_heterogeneous_job_is_refused_at_once(slurm):
    assert "not supported" in slurm.attempt("sbatch", "-n1", ":", "-n2", "job.sh").stderr


def test_a_mixed_crowd_of_jobs_each_run_once(slurm):
    shapes = ["", "-n3", "-n9", "-N2 -n5", "-N3 -c2", "-N2-4", "--ntasks-per-node=2 -n6", "-c4"]
    extras = ["", "--mem=2500", "--mem=0", "--exclusive", "-L solver", "-C new", "-x n[1-2]"]
    extras += ["--contiguous", "-p all,left", "--time=2", "--prefer=new", "-A other"]
    choose = random.Random(1).choice
    options = "-J crowd --no-requeue"
    jobs = [slurm.submit(f"{options} {choose(shapes)} {choose(extras)}") for _ in range(60)]
    (slurm.folder / "stop-crowd").touch()
    slurm.reach("COMPLETED", *jobs)
    assert sorted(job for job in slurm.starts() if job in jobs) == sorted(jobs)
