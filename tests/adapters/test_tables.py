"""polars and pyarrow tables, and masks."""

import pickle
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dask.callbacks import Callback

import shrinkage as sh
from shrinkage._tables.arrays import read_square
from tests.naive import assert_close

NAMES = list("dcab")


@pytest.fixture(params=[pl.DataFrame, pa.table, pa.record_batch])
def table(request):
    def build(values, order=NAMES, **changed):
        columns = dict(zip(NAMES, values.T, strict=True))
        return request.param({name: columns[name] for name in order} | changed)

    return build


@pytest.fixture
def X(rng):
    return (rng.integers(100, size=(40, 4)) @ rng.integers(1, 5, size=(4, 4))).astype(float)


def names(result):
    return result.columns if isinstance(result, pl.DataFrame) else result.column_names


def test_labels_go_in_and_come_out(table, X):
    fit, plain = pickle.loads(pickle.dumps(sh.estimate(table(X)))), sh.estimate(X)
    assert list(fit.labels) == NAMES
    for what in ("matrix", "precision", "correlation"):
        assert names(getattr(fit, what)) == NAMES
        assert_close(np.asarray(getattr(fit, what)), getattr(plain, what))
    assert isinstance(fit.matrix, pl.DataFrame if isinstance(table(X), pl.DataFrame) else pa.Table)
    assert_close(fit.mean, X.mean(0))
    assert names(sh.shrink(table(np.cov(X.T)), 39).matrix) == NAMES


def test_reordered_columns_are_matched_by_name(table, X):
    turned, y = table(X, "abcd"), X[:, 0] > np.median(X[:, 0])
    fit, plain = sh.estimate(table(X)), sh.estimate(X)
    assert_close(fit.mahalanobis(turned), plain.mahalanobis(X))
    assert names(fit.whiten(turned)) == NAMES
    assert_close(np.asarray(fit.whiten(turned)), plain.whiten(X))
    assert_close(sh.fit_lda(table(X), y).predict_proba(turned), sh.fit_lda(X, y).predict_proba(X))
    assert_close(
        sh.fit_detector(table(X), X[0]).statistic(turned), sh.fit_detector(X, X[0]).statistic(X)
    )
    runs = sh.estimate([table(X[:20]), table(X[20:], "abcd")], pool=True)
    assert_close(np.asarray(runs), sh.estimate([X[:20], X[20:]], pool=True).matrix)
    stream = sh.Accumulator().update(table(X[:10])).update(table(X[10:20], "abcd"))
    stream.merge(sh.Accumulator().update(table(X[20:])))
    assert_close(np.asarray(stream.estimate(method="sample").matrix), np.cov(X.T))
    with pytest.raises(ValueError, match="lacks 'd' and has the unknown 'z'"):
        fit.mahalanobis(table(X, "abc", z=X[:, 0]))


def test_libraries_can_be_mixed(table, X):
    frame, plain = pd.DataFrame(X, columns=NAMES), sh.estimate(X)
    assert_close(sh.estimate(frame).mahalanobis(table(X, "abcd")), plain.mahalanobis(X))
    fit = sh.estimate(table(X))
    assert_close(fit.mahalanobis(frame.iloc[:, ::-1]), plain.mahalanobis(X))
    assert_close(fit.solve(frame.iloc[0][::-1])[NAMES], plain.solve(X[0]))


def test_the_rows_of_a_square_table_follow_its_columns(table, X):
    S, labels = np.cov(X.T), pd.Index(list("abcd"))
    expected = pd.DataFrame(S, NAMES, NAMES).loc[labels, labels]
    assert_close(read_square(table(S), "S", labels).values, expected.to_numpy())


@pytest.mark.parametrize("kind", [int, float, Decimal, lambda value: bool(value % 2)])
def test_nulls_are_missing_in_any_kind_of_number(table, X, kind):
    column = [kind(value) for value in X[:, 1]]
    X[:, 1], X[3, 1], column[3] = column, np.nan, None
    with pytest.raises(ValueError, match=r"missing values.*columns 'c'"):
        sh.estimate(table(X, c=column))
    fit = sh.estimate(table(X, c=column), missing="drop")
    assert_close(np.asarray(fit), sh.estimate(np.delete(X, 3, 0)).matrix)


def test_single_precision_still_sets_the_rank(table, rng):
    X = rng.normal(size=(40, 4)).astype(np.float32)
    assert sh.estimate(table(X - X.mean(1, keepdims=True))).rank == 3


def test_dates_and_text_are_no_features(table, X):
    days = [date(2021, 1, 1) + timedelta(day) for day in range(40)]
    dated = table(X, name=["x"] * 40, day=days)
    for given in (dated, [dated, dated]):
        with pytest.raises(ValueError, match=r"not: 'name', 'day'.*sort by 'day', since half_life"):
            sh.estimate(given, half_life=10)
    with pytest.raises(TypeError, match=r"X.set_index\('day'\)"):
        sh.estimate(pd.DataFrame(X).assign(day=pd.to_datetime(days)))


def test_the_index_that_pandas_stored_in_a_table_is_no_feature(X):
    frame = pd.DataFrame(X, np.arange(40) ** 2, NAMES)
    assert list(sh.estimate(pa.Table.from_pandas(frame)).labels) == NAMES


def test_reordered_pyarrow_tables_keep_their_dates(X):
    frame = pd.DataFrame(X, pd.date_range("2021", periods=40), NAMES)
    tables = [pa.Table.from_pandas(each) for each in (frame, frame.iloc[::-1, ::-1])]
    expected = sh.estimate(X, half_life=10).matrix
    assert_close(sh.estimate(tables, half_life=10).matrix, [expected] * 2)
    assert_close(sh.forecast(tables, at="2021-01-31").matrix, [sh.forecast(X[:30]).matrix] * 2)
    stream = sh.Accumulator(half_life=10).update(tables[0][:20]).update(tables[1][:20])
    expected = sh.estimate(X, half_life=10, method="sample").matrix
    assert_close(np.asarray(stream.estimate(method="sample")), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda read: sh.estimate(read(), half_life=10),
        lambda read: sh.estimate([read(), read()], pool=True),
        lambda read: sh.forecast(read()),
        lambda read: sh.Accumulator(half_life=10).update(read()).update(read()).estimate(),
        lambda read: sh.dask.estimate(read()),
        lambda read: sh.estimate(read()).mahalanobis(read()),
        lambda read: sh.estimate(read()).whiten(read()),
        lambda read: sh.fit_lda(read(), np.arange(40) % 2).predict_proba(read()),
        lambda read: sh.fit_detector(read(), np.ones(4)).statistic(read()),
        lambda read: sh.denoise(read()).data,
        lambda read: sh.sklearn.ShrinkageCovariance().fit(read()).covariance_,
    ],
)
def test_a_stream_of_record_batches_is_read_once(X, call):
    X -= X.mean(0)
    table = pa.table(dict(zip(NAMES, X.T, strict=True)))
    assert_close(np.asarray(call(lambda: table.to_reader(7))), np.asarray(call(lambda: X)))


@pytest.mark.parametrize("width", [32, 64, 128, 256])
def test_decimals_of_every_width(X, width):
    column = pa.array([Decimal(int(x)) / 4 for x in X[:, 0]], getattr(pa, f"decimal{width}")(9, 2))
    fit = sh.estimate(pa.table({"a": column, "b": X[:, 1]}))
    assert_close(np.asarray(fit), sh.estimate(X[:, :2] / [4, 1]).matrix)


def test_a_dask_frame_is_computed_once(X):
    frame = pd.DataFrame(X, pd.date_range("2021", periods=40).astype(str), NAMES)
    computed = []
    with Callback(start=computed.append), dask.config.set(scheduler="sync"):
        sh.estimate(dd.from_pandas(frame, 4), half_life=10)
    assert len(computed) == 1


def test_a_lazy_frame_is_told_to_collect(X):
    with pytest.raises(TypeError, match=r"X.collect\(\)"):
        sh.estimate(pl.DataFrame(X).lazy())


def test_warnings_name_the_columns(table, X):
    with pytest.warns(sh.ShrinkageWarning, match="column 'a'"):
        sh.estimate(table(X / 7, a=np.ones(40)))


def test_pandas_is_not_needed_and_arrays_need_no_narwhals():
    code = """
import sys

class NoPandas:
    def find_spec(name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoPandas)
import shrinkage
shrinkage.estimate([[1, 2], [3, 5], [4, 4]]).mahalanobis([[1, 2]])
assert "narwhals" not in sys.modules
import polars, pyarrow
for table in (polars.DataFrame, pyarrow.table):
    X = table({"a": [1, 3, 4], "b": [2.0, 5, 4]})
    fit = shrinkage.estimate(X)
    assert type(fit.matrix) is type(fit.whiten(X.select(["b", "a"]))) is type(X)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "form",
    [
        *(lambda X: X, list, lambda X: [list(X)], lambda X: [X], lambda X: list(map(list, X))),
        lambda X: da.from_array(X, 15, asarray=False),
        lambda X: [da.from_array(X, 15, asarray=False)],
    ],
)
def test_a_mask_is_missing_in_any_form(X, form):
    masked = np.ma.array(X.astype(int))
    masked[3, 1] = np.ma.masked
    with pytest.raises(ValueError, match=r"missing value.*row 3, column 1"):
        sh.estimate(form(masked))
    fit = sh.estimate(form(masked), missing="drop")
    assert_close(np.squeeze(fit.matrix), sh.estimate(np.delete(X, 3, 0)).matrix)


def test_a_mask_is_missing_in_every_argument(X):
    labels = np.ma.array(["a", "b"] * 20, mask=np.arange(40) == 3)
    row = np.ma.array(X[0], mask=[0, 1, 0, 0])
    for call in [
        lambda: sh.estimate(X, groups=labels),
        lambda: sh.fit_lda(X, labels),
        lambda: sh.estimate(X).mahalanobis([row]),
        lambda: sh.Accumulator().update(row),
    ]:
        with pytest.raises(ValueError, match="missing"):
            call()


def test_only_rounding_may_spoil_the_symmetry(X):
    matrix = np.cov(np.asarray(X, float).T)
    lopsided = matrix.max() * np.tri(len(matrix), k=-1)
    expected = sh.shrink(matrix, 39).matrix
    assert np.allclose(sh.shrink(matrix + 1e-10 * lopsided, 39).matrix, expected)
    with pytest.raises(ValueError, match="not symmetric"):
        sh.shrink(matrix + 1e-6 * lopsided, 39)
