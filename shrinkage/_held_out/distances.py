"""The distribution of a new row's squared Mahalanobis distance."""

from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.

from shrinkage._kernels.jit import Array

# The tail is Weibull: exponential in a power of the distance. The power is this constant over the
# mean log excess of the tail's rows, which holds the rates of gamma distributions of any shape. At
# 0.1 or 0.5, a rate of 1e-3 is off by twice as much.
CURVATURE = 0.25  # test_rates_hold_in_clutter
# The fitted tail takes over from the ranks at the third largest distance. Further in, a few
# artefacts make it too wide, which halves the rate of a 5% test on real data.
MOST_BEYOND = 2  # test_the_test_holds_its_level
# Degrees of freedom for each row of the tail: under 1, since the row where it starts is noisy too.
TAIL_DOF = 0.8  # test_far_rates_hold_with_few_rows
HUGE = 1e100  # It stands for infinity, and can still be squared.
LOG_HUGE = np.log(HUGE)


class ChiSquare(NamedTuple):
    """For Gaussian rows of a known covariance."""

    p: Array  # in the shape of the batch
    parts: int

    def tail(self, distance: Array) -> Array:
        return scipy.special.chdtrc(self.parts * self.p, self.parts * np.maximum(distance, 0))

    def quantile(self, rate: Array) -> Array:
        return scipy.special.chdtri(self.parts * self.p, rate) / self.parts


def _interpolate(x: Array, known: Array, values: Array) -> Array:
    """As `numpy.interp` in each item of (..., points), where `known` rises within [0, 1]."""
    shifts = 2.0 * np.arange(known.size // known.shape[-1]).reshape(known.shape[:-1])
    x = np.clip(x, known[..., 0], known[..., -1])
    return np.interp(x + shifts, (known + shifts[..., None]).ravel(), values.ravel())


class Distances(NamedTuple):
    """The empirical distribution of held-out distances, with a fitted tail in place of the largest.

    The i-th largest of n is exceeded at the rate i/(n + 1), whatever the distribution. Arguments
    broadcast against the batch.
    """

    levels: Array  # (..., points): descending to 0, in units of `start`, and cut at 1
    rates: Array  # (..., points): rising from `share` to 1
    start: Array  # of the tail
    share: Array  # of the tail
    power: Array
    excess: Array  # the mean of level**power − 1 in the tail
    n: Array  # the degrees of freedom of that mean

    def tail(self, distance: Array) -> Array:
        level = distance / self.start
        beyond = np.expm1(np.minimum(self.power * np.log(np.maximum(level, 1)), LOG_HUGE))
        # An exponential tail whose mean is estimated from n values predicts a Pareto tail.
        far = self.share * (1 + beyond / (self.n * self.excess)) ** -self.n
        near = _interpolate(level, self.levels[..., ::-1], self.rates[..., ::-1])
        return np.where(level >= 1, far, near)

    def quantile(self, rate: Array) -> Array:
        beyond = self.n * np.expm1(np.log(np.maximum(self.share / rate, 1)) / self.n)
        far = np.exp(np.minimum(np.log1p(self.excess * beyond) / self.power, LOG_HUGE))
        near = _interpolate(rate, self.rates, self.levels)
        return self.start * np.where(rate < self.share, far, near)


def fit_distances(descending: Array, weights: Array, n: Array) -> Distances:
    """From sorted distances, (..., rows), their `weights`, and their effective number `n`.

    The weights add up to 1; rows of none come last, at zero. The tail is fitted to the √n largest.
    """
    rows = n[..., None]
    one_row = 1 / rows
    with_new_row = 1 + one_row  # the total weight, once a new row is among them
    # A last point of no weight, at a distance of zero, has the rate 1.
    descending, weights = (np.concatenate([a, 0 * one_row], -1) for a in (descending, weights))
    rates = np.minimum((weights.cumsum(-1) + (one_row - weights) / 2) / with_new_row, 1)
    rates = np.where(weights > 0, rates, 1)
    # Half a row's leeway, so that rounding does not decide.
    in_tail = rates <= (np.sqrt(rows).round() + 0.5) * one_row / with_new_row
    in_tail[..., :-1] &= descending[..., 1:] > 0
    in_tail[..., 0] = True
    count = np.count_nonzero(in_tail, -1, keepdims=True)
    descending = np.maximum(descending, 1 / HUGE)
    logs = np.log(descending / np.take_along_axis(descending, count, -1)) * in_tail
    mass = np.vecdot(weights, in_tail)
    power = CURVATURE / np.maximum(np.vecdot(weights, logs) / mass, 1e-6)
    excess = np.vecdot(weights, np.expm1(np.minimum(power[..., None] * logs, LOG_HUGE))) / mass
    excess = np.maximum(excess, CURVATURE)  # It is less only if the tail's rows are all equal.
    last = np.minimum(MOST_BEYOND, count)
    start, share, log_start = (np.take_along_axis(a, last, -1) for a in (descending, rates, logs))
    return Distances(
        np.minimum(descending / start, 1),
        np.maximum(rates, share),
        start[..., 0],
        share[..., 0],
        power,
        excess * np.exp(-power * log_start[..., 0]),
        np.maximum(TAIL_DOF * mass * n, 1),
    )
