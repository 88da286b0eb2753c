"""A tree, its limits and its usage survive snapshots, pickles and copies."""

import copy
from pathlib import Path

import pytest

import schedlet as sl
from test_snapshots import KEPT, facts, pickled, reloaded

# Saved by the first release that had trees and limits, from `site()`. It must never be replaced.
SECOND = Path(__file__).parent / "samples/version-2.snapshot"


def site():
    settings = sl.RoundSettings(order="multifactor", half_life=3600, period=60, period_offset=5)
    cluster = sl.Cluster(round_settings=settings)
    cluster.add_node("a", cpu=8, memory="32G", devices=[sl.Device("gpu", it) for it in range(2)])
    cluster.add_queue("science", weight=3, guarantee={"cpu": 4}, caps={"gpu": 0}, jobs_max=5)
    cluster.add_queue("ann", parent="science")
    cluster.add_queue("bo", parent="science", shares_parent=True)
    cluster.add_queue("empty", weight=0, is_account=True)
    cluster.add_limit("gone", cpu=1)
    cluster.add_limit("normal", cpu=6, jobs_max=2, time_limit_max=1000)
    cluster.add_limit(7, amount_seconds={"cpu": 5000}, per_job={"memory": "8G"})
    cluster.remove_limit("gone")
    cluster.set_usage("ann", 900)
    for name, queue, cpu in [("first", "bo", 4), ("second", "ann", 2), ("held", "ann", 2)]:
        terms = {"queue": queue, "time_limit": 600, "limits": "normal", "counts_in": 7}
        cluster.submit(sl.Job(name, cpu=cpu, billing=cpu / 2, **terms), now=10)
    cluster.round(10)
    cluster.round(130)
    cluster.release("second")
    return cluster


def policy_facts(cluster):
    priorities = [cluster.priority(name) for name in cluster.jobs]
    return facts(cluster), dict(cluster.tree), cluster.limits, priorities


def future(cluster):
    cluster.add_limit("new", cpu=1)
    cluster.submit(sl.Job("late", cpu=1, time_limit=9, limits="normal", counts_in=7), now=140)
    rounds = [[start.job.name for start in cluster.round(now).starts] for now in [140, 400]]
    return rounds, policy_facts(cluster)


@pytest.mark.parametrize("restart", [reloaded, pickled, copy.copy, copy.deepcopy])
def test_nothing_changes(restart):
    assert policy_facts(restart(site())) == policy_facts(site())
    assert future(restart(site())) == future(site())


def test_the_second_version_loads_whole():
    cluster = sl.Cluster.load(SECOND.read_bytes())
    assert policy_facts(cluster) == policy_facts(site())
    assert [start.job.name for start in cluster.round().starts] == ["held"]


def test_the_first_version_gets_the_usual_passes():
    expected = sl.RoundSettings(half_life=1000, depth=2)
    assert sl.Cluster.load(KEPT.read_bytes()).round_settings == expected


def test_limits_from_another_host_are_named_by_their_keys():
    foreign = sl.Cluster.load(site()._save(lambda names: b""), resources=site().resources)
    assert [it for (it,) in foreign.limits.values()] == [
        it for bounds in site().limits.values() for it in bounds
    ]
    job = foreign.job(foreign.jobs[0]).job
    assert (job.limits, job.counts_in, job.billing) == ((2, 3, 4), (5, 6), 2)
    assert len(reloaded(foreign).round().starts) == 1
