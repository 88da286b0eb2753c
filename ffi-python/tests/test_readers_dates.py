"""Dates that look like something else: short years, bare digits, and a moment in two columns."""

import io

import pandas as pd
import pytest

import schedlet as sl

MOMENTS = pd.Series(pd.date_range("2021-12-20 07:15", periods=60, freq="11h"))


def seconds(moments):
    return [int(pd.Timestamp(it).timestamp()) for it in moments]


def read(cells, **options):
    text = pd.DataFrame(cells).assign(run_time=90, cpu=2).to_csv(index=False)
    return sl.read_log(io.StringIO(text), **options)


def submits(cells, **options):
    return read(cells, **options).jobs["submit"].tolist()


@pytest.mark.parametrize(
    "layout",
    [
        *("%y-%m-%d %H:%M", "%y/%m/%d %H:%M:%S", "%y.%m.%d %I:%M %p"),
        *("%d-%m-%y %H:%M", "%d.%m.%y %H:%M", "%m/%d/%y %H:%M"),
        *("%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M"),
    ],
)
@pytest.mark.parametrize("years", [0, -12, -23])
def test_short_and_compact_dates(layout, years):
    moments = MOMENTS + pd.DateOffset(years=years)
    assert submits({"submit": moments.dt.strftime(layout)}) == seconds(moments)


def test_too_few_days_leave_the_year_in_doubt():
    columns = {"submit": ["19/07/22 08:00", "19/07/23 08:00"]}
    with pytest.raises(sl.InputError, match="19/07/22, the day or the year may come first"):
        read(columns)
    assert submits(columns, day_first=False) == seconds(["2019-07-22 08:00", "2019-07-23 08:00"])
    assert submits(columns, day_first=True) == seconds(["2022-07-19 08:00", "2023-07-19 08:00"])
    assert submits({"submit": ["19.07.22 08:00"]}) == seconds(["2022-07-19 08:00"])


def test_compact_dates_with_gaps_and_a_zone():
    columns = {
        "submit": [20220705080000, 20220705090000, 20220705100000, 20221305100000],
        "start": ["20220705080130", "Unknown", "0", "20220705110000"],
    }
    log = read(columns, timezone="Europe/Paris")
    assert log.jobs[["submit", "logged_wait"]].values.tolist() == [
        [*seconds(["2022-07-05 06:00"]), 90]
    ]
    assert log.dropped == {"never started": 2, "unreadable submit": 1}


def test_eight_digits_may_be_a_date_or_seconds():
    numbers = [20211231, 20220101]
    with pytest.raises(sl.InputError, match="20211231 may be dates"):
        read({"submit": numbers})
    assert submits({"submit_s": numbers}) == numbers
    assert submits({"submit": [*numbers, 20220150]}) == [*numbers, 20220150]


@pytest.mark.parametrize(
    ("day", "time"), [("%F", "%T"), ("%d/%m/%Y", "%H:%M"), ("%Y%m%d", "%T"), ("%D", "%I:%M %p")]
)
def test_a_date_and_a_time_in_two_columns(day, time):
    starts = MOMENTS + pd.Timedelta(hours=5)
    log = read(
        {
            "Submission Date": MOMENTS.dt.strftime(day),
            "Submission Time": MOMENTS.dt.strftime(time),
            "date_started": starts.dt.strftime(day),
            "start": starts.dt.strftime(time),
        }
    )
    assert log.jobs["submit"].tolist() == seconds(MOMENTS)
    assert (set(log.jobs["logged_wait"]), log.uncounted) == ({5 * 3600}, ())
    assert not any("not used" in note for note in log.notes)


def test_two_columns_of_a_data_frame():
    columns = {"submit_date": MOMENTS.dt.normalize(), "submit_time": MOMENTS.dt.time}
    log = sl.read_log(pd.DataFrame(columns).assign(run_time=5, cpu=1))
    assert log.jobs["submit"].tolist() == seconds(MOMENTS)


def test_half_a_moment_is_a_bad_row():
    days, times = ["2022-05-06"] * 3 + [""], ["07:00:00", "08:00:00", "", "09:00:00"]
    assert read({"submit_date": days, "submit": times}).dropped == {"unreadable submit": 2}


def test_times_of_day_beside_dates_of_an_unknown_meaning():
    days, times = MOMENTS.dt.date, MOMENTS.dt.time
    with pytest.raises(sl.InputError, match=r"without a date in 'arrival'.*'submit_date': 'Day'"):
        read({"Day": days, "arrival": times})
    named = submits({"Day": days, "arrival": times}, columns={"submit_date": "Day"})
    assert named == seconds(MOMENTS)
    assert submits({"Day": days[:1], "arrival_s": times[:1]}) == [26_100]
    assert submits({"arrival": times[:1]}) == [26_100]
