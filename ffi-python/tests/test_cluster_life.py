"""Holding, changing, suspending and adopting jobs, and losing nodes."""

from itertools import permutations

import pytest

import schedlet as sl


def cluster_of(names, **settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    for name in names:
        cluster.add_node(name, cpu=8, memory="8G")
    return cluster


def started(cluster, now):
    return [plan.job.name for plan in cluster.round(now).starts]


def promises(cluster):
    return {name: booking.start for name, booking in cluster.bookings.items()}


def queue_up(cluster, *names):
    for name in names:
        cluster.submit(sl.Job(name, cpu=8, time_limit=100))
    cluster.round(0)


def test_a_held_job_gives_up_its_booking_and_keeps_its_place():
    cluster = cluster_of("a")
    queue_up(cluster, "running", "held", "second", "third")
    cluster.hold("held")
    cluster.round(1)
    assert promises(cluster) == {"second": 100}
    cluster.release("running")
    assert started(cluster, 2) == ["second"]
    cluster.hold("held", False)
    cluster.round(3)
    assert next(iter(cluster.bookings)) == "held"


@pytest.mark.parametrize("keywords", [{"held": True}, {"begin": 10**6}])
def test_a_job_that_may_not_start_wins_its_queue_no_share(keywords):
    cluster = cluster_of("a")
    cluster.add_queue("idle")
    cluster.submit(sl.Job("busy", cpu=8, preemptible=True))
    cluster.submit(sl.Job("later", cpu=4, queue="idle"), **keywords)
    cluster.round(0)
    assert cluster.round(10**5).victims == ()
    assert (cluster.standing("idle").demand, cluster.standing("default").share) == (0, 1)


def test_a_hold_on_a_running_job_applies_once_it_is_evicted():
    cluster = cluster_of("ab")
    queue_up(cluster, "job")
    cluster.hold("job")
    assert cluster.job("job").state == "running"
    cluster.fail_node("a")
    assert started(cluster, 1) == []
    assert cluster.why_waiting("job").reason == "held"


def test_original_submission_times_restore_the_order_whatever_that_of_the_calls():
    cluster = cluster_of("a")
    for time in [30, 10, 20]:
        cluster.submit(sl.Job(time, cpu=1), now=100, submitted=time)
    assert started(cluster, 100) == [10, 20, 30]


def test_a_shorter_limit_keeps_the_promise_and_a_longer_one_breaks_no_other():
    cluster = cluster_of("a", depth=None)
    queue_up(cluster, "running", "first", "second")
    cluster.update_job("first", time_limit=40)
    cluster.round(1)
    assert promises(cluster) == {"first": 100, "second": 140}
    cluster.update_job("first", time_limit=41)
    cluster.round(2)
    assert promises(cluster)["second"] <= 140 < promises(cluster)["first"]
    cluster.update_job("running", time_limit=20)
    cluster.round(3)
    assert promises(cluster) == {"first": 20, "second": 61}


def test_a_running_job_whose_priority_falls_is_evicted():
    cluster = cluster_of("a")
    cluster.submit(sl.Job("running", cpu=8, preemptible=True))
    queue_up(cluster, "waiting")
    cluster.reorder("running", priority=-1)
    assert [victim.name for victim in cluster.round(1).victims] == ["running"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cpu": 2}, "cpu cannot change"),
        ({"time_limt": 2}, "Did you mean 'time_limit'"),
        ({"queue": "none"}, "no queue"),
        ({"time_limit_min": 101}, "above the time limit"),
    ],
)
def test_a_bad_change_changes_nothing(changes, message):
    cluster = cluster_of("a")
    queue_up(cluster, "job")
    before = cluster.job("job")
    with pytest.raises(sl.InputError, match=message):
        cluster.update_job("job", priority=3, **changes)
    assert cluster.job("job") == before


@pytest.mark.parametrize(("least", "shortened"), [(90, [90]), (91, [])])
def test_a_job_starts_shortened_ahead_of_a_booking(least, shortened):
    cluster = cluster_of("a")
    cluster.submit(sl.Job("half", cpu=4, time_limit=100))
    queue_up(cluster, "wide")
    cluster.submit(sl.Job("filler", cpu=4, time_limit=500, time_limit_min=least))
    assert [plan.shortened_to for plan in cluster.round(10).starts] == shortened
    assert promises(cluster) == {"wide": 100}


def test_a_suspended_job_keeps_its_memory_until_it_is_evicted():
    cluster = cluster_of("a")
    cluster.place(sl.Job("paused", cpu=8, memory="6G", preemptible=True))
    cluster.suspend("paused")
    assert cluster.node("a").free == {"cpu": 8, "memory": 2e9}
    cluster.submit(sl.Job("large", cpu=1, memory="4G"))
    assert started(cluster, 1) == []
    cluster.reorder("large", priority=1)
    assert [victim.name for victim in cluster.round(2).victims] == ["paused"]
    cluster.confirm_exit("paused")
    cluster.release("large")
    assert cluster.round(3).starts[0].placements[0].amounts["cpu"] == 8


def test_a_gang_gives_back_a_chosen_member_but_not_its_last():
    cluster = cluster_of("ab")
    cluster.place(sl.Job("pair", sl.Gang(sl.Request(cpu=8), sl.Request(cpu=5))))
    cluster.release_member("pair", 0)
    assert [(it.member, it.amounts) for it in cluster.job("pair").placements] == [(1, {"cpu": 5})]
    with pytest.raises(sl.InputError, match="last member"):
        cluster.release_member("pair", 1)


def test_a_malleable_gang_survives_down_to_its_least_size():
    cluster = cluster_of("abc")
    cluster.submit(sl.Job("gang", cpu=8, members=3, members_min=2))
    cluster.round(0)
    assert [(it.shrinks, it.exits) for it in cluster.fail_node("a")] == [(True, False)]
    assert cluster.job("gang").state == "running"
    assert [(it.shrinks, it.exits) for it in cluster.remove_node("b")] == [(False, True)]
    assert cluster.node("c").free["cpu"] == 0


def test_a_placed_gang_ends_once_it_has_exited():
    cluster = cluster_of("ab")
    cluster.place(sl.Job("gang", cpu=8, members=2))
    cluster.remove_node("a")
    cluster.confirm_exit("gang")
    assert "gang" not in cluster


@pytest.mark.parametrize("loss", ["node", "plan"])
def test_an_adopted_job_waits_again_like_a_submitted_one(loss):
    cluster = cluster_of("ab")
    cluster.adopt(sl.Job("old", cpu=8, preemptible=True), "a")
    if loss == "node":
        victims = cluster.fail_node("a")
    else:
        cluster.round(0)
        victims = cluster.place(sl.Job("urgent", cpu=8, priority=1), only="a").victims
    assert [victim.requeued for victim in victims] == [True]
    assert started(cluster, 1) == ["old"]


@pytest.mark.parametrize("devices", [(), ["gpu0"], ["gpu0", "gpu1"]])
def test_a_job_is_adopted_on_a_node_that_has_lost_a_device(devices):
    cluster = sl.Cluster()
    cluster.add_node("a", devices=sl.Device("gpu", "gpu0"))
    cluster.adopt(sl.Job("old", gpu=2), sl.Seat("a", devices))
    assert [device.name for device in cluster.job("old").placements[0].devices] == ["gpu0"]


@pytest.mark.parametrize("names", [("w", "x", "y", "z"), (7, 8, -1, 2**40)])
@pytest.mark.parametrize("by_round", [False, True])
def test_the_order_of_adoption_does_not_choose_the_victim(names, by_round):
    evicted = set()
    for order in permutations(names):
        cluster = cluster_of("a")
        for name in order:
            cluster.adopt(sl.Job(name, cpu=2, preemptible=True), sl.Seat("a"), started=0)
        assert tuple(cluster.jobs) == order
        urgent = sl.Job("urgent", cpu=4, priority=1)
        if by_round:
            cluster.submit(urgent, now=10)
        answer = cluster.round(10) if by_round else cluster.plan(urgent, now=10)
        evicted.add(tuple(victim.name for victim in answer.victims))
    assert [len(victims) for victims in evicted] == [2]
