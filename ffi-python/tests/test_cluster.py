"""The cluster as a Python object: names, errors, growth, copies, read-back and display."""

import copy
import pickle
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import schedlet as sl
from schedlet.readers import read_worker


@pytest.fixture
def cluster():
    cluster = sl.Cluster(pools={"karma": 2}, score="first_fit")
    gpus = [sl.Device("gpu", f"gpu{it}", memory="8G", cuda_cc=8.6) for it in range(2)]
    cluster.add_node("a", cpu=4, memory="16G", devices=gpus, labels={"zone": "x"})
    cluster.add_node("b", cpu=8, memory="16Gi")
    cluster.place(sl.Job("first", cpu=1))
    return cluster


def state(cluster):
    parts = [(cluster.node, cluster.nodes), (cluster.job, cluster.jobs)]
    parts.append((cluster.standing, cluster.queues))
    read = [[read(name) for name in names] for read, names in parts]
    return read, cluster.resources, cluster.rules, cluster.round_settings, cluster.now


GPU = sl.Device("tpu", 0, flops=1)
MISTAKES = {
    "Did you mean 'memory'": lambda it: it.place(sl.Job("j", memroy="1G")),
    "Did you mean 'cuda_cc'": lambda it: it.place(sl.Job("j", devices=sl.Need("gpu", cuda=8))),
    "Did you mean 'gpu'": lambda it: it.submit(sl.Job("j", devices=sl.Need("gpus"))),
    "Did you mean 'karma'": lambda it: it.place(sl.Job("j", pools={"Karma": 1})),
    "Did you mean 'default'": lambda it: it.place(sl.Job("j", queue="defualt")),
    "Did you mean 'gpu0'": lambda it: it.adopt(sl.Job("j", gpu=1), sl.Seat("a", ["GPU0"])),
    "no node 'c'": lambda it: it.place(sl.Job("j"), only=["a", "c"]),
    "no job 'j'": lambda it: it.release("j"),
    "job 'first' is already": lambda it: it.place(sl.Job("first")),
    "node 'a' is already": lambda it: it.add_node("a", disk="1T"),
    "queue 'default' is already": lambda it: it.add_queue("default", weight=2),
    "lists the tpu '0' twice": lambda it: it.add_node("c", disk="1T", devices=[GPU, GPU]),
    "is a device type": lambda it: it.add_node("c", disk="1T", gpu=1),
    "is an amount on nodes": lambda it: it.place(sl.Job("j", pools={"cpu": 1})),
    "is a pool counted per job": lambda it: it.set_pool("karma", 1, per_machine=True),
    "whole machines": lambda it: it.set_pool("nuke", 1.5, per_machine=True),
    "is negative": lambda it: it.update_node("a", cpu=2, memory=-1),
    "one too many": lambda it: it.add_device_type("gpu", list("abcdefg")),
    "a share of one": lambda it: it.place(sl.Job("j", gpu=1.5)),
    "jobs_max must be": lambda it: it.add_node("c", jobs_max=0),
    "weight must be": lambda it: it.add_queue("q", weight=5e6),
    "now must be": lambda it: it.place(sl.Job("j"), now=float("nan")),
    "a name is a text": lambda it: it.add_node(1.5, disk="1T"),
    "only a plan": lambda it: it.commit(it.plan(sl.Job("j", cpu=99))),
    "another cluster": lambda it: it.commit(it.copy().plan(sl.Job("j"))),
    "one of .*first_fit": lambda it: setattr(it, "score", "worst"),
    "ranking must be": lambda it: setattr(it, "rules", sl.Rules(spare=False, ranking="any")),
    "seats do not match": lambda it: it.adopt(sl.Job("j", cpu=1), ["a", "b"]),
    "can change size": lambda it: it.resize("first", 2),
    "the running job .first.: the job is not in a state": lambda it: it.confirm_exit("first"),
    "job 0 is listed twice": lambda it: it.place_many([0, 1, 0], cpu=[1, 1, 1]),
    "has the shape": lambda it: it.place_many([0, 1], cpu=[1, 1, 1]),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_names_its_cause_and_changes_nothing(cluster, cause):
    before = state(cluster)
    with pytest.raises(sl.SchedletError, match=cause):
        MISTAKES[cause](cluster)
    assert state(cluster) == before


@pytest.mark.parametrize(
    "make",
    [
        lambda: sl.Job("j", cpu="4G"),
        lambda: sl.Job("j", sl.Request(), cpu=1),
        lambda: sl.Job("j", "request"),
        lambda: sl.Job("j", priority=2**31),
        lambda: sl.Job("j", time_limit=0),
        lambda: sl.Job("j", members=0),
        lambda: sl.Job("j", devices=[GPU]),
        lambda: sl.Job("j", selector={"zone": []}),
        lambda: sl.Job("j", cpu=1, amounts={"cpu": 2}),
        lambda: sl.Need("gpu", share=0),
        lambda: sl.Need("gpu", 0.5),
        lambda: sl.Need("gpu", share=0.5, share_memory="1G"),
        lambda: sl.Alternatives(),
        lambda: sl.Alternatives((sl.Request(), 0)),
        lambda: sl.Gang(sl.Gang(sl.Request())),
    ],
)
def test_a_bad_description_is_refused_when_it_is_made(make):
    with pytest.raises(sl.InputError):
        make()


def test_declared_names_catch_a_misspelling_on_a_node():
    cluster = sl.Cluster(resources=["cpu", "memory"], device_types={"gpu": ["memory"]})
    with pytest.raises(sl.InputError, match="Did you mean 'memory'"):
        cluster.add_node("n", memroy="1G")
    with pytest.raises(sl.InputError, match="Did you mean 'memory'"):
        cluster.add_node("n", devices=sl.Device("gpu", 0, memroy="1G"))
    assert str(cluster.plan(sl.Job("j", gpu=1))) == "never: the cluster has no nodes"


def test_descriptions_print_and_pickle_as_they_were_made():
    need = sl.Need("gpu", sl.Range(1, preferred=2), share=0.5, floors={"a b": 1}, memory="1G")
    request = sl.Request(
        amounts={"x.y/z": 1}, devices=need, selector={"a": sl.Not(1), "b": sl.EXISTS}, groups="g*"
    )
    gang = sl.Gang((sl.Alternatives((request, 2)), 3), sl.Request(), one_per_node=True)
    job = sl.Job("j", gang, queue=0, priority=-1, time_limit=1.5)
    for value in [job, sl.Device("gpu", "a", memory="1G", tags={"k": "v"}, shareable=True)]:
        assert eval(repr(value), dict(vars(sl))) == pickle.loads(pickle.dumps(value)) == value
    assert {sl.Request(cpu="500m", memory="1G")} == {sl.Request(memory=10**9, cpu=0.5)}
    with pytest.raises(AttributeError):
        request.groups = ()


def test_a_stale_plan_is_refused(cluster):
    plans = [cluster.plan(sl.Job(it, cpu=8)) for it in range(2)]
    cluster.commit(plans[0])
    with pytest.raises(sl.StalePlanError):
        cluster.commit(plans[1])
    assert cluster.jobs == ("first", 0)


def test_a_plan_outlasts_growth_and_sweeps(cluster):
    plan = cluster.plan(sl.Job("kept", cpu=1, gpu=1, selector={"zone": "x"}))
    for it in range(3000):
        cluster.plan(sl.Job("j", memory=it, selector={"zone": it}))
    for it in range(100):
        cluster.add_node(it, amounts={f"r{it % 9}": 1})
    cluster.commit(plan)
    assert cluster.job("kept").placements == plan.placements


def test_a_refusal_keeps_the_numbers_that_it_was_given_with(cluster):
    job = sl.Job("j", cpu=4, memory="1G", selector={"zone": "x"})
    expected = str(cluster.plan(job))
    assert expected.startswith("not now: ")
    for change in [
        lambda it: it.release("first"),
        lambda it: it.place(sl.Job("more", cpu=1)),
        lambda it: it.commit(it.plan(sl.Job("more", cpu=1))),
        lambda it: it.place_many(["more"], cpu=1),
        lambda it: it.remove_node("a"),
        lambda it: it.update_node("a", cpu=5),
        lambda it: it.drain("b"),
    ]:
        refusal = (changed := cluster.copy()).plan(job)
        change(changed)
        assert str(refusal) == expected


def test_storage_grows_in_every_direction():
    cluster = sl.Cluster()
    attributes = dict.fromkeys("abcdefg", 1)
    for it in range(70):
        cluster.add_queue(it)
        cluster.add_node(
            it,
            amounts={f"r{it}": 1, "cpu": 100},
            devices=[sl.Device("gpu", n, attributes=attributes) for n in range(min(it, 64))],
            labels={f"label{it}": it},
            taints=[f"t{n}" for n in range(it % 9)],
        )
    everywhere = {"tolerations": [f"t{it}" for it in range(200)]}
    assert cluster.place(sl.Job("wide", r69=1, devices=sl.Need("gpu", 64, g=1), **everywhere))
    assert len(cluster.place(sl.Job("gang", cpu=1, members=4096, **everywhere)).nodes) == 4096
    for it in range(2904):
        cluster.submit(sl.Job(it, cpu=1, queue=it % 70, preemptible=True, **everywhere))
    assert len(cluster.round(0).starts) == 2904
    cluster.release("gang")
    urgent = cluster.place(sl.Job("urgent", cpu=100, members=70, priority=1, **everywhere))
    assert len(urgent.victims) == 2904


def test_storage_stops_growing_when_the_load_does():
    cluster, sizes = sl.Cluster(), []
    for it in range(6000):
        names = {"labels": {f"key{it}": it}, "groups": f"g{it}x", "taints": f"t{it}"}
        cluster.add_node(it, memory="1T", devices=sl.Device("gpu", it), **names)
        cluster.add_queue(it)
        asks = {"selector": {f"key{it}": it}, "groups": f"g{it}x*", "tolerations": f"t{it}"}
        assert cluster.place(sl.Job(it, memory=it, queue=it, **asks)).node == it
        if it >= 3:
            assert [lost.name for lost in cluster.remove_node(it - 3)] == [it - 3]
            cluster.remove_queue(it - 3)
        sizes.append(cluster._sizes()[0])
    assert sizes[-1] == sizes[4000]


@pytest.mark.parametrize("duplicate", [sl.Cluster.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_a_cluster_of_its_own(cluster, duplicate):
    before, other = state(cluster), duplicate(cluster)
    assert state(other) == before
    other.add_node("c", disk="1T")
    other.update_queue("default", weight=2)
    other.release("first")
    assert other.place(sl.Job("j", disk="1G"))
    cluster.update_queue("default")
    assert state(cluster) == before


def test_only_now_moves_the_clock(cluster):
    before = cluster.now
    cluster.adopt(sl.Job("old", cpu=1), "a", started=before + 1e6)
    assert (cluster.now, cluster.job("old").started) == (before, before + 1e6)


def test_jobs_keep_what_an_update_takes_away(cluster):
    [gpu0, gpu1] = [it.device for it in cluster.node("a").devices]
    cluster.adopt(sl.Job("old", cpu=2, gpu=1), sl.Seat("a", ["gpu1"]), started=5)
    cluster.update_node("a", cpu=1, devices=[gpu0])
    assert cluster.node("a").free == {"cpu": -2, "memory": 16e9, "gpu": 1}
    assert cluster.node("a").labels == {"zone": "x"}
    status = cluster.job("old")
    assert (status.started, status.placements[0].devices[0].device) == (5, gpu1)
    cluster.update_node("a", devices=[gpu1, gpu0])
    assert [it.free_share for it in cluster.node("a").devices] == [0, 1]


def test_a_drained_node_keeps_its_jobs_and_takes_no_more(cluster):
    cluster.drain("a")
    assert (cluster.node("a").jobs, cluster.plan(sl.Job("j", cpu=1)).node) == (("first",), "b")
    cluster.drain("a", False)
    assert cluster.plan(sl.Job("j", cpu=1)).node == "a"


def test_the_nodes_to_use_can_be_worked_out_from_the_cluster(cluster):
    idle = (name for name in cluster.nodes if not cluster.node(name).jobs)
    assert cluster.plan(sl.Job("j", cpu=1), only=idle).node == "b"
    assert not cluster.plan(sl.Job("j", cpu=1), only=[])


def test_a_worker_file_becomes_a_node(tmp_path):
    text = '[resources]\ncpu_count=7.5\ncpu_mem="32G"\n[devices.gpu.g.resources]\ncuda_cc=8.6\n'
    (tmp_path / "box.toml").write_text(text)
    cluster = sl.Cluster()
    cluster.add_worker(read_worker(tmp_path / "box.toml"), jobs_max=2)
    assert cluster.node("box").capacity == {"cpu": 7.5, "memory": 32e9, "gpu": 1}
    assert cluster.plan(sl.Job("j", devices=sl.Need("gpu", cuda_cc=8.6)))


def test_a_score_gets_arrays_and_the_lowest_wins(cluster):
    seen = []

    def most_free(nodes):
        seen.append((nodes.job.name, nodes.amounts, nodes.nodes, nodes.free["cpu"].tolist()))
        return -nodes.free["cpu"] / nodes.capacity["cpu"]

    assert cluster.plan(sl.Job("j", cpu=0.5), score=most_free).node == "b"
    assert seen == [("j", {"cpu": 0.5}, ["a", "b"], [3, 8])]
    for scores, node in [([-np.inf, -1], "a"), ([1e-300, 0], "b"), ([0.0, -0.0], "a")]:
        assert cluster.plan(sl.Job("j"), score=lambda _, it=scores: it).node == node


@pytest.mark.parametrize(
    ("score", "error"),
    [
        (lambda cluster: 1 / 0, ZeroDivisionError),
        (lambda cluster: cluster.release("first"), sl.StateError),
        (lambda cluster: cluster.nodes, sl.StateError),
        (lambda cluster: [1], sl.InputError),
        (lambda cluster: None, sl.InputError),
        (lambda cluster: [1, np.nan], sl.InputError),
    ],
)
def test_a_failing_score_reaches_the_caller(cluster, score, error):
    before = state(cluster)
    with pytest.raises(error):
        cluster.place(sl.Job("j", cpu=1), score=lambda _: score(cluster))
    assert state(cluster) == before


def test_placing_many_is_placing_each(cluster):
    draw = random.Random(1)
    cpu, gpu = [[draw.choice(its) for _ in range(60)] for its in ([0.1, 0.25, 2], [0, 0, 1])]
    each = cluster.copy()
    plans = [each.place(sl.Job(it, cpu=cpu[it], gpu=gpu[it])) for it in range(60)]
    placed = cluster.place_many(np.arange(60), cpu=np.array(cpu, np.float32), gpu=gpu)
    assert placed.placed.tolist() == list(map(bool, plans))
    assert [placed.nodes[it] for it in placed.node] == [it.node for it in plans if it]
    assert sorted(placed.devices[placed.devices > 0]) == [1, 2]
    assert state(cluster) == state(each)


def test_placing_many_lets_threads_run_and_stops_at_ctrl_c():
    cluster = sl.Cluster()
    for node in range(2000):
        cluster.add_node(node, cpu=1000)

    def interrupt_once_busy():
        while not finished.is_set():
            try:
                cluster.now  # noqa: B018
            except sl.StateError:
                return signal.raise_signal(signal.SIGINT)

    finished, watcher = threading.Event(), threading.Thread(target=interrupt_once_busy)
    watcher.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            cluster.place_many(range(500_000), cpu=1)
    finally:
        finished.set()
        watcher.join()
    assert (cluster.jobs, cluster.resources["cpu"].held) == ((), 0)


def test_markup_in_names_stays_text():
    cluster, tag = sl.Cluster(), "<script>"
    cluster.add_queue(tag)
    cluster.add_node(tag, amounts={tag: 1}, labels={tag: tag}, devices=sl.Device("gpu", tag))
    cluster.place(sl.Job(f"{tag}0", amounts={tag: 1}, preemptible=True))
    job = sl.Job(tag, amounts={tag: 1}, gpu=1, priority=1)
    for value in [cluster, cluster.plan(job), cluster.plan(job, evict=False)]:
        assert tag in repr(value)
        assert "&lt;script&gt;" in value._repr_html_()
        assert tag not in value._repr_html_()


def test_importing_and_placing_load_no_large_library():
    code = (
        "import schedlet as sl, sys; c = sl.Cluster(); c.add_node(0, cpu=1);"
        "print(c.place(sl.Job(0, cpu=1)), {'numpy', 'pandas'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "0 on 0 with cpu 1 set()\n"
