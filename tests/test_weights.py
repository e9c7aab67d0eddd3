import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from shrinkage._methods import fitting
from tests.naive import assert_close, assert_same_covariance, draw, factor_root, kl_loss

every_method = pytest.mark.parametrize("method", sh.METHODS)


@every_method
@pytest.mark.parametrize(("rows", "p"), [(60, 7), (24, 50)])
@pytest.mark.parametrize("weighted", [False, True])
def test_weights_and_gaps_by_item_give_the_numbers_of_a_loop(method, rows, p, weighted, rng):
    X = draw(rng, factor_root(rng, p), 8, rows)
    X[1], X[2] = X[1].cumsum(0), X[2].cumsum(0).cumsum(0)
    X[3, 5] *= 1000
    weights = rng.uniform(0.2, 1, (8, rows)) if weighted else np.ones((8, rows))
    weights[rng.random((8, rows)) < 0.1] = 0
    X[rng.random((8, rows)) < 0.1, 2] = np.nan
    options = {"method": method, **({"outliers": "keep"} if method == "loo" else {})}
    batch = sh.estimate(X, weights=weights, missing="drop", **options)
    for fit, data, own in zip(batch, X, weights, strict=True):
        used = (own > 0) & ~np.isnan(data).any(1)
        alone = sh.estimate(data[used], weights=own[used], **options)
        assert_close(fit.matrix, alone.matrix, 1e-6)
        assert fit.n == pytest.approx(alone.n) and fit.dropped == np.isnan(data).any(1).sum()


def test_no_option_turns_a_batch_into_a_loop(rng, monkeypatch):
    sizes, fit_rows = [], fitting.fit_rows
    monkeypatch.setattr(fitting, "fit_rows", lambda X, *a: sizes.append(len(X)) or fit_rows(X, *a))
    X = rng.normal(size=(200, 30, 4))
    X[::3, 4, 1] = np.nan
    sh.estimate(X, weights=rng.random((200, 30)), missing="drop")
    assert sizes == [200]


def test_the_weighted_sample_covariance_is_numpy_s(rng):
    X, weights = draw(rng, factor_root(rng, 6), 40, complex_rows=True), rng.random(40)
    fit = sh.estimate(X, method="sample", weights=weights)
    assert_close(fit.matrix, np.cov(X.T, aweights=weights))
    assert_close(fit.mean, np.average(X, 0, weights))


@pytest.mark.parametrize("lag_one", [0, 0.8])
@pytest.mark.parametrize(("p", "half_life"), [(40, 30), (150, 15), (300, 5)])
def test_a_half_life_follows_a_change(lag_one, p, half_life, rng):
    root = factor_root(rng, p)
    X = draw(rng, root, 500, lag_one=lag_one)
    X[:100] *= 4
    fit = sh.estimate(X, half_life=half_life)
    assert kl_loss(fit, root @ root.T) < 0.4
    assert_close(fit.matrix, sh.estimate(X, weights=sh.exponential_weights(500, half_life)).matrix)


def test_irregular_weights_on_autocorrelated_rows(rng):
    root = factor_root(rng, 100)
    fits = sh.estimate(draw(rng, root, 3, 120, lag_one=0.9), weights=rng.exponential(size=120))
    assert max(kl_loss(fit, root @ root.T) for fit in fits) < 0.2


@pytest.mark.parametrize(
    "spelling", [lambda d: d, lambda d: d.date, pd.DatetimeIndex.to_period, lambda d: d.astype(str)]
)
def test_dates_are_put_in_order_before_weighting(spelling, rng):
    X = draw(rng, factor_root(rng, 5), 120, lag_one=0.7) * np.geomspace(1, 9, 120)[:, None]
    frame = pd.DataFrame(X, spelling(pd.date_range("2024-01-01", periods=120)))
    expected = sh.estimate(X, half_life=20).matrix
    for order in (np.arange(120)[::-1], rng.permutation(120)):
        assert_close(sh.estimate(frame.iloc[order], half_life=20).matrix, expected)


def test_dropping_most_rows_names_the_columns(rng):
    frame = pd.DataFrame(rng.normal(size=(250, 4)), columns=list("abcd"))
    frame.iloc[:230, 2], frame.iloc[240, 0] = np.nan, np.nan
    with pytest.warns(sh.ShrinkageWarning, match="231 of the 250 rows.*columns 'c', 'a'.*impute"):
        sh.estimate(frame, missing="drop")
    frame.iloc[:249, 2] = np.nan
    with pytest.raises(ValueError, match=r"too few rows.*columns 'c', 'a'.*impute"):
        sh.estimate(frame, missing="drop")


def test_pooling_takes_each_epoch_about_its_own_mean(rng):
    X = draw(rng, factor_root(rng, 6), 2, 5, 20) + 50 * rng.normal(size=(2, 5, 1, 6))
    fit = sh.estimate(X, pool=True, method="sample")
    assert_close(fit.matrix, [np.mean([np.cov(x.T) for x in item], axis=0) for item in X])
    assert_close(fit.mean, X.mean((1, 2)))
    assert fit.n.tolist() == [95, 95]
    runs = [pd.DataFrame(X[0, i, : 4 * i + 2], columns=list("abcdef")) for i in range(5)]
    expected = sum(run.cov() * (len(run) - 1) for run in runs) / 45
    runs[2] = runs[2].iloc[:, ::-1]
    found = sh.estimate(runs, pool=True, method="sample").matrix
    assert list(found.columns) == list("abcdef")
    assert_close(found, expected)


@pytest.mark.parametrize("lag_one", [0, 0.9])
@pytest.mark.parametrize(("epochs", "rows"), [(40, 2), (300, 3), (12, 10), (4, 60)])
@pytest.mark.parametrize("weighted", [False, True])
def test_pooled_epochs_have_no_memory_across_the_joins(lag_one, epochs, rows, weighted, rng):
    root = factor_root(rng, 50)
    X = draw(rng, root, epochs, rows, lag_one=lag_one)
    weights = rng.uniform(0.5, 1, (epochs, 1)).repeat(rows, 1) if weighted else None
    fit = sh.estimate(X + 1e3 * rng.normal(size=(epochs, 1, 50)), pool=True, weights=weights)
    size = X.var(1, ddof=1).mean() / (root**2).sum(1).mean()
    assert kl_loss(fit, size * root @ root.T) < 0.12
    assert fit.serial == (lag_one > 0 and rows > 2)
    again = sh.estimate(X[::-1], pool=True, weights=weights[::-1] if weighted else None)
    assert kl_loss(again, fit.matrix) < 0.01


def test_pooling_needs_epochs(rng):
    with pytest.raises(ValueError, match="pool=True needs"):
        sh.estimate(rng.normal(size=(20, 3)), pool=True)
    with pytest.raises(ValueError, match="too few rows"):
        sh.estimate(rng.normal(size=(20, 1, 3)), pool=True)


@every_method
@pytest.mark.parametrize(
    "cuts", [range(1, 300), (1, 2, 40, 41, 200), ()], ids=["rows", "chunks", "all"]
)
def test_a_stream_forgets_as_the_weights_do(method, cuts, rng):
    root = factor_root(rng, 12)
    X = 100 + draw(rng, root, 300) * np.geomspace(5, 1, 300)[:, None]
    X[[40, 250], 3] = np.nan
    stream = sh.Accumulator(half_life=25, missing="drop")
    for chunk in np.split(X, cuts):
        stream.update(chunk[0] if len(chunk) == 1 else chunk)
    fit = stream.estimate(method=method)
    expected = sh.estimate(X, method=method, half_life=25, missing="drop")
    assert (stream.rows, fit.dropped, fit.n) == (298, 2, pytest.approx(expected.n))
    assert_same_covariance(fit, expected.matrix, 0.25 if method == "loo" else 1e-8)
    assert_close(fit.mean, expected.mean)


def test_a_stream_that_forgets_needs_its_chunks_oldest_first(rng):
    frame = pd.DataFrame(rng.normal(size=(60, 3)), pd.date_range("2024-01-01", periods=60))
    stream = sh.Accumulator(half_life=9).update(frame[:30][::-1]).update(frame.iloc[30])
    with pytest.raises(ValueError, match="oldest first"):
        stream.update(frame[:5])
    expected = sh.estimate(frame[:31], half_life=9, method="sample").matrix
    assert_close(stream.estimate(method="sample").matrix, expected)
    with pytest.raises(TypeError, match="outliers= needs the rows"):
        stream.estimate(outliers="drop")


def test_a_row_of_negligible_weight_is_left_out(rng):
    """Its weighted square, 1e-40 of 1e60, would otherwise be the whole estimate."""
    X = rng.normal(size=(30, 3))
    X[0] = 1e30
    fit = sh.estimate(X, weights=np.r_[1e-40, np.ones(29)], method="sample")
    np.testing.assert_allclose(fit.matrix, np.cov(X[1:].T))
