"""`schedlet replay`, `compare` and `demo`."""

import gzip
import json

import pandas as pd
import pytest

from schedlet.cli import main

SWF = """\
; MaxProcs: 4
7 50 0 100 3 -1 -1 3 100 -1 1 1 -1 -1 -1 -1 -1 -1
8 50 0 10 4 -1 -1 4 10 -1 1 2 -1 -1 -1 -1 -1 -1
9 50 0 20 1 -1 -1 1 20 -1 1 2 -1 -1 -1 -1 -1 -1
10 60 0 0 1 -1 -1 1 20 -1 1 2 -1 -1 -1 -1 -1 -1
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.swf.gz").write_bytes(gzip.compress(SWF.encode()))
    (tmp_path / "more.csv").write_text("node,cpu\na,4\nb,4\n")

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_replay_writes_the_logs_own_ids_and_seconds(run, tmp_path):
    status, out, err = run("replay log.swf.gz --policy FCFS --out f.csv --plot f.png --why 9")
    assert (status, err) == (0, "schedlet: dropped 1: no run time\n")
    assert "3 jobs on 4 processors" in out
    assert "Job 9 came at" in out
    rows = pd.read_csv("f.csv")[["job", "submit", "start", "end"]].values.tolist()
    assert rows == [[7, 50, 50, 150], [8, 50, 150, 160], [9, 50, 160, 180]]
    assert (tmp_path / "f.png").stat().st_size > 5000


def test_replay_as_json(run):
    figures = json.loads(run("replay log.swf.gz --json")[1])
    assert (figures["total_wait"], figures["dropped"]) == (100, {"no run time": 1})
    assert figures["queues"]["2"]["mean_wait"] == 50


def test_compare_policies_nodes_and_weights(run):
    assert list(json.loads(run("compare log.swf.gz --json")[1])["scenarios"]) == [
        *("easy", "fcfs", "fair", "smallest", "multifactor")
    ]
    status, out, _ = run(
        "compare log.swf.gz --try-nodes more.csv --try-weights 1=2,2=1 --out t.csv --plot t.svg"
    )
    assert status == 0
    assert "easy against the log" in out
    waits = pd.read_csv("t.csv", index_col="scenario")["total_wait"].to_dict()
    assert waits == {"easy": 100, "easy on more.csv": 0, "fair with 1=2,2=1": 100}


def test_the_demo_has_queues_gangs_and_evictions(run):
    figures = json.loads(run("demo --jobs 2000 --nodes 8 --json")[1])["scenarios"]
    assert figures["smallest"]["mean_wait"] < figures["fcfs"]["mean_wait"]
    assert figures["fair"]["evictions"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay absent.swf", "absent.swf"),
        ("replay log.swf.gz --policy best", "not one of easy"),
        ("replay log.swf.gz --out log.swf.gz", "would be overwritten"),
        ("replay log.swf.gz --plot f.doc", "must end in .png"),
        ("replay log.swf.gz --out f.png --plot f.png", "the same file"),
        ("replay log.swf.gz --why 99", "no job '99'"),
        ("replay log.swf.gz --half-life nan", "half_life must be"),
        ("replay log.swf.gz --weights 1=-1", "weight"),
        ("replay log.swf.gz --qos-priority a=b", "whole number"),
        ("compare log.swf.gz --try-weights 3", "expected NAME=VALUE"),
        ("compare log.swf.gz --try-nodes more.csv --out more.csv", "would be overwritten"),
        ("compare more.csv", "submit"),
        ("demo --jobs 0", "jobs"),
    ],
)
def test_an_error_is_one_line(run, line, message):
    status, out, err = run(line)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert "unexpected" not in err


def test_a_missing_column_is_named_with_its_command(run, data):
    status, _, err = run(f"replay {data}/sacct/kabre.txt.gz")
    assert status == 1
    assert "lacks the columns JobID" in err
    assert "sacct --allusers" in err


def test_a_kind_of_plot_needs_a_file(run):
    status, _, err = run("replay log.swf.gz --plot-of shares")
    assert (status, "needs --plot" in err) == (1, True)
