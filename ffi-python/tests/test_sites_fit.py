"""A fit finds the rules of a known site in the log that it would write, and invents none."""

import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import schedlet as sl
from schedlet.replays.dates import Dates
from schedlet.sites import Outage, UserLimit

sys.path.append(str(Path(__file__).parents[2] / "benches/python"))
from fidelity import LOGS
from known_sites import DAY, gain, logged_at, pooled_workload, sites_for


@pytest.fixture(scope="module", params=["pool", "nodes"])
def workload(request):
    if request.param == "pool":
        return pooled_workload(5000, seed=7)
    # The runs that an eviction cuts short would be missing from the log.
    log = sl.generate_log(5000, 8, load=0.7, seed=7)
    return replace(log, jobs=log.jobs.drop(columns="preemptible"))


@pytest.mark.parametrize("policy", ["easy", "fcfs", "fair", "smallest", "multifactor"])
@pytest.mark.parametrize("depth", [1, 10])
def test_a_site_without_rules_gets_none(workload, policy, depth):
    log = logged_at(workload, sl.Scenario(policy, depth=depth))
    assert log.jobs["logged_wait"].mean() > 600
    assert sl.fit_site(log) == sl.FittedSite()


@pytest.mark.parametrize("name", ["limits on jobs", "limits on cores", "limits and outages"])
def test_the_gain_from_more_hardware_is_that_of_the_real_site(workload, name):
    known = sites_for(workload)[name]
    log, truth = logged_at(workload, known), gain(workload, known)
    fitted, plain = (abs(gain(log, sl.Scenario(site=it)) - truth) for it in ("fitted", "plain"))
    assert fitted < 10 and fitted < plain + 1


def test_it_finds_the_size_of_a_limit_and_no_short_day():
    workload = pooled_workload(5000, seed=7)
    site = sl.fit_site(logged_at(workload, sites_for(workload)["limits on jobs"]))
    caps = pd.Series([tuple(it.caps.items()) for it in site.limits])
    assert caps.mode().item() == (("jobs", 4),)
    assert not site.short_days


def test_it_finds_each_outage_and_no_limit(workload):
    known = sites_for(workload)["outages"]
    site = sl.fit_site(logged_at(workload, known))
    ends = {it.end for it in known.site.down_time}
    assert {it.end for it in (*site.down_time, *site.stalls)} >= ends
    assert not site.limits


def test_missing_cores_are_found_in_their_own_partition():
    count = 3000
    jobs = pd.DataFrame({"submit": np.arange(count) * 200, "run_time": 3500, "time_limit": 3600})
    jobs = jobs.assign(cpu=1, user=[f"u{it % 7}" for it in range(count)], partition="a")
    jobs = pd.concat([jobs, jobs.iloc[::10].assign(partition="b")], ignore_index=True)
    nodes = pd.DataFrame({"node": ["a", "b"], "cpu": 24, "partition": ["a", "b"]})
    workload = sl.read_log(jobs, nodes=nodes)
    short = Outage(2 * DAY, 4 * DAY, cpu=12, partitions=["a"])
    site = sl.fit_site(logged_at(workload, sl.Scenario(site=sl.FittedSite(short_days=[short]))))
    assert Outage(3 * DAY, 4 * DAY, cpu=12, partitions=("a",)) in site.short_days
    assert {it.partitions for it in site.short_days} == {("a",)}


def test_a_delay_is_found_and_no_start_is_copied():
    workload = pooled_workload(2000, seed=1, load=0.3)
    log = logged_at(workload, sl.Scenario(site=sl.FittedSite(delay=45)))
    assert sl.fit_site(log) == sl.FittedSite(delay=45)
    # One job that somebody held for an hour says nothing about the site.
    row = log.jobs["logged_wait"].iloc[1000:].idxmin()
    log.jobs.loc[row, "logged_wait"] += 3600
    assert sl.replay(log, site="fitted").jobs.loc[row, "wait"] == 45


def test_a_small_log_gets_no_rule_and_says_why(workload):
    log = logged_at(workload, sites_for(workload)["limits on jobs"])
    site = sl.fit_site(replace(log, jobs=log.jobs.head(99)))
    assert site == sl.FittedSite() and "needs 100 logged waits, and the log has 99" in repr(site)
    assert "has none" in repr(sl.fit_site(workload))


@pytest.fixture
def swf(tmp_path):
    """Two partitions of 4 and 2 processors. Jobs get 2 where they ask for 1, and overrun."""
    lines = ["; MaxProcs: 6", "; UnixStartTime: 1700000000", "; TimeZoneString: Europe/Berlin"]
    for job in range(300):
        times = f"{job // 3 * 100} 0 100"
        lines.append(f"{job + 1} {times} 2 -1 -1 1 60 -1 1 7 -1 -1 -1 {job % 3 // 2 + 1} -1 -1")
    (tmp_path / "log.swf").write_text("\n".join(lines))
    return sl.read_log(tmp_path / "log.swf")


def test_an_swf_log_is_plain_unless_it_is_fitted(swf):
    assert sl.replay(swf).utilisation["cpu"] == pytest.approx(0.3, abs=0.01)
    result = sl.replay(swf, site="fitted")
    assert result.site == sl.FittedSite(real_use=True, pools={"1": 4, "2": 2})
    assert result.utilisation["cpu"] == pytest.approx(1)
    assert result.jobs["node"].head(3).tolist() == ["1", "1", "2"]
    assert "came at 2023-11-14 23:13:20" in repr(result.why(1))


def test_pools_grow_with_the_machine_and_edited_jobs_stay_edited(swf):
    site = sl.fit_site(swf)
    for change, sizes in [
        ({"add_nodes": "50%"}, [6, 3]),
        ({"add_nodes": {"2": 5}}, [4, 7]),
        ({"nodes": pd.DataFrame({"node": ["n"], "cpu": [12]})}, [8, 4]),
    ]:
        assert sl.replay(swf, site=site, **change).log.nodes["cpu"].tolist() == sizes
    edited = replace(swf, jobs=swf.jobs.iloc[::-3].assign(run_time=7).reset_index(drop=True))
    jobs = sl.replay(edited, site=site).jobs
    assert set(jobs["end"] - jobs["start"]) == {7} and set(jobs["node"]) == {"2"}


def test_no_job_of_a_cut_log_ends_before_it_opens():
    jobs = pd.DataFrame({"submit": [0, 0, 900], "run_time": [100, 2000, 500], "cpu": 1})
    log = sl.read_log(jobs, nodes=pd.DataFrame({"node": ["n"], "cpu": [4]}))
    assert sl.replay(log, site=sl.FittedSite(opens=1000)).jobs["start"].tolist() == [900, 0, 900]


def test_a_limit_holds_the_jobs_of_its_time_and_counts_all_the_users():
    jobs = pd.DataFrame({"submit": [0, 0, 10, 10, 20], "run_time": 100, "cpu": 1, "user": "a"})
    log = sl.read_log(jobs, nodes=pd.DataFrame({"node": ["n"], "cpu": [9]}))
    site = sl.FittedSite(limits=[UserLimit("a", {"jobs": 3}, 10, 20), UserLimit("b", {"cpu": 1})])
    result = sl.replay(log, site=site)
    assert result.jobs["start"].tolist() == [0, 0, 10, 100, 20]
    assert result.notes == ("The site limits users who have no job: b.",)


def test_a_saved_site_loads_as_it_was_and_can_be_edited(tmp_path):
    moment = datetime(2024, 3, 1, tzinfo=UTC)
    site = sl.FittedSite(
        real_use=True,
        pools={"a b": 4},
        delay=30,
        opens=moment,
        limits=[
            UserLimit('é"\n\x7f]', {"jobs": 2, "memory": "4G"}, moment),
            UserLimit("7", {"gpu": 0.5}),
        ],
        down_time=[Outage(5, 10, planned=True)],
        stalls=[Outage("2024-03-01", "2024-03-02 10:00")],
        short_days=[Outage(0, DAY, cpu=3, partitions=["x"])],
    )
    site.save(path := tmp_path / "site.toml")
    assert sl.load_site(path) == site
    edited = path.read_text("utf-8").replace("delay = 30", "delay = 5").replace("\n", "\r\n")
    path.write_bytes(edited.encode("utf-8-sig"))
    assert sl.load_site(path) == replace(site, delay=5)
    assert "&lt;b&gt;" in sl.FittedSite(pools={"<b>": 1})._repr_html_()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dealy = 3", "Did you mean 'delay'"),
        ("delay = -3", "delay must be a whole number"),
        ("delay = ", "TOML"),
        ("real_use = 'no'", "true or false"),
        ("pools = 3", "mapping"),
        ("limits = 3", "list of rows"),
        ("limits = [{jobs = 3}]", "names no user"),
        ("limits = [{user = 'a'}]", "caps nothing"),
        ("limits = [{user = 'a', jobs = 1.5}]", "whole number"),
        ("stalls = [{start = 5}]", "needs a start and an end"),
        ("stalls = [{start = 5, end = 5}]", "must end after"),
        ("stalls = [{start = 'soon', end = 5}]", "a date like"),
        ("stalls = [{start = 1, end = 5, cpus = 1}]", "Did you mean 'cpu'"),
    ],
)
def test_a_slip_in_a_saved_site_is_named(tmp_path, text, words):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(sl.InputError, match=rf"site\.toml: .*{words}"):
        sl.load_site(tmp_path / "site.toml")


def test_an_outage_may_span_the_hour_that_is_repeated():
    dates = Dates("Europe/Berlin", are_known=True)
    start = dates.seconds("start", "2024-10-27 00:45Z")
    outage = Outage(dates.moment(start), dates.moment(start + 1800))
    assert "30.0 min from 2024-10-27 02:45:00" in repr(sl.FittedSite(stalls=[outage]))


def test_real_logs_are_replayed_closely(data):
    figures = pd.DataFrame(
        sl.replay(data / path, site="fitted").against_log for path in LOGS.values()
    )
    factors = np.exp(np.abs(np.log(figures["ratio"])))
    assert factors.median() <= 1.5 and (factors <= 2).mean() >= 0.75
    assert figures["distance"].median() <= 1.7 and figures["rank"].median() >= 0.35
