"""Means of rows with gaps, for those who score such rows under an imputed estimate."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._support.inputs import working_dtype


class Means(NamedTuple):
    """The stretches of rows that have a mean of their own: one, one an epoch, or none."""

    bounds: Array

    def sums(self, values: Array) -> Array:
        """The sums over each stretch of (items, rows, p)."""
        return np.add.reduceat(values, self.bounds[:-1], axis=1, dtype=working_dtype(values))

    def by_row(self, values: Array, weights: Array) -> Array:
        """Each row's mean of (items, rows, p); zero where its stretch has no weight."""
        if self.bounds.size == 1:
            return np.zeros_like(values)
        means = self.sums(values * weights) / self.sums(weights).clip(TINY)
        return means.repeat(np.diff(self.bounds), 1)
