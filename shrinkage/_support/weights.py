"""Which rows of each item count, in what order, and for how much."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._support.inputs import ItemError, positive_number, whole_number
from shrinkage._tables.arrays import as_real

# Beside the largest weight: a hundred half-lives. A row with less counts for no degree of freedom.
NEGLIGIBLE = 1e-30  # test_a_row_of_negligible_weight_is_left_out


class Segments(NamedTuple):
    """An order of the rows, cut into groups of replicates or into epochs."""

    order: Array | None  # None for the order given
    bounds: Array  # where each segment starts in that order, and where the last ends


class Weights(NamedTuple):
    """The rows that count come first. A first axis of length 1 serves every item."""

    values: Array  # (items, rows): averaging 1 over the rows that count, then zero
    bounds: Array  # (items, segments + 1), among the rows that count
    effective: Array  # (items,): the effective sample size (Σw)²/Σw² of Kish (1965)
    rows: Array  # (items,): how many count
    positions: Array | None  # (items, rows): each row's place in the data; None if the same
    ones: bool  # whether all the `values` are 1

    def segment_sums(self, values: Array) -> Array:
        """For each row of `values`, (items, ..., rows), the sum over its segment."""
        if self.bounds.shape[1] == 2:
            return values.sum(-1, keepdims=True)
        rows = np.moveaxis(values, -1, 1)
        items, length = rows.shape[:2]
        total = items * length  # The items go end to end.
        starts = (self.bounds[:, :-1] + np.arange(0, total, length)[:, None]).ravel()
        lengths = np.diff(starts, append=total)
        has_rows = lengths > 0
        sums = np.add.reduceat(rows.reshape(total, -1), starts[has_rows])
        return np.moveaxis(sums.repeat(lengths[has_rows], 0).reshape(rows.shape), 1, -1)

    @property
    def segment_shares(self) -> Array:
        """Each row's share of the weight of its segment."""
        return self.values / (self.segment_sums(self.values) + TINY)

    @property
    def segment_places(self) -> Array:
        """Each row's place in its segment."""
        items, rows = self.values.shape
        firsts = self.bounds[:, :-1]
        starts = np.zeros((items, rows + 1), int)  # A last segment may be empty.
        np.put_along_axis(starts, firsts, firsts, 1)
        return np.arange(rows) - np.maximum.accumulate(starts[:, :-1], 1)

    def take(self, items: Array) -> Weights:
        if len(self.values) == 1:
            return self
        positions = self.positions
        positions = positions if positions is None or len(positions) == 1 else positions[items]
        parts = self.values[items], self.bounds[items], self.effective[items], self.rows[items]
        return Weights(*parts, positions, self.ones)


@lru_cache(maxsize=4)
def equal_weights(rows: int) -> Weights:
    count = np.array([rows])
    return Weights(np.ones((1, rows)), np.array([[0, rows]]), 1.0 * count, count, None, True)


def weigh(raw: Array, segments: Segments | None = None) -> Weights:
    """Normalise weights of shape (items or 1, rows), and put the rows that count first."""
    order, cuts = segments or (None, [0, -1])
    positions = None
    if order is not None:
        raw = raw[:, order]
        positions = order[None]
    largest = raw.max(-1, keepdims=True)
    if not largest.all():
        raise ItemError(
            "too few rows: none is complete and has a positive weight", int(largest.argmin())
        )
    values = raw / largest
    used = values > NEGLIGIBLE
    bounds = np.cumulative_sum(used, axis=1, include_initial=True).take(cuts, axis=1)
    count = np.count_nonzero(used, -1)
    if count.min() < raw.shape[1]:
        first = np.argsort(~used, kind="stable")[:, : count.max()]
        counts = np.take_along_axis(used, first, -1)
        first = np.where(counts, first, first[:, :1])  # A sound row fills the spare places.
        values = np.take_along_axis(values, first, -1) * counts
        positions = first if order is None else order[first]
    total = values.sum(-1)
    effective = (total**2 / np.vecdot(values, values)).round(9)
    values = np.ascontiguousarray(values * (count / total)[:, None])
    return Weights(values, bounds, effective, count, positions, bool((values == 1).all()))


def weights_of(raw: Array | None, rows: int, segments: Segments | None = None) -> Weights:
    """As `weigh`, where no `raw` weights mean equal ones."""
    if raw is None and segments is None:
        return equal_weights(rows)
    return weigh(np.ones((1, rows)) if raw is None else raw, segments)


def incomplete_rows(X: Array) -> Array:
    return np.isnan(X) @ np.ones(X.shape[-1], bool)


def shaped_weights(weights: Any, shape: tuple[int, ...]) -> Array:
    """Match weights to data whose batch and row axes have this `shape`. Shared ones stay 1-D."""
    raw = as_real(weights, "weights")
    one_item = shape[-1:]
    if raw.shape[-1:] == one_item and raw.ndim > 1:
        with suppress(ValueError):
            raw = np.broadcast_to(raw, shape)
    if raw.shape not in (one_item, shape):
        raise ValueError(
            f"weights must have one value a row, shape {one_item} or {shape}; got {raw.shape}"
        )
    return raw


def checked_weights(weights: Any, shape: tuple[int, ...]) -> Array:
    """As `shaped_weights`, and each item must have some weight."""
    raw = shaped_weights(weights, shape)
    if not (np.isfinite(raw) & (raw >= 0)).all():
        raise ValueError("weights must be finite and not negative")
    if not raw.any(-1).all():
        raise ValueError("weights must not all be zero")
    return raw


def exponential_weights(rows: int, half_life: float) -> Array:
    """Weights that are 1 for the last row and halve every `half_life` rows before it.

    Parameters
    ----------
    rows : int
    half_life : float

    Returns
    -------
    ndarray, shape (rows,)

    Examples
    --------
    >>> exponential_weights(3, half_life=1)
    array([0.25, 0.5 , 1.  ])
    """
    age = np.arange(whole_number(rows, "rows", 1))[::-1]
    return 0.5 ** (age / positive_number(half_life, "half_life"))
