"""What rounds do over days: evictions pay, shares come back, and partitions keep to themselves."""

import numpy as np
import pandas as pd
import pytest

import schedlet as sl

HOUR = 3600


@pytest.mark.parametrize("seed", range(3))
def test_fair_loses_little_work_and_shortens_waits(seed):
    log = sl.generate_log(20000, nodes=64, seed=seed)
    fair = sl.replay(log, "fair")
    peaceful = sl.replay(log, "fair", round_settings=sl.RoundSettings(preempt=False))
    assert 0 < fair.summary["lost_work"] < 0.003
    assert fair.jobs["evictions"].max() <= 15
    assert fair.summary["mean_wait"] < peaceful.summary["mean_wait"]


@pytest.mark.parametrize("age", [1, 72, 144])
@pytest.mark.parametrize("members", [1, 8])
def test_a_share_comes_back_from_a_hog(age, members):
    week, arrival = 168 * HOUR, age * HOUR
    hog = {"submit": 0, "run_time": [week] * (192 // members), "time_limit": week, "user": "hog"}
    runs = np.random.default_rng(1).integers(2 * HOUR, 6 * HOUR, 1536)
    late = {"submit": arrival, "run_time": runs, "time_limit": 8 * HOUR, "user": "late"}
    jobs = pd.concat(
        [pd.DataFrame(hog).assign(members=members), pd.DataFrame(late).assign(members=1)],
        ignore_index=True,
    )
    nodes = pd.DataFrame([{"node": "n", "count": 64, "cpu": 8}])
    replay = sl.replay(sl.read_log(jobs.assign(cpu=8), nodes=nodes), "fair", preemptible=True)
    own, stints = replay.jobs.tail(len(runs)), replay.stints

    def nodes_held(hours):
        time = arrival + hours * HOUR
        return ((own["start"] <= time) & (time < own["end"])).sum()

    assert nodes_held(1) >= 16
    assert nodes_held(6) >= 32
    evicted = stints[stints["ended_by"] == "evicted"]
    assert evicted["row"].is_unique
    assert evicted["members"][evicted["end"] <= arrival + 12 * HOUR].sum() == 32


def partition(name, seed, cpu=16, gpu=4):
    random, count = np.random.default_rng(seed), 1500
    run_time = random.integers(60, 2 * HOUR, count)
    jobs = {
        "job": [f"{name}{it}" for it in range(count)],
        "submit": np.sort(random.integers(0, 60 * HOUR, count)),
        "run_time": run_time,
        "time_limit": run_time * random.integers(1, 4, count),
        "cpu": random.choice([1, 2, 4, 16], count),
        "gpu": random.choice([0, 0, 1, 2], count),
        "members": random.choice([1, 1, 1, 2, 4], count),
        "partition": name,
    }
    nodes = {"node": name, "count": 16, "cpu": cpu, "gpu": gpu, "partitions": name}
    return pd.DataFrame(jobs), pd.DataFrame([nodes])


@pytest.mark.parametrize("depth", [1, 4, None])
@pytest.mark.parametrize(
    ("score", "west_nodes"), [("best_fit", {}), ("learned", {}), ("learned", {"cpu": 40, "gpu": 2})]
)
def test_partitions_replay_as_each_does_alone(depth, score, west_nodes):
    def waits(*partitions):
        jobs, nodes = (pd.concat(it, ignore_index=True) for it in zip(*partitions, strict=True))
        replay = sl.replay(sl.read_log(jobs, nodes=nodes), depth=depth, score=score)
        return replay.jobs.set_index("job")["wait"]

    east, west = partition("east", 1), partition("west", 2, **west_nodes)
    alone = pd.concat([waits(east), waits(west)])
    assert alone.mean() > 60
    assert waits(east, west).to_dict() == alone.to_dict()
