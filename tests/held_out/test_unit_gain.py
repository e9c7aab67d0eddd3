import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from tests.naive import draw, factor_root


def realised_over_predicted(best, root):
    return np.mean(np.linalg.norm(best.weights @ root, axis=-1) / np.sqrt(best.variance))


@pytest.mark.parametrize("complex_rows", [False, True])
def test_weights_and_variance_match_plain_refits(complex_rows, rng):
    X = draw(rng, factor_root(rng, 8), 50, complex_rows=complex_rows) + 3
    mu = np.exp(0.4j * np.arange(8)) if complex_rows else np.ones(8)

    def weights(rows):
        solved = np.linalg.solve(sh.estimate(rows).matrix, mu)
        return solved / np.vdot(mu, solved)

    outputs = []
    for fold in np.split(np.arange(50), 5):
        rest = np.delete(X, fold, 0)
        outputs.append((X[fold] - rest.mean(0)) @ weights(rest).conj())
    best = sh.minimum_variance(X, mu if complex_rows else None)
    assert_allclose(best.weights, weights(X))
    student = 1 + (1 if complex_rows else 2) / 50
    assert best.variance == pytest.approx(student * np.mean(np.abs(outputs) ** 2))


@pytest.mark.parametrize(
    ("p", "rows", "options"),
    [(100, 60, {}), (40, 160, {"half_life": 40}), (40, 60, {"method": "sample"})],
)
def test_variance_is_that_of_new_rows(p, rows, options, rng):
    root = factor_root(rng, p)
    best = sh.minimum_variance(draw(rng, root, 60, rows), **options)
    assert realised_over_predicted(best, root) == pytest.approx(1, abs=0.08)


def test_the_offsets_of_pooled_epochs_are_no_variance(rng):
    root = factor_root(rng, 20)
    X = draw(rng, root, 30, 30, 4) + 50 * rng.normal(size=(30, 30, 1, 20))
    assert realised_over_predicted(sh.minimum_variance(X, pool=True), root) == pytest.approx(
        1, abs=0.07
    )
    runs = sh.minimum_variance(list(X[0]), pool=True)
    assert runs.variance == pytest.approx(sh.minimum_variance(X[0], pool=True).variance)


@pytest.mark.parametrize("late", [False, True])
def test_variance_holds_with_gaps(late, rng):
    lags = np.abs(np.arange(30) - np.arange(30)[:, None])
    root = np.linalg.cholesky(0.9**lags) if late else factor_root(rng, 30)
    X = draw(rng, root, 16, 100)
    if late:
        X[:, :65, 10:] = np.nan
    else:
        X[rng.random(X.shape) < 0.15] = np.nan
    best = sh.minimum_variance(X, missing="impute")
    assert realised_over_predicted(best, root) == pytest.approx(1, abs=0.15 if late else 0.1)


def test_a_column_that_begins_late_is_in_every_fold(rng):
    X = rng.normal(size=(100, 6))
    X[:90, 0] = np.nan
    assert sh.minimum_variance(X, missing="impute").variance == pytest.approx(1 / 6, rel=0.5)


def test_labels_batches_and_several_steering_vectors(rng):
    X = rng.normal(size=(2, 40, 4))
    mu = rng.normal(size=(2, 3, 4))
    best = sh.minimum_variance(X, mu)
    assert_allclose(np.vecdot(mu, best.weights), 1)
    frame = pd.DataFrame(X[1], columns=list("abcd"))
    steering = pd.DataFrame(mu[1], index=list("xyz"), columns=frame.columns)
    named = sh.minimum_variance(frame, steering.iloc[:, ::-1])
    pd.testing.assert_frame_equal(named.weights, pd.DataFrame(best.weights[1], *steering.axes))
    pd.testing.assert_series_equal(named.variance, pd.Series(best.variance[1], steering.index))
    one = sh.minimum_variance(frame, steering.loc["y"])
    assert_allclose(one.weights[list("abcd")], best.weights[1, 1])
    assert one.variance == pytest.approx(best.variance[1, 1])


def test_a_horizon_takes_the_weights_and_the_volatility_from_the_forecast(rng):
    root = 0.01 * factor_root(rng, 6)
    X = draw(rng, root, 400) * np.where(np.arange(400) < 340, 1, 3)[:, None]
    frame = pd.DataFrame(X, pd.bdate_range("2020", periods=400), list("abcdef"))
    best = sh.minimum_variance(frame[::-1], horizon=1)
    solved = sh.forecast(frame).solve(np.ones(6))
    pd.testing.assert_series_equal(best.weights, solved / solved.sum())
    assert realised_over_predicted(best, 3 * root) == pytest.approx(1, abs=0.25)
    mu = pd.DataFrame(np.tri(2, 6, 4), list("xy"), frame.columns)
    several = sh.minimum_variance(frame, mu.iloc[:, ::-1], horizon=1, workers=1)
    assert_allclose(several.weights.loc["y"], best.weights)
    assert several.variance["y"] == pytest.approx(best.variance)
    assert_allclose(sh.minimum_variance([X, X], horizon=1).variance, [best.variance] * 2)
    with pytest.raises(TypeError, match="does not take 'half_life'"):
        sh.minimum_variance(X, horizon=1, half_life=20)
