"""What the kernel has worked out earlier does not outlive a change."""

import pandas as pd

import schedlet as sl

CORE, ELASTIC = sl.Request(cpu=1), sl.Request(cpu=sl.Range(1, 3))


def cluster_of(*cpus, **keywords):
    cluster = sl.Cluster(**keywords)
    for node, cpu in enumerate(cpus):
        cluster.add_node(node, cpu=cpu, labels={"rack": "a"})
    return cluster


def victims(plan):
    return sorted({victim.name for victim in plan.victims})


def test_a_gang_costs_more_to_evict_once_it_has_grown():
    cluster = cluster_of(1, 1, 1, 1, 1)
    cluster.adopt(sl.Job("pair", sl.Gang((CORE, 2)), preemptible=True), [0, 1])
    cluster.adopt(sl.Job("one", sl.Gang((CORE, 1)), preemptible=True), [2])
    urgent = sl.Job("urgent", CORE, priority=1)
    assert victims(cluster.plan(urgent, only=[0, 2])) == ["one"]
    cluster.commit(cluster.plan_resize("one", 3))
    assert victims(cluster.plan(urgent, only=[0, 2])) == ["pair"]


def test_a_gang_gives_up_a_claim_whose_nodes_are_no_longer_uniform():
    cluster = cluster_of(1, 1)
    cluster.place(sl.Job("old", CORE, preemptible=True))
    cluster.submit(sl.Job("gang", sl.Gang((CORE, 2), uniform_label="rack"), priority=1))
    cluster.round()
    assert cluster.job("gang").state == "claiming"
    cluster.update_node(1, labels={"rack": "b"})
    cluster.release("old")
    assert (cluster.round().starts, cluster.job("gang").state) == ((), "waiting")


def test_a_job_overruns_from_the_moment_of_its_limit():
    cluster = cluster_of(1)
    cluster.submit(sl.Job("slow", CORE, time_limit=80))
    cluster.submit(sl.Job("next", CORE))
    for now, expected in [(0, 80), (79, 80), (80, 90)]:
        cluster.round(now=now)
        assert round(cluster.why_waiting("next").expected_start) == expected


def test_a_gang_that_starts_on_its_reservation_numbers_its_members():
    cluster = cluster_of(2, 1)
    cluster.submit(sl.Job("first", cpu=2, time_limit=10))
    cluster.submit(sl.Job("gang", sl.Gang(CORE, sl.Request(cpu=2))))
    cluster.round()
    cluster.release("first")
    [start] = cluster.round(now=10).starts
    assert [(it.member, it.node) for it in start.placements] == [(0, 1), (1, 0)]


def test_a_queue_below_its_share_evicts_although_no_queue_is_exactly_at_its_own():
    cluster = cluster_of(4)
    cluster.add_queue("other")
    for name in range(4):
        cluster.submit(sl.Job(name, CORE, preemptible=True))
    cluster.round()
    cluster.submit(sl.Job("new", CORE, queue="other"))
    cluster.round()
    assert cluster.job("new").state == "claiming"


def test_a_replayed_job_that_loses_its_claim_with_a_node_starts_after_the_repair():
    jobs = pd.DataFrame({"submit": [0, 10], "run_time": [100, 5], "cpu": 1, "priority": [0, 1]})
    log = sl.read_log(jobs, nodes=pd.DataFrame({"node": ["box"], "cpu": 1}))
    result = sl.replay(log, preemptible=True, exit_time=30, failures=[("box", 20, 60)])
    assert result.jobs[["start", "lost"]].values.tolist() == [[65, 10], [60, 0]]
    assert result.stints["row"].tolist() == [0, 1, 0]


def test_of_two_gangs_with_as_many_members_the_cheaper_yields():
    cluster = cluster_of(3, 3, 1, 1)
    for name, cpu, nodes in [("dear", 3, [0, 1]), ("cheap", 1, [2, 3])]:
        cluster.adopt(sl.Job(name, sl.Gang((sl.Request(cpu=cpu), 2)), preemptible=True), nodes)
    assert victims(cluster.plan(sl.Job("new", CORE, priority=1))) == ["cheap"]
    cluster.update_resource("cpu", victim_max=1.5)
    assert not cluster.plan(sl.Job("new", CORE, priority=1))


def test_victims_follow_a_change_of_weights():
    cluster = cluster_of(8)
    for queue in "abc":
        cluster.add_queue(queue)
    for name in range(8):
        cluster.place(sl.Job(name, CORE, queue="ab"[name % 2], preemptible=True))
    job = sl.Job("new", CORE, queue="c")
    for a, b, yields in [(1, 2, "a"), (2, 1, "b")]:
        cluster.update_queue("a", weight=a)
        cluster.update_queue("b", weight=b)
        assert ["ab"[name % 2] for name in victims(cluster.plan(job))] == [yields]


def test_a_job_held_back_by_a_reservation_starts_in_the_round_that_ends_it():
    cluster = cluster_of(2, 1, 3, score="first_fit")
    jobs = [(sl.Gang(CORE, sl.Request(cpu=3)), 6), (ELASTIC, 3), (sl.Gang(CORE, ELASTIC), 7)]
    for name, (request, limit) in enumerate([*jobs, (ELASTIC, 5)]):
        cluster.submit(sl.Job(name, request, time_limit=limit))
        cluster.round(now=name)
    assert cluster.why_waiting(3).reason == "reservation"
    cluster.release(0)
    assert [start.job.name for start in cluster.round(now=4).starts] == [2, 3]


def test_a_reservation_leaves_free_what_its_holder_only_prefers():
    cluster = cluster_of(2, 4, 2, score="best_fit")
    for name, (request, limit) in enumerate([(sl.Request(cpu=2), 2), (ELASTIC, 5), (ELASTIC, 7)]):
        cluster.submit(sl.Job(name, request, time_limit=limit))
        cluster.round(now=name)
    cluster.submit(sl.Job("holder", sl.Gang(sl.Request(cpu=3), ELASTIC, CORE), time_limit=7))
    cluster.release(2)
    cluster.round(now=3)
    cluster.submit(sl.Job("later", sl.Gang(ELASTIC, sl.Request(cpu=2)), time_limit=6))
    cluster.release(0)
    assert [start.job.name for start in cluster.round(now=4).starts] == ["later"]
    assert cluster.why_waiting("holder")[:2] == ("first_in_line", 6)
