import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage as sh
from shrinkage._linalg import components
from shrinkage._linalg.form import Form
from tests.naive import draw, factor_root


def assert_leading(fit, k):
    values, vectors = fit.components(k)
    R = fit.matrix
    assert_allclose(values, np.linalg.eigvalsh(R)[..., : -k - 1 : -1], rtol=1e-9)
    assert_allclose(vectors @ R.mT / values[..., None], vectors, atol=1e-8)
    assert_allclose(vectors @ vectors.conj().mT - np.eye(k), 0, atol=1e-10)
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(-1, keepdims=True), -1)
    assert (largest.real > 0).all() and not largest.imag.any()


@pytest.mark.parametrize("p", [12, 260])
@pytest.mark.parametrize("options", [{}, {"scale": False}, {"loss": "F1"}, {"method": "qis"}])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_components_are_the_matrix_s_own(p, options, complex_rows, rng):
    X = draw(rng, factor_root(rng, p), 2, 30, complex_rows=complex_rows) * rng.uniform(1, 3, p)
    assert_leading(sh.estimate(X, **options), 8)


@pytest.mark.parametrize("spread", [0, 0.2])
@pytest.mark.parametrize("unit", [1e-120, 1, 1e120])
def test_ties_and_components_beyond_the_rank(spread, unit, rng):
    X = rng.normal(size=(8, 300)) * np.exp(spread * rng.normal(size=300)) * unit
    assert_leading(sh.estimate(X), 12)


@pytest.mark.parametrize("phase", [1, 1j])
def test_every_copy_of_a_repeated_eigenvalue_is_found(phase, rng):
    scales = rng.uniform(1, 1.5, 300)
    rows = np.linalg.qr(rng.normal(size=(300, 300)) + phase * rng.normal(size=(300, 300))).Q
    spectrum = np.r_[9, 9, 9, 5, 5, 5, 5, np.linspace(4.9, 1, 293)]
    matrix = (rows.T * spectrum) @ rows.conj() / np.outer(scales, scales)
    values, vectors = np.linalg.eigh(matrix)
    form = Form(vectors.T.copy(), values, np.array(0.0), scales, None)
    assert_allclose(components.leading_components(form, 6)[0], spectrum[:6], rtol=1e-9)


def test_a_singular_estimate_ends_in_zeros(rng):
    X = rng.normal(size=(5, 300))
    values, vectors = sh.estimate(X, method="sample").components(7)
    assert_allclose(values, np.linalg.eigvalsh(np.cov(X.T))[:-8:-1], atol=1e-10)
    assert_allclose(vectors @ vectors.T, np.eye(7), atol=1e-10)


def test_many_components_of_zero_variance_converge(rng):
    fit = sh.estimate(rng.normal(size=(6, 12, 300)), method="sample")
    assert components.leading_components(fit._form, 29)[2] <= components.TOLERANCE


def test_columns_in_small_units_keep_their_components(rng):
    fit = sh.estimate(draw(rng, factor_root(rng, 8), 50) * np.tile([1e-13, 1e-5], 4))
    assert_allclose(np.log(fit.components(8)[0]).sum(), fit.logdet, rtol=1e-9)


def test_wide_data_need_a_few_times_their_own_memory(rng):
    p = 10_000
    X = rng.normal(size=(100, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(100, p))
    fit = sh.estimate(X * rng.uniform(1, 3, p))
    tracemalloc.start()
    values, vectors = fit.components(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes
    assert_allclose(fit.dot(vectors.T) / values, vectors.T, atol=1e-7)


def test_an_unfinished_search_says_so(rng, monkeypatch):
    monkeypatch.setattr(components, "MOST_STEPS", 10)
    with pytest.warns(sh.ShrinkageWarning, match="too close"):
        sh.estimate(rng.normal(size=(20, 300)) * rng.uniform(1, 3, 300)).components(3)


def test_labels_and_bad_counts(rng):
    fit = sh.estimate(pd.DataFrame(rng.normal(size=(20, 3)), columns=list("abc")))
    assert list(fit.components(2)[1].columns) == list("abc")
    assert list(fit.partial_correlation.index) == list("abc")
    for k, error in [(0, ValueError), (4, ValueError), (1.5, TypeError)]:
        with pytest.raises(error, match="k must"):
            fit.components(k)
