"""Orders that depend on the time and on the cluster's state."""

import numpy as np
import pytest

import schedlet as sl
from test_replay import BLOCKED, log_of, starts


def wfp3(jobs, cluster):
    return -((jobs["wait"] / jobs["time_limit"]) ** 3) * jobs["cpu"]


def textbook_wfp3(jobs, cores, backfill):
    """Each job's start. At each event it sorts the queue afresh, and keeps room for its head."""
    submit, run, limit, size = (
        jobs[it].tolist() for it in ("submit", "run_time", "time_limit", "cpu")
    )
    began, now = {}, -1
    while len(began) < len(jobs):
        now = min(it for it in [*submit, *(began[job] + run[job] for job in began)] if it > now)
        queue = [job for job in range(len(jobs)) if submit[job] <= now and job not in began]
        queue.sort(key=lambda job: -(((now - submit[job]) / limit[job]) ** 3) * size[job])
        shadow = spare = None
        for job in queue:
            ends = [(began[it] + limit[it], size[it]) for it in began if began[it] + run[it] > now]
            free = cores - sum(held for _, held in ends)
            is_long = shadow is not None and now + limit[job] > shadow
            if size[job] <= free and not (is_long and size[job] > spare):
                began[job] = now
                spare = spare - size[job] if is_long else spare
            elif not backfill:
                break
            elif shadow is None:
                room = {end: free + sum(it for at, it in ends if at <= end) for end, _ in ends}
                shadow = min(end for end in room if room[end] >= size[job])
                spare = room[shadow] - size[job]
    return [began[job] for job in range(len(jobs))]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("policy", ["fcfs", "easy"])
def test_wfp3_is_that_of_the_textbook(policy, seed):
    random = np.random.default_rng(seed)
    run = random.integers(1, 400, 150)
    rows = np.stack([np.sort(random.integers(0, 12_000, 150)), run, random.integers(1, 17, 150)], 1)
    log = log_of(rows, {"cpu": [16]}, time_limit=run * random.integers(1, 4, 150))
    ours = starts(log, policy, order=wfp3)
    assert ours == textbook_wfp3(log.jobs, 16, policy == "easy")
    assert ours != starts(log, policy)


def test_an_order_that_never_changes_equals_one_that_is_asked_once():
    log = sl.generate_log(600, 8, load=1.3)
    once = sl.replay(log, order=lambda jobs: jobs["time_limit"], exit_time=30)
    live = sl.replay(log, order=lambda jobs, cluster: jobs["time_limit"], exit_time=30)
    assert live.jobs.equals(once.jobs)


def test_an_order_sees_the_cluster():
    def least_busy_user_first(jobs, cluster):
        return np.isin(jobs["user"], cluster.running["user"])

    log = log_of([(0, 100, 2), (0, 10, 2), (1, 10, 2), (2, 10, 2)], user=[*"abab"])
    assert starts(log) == [0, 0, 10, 20]
    result = sl.replay(log, order=least_busy_user_first)
    assert result.jobs["start"].tolist() == [0, 0, 20, 10]
    assert result.why_waiting(2, at=15).reason == "first_in_line"
    steps = sl.SteppedReplay(log, order=least_busy_user_first)
    while steps.step():
        pass
    assert steps.finish().jobs.equals(result.jobs)


def test_a_parameter_with_a_default_is_the_orders_own():
    assert starts(log_of(BLOCKED), order=lambda jobs, sign=-1: sign * jobs.index) == [
        1030,
        1020,
        1000,
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": lambda jobs, cluster: 1}, "each of 3 waiting jobs"),
        ({"order": lambda jobs, cluster: [1, np.nan, 2]}, "job 1 is NaN"),
        ({"order": lambda jobs, cluster: jobs["run_time"]}, "No scheduler could know"),
        ({"order": wfp3, "policy": "multifactor"}, "an order itself"),
        ({"order": wfp3, "rank": 1}, "not both"),
    ],
)
def test_a_bad_order_is_named(settings, message):
    with pytest.raises(sl.InputError, match=message):
        sl.replay(log_of(BLOCKED), **settings)


def test_ranks_have_one_master():
    steps = sl.SteppedReplay(log_of(BLOCKED), order=wfp3)
    steps.step()
    with pytest.raises(sl.InputError, match="sets every rank"):
        steps.reorder([1, 2, 3])
