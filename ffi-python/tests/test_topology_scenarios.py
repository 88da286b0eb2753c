"""Situations that users of other schedulers reported as bugs."""

import io
import random
from collections import Counter

import schedlet as sl
from schedlet.topology import read_hwloc


def racks(**sizes):
    """Node "a0" is the first of rack "a"."""
    cluster = sl.Cluster(levels=["rack"])
    for rack, size in sizes.items():
        for index in range(size):
            cluster.add_node(f"{rack}{index}", cpu=1, labels={"rack": rack})
    return cluster


def members_by_rack(nodes):
    return Counter(node[0] for node in nodes)


def fill(cluster, nodes):
    for node in nodes:
        cluster.adopt(sl.Job(f"on {node}", cpu=1, preemptible=True), node)


def test_an_urgent_pair_does_not_simply_take_its_victims_nodes():
    cluster = racks(a=2, b=2)
    cluster.adopt(sl.Job("across", cpu=1, members=2, preemptible=True), ["a0", "b0"])
    plan = cluster.plan(sl.Job("pair", cpu=1, members=2, required="rack", priority=1))
    assert [*members_by_rack(plan.nodes).values()] == [2]
    assert {victim.name for victim in plan.victims} == {"across"}


def test_a_gang_evicts_in_the_only_rack_that_is_large_enough():
    cluster = racks(a=10, b=17, c=10)
    fill(cluster, [f"b{index}" for index in range(17)])
    plan = cluster.plan(sl.Job("gang", cpu=1, members=11, required="rack", priority=1))
    assert members_by_rack(plan.nodes) == {"b": 11}
    assert sorted(victim.node for victim in plan.victims) == sorted(plan.nodes)


def test_a_gang_keeps_its_rack_while_its_victims_exit():
    cluster = racks(a=4, b=4)
    fill(cluster, ["a0", "a1", "a2", "a3", "b0", "b1"])
    cluster.submit(sl.Job("gang", cpu=1, members=4, required="rack", priority=1))
    own = cluster.round(0).victims
    assert sorted(victim.node for victim in own) == ["b0", "b1"]

    cluster.submit(sl.Job("other", cpu=1, members=3, selector={"rack": "a"}, priority=1))
    others = cluster.round(1).victims
    assert [victim.displacer for victim in others] == ["other"] * 3
    for victim in others:
        cluster.release(victim.job)
    decided = cluster.round(2)
    assert ([it.job.name for it in decided.starts], decided.victims) == (["other"], ())

    for victim in own:
        cluster.release(victim.job)
    decided = cluster.round(3)
    assert [members_by_rack(it.nodes) for it in decided.starts] == [{"b": 4}]
    assert decided.victims == ()


def test_small_jobs_fill_one_rack_whatever_the_order_of_the_nodes():
    cluster = sl.Cluster(levels=["rack"], score="best_fit")
    gpus = [sl.Device("gpu", index) for index in range(4)]
    for node in random.Random(1).sample(range(72), 72):
        cluster.add_node(node, devices=gpus, labels={"rack": node // 18})
    used = [cluster.place(sl.Job(index, gpu=1)).node // 18 for index in range(73)]
    assert sorted(Counter(used[:72]).values()) == [72]
    assert used[72] != used[0]


def test_segments_hold_after_the_labels_are_set_again():
    cluster = racks(a=17, b=17, c=17)
    job = sl.Job("gang", cpu=1, members=36, segment=("rack", 12))
    assert members_by_rack(cluster.plan(job).nodes) == {"a": 12, "b": 12, "c": 12}
    for node in cluster.nodes:
        cluster.update_node(node, labels={"rack": node[0]})
    cluster.set_levels(["rack"])
    assert members_by_rack(cluster.plan(job).nodes) == {"a": 12, "b": 12, "c": 12}


def test_jobs_with_one_gpu_leave_linked_pairs_whole():
    cluster = sl.Cluster()
    cluster.add_node("n", devices=[sl.Device("gpu", index, link=index % 4) for index in range(8)])
    plans = [cluster.place(sl.Job(index, gpu=1, align="prefer")) for index in range(4)]
    links = Counter(plan.placements[0].devices[0].device.link for plan in plans)
    assert [*links.values()] == [2, 2]


def test_a_strict_job_may_want_more_memory_than_one_zone_has():
    cluster = sl.Cluster()
    cluster.add_node("n", zones=[sl.Zone(cores=it, memory="32G") for it in ("0-3", "4-7")])
    (placement,) = cluster.plan(sl.Job("job", cpu=1, memory="48G", align="strict")).placements
    assert placement.zones == {0: {"cpu": 1, "memory": 32e9}, 1: {"memory": 16e9}}


def test_numa_nodes_without_cores_are_no_zones():
    """hwloc gives the memory of a GPU either no CPUs, or those of the socket beside it."""
    cpusets = ["0x3", "0xc", *["0x3", "0xc", "0x0", "0x0"] * 8]
    nodes = [
        f'<object type="NUMANode" os_index="{index}" cpuset="{cpus}" local_memory="{1 + index}"/>'
        for index, cpus in enumerate(cpusets)
    ]
    cpus = [f'<object type="PU" os_index="{index}"/>' for index in range(4)]
    text = f'<topology><object type="Machine">{"".join(nodes[::-1] + cpus)}</object></topology>'
    machine = read_hwloc(io.StringIO(text))
    assert machine.numa_nodes == 34
    assert machine.keywords()["zones"] == [
        sl.Zone(cores=[0, 1], memory=1),
        sl.Zone(cores=[2, 3], memory=2),
    ]
