"""The dispatcher's binding, its conformance family and its log, all on a virtual clock."""

import itertools
import json
import math
import random

import pytest

from conformance import answers
from families.cycles import play
from schedlet import InputError, StateError
from schedlet.cycles import Dispatcher, Log


def with_workers(*workers, **options):
    dispatcher = Dispatcher(**options)
    for worker in workers:
        dispatcher.join(worker, now=0)
    return dispatcher


def test_conformance_gives_valid_schedules_close_to_the_bound(tmp_path):
    rng = random.Random(1)
    speeds = [1 + 3 * worker / 19 for worker in range(20)]
    base = [rng.lognormvariate(0, 0.7) for _ in range(200)]
    work = [[each * rng.lognormvariate(0, 0.1) for each in base] for _ in range(8)]
    work += [[], [0.0, *base[:5]]]
    path = tmp_path / "cycles.jsonl"
    path.write_text(json.dumps({"id": 1, "input": {"speeds": speeds, "work": work}}))
    [(_, schedules)] = answers("cycles", path)
    ratios = []
    for cycle, schedule in zip(work, schedules, strict=True):
        assert sorted(row["step"] for row in schedule) == list(range(len(cycle)))
        free = [0.0] * len(speeds)
        for row in schedule:
            assert row["start"] >= free[row["worker"]]
            free[row["worker"]] = row["start"] + cycle[row["step"]] / speeds[row["worker"]]
        ratios.append(max(free) * sum(speeds) / (sum(cycle) or 1))
    assert ratios[0] > 1.1
    assert max(ratios[4:8]) < 1.03


def test_it_learns_work_and_speed_and_holds_a_slow_worker_back():
    dispatcher, now = with_workers(0, 1), 0.0
    for _ in range(10):
        now += play(dispatcher, [8, 6, 1], [1, 4], now)[1]
    assert dispatcher.speed(1) / dispatcher.speed(0) == pytest.approx(4, rel=0.05)
    assert dispatcher.work(0) / dispatcher.speed(1) == pytest.approx(2, rel=0.05)
    assert dispatcher.work("unseen") is dispatcher.speed("unseen") is None
    dispatcher.submit(0)
    dispatcher.submit(1)
    assert repr(dispatcher.dispatch(now=now)) == "[Assignment(step=0, worker=1)]"
    assert dispatcher.review_at() == pytest.approx(now + 3, abs=0.1)


def test_a_lost_step_counts_once_and_is_abandoned_in_the_end():
    dispatcher = with_workers("a", "b", losses_max=2)
    dispatcher.submit(("frame", 7))
    [first] = dispatcher.dispatch(now=1)
    lost = dispatcher.leave("a", now=2)
    assert (lost.step, lost.losses, lost.abandoned) == (("frame", 7), 1, False)
    [second] = dispatcher.dispatch(now=2)
    assert second.worker == "b"
    assert not dispatcher.finish(first, now=3)
    assert dispatcher.leave("b", now=3).abandoned
    assert repr(dispatcher) == "<Dispatcher: 0 waiting, 0 running, 0 idle>"


def test_each_worker_gets_each_message_once_and_in_order():
    dispatcher = with_workers("a")
    dispatcher.begin_cycle()
    assert [message.kind for message in dispatcher.messages()] == ["startup", "begin_cycle"]
    dispatcher.end_cycle()
    dispatcher.begin_cycle()
    dispatcher.join("b")
    assert [(m.worker, m.kind, m.cycle) for m in dispatcher.messages()] == [
        ("a", "end_cycle", 1),
        ("a", "begin_cycle", 2),
        ("b", "startup", None),
        ("b", "begin_cycle", 2),
    ]
    assert dispatcher.messages() == []


def test_each_machine_class_has_its_own_ceiling():
    dispatcher = Dispatcher()
    dispatcher.set_ceiling(1, machine_class="arm")
    dispatcher.set_ceiling(3, machine_class="x86", fixed=True)
    dispatcher.join("a", machine_class="arm")
    with pytest.raises(StateError, match=r"worker 'b'.*ceiling"):
        dispatcher.join("b", machine_class="arm")
    for step in range(9):
        dispatcher.submit(step)
    assert repr(dispatcher.headcount("x86")) == "Headcount(present=0, wanted=3)"
    assert dispatcher.surplus_worker() is None
    dispatcher.set_ceiling(0, machine_class="arm")
    assert dispatcher.surplus_worker() == "a"


def test_a_forgotten_step_passes_neither_history_nor_events_to_the_next():
    dispatcher = with_workers("w", log=True)
    for step in ("old", "new"):
        dispatcher.submit(step)
        assert dispatcher.work(step) is None
        assert dispatcher.finish(dispatcher.dispatch()[0], duration=2)
        assert dispatcher.work(step) == pytest.approx(2, rel=1e-5)
        dispatcher.forget(step)
    assert [span.step for span in Log(dispatcher.events()).spans()] == ["old", "new"]


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda d: d.submit("s"), StateError, "step 's': the step already waits"),
        (lambda d: d.forget("s"), StateError, "step 's'"),
        (lambda d: d.submit([]), InputError, "unhashable"),
        (lambda d: d.join("w", now=5), StateError, "already joined"),
        (lambda d: d.leave("x", now=5), StateError, "worker 'x': the worker has not joined"),
        (lambda d: d.begin_cycle(now=5), StateError, "has not ended"),
        (lambda d: d.end_cycle(now=5), StateError, "while steps wait"),
        (lambda d: d.dispatch(now=4), InputError, "earlier"),
        (lambda d: d.dispatch(now=math.nan), InputError, "now must be"),
        (lambda d: d.set_ceiling(-1), InputError, "ceiling must be from 0"),
        (lambda d: Dispatcher(half_life=0), InputError, "half_life must be from 1"),
    ],
)
def test_misuse_names_its_cause_and_changes_nothing(misuse, error, words):
    dispatcher = with_workers("w")
    dispatcher.begin_cycle(now=5)
    dispatcher.submit("s")
    with pytest.raises(error, match=words):
        misuse(dispatcher)
    assert repr(dispatcher.dispatch(now=5)) == "[Assignment(step='s', worker='w')]"


AWKWARD = r'$\nope$ "<b>'


@pytest.fixture
def log():
    """Two cycles, in the second of which a worker leaves."""
    dispatcher = with_workers(0, 1, log=True)
    play(dispatcher, [1, 1, 1, 1, 4], [1, 1], 0.0)
    dispatcher.begin_cycle(now=6)
    dispatcher.join(AWKWARD, now=6)
    dispatcher.submit(AWKWARD)
    dispatcher.leave(dispatcher.dispatch(now=6)[0].worker, now=7)
    dispatcher.finish(dispatcher.dispatch(now=7)[0], now=10)
    dispatcher.end_cycle(now=10)
    return Log(dispatcher.events())


def test_the_trace_has_a_named_track_per_worker_and_no_overlap(log, tmp_path):
    log.write_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert list(tracks.values()) == ["cycles", "worker 0", "worker 1", f"worker {AWKWARD}"]
    slices = sorted((e["tid"], e["ts"], e["dur"], e["name"]) for e in events if e["ph"] == "X")
    assert slices[:2] == [(1, 0, 6_000_000, "cycle 1"), (1, 6_000_000, 4_000_000, "cycle 2")]
    assert len(slices) == 2 + 7
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] for a, b in itertools.pairwise(slices))


def test_the_chart_has_a_bar_for_each_run_and_shows_names_as_they_are(log, tmp_path):
    from matplotlib.figure import Figure

    ax = log.gantt(ax=Figure().subplots())
    ax.figure.savefig(tmp_path / "chart.png")
    assert [len(bars.get_paths()) for bars in ax.collections[:2]] == [6, 1]
    assert AWKWARD in [text.get_text() for text in ax.texts]
    assert log.gantt(cycles=[2], ax=Figure().subplots()).get_xlim() == (0, 4)
    with pytest.raises(InputError, match="no step"):
        log.gantt(cycles=[3])


def test_a_log_past_its_limit_keeps_the_whole_spans_that_remain(log):
    short = Log(log, limit=5)
    assert [span.outcome for span in short.spans()] == ["finished"]
    assert short.cycles() == {}
