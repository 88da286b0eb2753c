"""Windows, the depth of backfill, judges and lost work in a replay."""

import pandas as pd
import pytest

import schedlet as sl
from schedlet.cli import main

# The log begins at 2024-01-01 00:00.
ORIGIN = 1_704_067_200


def table_of(*rows):
    jobs = pd.DataFrame(rows, columns=["job", "submit", "run_time", "cpu"])
    return jobs.assign(submit=jobs["submit"] + ORIGIN, time_limit=jobs["run_time"])


def log_of(*rows):
    return sl.read_log(table_of(*rows), nodes=pd.DataFrame({"node": ["n"], "cpu": [4]}))


def starts(replay):
    return (replay.jobs["start"] - ORIGIN).tolist()


FOUR = [("a", 0, 10, 3), ("b", 0, 10, 2), ("c", 0, 10, 4), ("d", 0, 30, 1)]
SHALLOW, DEEP = [0, 10, 30, 0], [0, 10, 20, 30]


def test_a_scenario_has_a_depth():
    scenarios = {"one": sl.Scenario(depth=1), "all": sl.Scenario(depth=None), "open": "easy"}
    compared = sl.compare(log_of(*FOUR), scenarios, depth=2)
    assert [starts(it) for it in compared.values()] == [SHALLOW, DEEP, DEEP]
    assert starts(sl.replay(log_of(*FOUR))) == SHALLOW
    assert starts(sl.replay(log_of(*FOUR), round_settings=sl.RoundSettings(depth=2))) == DEEP
    assert repr(scenarios["all"]) == "Scenario(depth=None)"


@pytest.mark.parametrize(("depth", "expected"), [("1", SHALLOW), ("2", DEEP), ("all", DEEP)])
def test_the_command_takes_a_depth(depth, expected, tmp_path):
    jobs, nodes, out = (tmp_path / f"{name}.csv" for name in ("jobs", "nodes", "out"))
    table_of(*FOUR).to_csv(jobs, index=False)
    nodes.write_text("node,cpu\nn,4\n")
    assert not main(["replay", str(jobs), f"--nodes={nodes}", f"--depth={depth}", f"--out={out}"])
    assert (pd.read_csv(out)["start"] - ORIGIN).tolist() == expected


def test_a_window_holds_whether_it_is_the_scenarios_or_the_clusters():
    log = log_of(("short", 0, 60, 1), ("long", 0, 61, 1), ("longer", 0, 62, 1))
    window = sl.Window("upgrade", start="2024-01-01 00:01", end=ORIGIN + 200, nodes="n")
    cluster = sl.Cluster.from_nodes(log.nodes)
    cluster.round(1000)
    cluster.add_window("upgrade", start=ORIGIN + 60, end=ORIGIN + 200, nodes="n")
    for replay in [sl.replay(log, windows=[window]), sl.replay(log, nodes=cluster)]:
        assert starts(replay) == [0, 200, 200]
        wait = replay.why_waiting("longer")
        assert (wait.window, wait.expected_start) == ("upgrade", ORIGIN + 200)
    assert list(cluster.windows) == ["upgrade"]


def test_a_reservation_admits_the_jobs_with_its_access():
    log = log_of(("other", 0, 10, 2), ("pupil", 0, 10, 2))
    windows = [sl.Window("lesson", end=ORIGIN + 50, cpu=3, access="class")]
    replay = sl.replay(log, windows=windows, access=lambda it: it["job"].map({"pupil": "class"}))
    assert starts(replay) == [50, 0]
    assert starts(sl.replay(log, windows=windows, access="class")) == [0, 0]
    with pytest.raises(sl.InputError, match="no window has the access 'clas'"):
        sl.replay(log, windows=windows, access="clas")
    with pytest.raises(sl.InputError, match="before the log begins"):
        sl.replay(log, windows=[sl.Window("early", end=50, cpu=1)])


def test_a_wait_names_the_other_job_as_the_log_does():
    wait = sl.replay(log_of(FOUR[0], *FOUR[2:])).why_waiting("d")
    assert wait.other_job == "c"
    assert "job c" in str(wait)


def test_lost_work_is_apart_from_utilisation_and_part_of_the_wait():
    cases = []
    replay = sl.replay(
        log_of(("low", 0, 50, 4), ("urgent", 20, 10, 4)),
        priority=lambda jobs: jobs["job"] == "urgent",
        preemptible=True,
        judge=lambda job, case: cases.append(case) or True,
    )
    assert {(it.job.name, it.ran, it.evictions, it.displacer.name) for it in cases} == {
        (0, 20, 0, 1)
    }
    assert (replay.utilisation, replay.lost_utilisation) == ({"cpu": 0.75}, {"cpu": 0.25})
    assert replay.summary["cpu_lost"] == 0.25
    assert replay.jobs[["wait", "lost"]].iloc[0].tolist() == [30, 20]
    assert "cut short: cpu 25.0%" in repr(replay)
    used, lost = (it.get_data().values.mean() for it in replay.plot_utilisation().axes[0].patches)
    assert (used, lost) == pytest.approx((0.75, 0.25), abs=0.02)


def test_why_a_job_waited_on_a_date():
    nodes = pd.DataFrame({"node": ["n"], "cpu": [4]})
    replay = sl.replay(sl.read_log(table_of(*FOUR), nodes=nodes, timezone="Asia/Tokyo"))
    wait = replay.why_waiting("c", at=ORIGIN + 15)
    for at in ["2024-01-01T09:00:15", pd.Timestamp("2024-01-01 00:00:15Z"), ORIGIN + 15.5]:
        assert replay.why_waiting("c", at=at)[:2] == wait[:2]
    with pytest.raises(sl.StateError, match="was not waiting"):
        replay.why_waiting("c", at="2024-01-01 00:00:15")
    for at in ["noon", [3]]:
        with pytest.raises(sl.InputError, match="`at` must be"):
            replay.why_waiting("c", at=at)
