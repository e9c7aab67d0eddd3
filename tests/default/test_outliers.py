import warnings

import numpy as np
import pandas as pd
import pytest

import shrinkage as sh
from tests.naive import assert_close, assert_same_covariance, draw, factor_root, kl_loss


def quiet(X, **options):
    return sh.estimate(X, outliers="keep", **options)


def warns(X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        sh.estimate(X)
    return bool(caught)


def assert_contained(X, spoilt, rows, rng):
    """New rows are as far away as without the outliers, which keep their own variance."""
    Y, fit = rng.normal(size=(200, X.shape[1])), quiet(spoilt, assume_centered=True)
    clean = quiet(np.delete(X, rows, 0), assume_centered=True)
    free = 1 - len(rows) / X.shape[1]
    assert 0.8 * free < fit.mahalanobis(Y).mean() / clean.mahalanobis(Y).mean() < 1.3
    assert 0.8 < fit.variances.sum() / (spoilt**2).mean(0).sum() < 1.2
    assert fit.outliers == ()


@pytest.mark.parametrize("size", [50, 1e3, 1e9])
@pytest.mark.parametrize("rows", [25, 120])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_outlying_row_stays_in_its_own_direction(size, rows, dtype, rng):
    X = draw(rng, factor_root(rng, 40), rows).astype(dtype)
    assert_contained(X, np.r_[X[:1] * dtype(size), X[1:]], [0], rng)


def test_many_outliers_inflate_no_other_direction(rng):
    X = draw(rng, factor_root(rng, 100), 200)
    assert_contained(X, np.r_[X[:18] * 1000, X[18:]], range(18), rng)


def test_outliers_of_many_sizes(rng):
    X = draw(rng, factor_root(rng, 40), 60)
    X[:3] *= [[1e9], [1e6], [1e3]]
    with pytest.warns(sh.ShrinkageWarning, match="rows 0, 1, 2"):
        fit = sh.estimate(X)
    assert np.ptp(np.log(fit.scales)) < 1


def test_a_row_that_is_outlying_only_beneath_the_large_directions(rng):
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 50)) + 1e-3 * rng.normal(size=(200, 50))
    spoilt = X.copy()
    spoilt[9] += 0.3 * rng.normal(size=50)
    with pytest.warns(sh.ShrinkageWarning, match="row 9"):
        fit = sh.estimate(spoilt)
    assert 0.8 < fit.mahalanobis(X).mean() / quiet(X).mahalanobis(X).mean() < 1.2
    assert sh.estimate(spoilt, outliers="drop").outliers == (9,)


@pytest.mark.parametrize("value", [-9999, 1e8, 9.97e36])
@pytest.mark.parametrize(("rows", "p"), [(250, 5), (250, 100), (60, 100)])
def test_an_outlying_cell_stays_in_its_column(value, rows, p, rng):
    X = draw(rng, factor_root(rng, p), rows)
    spoilt = X.copy()
    spoilt[7, 0] = value
    fit = quiet(spoilt)
    assert kl_loss(fit.matrix[1:, 1:], quiet(X).matrix[1:, 1:]) < 0.012
    assert fit.variances[0] == pytest.approx(spoilt[:, 0].var(), rel=0.1 if rows > p else 0.5)
    assert_close(fit.mean, spoilt.mean(0))


def test_a_rare_answer_is_not_dropped(rng):
    X = np.c_[rng.random((3000, 5)) < 0.5, np.arange(3000) == 7]
    assert sh.estimate(X, outliers="drop").outliers == ()


def test_a_handful_has_no_outlier(rng):
    fits = sh.estimate(rng.normal(size=(3000, 4, 2)), outliers="drop")
    assert fits.outliers.size == 0


def test_an_outlying_cell_is_named(rng):
    dates = pd.date_range("2024-01-01", periods=250).strftime("%d %b")
    frame = pd.DataFrame(rng.normal(size=(250, 100)), dates).add_prefix("stock ")
    frame.iloc[3, 8] = 150
    with pytest.warns(sh.ShrinkageWarning, match="row '04 Jan', in column 'stock 8'") as caught:
        fit = sh.estimate(frame)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert "1 outlying row was kept" in repr(fit)
    with warnings.catch_warnings(action="error"):
        assert_close(quiet(frame).matrix, fit.matrix)


def test_a_fill_value_is_named(rng):
    X = 5 * rng.normal(size=(2, 3, 120, 3))
    X[1, 1:, :40, 2] = -99.99
    with pytest.warns(
        sh.ShrinkageWarning, match=r"item \(1, 1\).*-99.99 recurs in column 2.*1 more"
    ):
        sh.estimate(X)


def test_dead_columns_are_named(rng):
    X = rng.normal(size=(250, 20))
    X[:, 2], X[:, 5], X[:200, 13] = 0.1, rng.dirichlet(np.ones(5), 250).sum(1), 0
    with pytest.warns(sh.ShrinkageWarning, match="no variation.*columns 2, 5.*zeros in column 13"):
        sh.estimate(X)


def test_zeros_among_the_other_values_are_real(rng):
    rain = rng.exponential(size=365) * (rng.random(365) < 0.3)
    assert not warns(np.c_[rng.normal(size=(365, 4)), rain])


def test_a_mistake_in_very_tall_data_is_named(rng):
    X = rng.normal(size=(150_000, 4))
    X[123_456, 2] = -9999
    with pytest.warns(sh.ShrinkageWarning, match="row 123456, in column 2"):
        sh.estimate(X)


SOUND = {
    "Gaussian": lambda rng, X: X,
    "complex with a real column": lambda rng, X: X + 1j * X[::-1] * (np.arange(X.shape[1]) > 0),
    "Student t3": lambda rng, X: X / np.sqrt(rng.chisquare(3, (len(X), 1))),
    "t3 cells": lambda rng, X: rng.standard_t(3, X.shape),
    "lognormal": lambda rng, X: np.exp(X),
    "rounded": lambda rng, X: X.round(),
    "rare events": lambda rng, X: X > 2,
    "counts": lambda rng, X: rng.poisson(np.exp(rng.normal(-1, 1, X.shape[1])), X.shape),
    "rectified": lambda rng, X: np.maximum(X - 1, 0),
    "with dummies": lambda rng, X: np.c_[X, np.arange(len(X))[:, None] < [1, 5]],
}


@pytest.mark.parametrize("kind", SOUND)
def test_sound_data_get_no_warning(kind, rng):
    shapes = [(30, 60), (250, 5), (250, 100)] * 10
    data = (SOUND[kind](rng, draw(rng, factor_root(rng, p), rows)) for rows, p in shapes)
    assert sum(map(warns, data)) <= 1


def test_short_skewed_tables_seldom_get_a_warning(rng):
    logs = rng.normal(size=(200, 60, 1)) + rng.normal(size=(200, 60, 20))
    assert sum(map(warns, np.exp(logs))) < 20


@pytest.mark.parametrize("size", [15, 1e3, 1e20])
@pytest.mark.parametrize(
    ("rows", "where"), [(25, [0]), (120, [5, 60, 119]), (300, range(9, 300, 17))]
)
def test_drop_lists_every_outlier(size, rows, where, rng):
    X, where = draw(rng, factor_root(rng, 40), rows), list(where)
    X[where] *= size ** np.linspace(1, 1.5, len(where))[:, None]
    fit, rest = sh.estimate(X, outliers="drop"), sh.estimate(np.delete(X, where, 0))
    assert fit.outliers == tuple(where) and fit.n == rest.n
    assert_same_covariance(fit, rest.matrix)
    assert_close(fit.mean, rest.mean)


def test_drop_in_a_batch_with_gaps_and_fill_values(rng):
    X = rng.normal(size=(3, 100, 6))
    X[0, 70, 1], X[0, 4, 0], X[2, 10:40] = 1e4, np.nan, -9999
    fit = sh.estimate(X, outliers="drop", missing="drop")
    assert [item.outliers for item in fit] == [(70,), (), tuple(range(10, 40))]
    assert fit.outliers.shape == (3, 30) and fit.outliers[0, 1] == -1
    assert fit.n.tolist() == [97, 99, 69]


def test_gaussian_rows_are_not_dropped(rng):
    for rows, p in [(8, 3), (20, 2), (30, 10), (15, 40), (2000, 1)]:
        fits = sh.estimate(draw(rng, factor_root(rng, p), 300, rows), outliers="drop")
        assert (fits.outliers >= 0).any(-1).mean() < 0.01


@pytest.mark.parametrize(("rows", "p"), [(200, 50), (60, 100), (100, 24)])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_downweighting_makes_heavy_tails_as_good_as_gaussian(rows, p, complex_rows, rng):
    root = factor_root(rng, p)
    truth, G = root @ root.T, draw(rng, root, 12, rows, complex_rows=complex_rows)
    X = G / np.sqrt(rng.chisquare(2.5, (12, rows, 1)))

    def shape_loss(fits):
        sized = (fit.matrix * np.trace(fit.solve(truth)).real / p for fit in fits)
        return np.mean([kl_loss(matrix, truth) for matrix in sized])

    robust = sh.estimate(X, outliers="downweight")
    assert shape_loss(robust) < 1.15 * shape_loss(sh.estimate(G)) < shape_loss(quiet(X))
    assert 0.6 < np.median(robust.variances.sum(-1) / X.var(1).sum(-1)) < 1.2
    assert_same_covariance(sh.estimate(G[0], outliers="downweight"), quiet(G[0]).matrix, 0.3)


def test_downweighting_idle_rows_and_an_outlier(rng):
    X = rng.normal(size=(400, 10))
    X[::5], X[1] = 0, 1e8 * X[1]
    fit = sh.estimate(X, outliers="downweight", assume_centered=True)
    assert_same_covariance(fit, np.eye(10), 0.6)


def test_an_ordinary_value_of_a_count_is_no_fill_value(rng):
    rare, code = 6.0 * (rng.random(2000) < 0.02), 6.0 * (rng.random(2000) < 0.6)
    code += (code > 0) * (rng.random(2000) < 0.01)
    X = np.c_[rng.normal(size=(2000, 5)), rare, code, rng.normal(100, 5, 2000)]
    for value in (0, 1):
        X[::3, -1] = value
        assert not warns(X) and sh.estimate(X, outliers="drop").outliers == ()


@pytest.mark.parametrize("still", [0.25, 0.7])
def test_a_constant_column_is_named_among_thinly_traded_stocks(still, rng):
    X = np.where(rng.random((250, 20)) < still, 0, (0.01 * rng.normal(size=(250, 20))).round(3))
    X[:, 7] = 0
    with pytest.warns(sh.ShrinkageWarning, match="no variation.*column 7"):
        sh.estimate(X)


@pytest.mark.parametrize("rows", ["auto", "serial"])
@pytest.mark.parametrize("p", [3, 40])
def test_padded_rows(p, rows):
    """Three rows in four are zero but for a time stamp, so all the others pass for outliers."""
    X = np.random.default_rng(0).normal(size=(7, 60, p))
    X[:, 15:] = 0
    X[..., -1] = np.arange(60)
    ratios = quiet(X, rows=rows).matrix.diagonal(0, 1, 2) / X.var(1, ddof=1)
    assert 0.3 < ratios.min() < ratios.max() < 3.5


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize("unit", [1, 1j])
def test_groups_of_one_row_with_a_fill_value(n, unit):
    X = np.random.default_rng(0).normal(size=(7, n, 5)) + unit
    X[:, 1, 0] = 1e20
    assert np.isfinite(quiet(X, groups=np.arange(n) % 2).matrix).all()


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("flaw", ["rare events", "a dead column", "padded", "stuck"])
def test_the_inverse_holds_where_most_rows_are_alike(flaw, rng):
    X = rng.normal(size=(600, 20))
    if flaw in ("padded", "stuck"):
        X[120:] = X[119] * (flaw == "stuck")
    else:
        X *= (rng.random(X.shape) < 0.012) * (np.arange(20) >= (flaw == "a dead column"))
    fit, b = sh.estimate(X), rng.normal(size=20)
    np.testing.assert_allclose(fit.matrix @ fit.solve(b), b, atol=1e-6)
    assert np.abs(np.log(fit.variances[1:] / X.var(0)[1:])).max() < 1.1
