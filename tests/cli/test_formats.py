import io
import subprocess
import sys
import zipfile
from datetime import timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import shrinkage as sh
from tests.naive import assert_close

X = np.random.default_rng(3).normal(size=(20, 3))
FRAME = pd.DataFrame(X, pd.date_range("2021-01-25", periods=20, name="Date"), ["a", "b", "c"])
WANTED = sh.estimate(X).matrix


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(run, tmp_path, suffix):
    FRAME.to_csv(path := tmp_path / f"a.csv.{suffix}")
    assert_close(run(path)[0], WANTED)
    path.write_bytes(path.read_bytes()[:200])
    assert "damaged" in run(path)[1]


def test_an_archive_of_several_files(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", FRAME.to_csv())
        archive.writestr("b.csv", FRAME.to_csv())
    assert "holds 2 files" in run(tmp_path / "a.zip")[1]


def test_standard_input(run, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FRAME.to_csv().encode())))
    assert_close(run(type(tmp_path)("-"))[0], WANTED)


def test_a_workbook(run, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        FRAME[::-1].to_excel(book, sheet_name="Returns", startrow=2, startcol=1)
        FRAME.assign(b=[*X[1:, 1], "oops"]).to_excel(book, sheet_name="Draft", startrow=1)
    assert "--sheet: Returns, Draft" in run(path)[1]
    result, err = run(path, "--sheet", "returns")
    assert_close(result, WANTED)
    assert "backwards" in err and list(result.columns) == ["a", "b", "c"]
    assert "row 22, column 'b': 'oops'" in run(path, "--sheet", "Draft")[1]


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#NAME?", "#VALUE!", "#NUM!", "#N/A"])
def test_an_error_in_a_workbook_is_read_as_in_a_csv_file(run, tmp_path, error):
    frame = FRAME.assign(b=[*X[:-1, 1], error])
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_csv(tmp_path / "a.csv")
    for name in ("a.xlsx", "a.csv"):
        result, err = run(tmp_path / name, "--missing", "drop")
        if error == "#N/A":
            assert_close(result, sh.estimate(X[:-1]).matrix)
        else:
            assert f"row 21, column 'b': '{error}' is not a number" in err


@pytest.mark.parametrize("hours", [2, 5, 40])
def test_durations_of_over_a_day_in_a_workbook(run, tmp_path, hours):
    book = openpyxl.Workbook()
    book.active.append(["elapsed", "a", "b", "c"])
    for row in range(len(X))[::-1]:
        book.active.append([timedelta(hours=hours * row), *X[row]])
    book.save(tmp_path / "a.xlsx")
    result, _ = run(tmp_path / "a.xlsx", "--half-life", "9")
    assert_close(result, sh.estimate(X, half_life=9).matrix)


def test_a_workbook_of_merged_headers_and_three_decimals(run, tmp_path):
    frame = (FRAME.abs() + 1).round(3)
    frame.columns = pd.MultiIndex.from_tuples([("p", "x"), ("p", "y"), ("q", "x")])
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.Series(["Our own data"]).to_excel(book, sheet_name="Read me", index=False)
        frame.to_excel(book)
    result = run(tmp_path / "a.xlsx")[0]
    assert list(result.columns) == ["p x", "p y", "q x"]
    assert_close(result, sh.estimate(frame.to_numpy()).matrix)


def test_parquet_of_decimals_and_nullable_columns(run, tmp_path):
    values = (100 * X).round() / [100, 1, 1]
    columns = {
        "a": [Decimal(f"{x:.2f}") for x in values[:, 0]] + [Decimal(1)],
        "note": ["fine"] * 21,
        "b": [*map(int, values[:, 1]), None],
        "list": [[1, 2]] * 21,
        "bytes": [b"\xff"] * 21,
        "c": [*map(str, values[:, 2]), "3"],
    }
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    assert "row 21, column 'b': the value is missing" in run(path)[1]
    result, err = run(path, "--missing", "drop")
    assert_close(result, sh.estimate(values).matrix)
    assert "skipped column 'list'" in err


def test_an_index_in_parquet_labels_the_rows(run, tmp_path):
    FRAME[::-1].to_parquet(path := tmp_path / "a.parquet")
    assert "backwards" in run(path)[1]
    FRAME.set_axis(pd.Index(X[:, 0] ** 2, name="depth")).to_parquet(path)
    assert_close(run(path)[0], WANTED)


def test_offsets_and_periods_in_parquet(run, tmp_path):
    wanted, path = sh.estimate(X, half_life=5).matrix, tmp_path / "a.parquet"
    FRAME.tz_localize("+05:30")[::-1].to_parquet(path)
    assert_close(run(path, "--half-life", "5")[0], wanted)
    # In a fresh process, since writing periods teaches pyarrow how to read them.
    FRAME.to_period("D")[::-1].to_parquet(path)
    flags = ["--half-life", "5", "-o", tmp_path / "out.npy"]
    subprocess.run([sys.executable, "-m", "shrinkage", "estimate", path, *flags], check=True)
    assert_close(np.load(tmp_path / "out.npy"), wanted)


def test_an_index_that_only_the_metadata_hold(run, tmp_path):
    years = FRAME.set_axis(pd.RangeIndex(2000, 2020, name="year"))
    years[::-1].to_parquet(path := tmp_path / "a.parquet")
    assert_close(run(path, "--half-life", "5")[0], sh.estimate(X, half_life=5).matrix)
    parquet.write_table(pa.Table.from_pandas(FRAME).drop_columns("Date"), path)
    assert_close(run(path)[0], WANTED)


def test_other_members_of_an_npz_stay_unread(run, tmp_path):
    np.savez(path := tmp_path / "a.npz", X=X.T, more=np.array([[{}]]), names=["a", "b", "c"])
    result = run(path, "--transpose")[0]
    assert list(result.columns) == ["a", "b", "c"]
    assert_close(result, WANTED)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mat", b"MATLAB 5.0\0\0\xff", "format is unknown"),
        ("a.json", b"[[1, 2], [3, 4]]", "format is unknown"),
        ("a.xlsx", b"a,b\n1,2\n", "damaged"),
        ("a.npy", b"a,b\n1,2\n", "NUMPY"),
        ("a.csv", "é,b\n1,2\n".encode("cp1252"), "--encoding"),
        ("a.csv", "a,b\n1,2\n".encode("utf-16-le"), "--encoding"),
    ],
)
def test_unreadable_files(run, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in run(tmp_path / name)[1]


def test_encoding_and_delimiter_flags(run, tmp_path):
    FRAME.to_csv(path := tmp_path / "a.csv", sep="~", encoding="utf-16")
    assert_close(run(path, "--encoding", "utf-16", "--delimiter", "~")[0], WANTED)
    assert "unknown encoding" in run(path, "--encoding", "nope")[1]


def test_running_out_of_memory(run, tmp_path):
    with (tmp_path / "a.npy").open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**8)}
        np.lib.format.write_array_header_1_0(stream, header)
    assert "out of memory" in run(tmp_path / "a.npy")[1]


@pytest.mark.parametrize("suffix", ["parquet", "npy"])
def test_rows_are_chosen_in_any_format(run, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    FRAME.to_parquet(path) if suffix == "parquet" else np.save(path, X)
    result = run(path, "--skip-rows", "2", "--last-row", "15")[0]
    assert_close(result, sh.estimate(X[2:15]).matrix)


@pytest.mark.parametrize(("suffix", "flags"), [("xlsx", []), ("parquet", ["--decimal", ","])])
def test_true_numbers_beside_text_with_decimal_commas(run, tmp_path, suffix, flags):
    """With such a mark, the number 1.234 must not pass for 1234."""
    frame = FRAME.round(2).assign(c=np.linspace(1.111, 9.999, 20).round(2)[::-1] + 0.001).round(3)
    typed = frame.assign(**{name: frame[name].astype(str).str.replace(".", ",") for name in "ab"})
    path = tmp_path / f"a.{suffix}"
    typed.to_excel(path) if suffix == "xlsx" else typed.to_parquet(path)
    assert_close(run(path, "--columns", "a,b,c", *flags)[0], sh.estimate(frame).matrix)


@pytest.mark.parametrize("sign", "₹₩₽")
def test_any_currency_sign(run, sign):
    frame = FRAME.round(2)
    result = run(frame.assign(c=sign + frame.c.astype(str)).to_csv())[0]
    assert_close(result, sh.estimate(frame).matrix)


def test_an_empty_workbook(run, tmp_path):
    openpyxl.Workbook().save(tmp_path / "a.xlsx")
    assert "the file is empty" in run(tmp_path / "a.xlsx")[1]
