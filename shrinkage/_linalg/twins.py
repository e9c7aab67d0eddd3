"""Columns that nearly repeat another, such as a second share class.

One pair is a small part of the whole, so a shrunk fit loosens it a little, and draws from that fit
loosen it more with every round. A regression on the partner alone does not.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.averaging import diagonal
from shrinkage._linalg.factors import Factors

CLOSE = 0.9  # of a column's variance, explained by its partner; test_gaps_do_not_part_twin_columns


class Twins(NamedTuple):
    expected: Array  # (items, rows, p): from the partner's value; NaN where there is none
    spread: Array  # (items, 1, p), about that

    def surer_than(self, model: Factors, items: Array | slice = slice(None)) -> Array:
        """Whether the partner leaves less of a column's variance than the `model` does."""
        least = 1 / model.floor[:, None]
        precisions = diagonal(model.vectors, 1 / model.values - least) + least
        return (self.spread[items] / model.scales[:, None]) ** 2 * precisions[:, None] < 1


def find_twins(rows: Array, seen: Array) -> Twins:
    """Search `rows`, (items, rows, p), which are about standard and hold zeros where not `seen`."""
    items, count, p = rows.shape
    twins = Twins(np.full_like(rows, np.nan), np.zeros((items, 1, p)))
    if p > 2 * count:  # No estimate from so few rows could keep a single pair's relation.
        return twins
    present = seen.astype(float)
    # Entry [j, k] of each is over the rows that have both columns.
    shared = np.maximum(present.mT @ present, 1)
    means = rows.mT @ present / shared
    variances = np.maximum(np.abs(rows.mT) ** 2 @ present / shared - np.abs(means) ** 2, 1e-12)
    cross = rows.mT @ rows.conj() / shared - means * means.mT.conj()
    left = np.maximum(1 - np.abs(cross) ** 2 / (variances * variances.mT), 1e-15)
    # The likelihood ratio must be far beyond what chance gives among all the pairs.
    evidence = -(shared - 3) * np.log(left) * ((left < 1 - CLOSE) & ~np.eye(p, dtype=bool))
    item, column = np.nonzero((evidence.max(2) > 4 * np.log(p) + 30) & ~seen.all(1))
    partner = evidence[item, column].argmax(1)
    pair = item, column, partner
    moves = (
        np.where(seen[item, :, partner], rows[item, :, partner], np.nan) - means.mT[pair][:, None]
    )
    slopes = cross[pair] / variances.mT[pair]
    twins.expected[item, :, column] = means[pair][:, None] + slopes[:, None] * moves
    unbiased = shared[pair] / (shared[pair] - 3)
    twins.spread[item, 0, column] = np.sqrt(left[pair] * variances[pair] * unbiased)
    return twins
