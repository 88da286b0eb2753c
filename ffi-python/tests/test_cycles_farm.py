"""The farm on real workers. Steps meet through files, so no test depends on how long they take."""

import os
import signal
import subprocess
import sys
import threading
import time
import traceback

import cloudpickle
import pytest

from schedlet import InputError, StateError
from schedlet.cycles import Farm, StepError, WorkerError, context

# Workers get this module's functions whole, as they would a script's.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
ON_LOOPBACK["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **ON_LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["processes", "dask"])
def backend(request):
    """The options for a farm of two workers."""
    if request.param == "processes":
        return {"workers": 2}
    client = request.getfixturevalue("client")
    client.wait_for_workers(2)
    return {"client": client}


@pytest.fixture(scope="module")
def farm():
    with Farm(2) as farm:
        yield farm


def await_file(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.005)


def die(*_):
    # Dask gives up on a worker that dies before its nanny has heard that it started.
    if "distributed" in sys.modules:
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_state_reaches_each_worker_once_and_in_order(backend, tmp_path):
    def note(kind):
        def hook(state):
            with (tmp_path / str(os.getpid())).open("a") as file:
                print(kind, state, file=file)

        return hook

    def step(item):
        return context().startup * context().state * item

    hooks = {"on_start": note("start"), "on_begin": note("begin"), "on_end": note("end")}
    with Farm(startup=10, **hooks, **backend) as farm:
        assert farm.map(step, range(4), state=1) == [0, 10, 20, 30]
        with farm.cycle(2) as cycle:
            cycle.end_state = sum(farm.map(step, [1, 2]) + farm.map(step, [3]))
    story = "start 10\nbegin 1\nend None\nbegin 2\nend 120\n"
    assert [path.read_text() for path in tmp_path.iterdir()] == [story, story]


def test_a_late_worker_catches_up_on_the_cycles_that_succeeded(backend, tmp_path):
    def note(state):
        context().startup.append(state)

    def step(item):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            die()
        (tmp_path / str(item)).touch()
        await_file(tmp_path / str(1 - item))
        return context().startup

    with Farm(startup=[], on_begin=note, on_end=note, **backend) as farm:
        for state in "ab":
            with farm.cycle(state) as cycle:
                cycle.end_state = farm.map(str.upper, state)[0]
        assert farm.map(step, [0, 1], state="c") == [list("aAbBc")] * 2


def test_a_worker_on_dask_stays_on_one_thread():
    from distributed import Client, LocalCluster, get_worker, worker_client

    def step(item):
        time.sleep(0.002 * (item % 4))
        with worker_client() as inner:
            assert inner.submit(abs, -item).result() == item
        return context().startup == [threading.get_ident()], get_worker().state.nthreads

    options = {"n_workers": 1, "threads_per_worker": 3, "memory_limit": 0}
    with (
        LocalCluster(**options, **ON_LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        Farm(
            client=client, startup=[], on_start=lambda it: it.append(threading.get_ident())
        ) as farm,
    ):
        assert farm.map(step, range(30)) == [(True, 3)] * 30


def test_killed_workers_lose_no_step_and_repeat_no_result(backend, tmp_path):
    def step(item):
        if item in (3, 11) and not (tmp_path / str(item)).exists():
            (tmp_path / str(item)).touch()
            die()
        return item * context().startup + context().state

    with Farm(startup=100, **backend) as farm:
        results = list(farm.as_completed(step, range(20), state=7))
    assert sorted(results) == [(item, item * 100 + 7) for item in range(20)]
    spans = farm.log.spans()
    assert sorted(span.step.key for span in spans if span.outcome == "finished") == list(range(20))
    assert {span.step.key for span in spans if span.outcome == "lost"} >= {3, 11}


def test_a_step_that_keeps_killing_workers_fails_and_the_farm_goes_on(backend):
    def poison(item):
        return die() if item == "bad" else item

    with Farm(retries=1, **backend) as farm:
        with pytest.raises(WorkerError, match=r"step poison\[0\] is given up.* 2 in all"):
            farm.map(poison, ["bad"])
        assert farm.map(poison, "ok") == ["o", "k"]


def test_an_exception_arrives_with_its_traceback_and_the_farm_goes_on(backend):
    def invert(item):
        return 1 / item

    with Farm(**backend) as farm:
        with pytest.raises(ZeroDivisionError) as caught:
            farm.map(invert, [1, 2, 0, 4, 5, 6])
        assert farm.map(invert, [1, 2]) == [1, 0.5]
    text = "".join(traceback.format_exception(caught.value))
    assert "in step invert[2], on worker" in text
    assert "return 1 / item" in text


def test_a_dask_cluster_is_left_as_it_was_found(client):
    def residents():
        from schedlet.cycles._dask import _residents

        return sum(it.worker.context.startup == "mine" for it in list(_residents.values()))

    client.wait_for_workers(2)
    with Farm(1, client=client, startup="mine") as farm:
        assert farm.map(abs, [-1, -2, -3]) == [1, 2, 3]
        assert sum(client.run(residents).values()) == 1
    assert sum(client.run(residents).values()) == 0


def test_results_come_as_they_finish(farm, tmp_path):
    gate = tmp_path / "gate"
    results = farm.as_completed(lambda waits: waits and await_file(gate), [True, False])
    assert next(results) == (1, False)
    with pytest.raises(StateError, match="another map has not ended"):
        farm.map(abs, [1])
    gate.touch()
    assert list(results) == [(0, None)]


def test_an_abandoned_map_leaks_nothing_into_the_next(farm):
    for _ in farm.as_completed(str, range(50)):
        break
    with farm.cycle():
        unfinished = farm.as_completed(str, range(50))
        next(unfinished)
    assert farm.map(abs, [-1, -2]) == [1, 2]
    assert farm.map(abs, []) == []
    with pytest.raises(StateError, match="closed before this map had ended"):
        next(unfinished)


def takes(seconds):
    """A step that seems to take that long, by moving its worker's clock on."""
    clock = time.perf_counter
    time.perf_counter = lambda: clock() + seconds
    return os.getpid()


@pytest.mark.parametrize(("ordering", "order"), [(True, "cab"), (False, "bca")])
def test_history_follows_keys_and_puts_the_longest_first(ordering, order):
    seconds = {"a": 2000, "b": 1000, "c": 3000}
    with Farm(1, ordering=ordering) as farm:
        for keys in ("abc", "bca"):
            farm.map(takes, map(seconds.get, keys), keys=keys)
    assert "".join(span.step.key for span in farm.log.spans()[3:]) == order


def test_an_estimating_farm_retires_workers_and_starts_them_again():
    with Farm(4, estimate=True) as farm:
        pids = set(farm.map(takes, [9000, 2000, 2000, 2000]))
        assert (len(pids), len(farm.workers)) == (4, 2)
        pids |= set(farm.map(takes, [2000] * 40))
        assert len(farm.workers) == 4
    assert not any(map(is_alive, pids))


def test_no_step_waits_for_a_replacement_that_is_slow_to_start(tmp_path):
    def start(_):
        if (tmp_path / "killed").exists():
            await_file(tmp_path / "never")

    def step(item):
        if item == 0 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            die()
        return item

    with Farm(2, on_start=start) as farm:
        assert farm.map(step, range(5)) == list(range(5))


def test_a_failed_hook_is_reported_and_its_worker_is_not_used_again():
    with Farm(1, on_begin=lambda state: 1 / state) as farm:
        with pytest.raises(ZeroDivisionError) as caught:
            farm.map(abs, [1], state=0)
        assert "the beginning of the cycle" in str(caught.value.__cause__)
        assert farm.workers == []
        assert farm.map(abs, [-1], state=1) == [1]


def test_workers_that_cannot_start_say_so():
    with (
        Farm(1, on_start=lambda _: os._exit(3), retries=1) as farm,
        pytest.raises(WorkerError, match=r"dying as they start.*exited with status 3"),
    ):
        farm.map(abs, [1])


class Fussy(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def raise_fussy(_):
    raise Fussy(1, 2)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda farm: farm.map(raise_fussy, [0]), StepError, "Fussy: 1 and 2"),
        (lambda farm: farm.map(lambda _: threading.Lock(), [0]), StepError, "cannot be sent back"),
        (lambda farm: farm.map(lambda _: Fussy(1, 2), [0]), StepError, "cannot be read"),
        (lambda farm: farm.map(sys.exit, [4]), SystemExit, "4"),
        (lambda farm: farm.map(abs, [1, threading.Lock()]), InputError, "item 1 cannot be sent"),
        (lambda farm: farm.map(abs, [1], state=threading.Lock()), InputError, "cycle's state"),
        (lambda farm: farm.map([1], abs), InputError, "must be callable"),
        (lambda farm: farm.map(abs, [1, 2], keys="a"), InputError, "1 keys for 2 items"),
        (lambda farm: farm.map(abs, [1, 2], keys="aa"), InputError, "'a' is given more than once"),
        (lambda farm: context(), StateError, "only in a step"),
        (lambda farm: Farm(0), InputError, "workers must be"),
        (lambda farm: Farm(client="localhost"), InputError, "distributed.Client"),
    ],
)
def test_errors_name_their_cause_and_leave_the_farm_usable(farm, call, error, words):
    with pytest.raises(error, match=words):
        call(farm)
    assert farm.map(abs, [-1, -2, -3]) == [1, 2, 3]


def test_large_values_travel_both_ways(farm):
    items = [bytes([item]) * 2_000_000 for item in range(4)]
    assert farm.map(lambda item: item + context().state, items, state=items[1]) == [
        item + items[1] for item in items
    ]


def test_progress_is_shown_and_a_closed_farm_refuses_work(capsys):
    with Farm(1, progress=True) as farm:
        farm.map(abs, [1, 2, 3])
    assert "cycle 1: abs" in capsys.readouterr().err
    with pytest.raises(StateError, match="closed"):
        farm.map(abs, [1])


SCRIPT = """
import os, signal, threading
from schedlet.cycles import Farm

def interrupt_and_hang(master):
    os.kill(master, signal.SIGINT)
    threading.Event().wait(200)

signal.signal(signal.SIGINT, signal.default_int_handler)
farm = Farm(1)
[first] = farm.map(lambda _: os.getpid(), [0])
try:
    farm.map(interrupt_and_hang, [os.getpid()])
except KeyboardInterrupt:
    print(first, *farm.map(lambda _: os.getpid(), [0]))
"""


def test_a_script_needs_no_guard_survives_an_interrupt_and_leaves_no_process():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, timeout=120)
    assert done.stderr == b""
    first, second = map(int, done.stdout.split())
    assert first != second
    assert not is_alive(first)
    assert not is_alive(second)
