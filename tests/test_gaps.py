import tracemalloc
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from shrinkage import METHODS, ShrinkageWarning, estimate, minimum_variance
from shrinkage._gaps import chain
from shrinkage._gaps.averaging import blended
from shrinkage._gaps.regression import RIDGES, _ridge
from shrinkage._kernels.sweep import sweep
from shrinkage._linalg.conditional import given_observed
from shrinkage.covariance import Covariance
from tests.naive import draw


def normal(rng, shape, dtype=float):
    if dtype is complex:
        return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)
    return rng.standard_normal(shape)


def factor_rows(rng, n=200, p=20, dtype=float, factors=6):
    """Rows, and their true covariance."""
    loadings = normal(rng, (factors, p), dtype)
    X = normal(rng, (n, factors), dtype) @ loadings + 0.5 * normal(rng, (n, p), dtype)
    return X, loadings.T @ loadings.conj() + 0.25 * np.eye(p)


def scattered(X, rng, share=0.15):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def staggered(X, rng):
    """Late starts and early ends."""
    n, p = X.shape
    X = X.copy()
    for column in range(2 * p // 5):
        cut = rng.integers(n // 10, 7 * n // 10)
        X[slice(cut) if column % 3 else slice(-cut, None), column] = np.nan
    return X


def impute(X, **options):
    return estimate(X, missing="impute", **options)


def ratios(matrix, reference):
    """The ratios of the variances, along the directions in which they are extreme."""
    root = np.linalg.cholesky(reference)
    return np.linalg.eigvalsh(np.linalg.solve(root, np.linalg.solve(root, matrix).conj().T))


def loss(matrix, truth):
    """The expected loss of likelihood, in nats per feature."""
    found = ratios(truth, matrix)
    return np.mean(found - np.log(found) - 1) / 2


def assert_same(first, second):
    np.testing.assert_allclose(ratios(np.asarray(first), np.asarray(second)), 1, rtol=1e-6)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("n", "p"), [(100, 12), (20, 90)])
def test_conditioning_matches_the_textbook(rng, n, p, dtype):
    X, _ = factor_rows(rng, n, p, dtype)
    X *= np.geomspace(0.1, 10, p)
    model = estimate(X[None], assume_centered=True)
    S = model.matrix[0]
    rows = X[:8]
    gaps = rng.random((8, p)) < 0.3
    gaps[4:] = np.arange(p) < np.array([[6], [3], [0], [8]])  # These share their factor.
    found = given_observed(model._factors, rows[None], gaps[None])
    for row, gap, expected, distance in zip(
        rows, gaps, found.expected[0], found.distance[0], strict=True
    ):
        pull = np.linalg.solve(S[np.ix_(~gap, ~gap)], row[~gap])
        np.testing.assert_allclose(expected[gap], S[np.ix_(gap, ~gap)] @ pull, rtol=0.01, atol=0.01)
        assert distance == pytest.approx(np.vdot(row[~gap], pull).real, rel=1e-4)


def test_conditioning_on_wide_data_with_near_copies(rng):
    X = rng.normal(size=(35, 600))
    X[:, 1:200:2] = X[:, :200:2] + np.geomspace(1e-3, 1e-2, 100) * X[:, 1:200:2]
    model = estimate(X[None, :30])
    assert model._factors.slopes.any()
    rows = X[30:]
    gaps = rng.random(rows.shape) < 0.3
    found = given_observed(model._factors, rows[None], gaps[None])
    for row, seen, distance in zip(rows, ~gaps, found.distance[0], strict=True):
        pull = np.linalg.solve(model.matrix[0][np.ix_(seen, seen)], row[seen])
        assert distance == pytest.approx(row[seen] @ pull, rel=1e-5)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("method", ["loo", "sample", "linear"])
def test_blending_is_the_mean_of_the_matrices(rng, method, dtype):
    old, new = (estimate(factor_rows(rng, 60, 9, dtype)[0][None], method=method) for _ in range(2))
    mean = Covariance(blended(old._factors, new._factors, 0.25), new._options)
    assert_same(mean.matrix[0], 0.75 * old.matrix[0] + 0.25 * new.matrix[0])


def test_gaps_in_a_calm_period_keep_its_correlations(rng):
    X = draw(rng, np.c_[np.full(10, 3.0), np.eye(10)], 600) * np.repeat([10, 1], 300)[:, None]
    found = impute(np.where(rng.random(X.shape) < 0.3, np.nan, X), half_life=20)
    assert found.correlation.mean() > estimate(X, half_life=20).correlation.mean() - 0.02


def test_gaps_in_a_table_of_copied_columns():
    for rng in map(np.random.default_rng, range(8, 24)):
        X = 1.0 * (rng.random((200, 4)) < 0.5)[:, rng.integers(4, size=20)]
        found = impute(np.where(rng.random(X.shape) < 0.1, np.nan, X))
        assert np.abs(np.log(found.variances / X.var(0))).max() < 0.3


SPARSE = {
    "genotypes": lambda rng: rng.binomial(2, np.geomspace(0.01, 0.5, 150), (50, 150)),
    "rare variants": lambda rng: rng.binomial(2, np.geomspace(0.001, 0.02, 40), (300, 40)),
    "counts": lambda rng: rng.poisson(rng.lognormal(-2, 2, 100), (60, 100)),
    "indicators": lambda rng: np.c_[rng.normal(size=(80, 3)), np.eye(40)[rng.choice(40, 80)]],
    "echoes": lambda rng: lfilter([1], [1, -0.9], rng.random((14, 300)) < 0.03),
    "rare events": lambda rng: rng.uniform(1, 2, (60, 120)) * (rng.random((60, 120)) < 0.03),
}


@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
@pytest.mark.parametrize("share", [0.003, 0.05])
@pytest.mark.parametrize("kind", SPARSE)
def test_gaps_in_sparse_columns(rng, kind, share):
    X = SPARSE[kind](rng)
    X = np.where(rng.random(X.shape) < share, np.nan, X)
    seen = np.nanvar(X, 0)
    shares = impute(X).variances[seen > 0] / seen[seen > 0]
    assert 0.3 < shares.min() < shares.max() < 5 and 0.8 < np.median(shares) < 1.4


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("share", [0.002, 0.2])
@pytest.mark.parametrize(("n", "p"), [(60, 100), (70, 520), (150, 120)])
def test_gaps_keep_a_strong_pair(rng, n, p, share, dtype):
    X = draw(rng, np.eye(p), n, complex_rows=dtype is complex)
    X[:, 1] = 0.96 * X[:, 0] + 0.28 * X[:, 1]
    found = impute(np.where(rng.random(X.shape) < share, np.nan, X)).select([0, 1])
    assert found.correlation[0, 1].real > 0.85
    np.testing.assert_allclose(found.variances, X[:, :2].var(0), rtol=0.45)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("punch", [scattered, staggered])
@pytest.mark.parametrize(("n", "p"), [(200, 20), (60, 150)])
def test_gaps_cost_far_less_than_filling_with_means(rng, n, p, punch, dtype):
    X, truth = factor_rows(rng, n, p, dtype)
    holed = punch(X + 100, rng)
    complete = loss(estimate(X).matrix, truth)
    with_means = estimate(np.where(np.isnan(holed), np.nanmean(holed, 0), holed), outliers="keep")
    found = impute(holed)
    assert loss(found.matrix, truth) - complete < (loss(with_means.matrix, truth) - complete) / 4
    assert found.imputed == np.isnan(holed).sum()
    assert f"{found.imputed} missing values were imputed" in found.notes


def test_plentiful_rows_give_the_likeliest_fit_though_gaps_depend_on_other_values(rng):
    X = rng.multivariate_normal([1, 2, 3], 0.7 + 0.3 * np.eye(3), 5000)
    gaps = X[:, 0] > 1.2
    X[gaps, 1] = np.nan
    # With gaps in one column, a regression on the others gives the maximum of the likelihood.
    others = np.c_[np.ones(5000), X[:, [0, 2]]]
    filled = X.copy()
    slopes, squares, *_ = np.linalg.lstsq(others[~gaps], X[~gaps, 1])
    filled[gaps, 1] = others[gaps] @ slopes
    likeliest = np.cov(filled.T) + np.diag([0, squares[0] * gaps.mean() / (~gaps).sum(), 0])
    found = impute(X)
    np.testing.assert_allclose(found.mean, filled.mean(0), atol=0.03)
    np.testing.assert_allclose(ratios(found.matrix, likeliest), 1, atol=0.06)


@pytest.mark.parametrize("punch", [scattered, staggered])
def test_close_relations_beyond_a_few_factors_are_found(rng, punch):
    loadings = rng.standard_normal((10, 30))
    X = rng.standard_normal((500, 10)) @ loadings + 0.01 * rng.standard_normal((500, 30))
    assert loss(impute(punch(X, rng)).matrix, estimate(X).matrix) < 0.03


@pytest.mark.parametrize(("rows", "values", "most"), [(30, 8, 1.45), (150, 15, 1.1)])
def test_short_columns_do_not_look_predictable(rng, rows, values, most):
    X, truth = factor_rows(rng, 1200, 40)
    X = X.reshape(-1, rows, 40)
    X[:, :-values, :15] = np.nan
    precision = impute(X).precision
    # New rows' errors in each short column, given the others, over the errors that are claimed.
    surprise = (precision @ truth @ precision).diagonal(0, 1, 2) / precision.diagonal(0, 1, 2)
    assert surprise[:, :15].mean() < most


@pytest.mark.parametrize(("shape", "error"), [((10, 20, 50), 0.09), ((4, 2000, 3), 0.025)])
def test_noise_keeps_its_variance(rng, shape, error):
    X = scattered(rng.standard_normal(shape), rng, 0.3)
    assert impute(X, outliers="keep").variances.mean() == pytest.approx(1, abs=error)


def test_gaps_do_not_part_twin_columns(rng):
    X = rng.standard_normal((250, 1)) + rng.standard_normal((250, 60))
    X[:, 1] = X[:, 0] + 0.03 * rng.standard_normal(250)
    assert impute(scattered(X, rng)).correlation[0, 1] > 0.998
    X[:175, 1] = np.nan
    assert impute(X).correlation[0, 1] > 0.998


def test_a_short_column_has_its_correlations(rng):
    X = rng.standard_normal((10, 250, 1)) + rng.standard_normal((10, 250, 30))
    X[:, :-9, 0] = np.nan
    assert impute(X).correlation[:, 0, 1:].mean() == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_stays_near_its_own_estimate(rng, method):
    X, _ = factor_rows(rng, 300, 12)
    plain = estimate(X, method=method).matrix
    assert_same(impute(X, method=method).matrix, plain)
    assert loss(impute(scattered(X, rng, 0.05), method=method).matrix, plain) < 0.005


def test_the_forms_of_the_methods_are_kept(rng):
    X, _ = factor_rows(rng, 30, 80, factors=2)
    holed = scattered(X, rng, 0.05)
    spiked = impute(holed, rank=2)
    values = np.linalg.eigvalsh(spiked.matrix)
    np.testing.assert_allclose(values[:-2], spiked.noise)
    assert spiked.noise == pytest.approx(0.25, rel=0.1)
    assert_same(impute(holed, rank=0, noise=2.0).matrix, 2 * np.eye(80))
    sample = impute(holed, method="sample")
    assert np.linalg.matrix_rank(sample.matrix) == sample.rank == 29
    assert np.mean(sample.variances / X.var(0, ddof=1)) == pytest.approx(1, abs=0.02)


def test_an_item_depends_on_nothing_but_its_rows_that_count(rng):
    X = np.array([factor_rows(rng, 40, 8)[0] for _ in range(4)])
    X[1:3] = scattered(X[1:3], rng)
    X[2:, [0, 17]] = np.nan
    before = X.copy()
    weights = np.where(np.arange(40) == 5, 0, rng.uniform(1, 2, 40))
    batch = impute(X, weights=weights)
    np.testing.assert_array_equal(X, before)
    np.testing.assert_array_equal(batch.matrix, impute(X, weights=weights).matrix)
    np.testing.assert_array_equal(batch.imputed, np.isnan(X).sum((1, 2)))
    for item, found in zip(X, batch.matrix, strict=True):
        kept = (weights > 0) & ~np.isnan(item).all(1)
        alone = impute if np.isnan(item[kept]).any() else estimate
        assert_same(found, alone(item[kept], weights=weights[kept]).matrix)


def test_masks_labels_and_units(rng):
    X = scattered(factor_rows(rng, 60, 6)[0], rng)
    expected = impute(X).matrix
    units = np.geomspace(1e-100, 1e100, 6)
    assert_same(impute(np.ma.masked_array(np.nan_to_num(X), np.isnan(X))).matrix, expected)
    assert_same(impute(pd.DataFrame(X).astype("Float64")).matrix, expected)
    assert loss(impute(X * units).matrix / np.outer(units, units), expected) < 0.01
    assert_same(impute(1e80 * (X + 50)).matrix / 1e160, expected)


def test_weights_choose_the_rows_that_teach_the_gaps(rng):
    (old, _), (new, truth) = (factor_rows(rng, 400, 10) for _ in range(2))
    X = np.vstack([old, new])
    complete = loss(estimate(X, half_life=40).matrix, truth)
    assert loss(impute(scattered(X, rng), half_life=40).matrix, truth) < complete + 0.03


def test_a_mean_of_zero_can_be_assumed(rng):
    X = factor_rows(rng, 300, 8)[0] + 3
    found = impute(scattered(X, rng), assume_centered=True)
    assert not found.mean.any()
    assert loss(found.matrix, X.T @ X / 300) < 0.02


@pytest.mark.parametrize("length", [2, 50])
def test_pooled_epochs_keep_their_own_means(rng, length):
    X, truth = factor_rows(rng, 600, 10, factors=3)
    epochs = X.reshape(-1, length, 10) + 100 * rng.standard_normal((600 // length, 1, 10))
    epochs[2] += 1e6
    holed = scattered(epochs, rng, 0.1)
    holed[0, :, 3] = holed[1] = np.nan  # a dead channel in one epoch, and an empty epoch
    complete = loss(estimate(epochs, pool=True).matrix, truth)
    assert loss(impute(holed, pool=True).matrix, truth) < complete + 0.02


def test_replicates_and_autocorrelated_rows(rng):
    X, _ = factor_rows(rng, 240, 30)
    copies = X[:60].repeat(4, 0) + 0.3 * rng.standard_normal(X.shape)
    for row in range(1, 240):
        X[row] += 0.9 * X[row - 1]
    for rows, options in ((copies, {"groups": np.arange(240) // 4}), (X, {})):
        found = impute(scattered(rows, rng), **options)
        assert loss(found.matrix, estimate(rows, **options).matrix) < 0.04
    assert found.serial


@pytest.mark.parametrize("outliers", ["keep", "drop"])
def test_a_wild_cell_does_not_spread_through_the_gaps(rng, outliers):
    X, truth = factor_rows(rng)
    X = scattered(X, rng)
    X[:120, 0] = X[150, 1:4] = np.nan
    X[150, 0] = 1e8
    sound = slice(outliers == "keep", None)
    assert loss(impute(X, outliers=outliers).matrix[sound, sound], truth[sound, sound]) < 0.07


def test_constant_and_repeated_columns_stay_so(rng):
    X, _ = factor_rows(rng, 100, 8)
    X[:, 0] = 0.1
    X[:, 1] = X[:, 2]
    with pytest.warns(ShrinkageWarning, match="no variation.* column 0"):
        found = impute(scattered(X, rng))
    assert found.mean[0] == pytest.approx(0.1, rel=1e-12)
    assert found.correlation[1, 2] > 0.98


@pytest.mark.parametrize(("n", "p"), [(4, 1), (4, 2), (4, 30), (7, 3)])
def test_the_smallest_shapes(rng, n, p):
    X = rng.standard_normal((20, n, p))
    X[:, 0, 0] = np.nan
    found = impute(X, outliers="keep")
    assert (np.linalg.eigvalsh(found.matrix) > 0).all()
    assert found.variances.mean() == pytest.approx(1, rel=0.5)


def test_wide_data_stay_factored(rng):
    X = scattered(rng.standard_normal((20, 1)) + rng.standard_normal((20, 4000)), rng)
    impute(X[:, :200])  # Compiling takes memory too.
    tracemalloc.start()
    found = impute(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * X.nbytes < 4000**2 * 8 / 4
    assert found.variances.mean() == pytest.approx(np.nanvar(X, 0, ddof=1).mean(), rel=0.1)


def test_faults_are_named(rng):
    X = rng.standard_normal((3, 30, 4))
    X[2, 2:, 1] = np.nan
    with pytest.raises(ValueError, match="item 2 of the batch: too few values in column 1:"):
        impute(X)
    with pytest.raises(ValueError, match=r"too few values in column 'b'.* needs 3"):
        impute(pd.DataFrame(X[2], columns=list("abcd")))
    with pytest.raises(ValueError, match="too few values in columns 0, 1, 2, 3"):
        impute(X[0] * np.nan)
    X[2, :, 1] = X[2, :, 0]
    X[1, 3, 3] = np.nan
    X[1, 7, 2] = np.inf
    with pytest.raises(ValueError, match=r"item 1 .* infinite value \(inf\) at row 7, column 2"):
        impute(X)
    X[1, 7, 2] = 0
    X[2] = 1
    with pytest.raises(ValueError, match=r"item 2 .* no variance"):
        impute(X)


@pytest.mark.parametrize("late", [None, 0, 2])
def test_gaps_keep_a_relation_among_a_few_columns(rng, late):
    X = rng.standard_normal((250, 1)) + rng.standard_normal((250, 50))
    X[:, 2] = X[:, 0] - X[:, 1] + 0.02 * rng.standard_normal(250)
    holed = scattered(X, rng, 0.15 * (late is None))
    spread = np.r_[1, -1, -1, np.zeros(47)]
    if late is not None:
        holed[:175, late] = np.nan
    assert spread @ impute(holed).dot(spread) < 2.5 * spread @ estimate(X).dot(spread)


def test_a_constant_column_and_the_order_of_the_columns_only_change_the_noise(rng):
    X = scattered(rng.binomial(2, [0.3, 0.05, 0.2, 0.4], (400, 4)), rng, 0.3)
    order = [2, 0, 3, 1]
    expected = impute(X, outliers="keep").matrix
    assert loss(impute(X[:, order], outliers="keep").matrix, expected[np.ix_(order, order)]) < 0.001
    found = impute(np.c_[np.full(400, 7), X], outliers="keep").matrix[1:, 1:]
    assert loss(found, expected) < 0.001


def test_a_late_column_follows_its_neighbours_in_a_trend(rng):
    tenors = np.linspace(0, 1, 12)
    level = np.interp(range(250), [0, 200, 250], [0, 4, 4.06])
    walks = rng.standard_normal((8, 250, 2)).cumsum(1) @ [0.02 * tenors**0.5, 0.03 * tenors]
    X = np.outer(level, 1 - tenors / 2) + walks + 0.04 * rng.standard_normal(walks.shape)
    whole = X[..., 4].var(1)
    X[:, :200, 4] = np.nan
    assert 0.2 < np.median(impute(X).variances[:, 4] / whole) < 2


def test_a_late_column_is_not_inflated_by_the_others_wild_years(rng):
    X = rng.standard_normal((600, 1)) + rng.standard_normal((600, 16))
    X[:200] *= 4
    X[:, :3] = 0.8 * rng.standard_normal((600, 1)) + 0.6 * rng.standard_normal((600, 3))
    X[:300, :4] = np.nan
    variances = impute(X).variances
    np.testing.assert_allclose(variances[:3], 1, rtol=0.2)
    # The related column shares the wild years of the common factor, whose variance averages 6.
    assert variances[3] == pytest.approx(6 + 1, rel=0.25)


def test_columns_that_are_never_seen_together_are_named(rng):
    X = pd.DataFrame(factor_rows(rng, 60, 4)[0], columns=list("abcd"))
    X.iloc[:30, 1] = X.iloc[30:, 3] = np.nan
    with pytest.warns(ShrinkageWarning, match="'b', 'd', are never observed together"):
        impute(X)


@pytest.mark.parametrize("dtype", [float, complex])
def test_the_ridge_is_the_likeliest_and_gives_the_textbook_slopes(rng, dtype):
    design = normal(rng, (6, 30), dtype) * np.geomspace(0.3, 3, 6)[:, None]
    values = 0.3 * normal(rng, 6, dtype) @ design + normal(rng, 30, dtype)
    weights = rng.uniform(0.5, 2, 30)
    A = (design * np.sqrt(weights)).T
    y = values * np.sqrt(weights)

    def likelihood(ridge):
        marginal = np.eye(30) + A @ A.conj().T / ridge
        squares = np.vdot(y, np.linalg.solve(marginal, y)).real
        return -np.linalg.slogdet(marginal)[1] - 30 * np.log(squares)

    ridge = max(RIDGES[:, 0] * np.linalg.norm(A, 2) ** 2, key=likelihood)
    inverse = np.linalg.inv(A.conj().T @ A + ridge * np.eye(6))
    arrays = (np.array(a, ndmin=4) for a in (design, values, weights, 30))
    slopes, leverages = _ridge(*arrays)
    np.testing.assert_allclose(slopes.ravel(), inverse @ A.conj().T @ y)
    np.testing.assert_allclose(leverages.ravel() * weights, np.diag(A @ inverse @ A.conj().T).real)


@pytest.mark.parametrize("dtype", [float, complex])
def test_the_sweep_draws_each_column_from_the_latest_values(rng, dtype):
    columns = normal(rng, (5, 12), dtype)
    loadings = normal(rng, (2, 5), dtype)
    targets = np.array([0, 2, 3])
    partners = np.array([[2, 3], [0, 4], [1, 2]])
    slopes = 0.3 * normal(rng, (3, 1, 4), dtype)
    gains = rng.random((3, 1, 12))
    offsets = normal(rng, (3, 1, 12), dtype)
    gaps = rng.random((3, 12)) < 0.6
    expected = columns.copy()
    for i, column in enumerate(targets):
        others = np.arange(5) != column
        design = np.r_[loadings[:, others] @ expected[others], expected[partners[i]]]
        expected[column, gaps[i]] = (offsets[i] + gains[i] * (slopes[i] @ design))[0, gaps[i]]
    arrays = (a[None] for a in (partners, slopes, gains, offsets))
    scores = loadings @ columns
    sweep(columns[None], scores[None], loadings[None], np.argwhere(gaps[None]), targets, *arrays)
    np.testing.assert_allclose(columns, expected)


def test_wide_noise_settles_at_once(rng):
    X = scattered(rng.standard_normal((40, 1200)), rng)
    with patch.object(chain, "_equations", wraps=chain._equations) as rounds:
        impute(X)
    assert rounds.call_count <= 5 + chain.KEPT_ROUNDS


def test_a_total_stays_the_sum_of_its_parts(rng):
    parts = rng.standard_normal((6, 200, 4))
    X = scattered(np.concatenate([parts, parts.sum(2, keepdims=True)], 2), rng, 0.2)
    difference = np.r_[np.ones(4), -1]
    assert np.median(impute(X).matrix @ difference @ difference) < 0.002**2


@pytest.mark.parametrize("values", [30, 300])
def test_a_calm_short_column_keeps_its_variance_beside_heavy_tails(rng, values):
    X = rng.standard_normal((8, 2000, 1)) + 0.6 * rng.standard_normal((8, 2000, 5))
    X /= np.sqrt(rng.chisquare(4, (8, 2000, 1)))
    X[..., 0] = 0.03 * rng.standard_normal((8, 2000))
    X[:, :-values, 0] = np.nan
    found = impute(X, outliers="keep").variances[:, 0]
    np.testing.assert_allclose(found, np.nanvar(X[..., 0], 1, ddof=1), rtol=0.2 + 9 / values)


def test_gaps_in_large_rows_are_as_large(rng):
    sizes = np.exp(2.3 * rng.standard_normal((200, 1)))
    X = sizes * np.exp(0.02 * rng.standard_normal((200, 30)).cumsum(1))
    assert impute(scattered(X, rng, 0.1), outliers="keep").correlation.min() > 0.9
    X = rng.standard_normal((200, 1)) + 0.05 * rng.standard_normal((200, 6))
    X[0] += 60
    X[0, 5] = np.nan
    assert impute(X, outliers="keep").correlation.min() > 0.99


def test_a_late_column_does_not_follow_unrelated_walks(rng):
    X = rng.standard_normal((30, 300, 20)).cumsum(1)
    whole = X[..., :5].var(1)
    X[:, :220, :5] = np.nan
    shares = impute(X, outliers="keep").variances[:, :5] / whole
    assert np.quantile(shares, 0.9) < 2.5
    assert np.median(shares) > 0.45


def test_gaps_that_depend_on_a_close_partner_leave_the_estimate_right(rng):
    truth = 0.8 + 0.2 * np.eye(4)
    X = rng.multivariate_normal(np.zeros(4), truth, 4000)
    X[X[:, 0] > 0.5, 1] = X[X[:, 3] < -0.5, 2] = np.nan
    X[rng.random(4000) < 0.1, 0] = np.nan
    assert loss(impute(X).matrix, truth) < 0.005


def test_a_column_that_has_stopped_is_named(rng):
    days = pd.bdate_range("2020", periods=200)
    X = pd.DataFrame(scattered(factor_rows(rng, 200, 4)[0], rng), days, list("abcd"))
    X.iloc[:60, 0] = X.iloc[-12:] = np.nan  # A late start and empty rows are no stop.
    with warnings.catch_warnings(action="error"):
        minimum_variance(X, missing="impute")
    X.iloc[-60:, 2] = np.nan
    for rows in (X, X[::-1], [X[:120], X]):
        with pytest.warns(ShrinkageWarning, match="columns 'c' have no value in the last 10 rows"):
            minimum_variance(rows, missing="impute")


def test_the_last_of_some_shares_keeps_its_variance(rng):
    X = rng.dirichlet(np.ones(10), (12, 300))
    whole = X[..., -1].var(1)
    X[:, np.arange(300)[:, None] < np.linspace(0, 240, 10)] = np.nan
    assert np.median(impute(X).variances[:, -1] / whole) == pytest.approx(1, abs=0.5)


def test_a_short_total_finds_its_parts_among_many_columns(rng):
    X = rng.standard_normal((10, 60, 30))
    X[..., -1] = X[..., :3].sum(2)
    X[:, :-17, -1] = np.nan
    contrast = np.r_[np.ones(3), np.zeros(26), -1]
    assert np.median(impute(X).matrix @ contrast @ contrast) < 1.5
