"""Plain tables: lists of jobs and nodes, and logs, as people really save them."""

import bz2
import gzip
import io
import lzma

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from schedlet import InputError
from schedlet.readers import read_jobs, read_log, read_nodes, resource_columns

LOG = """\
job,user,submit,run_time,cpu,memory
1,zoë,2024-03-25 14:30:00,600,0.5,4G
2,bob,2024-03-04 09:05:00,90,2,16Gi
"""
PODS = """\
name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time
b,6000,1024,1,460,T4|A10|T4,LS,50,400,100
a,500,0,2,1000,,BE,20,20,20
b,1000,1,0,0,,LS,30,90,
"""


def file(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def with_dates(first, second):
    return LOG.replace("2024-03-25 14:30:00", first).replace("2024-03-04 09:05:00", second)


def test_a_log_comes_in_order_of_arrival_and_in_cores_and_bytes():
    log = read_log(file(LOG))
    assert log.resources == ("cpu", "memory")
    assert log.jobs[["job", "queue", "submit", "run_time", "cpu", "memory"]].values.tolist() == [
        [2, "bob", 1709543100, 90, 2, 16 << 30],
        [1, "zoë", 1711377000, 600, 0.5, 4 * 10**9],
    ]
    assert "no requested times" in log.notes[0]


SAVED = {
    "bom": LOG.encode("utf-8-sig"),
    "utf-16": LOG.replace(",", "\t").encode("utf-16"),
    "windows-1252": LOG.encode("cp1252"),
    "crlf": LOG.replace("\n", "\r\n"),
    "cr": LOG.replace("\n", "\r"),
    "no last line end": LOG.rstrip(),
    "semicolons and decimal commas": LOG.replace(",", ";").replace("0.5", "0,5"),
    "sep line": "sep=;\n" + LOG.replace(",", ";"),
    "bars": LOG.replace(",", "|"),
    "spaces after commas": LOG.replace(",", " , "),
    "aligned with spaces": LOG.replace(" ", "T").replace(",", "   "),
    "quoted": '"' + LOG.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "other headers": LOG.replace(
        "job,user,submit,run_time,cpu", "ID,Owner,Submit Time,Duration,CPUs"
    ),
    "upper case": LOG.replace(LOG.split()[0], LOG.split()[0].upper()),
    "empty rows": "\n" + LOG.replace("\n", "\n\n,,,,,\n , , , , , \n  \n"),
    "title": "Jobs, CPU and memory by user\nMarch 2024,,,,,\n\n" + LOG,
    "comment": LOG.replace("\n2,", "\n# from here, the night shift\n2,"),
    "trailing separators": LOG.replace("G\n", "G,,\n"),
    "joined files": LOG.replace("\n2,", "\n" + LOG.split()[0] + "\n2,"),
    "gzip": gzip.compress(LOG.encode()),
    "bzip2": bz2.compress(LOG.encode()),
    "xz": lzma.compress(LOG.encode()),
    "zones": with_dates("2024-03-25T15:30:00+01:00", "2024-03-04T09:05:00.000Z"),
    "epoch": with_dates("1711377000", "1709543100"),
    "day first": with_dates("25/03/2024 14:30", "04/03/2024 09:05"),
    "month first": with_dates("3/25/24 2:30 PM", "3/4/24 9:05 am"),
    "dots": with_dates("25.03.2024 14:30:00", "04.03.2024 09:05:00"),
    "month names": with_dates("Mon Mar 25 14:30:00 2024", "04-Mar-24 09:05"),
    "mixed dates": with_dates("2024/03/25 14:30", "4 March 2024 9:05"),
    "durations": LOG.replace(",600,", ",0:10:00,").replace(",90,", ",1m 30s,"),
    "minutes": LOG.replace("run_time", "Run time (min)").replace("600", "10").replace("90", "1.5"),
}


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_same_jobs(way):
    log = read_log(file(SAVED[way]))
    assert_frame_equal(log.jobs, read_log(file(LOG)).jobs)
    assert log.dropped == {}


def test_a_data_frame_gives_the_same_jobs_and_is_left_alone():
    frame = pd.read_csv(file(LOG), parse_dates=["submit"], index_col="job")
    frame["run_time"] = pd.to_timedelta(frame["run_time"], unit="s")
    before = frame.copy()
    assert_frame_equal(read_log(frame).jobs, read_log(file(LOG)).jobs)
    assert_frame_equal(frame, before)


def test_a_mapping_names_columns_and_their_units():
    text = "Ticket,When,Took,Fat,seats,retries\n7,10,2,1.5,1,3\n"
    columns = {"job": "Ticket", "submit": "when", "run_time_h": "Took", "memory_gib": "Fat"}
    log = read_log(file(text), columns=columns | {"seats": "seats"})
    assert log.jobs[["job", "run_time", *log.resources]].values.tolist() == [[7, 7200, 3 << 29, 1]]
    assert "not used: retries" in log.notes[0]
    with pytest.raises(InputError, match=r"no column 'Tiket'. Did you mean 'Ticket'"):
        read_log(file(text), columns={"job": "Tiket"})


def test_doubtful_dates_need_their_order():
    text = with_dates("05/03/2024 14:30", "04/03/2024 09:05")
    with pytest.raises(InputError, match="the day or the month may come first"):
        read_log(file(text))
    assert read_log(file(text), day_first=True).jobs["submit"][0] == 1709543100


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("25.03.2024", "2024-03-25"),
        ("3/25/2024 12:05 AM", "2024-03-25 00:05"),
        ("3/25/2024 12:05:59.5 PM", "2024-03-25 12:05:59"),
        ("25 Oct 2024, 23:59 UTC", "2024-10-25 23:59"),
    ],
)
def test_dates(text, iso):
    log = read_log(file(f"submit;run_time;cpu\n{text};1;1\n"))
    assert log.jobs["submit"][0] == pd.Timestamp(iso).timestamp()


@pytest.mark.parametrize("text", ["25.03.2024 24:00", "25.03.2024 10:61", "25.03.2024 10:00 CET"])
def test_a_date_that_is_not_understood_is_never_guessed(text):
    with pytest.raises(InputError, match="is not a date"):
        read_log(file(f"submit;run_time;cpu\n{text};1;1\n"))


def test_bad_rows_of_a_log_are_counted_by_reason():
    day = "2024-03-05 10:00:00"
    bad = [f"3,a,{day},soon,1,1G", "4,a,31 Feb 2024,5,1,1G", f"5,a,{day},5,-1,1G", "Total"]
    log = read_log(file(LOG + "\n".join([*bad, f"6,a,{day},5,1,5,1G", f"7,a,{day},,1,1G"])))
    assert log.jobs["job"].tolist() == [2, 1]
    assert log.dropped == {
        "wrong number of fields": 2,
        "unreadable cpu": 1,
        "unreadable submit": 1,
        "unreadable run_time": 1,
        "no run time": 1,
    }
    assert any("line 4" in note and "'soon'" in note for note in log.notes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"PK\x03\x04", "save the table as CSV"),
        (b"\x7fELF\0\1", "not a text file"),
        (gzip.compress(LOG.encode())[:-9], "damaged or cut short"),
        ("job,cpu\n1,1\n", "no column for submit or run_time"),
        ("submit,run_time\n1,1\n", "no column for a resource"),
        ("submit,run_time,cpu\n", "no usable jobs"),
        ("submit,run_time,cpu,cores\n1,1,1,1\n", "two columns for cpu"),
        ("submit,run_time,cpu\n1,01:30,1\n", "hours and minutes, or minutes and seconds"),
        ("submit;run_time;cpu\n1;1;1,500\n", "thousands or decimals"),
        ("submit,run_time,cpu\n1711377000000,1,1\n", "milliseconds"),
        ('submit,run_time,cpu\n1,1,1\n"2,1,1\n3,1,1\n', "line 3: a quote is not closed"),
        ("submit,run_time,nodes,cpu\n1,1,2,8\n", "cpu_per_node or total_cpu"),
        (with_dates("25/03/2024 14:30", "03/26/2024 09:05"), "day first and the month first"),
    ],
)
def test_a_message_names_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_log(file(content))


def test_only_local_files_are_opened(tmp_path):
    (tmp_path / "log.csv").write_text(LOG, encoding="utf-8")
    assert len(read_log(tmp_path / "log.csv").jobs) == 2
    with pytest.raises(InputError, match="looks like a URL"):
        read_log((tmp_path / "log.csv").as_uri())
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        read_log(tmp_path / "absent")


def test_a_gang_has_amounts_for_each_member():
    log = read_log(file("submit,run_time,nodes,total_cpu,gpus_per_node\n1,1,3,10,2\n"))
    assert log.jobs[["members", "cpu", "gpu"]].values.tolist() == [[3, 10 / 3, 2]]


def test_a_pod_list_keeps_its_order_and_every_row():
    jobs = read_jobs(file(PODS)).jobs
    assert jobs[["job", "cpu", "memory", "gpu", "gpu_models"]].values.tolist() == [
        ["b", 6, 1 << 30, 0.46, "A10|T4"],
        ["a", 0.5, 0, 2, ""],
        ["b", 1, 1 << 20, 0, ""],
    ]


def test_a_pod_list_is_a_log_too():
    log = read_log(file(PODS), qos_priority={"ls": 5})
    times = log.jobs[["submit", "logged_wait", "run_time", "priority"]]
    assert times.values.tolist() == [[20, 0, 0, 0], [50, 50, 300, 5]]
    assert log.never_started == 1


@pytest.mark.parametrize("last", ["007", "1.10", "1_2", "NA", "x"])
@pytest.mark.parametrize("layout", ["{0},{1}\n", "{1},{0}\n"])
def test_ids_keep_their_spelling_wherever_the_odd_one_is(last, layout):
    ids = [*map(str, range(1, 500)), last]
    text = layout.format("job", "cpu") + "".join(layout.format(job, 1) for job in ids)
    assert read_jobs(file(text)).jobs["job"].tolist() == ids


def test_quoted_names_keep_their_separators():
    text = 'job,cpu\n"a, b",1\n5" disk,2\n"two\nlines",3\n'
    assert read_jobs(file(text)).jobs["job"].tolist() == ["a, b", '5" disk', "two lines"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c,1,4Q,1", "line 5: in column 'mem', memory = '4Q' is not a quantity"),
        ("c,0.0001,1G,1", "line 5: .* finer than a thousandth"),
        ("c,1,1G,many", "line 5: in column 'seats'"),
        ("c,1,5,1G,1", "line 5: the row does not have the header's 4 fields"),
        ("c,,,", "line 5: no amount of any resource"),
    ],
)
def test_a_bad_row_of_a_list_is_an_error_with_its_line(row, cause):
    with pytest.raises(InputError, match=cause):
        read_jobs(file(f"job,cpu,mem,seats\na,1,1G,1\n\nb,1,1G\n{row}\n"))


def test_nodes_have_resources_partitions_and_labels():
    nodes = read_nodes(
        file("sn,cores,RAM (GB),gpu,model,partition,zone\nz,8,64,2,T4,b|a,x\ny,4,8\n")
    )
    assert resource_columns(nodes) == ("cpu", "memory", "gpu")
    assert nodes.values.tolist() == [
        ["z", 8, 64 * 10**9, 2, ("a", "b"), "T4", (), "x"],
        ["y", 4, 8 * 10**9, 0, (), "", (), ""],
    ]


def test_a_count_repeats_a_node():
    nodes = read_nodes(file("node,count,cpu\nbig,2,8\nlone,,4\n"))
    assert nodes[["node", "cpu"]].values.tolist() == [["big-1", 8], ["big-2", 8], ["lone", 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node,cpu\na,1\na,2\n", "line 3: the node 'a' is listed twice"),
        ("node,gpu\na,0.5\n", "whole number"),
        ("node,cpu\n", "holds no nodes"),
        ("node,cpu,count\na,1,2000000\n", "not 1 to 1,000,000"),
    ],
)
def test_bad_nodes_are_an_error(text, cause):
    with pytest.raises(InputError, match=cause):
        read_nodes(file(text))


@pytest.mark.parametrize("read", [read_jobs, read_log])
def test_a_misspelt_resource_gets_a_suggestion(read):
    with pytest.raises(InputError, match=r"'licnce', which no node has. Did you mean 'licence'"):
        read(file("submit,run_time,cpu,licnce\n1,1,1,1\n"), nodes=file("cpu,licence\n4,1\n"))


def test_gpu_models_take_the_nodes_spelling():
    log = read_jobs(file("gpu,gpu_model\n1,t4\n1,A1000\n"), nodes=file("gpu,model\n1,T4\n1,A100\n"))
    assert log.jobs["gpu_models"].tolist() == ["T4", "A1000"]
    assert log.notes == ("No node has the GPU models A1000. Did you mean 'A100'?",)


def test_markup_stays_text_in_html():
    text = "job,submit,run_time,cpu,<i>,user\n<b>x</b>,1,1,1,a,<script>\ny,1,<u>,1,a,b\n"
    html = read_log(file(text))._repr_html_()
    for tag in ["<b>x", "<i>", "<script>", "<u>"]:
        assert tag not in html
        assert tag.replace("<", "&lt;").replace(">", "&gt;") in html


def test_the_alibaba_lists(data):
    folder = data / "alibaba-gpu-2023"
    nodes = read_nodes(folder / "openb_node_list_gpu_node.csv")
    assert (len(nodes), nodes["gpu"].sum()) == (1213, 6212)
    for name, rows, demand in [("gpuspec33", 8152, 98.0), ("multigpu50", 9061, 182.9)]:
        jobs = read_jobs(folder / f"openb_pod_list_{name}.csv.gz", nodes=nodes).jobs
        assert (len(jobs), round(jobs["gpu"].sum() / 62.12, 1)) == (rows, demand)
    assert read_log(folder / "openb_pod_list_default.csv.gz").dropped == {"never started": 897}


def test_half_of_a_character_is_refused():
    frame = pd.DataFrame({"submit": [0], "run_time": [1], "queue": ["\ud800"]}, dtype=object)
    for source in [frame, io.StringIO("submit,run_time,queue\n0,1,\ud800\n")]:
        with pytest.raises(InputError, match="not valid text"):
            read_log(source)
