"""What fits where: amounts, devices, pools, labels, groups and taints."""

from itertools import permutations

import pytest

import schedlet as sl


def placed(cluster, count, **asks):
    """The plans of as many of so many like jobs as fit."""
    job, first = sl.Job(0, **asks), len(cluster.jobs)
    return list(filter(None, (cluster.place(job.named(first + it)) for it in range(count))))


def fitting(cluster, **asks):
    return [node for node in cluster.nodes if cluster.plan(sl.Job("j", **asks), only=node)]


def test_exact_gpus_all_start_in_every_order():
    sizes = ["8G", "12G", "24G", "48G"]
    for naming in permutations(sizes):
        empty = sl.Cluster()
        empty.add_node("n", devices=[sl.Device("gpu", n, memory=it) for n, it in enumerate(naming)])
        for arrival in permutations(sizes):
            cluster = empty.copy()
            assert all(
                cluster.place(sl.Job(it, devices=sl.Need("gpu", memory=it))) for it in arrival
            )


@pytest.mark.parametrize(("shareable", "count"), [(True, 6), (False, 2)])
def test_gpus_are_shared_by_memory_only_if_shareable(shareable, count):
    cluster = sl.Cluster()
    gpus = [sl.Device("gpu", it, memory=it, shareable=shareable) for it in ("8G", "16G")]
    cluster.add_node("n", devices=gpus)
    assert len(placed(cluster, 9, devices=sl.Need("gpu", share_memory="4G"))) == count


def test_a_pool_refuses_by_name_until_one_is_released():
    cluster = sl.Cluster(pools={"karma": 100})
    for node in range(150):
        cluster.add_node(node, cpu=1)
    assert len(placed(cluster, 100, cpu=1, pools={"karma": 1})) == 100
    last = sl.Job("last", cpu=1, pools={"karma": 1})
    refusal = cluster.place(last)
    assert not refusal
    assert "the pool karma" in str(refusal)
    assert refusal.causes[0] == sl.Cause("pool", "karma", 150)
    cluster.release(7)
    assert cluster.place(last)


def test_a_machine_takes_one_licence_for_all_its_jobs():
    cluster = sl.Cluster(machine_pools={"nuke": 1})
    cluster.add_node("a", cpu=4)
    cluster.add_node("b", cpu=4)
    assert [plan.node for plan in placed(cluster, 8, cpu=1, pools={"nuke": 1})] == ["a"] * 4
    assert cluster.resources["nuke"].free == 0
    for job in range(4):
        assert not cluster.plan(sl.Job("next", cpu=1, pools={"nuke": 1}), only="b")
        cluster.release(job)
    assert cluster.plan(sl.Job("next", cpu=1, pools={"nuke": 1}), only="b")
    cluster.set_pool("nuke", 2)
    assert cluster.resources["nuke"][:2] == ("machine_pool", 2)


def test_a_preferred_amount_is_never_exceeded():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=64)
    [plan] = placed(cluster, 1, cpu=sl.Range(2, preferred=8))
    assert plan.placements[0].amounts == {"cpu": 8}


def test_tokens_limit_only_the_jobs_that_take_them():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=128, token=32)
    assert len(placed(cluster, 40, cpu=1, token=1)) == 32
    assert len(placed(cluster, 4, cpu=32)) == 3


def test_a_core_holds_exactly_twenty_twentieths():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=1)
    assert len(placed(cluster, 21, cpu=0.05)) == 20
    for job in cluster.jobs:
        cluster.release(job)
    assert cluster.node("n").free == {"cpu": 1}


def test_alternatives_use_both_forms():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=34, devices=[sl.Device("gpu", it) for it in range(2)])
    either = sl.Alternatives(sl.Request(cpu=16), (sl.Request(cpu=1, gpu=1), 2.5))
    chosen = [plan.placements[0] for plan in placed(cluster, 9, request=either)]
    assert [(it.alternative, it.speed) for it in chosen] == [(1, 2.5), (1, 2.5), (0, 1), (0, 1)]


def test_a_grant_has_its_devices_tags_and_needs():
    cluster = sl.Cluster()
    strong = sl.Device("gpu", "a", mem="8G", cuda_cc=8.6, tags={"karma_dev": "0/1"})
    cluster.add_node("n", devices=[strong, sl.Device("gpu", "b", memory="24G", cuda_cc=6.1)])
    needs = [sl.Need("gpu", memory="8G"), sl.Need("gpu", cuda_cc=7.5)]
    [plan] = placed(cluster, 1, devices=needs)
    grants = [(it.need, it.name, it.position, dict(it.tags)) for it in plan.placements[0].devices]
    assert grants == [(0, "b", 1, {}), (1, "a", 0, {"karma_dev": "0/1"})]


def test_shares_never_add_up_across_devices():
    cluster = sl.Cluster()
    cluster.add_node("n", devices=[sl.Device("gpu", it, shareable=True) for it in range(2)])
    assert len(placed(cluster, 3, gpu=0.6)) == 2
    assert [it.free_share for it in cluster.node("n").devices] == [0.4, 0.4]
    [plan] = placed(cluster, 2, devices=sl.Need("gpu", share=0.4, among=[1]))
    assert plan.placements[0].devices[0][1:4] == (1, 0, 0.4)


def test_a_device_type_named_like_storage_is_counted_in_devices():
    cluster = sl.Cluster()
    cluster.add_node("n", devices=[sl.Device("disk", it) for it in range(3)])
    assert len(placed(cluster, 3, disk=2)) == 1
    assert cluster.node("n").free == {"disk": 1}


@pytest.mark.parametrize(
    ("test", "nodes"),
    [
        ("a", ["a"]),
        (["a", 7], ["a", "seven"]),
        (sl.Not("a", "b"), ["seven", "none"]),
        (sl.EXISTS, ["a", "b", "seven"]),
        (sl.ABSENT, ["none"]),
        ("elsewhere", []),
    ],
)
def test_selectors(test, nodes):
    cluster = sl.Cluster()
    for name, zone in [("a", "a"), ("b", "b"), ("seven", "7")]:
        cluster.add_node(name, labels={"zone": zone})
    cluster.add_node("none")
    assert fitting(cluster, selector={"zone": test}) == nodes


@pytest.mark.parametrize(
    ("patterns", "nodes"),
    [
        ("render*", [0, 1]),
        ("Render", []),
        ("RENDER_?", [0]),
        (["*'s", "sim"], [1, 2]),
        ("*", [0, 1, 2]),
        ("r*r*_*", [0, 1]),
        ([], [0, 1, 2, 3]),
    ],
)
def test_groups_match_whole_names_in_any_case(patterns, nodes):
    cluster = sl.Cluster()
    for node, groups in enumerate(["Render_A", ["render_bb", "SIM", "sim"], "Ann's", []]):
        cluster.add_node(node, groups=groups)
    assert fitting(cluster, groups=patterns) == nodes


def test_a_waiting_job_goes_to_a_group_that_is_new():
    cluster = sl.Cluster(resources=["cpu"])
    cluster.submit(sl.Job("j", cpu=1, groups="render*"))
    cluster.add_node("other", cpu=1, groups="sim")
    assert not cluster.round(0).starts
    cluster.add_node("late", cpu=1, groups="Render_Z")
    assert [start.node for start in cluster.round(1).starts] == ["late"]


@pytest.mark.parametrize(
    ("tolerations", "nodes"),
    [
        ([], ["plain"]),
        ({"team": "x"}, ["plain", "x"]),
        ("team", ["plain", "x", "y"]),
        (["team", "spot"], ["plain", "x", "y", "both"]),
    ],
)
def test_taints(tolerations, nodes):
    cluster = sl.Cluster()
    for name, taints in [("plain", []), ("x", {"team": "x"}), ("y", [("team", "y")])]:
        cluster.add_node(name, taints=taints)
    cluster.add_node("both", taints=["spot", ("team", "x"), ("team", "y")])
    assert fitting(cluster, tolerations=tolerations) == nodes


def test_workers_cap_a_nodes_jobs():
    cluster = sl.Cluster()
    cluster.add_node("n", cpu=8, jobs_max=2)
    assert len(placed(cluster, 5, cpu=1)) == 2
    cluster.update_node("n", jobs_max=None)
    assert len(placed(cluster, 9, cpu=1)) == 6


@pytest.mark.parametrize(("score", "node"), [("first_fit", 4), ("best-fit", 2), ("spread", 8)])
def test_scores(score, node):
    cluster = sl.Cluster(score=score)
    for cpu in (4, 2, 8):
        cluster.add_node(cpu, cpu=cpu)
    assert cluster.plan(sl.Job("j", cpu=1)).node == node


def test_a_gang_keeps_to_one_value_of_its_label():
    cluster = sl.Cluster()
    for node, rack in enumerate("abbb"):
        cluster.add_node(node, cpu=8, labels={"rack": rack})
    head, worker = sl.Request(cpu=1), sl.Request(cpu=2)
    gang = sl.Gang(head, (worker, 2), uniform_label="rack", one_per_node=True)
    assert sorted(cluster.plan(sl.Job("j", gang)).nodes) == [1, 2, 3]
    refusal = cluster.plan(sl.Job("j", sl.Gang(head, uniform_label="row")))
    assert (refusal.reason, refusal.never) == ("no_node_has_label", True)
