"""How far each eigenvalue lies above the top eigenvalue of white noise, and how rare that is."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.

from shrinkage._kernels.jit import Array

# The mean, variance and skewness of the Tracy–Widom distributions, for real data (β = 1) and for
# complex data (β = 2). A gamma distribution with those moments is very close (Chiani, 2014).
MEAN = {1: -1.2065335746, 2: -1.7710868074}
VARIANCE = {1: 1.6077810346, 2: 0.8131947928}
SKEWNESS = {1: 0.2934645241, 2: 0.2240842036}
SHAPE = {beta: 4 / skewness**2 for beta, skewness in SKEWNESS.items()}  # of that gamma


def p_value(score: Array, beta: int) -> Array:
    """The chance that noise passes a `score`, which is in standard deviations from its mean."""
    shape = SHAPE[beta]
    return scipy.special.gammaincc(shape, np.maximum(shape + score * np.sqrt(shape), 0))


@lru_cache(maxsize=16)
def critical_score(level: float, beta: int) -> float:
    """The inverse of `p_value`."""
    shape = SHAPE[beta]
    return (scipy.special.gammainccinv(shape, level) - shape) / np.sqrt(shape)


def _moments(n: Any, p: Any, count: int, beta: int, as_share: bool) -> tuple[Array, Array]:
    """The mean and standard deviation of the top eigenvalue of the scatter of unit noise.

    Entry r is for the (n − r) × (p − r) block that r spikes leave; NaN if that is too small.
    """
    spikes = np.arange(count)
    rows = n - spikes
    columns = p - spikes
    rows = np.where(np.minimum(rows, columns) >= 1 + as_share, rows, np.nan)
    # The centring and scaling are Johnstone's (2001), with Ma's (2012) halves for real data.
    half = 0.5 if beta == 1 else 0.0
    root_rows = np.sqrt(rows - half)
    root_columns = np.sqrt(np.maximum(columns, 1) - half)
    roots = root_rows + root_columns
    scale = roots * np.cbrt(1 / root_rows + 1 / root_columns)
    mean = roots**2 + MEAN[beta] * scale
    variance = VARIANCE[beta] * scale**2
    if not as_share:
        return mean, np.sqrt(variance)
    # The share U of the trace T is independent of T, so E[(UT)²] = E[U²]·E[T²]. T is a chi-squared
    # variable over β, with a mean of one for each cell.
    cells = rows * columns
    share = mean / cells
    return share, np.sqrt((variance + mean**2) / (cells * (cells + 2 / beta)) - share**2)


_shared_moments = lru_cache(maxsize=64)(_moments)


def top_of_noise(n: Array, p: Array, count: int, beta: int, as_share: bool) -> tuple[Array, Array]:
    """`_moments` for `n` and `p` of shape (items or 1, 1)."""
    if n.size == p.size == 1:  # They would take a third of a small call.
        return _shared_moments(n.item(), p.item(), count, beta, as_share)
    return _moments(n, p, count, beta, as_share)
