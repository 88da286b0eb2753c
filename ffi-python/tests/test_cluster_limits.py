"""Limits, which jobs list by name."""

import copy
import pickle
from math import inf

import pytest

import schedlet as sl


def ample(**settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    cluster.add_node("n", cpu=64, memory="1T", devices=[sl.Device("gpu", it) for it in range(8)])
    return cluster


def started(cluster, now=None):
    return [start.job.name for start in cluster.round(now).starts]


@pytest.mark.parametrize(
    ("bound", "shortage", "words"),
    [
        ({"gpu": 3}, ("gpu", 3, 2, 2, "amounts"), "needs 2 gpu, with 2 of 3"),
        ({"memory": "6G"}, ("memory", 6e9, 4e9, 4e9, "amounts"), "4G memory, with 4G of 6G"),
        ({"jobs_max": 1}, (None, 1, 1, 1, "jobs_max"), "1 running job, with 1 of 1"),
        (
            {"amount_seconds": {"cpu": 850}},
            ("cpu", 850, 100, 800, "amount_seconds"),
            "800 cpu-seconds, with 100 of 850",
        ),
        ({"per_job": {"cpu": 2}}, ("cpu", 2, 0, 4, "per_job"), "4 cpu, against 2"),
        (
            {"time_limit_max": 150},
            (None, 150, 0, 200, "time_limit_max"),
            "200 seconds, against 150",
        ),
    ],
)
def test_each_bound_holds_a_job_and_gives_its_numbers(bound, shortage, words):
    cluster = ample()
    cluster.add_limit("ann", **bound)
    for name, cpu, time in [("a", 1, 100), ("b", 4, 200)]:
        cluster.submit(sl.Job(name, cpu=cpu, gpu=2, memory="4G", time_limit=time, limits="ann"))
    assert started(cluster) == ["a"]
    wait = cluster.why_waiting("b")
    assert (wait.reason, wait.limit, wait.shortage) == ("limit", "ann", shortage)
    assert words in wait.message and wait.message.endswith("under limit ann")
    assert cluster.limit("ann") == (sl.Bound(shortage[4], *shortage[:3]),)


def test_a_limit_on_time_needs_a_time_limit():
    cluster = ample()
    cluster.add_limit("short", time_limit_max=60)
    cluster.submit(sl.Job("endless", cpu=1, limits="short"))
    assert started(cluster) == []
    wait = cluster.why_waiting("endless")
    assert wait.shortage.asked == inf and "needs a time limit" in wait.message


def test_zero_allows_nothing_until_it_is_raised():
    cluster = ample()
    cluster.add_limit("closed", cpu=0, jobs_max=5)
    cluster.submit(sl.Job("a", cpu="1m", limits=["closed"]))
    assert started(cluster) == []
    cluster.update_limit("closed", cpu=1)
    assert started(cluster) == ["a"]
    assert [(it.max, it.used) for it in cluster.limits["closed"]] == [(1, 0.001), (5, 1)]


@pytest.mark.parametrize(("overtake", "expected"), [(False, ["a"]), (True, ["a", "small"])])
def test_overtaking_is_a_setting(overtake, expected):
    cluster = ample(overtake_limited=overtake)
    cluster.add_limit("lab", cpu=8)
    for name, cpu in [("a", 6), ("large", 4), ("small", 2)]:
        cluster.submit(sl.Job(name, cpu=cpu, limits="lab"))
    assert started(cluster) == expected


def test_a_job_can_count_in_a_limit_that_does_not_hold_it():
    cluster = ample()
    cluster.add_limit("lab", cpu=2)
    cluster.submit(sl.Job("boss", cpu=4, counts_in="lab"))
    cluster.submit(sl.Job("other", cpu=1, limits="lab"))
    assert started(cluster) == ["boss"]
    cluster.update_job("other", limits=None)
    assert started(cluster) == ["other"]
    assert cluster.limit("lab")[0].used == 4


def test_jobs_placed_in_bulk_count():
    cluster = ample()
    cluster.add_limit("ann", cpu=1)
    cluster.add_limit("all", jobs_max=9)
    cluster.place_many(range(3), cpu=[1, 2, 3], limits=iter(["ann"]), counts_in="all", billing=0)
    assert [it[0].used for it in cluster.limits.values()] == [6, 3]
    job = cluster.job(2).job
    assert (job.limits, job.counts_in, job.billing) == (("ann",), ("all",), 0)


def test_groups_go_when_nothing_needs_them_and_not_before():
    cluster = ample()
    for name in range(60):
        cluster.add_limit(name, jobs_max=9)
    plan, sizes = cluster.plan(sl.Job("planned", cpu=1, limits=[0], counts_in=[1])), []
    for first in range(60):
        for second in range(first):
            cluster.submit(sl.Job("brief", cpu=1, limits=[first, second]))
            cluster.release("brief")
        sizes.append(len(cluster.save()))
    assert max(sizes[45:]) < 1.2 * max(sizes[:30])
    cluster.commit(plan)
    assert [cluster.limit(name)[0].used for name in range(3)] == [1, 1, 0]


def test_a_limit_that_was_removed_leaves_nothing_behind():
    cluster, job = ample(), sl.Job("a", cpu=1, limits=["ann", "all"])
    for name in job.limits:
        cluster.add_limit(name, cpu=4)
    plan = cluster.plan(job)
    cluster.remove_limit("ann")
    with pytest.raises(sl.StalePlanError):
        cluster.commit(plan)
    cluster.add_limit("ann", cpu=0)
    cluster.submit(job)
    assert (started(cluster), [*cluster.limits]) == ([], ["all", "ann"])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda it: it.add_limit("ann", cpu=1), sl.StateError, "already"),
        (lambda it: it.add_limit("bo"), sl.InputError, "bounds nothing"),
        (lambda it: it.add_limit("bo", cpu=1, gpus=1), sl.InputError, "Did you mean 'gpu'"),
        (lambda it: it.add_limit("bo", time_limit_max=-1), sl.InputError, "time_limit_max"),
        (lambda it: it.update_limit("ann", cpu=9, gpu=1), sl.InputError, "no amounts of gpu"),
        (lambda it: it.remove_limit("ann"), sl.StateError, "job 'a' still names"),
        (lambda it: it.submit(sl.Job("b", cpu=1, limits="anne")), sl.InputError, "mean 'ann'"),
        (lambda it: it.update_job("a", limits=["nobody"]), sl.InputError, "no limit 'nobody'"),
        (lambda it: sl.Job("b", limits="ann", counts_in="ann"), sl.InputError, "listed twice"),
        (lambda it: sl.Job("b", limits=range(300)), sl.InputError, "at most 256"),
        (lambda it: sl.Job("b", limits={"cpu": 4}), sl.InputError, "names"),
    ],
)
def test_a_mistake_names_its_cause_and_changes_nothing(call, error, words):
    cluster = ample()
    cluster.add_limit("ann", cpu=4)
    cluster.place(sl.Job("a", cpu=1, limits="ann"))
    before = cluster.limits, cluster.jobs, cluster.job("a")
    with pytest.raises(error, match=words):
        call(cluster)
    assert (cluster.limits, cluster.jobs, cluster.job("a")) == before


def test_a_job_keeps_its_limits_and_its_rate():
    job = sl.Job("a", cpu=1, limits=["ann", 7], counts_in="all", billing=0.1)
    assert pickle.loads(pickle.dumps(job)) == copy.copy(job) == job
    assert job != sl.Job("a", cpu=1, limits=["ann", 7], billing=0.1)
    assert repr(job).endswith("limits=('ann', 7), counts_in=('all',), billing=0.1)")
