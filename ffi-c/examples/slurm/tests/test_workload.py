"""A whole workload, and what the plugin costs while nothing happens."""

import time

import workload

SITE = workload.SITE


def test_a_workload_keeps_to_its_limits_and_a_restart_loses_and_evicts_nothing(slurm):
    jobs = workload.generate(seed=1, count=70, mean_seconds=2, load=2)
    workload.run(slurm, jobs, restarts=True)
    assert all(job.ended for job in jobs)
    assert workload.passed_limits(jobs) == []
    assert workload.evictions(slurm) == 0


def test_no_lock_is_taken_while_nothing_changes(slurm):
    slurm.stop("slurmctld")
    # No pass of the priorities comes in between.
    slurm.configure(PriorityCalcPeriod="60")
    slurm.start_controller(timed_thread="schedlet")
    slurm.runs(slurm.submit("-A arts -N8 -c4 --time=60"))
    waiting = [slurm.submit("-A physics -c4 --time=60") for _ in range(20)]
    slurm.waits(waiting[-1], "schedlet: ")
    assert slurm.lock_holds()

    def is_quiet_for_twenty_cycles():
        before = len(slurm.lock_holds())
        time.sleep(2)
        return len(slurm.lock_holds()) == before

    slurm.until(is_quiet_for_twenty_cycles)
