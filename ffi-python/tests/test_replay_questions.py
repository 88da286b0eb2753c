"""The six what-ifs at each sort of site, the ranges of their answers, and why a job waited."""

import json
import pickle
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import num2date

import schedlet as sl
from schedlet import slurm
from schedlet.cli import main
from schedlet.replays.closeness import Closeness
from schedlet.sites import Outage, UserLimit

QUESTIONS = {
    "--add-nodes=2": {"add_nodes": 2},
    "--cap-users=jobs=2": {"user_cap": {"jobs": 2}},
    "--share=vision=90%": {"shares": {"vision": "90%"}},
    "--preemptible-qos=account=vision,checkpoint=30min": {
        "preemptible_qos": {"account": "vision"},
        "checkpoint": 1800,
    },
    "--priority-weight=Fairshare=0": {"priority_weights": {"fair_share": 0}},
    "--maintenance=2024-03-03T08:00,8h": {"maintenance": ("2024-03-03 08:00", 8 * 3600)},
}


def log_of(cores=4, **columns):
    jobs = pd.DataFrame({"submit": 0, "run_time": 100, "cpu": 1, "user": "a", **columns})
    return sl.read_log(jobs, nodes=pd.DataFrame({"node": ["n"], "cpu": [cores]}))


def starts(log, *scenario, **settings):
    return sl.replay(log, *scenario, **settings).jobs["start"].tolist()


@pytest.fixture(scope="module")
def campus(tmp_path_factory):
    return slurm.generate_exports(tmp_path_factory.mktemp("campus"), 1000, 8)


@pytest.fixture(scope="module")
def export(campus):
    return sl.read_log(campus / "sacct.txt", nodes=campus / "slurm.conf")


def run(capsys, *words):
    status = main([*map(str, words)])
    return status, *capsys.readouterr()


@pytest.mark.parametrize("site", ["folder", "fitted", "plain"])
def test_each_option_is_its_keyword_and_changes_the_waits(campus, export, site, capsys):
    site = campus if site == "folder" else site
    files = [campus / "sacct.txt", "--nodes", campus / "slurm.conf", "--site", site, "--json"]
    _, *rows = json.loads(run(capsys, "compare", *files, *QUESTIONS)[1])["scenarios"].items()
    rows = [row for name, row in rows if " " in name]
    for row, (option, keywords) in zip(rows, QUESTIONS.items(), strict=True):
        result = sl.replay(export, site=site, **keywords)
        alone = json.loads(run(capsys, "replay", *files, option)[1])
        assert row["total_wait"] == alone["total_wait"] == result.summary["total_wait"]
        assert (
            row["total_wait"] != sl.replay(export, result.policy, site=site).summary["total_wait"]
        )


def test_a_folder_gives_back_the_waits_of_its_own_log(campus):
    comparison = sl.compare(campus / "sacct.txt", site=campus)
    assert comparison.baseline == "multifactor" and comparison.warning is None
    assert comparison["multifactor"].against_log["mean_difference"] == 0
    assert "Slurm site of 8 nodes" in repr(comparison)


def test_an_export_is_fitted_once_for_all_scenarios(export):
    scenarios = {
        "today": "easy",
        "more": sl.Scenario(add_nodes=1),
        "bare": sl.Scenario(site="plain"),
    }
    today, more, bare = sl.compare(export, scenarios).values()
    assert today.site is more.site and today.site.limits and bare.site != today.site
    first, second = sl.compare(export, {"a": sl.Scenario(site="plain"), "b": "fair"}).values()
    assert first.site == second.site == bare.site


def test_nodes_are_added_by_number_part_name_or_table():
    nodes = pd.DataFrame(
        {"node": ["c1", "c2", "c3", "g1"], "cpu": [4, 4, 4, 8], "gpu": [0, 0, 0, 2]}
    )
    nodes["partition"] = ["cpu", "cpu", "cpu", "gpu"]
    jobs = pd.DataFrame({"submit": [0] * 3, "run_time": 9, "cpu": 1, "gpu": 2, "partition": "gpu"})
    log = sl.read_log(jobs, nodes=nodes)
    listed = pd.DataFrame({"node": ["new"], "cpu": [1], "gpu": [4], "rack": "b"})
    for added, cores, expected in [
        (2, [4, 4], [0, 9, 18]),
        ("2", [4, 4], [0, 9, 18]),
        ("100%", [4, 4, 4, 8], [0, 0, 9]),
        ({"gpu": 1, "g1": 1}, [8, 8], [0, 0, 0]),
        (listed.assign(cpu=2), [2], [0, 0, 0]),
    ]:
        for hardware in (None, sl.Cluster.from_nodes(nodes)):
            result = sl.replay(log, nodes=hardware, add_nodes=added)
            assert result.log.nodes["cpu"].tolist()[4:] == cores
            assert result.jobs["start"].tolist() == expected


def test_a_cap_holds_each_user_and_refusing_jobs_is_no_gain():
    log = log_of(user=["a", "a", "b", "a"], cpu=[1, 1, 1, 4])
    comparison = sl.compare(log, {"today": "easy", "cap": sl.Scenario(user_cap={"cpu": 2})})
    assert comparison.table["mean_wait"].tolist() == [25, 0]
    assert comparison.table["wait_change"].tolist() == [0, 0] and "unfinished" in repr(comparison)
    assert starts(log, user_cap={"jobs": 1}) == [0, 100, 0, 200]


def test_a_share_is_a_part_among_siblings(campus):
    log = log_of(10, queue=["x"] * 10 + ["y"] * 10 + ["z"] * 10)
    result = sl.replay(log, shares={"x": "60%"})
    assert result.jobs.query("start == 0")["queue"].value_counts().to_dict() == {
        "x": 6,
        "y": 2,
        "z": 2,
    }
    assert 'The policy is "fair"' in result.notes[0]
    assert "Shares count under" in sl.replay(log, "easy", shares={"x": 0.6}).notes[0]
    scenarios = {"today": sl.Scenario(), "more": sl.Scenario(shares={"vision": 0.6})}
    comparison = sl.compare(campus / "sacct.txt", scenarios, site=campus)
    tree = comparison["more"]._stage.cluster.tree
    assert tree["vision"].weight == 6 * tree["speech"].weight
    assert "more: The jobs of vision wait" in repr(comparison)


@pytest.mark.parametrize(("checkpoint", "end", "lost"), [(None, 270, 70), ("30s", 210, 10)])
def test_a_preemptible_qos_passes_limits_yields_and_keeps_its_checkpoints(checkpoint, end, lost):
    log = log_of(2, user=["a", "a", "b"], submit=[0, 0, 70], cpu=[1, 1, 2])
    site = sl.FittedSite(limits=[UserLimit("a", {"jobs": 1})])
    result = sl.replay(log, site=site, preemptible_qos={"user": "a"}, checkpoint=checkpoint)
    assert result.jobs[["end", "lost"]].values.tolist() == [[end, lost], [end, lost], [170, 0]]
    assert result.jobs["wait"].tolist() == [end - 100, end - 100, 0]
    assert result.utilisation["cpu"] * np.ptp(result.log_span) == pytest.approx(200)
    assert result.why(log.jobs["job"][0]).reasons["reason"][0] == "ran"


def test_jobs_make_way_only_for_a_window_that_is_planned():
    log = log_of(submit=[0, 60, 300])
    assert starts(log, maintenance=(50, "2min")) == [170, 170, 300]
    surprise = sl.Window("cut", start=50, end=170, nodes="n", planned=False)
    assert starts(log, windows=[surprise]) == [0, 170, 300]
    assert pickle.loads(pickle.dumps(surprise)) == surprise
    part = sl.Window("part", start=50, end=170, cpu=3, planned=False)
    assert starts(log, windows=[part]) == [0, 100, 300]


def test_steps_and_workers_meet_the_same_outages(export):
    first = int(export.jobs["submit"].min())
    stalls = [Outage(it, it + 9000) for it in range(first, first + 500_000, 40_000)]
    site = replace(sl.fit_site(export), stalls=stalls, delay=20)
    whole, stepped = sl.replay(export, site=site), sl.SteppedReplay(export, site=site)
    stepped.step(first + 44_000)
    while stepped.step():
        pass
    assert stepped.finish().jobs.equals(whole.jobs)
    assert not whole.jobs["start"].between(first + 40_000, first + 48_999).any()
    scenarios = sl.grid(add_nodes=[0, 2])
    with ProcessPoolExecutor(1) as pool:
        far = sl.compare(export, scenarios, site=site, executor=pool)
    assert far.table.equals(sl.compare(export, scenarios, site=site).table)


def test_a_range_covers_the_plausible_fits_and_no_others():
    log = log_of(submit=[0] * 8, logged_wait=np.repeat([0, 1000, 2000, 3000], 2), run_time=1000)
    site = sl.FittedSite(short_days=[Outage(0, 10**6, cpu=2)], limits=[UserLimit("a", {"jobs": 4})])
    scenarios = {"today": "easy", "more": sl.Scenario(add_nodes=1)}
    comparison = sl.compare(log, scenarios, site=site)
    expected = {"site": -2 / 3, "without short days": 0, "without limits": -5 / 6}
    assert comparison.fits.loc["more"].to_dict() == pytest.approx(expected)
    assert "-67%  -83% to 0%" in repr(comparison)
    assert comparison.plot().axes[0].texts[1].get_text().endswith("\n-83% to 0%")
    assert "range" not in repr(sl.compare(log, scenarios, site=site, ranges=False))
    # Without its limit, this site is far from the log.
    limited = sl.FittedSite(limits=[UserLimit("a", {"jobs": 2})])
    assert [*sl.compare(log, scenarios, site=limited).fits] == ["site"]


@pytest.mark.parametrize(("logged", "is_far"), [(990, False), (1010, True), (240, True)])
def test_a_baseline_far_from_the_log_says_so_first(logged, is_far):
    log = log_of(1, run_time=1000, logged_wait=[0, 2 * logged])
    for result in (sl.replay(log), sl.compare(log, ["easy", "fair"])):
        assert repr(result).startswith("Warning: the baseline is a factor of 2.") == is_far
        assert result._repr_html_().startswith("<p><b>Warning") == is_far
    assert any(it.get_text().startswith("Warning") for it in result.plot().texts) == is_far


def test_a_share_gets_no_credit_for_the_policy_that_it_needs():
    log = log_of(2, queue=["x", "x", "y"])
    scenarios = {"today": "easy", "alone": "fair", "share": sl.Scenario(shares={"y": "50%"})}
    comparison = sl.compare(log, scenarios)
    today, alone, share = (it.jobs["wait"].tolist() for it in comparison.values())
    assert share == alone != today
    words = "share: Compared with alone, the jobs of y wait (.*) in place of \\1, and"
    assert re.search(words, repr(comparison))


def test_rules_of_another_period_are_pointed_out(export):
    site = sl.fit_site(export)
    assert not any("leaves out" in it for it in sl.replay(export, site=site).notes)
    slipped = replace(site, down_time=[Outage("2025-03-02", "2025-03-03")])
    assert "leaves out 1 of the site's" in repr(sl.replay(export, site=slipped))
    later = replace(export, jobs=export.jobs.assign(submit=export.jobs["submit"] + 90 * 86400))
    count = len(site.limits)
    assert f"leaves out {count} of the site's {count} " in repr(sl.replay(later, site=site))


def test_a_change_that_the_means_do_not_give_is_explained():
    log = log_of(user=["a", "a", "b"], cpu=[2, 2, 4])
    caps = {"cap": sl.Scenario(user_cap={"cpu": 2}), "shut": sl.Scenario(user_cap={"jobs": 0})}
    text = repr(sl.compare(log, {"today": "easy", "same": "fcfs", **caps}))
    assert "cap: The change is that of the 2 jobs" in text and "50 s in place of 0 s" in text
    assert text.count("The change is") == 1 and "nan" not in text


def test_the_span_is_noted_once_and_for_all_scenarios():
    log = log_of(submit=range(0, 1000, 10), run_time=20, logged_wait=0)
    slow = {name: sl.Scenario(user_cap={"jobs": 1}) for name in ("slow", "as slow")}
    comparison = sl.compare(log, {"today": "easy", **slow})
    assert not comparison["today"].notes
    assert repr(comparison).count("own span") == repr(comparison).count("\nUtilisation") == 1


def test_maintenance_says_when_it_is_and_takes_a_timedelta():
    log = log_of(submit=pd.to_datetime(["2024-03-01 10:00"]))
    for length, end in [("8", "10:00:08"), (timedelta(hours=8), "18:00:00")]:
        notes = sl.replay(log, maintenance=("2024-03-01 10:00", length)).notes
        assert notes[0] == f"All nodes stop from 2024-03-01 10:00:00 to 2024-03-01 {end}."


def test_closeness_has_the_three_measures():
    ours, theirs = np.array([60, 180, 420]), np.array([180, 0, 60])
    assert Closeness.of(ours, theirs) == pytest.approx((2.75, 2, -0.5))


def test_why_gives_dates_both_waits_and_each_reason_in_turn():
    times = pd.to_datetime(["2024-03-01 10:00"] * 2 + ["2024-03-01 09:59"])
    log = log_of(
        2,
        job=[1, 2, 3],
        submit=times,
        user=["a", "a", "b"],
        run_time=[600, 5, 4000],
        logged_wait=7200,
    )
    site = sl.FittedSite(
        delay=30,
        limits=[UserLimit("a", {"jobs": 1})],
        stalls=[Outage("2024-03-01 10:10:30", "2024-03-01 11:00")],
    )
    story = sl.replay(log, site=site).why(2)
    assert story.reasons["reason"].tolist() == ["begin_time", "limit", "first_in_line"]
    assert (story.reasons["end"] - story.reasons["start"]).tolist() == [30, 600, 2970]
    assert repr(story).splitlines()[:3] == [
        "Job 2 came at 2024-03-01 10:00:00",
        "  replayed: waited 60.0 min, until 2024-03-01 11:00:00",
        "  logged: waited 2.0 h, until 2024-03-01 12:00:00",
    ]
    assert "under limit jobs 1 for user a" in repr(story)
    never = sl.replay(log_of(job=[1], cpu=[9])).why(1)
    assert never.reasons["reason"].tolist() == ["never"] and "never finished" in repr(never)
    assert sl.replay(log_of(job=[1])).why(1).reasons.empty


def test_plots_have_dates_logged_use_and_nodes_in_natural_order(export):
    result = sl.replay(export, site="plain", nodes=export.nodes[::-1], add_nodes=11)
    upper, lower = result.plot_utilisation().axes
    assert f"{num2date(lower.get_xlim()[0]):%Y-%m-%d}" == "2024-03-01"
    assert "gpu, as logged" in [it.get_text() for it in upper.get_legend().get_texts()]
    names = [it.get_text() for it in result.plot_schedule().axes[0].get_yticklabels()]
    assert names == [*(f"added-{it}" for it in range(1, 12)), *(f"gpu{it}" for it in range(1, 9))]


def test_a_fit_is_saved_and_given_back_on_the_command_line(campus, tmp_path, capsys):
    files, saved = (
        ["replay", campus / "sacct.txt", "--nodes", campus / "slurm.conf"],
        tmp_path / "s.toml",
    )
    status, printed, _ = run(capsys, *files, "--save-site", saved)
    assert status == 0 and "Fitted site\n  limits: " in printed
    assert run(capsys, *files, "--site", saved)[1] == printed
    for words, message in [
        (["--site", saved, "--save-site", saved], "is an input"),
        (["--site", campus, "--out", campus / "qos.txt"], "is an input"),
        (["--site", campus, "--save-site", saved], "not fitted"),
        (["--site", "fited"], "Did you mean 'fitted'"),
        (["--add-nodes", 1, "--add-nodes", 2], "each what-if once"),
    ]:
        status, printed, error = run(capsys, *files, *words)
        assert (status, printed) == (1, "") and message in error


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"site": 3}, "a site is"),
        ({"add_nodes": -1}, "number of nodes to add"),
        ({"add_nodes": 1.5}, "whole number"),
        ({"add_nodes": {"m": 1}}, "no node or partition 'm'"),
        ({"add_nodes": pd.DataFrame({"node": ["n"], "cpu": [1]})}, "has it already"),
        ({"user_cap": {"cpus": 1}}, "Did you mean 'cpu'"),
        ({"shares": {"a": 40}}, "like '40%'"),
        ({"shares": {"aa": 0.4}}, "no account or queue 'aa'"),
        ({"shares": {"a": 0.6, "b": 0.6}}, "more than 100%"),
        ({"preemptible_qos": {"qos": "low"}}, "no job has the qos 'low'"),
        ({"preemptible_qos": {"colour": "red"}}, "chosen by"),
        ({"preemptible_qos": {}}, "say which jobs"),
        ({"preemptible_qos": "a"}, "needs a key"),
        ({"checkpoint": "often"}, "checkpoint: 'often' is not a duration"),
        ({"priority_weights": {"qos": 1}}, "needs a site from Slurm's exports"),
        ({"priority_weights": {"size": 1}}, "not one of the weights"),
        ({"maintenance": "2024-03-01"}, "a start and a length"),
        ({"maintenance": ("2024-03-01", "1h")}, "outside the log"),
    ],
)
def test_a_slip_in_a_question_is_named(keywords, words):
    with pytest.raises(sl.InputError, match=words):
        sl.replay(log_of(user=["a", "b"]), **keywords)
