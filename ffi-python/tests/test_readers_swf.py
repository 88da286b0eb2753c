import gzip
import io

import pytest
from pandas.testing import assert_frame_equal

from schedlet import InputError
from schedlet.readers import read_log, read_swf


def row(job, submit=0, wait=-1, run=10, allocated=2, requested=2, limit=20, user=1):
    fields = [job, submit, wait, run, allocated, 1.5, -1, requested, limit, -1, 1, user]
    return " ".join(map(str, fields + [-1] * 6)) + "\n"


def read(text, **options):
    return read_log(io.StringIO(text), **options)


HEADER = "; Computer: test, with 8 processors\n; MaxNodes: 4\n; MaxProcs: 8\n"
ROWS = row(3, submit=5, run=30) + row(2, submit=5, requested=-1, allocated=4) + row(9, wait=7)


def test_jobs_are_sorted_sized_and_cut():
    log = read(HEADER + ROWS)
    columns = ["job", "submit", "run_time", "time_limit", "cpu", "members", "queue"]
    assert log.jobs[columns].values.tolist() == [
        [9, 0, 10, 20, 2, 1, "1"],
        [2, 5, 10, 20, 4, 1, "1"],
        [3, 5, 20, 20, 2, 1, "1"],
    ]
    assert log.jobs["logged_wait"].dropna().tolist() == [7]
    assert (log.nodes["cpu"].tolist(), log.nodes_source) == ([8], "log header")


def test_each_dropped_row_has_one_reason():
    bad = [
        "4 5 6\n",
        row(1, allocated=9),
        row(1, requested=9, run=0),
        row(1, run=0),
        row(1, limit=-1),
        row(1, submit=-1),
        row(1, allocated=-1, requested=-1),
        row(1, run="x"),
    ]
    assert read(HEADER + "".join(bad) + ROWS).dropped == {
        "not a row of 18 numbers": 2,
        "more processors than the machine": 2,
        "no run time": 1,
        "no requested time": 1,
        "negative submit time": 1,
        "no processors": 1,
    }


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress((HEADER + ROWS).encode()),
        (HEADER.lower() + ROWS).replace("\n", "\r\n").encode("utf-8-sig"),
        ("Last year's log\n" + HEADER + ROWS.replace("\n", "\n\n ; a note\n") + " \n").encode(),
        *[(HEADER + ROWS.replace(" ", separator)).encode() for separator in "\t,;"],
    ],
)
def test_any_way_of_saving_gives_the_same_log(content):
    log, clean = read_log(io.BytesIO(content)), read(HEADER + ROWS)
    assert_frame_equal(log.jobs, clean.jobs)
    assert_frame_equal(log.nodes, clean.nodes)
    assert log.dropped == {}


def test_run_times_stand_in_where_no_job_has_a_requested_time():
    log = read(HEADER + row(1, limit=-1, run=7))
    assert log.jobs["time_limit"].tolist() == [7]
    assert "no requested times" in log.notes[0]


def test_the_processors_may_be_given_or_estimated():
    text = row(1, wait=0) + row(2, wait=9) + row(3, wait=10)
    assert read(text).nodes["cpu"].tolist() == [4]
    assert read(text).nodes_source == "estimated from the jobs"
    assert read_swf(io.StringIO(HEADER + text), processors=3).nodes["cpu"].tolist() == [3]
    assert read(text, nodes=io.StringIO("node,cpu\na,2\nb,4\n")).nodes["cpu"].tolist() == [6]


@pytest.mark.parametrize(
    ("text", "cause"), [(HEADER, "no row of"), (HEADER + row(1, run=0), "Dropped 1: no run time")]
)
def test_a_log_without_jobs_says_why(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("name", "rows", "processors"),
    [
        ("HPC2N-2002-first3170", 3170, 240),
        ("KTH-SP2-1996", 28_489, 100),
        ("LLNL-Atlas-2006-2.1-cln", 43_778, 9216),
        ("NASA-iPSC-1993-3.1-cln", 18_239, 128),
    ],
)
def test_every_row_of_an_archive_log_is_accounted_for(data, name, rows, processors):
    log = read_log(data / "swf" / f"{name}.swf.gz")
    assert len(log.jobs) + sum(log.dropped.values()) == rows
    assert log.nodes["cpu"].tolist() == [processors]


def test_cleaning_gives_the_published_jobs(data):
    columns = ["job", "submit", "run_time", "time_limit", "cpu"]
    ours = read_log(data / "swf/KTH-SP2-1996.swf.gz").jobs
    published = read_log(data / "swf-easy-reference/KTH-SP2.easy.swf.gz").jobs
    assert_frame_equal(ours[columns], published[columns])


def test_the_parts_of_a_preempted_job_are_one_job():
    def part(job, status, **fields):
        return row(job, limit=99, **fields).replace(" 99 -1 1 ", f" 99 -1 {status} ")

    parts = [part(1, 2, run=5), part(1, 2, run=6, submit=-1), part(1, 4, run=7, submit=-1)]
    for rows in (parts, [part(1, 0, run=18), *parts]):
        log = read(HEADER + "".join(rows) + part(2, 2, run=3))
        assert log.jobs[["job", "run_time"]].values.tolist() == [[1, 18], [2, 3]]
        assert (log.dropped, log.dropped_work) == ({"parts of jobs": len(rows) - 1}, {})


def test_work_that_is_dropped_or_cut_is_reported():
    log = read(HEADER + row(1, run=5400, limit=3600) + row(2, run=1800, requested=10))
    assert (log.work, log.dropped_work) == (
        {"cpu": 2},
        {"more processors than the machine": {"cpu": 5}, "past the requested time": {"cpu": 1}},
    )
