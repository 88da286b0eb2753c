"""Replays that are stepped from Python, and the decisions between their steps."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import schedlet as sl
from schedlet.replays.stage import Watch
from test_replay import BLOCKED, log_of

TWO = {"node": ["a", "b"], "cpu": [4, 4]}
UPSETS = {
    "exit_time": 30,
    "members_min": 1,
    "failures": [sl.Failure("gpu-1", 20_000, 50_000)],
    "windows": [sl.Window("repair", start=60_000, end=70_000, nodes=["gpu-2"])],
}


@pytest.fixture(scope="module")
def generated():
    return sl.generate_log(600, 8, load=1.3)


def begun(rows=BLOCKED, *scenario, nodes=None, **settings):
    steps = sl.SteppedReplay(log_of(rows, nodes), *scenario, **settings)
    assert steps.step()
    return steps


def starts(steps):
    return steps.finish().jobs["start"].tolist()


def assert_same(ours, theirs):
    assert ours.jobs.equals(theirs.jobs) and ours.stints.equals(theirs.stints)
    assert ours.summary == theirs.summary


def look_at_everything(steps):
    return steps.waiting, steps.running, steps.finished, steps.free, steps.now


@pytest.mark.parametrize("policy", ["easy", "fcfs", "fair", "smallest", "multifactor"])
@pytest.mark.parametrize("settings", [{}, UPSETS | {"depth": 3}], ids=["calm", "upset"])
def test_without_decisions_it_is_the_plain_replay(generated, policy, settings):
    plain, random = sl.replay(generated, policy, **settings), np.random.default_rng(1)
    by_events, by_time = (sl.SteppedReplay(generated, policy, **settings) for _ in range(2))
    while by_events.step():
        look_at_everything(by_events)
    while by_time.step(by_time.now + random.integers(1, 3000)):
        assert len(by_time.nodes) == 8 and len(by_time.queues) == 5
    assert_same(by_events.finish(), plain)
    assert_same(by_time.finish(), plain)


def test_a_step_stops_after_the_events_and_before_their_round():
    steps = begun()
    assert (steps.now, steps.waiting["row"].tolist(), steps.free) == (1000, [0, 1, 2], {"cpu": 4})
    assert steps.step(until=1005)
    assert steps.waiting.to_frame()[["row", "wait", "cpu"]].values.tolist() == [[1, 5, 4]]
    assert steps.running["start"].tolist() == [1000, 1000]
    assert steps.nodes.loc["box"].tolist() == [False, 2, 0]
    assert steps.queues.loc["default", "cost"] == 1
    assert repr(steps).endswith("at 1005: 1 waiting, 2 running, 0 of 3 finished")
    assert steps.step() and steps.now == 1020
    assert steps.finished.to_frame()[["row", "end", "run_time"]].values.tolist() == [[2, 1020, 20]]
    assert steps.step(until=1100) and len(steps.running) == 0 and len(steps.waiting) == 1
    assert steps.step() and steps.now == 1110
    assert not steps.step() and not steps.step(until=5000)


def test_the_future_is_hidden():
    steps = begun()
    assert "run_time" not in steps.waiting.to_frame()
    with pytest.raises(sl.InputError, match="No scheduler could know"):
        steps.waiting["run_time"]
    with pytest.raises(sl.InputError, match="Did you mean 'time_limit'"):
        steps.waiting["timelimit"]


def test_reordered_jobs_go_before_later_arrivals():
    steps = begun([(0, 10, 4), (0, 10, 4), (0, 10, 4), (5, 10, 4)])
    steps.reorder([3.5, np.inf, -1])
    assert starts(steps) == [10, 20, 0, 30]


def test_a_rank_and_a_priority_can_be_set():
    steps = begun([(0, 10, 4)] * 3, preemptible=True)
    steps.set_rank(2, -1)
    steps.step(until=4)
    steps.set_priority(steps.waiting[-1], 1)
    result = steps.finish()
    assert result.jobs[["start", "evictions"]].values.tolist() == [[24, 0], [4, 0], [14, 1]]


@pytest.mark.parametrize("policy", ["easy", "multifactor"])
def test_time_passes_for_held_jobs_and_finishing_lets_them_go(policy):
    steps = begun([(0, 10, 4), (0, 10, 4)], policy)
    steps.hold(steps.waiting)
    assert steps.step(until=500)
    steps.hold(1, False)
    while steps.step():
        assert steps.now < 10_000
    assert steps.waiting["held"].tolist() == [True] and steps.step(until=20_000)
    assert starts(steps) == [20_000, 500]


def test_a_job_starts_where_it_is_told_and_is_requeued_like_any_other():
    steps = begun([(0, 100, 3), (0, 100, 3)], nodes=TWO, failures=[("b", 40, 50)])
    assert steps.start(0, only="b")
    assert not steps.start(1, only=["b"])
    jobs = steps.finish().jobs[["start", "node", "starts", "lost"]]
    assert jobs.values.tolist() == [[50, "b", 2, 40], [0, "a", 1, 0]]


@pytest.mark.parametrize(("exit_time", "expected"), [(0, [30, 20]), (5, [35, 25])])
def test_an_evicted_job_exits_and_waits_again(exit_time, expected):
    steps = begun([(0, 100, 4), (0, 10, 4)], exit_time=exit_time)
    steps.step(until=20)
    steps.evict(steps.running)
    steps.set_rank(0, 1)
    assert steps.free == {"cpu": 0 if exit_time else 4}
    assert starts(steps) == expected
    assert steps.finish().stints["ended_by"].tolist() == ["evicted", "finished", "finished"]


def test_nodes_can_be_drained_failed_and_opened_again():
    steps = begun([(0, 100, 4), (0, 100, 4)], nodes=TWO)
    steps.drain("a")
    assert steps.free == {"cpu": 4}
    steps.step(until=30)
    steps.fail("b")
    assert steps.step(until=500) and len(steps.waiting) == 2
    steps.drain(["a", "b"], False)
    assert steps.finish().jobs[["start", "lost"]].values.tolist() == [[500, 30], [500, 0]]


def test_a_decision_before_the_first_step_skips_no_stop():
    steps = sl.SteppedReplay(log_of([(0, 10, 4)] * 2, TWO))
    steps.drain("a")
    assert steps.step() and len(steps.waiting) == 2
    steps.hold([job for job in steps.waiting if job["row"] == 0])
    steps.step(until=5)
    assert starts(steps) == [10, 0]


def test_a_job_that_never_fits_keeps_no_loop_going():
    steps = begun([(0, 10, 9), (0, 10, 1)], nodes=TWO)
    steps.drain("a")
    assert not steps.step(until=100)


def meddle(steps, random):
    waiting, running, node = steps.waiting, steps.running, f"gpu-{random.integers(1, 9)}"
    match random.integers(12):
        case 0:
            steps.reorder(random.random(len(waiting)))
        case 1:
            steps.hold(waiting, random.random(len(waiting)) < 0.3)
        case 2 if len(waiting):
            try:
                steps.start(waiting[-1], only=None if random.integers(2) else node)
            except sl.StateError as error:
                assert "waits for victims" in str(error)
        case 3:
            steps.evict(running[random.random(len(running)) < 0.03])
        case 4:
            steps.set_priority(running, random.integers(2, size=len(running)))
        case 5 if random.integers(10) == 0:
            steps.fail(node)
        case 6:
            steps.drain(node, random.integers(5) == 0)


def meddled(log, policy, seed, count=600):
    steps, random = sl.SteppedReplay(log, policy, **UPSETS), np.random.default_rng(seed)
    for _ in range(count):
        steps.step(None if random.integers(2) else steps.now + random.integers(1, 200))
        for _ in range(random.integers(3)):
            meddle(steps, random)
    steps.drain(steps.nodes.index, False)
    return steps


@pytest.mark.parametrize(("policy", "seed"), [("easy", 0), ("fair", 1), ("fcfs", 2), ("fair", 3)])
def test_random_decisions_lose_no_job_and_are_repeated_for_plots(generated, policy, seed):
    result = meddled(generated, policy, seed).finish()
    assert result.summary["finished"] == 600
    assert not result.jobs.equals(sl.replay(generated, policy, **UPSETS).jobs)
    stints = result.stints
    held = generated.jobs["gpu"].to_numpy()[stints["row"]] * stints["members"].to_numpy()
    changes = pd.concat([pd.Series(held, stints["start"]), pd.Series(-held, stints["end"])])
    assert changes.groupby(level=0).sum().cumsum().max() <= 64
    again = pickle.loads(pickle.dumps(result))._run_again(Watch(), 10**9)
    assert np.array_equal(again["stints"], result._answer["stints"])


def test_plots_and_reasons_follow_the_decisions(generated):
    steps = begun([(0, 10, 4), (0, 10, 4)])
    steps.hold(0)
    steps.step(until=50)
    result = steps.finish()
    assert result.why_waiting(0, at=30).reason == "held"
    seen = result._run_again(Watch([5, 30, 55], nodes=["box"]), 60)
    assert (seen["crowds"].tolist(), seen["occupants"].tolist()) == ([1, 0, 1], [1, 0])
    result = meddled(generated, "easy", 4, count=100).finish()
    assert result.plot_schedule().axes and result.plot_shares().axes


def test_a_copy_goes_on_by_itself(generated):
    steps = meddled(generated, "fair", 5, count=150)
    steps.step(until=steps.now + 1)
    twin, loaded, other = steps.copy(), pickle.loads(pickle.dumps(steps)), steps.copy()
    assert twin.now == steps.now and twin.running.to_frame().equals(steps.running.to_frame())
    other.evict(other.running)
    assert other.finish().summary != steps.finish().summary
    assert_same(twin.finish(), steps.finish())
    assert_same(loaded.finish(), steps.finish())


def test_rows_are_places_in_the_result_and_components_go_together():
    log = log_of([(0, 10, 2), (0, 10, 2), (5, 10, 4), (3, 10, 4)], job=["9+0", "9+1", "8", "7"])
    steps = sl.SteppedReplay(replace(log, jobs=log.jobs.sort_values("job", ascending=False)))
    steps.step()
    steps.hold(1)
    steps.step(until=5)
    assert steps.waiting["row"].tolist() == [0, 3] and steps.waiting["job"][1] == "8"
    jobs = steps.finish().jobs
    assert dict(zip(jobs["job"], jobs["start"], strict=True)) == {
        "9+0": 13, "9+1": 13, "7": 3, "8": 23
    }  # fmt: skip


@pytest.mark.parametrize(
    ("decide", "error", "message"),
    [
        (lambda it: it.hold([1, 3]), sl.StateError, "job 3, in row 3, has not arrived"),
        (lambda it: it.hold([1, 2]), sl.StateError, "job 2, in row 2, has ended"),
        (lambda it: it.evict([0, 1]), sl.StateError, "row 1, is waiting"),
        (lambda it: it.start(0), sl.StateError, "is running"),
        (lambda it: it.start([]), sl.InputError, "one job, not 0"),
        (lambda it: it.start(1, only="bax"), sl.InputError, "Did you mean 'box'"),
        (lambda it: it.fail(["box", "bax"]), sl.InputError, "Did you mean 'box'"),
        (lambda it: it.hold([1, -1]), sl.InputError, "no row -1"),
        (lambda it: it.hold([True]), sl.InputError, "by their `row`"),
        (lambda it: it.hold("1"), sl.InputError, "by their `row`"),
        (lambda it: it.set_rank(1, 0.5), sl.InputError, "whole number"),
        (lambda it: it.set_priority([0, 1], [1, 2**31]), sl.InputError, "32 bits"),
        (lambda it: it.reorder([1, 2]), sl.InputError, "each of 1 waiting"),
        (lambda it: it.reorder([np.nan]), sl.InputError, "job 1 is NaN"),
        (lambda it: it.step(until=50), sl.InputError, "must be after 1050"),
        (lambda it: it.step(until="soon"), sl.InputError, "seconds or a date"),
    ],
)
def test_a_bad_decision_changes_nothing(decide, error, message):
    rows = [*BLOCKED, (2000, 1, 1)]
    steps = begun(rows)
    steps.step(until=1050)
    with pytest.raises(error, match=message):
        decide(steps)
    assert not steps.waiting["held"].any()
    assert_same(steps.finish(), sl.replay(log_of(rows)))


def test_it_says_when_it_is_over():
    steps = begun()
    assert steps.finish() is steps.finish() and "finished" in repr(steps)
    with pytest.raises(sl.StateError, match="is over"):
        steps.step()
    steps = begun(score=lambda nodes: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        steps.step()
    with pytest.raises(sl.StateError, match="is over"):
        steps.finish()


def test_a_score_cannot_use_the_replay():
    steps = begun(score=lambda nodes: [steps.now])
    with pytest.raises(sl.StateError, match="busy"):
        steps.step()
