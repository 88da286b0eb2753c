"""The plugin follows restarts, new configurations and failing nodes."""

import re
from dataclasses import replace

import pytest
from sites import FAIR_PARAMETERS, MIXED, PLUGIN_PARAMETERS

SITE = replace(MIXED, settings={"SchedulerParameters": FAIR_PARAMETERS})


def test_a_restart_loses_no_job_and_starts_none_twice(slurm):
    licensed = slurm.submit("-N2 -c4 -L solver:2 -J batch")
    slurm.runs(licensed)
    jobs = [slurm.submit("-c2 -J batch") for _ in range(40)]
    slurm.runs(*jobs[:12])
    unlicensed = slurm.submit("-L solver -J batch")
    dependent = slurm.submit(f"--dependency=afterok:{licensed} -J batch")

    slurm.stop("slurmctld")
    slurm.start_controller()
    slurm.waits(unlicensed, "license/solver")
    slurm.waits(dependent, "Dependency")
    assert slurm.having("RUNNING", jobs) == jobs[:12]

    # This time the running jobs end while the controller is away.
    slurm.stop("slurmctld")
    (slurm.folder / "stop-batch").touch()
    slurm.start_controller()

    jobs += [licensed, unlicensed, dependent]
    slurm.reach("COMPLETED", *jobs)
    assert sorted(job for job in slurm.starts() if job in jobs) == sorted(jobs)


def test_nobody_is_evicted_for_room_on_a_node_that_has_yet_to_report(slurm):
    greedy = [slurm.submit("-A greedy -c4 --exclude=n8") for _ in range(7)]
    slurm.runs(*greedy)
    slurm.stop("slurmctld", "n8")
    slurm.start_controller()
    slurm.until(lambda: "n[1-7] allocated\n" in slurm.run("sinfo", "-h", "--format=%N %T"))
    starved = slurm.submit("-A starved -c4")
    slurm.waits(starved, "1 of 8 nodes is drained")
    slurm.start_node("n8")
    assert slurm.runs(starved) == "n8"
    assert slurm.having("RUNNING", greedy) == greedy


def test_a_new_configuration_takes_effect(slurm, no_failed_start):
    running = slurm.submit("-L solver:2 --gres=gpu:2")
    slurm.runs(running)
    licensed, with_gpu = slurm.submit("-L solver"), slurm.submit("--gres=gpu:small:1")
    slurm.waits(licensed, "license/solver")

    slurm.configure(Licenses="solver:3")
    slurm.run("scontrol", "reconfigure")
    slurm.runs(licensed)
    slurm.waits(with_gpu, "gres/gpu")
    assert slurm.starts().count(running) == 1

    slurm.reconfigure()


def test_a_changed_partition_takes_effect(slurm, no_failed_start):
    slurm.run("scontrol", "create", "partitionname=extra", "nodes=n5")
    assert slurm.runs(slurm.submit("-p extra -c4")) == "n5"
    job = slurm.submit("-p extra -c4")
    slurm.waits(job, "schedlet: ")
    slurm.run("scontrol", "update", "partitionname=extra", "nodes=n[5-6]")
    assert slurm.runs(job) == "n6"


def test_a_node_goes_down_and_comes_back(slurm):
    job = slurm.submit("-p middle")
    assert slurm.runs(job) == "n3"
    slurm.run("scontrol", "update", "nodename=n3", "state=down", "reason=test")
    slurm.until(lambda: slurm.starts().count(job) == 2)
    assert slurm.runs(job) == "n4"

    both = slurm.submit("-p middle -N2")
    slurm.waits(both, "drained")
    slurm.run("scontrol", "update", "nodename=n3", "state=resume")
    assert slurm.runs(both) == "n[3-4]"


def test_the_nodes_that_a_job_has_left_are_used_while_another_hangs(slurm):
    stuck = slurm.submit("-w n[1-2] -c4")
    slurm.runs(stuck)
    (slurm.folder / "linger").touch()
    slurm.run("scancel", stuck)
    assert slurm.runs(slurm.submit("-w n2 -c4")) == "n2"
    assert slurm.jobs()[stuck].state == "COMPLETING"


def test_a_start_that_fails_is_handed_back(slurm):
    stuck = slurm.submit("-w n1")
    slurm.runs(stuck)
    (slurm.folder / "linger").touch()
    slurm.run("scancel", stuck)
    job = slurm.submit()
    assert slurm.runs(job) == "n2"
    assert f"JobId={job} could not start on n1" in slurm.log()


def test_a_job_that_slurm_keeps_refusing_is_left_to_slurm(slurm):
    # The kernel does not know that the rest of this node is kept for its user.
    owner = slurm.submit("-w n1 --exclusive=user", user="nobody")
    slurm.runs(owner)
    job = slurm.submit("-w n1")
    slurm.waits(job, "cannot model why Slurm refuses")
    slurm.finish(owner)
    slurm.runs(job)


def test_options_that_are_ignored_are_named_at_start_up(slurm):
    options = "bf_window=600,bf_continue,bf_max_job_test=50,max_array_tasks=9,max_rpc_cnt=150"
    slurm.reconfigure(SchedulerParameters=f"{PLUGIN_PARAMETERS},{options}", CompleteWait="5")
    slurm.runs(slurm.submit())
    assert set(re.findall(r"schedlet: ignores (.*)", slurm.news())) == {
        "SchedulerParameters=bf_window=600",
        "SchedulerParameters=max_rpc_cnt=150",
        "CompleteWait=5",
    }
    slurm.reconfigure()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("sched_interval=-1", "needs SchedulerParameters=sched_interval=-1,defer"),
        (f"{PLUGIN_PARAMETERS},schedlet_weight=heavy:3", "weight is now its Fairshare"),
        (f"{PLUGIN_PARAMETERS},schedlet_premept", "schedlet_premept: expected schedlet_preempt"),
    ],
)
def test_the_controller_refuses_a_bad_configuration(daemons, parameters, message):
    daemons.stop("slurmctld")
    daemons.configure(SchedulerParameters=parameters)
    try:
        done = daemons.attempt("slurmctld", "-D")
    finally:
        daemons.configure()
        daemons.start_controller()
    assert done.returncode != 0
    assert message in done.stderr
