"""Ordinary data of radar, economics and data assimilation, each with its right answer."""

import numpy as np
import pytest

import shrinkage as sh
from tests.naive import draw, factor_root, rotated_root

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.ShrinkageWarning")


def mean_correlation(matrix):
    return matrix[np.triu_indices(len(matrix), 1)].mean()


@pytest.mark.parametrize("snapshots", [32, 200])
def test_the_noise_floor_under_jammers_that_are_tones(snapshots, rng):
    steering = np.exp(1j * np.outer([-2.0, 1.1, 2.4], np.arange(16)))
    tones = np.exp(1j * np.outer(np.arange(snapshots), rng.uniform(0.3, 3, 3)))
    noise = rng.normal(size=(snapshots, 32)).view(complex) / np.sqrt(2)
    fit = sh.estimate(300 * tones @ steering + noise, assume_centered=True)
    assert np.median(np.linalg.eigvalsh(fit.matrix)) == pytest.approx(1, rel=0.3)


def test_series_that_compound_keep_their_correlation(rng):
    X = np.exp(rng.normal(0.04, 0.03, (150, 4)).cumsum(0))
    expected = mean_correlation(np.corrcoef(X.T))
    assert mean_correlation(sh.estimate(X).correlation) == pytest.approx(expected, abs=0.03)


def test_seasonal_series_keep_their_correlation(rng):
    months = np.arange(120)[:, None]
    X = 3 * np.sin(months * np.pi / 6 + rng.normal(0, 0.2, 200)) + rng.normal(size=(120, 200))
    expected = mean_correlation(np.corrcoef(X.T))
    assert mean_correlation(sh.estimate(X).correlation) == pytest.approx(expected, abs=0.03)


def test_columns_that_are_refreshed_every_tenth_row(rng):
    X = draw(rng, factor_root(rng, 30), 8, 2300)
    X[..., :10] = X[:, ::10, :10].repeat(10, axis=1)
    distances = sh.estimate(X[:, :300]).mahalanobis(X[:, 300:]) / 30
    assert distances.mean() == pytest.approx(1, rel=0.25)


def test_one_quiet_direction_in_few_rows(rng):
    root = rotated_root(rng, np.r_[0.01, np.ones(9)])
    least = np.linalg.eigvalsh(sh.estimate(draw(rng, root, 30, 15)).matrix)[:, 0]
    assert 0.005 < np.median(least) < 0.06


@pytest.mark.parametrize("years", range(10, 30, 3))
def test_calendar_columns_leave_the_estimate_definite(years, rng):
    months = np.arange(12 * years)
    series = 0.15 * months + 0.1 * rng.normal(size=len(months)).cumsum()
    fit = sh.estimate(np.c_[1988 + months // 12, months % 12, series, months])
    assert np.linalg.eigvalsh(fit.correlation)[0] > 1e-14


def test_exact_responses_keep_a_kalman_gain(rng):
    response = rng.normal(size=(200, 10))
    noise = 0.25 * np.eye(200)
    members = rng.normal(size=(50, 10))
    C = sh.estimate(np.c_[members, members @ response.T]).matrix
    gain = np.linalg.solve(C[10:, 10:] + noise, C[10:, :10]).T
    missed = np.eye(10) - gain @ response
    error = np.trace(missed @ missed.T + gain @ noise @ gain.T)
    least = np.trace(np.linalg.inv(np.eye(10) + 4 * response.T @ response))
    assert error < 2 * least
