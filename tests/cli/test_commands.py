import csv

import numpy as np
import pandas as pd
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


def test_a_pattern_is_expanded_where_the_shell_has_not(tmp_path, rng, capsys):
    X = rng.normal(size=(3, 30, 3))
    for name, item in zip(["subject2.csv", "subject1.csv", "subject[1].txt"], X, strict=True):
        np.savetxt(tmp_path / name, item, delimiter=",")
    out = tmp_path / "out.npy"
    assert main(["estimate", str(tmp_path / "subject*.csv"), "-o", str(out)]) == 0
    assert_close(np.load(out), sh.estimate(X[[1, 0]]).matrix)
    (tmp_path / "subject1.txt").write_text("It only matches the name as a pattern.")
    assert main(["estimate", str(tmp_path / "subject[1].txt"), "-o", str(out)]) == 0
    assert_close(np.load(out), sh.estimate(X[2]).matrix)
    assert main(["estimate", str(tmp_path / "none*.csv")]) == 1
    with pytest.raises(SystemExit):
        main(["compare", str(tmp_path / "subject*.csv")])
    assert all(map(capsys.readouterr().err.count, ["none*.csv", "compare takes one file"]))


@pytest.fixture
def spiked_frame(rng):
    X = 3 * rng.normal(size=(40, 1)) * rng.normal(size=5) + rng.normal(size=(40, 5))
    return pd.DataFrame(X, pd.date_range("2021", periods=40).astype(str), list("abcde"))


@pytest.mark.parametrize("step", [1, -1])
def test_denoise_keeps_the_dates_and_order_of_the_file(step, spiked_frame, run):
    frame = spiked_frame[::step]
    table, said = run(frame.to_csv(), "--loss", "nuclear", "--noise", "1", name="denoise")
    pd.testing.assert_frame_equal(table, sh.denoise(frame, "nuclear", 1).data)
    assert "rank=1" in said


def test_denoise_other_layouts(spiked_frame, run, tmp_path):
    expected = sh.denoise(spiked_frame).data
    table, _ = run(spiked_frame.to_csv(index=False), name="denoise")
    assert list(table.index) == list(range(2, 42))
    assert_close(table.to_numpy(), expected.to_numpy())
    table, _ = run(spiked_frame[::-1].T.to_csv(), "--transpose", name="denoise")
    pd.testing.assert_frame_equal(table, expected.T)
    np.save(tmp_path / "in.npy", [spiked_frame] * 2)
    run(tmp_path / "in.npy", "-o", str(tmp_path / "out.npy"), name="denoise")
    assert_close(np.load(tmp_path / "out.npy"), np.array([expected] * 2))
    assert "error" in run(tmp_path / "in.npy", "-o", str(tmp_path / "out.npz"), name="denoise")[1]


def test_spikes_prints_a_table_for_each_file(spiked_frame, tmp_path, capsys):
    spiked_frame.to_csv(tmp_path / "a.csv")
    spiked_frame[:25].to_csv(tmp_path / "b.csv")
    assert main(["spikes", str(tmp_path / "?.csv"), "--level", "0.05"]) == 0
    printed = capsys.readouterr().out
    assert f"a.csv:\n{sh.spikes(spiked_frame, 0.05)}" in printed
    assert f"b.csv:\n{sh.spikes(spiked_frame[:25], 0.05)}" in printed


@pytest.mark.parametrize("name", ["denoise", "spikes"])
def test_a_gap_is_named_without_advice_that_does_not_apply(name, spiked_frame, run):
    spiked_frame.iloc[3, 1] = np.nan
    _, said = run(spiked_frame.to_csv(), name=name)
    assert "row 5, column 'b': the value is missing" in said and "--missing" not in said


@pytest.mark.parametrize("form", ["s{}", "{:05}", "16118784000000001{:02}", "2021,{}"])
def test_denoise_writes_the_labels_as_they_were(form, spiked_frame, tmp_path, capsys):
    labels = list(map(form.format, range(len(spiked_frame))))
    rows = spiked_frame.to_csv(index=False).splitlines()
    heading = ",".join(["id"] * len(form.split(",")))
    lines = map(",".join, zip([heading, *labels], rows, strict=True))
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert main(["denoise", str(tmp_path / "a.csv")]) == 0
    written = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()[1:]]
    assert written == [label.replace(",", " ") for label in labels]
