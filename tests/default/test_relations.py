"""What the data plainly show is kept: strong correlations, trends, and each column's unit."""

import tracemalloc

import numpy as np
import pytest
from scipy import signal

import shrinkage as sh
from tests.cases.faithful_inputs import correlation, keeps, unit_free
from tests.naive import draw, factor_root, kl_loss

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")

ROUTES = {
    "rows": sh.estimate,
    "stream": lambda X: sh.Accumulator().update(X).estimate(),
    "matrix": lambda X: sh.shrink(np.cov(X.T), len(X) - 1),
}
every_route = pytest.mark.parametrize("route", ROUTES)


def growing(rng, rows, p):
    growth = np.linspace(0, 1.6, rows)[:, None] * rng.uniform(0.7, 1.3, p)
    return np.exp(growth + 0.008 * draw(rng, factor_root(rng, p), rows).cumsum(0))


@every_route
@pytest.mark.parametrize("complex_rows", [False, True])
def test_a_strong_pair_among_unrelated_columns(route, complex_rows, rng):
    X = draw(rng, np.eye(100), 100, complex_rows=complex_rows)
    X[:, 1] = -0.95 * X[:, 70] + 0.3 * X[:, 1]
    assert keeps(X)(ROUTES[route]) is None
    assert "1 strong correlation was kept from shrinking" in ROUTES[route](X).notes


@every_route
@pytest.mark.parametrize(("rows", "p"), [(30, 5), (60, 10), (45, 20), (100, 60)])
@pytest.mark.parametrize("error", [0.05, 1e-4])
def test_a_total_stays_the_sum_of_its_parts(route, rows, p, error, rng):
    X, relation = rng.normal(size=(rows, p)), np.r_[1, -1, -1, -1, np.zeros(p - 4)]
    X[:, 0] = X[:, 1:4].sum(1) + error * X[:, 0]
    assert 0.4 < relation @ ROUTES[route](X).dot(relation) / error**2 < 8


@pytest.mark.parametrize("noise", [0, 1e-11, 1e-8])
def test_near_copies_leave_the_other_columns_their_variances(noise, rng):
    X = rng.normal(size=(20, 200, 4))[..., rng.integers(4, size=20)]
    X += noise * rng.normal(size=X.shape) * (rng.random(X.shape) < 0.1)
    assert np.abs(np.log(sh.estimate(X).variances / X.var(1))).max() < 0.4


@every_route
@pytest.mark.parametrize(("rows", "p"), [(24, 40), (80, 30), (30, 600)])
@pytest.mark.parametrize("unit", [1, -1e-5])
def test_a_copied_column_counts_once(route, rows, p, unit, rng):
    X = rng.normal(size=(rows, p))
    fit = ROUTES[route](np.c_[unit * X[:, 0], X])
    weights = fit.solve(np.r_[unit, np.ones(p)])[:2] * [unit, 1]
    assert np.abs(weights).max() < 3 and 0.4 < weights.sum() < 2.5


def test_skewed_parts_beside_their_totals(rng):
    parts = np.exp(1.5 * rng.normal(size=(20, 100, 1)) + rng.normal(size=(20, 100, 14)))
    totals = parts[..., :6].reshape(20, 100, 2, 3).sum(-1) + 0.01 * rng.normal(size=(20, 100, 2))
    X = np.c_[parts, totals]
    seen = np.array([np.corrcoef(rows.T) for rows in X])
    assert np.abs(sh.estimate(X, outliers="keep").correlation - seen).max((1, 2)).mean() < 0.09


def test_a_relation_is_believed_as_more_rows_obey_it(rng):
    X = rng.normal(size=(300, 10))
    X -= X.mean(1, keepdims=True)
    few, many = (np.linalg.eigvalsh(sh.estimate(X[:rows]).matrix)[0] for rows in (14, 300))
    assert few > 0.05
    assert 1e-3 < many < 1e-2


def test_chance_pairs_under_a_flat_spectrum_are_the_same_alone_and_in_a_batch(rng):
    X = rng.integers(2, size=(300, 24, 30))
    alone = [sh.estimate(rows).matrix for rows in X]
    np.testing.assert_allclose(sh.estimate(X).matrix, alone, atol=1e-9)


@pytest.mark.parametrize(("rho", "rows"), [(0.9, 80), (0.95, 60)])
def test_a_band_of_neighbours_survives_in_wide_data(rho, rows, rng):
    truth = rho ** abs(np.subtract.outer(range(300), range(300)))
    fit = sh.estimate(draw(rng, np.linalg.cholesky(truth), rows))
    assert fit.correlation.diagonal(1).mean() > rho - 0.08


def test_close_bands_of_real_spectra_keep_room_for_rare_events(pines, rng):
    some = np.array([rng.choice(pines, 100, replace=False) for _ in range(40)])
    assert sh.estimate(some).mahalanobis(pines).mean() / pines.shape[1] < 1.065


def test_a_chain_of_strong_pairs(rng):
    X = signal.lfilter([0.2], [1, -0.98], rng.normal(size=(40, 400)))[:, 200:]
    truth = 0.98 ** abs(np.subtract.outer(range(200), range(200))) * 0.04 / (1 - 0.98**2)
    assert kl_loss(sh.estimate(X), truth) < kl_loss(sh.estimate(X, scale=False), truth) + 0.01


def test_pairs_in_wide_data_need_no_square_matrix(rng):
    X = rng.normal(size=(40, 10_000))
    X[:, 9000] = X[:, 17] + 0.2 * X[:, 9000]
    sh.estimate(X[:, [*range(99), 9000]])  # compiles and imports
    tracemalloc.start()
    fit = sh.estimate(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.select([17, 9000]).correlation[0, 1] > 0.95 and peak < 12 * X.nbytes


def test_unrelated_columns_have_no_strong_pair(rng):
    X = rng.standard_t(4, (200, 30, 60))
    assert np.mean(["strong" in repr(fit) for fit in sh.estimate(X)]) < 0.02


@pytest.mark.parametrize(("rows", "trends", "others"), [(200, 2, 30), (2000, 2, 50), (600, 3, 100)])
def test_two_trends_among_many_stationary_columns(rows, trends, others, rng):
    def kept():
        rates = signal.lfilter([1], [1, -0.9], rng.normal(size=(rows, others)), axis=0)
        X = np.c_[growing(rng, rows, trends), rates]
        return sh.estimate(X).correlation[0, 1] / np.corrcoef(X[:, :2].T)[0, 1]

    assert min(kept() for _ in range(20)) > 0.7


def test_a_short_table_keeps_its_trends(rng):
    assert keeps(growing(rng, 20, 6) * np.geomspace(1, 1e4, 6), 0.95, 0.95)(sh.estimate) is None


@pytest.mark.parametrize(("rows", "p"), [(16, 7), (200, 12), (50, 150)])
def test_a_stream_keeps_trends(rows, p, rng):
    X = growing(rng, rows, p) * np.geomspace(1, 1e4, p)
    assert keeps(X, 0.95, 0.97, 1.2)(ROUTES["stream"]) is None


def test_a_stream_of_smooth_rows_keeps_its_variances(rng):
    X = rng.normal(size=(11_000, 10)) + 2 * rng.normal(size=(11_000, 1)) * (np.arange(10) < 3)
    X = signal.sosfilt(signal.butter(4, 0.01, output="sos"), X, axis=0)[3000:]
    fit = ROUTES["stream"](X)
    np.testing.assert_allclose(fit.variances, X.var(0), rtol=0.3)
    assert fit.correlation[0, 1] > 0.85 * correlation(np.cov(X.T))[0, 1]


@every_route
@pytest.mark.parametrize(("rows", "p"), [(30, 300), (30, 20), (200, 5)])
def test_a_unit_changes_little_but_that_unit(route, rows, p, rng):
    X = draw(rng, factor_root(rng, p), rows)
    assert unit_free(X, 3)(ROUTES[route]) is None
    units = np.where(np.arange(p) == 3, 1e4, 1)
    assert (
        kl_loss(ROUTES[route](X * units).matrix / np.outer(units, units), ROUTES[route](X).matrix)
        < 0.01
    )
