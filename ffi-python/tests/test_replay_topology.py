"""Replays on a network: the domains that gangs span, and what those cost them."""

import io
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import schedlet as sl
from schedlet.cli import main
from schedlet.topology import read_topology_conf

NODES = "node,cpu\n" + "".join(f"n{index},1\n" for index in range(6))
LEAVES = "".join(f"SwitchName=s{leaf} Nodes=n{leaf},n{leaf + 3}\n" for leaf in range(3))
TREE = LEAVES + "SwitchName=top Switches=s[0-2]\n"


def jobs_text(*sizes, apart=1000):
    """Each takes whole nodes for 100 seconds."""
    rows = (f"{job},{job * apart},100,1,{size}\n" for job, size in enumerate(sizes))
    return "job,submit,run_time,cpu,members\n" + "".join(rows)


def log_of(*sizes, **keywords):
    return sl.read_log(io.StringIO(jobs_text(*sizes, **keywords)), nodes=io.StringIO(NODES))


def replay(log, topology=TREE, **settings):
    return sl.replay(log, topology=io.StringIO(topology), **settings)


def run_times(result):
    return (result.jobs["end"] - result.jobs["start"]).tolist()


def test_gangs_are_packed_and_their_domains_are_reported():
    result = replay(log_of(1, 2, 3, 6))
    assert result.domains.to_dict("list") == {"switch1": [1, 1, 1, 1], "leaf": [1, 1, 2, 3]}
    assert result.jobs["domains"].tolist() == [1, 1, 2, 3]
    assert (result.summary["leaf_spanned"], run_times(result)) == (2, [100] * 4)
    assert "switch1 1.00, leaf 2.00" in repr(pickle.loads(pickle.dumps(result)))
    assert "domains" not in sl.replay(log_of(2)).jobs


def test_each_further_domain_slows_a_gang_and_holds_up_the_next():
    assert run_times(replay(log_of(1, 2, 3, 6), slowdown=1.1)) == [100, 100, 110, 121]
    assert replay(log_of(6, 1, apart=0), slowdown=2).jobs["start"].tolist() == [0, 400]
    assert run_times(replay(log_of(6), slowdown=1e300)) == [100_000]


def test_a_gang_that_starts_again_is_slowed_by_its_new_place():
    failures = [sl.Failure(node, 50) for node in ("n0", "n1", "n2")]
    result = replay(log_of(2), slowdown=1.5, failures=failures)
    assert (result.jobs["starts"].item(), result.jobs["domains"].item()) == (2, 2)
    assert run_times(result) == [150]


def test_no_gang_spans_separate_fabrics():
    result = replay(log_of(2, 3), LEAVES)
    assert result.jobs["outcome"].tolist() == ["finished", "never fits"]
    assert result.domains["leaf"].tolist() == [1, pd.NA]
    assert "the best leaf has room for 2 of 3 members" in result.notes[0]


def test_a_node_outside_the_topology_is_a_domain_of_its_own():
    result = replay(log_of(6), "BlockName=a Nodes=n[0-3]")
    assert result.domains["block"].item() == 3
    assert "lacks 2 of the nodes, such as n4" in result.notes[0]


def test_a_cluster_brings_its_levels_and_a_list_of_kubernetes_its_labels():
    cluster, items = sl.Cluster(levels="rack"), []
    for index in range(6):
        cluster.add_node(f"n{index}", cpu=1, labels={"rack": index % 2})
        labels = {"topology.kubernetes.io/zone": str(index)}
        items.append({"metadata": {"name": f"n{index}", "labels": labels}})
    assert run_times(sl.replay(log_of(3, 4), nodes=cluster, slowdown=2)) == [100, 200]
    assert replay(log_of(3), json.dumps({"items": items}), nodes=cluster).jobs["domains"][0] == 3
    assert cluster.levels == ("rack",)


def test_scenarios_share_an_open_file_and_steps_are_slowed_too():
    scenarios = {"free": sl.Scenario(), "slow": sl.Scenario(slowdown=2)}
    comparison = sl.compare(log_of(4, 4, apart=0), scenarios, topology=io.StringIO(TREE))
    assert comparison.table["mean_wait"].tolist() == [50, 100]
    assert "leaf spanned" in repr(comparison)
    layout = read_topology_conf(io.StringIO(TREE))
    ordered = sl.replay(log_of(4), topology=layout, slowdown=2, order=lambda jobs, _: [0])
    assert (run_times(ordered), ordered.summary["leaf_spanned"]) == ([200], 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"slowdown": 1.1}, "slowdown needs a topology"),
        ({"slowdown": 0.1}, "as 1.1 is for 10%"),
        ({"topology": io.StringIO("BlockName=a Nodes=x1")}, "one is 'n0', and it has such as 'x1'"),
        ({"topology": io.StringIO('{"metadata": {"name": "n0"}}')}, "has no levels"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(sl.InputError, match=message):
        sl.replay(log_of(2), **settings)


def test_the_command_takes_a_topology_and_a_slowdown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"jobs.csv": jobs_text(4), "nodes.csv": NODES, "t.conf": TREE}.items():
        Path(name).write_text(text)
    line = "replay jobs.csv --nodes nodes.csv --topology t.conf --slowdown 1.5 --out"
    assert main([*line.split(), "f.csv"]) == 0
    assert "leaf 2.00" in capsys.readouterr().out
    assert pd.read_csv("f.csv")[["end", "domains"]].values.tolist() == [[150, 2]]
    assert main([*line.split(), "t.conf"]) != 0
    assert Path("t.conf").read_text() == TREE
