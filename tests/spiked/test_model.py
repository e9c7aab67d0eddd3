import pickle
import re
import warnings
from functools import partial

import numpy as np
import pytest

import shrinkage as sh
from tests.naive import assert_close, draw, rebuilt, rotated_root, sample_covariance
from tests.spiked.plain_losses import PLAIN, bures, stein


def spiked_root(rng, p, spikes=(30, 10, 6)):
    return rotated_root(rng, np.r_[spikes, np.ones(p - len(spikes))])


@pytest.mark.parametrize("loss", [name for name in sh.LOSSES if name[0] != "O"])
@pytest.mark.parametrize(("rows", "complex_rows"), [(81, False), (16, False), (16, True)])
def test_unit_noise_gives_the_formula(loss, rows, complex_rows, rng):
    X = draw(rng, spiked_root(rng, 30), 7, rows, complex_rows=complex_rows)
    S = sample_covariance(X)
    expected = rebuilt(S, partial(sh.eta_star, gamma=30 / (rows - 1), loss=loss))
    assert_close(sh.estimate(X, loss=loss, noise=1.0).matrix, expected)
    assert_close(sh.shrink(S, rows - 1, loss=loss, noise=1.0).matrix, expected)


@pytest.mark.parametrize("rows", [100, 201, 800])
@pytest.mark.parametrize("spikes", [(), (30, 10, 6), (1e8,), np.linspace(8, 60, 25)])
@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_noise_is_estimated_in_any_units(rows, spikes, unit, rng):
    fit = sh.estimate(unit * draw(rng, spiked_root(rng, 200, spikes), 4, rows), loss="O1")
    assert abs(fit.noise.mean() / unit**2 - 1) < 0.02
    assert len(spikes) > 3 or np.median(fit.rank) == len(spikes)


@pytest.mark.parametrize("complex_rows", [False, True])
def test_jumping_shrinkers_rarely_see_a_spike_in_noise(complex_rows, rng):
    X = draw(rng, np.eye(30), 2000, 60, complex_rows=complex_rows)
    assert 0.002 < np.mean(sh.estimate(X, loss="O1", noise=1.0).rank > 0) < 0.02


def test_noise_is_found_inside_the_span_of_the_data(rng):
    inside = draw(rng, spiked_root(rng, 20), 400)
    fit = sh.estimate(inside @ np.linalg.qr(rng.normal(size=(30, 20))).Q.T, loss="O1")
    assert fit.rank == 3
    assert abs(fit.noise - 1) < 0.05


def test_given_rank(rng):
    X = draw(rng, spiked_root(rng, 40), 200)
    assert [sh.estimate(X, loss="F1", rank=rank).rank for rank in (0, 2)] == [0, 2]
    assert_close(sh.estimate(X, loss="F1", rank=0).matrix, X.var(0, ddof=1).mean() * np.eye(40))
    with pytest.raises(ValueError, match="rank can be at most 39"):
        sh.estimate(X, loss="F1", rank=40)


@pytest.mark.parametrize("options", [{}, {"noise": 1.0}, {"rank": 2}, {"rank": 0}, {"rank": 60}])
@pytest.mark.parametrize(
    ("rows", "p", "spikes", "complex_rows"),
    [
        (700, 300, (30, 10, 6), False),
        (300, 500, (1e7, 9), False),
        (600, 280, (9,), True),
        (600, 300, (), False),
        (900, 300, np.geomspace(3, 99, 80), False),
    ],
)
def test_large_matrices_match_a_full_decomposition(options, rows, p, spikes, complex_rows, rng):
    X = draw(rng, spiked_root(rng, p, spikes), rows, complex_rows=complex_rows)
    rule = partial(sh.shrink_eigenvalues, n=rows - 1, loss="F1", **options)
    assert_close(
        sh.estimate(X, loss="F1", **options).matrix, rebuilt(sample_covariance(X), rule), 1e-8
    )


@pytest.mark.parametrize("bulk", [np.ones(297), np.linspace(0.3, 1.9, 297)])
def test_large_matrix_with_tied_spikes(bulk, rng):
    root = rotated_root(rng, np.r_[4, 4, 4, bulk])
    assert sh.shrink(root @ root.T, 900, loss="F1", noise=1.0).rank == 3
    with pytest.raises(ValueError, match="positive semidefinite"):
        sh.shrink(root @ root.T - 1.2 * np.outer(root[:, -1], root[:, -1]), 900, loss="F1")


@pytest.mark.parametrize("name", ["F1", "O1", "N7"])
def test_an_own_loss_estimates_as_its_name_does(name, rng):
    X, n = 7 * draw(rng, spiked_root(rng, 12), 300, 40), rng.uniform(20, 60, 300)
    S = sample_covariance(X)
    for fit in partial(sh.estimate, X), partial(sh.shrink, S, n):
        own, named = fit(loss=PLAIN[name]), fit(loss=name)
        assert_close(own.matrix[::10], named.matrix[::10], 1e-6)
        assert (own.rank == named.rank).all()
    values = partial(sh.shrink_eigenvalues, np.linalg.eigvalsh(S), 39)
    assert_close(values(loss=PLAIN[name]), values(loss=name), 1e-6)


def test_an_own_loss_may_shrink_a_spike_below_the_noise(rng):
    X = draw(rng, spiked_root(rng, 40, np.linspace(20, 30, 12)), 400)
    fit = sh.estimate(X, loss=lambda A, B: stein(A / 100, B), rank=12)
    usual = np.linalg.eigvalsh(sh.estimate(X, loss="stein", rank=12).matrix)
    assert fit.rank == 12
    assert_close(np.linalg.eigvalsh(fit.matrix)[:12], usual[-12:] / 100, 1e-6)


@pytest.mark.parametrize(
    ("loss", "name"), [(lambda A, B: bures(A, B), "<lambda>"), (stein, "own stein")]
)
def test_an_estimate_stores_and_prints_the_name_of_an_own_loss(loss, name, rng):
    fit = sh.estimate(draw(rng, spiked_root(rng, 12), 40), loss=loss)
    stored = pickle.loads(pickle.dumps(fit))
    assert fit.loss == stored.loss == name
    assert f"loss={name!r}" in repr(fit) == repr(stored)
    assert_close(stored.matrix, fit.matrix)


def unequal_noise_root(rng, p, spikes=(30, 10, 6)):
    return np.c_[rotated_root(rng, spikes, p), np.diag(np.exp(0.5 * rng.normal(size=p)))]


@pytest.mark.parametrize(
    ("rows", "p", "complex_rows"),
    [(200, 100, False), (60, 150, False), (2000, 15, False), (80, 40, True), (900, 15, True)],
)
@pytest.mark.parametrize("spikes", [(60, 30, 15), (1e6, 1e4, 30)])
def test_scaling_finds_the_spikes_under_unequal_noise(rows, p, complex_rows, spikes, rng):
    root = unequal_noise_root(rng, p, spikes)
    X = draw(rng, root, 8, rows, complex_rows=complex_rows)
    with warnings.catch_warnings(action="error"):
        fit = sh.estimate(X, loss="F1", scale=True)
    assert set(fit.rank) <= {3, 4}
    noise = fit.noise[:, None] * fit.scales**2
    assert np.abs(np.log(noise / root.diagonal(3) ** 2)).mean() < 2 / np.sqrt(rows)
    assert_close(sh.estimate(X[1], loss="F1", scale=True).matrix, fit.matrix[1], 1e-6)
    from_matrix = sh.shrink(sample_covariance(X[1]), rows - 1, loss="F1", scale=True)
    assert_close(from_matrix.matrix, fit.matrix[1], 1e-6)


@pytest.mark.parametrize("rows", [2, 3, 30, 400])
@pytest.mark.parametrize("columns", [[0], [0, 1], [0, 1, 2], [0, 1, 1, 2, 3], [0, 1, 2, 3, 4]])
def test_scaling_survives_few_repeated_and_constant_columns(rows, columns, rng):
    X = np.c_[draw(rng, unequal_noise_root(rng, 4, [50]), rows), np.ones(rows)][:, columns]
    with warnings.catch_warnings(action="ignore", category=sh.ShrinkageWarning):
        matrix = sh.estimate(X, loss="F1", scale=True).matrix
    assert np.linalg.eigvalsh(matrix)[0] > 0
    assert 0.5 < np.trace(matrix) / X.var(0, ddof=1).sum() < 1.5


@pytest.mark.parametrize(("rows", "p"), [(100, 50), (60, 300), (2000, 10), (300, 600)])
def test_unequal_noise_is_warned_of(rows, p, rng):
    X = draw(rng, unequal_noise_root(rng, p), rows)
    with pytest.warns(sh.ShrinkageWarning, match="Marchenko-Pastur.*scale=True.*default"):
        sh.estimate(X, loss="F1")


def test_a_bulk_that_scaling_cannot_mend_is_warned_of(rng):
    X = draw(rng, rotated_root(rng, np.geomspace(1, 100, 60)), 2, 150)
    with pytest.warns(sh.ShrinkageWarning, match="in 2 of 2 items.*spikes; the default"):
        sh.estimate(X, loss="F1", scale=True)


@pytest.mark.parametrize(
    ("items", "rows", "p"),
    [(2000, 6, 4), (50, 500, 4), (2000, 60, 20), (60, 40, 600)],
)
def test_white_noise_is_not_warned_of(items, rows, p, rng):
    spikes = draw(rng, rotated_root(rng, [99, 30, 6], p), items, rows)
    with warnings.catch_warnings(action="error"):
        sh.estimate(spikes + rng.laplace(size=spikes.shape), loss="F1")
        sh.estimate(spikes + rng.normal(size=spikes.shape), loss="F1", half_life=rows)


def test_slightly_uneven_rows_are_not_warned_of(rng):
    X = draw(rng, rotated_root(rng, [900], 3000), 60) + rng.normal(size=(60, 3000))
    with warnings.catch_warnings(action="error"):
        sh.estimate(X * np.linspace(0.92, 1.08, 60)[:, None], loss="F1")


@pytest.mark.parametrize("least", [0.5, 1.2])
def test_a_large_matrix_with_a_wide_bulk_is_decomposed_in_full(least, rng):
    X = rng.normal(size=(300, 600)) * rng.uniform(least, 3, 600)
    with pytest.warns(sh.ShrinkageWarning, match="Marchenko-Pastur"):
        fit = sh.estimate(X, loss="F1")
    with warnings.catch_warnings(action="ignore"):
        values = sh.shrink_eigenvalues(np.linalg.eigvalsh(np.cov(X.T)), 299, loss="F1")
    assert_close(np.linalg.eigvalsh(fit.matrix), values)


def test_mildly_unequal_noise_is_mostly_warned_of(rng):
    X = rng.normal(size=(200, 60, 300)) * np.exp(0.25 * rng.normal(size=(200, 1, 300)))
    with pytest.warns(sh.ShrinkageWarning) as caught:
        sh.estimate(X, loss="F1")
    assert int(re.search(r"in (\d+) of", str(caught[0].message))[1]) > 55


def test_data_without_noise_keep_their_spikes(rng):
    X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50))
    fit = sh.estimate(X, loss="F1")
    assert fit.rank == 3
    assert_close(fit.matrix, np.cov(X.T), 0.02)
    assert np.linalg.cond(fit.matrix) < 1e7


def test_an_empty_null_space_has_its_noise_inside_the_span(rng):
    inside = draw(rng, spiked_root(rng, 20), 400)
    basis = np.linalg.qr(rng.normal(size=(90, 20))).Q
    fit = sh.estimate(inside @ basis.T, loss="F1", null_space="empty")
    assert_close(basis.T @ fit.matrix @ basis, sh.estimate(inside, loss="F1").matrix)


def test_equal_eigenvalues_stay_equal():
    shrunk = sh.shrink_eigenvalues(np.r_[20, 20, 20, np.ones(9)], 50, loss="F1")
    assert shrunk[0] == shrunk[1] == shrunk[2] > shrunk[3]
