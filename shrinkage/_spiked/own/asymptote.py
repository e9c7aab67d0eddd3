"""Continue a shrinker to spikes so large that rounding hides the minimum of its loss.

There η* is ℓᵏ times a polynomial in 1/√ℓ, which is fitted to spikes that still show the minimum.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial.polynomial import polyval, polyvander

from shrinkage._kernels.jit import Array

Shrinker = Callable[[Array, Array], Array]  # of flat arrays of ℓ and γ

_SHARES = np.geomspace(1 / 200, 1, 16)[:, None]  # the spikes fitted, over the largest of them
_POWERS = polyvander((200 * _SHARES[:, 0]) ** -0.5, 5)


def _sampled(shrinker: Shrinker, gamma: Array, top: Array) -> Array:
    spikes, gamma = np.broadcast_arrays(_SHARES * top, gamma)
    return shrinker(spikes.ravel(), gamma.ravel()).reshape(spikes.shape)


def extrapolate(shrinker: Shrinker, spikes: Array, gamma: Array, top: Array) -> Array:
    """η* of `spikes`, from the shrinker at spikes up to `top`, which depends on γ alone.

    NaN where the shrinker leaves 1 among those spikes, and so is far from its asymptote.
    """
    _, distinct, item = np.unique(gamma, return_index=True, return_inverse=True)
    eta = _sampled(shrinker, gamma[distinct], top[distinct])
    largest = eta[-1]
    # The exponent k comes from differences of η*, which a constant term does not disturb.
    first, second = np.abs(np.diff(eta[[-7, -4, -1]], axis=0)) + 1e-4 * largest
    exponent = np.maximum(np.log(second / first) / np.log(_SHARES[3] / _SHARES[0]), 0)
    half = np.round(2 * exponent) / 2  # k is mostly a multiple of ½; an error would grow with ℓ
    exponent = np.where(np.abs(exponent - half) < 0.05, half, exponent)
    series = np.linalg.pinv(_POWERS) @ (eta / _SHARES**exponent)
    share = spikes / top
    series[:, (eta[0] == 1) & (np.abs(largest - 1) > 1e-6)] = np.nan
    with np.errstate(over="ignore"):
        return share ** exponent[item] * polyval(share**-0.5 / 200**0.5, series[:, item], False)


def shift(shrinker: Shrinker, gamma: Array) -> Array:
    """The limit of η* − λ: finite only if η* − ℓ can be fitted without ℓ or √ℓ."""
    top = 1e4 * (1 + gamma)  # Larger spikes would hide the constant term in their rounding.
    excess = _sampled(shrinker, gamma, top) / (_SHARES * top) - 1
    powers = _POWERS[:, 2:]
    series = np.linalg.pinv(powers) @ excess
    misfit = np.abs(powers @ series - excess).max(0)
    finite = series[0] * top / 200 - gamma  # λ − ℓ tends to γ.
    return np.where(misfit < 1e-5, finite, np.copysign(np.inf, excess[-1]))
