"""Check that what lies below the spikes is white noise."""

from __future__ import annotations

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._spiked.noise import Separation, leading

# A spike within this many times the least that can be seen may be the top of a wide bulk.
WEAK = 2  # test_mildly_unequal_noise_is_mostly_warned_of
# Past so many spikes, at least so many eigenvalues must look like noise. Fewer always do.
FEW = 4  # test_unequal_noise_is_warned_of, test_white_noise_is_not_warned_of
# John's statistic of a white Gaussian bulk has a standard deviation of 2. The margin is for other
# distributions: heavy-tailed cells add their excess kurtosis, and rows of uneven norm a share of p.
MARGIN = 12.0  # test_white_noise_is_not_warned_of
MARGIN_PER_DIMENSION = 0.01  # test_slightly_uneven_rows_are_not_warned_of
# Gaussian rows look like an outlier at most this often, so that large batches raise no alarm.
RARE = 1e-6  # test_gaussian_noise_is_not_warned_of


def _is_clear(lam: Array, gamma: Array) -> Array:
    """Whether ℓ − 1 is over WEAK·√γ."""
    root = np.sqrt(gamma)
    return lam > (1 + WEAK * root) * (1 + root / WEAK)


def has_wide_bulk(found: Separation) -> Array:
    """Which items fail John's (1971) test of sphericity below their clear spikes.

    A bulk that is too wide sheds spikes until what is left of it fits, so the weak spikes are
    tested with it. An item without spikes has come to no harm.
    """
    values, rank, noise, n, p, _ = found
    lam, gamma, _ = found.deflated()
    last_clear = (_is_clear(lam, gamma) * np.arange(1, lam.shape[1] + 1)).max(1, keepdims=True)
    r = np.minimum(last_clear, np.maximum(np.minimum(n, p) - FEW, FEW))
    bulk = values / values[:, :1] * ~leading(r[:, 0], values.shape[1])
    with np.errstate(all="ignore"):
        spread = (bulk**2).sum(1, keepdims=True) / bulk.sum(1, keepdims=True) ** 2
    size = p - r
    excess = (n - r) * (size * spread - 1) - size
    return (excess > MARGIN + MARGIN_PER_DIMENSION * size)[:, 0] & (rank > 0) & (noise > 0)


def has_heavy_tails(found: Separation, squared_scores: Array) -> Array:
    """Which items have a spike that rests on one outlying row, and would be weak without it.

    `squared_scores`, of shape (items, spikes, rows), are those of the rows on each eigenvector.
    """
    lam, gamma, _ = found.deflated()
    with np.errstate(all="ignore"):
        without_row = 1 - squared_scores.max(2) / squared_scores.sum(2)
        is_fragile = (lam > 0) & ~_is_clear(lam * without_row, gamma)
        # A Gaussian row's share is Beta(½, (n − 1)/2), whose tail is under (1 − share)^((n − 1)/2).
        is_outlying = squared_scores.shape[2] * without_row ** ((found.n - 1) / 2) < RARE
    return (is_fragile & is_outlying).any(1) & (found.noise > 0)
