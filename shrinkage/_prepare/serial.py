"""Detect autocorrelated rows, and rotate them into nearly independent ones.

The rotation is a cosine transform along time, or its like for weighted rows.
It leaves the scatter matrix as it is.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import lag_products
from shrinkage._support.weights import Weights

STRETCH = 1024  # weighted rows rotated at once, at a cost of its square
MOST_CAUTION = 0.5


def beyond_chance(correlation: Array, rows: float, p: int) -> Array:
    return np.abs(correlation) >= max(0.1, (2 + 1.5 / p) / rows**0.5)


def _lag_one(standardised: Array, live: Array) -> Array:
    products = np.empty(len(standardised))
    lag_products(standardised, products)
    return products / live


def detect(standardised: Array, live: Array, rows: float, centred: bool) -> Array:
    """Whether the mean lag-one correlation of the `live` unit columns is more than chance."""
    correlation = _lag_one(standardised, live) + centred / rows
    return beyond_chance(correlation, rows, standardised.shape[1])


@lru_cache(maxsize=8)
def _weighted_modes(weights: bytes, memory: float) -> Array:
    """The basis in which weighted AR(1) rows are independent, from the largest variance down."""
    from scipy.linalg import eigh_tridiagonal

    over_root = np.frombuffer(weights) ** -0.5
    diagonal = np.full(len(over_root), 1 + memory**2)
    diagonal[[0, -1]] = 1
    return eigh_tridiagonal(diagonal * over_root**2, -memory * over_root[1:] * over_root[:-1])[1]


def _memory(columns: Array, live: Array, weights: Weights) -> Array:
    """Each item's lag-one correlation, on a coarse grid so that items can share their modes."""
    roots = np.sqrt(weights.values)
    correlation = _lag_one(columns, live) / np.mean(roots[1:] * roots[:-1])
    correlation += (1 + 3 * correlation) / weights.effective  # A short series shows too little.
    gap = 2.0 ** (np.round(2 * np.log2(np.clip(1 - np.abs(correlation), 1 / 32, 1))) / 2)
    return np.copysign(1 - gap, correlation)


def _rotate_weighted(
    columns: Array, weights: Weights, memory: float, centred: bool
) -> tuple[Array, int, int]:
    """Rotate rows of unequal weight, whose cosine transform would have correlated terms.

    Also return the row that centring has emptied and the slowest of the others.
    """
    rows = len(weights.values)
    axis, cuts = (
        np.sqrt(weights.values / rows),
        np.linspace(0, rows, 2 + (rows - 1) // STRETCH).astype(int),
    )
    for start, stop in pairwise(cuts):
        modes = _weighted_modes(weights.values[start:stop].tobytes(), memory)
        columns[..., start:stop], axis[start:stop] = (
            columns[..., start:stop] @ modes,
            axis[start:stop] @ modes,
        )
    lost = np.abs(axis).argmax()
    if centred:
        axis[lost] += np.sign(axis[lost])
        columns -= (columns @ axis / abs(axis[lost]))[..., None] * axis
    start = cuts[cuts <= lost][-1]
    return columns, int(lost), start + (lost == start)


def decorrelate(
    columns: Array, live: Array, weights: Weights, centred: bool
) -> tuple[Array, Array, Array]:
    """Rotate `live` unit columns, perhaps in place.

    Also return how often each new row counts, and the share by which to raise the small variances.
    """
    from scipy.fft import dct  # Slow to import, and most data never need it.

    items = np.arange(len(columns))
    lost, first = np.zeros_like(items), np.full_like(items, columns.shape[-1] > 1)
    if weights.equal:
        columns = dct(columns, norm="ortho", overwrite_x=True)
    else:
        memories = _memory(columns, live, weights)
        for memory in np.unique(memories):
            alike = memories == memory
            columns[alike], lost[alike], first[alike] = _rotate_weighted(
                columns[alike], weights, memory, centred
            )
    shares = np.ones((len(columns), columns.shape[-1]))
    if centred:  # The slowest row stands in for the one that centring emptied.
        shares[items, lost], shares[items, first] = 0, 2
    # A window no longer than its memory shows too little in the quiet directions. The slowest
    # row's part of the variance tells how far that is so.
    slowest = columns[items, :, first]
    return columns, shares, np.minimum(2 * np.vecdot(slowest, slowest).real / live, MOST_CAUTION)
