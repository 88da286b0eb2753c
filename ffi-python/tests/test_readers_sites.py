"""Slurm as sites run it: what is read, and what a replay then does."""

import io
import random
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import schedlet as sl
from schedlet.readers.constraints import choices
from schedlet.readers.sacct_columns import COMMAND

NOON = 1_750_000_000


def job(name, hosts, tres, *, start=0, run=600, submit=0, **more):
    times = {"Submit": NOON + submit, "Start": NOON + start, "End": NOON + start + run}
    row = {"JobID": name, "Partition": "p", **times, "ElapsedRaw": run, "Timelimit": "10:00:00"}
    return row | {"AllocTRES": tres, "NodeList": hosts} | more


def read(jobs, *nodes, **options):
    """Each node is its name, CPUs, MiB, GRES and features, of which the last may be left out."""
    names = list(dict.fromkeys(name for row in jobs for name in row))
    rows = [names, *([str(row.get(name, "")) for name in names] for row in jobs)]
    lines = ["|".join(map(str, [*node, "", "", ""][:5])) + "|p\n" for node in nodes]
    sinfo = io.StringIO("NODELIST|CPUS|MEMORY|GRES|AVAIL_FEATURES|PARTITION\n" + "".join(lines))
    text = io.StringIO("".join("|".join(row) + "\n" for row in rows))
    return sl.read_log(text, nodes=sinfo if nodes else None, **options)


def waits(log, **settings):
    return sl.replay(log, **settings).jobs["wait"].tolist()


def test_the_manual_has_the_command_that_messages_give():
    manual = (Path(__file__).parents[2] / "docs/files.md").read_text(encoding="utf-8")
    assert COMMAND in re.sub(r" *\\\n *", " ", manual)


def test_memory_that_was_not_allocated_is_not_held():
    jobs = [job(n, "a", "cpu=2", ReqMem="30G", ReqTRES="cpu=2,mem=30G") for n in range(8)]
    assert waits(read(jobs, ("a", 16, 32_000))) == [0] * 8


def test_memory_is_not_counted_where_the_logged_jobs_overfill_it():
    together = [job(n, "a", "cpu=2,mem=30G") for n in range(3)]
    log = read(together, ("a", 16, 32_000))
    assert (waits(log), "more memory than" in log.notes[0]) == ([0, 0, 0], True)
    in_turn = [job(n, "a", "cpu=2,mem=30G", start=600 * n) for n in range(3)]
    assert waits(read(in_turn, ("a", 16, 32_000))) == [0, 600, 1200]


@pytest.mark.parametrize(
    ("constraint", "nodes"),
    [
        ("milan", "bc"),
        ("milan&ssd", "c"),
        ("rome|ssd", "ac"),
        ("(rome|milan)&ssd", "c"),
        ("[rome|ssd]", "ac"),
        ("ssd|genoa", "c"),
        ("genoa&ssd", "c"),
        ("genoa", "abc"),
    ],
)
def test_constraints_choose_the_nodes(constraint, nodes):
    site = [("a", 4, 0, "", "rome"), ("b", 4, 0, "", "milan"), ("c", 4, 0, "", "milan,ssd")]
    jobs = [job(n, "c", "cpu=4", start=600 * n, Constraints=constraint) for n in range(3)]
    result = sl.replay(read(jobs, *site))
    assert "".join(sorted(result.jobs.query("wait == 0")["node"])) == nodes
    assert any("genoa" in note for note in result.log.notes) == constraint.startswith("genoa")


def test_a_constraint_of_any_length_is_quick():
    assert len(choices("&".join(f"(a{n}|b{n})" for n in range(500)))) <= 64
    assert choices("(" * 5000 + "a") == (frozenset("a"),)


def test_estimated_nodes_have_the_features_that_their_jobs_asked_for():
    asked = [("a", "x|y"), ("a", "y"), ("b", ""), ("c", "x&z")]
    log = read([job(n, on, "cpu=1", Constraints=it) for n, (on, it) in enumerate(asked)])
    assert log.nodes["features"].tolist() == [("y",), (), ("x", "z")]


def test_a_licence_is_held_once_by_a_whole_gang():
    tres = "cpu=2,license/fluent=3"
    jobs = [job(n, "n[1-2]", tres, start=600 * (n // 2)) for n in range(3)]
    log = read(jobs, ("n[1-2]", 64))
    assert log.jobs["licenses"].tolist() == ["fluent:3"] * 3
    assert waits(log) == [0, 0, 600]
    assert "fluent 6" in sl.replay(log).notes[0]
    assert waits(replace(log, licenses={"Fluent": 4})) == [0, 600, 1200]
    conf = "Licenses=fluent:9\nNodeName=n[1-2] CPUs=64\n"
    assert waits(log, nodes=io.StringIO(conf)) == [0, 0, 0]


def gpus(name, hosts, counts, **more):
    typed = ",".join(f"gres/gpu:{model}={count}" for model, count in counts.items())
    tres = f"cpu=1,gres/gpu={sum(counts.values())},{typed}"
    return job(name, hosts, tres, **{"ReqTRES": tres} | more)


def test_each_gpu_model_of_a_node_is_counted_as_its_own():
    site = [
        ("m", 32, 0, "gpu:h100:1(S:0),gpu:2g.20gb:3(S:1),gpu:3g.40gb:2"),
        ("w", 32, 0, "gpu:h100:2"),
    ]
    jobs = [gpus(1, "w", {"h100": 2}), gpus(2, "w", {"h100": 2}, start=600)]
    jobs += [gpus(3 + n, "m", {"2g.20gb": 1}, start=600 * (n // 3)) for n in range(4)]
    jobs += [gpus(7, "m", {"h100": 1, "3g.40gb": 2})]
    given, estimated = read(jobs, *site), read(jobs)
    for log in (given, estimated):
        assert log.nodes["model"].tolist() == ["2g.20gb:3|3g.40gb:2|h100:1", "h100"]
        assert waits(log) == waits(log, nodes=sl.Cluster.from_nodes(log.nodes))
        assert waits(log) == [0, 600, 0, 0, 0, 600, 0]
    anything = gpus(1, "w", {"h100": 2}, ReqTRES="cpu=1,gres/gpu=2")
    assert waits(read([anything | {"JobID": n} for n in range(4)], *site)) == [0] * 4


@pytest.mark.parametrize(
    ("placed", "sizes"),
    [
        ([("n[1-2]", "cpu=60"), ("n1", "cpu=36")], [48, 48]),
        ([("n2", "cpu=47"), ("n[1-3]", "cpu=97")], [48, 48, 48]),
        ([("n[1-2]", "cpu=4,gres/gpu=7"), ("n[1-2]", "cpu=4,gres/gpu=5")], [8, 8]),
        ([("n[1-3]", "cpu=176")], [16, 32, 128]),
        ([("n[1-2]", "cpu=2,mem=150G"), ("n1", "cpu=1,mem=50G")], [8, 8]),
    ],
)
def test_jobs_that_ran_together_fit_together(placed, sizes):
    site = [(f"n{n}", size, 102_400, "gpu:6") for n, size in enumerate(sizes, start=1)]
    log = read([job(n, *it) for n, it in enumerate(placed)], *site)
    assert waits(log) == [0] * len(placed)
    cores = sum(int(re.match(r"cpu=(\d+)", tres)[1]) for _, tres in placed)
    assert log.work["cpu"] == pytest.approx(cores / 6)


def test_one_gangs_parts_settle_those_of_the_next():
    placed = [("n[3-4]", "cpu=26"), ("n[2-3]", "cpu=10"), ("n[1-2]", "cpu=14"), ("n1", "cpu=14")]
    log = read([job(n, *it) for n, it in enumerate(placed)], ("n[1-4]", 16))
    assert log.jobs["gang_parts"].tolist() == ["cpu=16+10", "cpu=6+4", "cpu=12+2", ""]


def test_a_gang_is_divided_anew_for_other_nodes():
    log = read([job(1, "n[1-2]", "cpu=80")], ("n1", 16), ("n2", 64))
    assert log.jobs["gang_parts"].tolist() == ["cpu=64+16"]
    assert waits(log, nodes=pd.DataFrame({"node": ["x", "y"], "cpu": [40, 40]})) == [0]
    unplaced = {k: it for k, it in job(1, "", "cpu=80,node=2").items() if k != "NodeList"}
    assert waits(read([unplaced], ("n1", 16), ("n2", 64))) == [0]


def busy_site(seed, sizes, count):
    """A schedule in which gangs take whatever cores are free, as they do under Slurm."""
    draw, free, running, jobs = random.Random(seed), list(sizes), {}, []
    for now in range(count):
        for parts in running.pop(now, []):
            free = [cores + parts.get(node, 0) for node, cores in enumerate(free)]
        if open_nodes := [node for node, cores in enumerate(free) if cores]:
            nodes = draw.sample(open_nodes, min(draw.choice([1, 1, 2, 3]), len(open_nodes)))
            parts = {it: draw.choice([free[it], draw.randint(1, free[it])]) for it in nodes}
            free = [cores - parts.get(node, 0) for node, cores in enumerate(free)]
            running.setdefault(now + (run := draw.randint(1, 12)), []).append(parts)
            hosts, cores = ",".join(f"n{node}" for node in nodes), sum(parts.values())
            jobs.append(job(now, hosts, f"cpu={cores}", submit=now, start=now, run=run))
    return jobs


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("sizes", "count"), [([24] * 8, 40), ([8, 8, 16, 16, 40, 40, 64], 600)])
def test_no_estimated_node_is_larger_than_the_real_one(seed, sizes, count):
    log = read(busy_site(seed, sizes, count))
    real = log.nodes["node"].str[1:].astype(int).map(sizes.__getitem__)
    assert (log.nodes["cpu"] <= real).all()
    assert log.nodes["cpu"].sum() >= 0.8 * sum(sizes)
    assert (sl.replay(log).jobs["outcome"] == "finished").all()


def test_nodes_that_only_gangs_used_hold_all_of_them():
    log = read([job(n, "n[1-4]", "cpu=24,mem=8G") for n in range(3)])
    assert log.nodes[["cpu", "memory"]].values.tolist() == [[18, 6 << 30]] * 4
    assert waits(log) == [0, 0, 0]


def test_a_requeued_job_keeps_each_run_and_a_suspended_one_inflates_no_node():
    runs = [
        job(5, "a", "cpu=6", run=70, State="REQUEUED"),
        job(5, "a", "cpu=6", submit=80, start=90),
    ]
    paused = job(6, "b", "cpu=6", run=900) | {"ElapsedRaw": 300}
    log = read([*runs, paused, job(7, "b", "cpu=6", start=100)])
    assert log.work["cpu"] * 3600 == pytest.approx(6 * (70 + 600 + 300 + 600))
    assert log.nodes["cpu"].tolist() == [6, 6]


def test_the_components_of_a_heterogeneous_job_start_together():
    jobs = [job(1, "g", "cpu=1,gres/gpu=2", run=500), job("2+0", "c", "cpu=8", start=500, run=40)]
    jobs += [
        job("2+1", "g", "cpu=2,gres/gpu=1", start=500, run=90, submit=3),
        job(3, "c", "cpu=1", submit=900, start=900),
    ]
    result = sl.replay(read(jobs, ("c", 8), ("g", 4, 0, "gpu:2")))
    times = (result.jobs[["start", "end"]] - NOON).values.tolist()
    assert times == [[0, 500], [500, 540], [500, 590], [900, 1500]]
    assert result.utilisation["gpu"] == pytest.approx((1000 + 90) / (2 * 1500))
    assert result.why_waiting("2+1").expected_start == result.why_waiting("2+0").expected_start
    assert result.plot_schedule("cpu").axes


def dated(name, submit, start, end, run):
    return job(name, "a", "cpu=12", run=run) | {"Submit": submit, "Start": start, "End": end}


def test_a_time_zone_keeps_waits_and_nodes_right_when_the_clocks_change():
    spring = [dated(1, "2025-03-09T01:58:00", "2025-03-09T03:03:00", "2025-03-09T03:04:00", 60)]
    log = read(spring, timezone="America/New_York")
    assert log.jobs[["submit", "logged_wait"]].values.tolist() == [[1741503480, 300]]
    assert (
        sl.replay(log, failures=[("a", "2025-03-09 01:00", "2025-03-09 03:00")]).jobs["wait"][0]
        == 120
    )

    day = "2025-11-02T0{}:00".format
    autumn = [
        dated(1, day("0:00"), day("0:15"), day("1:15"), 7200),
        dated(2, day("0:45"), day("1:15"), day("2:45"), 5400),
    ]
    log = read(autumn, timezone="America/New_York")
    assert (log.jobs["logged_wait"].tolist(), log.nodes["cpu"].item()) == ([900, 5400], 12)
    log = read(autumn)
    assert (log.nodes["cpu"].item(), "--timezone" in log.notes[0]) == (12, True)
    with pytest.raises(sl.InputError, match="Did you mean 'Europe/Paris'"):
        read(autumn, timezone="Europe/Pariss")


def test_a_job_that_still_runs_is_cut_to_the_logs_end():
    jobs = [job(1, "a", "cpu=1", start=50, State="RUNNING") | {"End": "Unknown"}]
    jobs += [job(2, "a", "cpu=1", run=777, State="COMPLETED")]
    for row in jobs:
        del row["ElapsedRaw"]
    assert read(jobs).jobs["run_time"].tolist() == [727, 777]


def test_bars_may_stand_in_several_columns_of_free_text():
    texts = [("x|y|z", "", "sort | uniq"), ("7|8", "a|b", ""), ("plain", "a|b|c", "a||b")]
    jobs = [
        {"JobName": name}
        | job(n, "n", "cpu=1")
        | {"Constraints": constraint, "State": "FAILED", "SubmitLine": line}
        | {"Suspended": "00:00:00", "User": "u", "WorkDir": "/"}
        for n, (name, constraint, line) in enumerate(texts)
    ]
    assert read(jobs).jobs[["job", "constraints"]].values.tolist() == [
        ["0", ""],
        ["1", "a|b"],
        ["2", "a|b|c"],
    ]


def test_very_large_amounts_are_read():
    jobs = [job(n, "a", "cpu=1,gres/nvme=12T", start=600 * n) for n in range(2)]
    assert waits(read(jobs, ("a", 8, 0, "nvme:20T"))) == [0, 600]
    assert waits(read([job(1, "a", "cpu=1,gres/nvme=5G")], ("a", 8, 0, "nvme:20T"))) == [0]
    log = read([job(1, "n[1-12000]", "", NCPUS=12_000, ReqMem="11.72P")])
    assert log.jobs["memory"].item() == pytest.approx(11.72 * 2**50 / 12_000)


@pytest.mark.parametrize("time", ["08:15:02", "Ystday 23:10", "14 Feb 09:30", "Tue 10:00"])
def test_relative_times_are_refused_by_name(time):
    with pytest.raises(sl.InputError, match="SLURM_TIME_FORMAT=relative"):
        read([job(1, "a", "cpu=1"), dated(2, time, time, time, 0)])


def test_slurms_priority_is_kept_apart():
    jobs = read([job(1, "a", "cpu=1", Priority=4321)]).jobs
    assert jobs[["priority", "logged_priority"]].values.tolist() == [[0, 4321]]


def test_ids_that_were_saved_as_floats_are_no_steps():
    assert read([job(f"{n}.0", "a", "cpu=1") for n in (8, 9)]).jobs["job"].tolist() == ["8", "9"]


def test_a_job_without_alloctres_among_others_holds_what_it_asked_for():
    jobs = [job(n, "a", "cpu=1,mem=1G,node=1", NCPUS=1) for n in ("1", "1.batch", "2", "3")]
    log = read([*jobs, job(4, "a", "", NCPUS=5, ReqMem="2Gc")])
    assert log.jobs[["cpu", "memory"]].values.tolist() == [[1, 1 << 30]] * 3 + [[5, 10 << 30]]
