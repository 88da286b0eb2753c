"""Replays and comparisons from Python."""

import _thread
import dataclasses
import threading
import time

import numpy as np
import pandas as pd
import pytest

import schedlet as sl


def log_of(rows, nodes=None, **more):
    """Each row is a submit time, a run time and a number of cores."""
    jobs = pd.DataFrame(rows, columns=["submit", "run_time", "cpu"]).assign(**more)
    return sl.read_log(jobs, nodes=pd.DataFrame(nodes or {"node": ["box"], "cpu": [4]}))


def starts(log, *scenario, **settings):
    return sl.replay(log, *scenario, **settings).jobs["start"].tolist()


BLOCKED = [(1000, 100, 3), (1000, 10, 4), (1000, 20, 1)]


@pytest.fixture(scope="module")
def generated():
    return sl.generate_log(1500, 8, load=1.0)


def test_easy_backfills_and_fcfs_does_not():
    assert starts(log_of(BLOCKED)) == [1000, 1100, 1000]
    result = sl.replay(log_of(BLOCKED), "FCFS")
    assert result.jobs["end"].tolist() == [1100, 1110, 1130]
    assert (result.summary["total_wait"], result.summary["span"]) == (210, 130)
    assert result.utilisation == {"cpu": pytest.approx(360 / (4 * 130))}


def test_weights_decide_under_fair():
    log = log_of([(0, 10, 1)] * 8, queue=list("aaaabbbb"))
    assert starts(log, "fair") == [0, 0, 10, 10] * 2
    assert starts(log, "fair", weights={"b": 3}) == [0, 10, 10, 10, 0, 0, 0, 10]
    assert "Weights count under" in sl.replay(log, weights={"b": 3}).notes[0]


def test_an_order_sees_no_future_and_the_lowest_goes_first():
    def shortest(jobs):
        assert "run_time" not in jobs
        return jobs["time_limit"]

    log = log_of([(0, 30, 4), (0, 10, 4), (0, 20, 4)])
    assert starts(log, order=shortest) == [30, 0, 10]


def test_a_score_gets_arrays_and_the_job():
    seen = []

    def emptiest(given):
        seen.append((given.job.name, given.job.queue, given.job.time_limit, len(given.nodes)))
        return -given.free["cpu"]

    log = log_of([(0, 9, 1), (1, 9, 1)], {"node": list("ab"), "cpu": [4, 8]}, queue="q")
    assert sl.replay(log, score="first_fit").jobs["node"].tolist() == ["a", "a"]
    assert sl.replay(log, score=emptiest).jobs["node"].tolist() == ["b", "b"]
    assert seen[-1] == (1, "q", 9, 2)


def test_an_error_in_a_callback_comes_out_as_it_is():
    with pytest.raises(ZeroDivisionError):
        sl.compare(log_of(BLOCKED), score=lambda given: 1 / 0)


def test_an_urgent_job_waits_for_its_victim_to_exit():
    log = log_of([(0, 100, 4), (10, 5, 4)], priority=[0, 1])
    assert starts(log) == starts(log, preemptible=True, judge=lambda job: False) == [0, 100]
    result = sl.replay(log, preemptible=lambda jobs: jobs["priority"] == 0, exit_time=3)
    assert result.jobs[["start", "lost", "evictions"]].values.tolist() == [[18, 10, 1], [13, 0, 0]]
    assert result.stints["ended_by"].tolist() == ["evicted", "finished", "finished"]


def test_settings_are_in_seconds():
    log = log_of([(0, 100, 4), (10, 5, 4)], priority=[0, 1])
    assert 30 <= starts(log, preemptible=True, rules=sl.Rules(run_min=30))[1] <= 34


def test_a_malleable_gang_shrinks_and_loses_nothing():
    nodes = {"node": list("ab"), "cpu": [4, 4]}
    log = log_of([(0, 100, 4), (10, 20, 4)], nodes, priority=[0, 1], members=[2, 1])
    result = sl.replay(log, preemptible=True, members_min=1)
    assert result.jobs[["end", "shrinks", "lost"]].values.tolist() == [[110, 1, 0], [30, 0, 0]]


def test_a_node_is_down_until_the_last_of_its_failures_ends():
    failures = [sl.Failure("box", 1010, 1050), ("box", 1020, 1030)]
    jobs = sl.replay(log_of([(1000, 100, 1)]), failures=failures).jobs
    assert jobs[["start", "lost", "starts"]].values.tolist() == [[1050, 10, 2]]


def test_a_job_that_never_fits_is_reported_and_blocks_nobody():
    result = sl.replay(log_of([(0, 10, 9), (0, 10, 1)]), "fcfs")
    assert result.jobs["outcome"].tolist() == ["never fits", "finished"]
    assert result.jobs["start"].isna().tolist() == [True, False]
    assert "1 job never found room. Job 0: never" in repr(result)
    assert np.isnan(sl.replay(log_of([(0, 10, 9)])).summary["mean_wait"])


def test_a_live_cluster_lends_its_nodes_and_stays_as_it_is():
    cluster = sl.Cluster()
    cluster.add_node("big", cpu=8)
    cluster.place(sl.Job("resident", cpu=8), now=5e6)
    assert starts(log_of(BLOCKED), nodes=cluster) == [1000] * 3
    assert cluster.jobs == ("resident",)


def test_why_a_job_waited():
    result = sl.replay(log_of(BLOCKED))
    assert result.why_waiting(1)[:2] == result.why_waiting("1", 1099)[:2] == ("first_in_line", 1100)
    assert "3 short of cpu" in str(result.why_waiting(1, at=1050))
    with pytest.raises(sl.StateError, match="started at 1100"):
        result.why_waiting(1, at=1100)


def test_a_comparison_equals_its_replays(generated):
    more = generated.nodes.assign(node=lambda nodes: nodes["node"] + "b")
    scenarios = {"today": "fair", "double": sl.Scenario(nodes=pd.concat([generated.nodes, more]))}
    comparison = sl.compare(generated, scenarios, policy="smallest", exit_time=30)
    assert comparison["today"].jobs.equals(sl.replay(generated, "fair", exit_time=30).jobs)
    assert comparison["double"].policy == "smallest"
    assert comparison.table["mean_wait"].is_monotonic_decreasing
    assert comparison.queues.loc["today", "jobs"].sum() == 1500


def test_no_node_is_ever_over_committed(generated):
    for result in sl.compare(generated).values():
        stints = result.stints
        held = generated.jobs["gpu"].to_numpy()[stints["row"]] * stints["members"]
        steps = pd.concat([held.set_axis(stints["start"]), -held.set_axis(stints["end"])])
        assert 60 < steps.groupby(level=0).sum().cumsum().max() <= 64
        assert result.summary["finished"] == 1500


def test_edited_jobs_may_be_in_any_order():
    log = log_of([(0, 10, 4), (5, 10, 4)])
    jobs = sl.replay(dataclasses.replace(log, jobs=log.jobs[::-1])).jobs
    assert jobs["start"].to_dict() == {0: 0, 1: 10}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"policy": "best"}, "must be one of easy, fcfs"),
        ({"weight": {}}, "Did you mean 'weights'"),
        ({"weights": {"defualt": 2}}, "Did you mean 'default'"),
        ({"order": lambda jobs: [1]}, "a number for each of the 3 jobs"),
        ({"order": lambda jobs: [1, np.nan, 2]}, "job 1 is NaN"),
        ({"order": lambda jobs: jobs["cpu"], "policy": "smallest"}, "an order itself"),
        ({"priority": 0.5}, "whole number"),
        ({"priority": 2**40}, "out of range"),
        ({"exit_time": -1}, "exit_time must be"),
        ({"failures": [("bax", 0)]}, "Did you mean 'box'"),
        ({"failures": [("box", 9, 3)]}, "end must be from 9"),
        ({"score": 3}, "is a function"),
        ({"nodes": pd.DataFrame({"node": ["a"], "memory": [1]})}, "lists no 'cpu'"),
    ],
)
def test_a_bad_scenario_is_named(settings, message):
    with pytest.raises(sl.InputError, match=message):
        sl.replay(log_of(BLOCKED), **settings)


def test_a_log_without_nodes_asks_for_them():
    with pytest.raises(sl.InputError, match="give its nodes too, with --nodes"):
        sl.replay(pd.DataFrame({"submit": [0], "run_time": [1], "cpu": [1]}))


@pytest.mark.parametrize("run", [sl.replay, sl.compare])
def test_long_work_shows_a_bar_and_stops_at_ctrl_c(run, generated, capsys):
    calls = []

    def slow(given):
        calls.append(given.job.name)
        if len(calls) == 100:
            threading.Thread(target=_thread.interrupt_main).start()
        time.sleep(0.001)
        return given.free["gpu"]

    with pytest.raises(KeyboardInterrupt):
        run(generated, score=slow, progress=True)
    assert max(calls) < 1400
    assert "Replaying" in capsys.readouterr().err


def test_names_stay_text(tmp_path):
    names = ["=cmd()", "<script>x</script>"]
    log = log_of([(0, 10, 1), (0, 10, 9)], {"node": ["@n"], "cpu": [4]}, queue=names, job=names)
    comparison = sl.compare(log, dict.fromkeys(names, "easy"))
    for result in (comparison, comparison[names[0]]):
        assert "<script>" not in result._repr_html_()
        assert "&lt;script&gt;" in result._repr_html_()
        result.to_csv(tmp_path / "out.csv")
        assert pd.read_csv(tmp_path / "out.csv").iloc[:, 0].tolist() == ["'=cmd()", names[1]]
    assert "'@n" in (tmp_path / "out.csv").read_text()


def test_slurm_jobs_keep_to_their_partitions(tmp_path):
    (tmp_path / "nodes").write_text("NODELIST|PARTITION|CPUS\nn1|a|4\nn2|a|4\nn2|b|4\n")
    (tmp_path / "jobs").write_text(
        "JobID|User|Partition|QOS|Submit|Eligible|Start|Elapsed|NNodes|NCPUS\n"
        + "".join(
            f"{job}|u|{partition}|{qos}|2024-01-01T00:00:00|2024-01-01T00:00:{second:02}|"
            f"2024-01-01T01:00:00|00:01:00|{nodes}|{4 * nodes}\n"
            for job, partition, qos, second, nodes in [
                (1, "b", "low", 0, 1),
                (2, "b", "low", 1, 1),
                (3, "a", "high", 2, 2),
            ]
        )
    )
    log = sl.read_log(tmp_path / "jobs", nodes=tmp_path / "nodes", qos_priority={"high": 1})
    result = sl.replay(log)
    assert result.jobs["wait"].tolist() == [0, 119, 58]
    assert result.jobs["node"].tolist()[:2] == ["n2", "n2"]
    assert "(sinfo)" in repr(result)


@pytest.mark.parametrize(("name", "jobs"), [("phillips", 4046), ("pozidriv", 11285)])
def test_every_job_that_really_ran_is_replayed(data, name, jobs):
    path = data / f"sacct/xdmod-{name}.txt.gz"
    comparison = sl.compare(path, ["easy", "fair"])
    assert comparison.table["finished"].tolist() == [jobs, jobs]
    assert jobs + comparison["easy"].log.never_started == len(pd.read_csv(path, sep="|"))
    assert "easy against the log" in repr(comparison)


def test_every_archive_log_replays(data):
    results = {path.name[:3]: sl.replay(path) for path in (data / "swf").glob("*.gz")}
    assert [it.summary["finished"] == len(it.jobs) for it in results.values()] == [True] * 4
    assert results["KTH"].summary["total_wait"] == 194_655_880


def test_a_series_counts_by_its_index_and_not_by_its_order():
    log = log_of([(0, 10, 4), (0, 20, 3), (0, 30, 2)])
    assert starts(log, order=lambda jobs: jobs.sort_values("cpu")["cpu"]) == [50, 30, 0]
    with pytest.raises(sl.InputError, match="lacks the jobs' index"):
        starts(log, priority=lambda jobs: pd.Series([1, 2, 3], index=[4, 5, 6]))


def test_a_failure_takes_dates_and_is_not_lost_outside_the_log():
    log, nine = log_of([("2024-03-04 09:00:00", 7200, 1)]), 1709542800
    failure = sl.Failure("box", "2024-03-04 10:00", pd.Timestamp("2024-03-04 10:30"))
    assert starts(log, failures=[failure]) == [nine + 5400]
    with pytest.raises(sl.InputError, match=f"before the log begins at {nine}"):
        starts(log, failures=[("box", 3600, 86400)])
    with pytest.raises(sl.InputError, match="seconds or a date"):
        starts(log, failures=[("box", "04/03/2024")])
    assert "outside the replay" in sl.replay(log, failures=[("box", "2025-01-01")]).notes[0]


def test_every_scenario_counts_the_same_resources():
    roomy = {"node": ["box"], "cpu": [4], "scratch": ["100G"]}
    without, cluster = log_of([(0, 10, 1)] * 2, scratch="80G"), sl.Cluster()
    cluster.add_node("box", cpu=4, scratch="100G")
    for nodes in (pd.DataFrame(roomy), cluster):
        with pytest.raises(sl.InputError, match="has scratch, which the log was read without"):
            starts(without, nodes=nodes)
    log = log_of([(0, 10, 1)] * 2, roomy, scratch="80G")
    assert starts(log) == [0, 10]
    with pytest.raises(sl.InputError, match="table of nodes lists no 'scratch'"):
        starts(log, nodes=without.nodes)


def test_a_slurm_job_takes_the_gpus_of_other_nodes():
    row = {"JobID": 1, "Submit": "2024-03-04", "Start": "2024-03-04", "Elapsed": "01:00:00"}
    tres = "cpu=1,gres/gpu:a100=1,gres/gpu=1"
    nodes = pd.DataFrame({"node": ["g"], "cpu": 4, "gpu": 1, "model": "A100"})
    log = sl.read_log(pd.DataFrame([row | {"ReqTRES": tres}]), nodes=nodes)
    assert sl.replay(log, nodes=nodes).notes == ()
    result = sl.replay(log, nodes=nodes.assign(model="H100"))
    assert result.summary["finished"] == 1
    assert result.notes == ("No node has the GPU models A100, so those jobs take any GPU.",)


def test_sizes_without_a_unit_are_read_only_if_both_tables_have_them():
    def log(job, node):
        return log_of([(0, 10, 1)] * 2, {"node": ["box"], "cpu": [4], "memory": [node]}, memory=job)

    assert starts(log(48, 64)) == starts(log("48G", "64G")) == [0, 10]
    with pytest.raises(sl.InputError, match="the jobs' memory is at most 48 bytes"):
        log(48, "64G")
    with pytest.raises(sl.InputError, match="the nodes' memory is at most 64,000 bytes"):
        log("48G", 64000)


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds():
    jobs = pd.DataFrame({"submit": [45355.375], "run_time": 60, "cpu": 1})
    with pytest.raises(sl.InputError, match="day numbers"):
        sl.read_log(jobs)
    assert sl.read_log(jobs.rename(columns={"submit": "submit_s"})).jobs["submit"][0] == 45355
    assert sl.read_log(jobs.assign(submit=45355)).jobs["submit"][0] == 45355


def test_a_half_life_that_cannot_count_is_noted():
    settings = sl.RoundSettings(half_life=60)
    comparison = sl.compare(log_of(BLOCKED), ["easy", "fair"], round_settings=settings)
    assert [len(it.notes) for it in comparison.values()] == [1, 0]


def test_lost_time_counts_from_the_start_of_the_run():
    log = log_of([(0, 5, 1), (30, 100, 4)])
    assert sl.replay(log, failures=[("box", 40, 50)]).jobs["lost"].tolist() == [0, 10]
