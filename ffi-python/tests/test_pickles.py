"""Answers can be cached, and sent to another process."""

import copy
import pickle

import pytest

import schedlet as sl


def pickled(value):
    return pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(value))))


def facts(plan):
    return plan.job, plan.nodes, plan.placements, plan.victims, plan.shortened_to, repr(plan)


@pytest.fixture
def cluster():
    cluster = sl.Cluster()
    cluster.add_node("box", cpu=8, devices=[sl.Device("gpu", 0, tags={"model": "a"})])
    cluster.place(sl.Job("old", cpu=4, preemptible=True))
    return cluster


def test_an_unpickled_plan_reads_alike_and_only_a_copy_can_be_committed(cluster):
    plan = cluster.plan(sl.Job("new", cpu=8, gpu=1, priority=1))
    assert plan.victims
    assert (pickled(plan).node, facts(pickled(plan))) == ("box", facts(plan))
    with pytest.raises(sl.StateError, match="pickled"):
        cluster.commit(pickled(plan))
    cluster.commit(copy.deepcopy(copy.copy(plan)))
    assert list(cluster.jobs) == ["new"]


@pytest.mark.parametrize("cpu", [5, 9])
def test_a_refusal_pickles_with_its_explanation(cluster, cpu):
    refusal = cluster.plan(sl.Job("new", cpu=cpu))
    other = pickled(refusal)
    assert not other
    assert repr(other) == repr(refusal)
    for name in ["job", "reason", "never", "causes", "nearest"]:
        assert getattr(other, name) == getattr(refusal, name)


def test_a_round_pickles(cluster):
    cluster.add_window("upgrade", start=100, end=200, nodes="box")
    cluster.submit(sl.Job("short", cpu=1, time_limit=500, time_limit_min=10))
    decided = cluster.round(0)
    other = pickled(decided)
    assert other.starts[0].shortened_to == 100
    assert (facts(other.starts[0]), other[1:]) == (facts(decided.starts[0]), decided[1:])


def test_a_log_pickles():
    log = sl.generate_log(50, nodes=2)
    assert pickled(log).jobs.equals(log.jobs)
    assert repr(pickled(log)) == repr(log)
