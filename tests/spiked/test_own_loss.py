from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar

import shrinkage as sh
from tests import naive
from tests.spiked.plain_losses import PLAIN, bures, fear_of_underestimates, stein, trace
from tests.spiked.test_shrinkers import REFERENCE


def brute_force(loss, lam, gamma):
    ell = naive.spike_maps(lam, gamma)[0]

    def objective(log_eta):
        return loss(*(M[None] for M in naive.pair(np.exp(log_eta), ell, gamma)))[0]

    return np.exp(minimize_scalar(objective, (0, np.log(ell)), tol=1e-12).x)


@pytest.mark.parametrize("name", sh.LOSSES)
def test_a_plain_function_does_what_its_name_does(name):
    loss, rows, gamma = PLAIN[name], REFERENCE[REFERENCE["loss"] == name], [0.1, 1, 2]
    assert_allclose(sh.eta_star(rows["lam"], rows["gamma"], loss), rows["eta"], rtol=1e-5)
    for function, arguments, tolerance in [
        (sh.asymptotic_slope, [gamma], 1e-5),
        (sh.asymptotic_shift, [gamma], 1e-3),
        (sh.optimal_loss, [[9, 4, 1.2], gamma], 1e-5),
        (sh.percent_improvement, [[[1.2], [9], [np.inf]], gamma], 1e-3),
        (sh.asymptotic_loss, [[0.5, 3, np.nan], [[1.2], [9]], gamma], 1e-10),
        (sh.matrix_loss, [np.eye(3) + 1, [np.diag([1, 2, 3]), np.eye(3)]], 1e-10),
    ]:
        assert_allclose(function(*arguments, loss), function(*arguments, name), atol=tolerance)


@pytest.mark.parametrize("name", ["O3", "N1", "F5", "stein"])
@pytest.mark.parametrize("gammas", [1, 100_000])
def test_many_values_take_few_calls(name, gammas, rng):
    gamma = rng.uniform(0.2, 0.8, gammas)
    lam, matrices = sh.bulk_edges(gamma)[1] * (1 + 10 ** rng.uniform(-6, 3, 100_000)), []

    def counted(A, B):
        matrices.append(len(A))
        return PLAIN[name](A, B)

    assert_allclose(sh.eta_star(lam, gamma, counted), sh.eta_star(lam, gamma, name), rtol=1e-5)
    assert sum(matrices) < (30_000 if gammas == 1 else 500_000)  # Without a table, 6 million.


@pytest.mark.parametrize("via", ["auto", "golden"])
@pytest.mark.parametrize(
    "loss", [bures, fear_of_underestimates, lambda A, B: stein(A, 30 * B)], ids=range(3)
)
def test_losses_that_the_paper_lacks(loss, via):
    lam = np.geomspace(3, 1e4, 40)
    expected = [brute_force(loss, one, 0.5) for one in lam[::13]]
    assert_allclose(sh.eta_star(lam, 0.5, loss, via=via)[::13], expected, rtol=1e-6)


@pytest.mark.parametrize("factor", [1e-3, 50])
def test_the_optimum_may_lie_outside_the_usual_range(factor):
    lam = np.geomspace(3, 1e12, 30)
    eta = sh.eta_star(lam, 0.5, lambda A, B: stein(factor * A, B))
    assert_allclose(eta, factor * sh.eta_star(lam, 0.5, "stein"), rtol=1e-5)
    assert sh.asymptotic_shift(0.5, fear_of_underestimates) == np.inf


def test_a_loss_with_a_scale_of_its_own():
    def capped(A, B):
        return (np.log(trace(B) - 1) - np.log(np.minimum(trace(A) - 1, 1e6))) ** 2

    lam = np.array([1e3, 1e5, 1e7, 1e30])
    assert_allclose(sh.eta_star(lam, 1, capped), np.minimum(sh.ell(lam, 1), 1e6), rtol=1e-6)


@pytest.mark.parametrize("name", ["N3", "N6"])
def test_a_shrinker_that_leaves_1_late(name):
    lam, gamma = [1e5, 1e12], [[0.99], [0.999]]
    assert_allclose(sh.eta_star(lam, gamma, PLAIN[name]), sh.eta_star(lam, gamma, name), rtol=1e-5)


def test_special_values_and_shapes():
    eta = sh.eta_star([-np.inf, 0, 2.25, np.nan, np.inf], 0.25, bures)
    assert_array_equal(eta, [1, 1, 1, np.nan, np.inf])
    assert type(sh.eta_star(9, 1, bures)) is float
    assert sh.eta_star([], 1, bures).shape == (0,)
    assert_array_equal(sh.eta_star(np.linspace(4.001, 4.4, 99), 1, PLAIN["N1"]), 1)


def test_a_closure_may_change_and_a_function_may_overwrite_its_arguments():
    state = {"factor": 1}

    def loss(A, B):
        A *= state["factor"]
        return stein(A, B)

    lam, truth = np.linspace(5, 50, 1000), np.eye(2)
    first, state["factor"] = sh.eta_star(lam, 1, loss), 2
    assert_allclose(sh.eta_star(lam, 1, loss), 2 * first, rtol=1e-6)
    assert sh.matrix_loss(truth, 2 * truth, loss) == pytest.approx(0)
    assert_array_equal(truth, np.eye(2))


def test_a_distance_has_the_shrinker_of_its_square_but_no_total():
    def distance(A, B):
        return np.linalg.matrix_norm(A - B)

    assert_allclose(sh.eta_star(9, 1, distance), sh.eta_star(9, 1, "F1"), rtol=1e-6)
    assert_allclose(sh.optimal_loss([9], 1, distance) ** 2, sh.optimal_loss([9], 1, "F1"))
    with pytest.raises(ValueError, match=r"distance neither adds .* square"):
        sh.optimal_loss([9, 4], 1, distance)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda A, B: np.abs(A - B).sum((1, 2)), "not orthogonally invariant"),
        (lambda A, B: trace((A - B) ** 2), "not orthogonally invariant"),
        (lambda A, B: np.linalg.norm(A - B), r"returned shape \(\) for stacks"),
        (lambda A, B: np.trace(A - B), r"returned shape \(2,\)"),
        (lambda A, B: None, "returned None"),
        (lambda A, B: np.where(trace(A) > 99, np.nan, stein(A, B)), "NaN for a truth with eig"),
        (lambda A, B: 1j * stein(A, B), "must be real"),
        (lambda A, B: -stein(A, B), "no minimum"),
        (partial(stein, 1), r"stein was given stacks of shape \(5, 2, 2\)"),
    ],
)
def test_a_faulty_loss_is_explained(loss, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sh.eta_star(500, 1, loss)
