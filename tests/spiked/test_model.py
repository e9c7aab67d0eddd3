from functools import partial

import numpy as np
import pytest

import shrinkage as sh
from benchmarks.peers import rebuilt, sample_covariance
from tests.naive import assert_close, draw, rotated_root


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
