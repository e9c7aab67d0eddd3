"""The product against its plain prototype, and against itself, on every kind of input."""

import numpy as np
import pytest
from scipy import signal

import shrinkage as sh
from tests.cases.processed_inputs import filtered, replicated
from tests.default import prototype
from tests.naive import assert_same_covariance, draw, factor_root, qis, ratios, rotated_root

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")


def plain(rng, rows, p, **how):
    return draw(rng, factor_root(rng, p), rows, **how)


def with_pairs(rng, rows, p, **how):
    X = plain(rng, rows, p, **how)
    X[:, [1, 2, 9]] = X[:, [5, 1, 7]] * [1, -2, 3] + 0.1 * X[:, [1, 2, 9]]
    X[:, 3] = X[:, 1] + 0.2 * X[:, 3]
    return X


def with_outliers(rng, rows, p, **how):
    X = plain(rng, rows, p, **how)
    X[[3, 20]] *= [[8], [60]]
    return X


def band(rng, rows, p):
    return filtered(rng, rows, factor_root(rng, p), (0.1, 0.35), 50)[0]


def referenced(X):
    return X - X.mean(1, keepdims=True)


KINDS = {
    "tall": lambda rng: (plain(rng, 90, 20), {}),
    "square": lambda rng: (plain(rng, 31, 30), {}),
    "wide": lambda rng: (plain(rng, 25, 70), {}),
    "a handful": lambda rng: (plain(rng, 5, 8), {}),
    "two columns": lambda rng: (plain(rng, 40, 2), {}),
    "complex": lambda rng: (plain(rng, 50, 14, complex_rows=True), {}),
    "complex and wide": lambda rng: (plain(rng, 16, 40, complex_rows=True), {}),
    "mixed units": lambda rng: (plain(rng, 50, 20) * np.geomspace(1e-6, 1e6, 20), {}),
    "a huge spike": lambda rng: (draw(rng, rotated_root(rng, np.r_[1e5, np.ones(19)]), 60), {}),
    "heavy tails": lambda rng: (plain(rng, 80, 30) / rng.chisquare(3, (80, 1)) ** 0.5, {}),
    "outliers": lambda rng: (with_outliers(rng, 70, 20), {}),
    "indicators": lambda rng: (np.c_[plain(rng, 80, 6), rng.random((80, 3)) < 0.3], {}),
    "sparse": lambda rng: (plain(rng, 200, 8) * (rng.random((200, 8)) < 0.04), {}),
    "dependent columns": lambda rng: (referenced(plain(rng, 80, 16)), {}),
    "detrended": lambda rng: (signal.detrend(plain(rng, 30, 80), axis=0), {}),
    "slightly autocorrelated": lambda rng: (plain(rng, 120, 20, lag_one=0.3), {}),
    "autocorrelated": lambda rng: (plain(rng, 100, 30, lag_one=0.9), {}),
    "autocorrelated, complex": lambda rng: (plain(rng, 60, 12, lag_one=0.9, complex_rows=True), {}),
    "autocorrelated, outliers": lambda rng: (with_outliers(rng, 90, 20, lag_one=0.8), {}),
    "band-passed": lambda rng: (band(rng, 100, 20) + 1e-2 * rng.normal(size=(100, 20)), {}),
    "trends": lambda rng: (plain(rng, 80, 8).cumsum(0) + np.arange(80)[:, None], {}),
    "replicates": lambda rng: (replicated(rng, 15, 4, factor_root(rng, 30), 0.1)[0], {}),
    "loose replicates": lambda rng: (replicated(rng, 25, 2, factor_root(rng, 60), 0.5)[0], {}),
    "strong pairs": lambda rng: (with_pairs(rng, 60, 40), {}),
    "strong pairs, wide": lambda rng: (with_pairs(rng, 40, 120), {}),
    "strong pairs, complex": lambda rng: (with_pairs(rng, 40, 60, complex_rows=True), {}),
    "weights": lambda rng: (plain(rng, 60, 20), {"weights": rng.random(60) * (np.arange(60) > 3)}),
    "a half-life": lambda rng: (
        plain(rng, 150, 20, lag_one=0.8),
        {"weights": sh.exponential_weights(150, 25)},
    ),
    "pooled": lambda rng: (draw(rng, factor_root(rng, 20), 6, 15), {"pool": True}),
    "pooled series": lambda rng: (
        draw(rng, factor_root(rng, 20), 6, 20, lag_one=0.9),
        {"pool": True},
    ),
    "groups": lambda rng: (
        plain(rng, 12, 20)[np.arange(48) % 12] + 0.5 * rng.normal(size=(48, 20)),
        {"groups": np.arange(48) % 12},
    ),
    "groups of series": lambda rng: (
        plain(rng, 120, 10, lag_one=0.9),
        {"groups": np.arange(120) // 20},
    ),
    "a known mean": lambda rng: (plain(rng, 30, 40), {"assume_centered": True}),
    "unscaled": lambda rng: (plain(rng, 50, 20), {"scale": False}),
    "called independent": lambda rng: (plain(rng, 90, 10, lag_one=0.9), {"rows": "independent"}),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def distance_from_the_prototype(estimator, kind):
    """The largest log ratio of their variances in any direction, in the median of seven draws."""
    draws = (KINDS[kind](np.random.default_rng(seed))[0] for seed in range(7))
    logs = [np.log(ratios(estimator(X), prototype.estimate(X))) for X in draws]
    return np.median(np.abs(logs).max(-1))


DEPENDENT = "dependent columns", "detrended", "slightly autocorrelated", "autocorrelated"
DEPENDENT += "autocorrelated, complex", "autocorrelated, outliers", "band-passed", "trends"
TALL = "tall", "two columns", "complex", "mixed units", "a huge spike", "indicators"
# With no rows to spare, the way in which the mean is taken out moves the largest eigenvalues.
SHORT = "square", "wide", "complex and wide", "replicates", "loose replicates"
SHORT += "strong pairs", "strong pairs, wide", "strong pairs, complex"
LIMITS = dict.fromkeys(DEPENDENT, 0.03) | dict.fromkeys(TALL, 0.06) | dict.fromkeys(SHORT, 0.17)


@pytest.mark.parametrize("kind", LIMITS)
def test_matches_the_prototype(kind):
    assert distance_from_the_prototype(sh.estimate, kind) < LIMITS[kind]


@pytest.mark.parametrize("kind", ["tall", "square", "wide", "autocorrelated", "strong pairs"])
def test_qis_does_not(kind):
    assert distance_from_the_prototype(qis, kind) > 2 * LIMITS[kind]


@pytest.mark.parametrize("shape", [(200, 20), (300, 100), (150, 200)])
def test_a_matrix_and_a_stream_are_near_the_prototype_on_gaussian_rows(shape, rng):
    X = plain(rng, *shape)
    expected = prototype.estimate(X)
    assert_same_covariance(sh.shrink(np.cov(X.T), len(X) - 1), expected, 0.1)
    assert_same_covariance(sh.Accumulator().update(X[:30]).update(X[30:]).estimate(), expected, 0.1)


def test_links_kept_beside_the_factors_match_the_prototype(rng):
    X = with_pairs(rng, 100, 510)
    assert_same_covariance(sh.estimate(X), prototype.estimate(X), 0.15)


@every_kind
def test_an_item_is_the_same_alone_and_in_a_batch(kind, rng):
    X, options = KINDS[kind](rng)
    others = [rng.normal(size=X.shape) for _ in range(4)]
    others += [others[0].cumsum(-2), others[1] ** 5, others[2].repeat(2, -2)[..., : X.shape[-2], :]]
    batch = sh.estimate(np.array([*others, X]), **options)
    assert_same_covariance(batch[-1], sh.estimate(X, **options).matrix, 1e-8)


@every_kind
@pytest.mark.parametrize("more", [{}, {"outliers": "downweight"}, {"half_life": 12}])
def test_a_tiny_change_of_a_weight(kind, more, rng):
    X, options = KINDS[kind](rng)
    weights = options.pop("weights", np.ones(X.shape[:-1]))
    nudged = weights * (1 + 1e-9 * rng.normal(size=weights.shape))
    first, second = (sh.estimate(X, weights=w, **options, **more) for w in (weights, nudged))
    assert_same_covariance(first, second.matrix, 1e-6)


@pytest.mark.parametrize(("rows", "p"), [(30_000, 20), (700, 520)])
def test_large_items_are_the_same_alone_in_a_batch_and_under_a_tiny_weight(rows, p, rng):
    X = plain(rng, rows, p) * rng.uniform(0.5, 2, (rows, 1))
    alone, weights = sh.estimate(X).matrix, 1 + 1e-9 * (np.arange(rows) == 5)
    assert_same_covariance(sh.estimate([X, X[::-1]])[0], alone, 1e-8)
    assert_same_covariance(sh.estimate(X, weights=weights), alone, 1e-8)


@every_kind
def test_the_order_of_the_columns_changes_nothing(kind, rng):
    X, options = KINDS[kind](rng)
    order = rng.permutation(X.shape[-1])
    expected = sh.estimate(X, **options).matrix[np.ix_(order, order)]
    assert_same_covariance(sh.estimate(X[..., order], **options), expected, 1e-8)
