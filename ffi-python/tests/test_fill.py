"""The `schedlet` command, through `fill`."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from schedlet.cli import main

NODES = "node,cpu,memory,gpu,model\nsmall,4,16G,0,\nbig,16,64G,2,A100\n"


@pytest.fixture
def fill(tmp_path, capsys):
    """Runs the command on two texts, and gives its status, its rows and what it printed."""

    def run(jobs, nodes=NODES, *options):
        files = [tmp_path / name for name in ("jobs.csv", "nodes.csv", "out.csv")]
        for file, text in zip(files, [jobs, nodes], strict=False):
            file.write_text(text, encoding="utf-8")
        jobs, nodes, out = map(str, files)
        status = main(["fill", jobs, "--nodes", nodes, "--out", out, *options])
        rows = list(csv.reader(files[2].read_text("utf-8").splitlines())) if status == 0 else None
        assert status == 0 or not files[2].exists()
        return status, rows, capsys.readouterr()

    return run


def test_writes_a_row_for_each_job_in_file_order(fill):
    jobs = "job,cpu,memory,gpu\na,2,4G,0\nb,1,1G,0.5\nb,1,1G,0.5\nc,1,1G,2\nd,1,1G,1\ne,99,1G,0\n"
    status, rows, printed = fill(jobs, NODES, "--score", "first-fit")
    assert (status, rows[0]) == (0, ["job", "node", "devices"])
    assert rows[1:] == [
        ["a", "small", ""],
        ["b", "big", "0"],
        ["b", "big", "0"],
        ["c", "", ""],
        ["d", "big", "1"],
        ["e", "", ""],
    ]
    assert "Placed 4 of 6 jobs on 2 nodes" in printed.out


def test_several_gpus_and_models(fill):
    _, rows, _ = fill("job,cpu,gpu,gpu_spec\na,1,1,T4\nb,1,2,T4|A100\n")
    assert rows[1:] == [["a", "", ""], ["b", "big", "0|1"]]


def test_a_gang_has_one_row(fill):
    _, rows, _ = fill("job,members,cpu\npair,2,1\ntrio,3,1\n", NODES, "--score", "first-fit")
    assert rows[1:] == [["pair", "small;big", ""], ["trio", "", ""]]


def test_nodes_without_gpus_refuse_gpu_jobs(fill):
    _, rows, _ = fill("job,cpu,gpu\na,1,1\nb,1,0\n", "node,cpu,gpu\nn,4,0\n")
    assert rows[1:] == [["a", "", ""], ["b", "n", ""]]


@pytest.mark.parametrize(("score", "node"), [("first-fit", "small"), ("SPREAD", "big")])
def test_score_is_chosen_by_name(fill, score, node):
    _, rows, printed = fill("job,cpu\na,1\n", NODES, "--score", score, "--json")
    assert rows[1][1] == node
    figures = json.loads(printed.out)
    assert (figures["placed"], figures["allocated_percent"]["cpu"]) == (1, 5)


def test_formulas_stay_text(fill):
    _, rows, _ = fill('job,cpu\n=1+1,1\n"a,""b""",1\n', "node,cpu\n@n,4\n")
    assert rows[1:] == [["'=1+1", "'@n", ""], ['a,"b"', "'@n", ""]]


@pytest.mark.parametrize(
    ("jobs", "nodes", "cause"),
    [
        ("job,cpu\na,lots\n", NODES, "lots"),
        ("job,cpu,memroy\na,1,1G\n", NODES, "Did you mean 'memory'?"),
        ("job,cpu\na,1\n", "node,cpu,gpu\nn,1,1000000\n", "more than 64 devices"),
        ("", NODES, "jobs.csv"),
    ],
)
def test_bad_input_is_one_line(fill, jobs, nodes, cause):
    status, _, printed = fill(jobs, nodes)
    assert (status, printed.err.count("\n")) == (1, 1)
    assert cause in printed.err
    assert "unexpected" not in printed.err


def test_an_input_is_never_overwritten(fill, tmp_path):
    status, _, printed = fill("job,cpu\na,1\n", NODES, "--out", str(tmp_path / "nodes.csv"))
    assert (status, (tmp_path / "nodes.csv").read_text()) == (1, NODES)
    assert "overwritten" in printed.err


@pytest.mark.parametrize(
    ("line", "status"), [("fill none.csv --nodes none.csv", 1), ("fill", 2), ("", 2)]
)
def test_the_installed_command_fails_in_one_line(tmp_path, line, status):
    command = [Path(sys.executable).with_name("schedlet"), *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), done.stdout) == (status, 1, "")


def test_first_fit_on_the_alibaba_list(data, fill):
    """The share of GPUs allocated when 100% and 130% of them have been asked for."""
    folder = data / "alibaba-gpu-2023"
    pods = pd.read_csv(folder / "openb_pod_list_default.csv.gz")
    nodes = pd.read_csv(folder / "openb_node_list_gpu_node.csv")
    with gzip.open(folder / "arrivals/default.txt.gz", "rt") as lines:
        orders = [np.array(line.split()[3:], int) for line in lines]
    figures = []
    for arrivals, ranks in zip(orders[::2], orders[1::2], strict=True):
        jobs, ranked = pods.iloc[arrivals], nodes.iloc[np.argsort(ranks)]
        texts = [table.to_csv(index=False) for table in (jobs, ranked)]
        _, rows, _ = fill(*texts, "--score", "first-fit")
        asked = (jobs["num_gpu"] * jobs["gpu_milli"]).to_numpy() / nodes["gpu"].sum() / 10
        arrived = asked.cumsum().round()
        allocated = (asked * [bool(node) for _, node, _ in rows[1:]]).cumsum().round(2)
        figures.append([allocated[arrived == percent].mean() for percent in (100, 130)])
    assert len(figures) == 10
    assert np.mean(figures, axis=0).round(2).tolist() == [94.35, 94.54]
