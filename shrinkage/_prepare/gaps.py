"""Means of rows with gaps."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import working_dtype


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
