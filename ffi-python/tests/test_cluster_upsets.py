"""What becomes of bookings and windows when things do not go as planned."""

import random

import pytest

import schedlet as sl


def cluster_of(names, **settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    for name in names:
        cluster.add_node(name, cpu=8)
    return cluster


def started(cluster, now):
    return [plan.job.name for plan in cluster.round(now).starts]


def promises(cluster):
    return {name: booking.start for name, booking in cluster.bookings.items()}


def test_bookings_slip_behind_an_overrun_in_their_order():
    cluster = cluster_of("a", depth=None)
    for name, limit in [("late", 80), ("next", 50), ("last", 5000)]:
        cluster.submit(sl.Job(name, cpu=8, time_limit=limit))
    cluster.round(0)
    assert promises(cluster) == {"next": 80, "last": 130}
    cluster.round(80)
    assert promises(cluster) == {"next": 90, "last": 140}
    cluster.release("late")
    assert started(cluster, 81) == ["next"]
    assert promises(cluster) == {"last": 131}


def test_an_overrun_breaks_no_promise_on_another_node():
    cluster = cluster_of("ab", depth=None)
    for name in ["late", "punctual", "first", "second"]:
        cluster.submit(sl.Job(name, cpu=8, time_limit=80))
    cluster.round(0)
    cluster.release("punctual")
    assert started(cluster, 80) == ["second"]
    assert promises(cluster) == {"first": 90}


def test_a_slow_exit_delays_a_promise_by_no_more_than_itself():
    cluster = cluster_of("a", owed=0)
    cluster.add_queue("hog")
    cluster.add_queue("poor")
    cluster.submit(sl.Job("victim", cpu=4, time_limit=5000, preemptible=True, queue="hog"))
    cluster.submit(sl.Job("brief", cpu=4, time_limit=50, queue="hog"))
    cluster.round(0)
    cluster.submit(sl.Job("owed", cpu=4, time_limit=100, queue="poor"), now=10)
    assert [victim.name for victim in cluster.round(10).victims] == ["victim"]
    cluster.submit(sl.Job("wide", cpu=8, time_limit=100, queue="poor"))
    cluster.round(10)
    assert promises(cluster) == {"wide": pytest.approx(110, abs=0.01)}
    cluster.confirm_exit("victim")
    assert started(cluster, 12) == ["owed"]
    assert promises(cluster)["wide"] == 112


UPSETS = {
    "drained": lambda cluster: cluster.drain("a"),
    "removed": lambda cluster: cluster.remove_node("a"),
    "shrunk": lambda cluster: cluster.update_node("a", cpu=2),
    "maintained": lambda cluster: cluster.add_window("works", start=50, end=300, nodes="a"),
    "occupied": lambda cluster: cluster.adopt(sl.Job("old", cpu=8, time_limit=900), on="a"),
}


@pytest.mark.parametrize("upset", UPSETS)
def test_a_window_on_an_amount_moves_when_it_loses_its_node(upset):
    cluster = cluster_of("abc")
    cluster.add_window("course", start=100, end=200, cpu=8, access="students")
    assert cluster.windows["course"].nodes == ("a",)
    UPSETS[upset](cluster)
    for name in ["one", "two"]:
        cluster.submit(sl.Job(name, cpu=8, time_limit=1000))
    assert started(cluster, 0) == ["one"]
    cluster.submit(sl.Job("lesson", cpu=6, time_limit=50, access="students"), now=100)
    assert started(cluster, 100) == ["lesson"]


def test_a_window_with_no_node_left_takes_the_next_that_comes():
    cluster = cluster_of("a")
    cluster.add_window("course", start=100, end=200, cpu=8, access="students")
    cluster.remove_node("a")
    cluster.round(0)
    cluster.add_node("b", cpu=8)
    cluster.submit(sl.Job("long", cpu=8, time_limit=1000))
    assert started(cluster, 1) == []
    assert cluster.windows["course"].nodes == ("b",)


def test_a_booking_goes_at_once_when_an_urgent_job_uses_its_cap_up():
    cluster = cluster_of("a")
    cluster.add_node("small", cpu=4)
    cluster.add_queue("capped", caps={"cpu": 8})
    cluster.submit(sl.Job("other", cpu=8, time_limit=100))
    cluster.round(0)
    cluster.submit(sl.Job("wide", cpu=8, time_limit=50, queue="capped"))
    cluster.round(0)
    cluster.submit(sl.Job("brief", cpu=4, time_limit=80, priority=1, queue="capped"))
    assert (started(cluster, 10), promises(cluster)) == (["brief"], {"wide": 100})
    cluster.release("brief")
    cluster.submit(sl.Job("long", cpu=4, time_limit=900, priority=1, queue="capped"))
    assert (started(cluster, 20), promises(cluster)) == (["long"], {})
    assert cluster.why_waiting("wide").reason == "queue_cap"


def test_a_veto_that_time_lifts_is_asked_about_again():
    cluster = cluster_of("a")
    cluster.submit(sl.Job("young", cpu=8, preemptible=True))
    cluster.round(0)
    cluster.submit(sl.Job("urgent", cpu=8, priority=1), now=10)
    clock = [10]

    def judge(_):
        return clock[-1] >= 150

    while not (decided := cluster.round(clock[-1], judge=judge)).victims:
        clock.append(decided.next_call)
    assert clock == [10, 60, 120, 180]


def test_a_booking_slips_behind_an_overrun_under_its_queues_cap():
    cluster = cluster_of("ab", depth=None)
    cluster.add_queue("capped", caps={"cpu": 12})
    cluster.submit(sl.Job("other", cpu=8, time_limit=80))
    cluster.submit(sl.Job("late", cpu=4, time_limit=80, queue="capped"))
    cluster.submit(sl.Job("next", cpu=8, time_limit=50, queue="capped"))
    cluster.round(0)
    cluster.update_queue("capped", caps={"cpu": 8})
    cluster.round(0)
    assert promises(cluster) == {"next": 80}
    cluster.release("other")
    cluster.round(80)
    assert promises(cluster) == {"next": 90}


def test_a_round_is_asked_for_whenever_an_overrun_could_move_a_promise():
    cluster = cluster_of("a")
    cluster.submit(sl.Job("late", cpu=4, time_limit=64))
    cluster.submit(sl.Job("long", cpu=4, time_limit=1000))
    cluster.submit(sl.Job("wide", cpu=8, time_limit=50))
    calls = [cluster.round(0).next_call]
    while len(calls) < 3:
        calls.append(cluster.round(calls[-1]).next_call)
    assert calls == [64, 72, 81]


def starts_with_overruns(jobs):
    """Runs (job, submission, runtime) triples as a host would, and returns each job's start."""
    cluster = sl.Cluster(round_settings=sl.RoundSettings(depth=2))
    for side in "xy":
        cluster.add_queue(side)
        for number in range(3):
            cluster.add_node(f"{side}{number}", cpu=8, labels={"side": side})
    coming, ends, starts, next_call = sorted(jobs, key=lambda it: it[1]), {}, {}, None
    runtimes = {job.name: runtime for job, _, runtime in jobs}
    while times := [*ends.values(), *(it[1] for it in coming[:1]), *filter(None, [next_call])]:
        now = min(times)
        for name in [name for name, end in ends.items() if end == now]:
            cluster.release(name)
            del ends[name]
        while coming and coming[0][1] == now:
            cluster.submit(coming.pop(0)[0], now=now)
        outcome = cluster.round(now)
        for plan in outcome.starts:
            starts[plan.job.name], ends[plan.job.name] = now, now + runtimes[plan.job.name]
        next_call = outcome.next_call
    return starts


@pytest.mark.parametrize("seed", range(12))
def test_a_partition_runs_as_it_does_alone_although_jobs_overrun(seed):
    dice = random.Random(seed)

    def draw(side, number):
        limit = dice.choice([64, 128, 256])
        job = sl.Job(
            f"{side}{number}",
            cpu=dice.choice([2, 4, 8]),
            time_limit=limit,
            queue=side,
            selector={"side": side},
        )
        return job, dice.randrange(0, 1600, 16), dice.randrange(16, limit * 3 // 2, 16)

    x, y = ([draw(side, number) for number in range(80)] for side in "xy")
    assert starts_with_overruns(x + y) == starts_with_overruns(x) | starts_with_overruns(y)
