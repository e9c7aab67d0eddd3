"""How much larger or smaller than usual each row is, under a fitted Student t law."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from shrinkage._kernels.jit import Array

# Degrees of freedom. Below the first the kurtosis is infinite; the last is as good as Gaussian.
HEAVIEST, LIGHTEST = 4.0, 1e6


class Tails(NamedTuple):
    """The law of each item's rows. Counts of values and squared distances are in real parts."""

    freedom: Array  # (items, 1)
    usual: Array  # (items, 1): the squared distance by value of a typical row

    def sizes(self, distances: Array, counts: Array) -> Array:
        """What to divide each row's variance by, to make it a typical one."""
        return (distances / self.usual + self.freedom) / (counts + self.freedom)

    def variances(self, distances: Array, counts: Array) -> Array:
        """The factor on the variance of each row's other values."""
        return (distances + self.usual * self.freedom) / (counts + self.freedom - 2)


def fit_tails(distances: Array, counts: Array, weights: Array) -> Tails:
    """Take what the log distances, (items, rows), vary beyond chance to be real. NaN is unknown."""
    halves = np.arange(1, counts.max() + 1) / 2
    offsets, chance = (
        (digamma(halves) - np.log(halves))[counts - 1],
        polygamma(1, halves)[counts - 1],
    )
    weights = weights * ~np.isnan(distances)
    logs = np.log(np.fmax(distances / counts, 1e-6)) - offsets
    middle = np.average(logs, 1, weights, keepdims=True)
    real = np.average((logs - middle) ** 2 - chance, 1, weights, keepdims=True)
    return Tails(2 / np.clip(real, 2 / LIGHTEST, 2 / HEAVIEST), np.exp(middle))
