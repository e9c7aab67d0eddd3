"""Observation weights."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import ItemError, as_real, positive_number, whole_number

NEGLIGIBLE = 1e-5  # of the total weight


class Weights(NamedTuple):
    """The rows that count, and for how much."""

    kept: Array | None  # the rows of positive weight; None for all
    values: Array  # of those rows, averaging 1
    effective: float  # the number of equal rows that would be as informative
    overlap: float  # the share of the variance that estimating the mean takes away
    equal: bool

    @property
    def positions(self) -> Array:
        return np.arange(len(self.values)) if self.kept is None else self.kept


@lru_cache(maxsize=4)
def equal_weights(rows: int) -> Weights:
    return Weights(None, np.ones(rows), rows, 1 / rows, True)


def weigh(raw: Array, copies: Array | None = None) -> Weights:
    """Normalise one item's weights. Row i stands for ``copies[i]`` identical rows."""
    kept = np.flatnonzero(raw > 1e-200 * raw.max())
    if not kept.size:
        raise ItemError("too few rows: none is complete and has a positive weight")
    shares = raw[kept] / raw.max()
    shares /= shares.sum()
    # A row with many more copies than most is a frequent event, not one heavy observation.
    single = shares if copies is None else shares / copies[kept] * np.median(copies[kept])
    effective = round(float(single.sum() ** 2 / (single @ single)), 9)
    equal = bool(np.ptp(shares) == 0)
    rows = None if kept.size == raw.size else kept
    return Weights(rows, shares * kept.size, effective, float(shares @ single), equal)


def without_negligible(weights: Weights, rows: int) -> Weights:
    """Give no weight to the lightest of the `rows`, if together they hold next to none."""
    ordered = np.sort(weights.values)
    least = ordered[np.searchsorted(ordered.cumsum(), NEGLIGIBLE * len(ordered))]
    raw = np.zeros(rows)
    raw[weights.positions] = weights.values * (weights.values >= least)
    return weigh(raw)


def checked_weights(weights: Any, shape: tuple[int, ...]) -> Array:
    """Check weights against data whose batch and row axes have this `shape`."""
    raw = as_real(weights, "weights")
    if raw.shape not in (shape[-1:], shape):
        try:
            if raw.shape[-1:] != shape[-1:]:
                raise ValueError
            raw = np.broadcast_to(raw, shape)
        except ValueError:
            raise ValueError(
                f"weights must have one value a row, shape {shape[-1:]} or {shape}; got {raw.shape}"
            ) from None
    if not (np.isfinite(raw) & (raw >= 0)).all():
        raise ValueError("weights must be finite and not negative")
    if not raw.any(-1).all():
        raise ValueError("weights must not all be zero")
    return raw


def exponential_weights(rows: int, half_life: float) -> Array:
    """Weights that are 1 for the last row and halve every `half_life` rows before it.

    Examples
    --------
    >>> exponential_weights(3, half_life=1)
    array([0.25, 0.5 , 1.  ])
    """
    age = np.arange(whole_number(rows, "rows", 1))[::-1]
    return 0.5 ** (age / positive_number(half_life, "half_life"))
