"""The one reader of dates."""

import datetime
import locale
import shutil
import subprocess

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shrinkage as sh
from shrinkage._tables.dates import (
    as_dates,
    date_order,
    date_span,
    find_date,
    oldest_first,
    rows_before,
)
from shrinkage.cli import main
from tests.naive import assert_close

N = 150
DAYS = pd.date_range("2020-12-01", periods=N)  # across a new year and a change of clocks
HOURS = pd.date_range("2021-10-29 09:00", periods=N, freq="h")
MONTHS = pd.period_range("1995-03", periods=N, freq="M")
QUARTERS = pd.period_range("1957Q3", periods=N, freq="Q")
WEEKS = pd.period_range("2019-12-02", periods=N, freq="W")
BERLIN = HOURS.tz_localize("UTC").tz_convert("Europe/Berlin")
SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"),
    *("%m/%d/%y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %dth, %Y", "%d%b%Y", "%a, %d %b %Y"),
    *("%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S-05:00", "%Y-%m-%d %H:%M:%S.%f"),
    *("%Y%m%dT%H%M%SZ", "%Y%m%d%H%M", "%Y_%m_%d"),
    *("%m/%d/%Y %I:%M %p", "%b %d, %y", "%Y-%b-%d", "%Y年%m月%d日", "%a %b %d %H:%M:%S EST %Y"),
]
# Each form of the labels, with a moment in the day or period of row 100.
FORMS = {
    **{form: (DAYS.strftime(form), "2021-03-11 12:00") for form in SPELLINGS},
    **{
        name: (labels, "2021-03-11")
        for name, labels in {
            "timestamps": DAYS,
            "closing times": DAYS + pd.Timedelta(hours=16),
            "seconds": DAYS.as_unit("s"),
            "dates": pd.Index(DAYS.date),
            "periods": DAYS.to_period(),
            "a zone": DAYS.tz_localize("Asia/Tokyo"),
            "two offsets": DAYS.tz_localize("Europe/Berlin").astype(str),
            "categories": pd.CategoricalIndex(DAYS, DAYS[::-1]),
            "categories of text": pd.CategoricalIndex(DAYS.strftime("%m/%d/%Y")),
            "arrow": DAYS.astype("timestamp[ns][pyarrow]"),
            "arrow dates": pd.Index(DAYS.date, dtype="date32[pyarrow]"),
            "arrow text": DAYS.astype(str).astype(pd.ArrowDtype(pa.string())),
            "integers": DAYS.strftime("%Y%m%d").astype(int),
            "Unix time": DAYS.as_unit("s").astype(int),
            "Excel": pd.Index(np.arange(N) + 44166, name="Date"),
            "no zeros": pd.Index([f"{day.month}/{day.day}/{day.year}" for day in DAYS]),
            "ISO week dates": DAYS.strftime("%G-W%V-%u"),
            "compact week dates": DAYS.strftime("%GW%V%u"),
            "a level": pd.MultiIndex.from_arrays([["fund"] * N, DAYS]),
            "a year and a date": pd.MultiIndex.from_arrays([DAYS.year, DAYS]),
            "three levels": pd.MultiIndex.from_arrays(
                [DAYS.year, DAYS.month, DAYS.day], names=["Year", "Month", "Day"]
            ),
        }.items()
    },
    **{
        f"monthly {form}": (MONTHS.strftime(form), "2003-07-15")
        for form in ("%Y-%m", "%Y%m", "%b-%y", "%b %Y", "%B %Y", "%m/%Y", "%YM%m", "%Y %b")
    },
    **{form: (QUARTERS.strftime(form), "1982-09-30") for form in ("%YQ%q", "%Y-Q%q", "Q%q %Y")},
    "months": (MONTHS, "2003-07-31 23:59"),
    "weeks": (WEEKS, "2021-11-03"),
    "weeks as text": (WEEKS.astype(str), "2021-11-03"),
    "ISO weeks": (WEEKS.start_time.strftime("%G-W%V"), "2021-11-03"),
    "years": (pd.Index(np.arange(N) + 1900, name="Year"), "2000-06-30"),
    "hours": (HOURS, "2021-11-02 13:00"),
    "a repeated hour": (BERLIN, "2021-11-02 14:00"),
    "a repeated hour as text": (BERLIN.astype(str), "2021-11-02 08:00-05:00"),
    "afternoons": (HOURS.strftime("%m/%d/%Y %I:%M:%S %p"), "2021-11-02 13:00"),
    "midnight as a date": (
        pd.Index([t.to_pydatetime() if t.hour else t.date() for t in HOURS]),
        "2021-11-02 13:00",
    ),
    "a date and a time": (pd.MultiIndex.from_arrays([HOURS.date, HOURS.time]), "2021-11-02 13:00"),
}


def table(labels):
    return pd.DataFrame({"row": np.arange(len(labels), dtype=float)}, labels)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_ordered_without_look_ahead(form, rng):
    labels, within_row_100 = FORMS[form]
    frame = table(labels)
    assert date_order(frame) is None
    unnamed_numbers = form == "Unix time"  # If they are shuffled, they may be identifiers.
    for given in (frame[::-1], frame if unnamed_numbers else frame.iloc[rng.permutation(N)]):
        assert oldest_first(given).values[:, 0].tolist() == list(range(N))
        assert rows_before(given, within_row_100) == 100


@pytest.mark.parametrize(
    "labels",
    [
        HOURS.strftime("%H:%M"),
        pd.Index(HOURS.time),
        DAYS.strftime("%b %d"),
        DAYS.strftime("%m/%d"),
        *(DAYS.strftime(form) for form in ("%d-%b", "%d.%m.")),
        (MONTHS + 72).strftime("%m-%y"),
        *((QUARTERS + 60).strftime(form) for form in ("%qQ%y", "Q%q-%y")),
        pd.Index((np.arange(N) / 4).astype(str), name="time"),
        pd.Index(np.arange(N), name="Weeks"),
        HOURS - HOURS[0],
        (HOURS - HOURS[0]).astype(str),
        pd.Index([str(datetime.timedelta(hours=k)) for k in range(N)]),
        *(
            pd.Index(map(form.format, range(N)))
            for form in ("{} days", "Week {}", "month_{}", "{}h", "{}0 ms")
        ),
        pd.Index([f"{k}:00:00" for k in range(N)]),
        pd.Index(np.arange(N) / 250, name="time (s)"),
        DAYS[:15].repeat(10),
    ],
)
def test_times_that_wrap_or_repeat_keep_their_direction(labels):
    assert date_order(table(labels)) is None
    assert oldest_first(table(labels)[::-1]).values[:, 0].tolist() == list(range(N))


@pytest.mark.parametrize(
    "labels",
    [
        range(1900, 2000),
        np.arange(N) + 200_001,
        np.arange(N) / 7,
        [f"S{i}" for i in range(1, 30)],
        [f"row_{i}" for i in range(1900, 2000)],
        [f"MARCH{i}" for i in range(1, 12)],
        [f"{age}-{age + 4}" for age in range(10, 90, 5)],
    ],
)
def test_other_labels_are_no_dates(labels):
    assert date_order(table(labels)[::-1]) is None
    with pytest.raises(TypeError, match="no dates"):
        rows_before(table(labels), "2021-01-01")


@pytest.mark.parametrize(
    ("labels", "footer"),
    [(DAYS, pd.NaT), (MONTHS, pd.NaT), (DAYS.astype(str), "Source: us"), (DAYS.astype(str), None)],
)
def test_only_an_empty_row_may_lack_a_date(labels, footer):
    frame = table(labels.insert(N, footer))
    with pytest.raises(ValueError, match="look like dates, but cannot be put in order"):
        date_order(frame)
    frame.iloc[-1] = np.nan
    for given in (frame, frame[::-1]):
        assert oldest_first(given).values[:, 0].tolist() == list(range(N))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["01/02/2021", "03/01/2021", "02/02/2021", "01/03/2021"], "day or month first"),
        (["2021-02-27", "2021-02-30", "2021-02-26"], "'2021-02-30'"),
        (["3 März 2021", "2 März 2021", "1 März 2021"], "'3 März 2021'"),
        (["3 янв 2021", "2 янв 2021", "1 янв 2021"], "'3 янв 2021'"),
        (["3 marraskuu 2021", "2 marraskuu 2021"], "'3 marraskuu 2021'"),
        (["2022H1", "2021H2", "2021H1"], "'2022H1'"),
        (["FY2022", "FY2021"], "'FY2022'"),
        (["2021week10", "2021week9", "2020week52"], "'2021week10'"),
        (["2021Q5", "2021Q4", "2021Q3"], "'2021Q5'"),
        (["3 days ago", "2 days ago", "1 day ago"], "'3 days ago'"),
        (["2021-11-07 01:30 EDT", "2021-11-07 01:00 EST", "2021-11-07 01:30 EST"], "time zone"),
        (["2021-03-01 23:00", "2021-03-01 15:00+09:00", "2021-03-01 16:00+09:00"], "time zone"),
        (["10:00", "09:00", "12:00", "11:00"], "no day or year"),
    ],
)
def test_dates_that_cannot_be_ordered_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        date_order(table(labels))


def test_numbers_that_are_called_dates_must_show_an_order():
    weekly = pd.Index(WEEKS.start_time.strftime("%d%m%Y").astype(int), name="date")
    with pytest.raises(ValueError, match="out of order"):
        date_order(table(weekly)[::-1])


@pytest.mark.parametrize(
    "levels",
    [
        {"year": QUARTERS.year, "quarter": QUARTERS.quarter},
        {"date": HOURS.normalize(), "time": HOURS - HOURS.normalize()},
        {"date": DAYS[:1].repeat(N), "hour": np.arange(N) // 60, "minute": np.arange(N) % 60},
        {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour},
    ],
)
def test_finer_levels_order_the_rows_of_one_date(levels, rng):
    frame = table(pd.MultiIndex.from_frame(pd.DataFrame(levels)))
    assert oldest_first(frame.iloc[rng.permutation(N)]).values[:, 0].tolist() == list(range(N))


def test_pyarrow_keeps_a_range_of_years():
    given = pa.Table.from_pandas(table(pd.RangeIndex(1900, 1900 + N, name="year"))[::-1])
    assert oldest_first(given).values[:, 0].tolist() == list(range(N))


def test_an_order_may_be_certain_where_the_dates_are_not():
    frame = table([f"01/{k:02}/2021" for k in range(12, 0, -1)])
    assert date_order(frame).tolist() == list(range(12))[::-1] and date_span(frame) is None
    with pytest.raises(ValueError, match="day or month first"):
        rows_before(frame, "2021-01-05")


def test_dask_and_pyarrow_keep_the_index():
    frame = table(DAYS)[::-1]
    for given in (dd.from_pandas(frame, 3, sort=False), pa.Table.from_pandas(frame)):
        assert oldest_first(given).values[:, 0].tolist() == list(range(N))
        assert date_span(given) == (DAYS[0], DAYS[-1])


def test_at_takes_any_form_and_shape():
    day = datetime.date(2021, 3, 1)
    forms = [
        day,
        pd.Timestamp(day),
        np.datetime64(day),
        "2021-03",
        "1 Mar 2021",
        pd.Period(day, "M"),
    ]
    assert [rows_before(table(DAYS), at) for at in forms] == [90] * 6
    assert rows_before(table(DAYS), [forms[:3], forms[3:]]).tolist() == [[90] * 3] * 2
    assert (as_dates(forms) == np.datetime64(day)).all()
    for bad in ("soon", "01/03/2021", [day, pd.NaT], "12:30"):
        with pytest.raises(ValueError, match="at must hold dates"):
            rows_before(table(DAYS), bad)


@pytest.mark.parametrize("column", [pd.Series, pl.Series, pa.array])
def test_a_column_of_dates_keeps_its_zone(column):
    frame = table(BERLIN.tz_convert("America/New_York"))
    assert rows_before(frame, column(BERLIN[[10, 20]])).tolist() == [10, 20]


def test_a_named_zone_is_never_read_as_another():
    in_utc = table(HOURS.tz_localize("UTC"))
    in_tokyo = table(HOURS.strftime("%Y-%m-%d %H:%M JST"))
    for frame, at in [(in_utc, "JST"), (in_tokyo, "UTC"), (in_tokyo, "+01:00"), (in_tokyo, "CET")]:
        with pytest.raises(ValueError, match="write the offset"):
            rows_before(frame, f"2021-10-29 20:00 {at}")
    for frame in (in_tokyo, table(HOURS)):
        assert rows_before(frame, "2021-10-29 20:00 JST") == 11
    mixed = ["2021-10-29 20:00+09:00", "2021-10-29 20:00 JST+09:00", "2021-10-29 20:00"]
    assert rows_before(in_utc, mixed).tolist() == [2, 2, 11]


@pytest.mark.skipif(not shutil.which("localedef"), reason="It builds a locale with glibc's tool.")
def test_english_months_are_read_in_a_german_locale(tmp_path, monkeypatch, request):
    command = ["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("The sources of locales are not installed.")
    frame = table(DAYS.strftime("%a, %d %b %Y"))[::-1]
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_TIME)
    request.addfinalizer(lambda: locale.setlocale(locale.LC_TIME, before))
    locale.setlocale(locale.LC_TIME, "de_DE.UTF-8")
    assert f"{datetime.date(2020, 12, 1):%b}" == "Dez"
    assert rows_before(frame, "11 March 2021") == 100


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d/%m/%Y", "%b %d"])
def test_partitions_too_small_to_show_their_form_of_date(form, rng):
    X = rng.normal(size=(N, 3)) * np.linspace(1, 5, N)[:, None]
    options = {"half_life": 20, "method": "sample"}
    frame = dd.from_pandas(pd.DataFrame(X, DAYS.strftime(form))[::-1], 50, sort=False)
    assert_close(np.asarray(sh.dask.estimate(frame, **options)), sh.estimate(X, **options).matrix)


def test_finding_one_date():
    assert find_date(DAYS, "2020-12-05") == find_date(as_dates(DAYS), DAYS[4]) == 4
    assert find_date(DAYS + pd.Timedelta(hours=16), "Dec 5, 2020") == 4
    assert find_date(MONTHS, "1995-05-17") == 2
    with pytest.raises(KeyError, match="none of the dates"):
        find_date(DAYS, "2019-01-01")
    with pytest.raises(KeyError, match="matches 15 of"):
        find_date(HOURS, "2021-10-29")


def by_the_library(frame, holder, at):
    holders = {
        "pandas": lambda frame: frame,
        "nullable": lambda frame: frame.astype("Float64"),
        "arrow-backed": lambda frame: frame.astype("float64[pyarrow]"),
        "pyarrow": lambda frame: pa.Table.from_pandas(frame),
        "dask": lambda frame: dd.from_pandas(frame, 3, sort=False),
    }
    X = holders[holder](frame)
    fits = sh.estimate(X), sh.estimate(X, half_life=25), sh.forecast(X), sh.forecast(X, at=at)
    return [pd.DataFrame(np.asarray(fit), list(fit.labels), list(fit.labels)) for fit in fits]


def by_the_command(frame, path, at):
    if path.suffix == ".xlsx":  # A workbook holds no zones or periods, except as text.
        plain = frame.index.dtype == DAYS.dtype or frame.index.nlevels > 1
        frame = frame if plain else frame.set_axis(frame.index.astype(str))
    write = {".csv": frame.to_csv, ".parquet": frame.to_parquet}.get(path.suffix)
    write(path) if write else frame.to_excel(path, merge_cells=False)
    out = path.with_name("out.csv")
    for name, *flags in (
        ["estimate"],
        ["estimate", "--half-life", "25"],
        ["forecast"],
        ["forecast", "--at", at],
    ):
        assert main([name, str(path), *flags, "-o", str(out)]) == 0
        yield pd.read_csv(out, index_col=0)


HOLDERS = ["pandas", "nullable", "arrow-backed", "pyarrow", "dask", ".csv", ".parquet", ".xlsx"]


def check_one_table(form, holder, rng, folder):
    """Against the bare array, oldest first."""
    (labels, at), names = FORMS[form], list("abcd")
    shocks = rng.normal(size=(N + 1, 4)) @ rng.normal(size=(4, 4))
    X = (0.01 * (shocks[1:] + shocks[:-1]) * np.linspace(1, 3, N)[:, None]).round(6)
    shuffles = form != "Unix time" and rng.random() < 0.5
    rows = rng.permutation(N) if shuffles else np.arange(N)[::-1]
    frame = pd.DataFrame(X, labels, names).iloc[rows, rng.permutation(4)]
    in_file = holder.startswith(".")
    found = (
        by_the_command(frame, folder / f"a{holder}", at)
        if in_file
        else by_the_library(frame, holder, at)
    )
    expected = sh.estimate(X), sh.estimate(X, half_life=25), sh.forecast(X), sh.forecast(X[:100])
    for table, fit in zip(found, expected, strict=True):
        assert_close(table.loc[names, names], fit.matrix, 1e-6)


def test_a_dated_table_gives_one_answer_whatever_holds_it(rng, tmp_path):
    """Random forms of date in each container, with the rows and columns in a random order."""
    for form, holder in zip(rng.permutation(list(FORMS)), 3 * HOLDERS, strict=False):
        mixed = FORMS[form][0].nlevels > 1 or form == "midnight as a date"
        if mixed and holder in ("dask", "pyarrow", ".parquet"):  # which cannot hold all of these
            holder = ".xlsx"
        check_one_table(form, holder, rng, tmp_path)


def test_a_remark_above_the_dates_does_not_hide_them():
    frame = table(DAYS.astype(str)[::-1].insert(0, "Units"))
    frame.iloc[0] = np.nan
    assert date_order(frame).tolist() == list(range(N, 0, -1))
