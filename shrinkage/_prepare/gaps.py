"""Check that rows with gaps can be completed, and bring their columns to one scale."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import ItemError, describe_nonfinite, working_dtype
from shrinkage._tables.labels import listed

FEWEST_FREE = 2  # values of a column beyond those that its means take; one gives no spread
# Times the typical size of a column's larger values. One wild cell must not set its gaps' spread.
WILD = 10.0  # test_a_wild_cell_does_not_spread_through_the_gaps


class Means(NamedTuple):
    """The stretches of rows that have a mean of their own: one, one an epoch, or none."""

    bounds: Array

    def sums(self, values: Array) -> Array:
        """The sums over each stretch of (items, rows, p)."""
        return np.add.reduceat(values, self.bounds[:-1], axis=1, dtype=working_dtype(values))

    def by_row(self, values: Array, weights: Array, otherwise: Any = 0.0) -> Array:
        """Each row's mean of (items, rows, p); `otherwise` where its stretch has no weight."""
        if len(self.bounds) == 1:
            return np.zeros_like(values)
        totals = self.sums(weights)
        means = np.where(
            totals > 0, self.sums(values * weights) / np.where(totals > 0, totals, 1), otherwise
        )
        return means.repeat(np.diff(self.bounds), 1)

    def taken(self, seen: Array) -> Array:
        """How many means the `seen` values of each column go into."""
        return (self.sums(seen) > 0).sum(1)


class Standardised(NamedTuple):
    rows: Array  # of zero mean and unit variance; zero in gaps and in constant columns
    centres: Array  # (items, rows, p)
    spreads: Array  # (items, 1, p)
    excess: Array  # (items, rows, p): the square of what was clipped off a wild cell


def informative_rows(rows: Array, seen: Array) -> Array:
    """The rows that have a value of a column that varies or, if none does, of any column."""
    first = np.take_along_axis(rows, seen.argmax(1, keepdims=True), 1)
    varies = np.any(seen & (rows != first), 1, keepdims=True)
    return np.asarray(np.any(seen & (varies | ~varies.any(2, keepdims=True)), 2))


def require_values(rows: Array, seen: Array, used: Array, means: Means, labels: Any) -> None:
    """Refuse infinite values, and columns with too few that are `seen` in the `used` rows."""
    if (infinite := (np.isinf(rows) & seen).any((1, 2))).any():
        item = int(infinite.argmax())
        raise ItemError(str(describe_nonfinite(np.where(seen[item], rows[item], 0), "X")), item)
    counts, least = seen.sum(1), FEWEST_FREE + means.taken(seen)
    short = (counts < least) & (counts < np.maximum(used.sum(1, keepdims=True), 1))
    if short.any():
        item = int(short.any(1).argmax())
        columns = np.flatnonzero(short[item])
        names = listed(columns if labels is None else [labels[j] for j in columns])
        fewest = FEWEST_FREE + (len(means.bounds) > 1)
        further = ", and one more for each further epoch" * (len(means.bounds) > 2)
        raise ItemError(
            f"too few values in column{'s' * (len(columns) > 1)} {names}: to impute its gaps, a "
            f"column needs {fewest}{further}",
            item,
        )


def _quantile(values: Array, seen: Array, share: float) -> Array:
    """The value with this `share` of the seen ones of its column below it."""
    ordered = np.sort(np.where(seen, values, np.inf), axis=1)
    return np.take_along_axis(ordered, (share * (seen.sum(1, keepdims=True) - 1)).astype(int), 1)


def _medians(rows: Array, seen: Array, means: Means) -> Array:
    """Each cell's median over its stretch or, if that has no values, over its column."""
    medians, overall = np.zeros_like(rows), _quantile(rows, seen, 0.5)
    for start, stop in pairwise(means.bounds):
        own = _quantile(rows[:, start:stop], seen[:, start:stop], 0.5)
        medians[:, start:stop] = np.where(np.isinf(own), overall, own)
    return medians


def standardise(rows: Array, seen: Array, means: Means) -> Standardised:
    rows = np.where(seen, rows, 0).astype(working_dtype(rows), copy=False)
    # About a value of its own, a constant column is exactly zero, and stays constant.
    origin = _medians(rows, seen, means)
    shifted = (rows - origin) * seen
    sizes = np.abs(shifted)
    bound = WILD * _quantile(sizes, sizes > 0, 0.75)
    clipped = shifted * np.divide(bound, sizes, np.ones_like(sizes), where=sizes > bound)
    mean = means.by_row(clipped, seen)
    centred = (clipped - mean) * seen
    peak = np.abs(centred).max(1, keepdims=True)
    varies = peak > 0
    peak[~varies] = 1
    squares = np.abs(centred / peak) ** 2
    spread = peak * np.sqrt(squares.sum(1, keepdims=True) / seen.sum(1, keepdims=True) + ~varies)
    excess = np.minimum(np.abs(shifted - clipped) / spread, 1e100) ** 2
    return Standardised(centred / spread, origin + mean, spread, excess)


def never_together(seen: Array) -> tuple[int, int] | None:
    """Two columns of `seen`, (rows, p), that have no row in common, if there are any."""
    counts = seen.sum(0)
    short = np.flatnonzero((counts > 0) & (counts + counts.min(initial=len(seen)) <= len(seen)))
    present = seen[:, short].astype(np.float32)
    for start in range(0, len(short), 256):  # so that wide data need no p×p matrix
        if (apart := np.argwhere(present[:, start : start + 256].T @ present == 0)).size:
            return int(short[start + apart[0, 0]]), int(short[apart[0, 1]])
    return None
