"""Bookings, windows, the numbers behind a wait, and what a judge sees."""

import pickle

import pytest

import schedlet as sl


def one_node(cpu=8, **settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    cluster.add_node("n", cpu=cpu)
    return cluster


def started(cluster, now):
    return [plan.job.name for plan in cluster.round(now).starts]


def test_a_new_cluster_has_the_default_settings_in_seconds():
    assert sl.Cluster().round_settings == sl.RoundSettings()
    settings = sl.RoundSettings(depth=None, starved=0, owed=1.5, retry=7)
    assert sl.Cluster(round_settings=settings).round_settings == settings
    with pytest.raises(sl.InputError, match="depth must be above 0, or None"):
        one_node(depth=0)


@pytest.mark.parametrize(("depth", "booked"), [(1, 1), (3, 3), (None, 700)])
def test_jobs_are_booked_to_the_depth(depth, booked):
    cluster = one_node(depth=depth)
    for name in range(701):
        cluster.submit(sl.Job(name, cpu=5, time_limit=10))
    assert started(cluster, 0) == [0]
    starts = [(name, it.start) for name, it in cluster.bookings.items()]
    assert starts == [(name, 10 * name) for name in range(1, booked + 1)]
    booking = cluster.booking(1)
    assert (booking.job.name, booking.nodes) == (1, ("n",))
    assert booking.placements[0].amounts == {"cpu": 5}
    assert cluster.booking(0) is None


def test_a_booking_behind_a_job_with_no_limit_has_no_start():
    cluster = one_node()
    cluster.place(sl.Job("endless", cpu=8))
    cluster.submit(sl.Job("next", cpu=8))
    cluster.round(0)
    assert cluster.booking("next").start is None


def test_a_window_holds_jobs_back_until_it_has_passed():
    cluster = one_node()
    cluster.add_window("upgrade", start=50, end=80.5, nodes="n")
    for name, limit in [("long", 51), ("longer", 70), ("short", 50)]:
        cluster.submit(sl.Job(name, cpu=1, time_limit=limit))
    assert started(cluster, 0) == ["short"]
    wait = cluster.why_waiting("longer")
    assert (wait.reason, wait.window, wait.expected_start) == ("window", "upgrade", 80.5)
    assert "kept for window upgrade" in str(wait)
    assert cluster.windows == {"upgrade": ("upgrade", 50, 80.5, ("n",), None, {})}

    copy = cluster.copy()
    copy.remove_window("upgrade")
    assert started(copy, 1) == ["long", "longer"]
    assert started(cluster, 1) == []
    cluster.release("short")
    assert started(cluster, 80.5) == ["long", "longer"]
    assert cluster.windows == {}
    cluster.add_window("upgrade", end=99, nodes="n")
    assert cluster.windows["upgrade"].start == 80.5


def test_a_reservation_keeps_amounts_for_the_jobs_with_its_access():
    cluster = sl.Cluster(pools={"licence": 3})
    cluster.add_node("n", cpu=8, memory="8G", devices=[sl.Device("gpu", it) for it in range(2)])
    cluster.add_window("w", end=60, cpu=6.5, memory="1G", gpu=1, licence=2, access="class")
    window = cluster.windows["w"]
    assert window.amounts == {"cpu": 6.5, "memory": 10**9, "gpu": 1, "licence": 2}
    assert (window.nodes, window.access) == (("n",), "class")
    for access in [None, "staff", "class"]:
        cluster.submit(sl.Job(str(access), cpu=2, time_limit=9, access=access))
    assert started(cluster, 0) == ["class"]


def test_access_is_part_of_a_job():
    job = sl.Job("j", cpu=1, access=0)
    assert pickle.loads(pickle.dumps(job)) == job != sl.Job("j", cpu=1)
    assert job.named("k").access == 0


def test_windows_and_bookings_outlast_the_growth_of_tables():
    cluster = one_node()
    cluster.add_window("first", start=5, end=20, nodes="n")
    cluster.submit(sl.Job("j", cpu=8, time_limit=10))
    cluster.round(0)
    for name in range(600):
        cluster.add_window(name, start=100 + name, end=101 + name, cpu=1)
    for name in range(100):
        cluster.add_node(name, amounts={f"thing{name % 5}": 1})
    assert list(cluster.windows) == ["first", *range(600)]
    assert cluster.booking("j").start == 20
    assert (started(cluster, 1), started(cluster, 20)) == ([], ["j"])


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, "keeps nothing"),
        ({"nodes": [], "cpu": 1}, "lists no node"),
        ({"nodes": "m"}, "no node 'm'"),
        ({"cpus": 1}, "'cpus'"),
        ({"cpu": 9}, "no more than the nodes have"),
        ({"cpu": 1, "start": 30}, "must end after its start"),
        ({"cpu": 1, "start": 1, "end": 4}, "must end after the cluster's time"),
    ],
)
def test_a_bad_window_is_refused(keywords, words):
    cluster = one_node()
    cluster.round(5)
    with pytest.raises(sl.InputError, match=words):
        cluster.add_window("w", **{"end": 30} | keywords)
    assert cluster.windows == {}


def test_a_window_is_named_once():
    cluster = one_node()
    cluster.add_window("night", end=9, cpu=1)
    with pytest.raises(sl.StateError, match="already"):
        cluster.add_window("night", end=9, cpu=1)
    with pytest.raises(sl.InputError, match="'night'"):
        cluster.remove_window("nigt")


def test_a_cap_on_devices_is_given_in_devices():
    cluster = sl.Cluster()
    cluster.add_node("n", devices=[sl.Device("gpu", it, shareable=True) for it in range(8)])
    cluster.add_queue("q", caps={"gpu": 3})
    for name, gpus in [("two", 2), ("part", 0.25), ("more", 1)]:
        cluster.submit(sl.Job(name, gpu=gpus, queue="q"))
    assert started(cluster, 0) == ["two", "part"]
    wait = cluster.why_waiting("more")
    assert (wait.reason, wait.shortage) == ("queue_cap", sl.Shortage("gpu", 3, 2.25, 1))
    assert "it needs 1 gpu, with 2.25 of the cap of 3 held or booked" in str(wait)


def test_a_wait_names_what_is_short_and_who_is_ahead():
    cluster = one_node()
    for name, cpu, limit in [("runs", 6.5, 10), ("wide", 8, 10), ("slow", 1, 99)]:
        cluster.submit(sl.Job(name, cpu=cpu, time_limit=limit))
    cluster.round(0)
    assert cluster.why_waiting("wide").shortage == sl.Shortage("cpu", 8, 6.5, 8)
    wait = cluster.why_waiting("slow")
    assert (wait.reason, wait.other_job, wait.shortage) == ("reservation", "wide", None)
    assert "it waits for job wide" in wait.message


def test_a_judge_with_a_second_parameter_sees_the_case():
    cluster, cases = one_node(), []
    low, urgent = sl.Job("low", cpu=8, preemptible=True), sl.Job("urgent", cpu=8, priority=1)

    def judge(job, case):
        cases.append(case)
        return case.evictions == 0

    cluster.submit(low)
    cluster.round(1)
    cluster.submit(urgent)
    assert cluster.round(3.5, judge=judge).victims
    assert cases[-1] == sl.Case(low, 2.5, 0, urgent)
    cluster.confirm_exit(low)
    cluster.cancel(urgent)
    assert started(cluster, 10) == ["low"]
    assert not cluster.plan(urgent, now=14, judge=judge)
    assert cases[-1] == sl.Case(low, 4, 1, urgent)
    assert cluster.plan(urgent, judge=lambda job, name="low": job.name == name)
    assert cluster.plan(urgent, judge=bool)


def test_a_wait_names_the_booking_that_the_job_would_run_into():
    cluster = sl.Cluster(round_settings=sl.RoundSettings(depth=2))
    cluster.add_node("n", cpu=4)
    for name, cpu, limit in [("runs", 3, 10), ("half", 2, 10), ("whole", 4, 10), ("long", 1, 30)]:
        cluster.submit(sl.Job(name, cpu=cpu, time_limit=limit))
    cluster.round(0)
    assert cluster.why_waiting("long").other_job == "whole"


def test_a_wait_names_the_window_that_the_job_would_run_into():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=8)
    cluster.add_window("lesson", start=0, end=600, cpu=6, access="class")
    cluster.add_window("upgrade", start=600, end=900, nodes="n")
    cluster.submit(sl.Job("long", cpu=2, time_limit=3600))
    cluster.round(0)
    assert cluster.why_waiting("long").window == "upgrade"


def test_a_booking_leaves_out_a_device_that_its_node_has_lost():
    cluster, gpus = sl.Cluster(), [sl.Device("gpu", it) for it in range(2)]
    cluster.add_node("box", cpu=1, devices=gpus)
    cluster.place(sl.Job("first", cpu=1, time_limit=10))
    cluster.submit(sl.Job("next", cpu=1, gpu=1))
    cluster.round(0)
    (booked,) = cluster.booking("next").placements[0].devices
    (other,) = set(gpus) - {booked.device}
    cluster.update_node("box", devices=other)
    assert cluster.booking("next").placements[0].devices == ()
    cluster.round(1)
    assert cluster.booking("next").placements[0].devices[0].device == other


def test_windows_that_overlap_only_in_pairs_share_a_node():
    cluster = sl.Cluster()
    cluster.add_node("small", cpu=4)
    cluster.add_node("large", cpu=16)
    for name, start, end, cpu in [("late", 70, 130, 9), ("early", 0, 60, 5), ("both", 40, 100, 3)]:
        cluster.add_window(name, start=start, end=end, cpu=cpu, access="course")
    cluster.drain("small")
    cluster.round(1)
    assert {window.nodes for window in cluster.windows.values()} == {("large",)}


def capped_pair(cap, **settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    for name in "ab":
        cluster.add_node(name, cpu=16, devices=sl.Device("gpu", 0, memory="16G", shareable=True))
    cluster.update_queue("default", caps=cap)
    return cluster


@pytest.mark.parametrize(
    "request_",
    [sl.Request(cpu=1, exclusive=True), sl.Request(devices=sl.Need("gpu", share_memory="12G"))],
)
def test_a_job_that_any_node_would_take_past_its_cap_blocks_nobody(request_):
    cluster = capped_pair({"cpu": 8, "gpu": 0.5}, backfill=False)
    cluster.submit(sl.Job("too much", request_))
    cluster.submit(sl.Job("small", cpu=1))
    assert [plan.job.name for plan in cluster.round(0).starts] == ["small"]


def test_small_jobs_do_not_keep_a_whole_node_from_getting_under_its_cap():
    cluster = capped_pair({"cpu": 16})
    cluster.place(sl.Job("first", cpu=1, time_limit=10))
    cluster.submit(sl.Job("whole", cpu=1, exclusive=True, time_limit=10))
    cluster.submit(sl.Job("small", cpu=1, time_limit=100))
    assert cluster.round(0).starts == ()
    cluster.release("first")
    assert [plan.job.name for plan in cluster.round(10).starts] == ["whole"]
