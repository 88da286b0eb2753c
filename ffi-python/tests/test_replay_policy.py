"""Replays on a cluster with a tree or limits, and by multifactor priority."""

import pickle

import pandas as pd
import pytest

import schedlet as sl
from schedlet.cli import main

ORIGIN = 1_000_000


def table(*rows):
    jobs = pd.DataFrame(rows, columns=["user", "submit", "run_time", "cpu"])
    return jobs.assign(submit=jobs["submit"] + ORIGIN, time_limit=jobs["run_time"])


def cluster_of(**settings):
    cluster = sl.Cluster(round_settings=sl.RoundSettings(**settings))
    cluster.add_node("n", cpu=4)
    return cluster


def starts(*arguments, **keywords):
    return (sl.replay(*arguments, **keywords).jobs["start"] - ORIGIN).tolist()


PAIR = table(("ann", 0, 100, 1), ("bo", 0, 100, 1))


def test_a_parents_cap_holds_its_leaves():
    cluster = cluster_of()
    cluster.add_queue("lab", jobs_max=1)
    for user in ["ann", "bo"]:
        cluster.add_queue(f"lab/{user}", parent="lab")
    result = sl.replay(PAIR, nodes=cluster, queue=lambda jobs: "lab/" + jobs["user"].astype(str))
    assert result.jobs[["queue", "wait"]].values.tolist() == [["lab/ann", 0], ["lab/bo", 100]]
    with pytest.raises(sl.InputError, match="'lab' is not a leaf"):
        sl.replay(PAIR, nodes=cluster, queue="lab")


@pytest.mark.parametrize(
    "limits", ["all", lambda jobs: [["all"]] * 2, lambda jobs: jobs["user"].map(lambda _: "all")]
)
def test_limits_on_time_count_seconds(limits):
    cluster = cluster_of()
    cluster.add_limit("all", amount_seconds={"cpu": 199}, time_limit_max=100)
    result = pickle.loads(pickle.dumps(sl.replay(PAIR, nodes=cluster, limits=limits)))
    assert result.jobs["wait"].tolist() == [0, 100]
    wait = result.why_waiting(result.jobs["job"].iloc[1])
    assert (wait.limit, wait.shortage) == ("all", ("cpu", 199, 100, 100, "amount_seconds"))


def test_a_job_without_a_limit_is_free_of_it_and_a_note_says_if_all_are():
    cluster = cluster_of()
    cluster.add_limit("ann", jobs_max=1)
    own = {"nodes": cluster, "counts_in": lambda jobs: ["ann", None]}
    assert starts(PAIR, **own, limits=lambda jobs: [None, "ann"]) == [0, 100]
    assert starts(PAIR, nodes=cluster, limits=lambda jobs: jobs["user"].map({"ann": "ann"})) == [
        0,
        0,
    ]
    assert "hold no job" in sl.replay(PAIR, nodes=cluster).notes[0]


CONTEST = table(("ann", 0, 100, 4), ("ann", 1, 10, 4), ("bo", 2, 10, 4))


@pytest.mark.parametrize(
    ("usage", "expected"), [(0, [0, 110, 100]), (150, [0, 110, 100]), (250, [0, 100, 110])]
)
def test_usage_is_billed_at_passes_in_the_logs_seconds(usage, expected):
    cluster = cluster_of(period=1000, period_offset=ORIGIN + 50)
    cluster.add_queue("bo")
    cluster.set_usage("bo", usage)
    assert starts(CONTEST, "multifactor", nodes=cluster, billing=4) == expected


def test_a_rank_counts_in_points():
    keywords = {"nodes": cluster_of(period=10), "rank": lambda jobs: [0, -9000, 0]}
    assert starts(CONTEST, "multifactor", **keywords) == [0, 100, 110]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"billing": -1}, "billing must be"),
        ({"limits": lambda jobs: ["a"]}, "each of the 2 jobs"),
        ({"limits": "nobody"}, "no limit 'nobody'"),
        ({"queue": lambda jobs: ["a"] * 3}, "each of the 2 jobs"),
        ({"rank": 1, "order": lambda jobs: jobs["cpu"]}, "not both"),
    ],
)
def test_a_mistake_is_named(keywords, words):
    with pytest.raises(sl.InputError, match=words):
        sl.replay(PAIR, nodes=cluster_of(), **keywords)


def test_the_command_line_has_the_policy(tmp_path):
    table(("ann", 0, 900, 4), ("ann", 1, 10, 4), ("bo", 2, 10, 4)).to_csv(
        tmp_path / "jobs", index=False
    )
    (tmp_path / "nodes").write_text("node,cpu\nn,4\n")
    files = [
        str(tmp_path / "jobs"),
        "--nodes",
        str(tmp_path / "nodes"),
        "--out",
        str(tmp_path / "o"),
    ]
    assert main(["replay", *files, "--policy", "multifactor"]) == 0
    assert (pd.read_csv(tmp_path / "o")["start"] - ORIGIN).tolist() == [0, 910, 900]
