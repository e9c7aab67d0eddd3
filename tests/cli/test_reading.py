import csv

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from tests.naive import assert_close

NAMES = ["a", "Nestlé", "Right AUX"]
FRAME = pd.DataFrame(
    (np.random.default_rng(0).normal(size=(14, 3)) * [1, 30, 3000]).round(2), columns=NAMES
)
DATED = FRAME.set_index(pd.date_range("2021-01-25", periods=14, name="Date"))
CLEAN = FRAME.to_csv(index=False)
GERMAN = DATED.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y")

NAMED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": FRAME.to_csv(sep="\t"),
    "tabs with decimal commas": FRAME.to_csv(sep="\t", decimal=",", index=False),
    "semicolons with decimal commas": GERMAN,
    "separator hint": "sep=;\n" + GERMAN,
    "title": "Daily returns, 2021\nSampling rate,256\n\n" + CLEAN,
    "title of full width": "Returns, daily, raw\n" + CLEAN,
    "padded title and empty rows": "Returns;;;\n;;;\n" + GERMAN.replace("\n", "\n;;;\n\n", 3),
    "footer": DATED.to_csv() + "Total,1.5,2.5,3.5\n\nSource: our own\n",
    "pandas index": FRAME.to_csv(),
    "pandas index, twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "shuffled index": FRAME.set_axis(np.arange(14) * 5 % 14).to_csv(),
    "R's row names": FRAME.to_csv(index_label=False),
    "dates": DATED.to_csv(),
    "dates as numbers": DATED.rename_axis("when").to_csv(date_format="%Y%m%d"),
    "dates with commas": DATED.to_csv(date_format="%b %d, %Y"),
    "names": FRAME.set_axis([f"gene {i}" if i % 5 else i for i in range(14)]).to_csv(
        index_label="gene"
    ),
    "text on the right": FRAME.assign(note="fine, thanks").to_csv(index=False),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "thousands": FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "percent": FRAME.to_csv(index=False, float_format=lambda x: f"{100 * x:.0f}%"),
    "numpy's header": "# " + CLEAN,
}
NUMBERED = {
    "no header": FRAME.to_csv(index=False, header=False),
    "spaces": FRAME.to_string(index=False, header=False),
    "pandas' own names": FRAME.set_axis(range(3), axis=1).to_csv(index=False),
    "pandas' own names and index": FRAME.set_axis(range(3), axis=1).to_csv(),
}


@pytest.mark.parametrize("form", [*NAMED, *NUMBERED])
def test_ordinary_ways_of_saving_give_the_clean_result(run, form):
    result, err = run({**NAMED, **NUMBERED}[form])
    assert "using 14 rows and 3 columns" in err
    assert list(result.columns) == (NAMES if form in NAMED else ["0", "1", "2"])
    assert_close(result, sh.estimate(FRAME).matrix)


def test_three_decimals_beside_an_index_are_decimals(run):
    frame = (FRAME.abs() % 900 + 1.001).round(3)
    text = frame.to_csv(sep="\t", float_format="%.3f")
    assert_close(run(text)[0], sh.estimate(frame).matrix)


def test_one_column(run):
    assert list(run(FRAME[["a"]].to_csv())[0].columns) == ["a"]
    assert_close(
        run(FRAME[["a"]].to_csv(index=False), "--method", "sample")[0], [[FRAME["a"].var()]]
    )


def test_one_column_with_decimal_commas(run):
    text = FRAME[["a"]].to_csv(index=False, sep=";", decimal=",")
    assert "--decimal" in run(text)[1] and "--decimal" in run("Title, 2021\n" + text)[1]
    assert_close(run(text, "--decimal", ",", "--method", "sample")[0], [[FRAME["a"].var()]])


def test_numbers_as_names_beside_a_label_column(run):
    result = run(DATED.set_axis([7203, 6758, 400.5], axis=1).to_csv())[0]
    assert list(map(float, result.columns)) == [7203, 6758, 400.5]
    assert_close(result, sh.estimate(FRAME).matrix)


def test_binary_formats(run, tmp_path):
    np.save(tmp_path / "a.npy", FRAME)
    np.savez(tmp_path / "a.npz", data=FRAME, names=NAMES)
    DATED.reset_index().to_parquet(tmp_path / "a.parquet")
    for name in ("a.npy", "a.npz", "a.parquet"):
        assert_close(run(tmp_path / name)[0], sh.estimate(FRAME).matrix)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:90])
        assert f"error: {tmp_path / name}" in run(tmp_path / name)[1]


def test_choosing_columns(run):
    assert list(run(CLEAN, "--columns", "right aux,a")[0].columns) == ["Right AUX", "a"]
    assert list(run(DATED.to_csv(), "--exclude", "Date", "a")[0].columns) == NAMES[1:]
    assert "no column 'b'" in run(CLEAN, "--exclude", "b")[1]


def with_row(text, line, row):
    lines = text.splitlines()
    lines[line - 1] = row
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_row(CLEAN, 6, "1.5,oops,2"), "row 6, column 'Nestlé': 'oops' is not a number"),
        (with_row(CLEAN, 5, "x,x,x"), "row 5 has no numbers"),
        (with_row(DATED.to_csv(), 2, "2021-01-25,x,x,x"), "row 2, column 'a': 'x' is not a number"),
        (with_row(DATED.to_csv(), 15, "2021-02-07,1.5"), "row 15 has 2 cells"),
        (with_row(DATED.to_csv(), 15, "2021-02-07,,,"), "row 15, column 'a': the value is missing"),
        (with_row(CLEAN, 2, "1.5,2"), "row 2 has 2 cells"),
        (with_row(CLEAN, 15, "1.5,2"), "row 15 has 2 cells"),
        (with_row(CLEAN, 2, "1,5,2,3"), "row 2 has 4 cells"),
        (with_row(CLEAN, 2, "x,y,2.5"), "row 2, column 'a': 'x' is not a number"),
        (with_row(CLEAN, 7, "#DIV/0!,1,2"), "row 7, column 'a': '#DIV/0!' is not a number"),
        (with_row(CLEAN, 1, "a,b,c,d"), "row 1 has 4 cells"),
        (with_row(CLEAN, 5, '"1.5,2,3'), "row 5"),
        (CLEAN + ",".join(map(str, FRAME.sum())), "row 16 is the total"),
        (DATED.stack().to_csv(), "long table"),
        (
            DATED.set_axis([10107, 14593, 93436], axis=1)
            .stack()
            .rename_axis(["date", "permno"])
            .to_csv(),
            "long table",
        ),
        (DATED.to_csv() + "\nBy year\n" + DATED[:6].to_csv(), "second table"),
        (DATED[:7].to_csv() + "\n" + DATED.assign(d=1.5).to_csv(), "another table"),
        (DATED.to_csv() + "\n" + DATED[["a"]].to_csv(), "second table"),
        (
            pd.concat([DATED.reset_index(), DATED.shift(1, "D").reset_index()], axis=1).to_csv(
                index=False
            ),
            "second table",
        ),
        (
            "Missing data are indicated by -99.99 or -999.\n" + with_row(CLEAN, 5, "1,-99.99,2"),
            "--na -99.99",
        ),
        (with_row(CLEAN, 15, "1.5,2,inf"), "row 15, column 'Right AUX': the value is infinite"),
        (with_row(CLEAN, 3, "NA,NA,NA"), "row 3, column 'a': the value is missing"),
        (with_row(CLEAN, 4, "1.5,2"), "row 4 has 2 cells"),
        (with_row(CLEAN, 4, "1,5,2,3"), "row 4 has 4 cells"),
        (with_row(NUMBERED["no header"], 1, "#DIV/0!,x,2.5"), "row 1, column '0'"),
        (FRAME.assign(a=FRAME["a"].astype(str) + " kg").to_csv(index=False), "row 2, column 'a'"),
        (with_row(NUMBERED["no header"], 1, "400,410,420"), "--header or --no-header"),
        ("x\ty\n1.234\t12\n770\t2.500\n5.120\t3\n", "--decimal"),
        ("x\ty\n12\t1.234\n770\t2.500\n3\t5.120\n", "--decimal"),
        ("x;y;z\n1,5;1.5;2,5\n0,7;2.5;1,5\n3,1;0.2;0,5\n", "column 'y': '1.5' is not a number"),
        ("a,b\n", "no rows of numbers"),
        ("\n", "empty"),
    ],
)
def test_faults_are_named(run, text, message):
    result, err = run(text)
    assert result is None and message in err


def test_dropping_incomplete_rows(run):
    result, err = run(with_row(CLEAN, 2, "1.5,,2"), "--missing", "drop")
    assert "1 rows with missing values" in err
    assert_close(result, sh.estimate(FRAME[1:]).matrix)


@pytest.mark.parametrize(
    ("heading", "labelled", "outcome"),
    [
        ("a,7,7,9", False, "names"),  # whole numbers among text
        ("gene,3.5,1.5,2.5,0.5", True, "names"),  # a label without a digit, above g0, g1, ...
        ("0,1,2,3", False, "names"),  # as pandas numbers its columns
        (",".join(str(400.5 + k) for k in range(9)), False, "asks"),  # wavelengths
        (",".join(str(3999.6 - 68.25 * k) for k in range(9)), False, "asks"),  # wavenumbers
        ("17,4,9,30", False, "asks"),  # whole numbers above fractions
        ("100,100,100,100", False, "data"),  # starting values
    ],
)
def test_a_first_row_of_numbers(run, rng, heading, labelled, outcome):
    values = rng.normal(size=(30, heading.count(",") + 1 - labelled))
    frame = pd.DataFrame(values).rename(index="g{}".format)
    said = run(heading + "\n" + frame.to_csv(header=False, index=labelled))[1]
    assert {"names": "using 30 rows", "data": "using 31 rows", "asks": "--header"}[outcome] in said


def test_tables_side_by_side_are_refused_without_a_header_too(run):
    left = DATED.to_csv(header=False).splitlines()
    right = DATED.shift(1, "D").to_csv(header=False).splitlines()
    text = "\n".join(map(",,".join, zip(left, right, strict=True)))
    assert "column 6 starts a second table" in run(text)[1]


def test_an_infinite_value_gets_its_message_alone(run):
    (line,) = run(with_row(CLEAN, 2, "1.5,2,inf"))[1].splitlines()
    assert "row 2, column 'Right AUX': the value is infinite" in line


def test_a_cell_too_narrow_for_its_number_is_no_comment(run, rng):
    lines = pd.DataFrame(rng.normal(size=(30, 4)), columns=[*"abcd"]).to_csv(index=False).split()
    lines[9] = "#######,0.1,0.2,0.3"
    said = run("\n".join(lines))[1]
    assert "#######" in said and "comment" not in said
