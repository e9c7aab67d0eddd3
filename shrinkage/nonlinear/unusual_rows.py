"""Find the repeated rows and the gross outliers of one item, once a survey has flagged it."""

import numpy as np

from shrinkage.kernels.jit import Array
from shrinkage.kernels.survey import GROSS_RATIO

SAMPLE = 500  # distinct rows that are enough to tell how varied the columns are


def first_copies(X: Array, marks: Array) -> Array:
    """For each row, the first one that is identical to it."""
    _, first, kind = np.unique(marks, return_index=True, return_inverse=True)
    first = first[kind]
    later = np.flatnonzero(first != np.arange(len(X)))
    unlike = later[(X[later] != X[first[later]]).any(-1)]
    first[unlike] = unlike
    return first


def are_copies(X: Array, first: Array) -> bool:
    """Whether repeats are copies of one observation, and not coincidences in discrete data."""
    distinct = np.flatnonzero(first == np.arange(len(X)))
    if len(distinct) == len(X) or len(distinct) < 3:
        return False
    ordered = np.sort(X[distinct[:: -(-len(distinct) // SAMPLE)]], axis=0).T
    starts = np.ones(ordered.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    runs = np.diff(np.flatnonzero(starts), append=starts.size)
    agreement = np.bincount(np.nonzero(starts)[0], runs**2.0) / ordered.shape[1] ** 2
    chance_pairs = np.log(agreement).sum() + 2 * np.log(len(X))
    return bool(chance_pairs < np.log(0.1 * (len(X) - len(distinct))))


def gross_rows(sizes: Array, weights: Array) -> Array:
    """The rows that are far larger than the ordinary ones, and outweigh them all."""
    ordinary = np.sort(sizes)[-1 - len(sizes) // 10]
    return np.flatnonzero(
        (sizes > GROSS_RATIO * ordinary) & (sizes * weights > len(sizes) * ordinary)
    )
