"""The further formats: sacct's JSON, scontrol, slurm.conf, PBS and Parquet; and the real logs."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from schedlet import InputError
from schedlet.readers import read_jobs, read_log, read_nodes

MIB = 1 << 20
T = 1_690_000_000


def file(text):
    return io.StringIO(text)


def record(job_id, number, **more):
    def tres(**counts):
        names = (name.partition("_") for name in counts)
        return [
            {"type": a, "name": b, "count": n}
            for (a, _, b), n in zip(names, counts.values(), strict=True)
        ]

    time = {"submission": T, "eligible": T + 5, "start": T + 9, "end": T + 49, "elapsed": 40}
    return {
        "job_id": job_id,
        "user": "u",
        "account": "geo",
        "partition": "long",
        "qos": "low",
        "nodes": "r[1-2]",
        "constraints": "a|b",
        "priority": number(77),
        "time": time | {"limit": number(90)},
        "state": {"current": "COMPLETED" if number is int else ["COMPLETED"]},
        "tres": {"allocated": tres(cpu=6, mem=4096, energy=None, gres_gpu=2, license_cad=1)},
    } | more


@pytest.mark.parametrize("number", [int, lambda it: {"set": True, "infinite": False, "number": it}])
def test_json_of_old_and_new_versions_equals_the_text(number):
    jobs = [
        record(31, number, array={"job_id": 30, "task_id": number(0)}),
        record(41, number, het={"job_id": 40, "job_offset": number(1)}),
        record(50, number, array={"job_id": 0, "task_id": {"set": False, "number": 0}}),
        record(51, number, time={"submission": T, "start": 0, "end": 0, "elapsed": 0}),
    ]
    text = "JobID|User|Account|Partition|QOS|Priority|Submit|Start|Elapsed|Timelimit|AllocTRES|"
    text += "NodeList|Constraints\n"
    tres = "cpu=6,mem=4G,gres/gpu=2,license/cad=1"
    for name in ["30_0", "40+1", "50"]:
        text += f"{name}|u|geo|long|low|77|{T + 5}|{T + 9}|00:40|01:30:00|{tres}|r[1-2]|a|b\n"
    log = read_log(file(json.dumps({"meta": {}, "jobs": jobs}, indent=1)))
    assert_frame_equal(log.jobs, read_log(file(text)).jobs)
    assert log.dropped == {"never started": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"jobs": [{"time": {', "not valid JSON"),
        ('{"nodes": []}', "sacct --json"),
        ('{"jobs": []}', "no jobs"),
    ],
)
def test_other_json_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_log(file(text))


CONF = """\
# NodeName=old CPUs=1
ClusterName=test
licenses=cad:3,cfd
NodeName=DEFAULT Sockets=2 CoresPerSocket=6 ThreadsPerCore=2 RealMemory=90000
nodename=a[1-2] Feature="x,y" CoreSpecCount=1 MemSpecLimit=1000  # the system keeps a core
NodeName=b Procs=12 \\
    Gres=gpu:t4:2,gpu:l4:1
NodeName=login
NodeName=next[1-9] State=FUTURE
NodeSet=quick Feature=x
PartitionName=all Nodes=a[1-2],b,next[1-9]
PartitionName=fast Nodes=quick
"""
LISTED = """\
NodeName={} Arch=x86_64 CoresPerSocket=6
   CPUAlloc=2 CPUEfctv={} CPUTot=24 CPULoad=0.5
   AvailableFeatures={}
   ActiveFeatures=(null)
   Gres={}
   OS=Linux 6.1 #1 SMP
   RealMemory=90000 AllocMem=0 Sockets=2 Boards=1
   MemSpecLimit={}
   State=DOWN+DRAIN ThreadsPerCore=2
   Partitions={}
   AllocTRES=
   Reason=was RealMemory=5 [root@2025-01-01T00:00:00]

"""
LISTING = "".join(LISTED.format(n, 22, "y,x", "(null)", 1000, "all,fast") for n in ("a1", "a2"))
LISTING += LISTED.format("b", 12, "(null)", "gpu:t4:2(S:0),gpu:l4:1(S:1)", 0, "all")


@pytest.mark.parametrize("text", [CONF, LISTING, LISTING.replace("\n   ", " ")])
def test_slurm_conf_and_scontrol_give_the_usable_nodes(text):
    assert read_nodes(file(text)).values.tolist() == [
        ["a1", 22, 89000 * MIB, 0, ("all", "fast"), "", ("x", "y")],
        ["a2", 22, 89000 * MIB, 0, ("all", "fast"), "", ("x", "y")],
        ["b", 12, 90000 * MIB, 3, ("all",), "l4:1|t4:2", ()],
    ]


def test_slurm_conf_gives_licences_and_includes_files(tmp_path):
    conf = tmp_path / "slurm.conf"
    conf.write_text("ClusterName=x\nInclude /etc/slurm/nodes.conf\n")
    with pytest.raises(InputError, match=r"line 2: it includes nodes\.conf"):
        read_nodes(conf)
    (tmp_path / "nodes.conf").write_text(CONF)
    assert read_jobs(file("cpu\n1\n"), nodes=conf).licenses == {"cad": 3, "cfd": 1}
    with pytest.raises(InputError, match="line 2: no NodeName line describes 'a3'"):
        read_nodes(file("NodeName=a[1-2]\nPartitionName=p Nodes=a[1-3]\n"))


@pytest.mark.parametrize("pad", [str, str.rstrip])
@pytest.mark.parametrize("order", [1, -1])
def test_a_cell_that_sinfo_cut_is_refused(pad, order):
    def table(gres):
        rows = [["NODELIST", "CPUS", "GRES"], ["k1", "8", gres]]
        return file(
            "".join(pad("".join(f"{c:20.20}" for c in row[::order])) + "\n" for row in rows)
        )

    assert read_nodes(table("gpu:tesla_v100s:4"))["gpu"].tolist() == [4]
    with pytest.raises(InputError, match="line 2: 'gpu:tesla_v100s-pcie' fills its column"):
        read_nodes(table("gpu:tesla_v100s-pcie-32gb:4"))


def accounting(*records):
    common = f"user=u queue=work qtime={T} etime={T + 2} Resource_List.walltime=48:00:00"
    return file(
        "".join(
            f"07/22/2023 04:26:40;{kind};{job}.srv.example;{common} {rest}\n"
            for kind, job, rest in records
        )
    )


def test_torque_and_pbs_accounting():
    ran = f"start={T + 10} end={T + 70}"
    log = read_log(
        accounting(
            ("Q", 1, ""),
            ("S", 1, f"start={T + 10} exec_host=a/0"),
            ("E", 1, f"{ran} exec_host=a/0-3,8+b/1+b/2+b/3 Resource_List.pmem=2gb account=bio"),
            (
                "E",
                "2[7]",
                f'{ran} jobname="a b=c" exec_host=c/0*16 Resource_List.ngpus=2 '
                "Resource_List.mem=1048576kb",
            ),
            ("E", "2[]", ran),
            (
                "E",
                3,
                f"{ran} exec_host=a/5 Resource_List.nodes=1:ppn=1:gpus=3 "
                "project=_pbs_project_default",
            ),
            ("R", 4, f"{ran} exec_host=d/0"),
            ("S", 4, f"start={T + 80} exec_host=d/0"),
            ("Q", 5, ""),
            ("E", 6, f"start={T + 90} end={T + 100} exec_host=d/1"),
        )
    )
    columns = ["job", "queue", "logged_wait", "run_time", "members", "cpu", "memory", "gpu"]
    assert log.jobs[columns].values.tolist() == [
        ["1", "bio", 8, 60, 2, 4, 8 << 30, 0],
        ["2_7", "u", 8, 60, 1, 16, 1 << 30, 2],
        ["3", "u", 8, 60, 1, 1, 0, 3],
        ["4", "u", 8, 60, 1, 1, 0, 0],
        ["6", "u", 88, 10, 1, 1, 0, 0],
        ["4", "u", 10, 20, 1, 1, 0, 0],
    ]
    assert (log.dropped, set(log.jobs["time_limit"])) == ({"never started": 1}, {48 * 3600})


def test_parquet_equals_csv(tmp_path, monkeypatch):
    text = "job,submit,run_time,cpu\nx,2023-05-06 07:08:09,30,0.3\n"
    pd.read_csv(file(text), parse_dates=["submit"]).to_parquet(tmp_path / "log")
    assert_frame_equal(read_log(tmp_path / "log").jobs, read_log(file(text)).jobs)
    with pytest.raises(InputError, match="damaged or cut short"):
        read_log(io.BytesIO((tmp_path / "log").read_bytes()[:-20]))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"schedlet\[parquet\]"):
        read_log(tmp_path / "log")


def test_masons_torque_file_and_its_conversion_give_the_same_jobs(data):
    ours, theirs = (
        read_log(data / f"site-logs/IU-Mason-2017.{it}.txt.gz") for it in ["torque", "sacct"]
    )
    # The conversion numbers the users anew.
    assert_frame_equal(*(log.jobs.drop(columns=["user", "queue"]) for log in (ours, theirs)))
    assert (pd.factorize(ours.jobs["user"])[0] == pd.factorize(theirs.jobs["user"])[0]).all()
    assert (len(ours.jobs), ours.nodes["cpu"].tolist()) == (16_221, [32] * 18)


def test_the_made_up_sites_exports_agree(data):
    site = data / "slurm-site/site"
    assert_frame_equal(read_nodes(site / "slurm.conf"), read_nodes(site / "nodes.txt"))
    text, from_json = (
        read_log(site / name, nodes=site / "nodes.txt").jobs.sort_values(
            ["job", "submit"], ignore_index=True
        )
        for name in ["sacct.txt", "sacct.json"]
    )
    # The JSON was exported a second later, while four jobs ran.
    later = from_json.pop("run_time") - text.pop("run_time")
    assert_frame_equal(text, from_json)
    assert text["job"][later != 0].tolist() == ["22", "25_0", "25_1", "25_2"]
    assert later.max() == 1


def swf_seconds(path):
    rows = pd.read_csv(path, sep=r"\s+", comment=";", header=None, encoding="latin-1")
    return {"cpu": (rows[7].where(rows[7] > 0, rows[4]).clip(0) * rows[3].clip(0)).sum()}


def pod_seconds(path):
    pods = pd.read_csv(path)
    seconds = pods["deletion_time"] - pods["scheduled_time"]
    gpus = pods["num_gpu"] * pods["gpu_milli"]
    return {"cpu": (pods["cpu_milli"] * seconds).sum() / 1000, "gpu": (gpus * seconds).sum() / 1000}


def sacct_seconds(path):
    rows = pd.read_csv(path, sep="|", dtype={"JobID": str, "AllocTRES": str}, na_values=["Unknown"])
    rows = rows[~rows["JobID"].str.contains(".", regex=False)]
    seconds = (pd.to_datetime(rows["End"]) - pd.to_datetime(rows["Start"])).dt.total_seconds()
    if "Elapsed" in rows:
        days = rows["Elapsed"].str.replace("-", " days ")
        seconds = pd.to_timedelta(days).dt.total_seconds()
    seconds = rows.get("ElapsedRaw", seconds)
    gpus = rows["AllocTRES"].fillna("").str.extract(r"gres/gpu=(\d+)")[0].astype(float)
    return {"cpu": (rows["NCPUS"] * seconds).sum(), "gpu": (gpus * seconds).sum()}


def torque_seconds(path):
    fields = pd.read_csv(path, sep=";", header=None)[3]
    start, end, slots = (
        fields.str.extract(rf" {name}=(\d+)")[0].astype(int)
        for name in ["start", "end", "total_execution_slots"]
    )
    return {"cpu": ((end - start) * slots).sum()}


def json_seconds(path):
    jobs = json.loads(path.read_text())["jobs"]
    held = pd.json_normalize(jobs, ["tres", "allocated"]).assign(
        seconds=np.repeat(
            [it["time"]["elapsed"] for it in jobs], [len(it["tres"]["allocated"]) for it in jobs]
        )
    )
    totals = (held["count"] * held["seconds"]).groupby(held["name"].fillna(held["type"])).sum()
    return totals[["cpu", "gpu"]].to_dict()


@pytest.mark.parametrize(
    ("pattern", "count", "summed"),
    [
        ("*/*.swf.gz", 17, swf_seconds),
        ("alibaba-gpu-2023/openb_pod_list_[cdg]*", 13, pod_seconds),
        ("sacct/[sx]*", 3, sacct_seconds),
        ("site-logs/*.sacct.txt.gz", 1, sacct_seconds),
        ("slurm-site/*/sacct.txt", 5, sacct_seconds),
        ("slurm-site/site/sacct-steps.txt", 1, sacct_seconds),
        ("slurm-site/site/sacct.json", 1, json_seconds),
        ("site-logs/*.torque.txt.gz", 1, torque_seconds),
    ],
)
def test_the_work_read_and_dropped_is_all_the_work_of_a_real_log(data, pattern, count, summed):
    """The files left out give no times: Kabre's, sacct's default columns and the multi-GPU pods."""
    paths = sorted(data.glob(pattern))
    assert len(paths) >= count
    for path in paths:
        log = read_log(path)
        for name, seconds in summed(path).items():
            hours = sum(work.get(name, 0) for work in [log.work, *log.dropped_work.values()])
            assert hours == pytest.approx(seconds / 3600, rel=1e-9), (path.name, name)


def test_a_damaged_record_of_pbs_is_reported():
    whole = accounting(*(("E", n, f"start={T + 3} end={T + 9} exec_host=a/0") for n in range(3)))
    log = read_log(file(whole.getvalue()[12:]))
    assert (len(log.jobs), log.dropped) == (2, {"unreadable Submit": 1})
    assert "line 1" in log.notes[0]


@pytest.mark.parametrize(
    ("walltime", "run_time"),
    [
        ("00:40:07", 2407),
        ("2407", 2407),
        ("04:00:00", 14_400),
        ("04:45:00", 18_000),
        ("07:00:00", 18_000),
        ("00:00:00", 18_000),
        ("soon", 18_000),
    ],
)
def test_a_suspended_job_of_pbs_runs_for_its_walltime(walltime, run_time):
    ran = f"start={T + 5} end={T + 18_005} exec_host=a/0*3 resources_used.walltime={walltime}"
    log = read_log(accounting(("E", 1, ran)))
    assert log.jobs["run_time"].tolist() == [run_time]
    assert not any("clocks" in note for note in log.notes)


def test_uneven_cores_of_pbs_are_averaged_unless_the_nodes_force_otherwise():
    def parts(*cores):
        record = ("E", 1, f"start={T + 5} end={T + 9} exec_host=a/0*10+b/0*2")
        nodes = pd.DataFrame({"node": ["a", "b"], "cpu": cores})
        return read_log(accounting(record), nodes=nodes).jobs.iloc[0].get("gang_parts", "")

    assert (parts(12, 12), parts(10, 2)) == ("", "cpu=10+2")
