"""Find the repeated rows and the gross outliers of one item, once a survey has flagged it."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.prepare.survey import GROSS_RATIO
from shrinkage._linalg.factors import Remarks
from shrinkage._support.weights import Weights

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


def _gross_rows(sizes: Array, weights: Array) -> Array:
    """The rows that are far larger than the ordinary ones, and outweigh them all."""
    ordinary = np.sort(sizes)[-1 - len(sizes) // 10]
    return np.flatnonzero(
        (sizes > GROSS_RATIO * ordinary) & (sizes * weights > len(sizes) * ordinary)
    )


def reweigh(
    X: Array, weights: Weights, marks: Array, sizes: Array | None
) -> tuple[Array, Array | None, Remarks] | None:
    """New weights that merge the copies in `X` or else, given `sizes`, drop its gross outliers.

    Also return how many copies each row stands for, if any were merged. None means no change.
    """
    kept = weights.positions
    first = first_copies(X[kept], marks)
    repeats = int((first != np.arange(len(kept))).sum())
    if are_copies(X[kept], first):
        raw, copies = (np.bincount(kept[first], w, len(X)) for w in (weights.values, None))
        return raw, copies, Remarks(repeats=repeats)
    if sizes is None or 2 * repeats >= len(kept):  # In discrete data a rare event is no outlier.
        return None
    raw, outliers = (
        np.bincount(kept, weights.values, len(X)),
        kept[_gross_rows(sizes, weights.values)],
    )
    raw[outliers] = 0
    return raw, None, Remarks(outliers=tuple(outliers.tolist()))
