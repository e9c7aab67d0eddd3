import csv

import numpy as np
import pytest

import shrinkage as sh
from shrinkage._support.atomic import replacing
from shrinkage.cli import main
from tests.naive import assert_close


def read_rows(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.fixture
def source(tmp_path, rng):
    np.savetxt(
        tmp_path / "in.csv",
        rng.normal(size=(30, 3)),
        delimiter=",",
        header="=1+1,@x,ok",
        comments="",
    )
    return tmp_path / "in.csv"


def test_outputs_keep_every_digit_and_formulas_stay_text(source, tmp_path):
    expected = sh.estimate(np.loadtxt(source, delimiter=",", skiprows=1), loss="stein").precision
    for name in ("out.csv", "out.npy"):
        assert (
            main(
                [
                    "estimate",
                    str(source),
                    "--loss",
                    "stein",
                    "--what",
                    "precision",
                    "-o",
                    str(tmp_path / name),
                ]
            )
            == 0
        )
    header, *rows = read_rows(tmp_path / "out.csv")
    assert header[1:] == [row[0] for row in rows] == ["'=1+1", "'@x", "ok"]
    assert_close(np.array([row[1:] for row in rows], float), expected, 1e-15)
    assert_close(np.load(tmp_path / "out.npy"), expected, 1e-15)


def test_a_failure_leaves_files_whole(source, tmp_path):
    out, before = tmp_path / "out.csv", source.read_text()
    out.write_text("old")
    assert main(["estimate", str(source), "--loss", "nope", "-o", str(out)]) == 1
    assert main(["estimate", str(source), "-o", str(source)]) == 1
    with pytest.raises(OSError, match="full"), replacing(out) as stream:
        stream.write(b"half")
        raise OSError("the disk is full")
    assert (out.read_text(), source.read_text(), len(list(tmp_path.iterdir()))) == (
        "old",
        before,
        2,
    )


def test_compare_on_a_real_recording(data_folder, capsys):
    assert main(["compare", str(data_folder / "muse.csv"), "--exclude", "timestamps,Marker"]) == 0
    out, err = capsys.readouterr()
    assert "contiguous" in out and all(method in out for method in sh.METHODS)
    assert "5 columns: 'TP9', 'AF7', 'AF8', 'TP10', 'Right AUX'" in err


def test_the_default_wins_the_demo(capsys):
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()
    scores = {
        line[:10].strip(): np.array(line[10:].split()[:4], float)
        for line in lines
        if line.endswith(" ms")
    }
    assert (scores["default"] > scores["linear"]).all() and (
        scores["linear"] > scores["sample"]
    ).all()


def test_figures(tmp_path):
    assert main(["figures", "--out", str(tmp_path), "--losses", "f6,stein", "N5"]) == 0
    assert len(list(tmp_path.glob("figure[1-4].png"))) == 4
    assert [row[:2] for row in read_rows(tmp_path / "table7.csv")[1:]] == [
        ["F6", "75"],
        ["stein", "30.69"],
        ["N5", "0"],
    ]
    assert read_rows(tmp_path / "table5.csv")[1:] == [["N5", "-3", "-2"]]
