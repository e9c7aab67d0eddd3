from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage as sh
from tests import naive

REFERENCE = np.genfromtxt(
    Path(__file__).parents[1] / "data/eta_star.csv",
    None,
    delimiter=",",
    names=True,
    encoding="utf-8",
)
every_loss = pytest.mark.parametrize("loss", sh.LOSSES)


def test_maps_match_the_textbook_formulas():
    # Exact square roots put the edge on a float; elsewhere its rounding limits the accuracy.
    gamma = np.array([[2.0**-20], [0.25], [1.0], [9.0], [2.0**20]])
    lam = (1 + np.sqrt(gamma)) ** 2 * [0.5, 1, 1 + 1e-14, 1 + 1e-8, 2, 1e16, 1e155, 1e293]
    for function, expected in zip(
        (sh.ell, sh.cosine, sh.sine), np.vectorize(naive.spike_maps)(lam, gamma), strict=True
    ):
        assert_allclose(function(lam, gamma), expected, rtol=1e-15)
    assert_allclose(sh.sample_eigenvalue(sh.ell(lam, gamma), gamma)[:, 1:], lam[:, 1:], rtol=1e-15)


@every_loss
def test_reference_values(loss):
    rows = REFERENCE[REFERENCE["loss"] == loss]
    lam, gamma, eta = rows["lam"], rows["gamma"], rows["eta"]
    t = lam / (1 + np.sqrt(gamma)) ** 2 - 1
    tolerance = 1e-13 + (1e-15 * t ** (-5 / 6) if loss == "F5" else 1e-14 * t**-0.5)
    assert len(rows) > 50
    assert (np.abs(sh.eta_star(lam, gamma, loss) / eta - 1) <= tolerance).all()
    assert_allclose(sh.eta_star(lam, gamma, loss, via="table"), eta, rtol=1e-4)
    assert_allclose(sh.eta_star(lam, gamma, loss, via="golden"), eta, rtol=1e-7)
    assert_allclose(
        sh.asymptotic_loss(eta, sh.ell(lam, gamma), gamma, loss), rows["min_loss"], rtol=1e-10
    )


@every_loss
def test_all_routes_agree_inside_and_outside_the_tables(loss, rng):
    gamma = 10 ** rng.uniform(-7, 3, 3000)
    lam = sh.bulk_edges(gamma)[1] * (
        1 + 10 ** np.r_[rng.uniform(-14, 14, 2700), rng.uniform(14, 300, 300)]
    )
    eta = sh.eta_star(lam, gamma, loss)
    assert ((eta >= 1) & (eta <= sh.ell(lam, gamma) * (1 + 1e-15))).all()
    assert_allclose(sh.eta_star(lam, gamma, loss, via="table"), eta, rtol=1e-4)
    assert_allclose(sh.eta_star(lam, gamma, loss, via="golden"), eta, rtol=1e-6)


@every_loss
def test_the_minimiser_ends_at_the_exact_shrinker(loss, rng):
    # The losses are flattest just past the edge of very wide data.
    gamma = 10 ** rng.uniform(0, 4.2, 500)
    lam = sh.bulk_edges(gamma)[1] * (1 + 10 ** rng.uniform(-15.5, -10, 500))
    assert_allclose(
        sh.eta_star(lam, gamma, loss, via="golden"), sh.eta_star(lam, gamma, loss), rtol=5e-7
    )


@pytest.mark.parametrize("loss", ["F1", "F5", "N5", "F7"])
@pytest.mark.parametrize("gamma", [0.003, 0.7, 300.0])
def test_scalars_long_arrays_and_views_agree(loss, gamma):
    lam = np.linspace(0, 5 * sh.bulk_edges(gamma)[1], 600_001)
    eta = sh.eta_star(lam, gamma, loss)
    picks = [sh.eta_star(float(x), gamma, loss) for x in lam[::7001]]
    assert type(picks[0]) is float
    assert_allclose(eta[::7001], picks, rtol=1e-13)
    assert_allclose(sh.eta_star(lam[::7001], [[gamma], [1.0]], loss)[0], picks, rtol=1e-13)


@every_loss
@pytest.mark.parametrize("via", ["auto", "table", "golden"])
def test_bulk_nan_and_infinity(loss, via):
    eta = sh.eta_star([-np.inf, -1, 0, 2.25, np.nan, np.inf], 0.25, loss, via=via)
    assert_array_equal(eta[:5], [1, 1, 1, 1, np.nan])
    limit = sh.eta_star(1e30, 0.25, loss) if loss in ("F3", "O3", "N3") else np.inf
    assert_allclose(eta[5], limit, rtol=1e-4)


def test_names_and_empty_input():
    assert sh.eta_star(9, 1, "Frobenius") == sh.eta_star(9, 1, "f1") != sh.eta_star(9, 1, "NUCLEAR")
    assert sh.eta_star([], 1).shape == (0,)
    with pytest.raises(ValueError, match=r"unknown loss 'L2'.*F1.*frechet"):
        sh.eta_star(9, 1, "L2")
    with pytest.raises(ValueError, match="via"):
        sh.eta_star(9, 1, via="guess")
    with pytest.raises(TypeError, match="real"):
        sh.eta_star(9j, 1)


@pytest.mark.parametrize("gamma", [0, -1.0, np.nan, np.inf, [1, 0]])
def test_bad_gamma(gamma):
    with pytest.raises(ValueError, match="gamma must be positive"):
        sh.eta_star(9.0, gamma)
