"""Plain tables whose meaning takes some reading, and tables that pandas has had."""

import io
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import schedlet as sl
from schedlet.cli import main
from schedlet.readers import read_jobs


def read(text, nodes=None, **options):
    return sl.read_log(io.StringIO(text), nodes=nodes and io.StringIO(nodes), **options)


def values(log, *names):
    return log.jobs[list(names)].values.tolist()


SITE = """\
NODELIST|PARTITION|CPUS|MEMORY|GRES|AVAIL_FEATURES
a|x|12|9000|gpu:t4:1,gpu:l4:2,scratch_gb:500|ib,ssd
a|y|12|9000|gpu:t4:1,gpu:l4:2,scratch_gb:500|ib,ssd
b[1-2]|x|6|9000|(null)|(null)
"""
JOBS = """\
JobID|User|Partition|Submit|Start|Elapsed|Timelimit|AllocTRES|NodeList|Constraints
1|7|x|1700000000|1700000000|10:00|20:00|cpu=22,mem=1G,license/cad=1|a,b[1-2]|
2_1|8|x,y|1700000001|1700000600|10:00|20:00|cpu=7,mem=1G,gres/gpu:l4=2|a|ib|opa
3|8|y|1700000002|1700001200|10:00|20:00|cpu=7,mem=5G,gres/scratch_gb=400|a|ssd
"""


def through_csv(table, **options):
    return io.StringIO(table.to_csv(**options))


def through_parquet(table):
    return io.BytesIO(table.to_parquet())


SAVED = {
    "as it is": lambda table: table,
    "csv": through_csv,
    "csv with decimal commas": lambda table: through_csv(table, sep=";", decimal=",", index=False),
    "csv and pandas": lambda table: pd.read_csv(through_csv(table)),
    "parquet": through_parquet,
    "arrow types": lambda table: pd.read_parquet(through_parquet(table), dtype_backend="pyarrow"),
    "cut and joined": lambda table: pd.concat([table[:1], table[1:]]).reset_index(),
}


@pytest.mark.parametrize("way", SAVED)
def test_tables_mean_the_same_after_pandas(way):
    log, saved = read(JOBS, SITE), SAVED[way]
    assert log.nodes["cpu"].tolist() == [12, 6, 6]
    assert_frame_equal(sl.read_nodes(saved(log.nodes)), log.nodes)
    again = sl.read_log(saved(log.jobs), nodes=saved(log.nodes))
    assert_frame_equal(again.jobs, log.jobs)
    logs = [log, again]
    if isinstance(saved(log.jobs), pd.DataFrame):
        logs.append(replace(log, jobs=saved(log.jobs), nodes=saved(log.nodes)))
    for it in logs:
        assert sl.replay(it).jobs["wait"].tolist() == [0, 599, 1198]


def test_rows_and_columns_may_be_added_in_ones_own_units():
    log = read(JOBS, SITE)
    small, large = (
        pd.DataFrame(
            {"node": "new", "cpu": [n], "memory": "8Gi", "scratch": "1T", "features": "ssd"}
        )
        for n in (6, 7)
    )
    assert sl.replay(log, nodes=pd.concat([log.nodes, small])).jobs["wait"][2] == 1198
    assert sl.replay(log, nodes=pd.concat([log.nodes, large])).jobs["wait"][2] < 1198
    late = pd.DataFrame({"submit": [1700009000] * 2, "run_time": 5, "cpu": 12}, index=[8, 9])
    jobs = pd.concat([log.jobs.assign(hours=log.jobs["run_time"] / 3600), late])
    assert sl.replay(replace(log, jobs=jobs)).jobs["wait"].tolist()[3:] == [0, 5]


def test_a_table_and_a_cluster_made_from_it_replay_alike():
    nodes = pd.DataFrame({"node": ["p", "q"], "cpu": [12, 12]})
    swf = "".join(f"{n} 0 0 50 20 -1 -1 20 50 -1 1 1 1 1 1 1 -1 -1\n" for n in (1, 2))
    for log in (read("submit,run_time,cpu,partition\n0,50,9,u\n0,50,9,v\n0,50,9,v\n"), read(swf)):
        table, cluster = (sl.replay(log, nodes=it) for it in (nodes, sl.Cluster.from_nodes(nodes)))
        assert_frame_equal(table.jobs, cluster.jobs)
        assert (table.jobs["wait"].iloc[-1], table.notes) == (50, cluster.notes)


@pytest.mark.parametrize(
    "types",
    [
        {"submit": pd.ArrowDtype(pa.large_string()), "user": pd.ArrowDtype(pa.string())},
        {"submit": pd.ArrowDtype(pa.timestamp("ms")), "run_time": pd.ArrowDtype(pa.int32())},
        {"submit": "category", "cpu": "float32", "user": "string"},
        {"cpu": "Float32", "run_time": "UInt16"},
        {"cpu": pd.ArrowDtype(pa.float32())},
    ],
)
def test_any_type_of_column_reads_alike(types):
    frame = pd.DataFrame(
        {"submit": "2022-08-09 10:11:12", "run_time": 7, "cpu": [0.7, 1.9], "user": ["v", None]}
    )
    assert_frame_equal(sl.read_log(frame.astype(types)).jobs, sl.read_log(frame).jobs)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("0;3.600;2,5", [3600, 2.5]),
        ("0;1.209.600;1,125", [1_209_600, 1.125]),
        ("0;3.600,0;2", [3600, 2]),
        ("0;3,600;2.5", [3600, 2.5]),
        ("0;86 400;2.25", [86_400, 2.25]),
        ("0;90.0;1.125", [90, 1.125]),
    ],
)
def test_a_table_shows_its_decimal_mark(rows, expected):
    assert values(read(f"submit;run_time;cpu\n{rows}\n"), "run_time", "cpu") == [expected]


@pytest.mark.parametrize(
    "text", ["submit;run_time;cpu\n0;1;1\n0;3.600;2\n", 'submit,run_time,cpu\n0,1,1\n0,"3,600",2\n']
)
def test_a_mark_that_may_be_either_is_refused(text):
    with pytest.raises(sl.InputError, match=r"line 3: .* thousands or decimals"):
        read(text)


@pytest.mark.parametrize("name", ["TOTAL", "Sum:", "Grand total", "Summe", "Total (2 nodes)"])
def test_a_row_of_totals_is_no_node_and_no_job(name):
    text = f"name,cpu\n1,24\n2,40\n{name},64\n"
    assert sl.read_nodes(io.StringIO(text))["cpu"].tolist() == [24, 40]
    assert read_jobs(io.StringIO(text)).jobs["job"].tolist() == [1, 2]


def test_a_job_may_be_called_sum():
    assert len(read_jobs(io.StringIO("name,cpu\nmap,2\nsort,4\nsum,1\n")).jobs) == 3


def test_an_unknown_amount_is_never_silently_none():
    log = read("submit,run_time,cpu,gpu\n0,7200,unknown,2\n0,7200,3,N/A\n0,7200,3,6\n")
    assert (log.dropped, log.dropped_work) == ({"unknown cpu": 1}, {"unknown cpu": {"gpu": 4}})
    assert "dropped 1: unknown cpu (4 GPU-hours, 25.0% of all)" in repr(log)
    assert "1 jobs give no gpu" in repr(log)
    with pytest.raises(sl.InputError, match="line 2: RAM is 'n/a'"):
        sl.read_nodes(io.StringIO("node,cpu,RAM\na,4,n/a\nb,4,8G\n"))


def test_jobs_that_cross_the_logs_edges_are_cut_to_it():
    rows = [
        "early,,,900",
        "always,,,",
        "queued,,400,500",
        "late,300,350,",
        "within,40,50,60",
        "never,70,,80",
    ]
    log = read("name,submit,start,end,cpu\n" + "".join(f"{row},2\n" for row in rows))
    assert values(log, "job", "submit", "run_time") == [
        ["early", 40, 860],
        ["always", 40, 860],
        ["within", 40, 10],
        ["late", 300, 550],
        ["queued", 400, 100],
    ]
    assert log.dropped == {"never started": 1}


def test_only_a_running_job_without_an_end_still_runs():
    log = read("submit,start,end,cpu,status\n1,2,,1,Failed\n1,2,,1,Running\n1,2,30,1,Done\n")
    assert (values(log, "run_time"), log.dropped) == ([[28], [28]], {"no run time": 1})


def test_utilisation_and_plots_cover_the_logs_own_span():
    day = 86_400
    steady = pd.DataFrame({"submit": 50 * day + np.arange(0, day, 600), "run_time": 600, "cpu": 3})
    stragglers = pd.DataFrame(
        {"submit": [0, 50.5 * day], "run_time": [50.5 * day, 30 * day], "cpu": 1}
    )
    jobs = pd.concat([steady, stragglers]).assign(wait=0)
    result = sl.replay(sl.read_log(jobs, nodes=pd.DataFrame({"cpu": [8]})))
    assert result.log_span == (50 * day + 600, 51 * day - 600)
    assert result.utilisation["cpu"] == result.queues["used"].item() == pytest.approx(0.5)
    assert result.plot_utilisation().axes[0].get_xlim() == pytest.approx((50, 51), abs=0.01)
    assert "the log's own span" in result.notes[0]


def test_a_replay_that_outlasts_its_log_is_measured_within_it():
    log = read("submit,wait,run_time,cpu\n0,0,100,4\n0,0,100,4\n", "node,cpu\na,6\n")
    assert sl.replay(log).utilisation == {"cpu": pytest.approx(4 / 6)}


GPU_NODES = "node,cpu,gpu,count\nk,48,4,6\n"


def test_a_queue_of_seconds_is_a_wait_and_numbered_totals_are_a_gang():
    header = "user,vc,gpu_num,cpu_num,node_num,submit_time,start_time,duration,queue\n"
    log = read(header + "u,red,12,36,3,10,55,9,45\nu,blue,1,2,1,20,20,9,0\n")
    assert values(log, "queue", "logged_wait", "members", "gpu", "cpu") == [
        ["red", 45, 3, 4, 12],
        ["blue", 0, 1, 1, 2],
    ]
    assert values(read(header + "u,red,1,2,1,10,55,9,3\n"), "queue") == [["3"]]


def test_an_amount_that_no_node_has_is_a_total():
    text = "submit,run_time,nodes,cpus,gpus\n0,9,2,{},4\n"
    assert values(read(text.format(80), GPU_NODES), "cpu", "gpu") == [[40, 2]]
    with pytest.raises(sl.InputError, match="--columns total_cpu=cpus"):
        read(text.format(40), GPU_NODES)


def test_a_job_with_more_gpus_than_any_node_is_a_gang():
    text = "submit,run_time,cpu,gpu\n0,9,30,10\n0,9,200,8\n0,9,2,4\n"
    log = read(text, GPU_NODES)
    assert values(log, "members", "gang_parts") == [[3, "gpu=4+3x2"], [5, "gpu=2x3+1x2"], [1, ""]]
    assert log.work == read(text).work
    for result in (sl.replay(log), sl.replay(read(text), nodes=io.StringIO(GPU_NODES))):
        assert result.summary["finished"] == 3


def test_workers_may_share_a_node():
    jobs = "job_name,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration\n"
    jobs += "5,H8,3,2,6,0,9\n"
    log = read(jobs, "gpu_model,gpu_capacity_num,cpu_num,node_name\nH8,8,12,7\nH8,4,12,8\n")
    assert sl.replay(log).utilisation == {"cpu": 0.75, "gpu": 1}


def test_requested_processors_are_a_total():
    log = read("submit_time,run_time,wallclock_req,processors_req,nodes_req\n0,9,600,72,2\n")
    assert values(log, "time_limit", "members", "cpu") == [[600, 2, 36]]
    assert values(read("submit,run_time,cpu_req,cpu_alloc\n0,9,1,2\n"), "cpu") == [[2]]


def test_a_refusal_shows_the_columns_that_mend_it(tmp_path, capsys):
    (tmp_path / "j").write_text('Ticket,Filed,"Took, in min",Slots\n1,2023-01-02 03:04,90,6\n')
    (tmp_path / "n").write_text("host,Threads\nh,8\n")
    command = ["replay", str(tmp_path / "j"), "--nodes", str(tmp_path / "n")]
    for _ in range(2):
        assert main(command) != 0
        command += shlex.split(capsys.readouterr().err.split(" pass ")[1].split(", or columns")[0])
    assert command[4:] == [
        "--columns",
        "run_time_min=Took, in min,cpu=Slots,submit=Filed",
        "--columns",
        "cpu=threads",
    ]
    assert main(command) == 0
    assert "over 1.5 h" in (printed := capsys.readouterr().out)
    assert "cpu 75.0%" in printed
    assert main(["compare", *command[1:], "--try-nodes", str(tmp_path / "n")]) == 0


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2021/02/03 04:05", "2021-02-03 04:05"),
        ("2021.02.03 04:05:06", "2021-02-03 04:05:06"),
        ("February 1st, 2021 4:05pm", "2021-02-01 16:05"),
        ("Wed, 03 Feb 2021 04:05:06 +0200", "2021-02-03 02:05:06"),
        ("3 Feb 2021 04:05 GMT+2", "2021-02-03 02:05"),
    ],
)
def test_spelled_dates_beside_one_with_the_day_first(text, iso):
    for rows in ([text, "28/02/2021 00:00"], ["28/02/2021 00:00", text]):
        log = read("submit;run_time;cpu\n" + "".join(f"{row};1;1\n" for row in rows))
        assert (log.jobs["submit"][0], log.dropped) == (pd.Timestamp(iso).timestamp(), {})


@pytest.mark.parametrize("text", ["Feb 3 04:05", "February 2021", "Tuesday", "30/02/2021"])
def test_a_part_of_a_date_is_never_made_up(text):
    assert read(f"submit;run_time;cpu\n{text};1;1\n28/02/2021;1;1\n").dropped == {
        "unreadable submit": 1
    }


def test_a_date_that_contradicts_the_given_order_is_refused():
    with pytest.raises(sl.InputError, match="day_first=True and 02/28/2021"):
        read("submit;run_time;cpu\n02/28/2021;1;1\n", day_first=True)


def test_a_time_zone_leaves_alone_the_dates_that_name_one():
    text = "submit,run_time,cpu\n2021-02-03 09:00,1,1\n2021-02-03T00:00Z,1,1\n"
    text += "2021-02-03T01:00+01:00,1,1\n"
    assert set(read(text, timezone="Asia/Tokyo").jobs["submit"]) == {1612310400}


def test_times_before_the_logs_start_may_be_negative():
    log = read("job,submit,start,end,cpu\n1.0,-300,-200,50,1\n2.0,0,10,-1,1\n3.0,5,-1,70,1\n")
    assert values(log, "job", "submit", "run_time") == [[1, -300, 250], [2, 0, 60]]


def test_our_names_are_left_alone_where_they_mean_other_things():
    log = read("submit,run_time,cpu,workers,preemptible,licenses,mem_req\n0,1,8,4,spot,2,9\n")
    assert (values(log, "members"), log.resources, log.dropped) == ([[1]], ("cpu",), {})
    assert "not used: workers, preemptible, licenses, mem_req" in log.notes[0]


def test_starts_may_serve_as_submit_times():
    text = "start_time,end_time,cpu,plan_mem\n20,50,1,3\n"
    with pytest.raises(sl.InputError, match="submit=start_time"):
        read(text)
    assert values(read(text, columns={"submit": "start_time"}), "submit", "run_time") == [[20, 30]]


def test_short_floats_keep_their_whole_numbers():
    frame = pd.DataFrame({"submit": [1_600_000_128], "run_time": 1, "memory": 3 << 33})
    assert values(sl.read_log(frame.astype("float32")), "submit", "memory") == [
        [1_600_000_128, 3 << 33]
    ]


def test_limits_that_most_jobs_far_exceed_get_a_note():
    def notes(header, *limits):
        rows = "".join(f"0,5000,{limit},1\n" for limit in limits)
        return " ".join(read(f"submit,run_time,{header},cpu\n{rows}").notes)

    assert "2 jobs ran for over twice their time limit" in notes("limit", 90, 120, 6000, "", "")
    assert notes("limit_min", 90, 120, 6000) == notes("limit", 90, 4000, 4900) == ""


def test_a_row_of_totals_needs_no_label_in_a_log():
    text = "job,submit,run_time,cpu,gpu\n1,5,600,3,1\n2,9,300,6,0\n"
    log = read(text + ",,900,9,\n")
    assert (log.jobs["job"].tolist(), log.dropped, log.dropped_work) == ([1, 2], {}, {})
    for row in [",,900,8,1\n", "3,,900,9,1\n"]:
        assert read(text + row).dropped == {"no submit time": 1}
