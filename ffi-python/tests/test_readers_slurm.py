import io
import random
from collections import Counter

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from schedlet import InputError, replay
from schedlet.readers import read_log, read_nodes, read_sinfo
from schedlet.readers.hostlist import expand_hostlist

MIB, GIB = 1 << 20, 1 << 30
JOB = {
    "JobID": "1",
    "JobName": "train",
    "User": "ann",
    "Account": "lab",
    "Partition": "main",
    "QOS": "normal",
    "Submit": "2024-03-25T10:00:00",
    "Eligible": "2024-03-25T10:01:00",
    "Start": "2024-03-25T10:03:00",
    "End": "2024-03-25T11:03:00",
    "Elapsed": "01:00:00",
    "Timelimit": "1-00:00:00",
    "State": "COMPLETED",
    "NNodes": "1",
    "NCPUS": "4",
    "ReqMem": "8G",
    "ReqTRES": "",
    "AllocTRES": "",
    "NodeList": "n1",
}
GANG = {"JobID": "2_7", "NNodes": "2", "NodeList": "n[1-2]", "AllocTRES": "cpu=16,mem=4G,node=2"}
SINFO = """\
NODELIST|PARTITION|CPUS|MEMORY|GRES|AVAIL_FEATURES
n[1-2]|main*|16|64000|(null)|ib,avx2
n2|gpu|16|64000|(null)|ib,avx2
g1|gpu|32|128000|gpu:A100:4(S:0,1),fpga:1|(null)
"""


def export(*changes, without=()):
    names = [name for name in JOB if name not in without]
    rows = [names, *([(JOB | change)[name] for name in names] for change in changes)]
    return "".join("|".join(row) + "\n" for row in rows)


def read(text, **options):
    return read_log(io.StringIO(text), **options)


def test_a_job_arrives_when_it_became_eligible():
    log = read(export({}), qos_priority={"normal": 3})
    assert log.jobs.iloc[0].to_dict() == {
        "job": "1",
        "submit": 1711360860,
        "run_time": 3600,
        "time_limit": 86400,
        "logged_wait": 120,
        "members": 1,
        "priority": 3,
        "user": "ann",
        "queue": "lab",
        "partition": "main",
        "qos": "normal",
        "gpu_models": "",
        "cpu": 4,
        "memory": 8 * GIB,
    }
    assert read(export({"Eligible": "Unknown"})).jobs["logged_wait"][0] == 180


@pytest.mark.parametrize(
    ("change", "memory"),
    [
        ({"ReqMem": "100Mc"}, 200 * MIB),
        ({"ReqMem": "62.50Gn"}, 64000 * MIB),
        ({"ReqMem": "2252800K"}, 1100 * MIB),
        ({"ReqMem": "2147486648Mn"}, 6000 * MIB),
        ({"ReqMem": "0n", "AllocTRES": "cpu=4,mem=3G"}, 1536 * MIB),
    ],
)
def test_memory_is_for_each_member(change, memory):
    assert read(export({"NodeList": "n[1-2]"} | change)).jobs["memory"][0] == memory


def test_a_gang_shares_out_what_it_was_given():
    tres = "billing=9,cpu=10,gres/gpu:a100=4,gres/gpu=4,gres/gpumem=0,gres/fpga=3,mem=3G,node=3"
    log = read(export({"NodeList": "g[1-3]", "AllocTRES": tres, "ReqTRES": "gres/gpu:a100=4"}))
    job = log.jobs.iloc[0]
    assert [job[name] for name in log.resources] == [10 / 3, GIB, 1, 4 / 3]
    assert job["gang_parts"] == "gpu=2+1x2 cpu=4+3x2"
    assert (job["members"], job["gpu_models"], set(log.nodes["model"])) == (3, "a100", {"a100"})


def test_rows_that_are_not_runs_are_counted_apart():
    log = read(
        export(
            {},
            {"JobID": "1.batch", "User": ""},
            {"JobID": "1.0"},
            {"JobID": "1", "Partition": "", "Start": "2024-03-25T10:04:00"},
            {},
            {"JobID": "2_[1-9]", "Start": "Unknown", "Eligible": "Unknown", "State": "PENDING"},
            {"JobID": "3", "Elapsed": "00:00:00", "NodeList": "None assigned"},
            {"JobID": "4", "Elapsed": "00:00:00", "State": "FAILED"},
            {"JobID": "5+0", "End": "Unknown", "State": "RUNNING", "Timelimit": "UNLIMITED"},
            {"JobID": "6", "NCPUS": "four"},
            {"JobID": "7", "JobName": 'a|b "c'},
        )
        + "8|cut short|ann"
    )
    assert log.jobs["job"].tolist() == ["1", "4", "5+0", "7"]
    assert log.jobs["time_limit"].tolist() == [86400] * 4
    assert log.never_started == 2
    assert log.dropped == {
        "wrong number of fields": 1,
        "steps of jobs": 3,
        "never started": 2,
        "unreadable NCPUS": 1,
        "listed twice": 1,
    }


CLEAN = export({}, GANG)
FRAME = pd.read_csv(io.StringIO(CLEAN), sep="|")
SAVED = {
    "trailing bars": CLEAN.replace("\n", "|\n"),
    "title, bom and crlf": "\ufeff" + ("March usage\n\n" + CLEAN + "\n").replace("\n", "\r\n"),
    "lower case": CLEAN.lower().replace("25t", "25 "),
    "commas": FRAME.to_csv(index=False),
    "semicolons, reversed": FRAME.iloc[:, ::-1].to_csv(sep=";"),
    "tabs, spaced headers": FRAME.rename(columns={"JobID": "Job ID"}).to_csv(sep="\t"),
    "headers as words": CLEAN.replace("JobID", "Job Id")
    .replace("Req", "Req ")
    .replace("cTRES", "c Tres"),
    "day first": CLEAN.replace("2024-03-25T", "25/03/2024 "),
    "raw times": CLEAN.replace("Elapsed|Timelimit", "ElapsedRaw|TimelimitRaw").replace(
        "01:00:00|1-00:00:00", "3600|1440"
    ),
    **{f"no {name}": export({}, GANG, without=[name]) for name in ["Start", "End", "Elapsed"]},
}


@pytest.mark.parametrize("way", [*SAVED, "data frame"])
def test_any_way_of_saving_gives_the_same_log(way):
    log = read(SAVED[way]) if way in SAVED else read_log(FRAME)
    assert_frame_equal(log.jobs, read(CLEAN).jobs)
    assert_frame_equal(log.nodes, read(CLEAN).nodes)
    assert log.dropped == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (export({}, without=["JobID", "End", "Elapsed"]), "lacks the columns JobID, End, Elapsed"),
        ("JobID Partition AllocCPUS State\n----- ---- ---- ----\n1 a 4 FAILED\n", "with: .* sacct"),
        (export({}, {"JobName": "b"}).replace("JobName", "Cluster"), "clusters b, train"),
        (export(dict.fromkeys(["Submit", "Eligible", "Start"], "45376.4")), "day numbers"),
        (export({}).split("\n", 1)[1], "no header"),
    ],
)
def test_a_message_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_misspelt_qos_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'normal'"):
        read(CLEAN, qos_priority={"nromal": 1})


def test_hostlists():
    names = ["r1-08", "r1-09", "r1-10", "r3-08", "r3-09", "r3-10", "login"]
    assert expand_hostlist("r[1,3]-[08-10],login") == names
    for bad in ["n[1-", "n[3-1]", "n[01-0+", "node+", "n[1-999999999]", "n[1-9999][1-9999]"]:
        with pytest.raises(InputError):
            expand_hostlist(bad)


def test_sinfo_gives_each_node_once_with_all_its_partitions():
    assert read_sinfo(io.StringIO(SINFO)).values.tolist() == [
        ["n1", 16, 64000 * MIB, 0, 0, ("main",), "", ("avx2", "ib")],
        ["n2", 16, 64000 * MIB, 0, 0, ("gpu", "main"), "", ("avx2", "ib")],
        ["g1", 32, 128000 * MIB, 4, 1, ("gpu",), "a100", ()],
    ]
    spaced = read_nodes(io.StringIO(SINFO.replace("|", "  ")))
    assert_frame_equal(spaced, read_sinfo(io.StringIO(SINFO)))


def test_the_long_layout_of_sinfo():
    text = """\
Mon Mar 25 10:00:00 2024
NODELIST   NODES PARTITION       STATE CPUS    S:C:T MEMORY TMP_DISK WEIGHT AVAIL_FE REASON
n1             1     main*        idle 16      2:8:1  64000        0      1   (null) none
n2             1     main*       down* 16      2:8:1  64000        0      1    ib,av Not responding
"""
    nodes = read_nodes(io.StringIO(text))
    assert nodes[["node", "cpu", "partitions"]].values.tolist() == [
        ["n1", 16, ("main",)],
        ["n2", 16, ("main",)],
    ]
    log = read(export({"AllocTRES": "cpu=4,mem=1G,gres/gpu=1"}), nodes=io.StringIO(text))
    assert (log.nodes_source, log.resources) == ("sinfo", ("cpu", "memory"))
    assert "do not list gpu" in log.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("NODELIST NODES PARTITION STATE\nn1 1 main* idle\n", "lacks the columns CPUS.*sinfo"),
        ("NODELIST CPUS\nn[1-4] 16+\n", "line 2: .* nodes of several sizes"),
    ],
)
def test_sinfo_that_hides_sizes_is_an_error(text, cause):
    with pytest.raises(InputError, match=cause):
        read_nodes(io.StringIO(text))


def test_estimated_nodes_hold_exactly_the_peak_of_the_logged_schedule():
    generator = random.Random(1)
    changes, use, partitions = [], {}, {}
    for job in range(200):
        start, run, cpus = (generator.randrange(*bounds) for bounds in [(60,), (1, 9), (1, 9)])
        hosts = [generator.choice("abcde")]
        partition = generator.choice(["p", "q"]) if "a" not in hosts else "p"
        changes.append(
            {"JobID": str(job), "Start": f"2024-03-25T11:00:{start:02}", "Elapsed": f"00:00:0{run}"}
            | {"NCPUS": str(cpus), "NodeList": hosts[0], "Partition": partition}
        )
        for host in hosts:
            use.setdefault(host, Counter()).update(dict.fromkeys(range(start, start + run), cpus))
            partitions.setdefault(host, set()).add(partition)
    instant = {"JobID": "200", "Elapsed": "00:00:00", "NodeList": "f"}
    log = read(export(*changes, instant, without=["End"]))
    assert log.nodes_source == "estimated from NodeList"
    assert log.nodes[["node", "cpu", "partitions"]].values.tolist() == [
        *([n, max(use[n].values()), tuple(sorted(partitions[n]))] for n in sorted(use)),
        ["f", 4, ("main",)],
    ]


@pytest.mark.parametrize(("name", "rows"), [("phillips", 4285), ("pozidriv", 11_704)])
def test_every_job_that_ran_fits_the_estimate(data, name, rows):
    log = read_log(data / "sacct" / f"xdmod-{name}.txt.gz")
    assert (len(log.jobs) + log.never_started, list(log.dropped)) == (rows, ["never started"])
    assert (replay(log).jobs["outcome"] == "finished").all()


def test_other_real_exports(data):
    assert len(read_log(data / "sacct/slurm2sql.txt.gz").jobs) == 2
    with pytest.raises(InputError, match="lacks the columns JobID, Start, End, Elapsed, User"):
        read_log(data / "sacct/kabre.txt.gz")
