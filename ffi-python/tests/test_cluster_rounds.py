"""Queues, preemption, resizing and rounds, from Python."""

import pytest

import schedlet as sl


def cluster_of(cpu, **keywords):
    cluster = sl.Cluster(**keywords)
    cluster.add_node("n", cpu=cpu)
    cluster.add_queue("a")
    cluster.add_queue("b")
    return cluster


def full_cluster(**keywords):
    cluster = cluster_of(4, **keywords)
    for it in range(4):
        cluster.place(sl.Job(it, cpu=1, queue="a", preemptible=True), now=it)
    return cluster


def started(round):
    return [start.job.name for start in round.starts]


def test_the_records_defaults_are_the_kernels():
    assert (sl.Cluster().rules, sl.Cluster().round_settings) == (sl.Rules(), sl.RoundSettings())


def test_settings_come_back_as_they_were_set():
    rules = sl.Rules.armada(improvement_min_percent=5, run_min=1.5)
    settings = sl.RoundSettings(order="submission", half_life=60, ageing=0.5, look_back=9)
    cluster = sl.Cluster(rules=rules, round_settings=settings).copy()
    assert (cluster.rules, cluster.round_settings) == (rules, settings)


def test_a_victim_says_who_displaced_it_and_why():
    cluster = full_cluster()
    [victim] = cluster.place(sl.Job("new", cpu=1, queue="b")).victims
    assert (victim.name, victim.displacer, victim.reason) == (3, "new", "fair_share")
    assert (victim.queue_cost, victim.queue_share, victim.displacer_share) == (1, 0.75, 0.25)
    assert str(victim).startswith("3 is evicted from n for new by fair share")
    assert cluster.jobs == (0, 1, 2, "new")
    assert cluster.standing("b")[:5] == (1, 0.25, 0.25, 0.25, {"cpu": 1})


def test_a_refusal_tells_not_fair_from_no_room():
    cluster, job = full_cluster(), sl.Job("new", cpu=3, queue="b")
    refusal = cluster.plan(job)
    assert (refusal.reason, cluster.plan(job, evict=False).reason) == ("not_fair", "not_now")
    assert "would not be fair" in str(refusal)


def test_limits_on_victims():
    cluster, job = full_cluster(rules=sl.Rules(run_min=10)), sl.Job("new", cpu=1, priority=1)
    assert not cluster.plan(job, now=9.999)
    assert [victim.name for victim in cluster.plan(job, now=10).victims] == [0]
    for most, is_placed in [(0, False), (0.5, False), (1, True), (None, True)]:
        cluster.update_resource("cpu", victim_max=most)
        assert bool(cluster.plan(job, now=10)) == is_placed


def test_a_judge_vetoes_and_orders():
    cluster, job = full_cluster(), sl.Job("new", cpu=2, priority=1)

    def victims(judge):
        return [victim.name for victim in cluster.plan(job, judge=judge).victims]

    assert victims(lambda it: it.name != 2) == [3, 1]
    assert victims(lambda it: it.name) == [0, 1]
    refusal = cluster.plan(job, judge=lambda it: False)
    assert str(refusal).startswith("not now: ")
    with pytest.raises(sl.InputError, match="a judge returns"):
        victims(lambda it: None)
    with pytest.raises(sl.StateError, match="busy"):
        victims(cluster.release)
    assert cluster.jobs == (0, 1, 2, 3)


def test_a_gang_grows_and_shrinks():
    cluster = cluster_of(6)
    cluster.place(sl.Job("gang", cpu=1, members=4, members_min=2))
    assert [it.member for it in cluster.resize("gang", 5).placements] == [4]
    assert "1 of 2 members fit" in str(cluster.resize("gang", 7))
    assert [it.member for it in cluster.resize("gang", 3).victims] == [3, 4]
    [victim] = cluster.place(sl.Job("urgent", cpu=4, priority=1)).victims
    assert (victim.shrinks, len(cluster.job("gang").placements)) == (True, 2)


def test_a_refused_growth_counts_the_nodes_that_the_gang_has():
    cluster = cluster_of(6)
    cluster.place(sl.Job("gang", sl.Gang(sl.Request(cpu=1), one_per_node=True)))
    assert cluster.resize("gang", 2).causes == (sl.Cause("excluded", None, 1),)


def test_victims_hold_their_room_until_they_have_exited():
    cluster = full_cluster()
    cluster.submit(sl.Job("new", cpu=1, priority=1), now=10)
    round = cluster.round(10)
    assert (round.starts, [(it.name, it.displacer) for it in round.victims]) == ((), [(3, "new")])
    assert [cluster.job(it).state for it in (3, "new")] == ["exiting", "claiming"]
    assert cluster.why_waiting("new").reason == "victims_exiting"
    cluster.confirm_exit(3)
    assert started(cluster.round(11)) == ["new"]
    assert (cluster.job(3).state, cluster.job("new").started) == ("waiting", 11)


def test_backfill_and_the_reasons_for_waiting():
    cluster = cluster_of(4)
    for name, cpu, limit in [("on", 3, 100), ("wide", 4, 10), ("long", 1, 500), ("short", 1, 50)]:
        cluster.submit(sl.Job(name, cpu=cpu, time_limit=limit))
    assert started(cluster.round(0)) == ["on", "short"]
    cluster.release("short")
    wait = cluster.why_waiting("wide")
    assert (wait.reason, wait.expected_start) == ("first_in_line", 100)
    assert "is 3 short of cpu" in str(wait)
    assert cluster.why_waiting("long").reason == "reservation"
    cluster.cancel("wide")
    assert started(cluster.round(1)) == ["long"]


@pytest.mark.parametrize(("cap", "count"), [(2, 2), (0, 0)])
def test_caps(cap, count):
    cluster = cluster_of(4)
    cluster.update_queue("a", caps={"cpu": cap})
    cluster.update_queue("a", weight=3)
    for it in range(4):
        cluster.submit(sl.Job(it, cpu=1, queue="a"))
    assert len(cluster.round(0).starts) == count
    assert cluster.why_waiting(3).reason == "queue_cap"


def test_a_failed_start_avoids_its_node_for_a_minute():
    cluster = cluster_of(1)
    cluster.submit(sl.Job("j", cpu=1))
    [start] = cluster.round(0).starts
    cluster.fail_start(start.job, start.node, now=1)
    round = cluster.round(1)
    assert (round.starts, round.next_call) == ((), 61)
    assert started(cluster.round(61)) == ["j"]


def test_reordering_and_budgets():
    cluster = cluster_of(3)
    for it in range(3):
        cluster.submit(sl.Job(it, cpu=1))
    cluster.reorder(2, priority=1)
    assert cluster.job(2).job.priority == 1
    first = cluster.round(0, budget=1)
    assert (started(first), first.finished, started(cluster.round(0))) == ([2], False, [0, 1])


def test_limits_hold_over_a_round_that_outgrows_its_buffers():
    cluster = cluster_of(500, round_settings=sl.RoundSettings(starts_max=300))
    for it in range(500):
        cluster.submit(sl.Job(it, cpu=1))
    assert started(cluster.round(0, budget=100)) == list(range(100))
    assert started(cluster.round(0)) == list(range(100, 300))


def test_no_start_is_lost_when_a_score_fails():
    cluster = cluster_of(4)
    for it in range(4):
        cluster.submit(sl.Job(it, cpu=1))
    with pytest.raises(ZeroDivisionError):
        cluster.round(0, score=lambda nodes: [1 / (2 - nodes.job.name)])
    cluster.cancel(0)
    assert started(cluster.round(0)) == [1, 2, 3]


def test_a_submitted_job_waits_again_when_its_node_is_lost():
    cluster = cluster_of(2)
    cluster.place(sl.Job("placed", cpu=1))
    cluster.submit(sl.Job("submitted", cpu=1))
    cluster.round(0)
    lost = [(it.name, it.reason, it.requeued) for it in cluster.remove_node("n")]
    assert lost == [("placed", "node_lost", False), ("submitted", "node_lost", True)]
    assert cluster.jobs == ("submitted",)


def test_costs_and_shares_without_a_cluster():
    totals = {"cpu": 8, "memory": "16G"}
    assert sl.cost({"cpu": 1, "memory": "4G"}, totals) == 0.25
    assert sl.cost({"cpu": 1, "memory": "4G"}, totals, {"memory": 0}) == 0.125
    assert sl.fair_shares([1, 1, 2], [0.25, 1, 0.25]) == [0.25, 0.5, 0.25]


def test_the_order_of_victims_without_a_cluster():
    standings = {"a": sl.Standing(1, cost=0.75, share=0.5), "b": sl.Standing(1, 0.25, 0.5)}
    order = sl.order_victims(
        [0.25, 0.125, 0.125, 0.125, 0.125],
        ["a", "a", "b", "b", "a"],
        standings,
        queue="b",
        priorities=[0, 0, -1, 0, 1],
    )
    assert [it[:2] for it in order] == [(2, 0), (1, 0), (0, 0.25)]
    assert order[2].impact == 0.5
