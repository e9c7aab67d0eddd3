import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root
from tests.test_stored import pickled_again

P = 24
ROOT = np.linalg.cholesky(0.8 ** np.abs(np.arange(P) - np.arange(P)[:, None]))
DESIGN = np.vander(np.linspace(-1, 1, P), 3)


def scatter_over_quoted(fit, Y):
    variances = fit.estimate(Y).var(-2)
    return np.mean(variances / fit.parameter_covariance.diagonal(0, -2, -1).real) ** 0.5


@pytest.mark.parametrize("complex_rows", [False, True])
def test_the_results_match_the_formulas_on_plain_refits(complex_rows, rng):
    X = draw(rng, factor_root(rng, 8), 50, complex_rows=complex_rows) + 3
    A = draw(rng, np.eye(2), 8, complex_rows=complex_rows)

    def weights(rows):
        solved = np.linalg.solve(sh.estimate(rows).matrix, A).conj().T
        return np.linalg.solve(solved @ A, solved)

    errors = []
    for fold in np.split(np.arange(50), 5):
        rest = np.delete(X, fold, 0)
        errors.extend((X[fold] - rest.mean(0)) @ weights(rest).T)
    fit = sh.fit_gls(X, A)
    student = 1 + (1 if complex_rows else 2) / 50
    assert_close(fit.weights, weights(X), 1e-8)
    assert_close(
        fit.parameter_covariance, student * np.transpose(errors) @ np.conj(errors) / 50, 1e-7
    )
    assert_close(fit.estimate(A @ [2, -1]), [2, -1])
    assert_allclose(fit.p_value(X + A @ [1e4, 5]), fit.p_value(X), 1e-6)


@pytest.mark.parametrize("noise", ["gaussian", "student", "complex", "pixels"])
@pytest.mark.parametrize("rows", [96, 24, 12])
def test_the_test_holds_its_level(noise, rows, pines, rng):
    """And the errors match the scatter."""
    if noise == "pixels":
        pixels = pines.reshape(4, 300, -1)[..., : 4 * P : 4]
        Z = np.array([rng.permutation(pixels[i % 4]) for i in range(160)])
    else:
        Z = draw(rng, ROOT, 160, 300, complex_rows=noise == "complex")
        Z /= np.sqrt(rng.chisquare(6, (160, 300, 1))) if noise == "student" else 1
    fit = sh.fit_gls(Z[:, :rows], DESIGN)
    assert scatter_over_quoted(fit, Z[:, rows:]) == pytest.approx(1, abs=0.12)
    assert 0.035 < (fit.p_value(Z[:, rows:]) < 0.05).mean() < 0.07


@pytest.mark.parametrize(
    "options",
    [{"method": "sample"}, {"half_life": 40}, {"target": "ordered"}, {"missing": "impute"}],
    ids=str,
)
def test_errors_hold_with_the_options_of_estimate(options, rng):
    X = draw(rng, ROOT, 24, 70)
    Y = draw(rng, ROOT, 1000)
    if "missing" in options:
        X[rng.random(X.shape) < 0.05] = np.nan
    fit = sh.fit_gls(X, DESIGN, **options)
    assert scatter_over_quoted(fit, Y) == pytest.approx(1, abs=0.12)
    assert 0.02 < (fit.p_value(Y) < 0.05).mean() < 0.08


@pytest.mark.parametrize("rows", [30, 60])
def test_minimum_variance_is_the_case_of_one_parameter(rows, rng):
    X = draw(rng, ROOT, rows, complex_rows=True)
    mu = np.exp(0.3j * np.arange(P))
    fit = sh.fit_gls(X, mu[:, None])
    best = sh.minimum_variance(X, mu)
    assert_close(fit.weights[0], best.weights.conj())
    assert fit.parameter_covariance[0, 0] == pytest.approx(best.variance)


def test_an_ill_conditioned_design_in_any_units_keeps_its_digits(rng):
    units = np.geomspace(1e-8, 1e8, P)
    A = np.vander(np.linspace(0, 1, P), 9)
    fit = sh.fit_gls(draw(rng, ROOT, 60) * units, A * units[:, None] * np.geomspace(1, 1e20, 9))
    found = fit.estimate(A.sum(1) * units) * np.geomspace(1, 1e20, 9)
    assert_allclose(found, 1, 1e-6)


def test_batches_labels_and_pickles(rng):
    X = rng.normal(size=(2, 30, 5))
    A = rng.normal(size=(2, 5, 2))
    Y = rng.normal(size=(4, 5))
    batch = pickled_again(sh.fit_gls(X, A))
    frame = pd.DataFrame(X[1], columns=list("abcde"))
    design = pd.DataFrame(A[1], frame.columns, ["slope", "offset"])
    named = pickled_again(sh.fit_gls(frame, design[::-1]))
    new = pd.DataFrame(Y, list("wxyz"), frame.columns)
    for found, values, *axes in [
        (named.weights, batch.weights, design.columns, frame.columns),
        (named.parameter_covariance, batch.parameter_covariance, design.columns, design.columns),
        (named.estimate(new.iloc[:, ::-1]), batch.estimate(Y), new.index, design.columns),
    ]:
        pd.testing.assert_frame_equal(found, pd.DataFrame(values[1], *axes))
    pd.testing.assert_series_equal(named.p_value(new), pd.Series(batch.p_value(Y)[1], new.index))
    assert named.estimate(new.loc["x"])["slope"] == pytest.approx(batch.estimate(Y[1])[1, 0])
    assert named.p_value(Y[1]) == pytest.approx(batch.p_value(Y[1])[1])
    table = pickled_again(sh.fit_gls(pl.from_pandas(frame), A[1]))
    assert_close(table.estimate(pl.from_pandas(new)), batch.estimate(Y)[1], 1e-7)
    assert sh.fit_gls(X[:0], A[0]).p_value(Y).shape == (0, 4)


def test_bad_input(rng):
    X = rng.normal(size=(30, 15))
    A = rng.normal(size=(15, 2))
    for call, message in [
        (lambda: sh.fit_gls(X, A.T), r"design must have the shape \(15, k\)"),
        (lambda: sh.fit_gls(X, A[:, 0]), "design must have the shape"),
        (lambda: sh.fit_gls(X, A[:, :0]), "design must have the shape"),
        (lambda: sh.fit_gls([X, X], [A] * 3), r"or \(2, 15, k\) for one an item"),
        (lambda: sh.fit_gls(X, A * np.nan), "design has a missing"),
        (lambda: sh.fit_gls(X, np.c_[A, A @ [0.1, 0.7]]), "full column rank"),
        (lambda: sh.fit_gls([X, X], [A, A * [1, 0]]), "item 1 .* full column rank"),
        (lambda: sh.fit_gls(X, rng.normal(size=(15, 16))), "16 parameters, 15 features"),
        (lambda: sh.fit_gls(X[:6], A), "too few rows"),
        (lambda: sh.fit_gls(X[:12], np.eye(15, 12)), "too few rows.* more than 12"),
        (lambda: sh.fit_gls(X, np.eye(15)).p_value(X), "no fit to test"),
        (lambda: sh.fit_gls(X, A).estimate(X[:, :4]), "Y must have 15"),
        (lambda: sh.fit_gls(X, A).p_value(X * np.nan), "Y has a missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="design is complex"):
        sh.fit_gls(X, 1j * A)
