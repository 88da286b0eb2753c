"""Whole nodes, and the licences that a gang takes once."""

import pytest

import schedlet as sl

SOLVER = sl.Gang((sl.Request(cpu=8), 3), once={"solver": 1})


def cluster_of(names):
    cluster = sl.Cluster(pools={"solver": 1})
    for name in names:
        cluster.add_node(name, cpu=8, memory=1000, devices=[sl.Device("gpu", 0)])
    return cluster


def licences_free(cluster):
    return cluster.resources["solver"].free


def test_an_exclusive_job_gets_all_of_an_idle_node_and_is_joined_by_nobody():
    cluster = cluster_of("ab")
    assert cluster.place(sl.Job("small", cpu=1), only="a")
    assert "not idle" in str(cluster.plan(sl.Job("whole", cpu=1, exclusive=True), only="a"))
    (placement,) = cluster.place(sl.Job("whole", cpu=1, exclusive=True)).placements
    assert (placement.node, placement.amounts) == ("b", {"cpu": 8, "memory": 1000})
    assert len(placement.devices) == 1
    cluster.suspend("whole")
    assert "exclusive job" in str(cluster.plan(sl.Job("late", cpu=1), only="b"))
    assert cluster.resume("whole")


def test_a_whole_node_counts_against_a_cap():
    cluster = cluster_of("ab")
    cluster.add_queue("team", caps={"cpu": 12})
    for name in "xy":
        cluster.submit(sl.Job(name, cpu=1, exclusive=True, queue="team"))
    assert [plan.job.name for plan in cluster.round(0).starts] == ["x"]
    assert cluster.standing("team").allocation["cpu"] == 8


def test_an_exclusive_job_evicts_everything_on_its_node():
    cluster = cluster_of("a")
    for name in "xy":
        cluster.place(sl.Job(name, cpu=1, preemptible=True))
    plan = cluster.place(sl.Job("whole", cpu=1, exclusive=True, priority=1))
    assert sorted(victim.name for victim in plan.victims) == ["x", "y"]


@pytest.mark.parametrize("request_", [sl.Request(cpu=1, exclusive=True), SOLVER])
def test_a_job_is_adopted_with_the_amounts_that_it_was_given(request_):
    job, restarted = sl.Job("job", request_), cluster_of("abc")
    placements = cluster_of("abc").place(job).placements
    restarted.adopt(job, [sl.Seat(it.node, amounts=it.amounts) for it in placements], started=0)
    assert restarted.job("job").placements == placements


def test_a_gang_holds_one_licence_until_its_last_member_has_gone():
    cluster = cluster_of("abcdef")
    first, second, _ = cluster.place(sl.Job("flow", SOLVER, members_min=1)).nodes
    assert "solver" in str(cluster.plan(sl.Job("next", SOLVER)))
    cluster.suspend("flow", frees=["cpu", "solver"])
    cluster.release_member("flow", 0)
    assert cluster.resume("flow")
    assert (licences_free(cluster), cluster.node(first).jobs) == (0, ())
    cluster.fail_node(second)
    assert [it.amounts for it in cluster.job("flow").placements] == [{"cpu": 8, "solver": 1}]
    assert cluster.resize("flow", 3)
    assert licences_free(cluster) == 0
    cluster.release("flow")
    assert licences_free(cluster) == 1


def test_a_gang_that_must_exit_keeps_its_licence_until_it_has():
    cluster = cluster_of("abc")
    cluster.fail_node(cluster.place(sl.Job("flow", SOLVER)).nodes[0])
    assert licences_free(cluster) == 0
    cluster.confirm_exit("flow")
    assert licences_free(cluster) == 1


def test_a_member_may_not_ask_for_what_its_gang_takes_once():
    gang = sl.Gang((sl.Request(pools={"solver": 1}), 2), once={"solver": 1})
    with pytest.raises(sl.InputError, match="takes once"):
        cluster_of("a").plan(sl.Job("flow", gang))
