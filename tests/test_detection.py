import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import shrinkage as sh
from benchmarks import detection as benchmark
from tests.naive import assert_close, draw, factor_root


def test_uncalibrated_detector_is_the_paper_s(rng):
    root = factor_root(rng, 30)
    X, Y, mu, truth = draw(rng, root, 20), draw(rng, root, 6), rng.normal(size=30), root @ root.T
    detector = sh.fit_detector(X, mu, method="semicircle", calibrate=False)
    solved = np.linalg.solve(sh.estimate(X, method="semicircle").matrix, mu)
    size, variance = mu @ solved, solved @ truth @ solved
    assert_allclose(detector.statistic(Y), (Y - X.mean(0)) @ solved / size**0.5)
    assert_allclose(detector.false_alarm([1, 3]), norm.sf([1, 3]))
    assert_allclose(detector.miss(2), norm.cdf(2 - size**0.5))
    assert_allclose(detector.threshold(0.01), norm.isf(0.01))
    assert_allclose(
        [detector.xi(truth), detector.nu(truth)], [variance / size, size / variance**0.5]
    )
    rates, detection = detector.roc()
    assert_allclose(detection, norm.sf(norm.isf(rates) - size**0.5))


@pytest.mark.parametrize("noise", benchmark.NOISES)
@pytest.mark.parametrize("gamma", [0.25, 2])
def test_theorem_1_1(noise, gamma):
    small, large = benchmark.theorem(noise, gamma, 20, 10), benchmark.theorem(noise, gamma, 300, 4)
    assert (large[:2] < np.minimum(small[:2], 0.015)).all()
    assert large[2] > 0.95


@pytest.mark.parametrize("gamma", benchmark.GAMMAS)
def test_default_rates_hold_on_gaussian_data(gamma):
    rate, bias, _ = benchmark.gaussian_rates(gamma, 60)
    assert 0.005 < rate < 0.02 and abs(bias) < 0.03


@pytest.mark.parametrize("name", benchmark.SETS)
def test_default_rates_hold_on_real_data(name, real_data):
    rates = benchmark.real_rates(name, 1, True, 50)[:2]
    assert ((rates > 0.003) & (rates < 0.025)).all()


@pytest.mark.parametrize(
    ("method", "rows"),
    [("qis", 41), ("semicircle", 51), ("sample", 60), ("spiked", 41), ("linear", 41)],
)
@pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")
def test_rates_hold_even_where_the_method_or_its_folds_break_down(method, rows, rng):
    root = factor_root(rng, 40)
    detector = sh.fit_detector(draw(rng, root, 60, rows), rng.normal(size=40), method=method)
    assert 0.005 < detector.detect(draw(rng, root, 3000), 0.01).mean() < 0.02


@pytest.mark.parametrize("kind", ["serial", "repeated", "outlier", "weighted", "missing"])
def test_rates_hold_on_awkward_rows(kind, rng):
    root = factor_root(rng, 40)
    X, options = draw(rng, root, 40, 160, lag_one=0.8 * (kind == "serial")), {}
    if kind == "repeated":
        X = np.tile(X[:, :50], (1, 3, 1))
    elif kind == "outlier":
        X[:, 7] *= 1e3
    elif kind == "weighted":
        X[:, :30] *= 3
        options = {"weights": sh.exponential_weights(160, 15)}
    elif kind == "missing":
        X[::2, 4:9, 0], options = np.nan, {"missing": "drop"}
    assert (
        0.003
        < sh.fit_detector(X, np.ones(40), **options).detect(draw(rng, root, 3000), 0.01).mean()
        < 0.02
    )


@pytest.mark.parametrize("phase", ["known", "unknown"])
def test_complex_data(phase, rng):
    root, mu = factor_root(rng, 20), 0.5 * np.exp(0.7j * np.arange(20))
    detector = sh.fit_detector(draw(rng, root, 60, 80, complex_rows=True), mu, phase=phase)
    Y, t = draw(rng, root, 5000, complex_rows=True), detector.threshold(0.01)
    turn = np.exp(2j * np.pi * rng.random((5000, 1))) if phase == "unknown" else 1
    assert_allclose(detector.false_alarm(t), 0.01)
    assert 0.006 < detector.detect(Y, 0.01).mean() < 0.016
    assert abs(1 - detector.detect(Y + turn * mu, 0.01).mean() - detector.miss(t).mean()) < 0.03


def test_batches_and_several_signatures_match_a_loop(rng):
    X, Y, mu = rng.normal(size=(3, 40, 50)), rng.normal(size=(7, 50)), rng.normal(size=(3, 2, 50))
    detector = sh.fit_detector(X, mu)
    for item, k in np.ndindex(3, 2):
        alone = sh.fit_detector(X[item], mu[item, k])
        assert_close(detector.statistic(Y)[item, :, k], alone.statistic(Y), 1e-7)
        assert_close(detector.roc()[1][item, k], alone.roc()[1], 1e-7)
        assert (detector.detect(Y, 0.3)[item, :, k] == alone.detect(Y, 0.3)).all()
    assert_close(sh.fit_detector(X, mu[:, 0]).threshold(0.1), detector.threshold(0.1)[:, 0])


def test_wide_data_never_build_the_matrix(rng):
    mu = np.full(300_000, 0.02)
    detector = sh.fit_detector(rng.normal(size=(12, 300_000)), mu)
    assert detector.detect(np.stack([0 * mu, mu]), 0.01).tolist() == [False, True]


def test_bad_input(rng):
    X, mu = rng.normal(size=(30, 5)), np.ones(5)
    detector = sh.fit_detector(X, mu)
    for call, message in [
        (lambda: sh.fit_detector(X, 0 * mu), "mu is zero"),
        (lambda: sh.fit_detector(X, mu[:4]), "mu must have 5"),
        (lambda: sh.fit_detector(X, mu * np.nan), "mu has a missing"),
        (lambda: sh.fit_detector([X, X], [mu] * 3), "mu must have the shape"),
        (lambda: sh.fit_detector(X[:6], mu), "too few rows to calibrate"),
        (lambda: detector.threshold(1), "between 0 and 1"),
        (lambda: detector.detect(X, 0), "between 0 and 1"),
        (lambda: detector.statistic(X[:, :4]), "Y must have 5"),
        (lambda: detector.detect(X * np.nan, 0.1), "Y has a missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
