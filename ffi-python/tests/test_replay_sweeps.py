"""Grids of scenarios, on threads, processes and Dask. No test depends on how long they take."""

import _thread
import os
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from multiprocessing import get_context

import cloudpickle
import pandas as pd
import pytest

import schedlet as sl
from schedlet.replays import shipping
from test_cycles_farm import ON_LOOPBACK, await_file, die

cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module")
def log():
    return sl.generate_log(300, 4, load=1.2)


def new_pool():
    return ProcessPoolExecutor(2, get_context("spawn"))


@pytest.fixture(scope="module")
def pool():
    with new_pool() as pool:
        yield pool


@pytest.fixture
def client():
    """A new one for each test, since Dask does not always bring back a worker that was killed."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **ON_LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=[None, "pool", "client"])
def executor(request):
    return request.param and request.getfixturevalue(request.param)


class Witness(str):
    """A note of a log, which leaves a file in its folder wherever the log is unpickled."""

    def __reduce__(self):
        return self.arrive, (str(self),)

    @classmethod
    def arrive(cls, folder):
        open(f"{folder}/{os.getpid()}-{time.monotonic_ns()}", "x").close()
        return cls(folder)


def hundred():
    return sl.grid(
        policy=["easy", "fcfs", "fair", "smallest", "multifactor"],
        depth=[1, 2, 8, None],
        exit_time=[0, 10, 60, 300, 900],
    )


@pytest.fixture(scope="module")
def table(log):
    return sl.compare(log, hundred()).table


def test_a_grid_names_its_scenarios_and_the_table_has_its_axes(log):
    sizes = {"small": log.nodes[:3], "whole": log.nodes}
    grid = sl.grid(sl.Scenario("fair", depth=4), nodes=sizes, depth=[1, None])
    assert [*grid][:2] == ["nodes=small, depth=1", "nodes=small, depth=None"]
    waits = sl.compare(log, grid).table.pivot(index="nodes", columns="depth", values="mean_wait")
    alone = sl.replay(log, "fair", nodes=sizes["small"], depth=None)
    assert waits.shape == (2, 2) and waits.loc["small", "None"] == alone.summary["mean_wait"]
    assert [*sl.grid(weights=[{"a": 2}], order=[len])] == ["weights=a:2, order=len"]


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({}, "needs an axis"),
        ({"dept": [1]}, "Did you mean 'depth'"),
        ({"policy": "easy"}, "a list of values"),
        ({"depth": []}, "has no values"),
        ({"order": [lambda jobs: 1, lambda jobs: 2]}, "two values of order are called <lambda>"),
        ({"nodes": [pd.DataFrame()]}, "DataFrame has no short name"),
    ],
)
def test_a_bad_grid_is_named(axes, message):
    with pytest.raises(sl.InputError, match=message):
        sl.grid(**axes)


def test_a_slip_is_named_before_anything_runs(log):
    with pytest.raises(sl.InputError, match="Did you mean 'fair'"):
        sl.compare(log, ["easy", "fiar"], order=pytest.fail)
    for executor in [4, ThreadPoolExecutor]:
        with pytest.raises(sl.InputError, match="executor"):
            sl.compare(log, executor=executor)


def test_a_hundred_scenarios_give_one_table_on_processes(log, table, pool, capsys):
    assert len(table) == 100 and table["total_wait"].nunique() > 50
    assert sl.compare(log, hundred(), executor=pool, progress=True).table.equals(table)
    assert "/100" in capsys.readouterr().err


@pytest.mark.parametrize("killed", [0, 1, 2])
def test_they_give_it_on_dask_also_when_workers_are_killed(log, table, client, tmp_path, killed):
    def deadly(number):
        def rank(jobs):
            if not (mark := tmp_path / str(number)).exists():
                mark.write_text(str(os.getpid()))
                # Where both die, they do so together, and the log is then on no worker.
                await_file(tmp_path / str(killed - 1))
                die()
            return 0

        return rank

    grid = hundred()
    for number, name in enumerate([*grid][45:47][:killed]):
        grid[name] = replace(grid[name], rank=deadly(number))
    comparison = sl.compare(log, grid, executor=client)
    assert len({mark.read_text() for mark in tmp_path.iterdir()}) == killed
    assert comparison.table.equals(table) and not comparison.failures


@pytest.mark.parametrize("name", ["pool", "client"])
def test_each_worker_gets_the_log_once(log, tmp_path, name, request, monkeypatch):
    # Results are not unpickled, since each has the log's notes too.
    answers = []
    monkeypatch.setattr(shipping, "unpack", lambda *given: answers.append(given) or LookupError())
    watched = replace(log, notes=(Witness(tmp_path),))
    with pytest.raises(LookupError):
        sl.compare(watched, sl.grid(exit_time=range(30)), executor=request.getfixturevalue(name))
    arrivals = [path.name.partition("-")[0] for path in tmp_path.iterdir()]
    assert len(answers) == 30 and 1 <= len(arrivals) == len(set(arrivals)) <= 2


class Remote:
    """An executor whose workers cannot see our files."""

    def __init__(self, pool):
        self.pool, self.copies = pool, 0

    def submit(self, function, parcel, scenario):
        self.copies += parcel.content is not None
        return self.pool.submit(function, parcel._replace(path=parcel.path / "not"), scenario)


def test_workers_on_other_machines_ask_for_the_log(log, table, pool):
    remote = Remote(pool)
    unseen = replace(log, notes=("new to the workers",))
    assert sl.compare(unseen, hundred(), executor=remote).table.equals(table)
    assert 1 <= remote.copies < 10


def test_results_from_workers_are_whole(log, executor):
    def newest_first(jobs, cluster):
        return jobs["wait"]

    ours = sl.compare(log, ["easy"], order=newest_first, executor=executor)["easy"]
    theirs = sl.replay(log, order=newest_first)
    assert ours.jobs.equals(theirs.jobs) and repr(ours) == repr(theirs)
    job = ours.jobs.loc[ours.jobs.query("starts == 1")["wait"].idxmax(), "job"]
    assert ours.why_waiting(job) == theirs.why_waiting(job)


def test_the_finished_are_kept_when_others_fail(log, executor):
    scenarios = {
        "<b>raises": sl.Scenario(score=lambda nodes: 1 / 0),
        "easy": "easy",
        "wrong": sl.Scenario(weights={"vison": 2}),
        "fair": "fair",
    }
    with pytest.warns(RuntimeWarning, match="raises failed: ZeroDivisionError"):
        comparison = sl.compare(log, scenarios, executor=executor)
    assert comparison.table.equals(sl.compare(log, ["easy", "fair"]).table)
    assert [*map(type, comparison.failures.values())] == [ZeroDivisionError, sl.InputError]
    assert "wrong failed: InputError: the log has no queue 'vison'" in repr(comparison)
    assert "&lt;b&gt;raises failed" in comparison._repr_html_()
    with pytest.raises((ZeroDivisionError, sl.InputError)):
        sl.compare(log, scenarios, executor=executor, keep_going=False)


def test_a_scenario_that_cannot_be_sent_fails_alone(log, pool):
    lock = threading.Lock()
    scenarios = {"easy": "easy", "locked": sl.Scenario(rank=lambda jobs: lock.locked())}
    with pytest.warns(RuntimeWarning, match="locked failed.*cannot be sent"):
        assert [*sl.compare(log, scenarios, executor=pool)] == ["easy"]


def test_a_scenario_that_kills_every_dask_worker_fails_alone(log, client):
    def allow(failures, dask_scheduler):
        dask_scheduler.allowed_failures = failures

    scenarios = {"deadly": sl.Scenario(rank=die)} | sl.grid(exit_time=range(8))
    client.run_on_scheduler(allow, 0)
    with pytest.warns(RuntimeWarning, match="deadly failed: KilledWorker"):
        comparison = sl.compare(log, scenarios, executor=client)
    assert (len(comparison), [*comparison.failures]) == (8, ["deadly"])


def test_a_broken_pool_leaves_what_had_finished(log):
    scenarios = {"easy": "easy", "deadly": sl.Scenario(rank=die), "fair": "fair"}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, pytest.warns(RuntimeWarning):
        comparison = sl.compare(log, scenarios, executor=pool)
    assert [*comparison] == ["easy"]
    assert isinstance(comparison.failures["deadly"], BrokenProcessPool)


def test_ctrl_c_cancels_what_has_not_begun(log, pool, tmp_path):
    def slow(jobs):
        (tmp_path / "begun").touch()
        (tmp_path / str(time.monotonic_ns())).touch()
        await_file(tmp_path / "interrupted")
        return 0

    def interrupt():
        await_file(tmp_path / "begun")
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        sl.compare(log, sl.grid(exit_time=range(40)), rank=slow, executor=pool)
    (tmp_path / "interrupted").touch()
    assert len(sl.compare(log, ["easy", "fair"], executor=pool)) == 2
    assert len([*tmp_path.iterdir()]) < 12
