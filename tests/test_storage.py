import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage as sh
from tests.naive import draw, factor_root

SAMPLE = Path(__file__).parent / "data" / "covariance_v1.npz"
DAYS = pd.date_range("2020-03-28", periods=3, name="day")


def reopened(fit, folder):
    fit.save(folder / "fit")
    return sh.load(str(folder / "fit"))


def rewritten(folder, header=None, **arrays):
    with np.load(SAMPLE) as archive:
        arrays = {**archive, **arrays}
    arrays["header"] = json.dumps(json.loads(arrays["header"].item()) | (header or {})).encode()
    np.savez(folder / "changed.npz", **arrays)
    return folder / "changed.npz"


@pytest.mark.parametrize("shape", [(40,), (6,), (2, 3, 15), (0, 15)])
@pytest.mark.parametrize("method", sh.METHODS)
def test_everything_comes_back(shape, method, rng, tmp_path):
    X = 1 + draw(rng, factor_root(rng, 10), *shape, complex_rows=shape == (6,))
    fit = sh.estimate(X, method=method, half_life=500)
    back = reopened(fit, tmp_path)
    assert repr(back) == repr(fit)
    assert_allclose(back.matrix, fit.matrix, atol=1e-13)
    for name in ("mean", "n", "rank", "noise", "scales", "logdet", "serial"):
        assert_array_equal(getattr(back, name), getattr(fit, name))


def test_findings_and_the_name_of_an_own_loss_come_back(rng, tmp_path):
    def squares(truth, estimate):
        return ((truth - estimate) ** 2).sum((1, 2))

    X = rng.normal(size=(60, 5))
    assert reopened(sh.estimate(X, loss=squares), tmp_path).loss == "squares"
    X[7, 1], X[9, 2] = 1e6, np.nan
    fit = sh.estimate(X, outliers="drop", missing="drop")
    back = reopened(fit, tmp_path)
    assert (back.outliers, back.dropped, back.notes) == ((7,), 1, fit.notes)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["=a", "µ\0", "2020-01-01"], name="ticker"),
        pd.RangeIndex(3),
        pd.Index([2**63 + 1, 2, 1]),
        pd.Index([0.1, np.nan, np.inf]),
        pd.Index([1, "1", None]),
        pd.Index([1, None, 3], "Int64"),
        pd.Index(["a", None, "c"], "string"),
        pd.Index([("a", 1), ("b", 2), "c"], tupleize_cols=False),
        pd.Index([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        DAYS,
        DAYS.as_unit("ns") + pd.Timedelta(1),
        DAYS.tz_localize("Europe/London"),
        DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=2))),
        DAYS.to_period("D"),
        DAYS - DAYS[0],
        pd.interval_range(0, 3),
        pd.CategoricalIndex(list("bab"), list("cba"), ordered=True),
        pd.MultiIndex.from_arrays([list("aab"), DAYS, [1, 2, 3]], names=["x", None, 3]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_kind(labels, rng, tmp_path):
    fit = sh.estimate(pd.DataFrame(rng.normal(size=(9, 3)), columns=labels))
    back = reopened(fit, tmp_path).labels
    assert back.equals(labels) and (back.dtype, back.names) == (labels.dtype, labels.names)
    assert list(map(type, back)) == list(map(type, labels))


def test_a_polars_table_stays_one(rng, tmp_path):
    fit = sh.estimate(pl.DataFrame(rng.normal(size=(9, 3)), schema=list("abc")))
    assert reopened(fit, tmp_path).matrix.equals(fit.matrix)


def test_the_sample_of_version_1_opens_and_means_what_the_manual_says():
    fit = sh.load(SAMPLE)
    assert list(fit.labels) == ["a", "b", "c"] and fit.dropped == 1
    assert_allclose(fit.matrix, np.cov([[4, -2, 1, -3], [3, -2, 0, -1], [1, 0, 0, -1]]))
    with np.load(SAMPLE) as file:
        V, floor, D = file["vectors"], file["floor"], np.diag(file["scales"])
        C = V.T @ np.diag(file["values"] - floor) @ V.conj() + floor * np.eye(3)
        assert json.loads(file["header"].item())["notes"] == list(fit.notes)
    assert_allclose(D @ C @ D, fit.matrix)


def test_no_damage_goes_unnoticed(tmp_path):
    whole, path, expected = SAMPLE.read_bytes(), tmp_path / "damaged.npz", sh.load(SAMPLE)
    for place in range(0, len(whole), 13):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged"):
            sh.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            fit = sh.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:  # A zip file has bytes that say nothing of its contents.
            assert repr(fit) == repr(expected) and fit.matrix.equals(expected.matrix)


def test_other_files_get_their_own_errors(tmp_path):
    with pytest.raises(ValueError, match=r"newer .* upgrade"):
        sh.load(rewritten(tmp_path, {"version": 3}))
    for arrays in (
        {"scales": np.ones(4)},
        {"floor": np.nan},
        {"floor": -1.0},
        {"mean": np.array([{}] * 3)},
    ):
        with pytest.raises(ValueError, match="damaged"):
            sh.load(rewritten(tmp_path, **arrays))
    for header in ({"options": {"method": "new"}}, {"dates": ["2021-01-01"]}):
        with pytest.raises(ValueError, match="damaged"):
            sh.load(rewritten(tmp_path, header))
    np.savez(tmp_path / "data.npz", X=np.eye(3))
    with pytest.raises(ValueError, match="not written by"):
        sh.load(tmp_path / "data.npz")
    with pytest.raises(FileNotFoundError):
        sh.load(tmp_path / "absent.npz")


def test_a_failed_save_leaves_the_old_file(rng, tmp_path, monkeypatch):
    def fill_the_disk(stream, **arrays):
        stream.write(b"half")
        raise OSError("no space")

    X, path = rng.normal(size=(9, 2)), tmp_path / "fit.npz"
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="cannot store the label"):
        sh.estimate(pd.DataFrame(X, columns=[object(), 1])).save(path)
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        sh.estimate(X).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
