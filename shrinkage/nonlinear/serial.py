"""Detect autocorrelated rows, and rotate them into nearly independent ones.

The rotation is a cosine transform along time. It leaves the scatter matrix as it is.
"""

from itertools import pairwise

import numpy as np

from shrinkage.kernels.columns import lag_products
from shrinkage.kernels.jit import Array
from shrinkage.weights import Weights

SHORTEST_STRETCH = 8
DRIFT = 10.0


def beyond_chance(correlation: Array, rows: float, p: int) -> Array:
    return np.abs(correlation) >= max(0.1, (2 + 1.5 / p) / rows**0.5)


def detect(standardised: Array, live: Array, rows: float, centred: bool) -> Array:
    """Whether the lag-one correlation, averaged over the `live` unit columns, is more than chance."""
    products = np.empty(len(standardised))
    lag_products(standardised, products)
    return beyond_chance(products / live + centred / rows, rows, standardised.shape[1])


def _cuts(weights: Array, start: int, stop: int) -> list[int]:
    """Split into stretches of like weight: a transform of unlike rows has correlated terms."""
    middle = (start + stop) // 2
    if middle - start >= SHORTEST_STRETCH and weights[start:stop].sum() > 1e-3 * len(weights):
        early, late = weights[start:middle].mean(), weights[middle:stop].mean()
        if max(early, late) > 2 * min(early, late):
            return _cuts(weights, start, middle) + _cuts(weights, middle, stop)
    return [stop]


def decorrelate(
    columns: Array, live: Array, weights: Weights, centred: bool
) -> tuple[Array, Array]:
    """Rotate `live` unit columns, perhaps in place. Also return how many times each new row counts."""
    from scipy.fft import dct  # Slow to import, and most data never need it.

    rows = columns.shape[-1]
    cuts = [0, rows] if weights.equal else [0, *_cuts(weights.values, 0, rows)]

    def rotate(series: Array) -> Array:
        parts = [dct(series[..., a:b], norm="ortho", overwrite_x=True) for a, b in pairwise(cuts)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    columns, shares = rotate(columns), np.ones((len(columns), rows))
    if centred:
        # Centring emptied one combination of the rows. Make it a row, which is then not left out.
        lost = 0
        if not weights.equal:
            axis = rotate(np.sqrt(weights.values / rows))
            lost = cuts[int(np.argmax(axis[cuts[:-1]]))]
            axis[lost] += 1
            columns -= (columns @ axis / axis[lost])[..., None] * axis
        # The lowest frequency stands in for it, and for the drift that is too slow to show. That is
        # nothing if the memory is short; for a random walk it is four times the variance seen.
        slowest = columns[..., lost + 1]
        shares[:, lost] = 0
        shares[:, lost + 1] = 2 + DRIFT * (np.vecdot(slowest, slowest).real / live) ** 2
    return columns, shares
