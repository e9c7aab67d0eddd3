import dataclasses
import inspect
import operator
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import shrinkage as sh
from tests.naive import assert_close, draw, factor_root


@pytest.mark.parametrize("method", ["loo", "spiked", "qis", "linear"])
@pytest.mark.parametrize("rows", [12, 90])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_factored_operations_match_dense_ones(method, rows, complex_rows, rng):
    root = factor_root(rng, 30) * rng.uniform(1, 3, (30, 1))
    X, Y = (2 + draw(rng, root, 3, count, complex_rows=complex_rows) for count in (rows, 5))
    fit = sh.estimate(X, method=method)
    R, centred = fit.matrix, Y - X.mean(1, keepdims=True)
    inverse, variances = np.linalg.inv(R), R.diagonal(0, 1, 2).real
    assert_close(fit.precision, inverse)
    assert_close(fit.variances, variances)
    assert_close(fit.correlation, R / np.sqrt(variances[:, None] * variances[..., None]))
    assert_close(fit.logdet, np.linalg.slogdet(R)[1])
    assert_close(fit.solve(Y[0, 0]), inverse @ Y[0, 0])
    assert_close(fit.solve(Y[:, 0]), (inverse @ Y[:, 0, :, None])[..., 0])
    assert_close(fit.dot(Y.mT), R @ Y.mT)
    assert_close(fit.solve(Y.mT), inverse @ Y.mT)
    assert_close(
        fit.mahalanobis(Y), np.einsum("bki,bij,bkj->bk", centred.conj(), inverse, centred).real
    )
    white = fit.whiten(fit.mean[:, None] + np.linalg.cholesky(R).mT)
    assert_close(white.mT @ white.conj(), np.broadcast_to(np.eye(30), R.shape))
    R, centred = R[0], centred[0]
    if complex_rows:
        R, centred = (
            np.block([[R.real, -R.imag], [R.imag, R.real]]) / 2,
            np.c_[centred.real, centred.imag],
        )
    assert_close(fit.log_likelihood(Y)[0], multivariate_normal(cov=R).logpdf(centred))
    assert_close(fit[0].log_likelihood(Y[0, 0]), fit.log_likelihood(Y[0, 0])[0])


def test_an_empty_null_space_gives_the_singular_gaussian(rng):
    X = rng.normal(size=(60, 8)) * np.arange(1, 9)
    X -= X.mean(1, keepdims=True)
    fit = sh.estimate(X, null_space="empty")
    assert_close(fit.matrix @ fit.precision @ fit.matrix, fit.matrix)
    assert_close(
        fit.log_likelihood(X),
        multivariate_normal(fit.mean, fit.matrix, allow_singular=True).logpdf(X),
    )


def test_a_singular_sample_covariance_is_not_inverted(rng):
    fit = sh.estimate(rng.normal(size=(5, 9)), method="sample")
    assert fit.logdet == -np.inf
    with pytest.raises(ValueError, match="singular"):
        fit.solve(np.ones(9))


def test_indexes_pickles_and_is_frozen(rng):
    fit = sh.estimate(rng.normal(size=(2, 3, 20, 4)), loss="stein")
    for key in (1, (1, 2), (slice(None), 0), [1, 0], np.array([[True, False, True]] * 2)):
        assert_array_equal(fit[key].matrix, fit.matrix[key])
    assert [item.shape for item in fit] == [(3, 4, 4)] * 2
    assert_array_equal(pickle.loads(pickle.dumps(fit)), fit.matrix)
    assert "spiked" in repr(fit) and "stein" in repr(fit[0, 0])
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.labels = None
    with pytest.raises(ValueError, match="read-only"):
        fit.matrix[0] = 0
    np.asarray(fit)[...] = 0
    assert_allclose(np.asarray(fit), fit.matrix)


def test_bad_arguments(rng):
    fit = sh.estimate(rng.normal(size=(20, 4)))
    for call in (fit.solve, fit.whiten):
        with pytest.raises(ValueError, match="must have 4"):
            call(np.ones(5))
        with pytest.raises(ValueError, match="NaN"):
            call(np.full(4, np.nan))


@pytest.mark.parametrize("complex_rows", [False, True])
def test_partial_correlations_are_those_of_the_residuals(complex_rows, rng):
    X = draw(rng, factor_root(rng, 6), 2, 20, complex_rows=complex_rows) * np.logspace(-9, 9, 6)
    fit = sh.estimate(X)
    R = fit.correlation[1]
    left = R[:2, :2] - R[:2, 2:] @ np.linalg.solve(R[2:, 2:], R[2:, :2])
    assert_close(fit.partial_correlation[1, :2, :2], left / np.outer(*[left.diagonal() ** 0.5] * 2))
    with pytest.raises(ValueError, match="singular"):
        _ = sh.estimate(X[0, :4], null_space="empty").partial_correlation


@pytest.mark.parametrize("number", [252, 0.5, np.float64(3), np.int32(3), np.array(2.0)])
def test_multiplying_scales_the_covariance_and_keeps_the_rest(number, rng):
    fit = sh.estimate(3 + draw(rng, factor_root(rng, 12), 9), loss="stein")
    for scaled in (number * fit, fit * number, fit / (1 / number)):
        assert_close(scaled.matrix, fit.matrix * number)
        assert_close(scaled.solve(np.ones(12)), fit.solve(np.ones(12)) / number)
        assert_allclose(scaled.noise, fit.noise * number)
        assert_array_equal(scaled.mean, fit.mean)
        assert scaled.notes == fit.notes


def test_only_positive_numbers_multiply(rng):
    fit = sh.estimate(rng.normal(size=(20, 4)))
    for number in (0, -1, np.nan, np.inf, np.float64(-1)):
        with pytest.raises(ValueError, match="positive"):
            number * fit
    for other in (1j, "2", fit):
        with pytest.raises(TypeError, match="one number"):
            fit * other
    with pytest.raises(ValueError, match="out of range"):
        fit * 1e300 * 1e300


def test_arrays_still_take_it_as_a_matrix(rng):
    fit, A = sh.estimate(draw(rng, factor_root(rng, 4), 99)), rng.normal(size=(4, 4))
    for combine in (operator.matmul, operator.mul, operator.sub, operator.add, operator.truediv):
        assert_array_equal(combine(A, fit), combine(A, fit.matrix))
        assert_array_equal(combine(fit, A), combine(fit.matrix, A))
    assert_array_equal(np.abs(fit), np.abs(fit.matrix))


@pytest.mark.parametrize("columns", [[7], [9, 0, 4], list(range(29, 2, -1))])
@pytest.mark.parametrize("method", ["loo", "spiked", "qis", "linear"])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_a_selection_is_the_block_of_the_matrix(columns, method, complex_rows, rng):
    X = draw(rng, factor_root(rng, 30), 2, 12, complex_rows=complex_rows) * rng.uniform(1, 3, 30)
    fit = sh.estimate(X, method=method)
    part, block = fit.select(columns), fit.matrix[:, columns][..., columns]
    assert_close(part.matrix, block)
    assert_close(part.precision, np.linalg.inv(block))
    assert_close(part.logdet, np.linalg.slogdet(block)[1])
    assert_array_equal(part.mean, fit.mean[:, columns])
    assert part.notes == fit.notes


def test_a_selection_is_singular_only_if_its_block_is(rng):
    X = rng.normal(size=(6, 20))
    fit, S = sh.estimate(X, method="sample"), np.cov(X.T)
    assert_close(fit.select(slice(4)).precision, np.linalg.inv(S[:4, :4]))
    assert_close(fit.select(slice(6)).matrix, S[:6, :6])
    assert fit.select(slice(6)).logdet == fit.select(slice(15)).logdet == -np.inf


def test_selects_by_label_position_or_mask(rng):
    X = pd.DataFrame(rng.normal(size=(20, 4)), columns=list("abcd"))
    fit, wanted = sh.estimate(X), ["b", "d"]
    mask = pd.Series([True, False, True, False], list("dcba"))
    for columns in (wanted, pd.Index(wanted), [1, -1], slice(1, None, 2), mask):
        pd.testing.assert_frame_equal(fit.select(columns).matrix, fit.matrix.loc[wanted, wanted])
    assert list(sh.estimate(pl.from_pandas(X)).select(wanted).matrix.columns) == wanted
    assert list(sh.estimate(X.set_axis([3, 2, 1, 0], axis=1)).select([0]).labels) == [0]
    nested = X.set_axis(pd.MultiIndex.from_product([["x", "y"], [1, 2]]), axis=1)
    assert list(sh.estimate(nested).select("y").labels) == [("y", 1), ("y", 2)]
    for columns, error, message in [
        (["a", "z"], KeyError, "no column 'z'"),
        (["a", "a"], ValueError, "'a' twice"),
        ([], ValueError, "no column"),
        ([4], IndexError, "no column 4"),
        ([True], ValueError, "one value a column"),
    ]:
        with pytest.raises(error, match=message):
            fit.select(columns)
    with pytest.raises(TypeError, match="no labels"):
        sh.estimate(X.to_numpy()).select(["a"])


def test_every_public_member_is_documented():
    members = {name: m for name, m in inspect.getmembers(sh.Covariance) if name[0] != "_" and m}
    assert "components" in members and all(member.__doc__ for member in members.values())


@pytest.mark.parametrize("spike", [30, 900, 1e7])
def test_distances_keep_their_digits_beside_huge_spikes(spike, rng):
    direction = np.linalg.qr(rng.normal(size=(20, 1))).Q[:, 0]
    fit = sh.shrink(np.eye(20) + spike**2 * np.outer(direction, direction), 10**6, noise=1.0)
    variance, (vector,) = fit.components(1)
    # Just below MOST_CONDITION the quicker sum is taken, which has nine digits.
    deviations = np.linspace(1, 2, 20)
    distances = fit.mahalanobis(np.outer(deviations, vector * variance**0.5))
    assert_allclose(distances, deviations**2, rtol=1e-8 if spike == 900 else 1e-11)


def test_dates_follow_the_items_of_a_batch(rng, tmp_path):
    days = np.busday_offset("2020-03-12", range(4)).astype("datetime64[us]")
    fit = dataclasses.replace(sh.estimate(rng.normal(size=(2, 4, 20, 3))), dates=days)
    fit.save(tmp_path / "fit")
    for same in (fit * 1, sh.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        for day in ("2020-03-16", days[2], days[2].item().date()):
            assert_array_equal(same.at(day).matrix, fit.matrix[:, 2])
    assert_array_equal(fit[1, ::-1].at("2020-03-16").matrix, fit.matrix[1, 2])
    assert_array_equal(fit.select([0])[:, 1:].dates, days[1:])
    assert fit[0, 0].dates is None and fit[:, [[0, 1], [2, 3]]].dates is None
    with pytest.raises(KeyError, match="2020-03-14"):
        fit.at("2020-03-14")
    with pytest.raises(TypeError, match="dated"):
        fit[0, 0].at("2020-03-12")
