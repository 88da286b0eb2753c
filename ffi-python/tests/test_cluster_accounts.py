"""Counts and costs follow every change to nodes, queues and devices."""

import pytest

import schedlet as sl


def test_a_refusal_counts_the_nodes_of_every_block_and_names_the_nearest():
    cluster = sl.Cluster()
    for node in range(200):
        cluster.add_node(node, cpu=7 if node == 150 else 2, memory="9G" if node % 2 else "1G")
    text = str(cluster.plan(sl.Job("job", cpu=8, memory="2G")))
    assert "200 of 200 nodes lack 8 cpu; 100 of 200 nodes lack 2G memory" in text
    assert str(cluster.plan(sl.Job("job", cpu=8))).endswith("the nearest, 150, is 1 short of cpu")


def test_an_adopted_job_holds_the_devices_that_it_names():
    cluster = sl.Cluster()
    cluster.add_node("n", devices=[sl.Device("gpu", name) for name in "abcd"])
    cluster.adopt(sl.Job("old", devices=[sl.Need("gpu", sl.Range(1, 4))]), sl.Seat("n", ["b", "d"]))
    assert [it.name for it in cluster.job("old").placements[0].devices] == ["b", "d"]


def test_a_share_of_a_device_that_is_not_shareable_takes_all_of_it():
    cluster = sl.Cluster()
    cluster.add_node("n", devices=[sl.Device("gpu", "a")])
    [grant] = cluster.place(sl.Job("job", gpu=0.25)).placements[0].devices
    assert (grant.share, cluster.resources["gpu"].held) == (1, 1)


def test_costs_and_shares_follow_the_nodes_and_the_weights():
    cluster = sl.Cluster()
    for node in "mn":
        cluster.add_node(node, cpu=4)
    for queue in "ab":
        cluster.add_queue(queue)
        cluster.place(sl.Job(queue, cpu=1, queue=queue))
        cluster.submit(sl.Job(f"more of {queue}", cpu=64, queue=queue))
    assert cluster.standing("a")[1:3] == (1 / 8, 0.5)
    cluster.update_node("m", cpu=12)
    assert (cluster.standing("a").cost, cluster.resources["cpu"].capacity) == (1 / 16, 16)
    cluster.drain("m")
    assert cluster.standing("a").cost == 1 / 4
    cluster.drain("m", False)
    cluster.update_queue("a", weight=3)
    assert (cluster.standing("a").share, cluster.standing("b").share) == (0.75, 0.25)


def test_a_queue_can_go_once_its_last_job_has():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=4)
    cluster.add_queue("a")
    cluster.place(sl.Job("job", cpu=1, queue="a"))
    with pytest.raises(sl.StateError):
        cluster.remove_queue("a")
    cluster.release("job")
    cluster.remove_queue("a")
    assert cluster.queues == ("default",)


def test_a_cap_holds_back_only_the_jobs_that_ask_for_what_it_caps():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=8, memory="8G")
    cluster.add_queue("a", caps={"cpu": 2})
    for name, amounts in enumerate([{"cpu": 2}, {"cpu": 1}, {"memory": "1G"}]):
        cluster.submit(sl.Job(name, queue="a", **amounts))
    assert [start.job.name for start in cluster.round().starts] == [0, 2]


def test_best_fit_counts_what_is_left_after_a_preferred_amount():
    cluster = sl.Cluster(score="best_fit")
    cluster.add_node("small", cpu=4, memory="2G")
    cluster.add_node("large", cpu=16, memory="1G")
    assert cluster.plan(sl.Job("job", cpu=1)).node == "small"
    assert cluster.plan(sl.Job("job", cpu=sl.Range(1, 16))).node == "large"
