"""The law of a new row's squared distance."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array

# The tail is exponential in a power of the distance: this, over the mean logarithm of the tail's
# rows beside its start. That holds the rates of gamma laws of any shape, and makes the tail the
# heavier the more those rows differ. At 0.1 or 0.5, a rate of 1e-3 is off by twice as much.
CURVATURE = 0.25  # test_rates_hold_in_clutter


def special() -> Any:
    from scipy import special  # Slow to import, and only error rates need it.

    return special


class ChiSquare(NamedTuple):
    """The law for Gaussian rows of a known covariance."""

    p: Array  # in the shape of the batch
    parts: int

    def tail(self, distance: Array) -> Array:
        return special().chdtrc(self.parts * self.p, self.parts * np.maximum(distance, 0))

    def quantile(self, rate: Array) -> Array:
        return special().chdtri(self.parts * self.p, rate) / self.parts


def _interpolate(x: Array, known: Array, values: Array) -> Array:
    """As `numpy.interp` in each item of (..., points), where `known` rises within [0, 1]."""
    shifts = 2.0 * np.arange(known.size // known.shape[-1]).reshape(known.shape[:-1])
    if not shifts.size:
        return x + shifts
    x = np.clip(x, known[..., 0], known[..., -1])
    return np.interp(x + shifts, (known + shifts[..., None]).ravel(), values.ravel())


class Sizes(NamedTuple):
    """The held-out distances' own law, with a fitted tail in place of the largest.

    The i-th largest of n is exceeded at the rate i/(n + 1), whatever the law. Arguments broadcast
    against the batch.
    """

    levels: Array  # (..., points): falling to 0, in units of `start`, and cut at 1
    rates: Array  # (..., points): rising from `share` to 1
    start: Array  # of the tail
    share: Array  # of the tail
    power: Array
    excess: Array  # the mean of level**power − 1 in the tail
    n: Array  # of the independent rows behind that mean

    def tail(self, distance: Array) -> Array:
        level = distance / self.start
        grown = np.expm1(np.minimum(self.power * np.log(np.maximum(level, 1)), 600))
        far = self.share * (1 + grown / (self.n * self.excess)) ** -self.n
        near = _interpolate(level, self.levels[..., ::-1], self.rates[..., ::-1])
        return np.where(level >= 1, far, near)

    def quantile(self, rate: Array) -> Array:
        grown = self.n * np.expm1(np.log(np.maximum(self.share / rate, 1)) / self.n)
        far = np.exp(np.minimum(np.log1p(self.excess * grown) / self.power, 400))
        near = _interpolate(rate, self.rates, self.levels)
        return self.start * np.where(rate < self.share, far, near)


def fit_sizes(falling: Array, weights: Array, n: Array) -> Sizes:
    """From sorted distances, (..., rows), whose `weights` add up to 1 and are worth `n` rows.

    Rows of no weight come last, at a distance of zero. The tail holds the √n largest.
    """
    shape, one = (*falling.shape[:-1], 1), 1 / n[..., None]
    rates = np.minimum((weights.cumsum(-1) + (one - weights) / 2) / (1 + one), 1)
    rates = np.concatenate([np.where(weights > 0, rates, 1), np.ones(shape)], -1)
    # Half a row's leeway, so that rounding does not decide.
    count = np.maximum(
        (rates > (np.sqrt(n).round()[..., None] + 0.5) * one / (1 + one)).argmax(-1), 1
    )
    count = np.clip(np.count_nonzero(falling, -1) - 1, 1, count)
    start, share = (np.take_along_axis(a, count[..., None], -1) for a in (falling, rates))
    start, most = np.maximum(start, 1e-100), count.max(initial=1)
    levels = np.concatenate([falling / start, np.zeros(shape)], -1)
    logs = np.log(np.maximum(levels[..., :most], 1))
    own = weights[..., :most] * (np.arange(most) < count[..., None])
    mass = own.sum(-1)
    power = CURVATURE / np.maximum(np.vecdot(own, logs) / mass, 1e-6)
    excess = np.vecdot(own, np.expm1(np.minimum(power[..., None] * logs, 600))) / mass
    return Sizes(
        np.minimum(levels, 1),
        np.maximum(rates, share),
        start[..., 0],
        share[..., 0],
        power,
        np.maximum(excess, CURVATURE),  # It is less only if the tail's rows are all equal.
        np.maximum(mass * n, 1),
    )
