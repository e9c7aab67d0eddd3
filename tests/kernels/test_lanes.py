import numpy as np
from numba import njit
from numpy.testing import assert_allclose

from shrinkage._kernels import lanes


@njit
def log_and_exp(x, logs, exps):
    for i in range(0, x.size, lanes.WIDTH):
        log = lanes.log(lanes.load(x, i, x.size - i))
        lanes.store(logs, i, log, x.size - i)
        lanes.store(exps, i, lanes.exp(log), x.size - i)


def test_log_and_exp_match_numpy_and_write_no_further_than_asked(rng):
    x = np.r_[10 ** rng.uniform(-299, 299, 500), rng.uniform(0.5, 2, 501)]
    logs, exps = np.full((2, x.size + 8), 7.0)
    log_and_exp(x, logs, exps)
    assert_allclose(logs[:-8], np.log(x), rtol=1e-15)
    assert_allclose(exps[:-8], x, rtol=2e-13)
    assert_allclose(exps[500:-8], x[500:], rtol=1e-15)
    assert (logs[-8:] == 7).all()


@njit
def complex_arithmetic(parts, out):
    zero = lanes.splat(0.0) + 0j
    a, b, x = lanes.get(parts, 0, zero), lanes.get(parts, 1, zero), lanes.get(parts, 4)
    lanes.put(out, 0, lanes.where(x > 0.0, a * lanes.conj(b) - x * a, 2.0) + (1j - b) / x)
    stepped = x + 1e-30j
    lanes.put(out, 2, lanes.imag((1.0 + stepped) / (stepped * stepped)) * 1e30)


def test_complex_lanes_match_numpy(rng):
    parts, out = rng.normal(size=(5, lanes.WIDTH)), np.empty((3, lanes.WIDTH))
    complex_arithmetic(parts, out)
    a, b, x = parts[0] + 1j * parts[1], parts[2] + 1j * parts[3], parts[4]
    assert_allclose(out[0] + 1j * out[1], np.where(x > 0, a * b.conj() - x * a, 2) + (1j - b) / x)
    assert_allclose(out[2], -2 / x**3 - 1 / x**2)


@njit
def sum_of_lanes(x):
    return lanes.total(lanes.get(x, 0))


def test_the_total_matches_numpy(rng):
    x = rng.normal(size=lanes.WIDTH)
    assert_allclose(sum_of_lanes(x), x.sum())
