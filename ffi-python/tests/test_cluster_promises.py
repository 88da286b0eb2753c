"""Nobody starves, promises hold, and rounds are neither missed nor wasted."""

import pandas as pd
import pytest

import schedlet as sl


def cluster_of(**cpus):
    cluster = sl.Cluster()
    for name, cpu in cpus.items():
        cluster.add_node(name, cpu=cpu, groups=name)
    return cluster


def evicted(cluster, now):
    return [victim.name for victim in cluster.round(now).victims]


def wait_of(name, rows, policy, cluster):
    columns = ["job", "submit", "run_time", "cpu", "user", "partition"]
    jobs = pd.DataFrame(rows, columns=columns).assign(time_limit=lambda it: it["run_time"])
    return sl.replay(sl.read_log(jobs), policy, nodes=cluster).jobs.set_index("job")["wait"][name]


@pytest.mark.parametrize("policy", ["easy", "fair"])
def test_a_backlog_in_another_partition_delays_nobody(policy):
    rows = [(f"drip{it}", it * 50, 120, 1, "u", "west") for it in range(200)]
    rows.append(("whole", 310, 60, 6, "v", "west"))
    backlog = [(f"task{it}", 0, 200, 2, "w", "east") for it in range(150)]
    cluster = cluster_of(east=6, west=6)
    assert wait_of("whole", backlog + rows, policy, cluster) == 110
    assert wait_of("whole", rows, policy, cluster) == 110


@pytest.mark.parametrize("policy", ["easy", "fair"])
def test_a_capped_backlog_does_not_take_a_booking_away(policy):
    cluster = cluster_of(n=12)
    cluster.add_queue("capped", caps={"cpu": 6})
    rows = [(f"task{it}", 0, 70 + it % 7 * 5, 1, "capped", "n") for it in range(600)]
    rows += [(f"drip{it}", it * 100 + 3, 300, 1, "u", "n") for it in range(90)]
    assert wait_of("wide", [*rows, ("wide", 520, 50, 6, "v", "n")], policy, cluster) <= 300


def test_an_eviction_lets_nobody_into_booked_room():
    cluster = cluster_of(n=10)
    cluster.round_settings = sl.RoundSettings(owed=0)
    for queue in "xyz":
        cluster.add_queue(queue)
    for name in range(8):
        cluster.submit(sl.Job(name, cpu=1, queue="x", time_limit=40, preemptible=name > 0))
    cluster.round(0)
    cluster.submit(sl.Job("all", cpu=10, queue="y", time_limit=5))
    cluster.round(1)
    cluster.submit(sl.Job("lingers", cpu=2, queue="z", time_limit=900))
    decided = cluster.round(2)
    assert (decided.starts, decided.victims, cluster.booking("all").start) == ((), (), 40)


@pytest.mark.parametrize("blocked", [{"cpu": 99}, {"groups": "drained"}, {"groups": "busy"}])
def test_a_blocked_job_ahead_stops_no_eviction_elsewhere(blocked):
    cluster = cluster_of(drained=6, busy=6, lent=6)
    cluster.drain("drained")
    cluster.adopt(sl.Job("fixed", cpu=6, time_limit=5000), "busy")
    cluster.adopt(sl.Job("guest", cpu=6, preemptible=True), "lent")
    cluster.submit(sl.Job("ahead", priority=4, **{"cpu": 2} | blocked))
    cluster.submit(sl.Job("behind", priority=4, cpu=2, groups="lent"))
    assert evicted(cluster, 1) == ["guest"]


@pytest.mark.parametrize("step", [1, -1])
def test_unlike_members_start_in_either_order(step):
    cluster = cluster_of(special=12, plain=12)
    members = [sl.Request(cpu=12), sl.Request(cpu=3, groups="special")]
    cluster.submit(sl.Job("gang", sl.Gang(*members[::step])))
    assert cluster.round(0).starts[0].nodes == ("plain", "special")[::step]


def test_no_calls_are_asked_for_while_a_victim_exits():
    cluster = cluster_of(large=10, small=5)
    cluster.submit(sl.Job("guest", cpu=10, preemptible=True, time_limit=700))
    cluster.round(0)
    cluster.submit(sl.Job("urgent", cpu=6, priority=2, time_limit=80))
    assert evicted(cluster, 5) == ["guest"]
    cluster.submit(sl.Job("gang", cpu=4, members=2, time_limit=80))
    cluster.submit(sl.Job("lone", cpu=3, time_limit=80))
    now, calls = 6, 0
    while now is not None and now < 66:
        now, calls = cluster.round(now).next_call, calls + 1
    assert calls < 10


def test_a_finished_round_leaves_nobody_for_the_next():
    cluster = cluster_of(large=24, small=3)
    cluster.add_queue("q", caps={"cpu": 12})
    jobs = [(3, "small", 0), (12, "large", 0), (5, "large", 0), (3, "small", 2)]
    for name, (cpu, group, priority) in enumerate(jobs):
        terms = {"groups": group, "priority": priority, "time_limit": 400}
        cluster.submit(sl.Job(name, cpu=cpu, queue="q", **terms))
        assert cluster.round(name).finished
    waiting = [it for it in cluster.jobs if cluster.job(it).state == "waiting"]
    assert waiting
    assert "next_round" not in [cluster.why_waiting(it).reason for it in waiting]


def test_a_start_in_the_future_moves_no_clock_and_protects_nobody():
    cluster = cluster_of(n=2)
    cluster.round(50)
    cluster.adopt(sl.Job("odd", cpu=2, preemptible=True), "n", started=50_000)
    cluster.submit(sl.Job("urgent", cpu=2, priority=1))
    assert (evicted(cluster, 51), cluster.now) == (["odd"], 51)


def test_an_urgent_job_evicts_within_its_own_cap():
    cluster = cluster_of(n=20)
    cluster.add_queue("q", caps={"cpu": 6})
    for name in range(3):
        cluster.submit(sl.Job(name, cpu=2, queue="q", preemptible=True))
        cluster.round(name)
    cluster.submit(sl.Job("urgent", cpu=2, queue="q", priority=3))
    assert evicted(cluster, 9) == [2]
    assert cluster.standing("q").allocation["cpu"] <= 6
    cluster.confirm_exit(2)
    assert [plan.job.name for plan in cluster.round(10).starts] == ["urgent"]


@pytest.mark.parametrize(
    ("settings", "delay"), [({}, 3600), ({"starved": 90}, 90), ({"owed": 0}, 0)]
)
def test_an_eviction_that_never_pays_waits_out_the_patience(settings, delay):
    cluster = cluster_of(n=4)
    cluster.round_settings = sl.RoundSettings(**settings)
    cluster.add_queue("late")
    for name in range(4):
        cluster.place(sl.Job(name, cpu=1, preemptible=True))
    cluster.submit(sl.Job("new", cpu=1, queue="late"), now=500)
    now = 500
    while not (decided := cluster.round(now)).victims:
        now = decided.next_call
    assert now == 500 + delay


def test_fair_loses_little_work():
    replay = sl.replay(sl.generate_log(20000, seed=3), "fair")
    assert replay.summary["evictions"] > 0
    assert replay.summary["lost_work"] < 0.01
    assert replay.jobs["evictions"].max() < 30
