"""Split rows into folds for cross-validation."""

import numpy as np

from shrinkage._kernels.jit import Array

GAP = 0.25  # of a fold; test_no_training_row_adjoins_an_autocorrelated_fold


def first_of_groups(numbers: Array) -> Array:
    """For each row, the first one with the same number."""
    _, first, kind = np.unique(numbers, return_index=True, return_inverse=True)
    return first[kind]


def marked(listed: Array, rows: int) -> Array:
    """A mask of the rows whose positions are `listed`, with −1 for padding."""
    mask = np.zeros((*listed.shape[:-1], rows + 1), bool)  # The last place takes the padding.
    np.put_along_axis(mask, listed, True, -1)
    return mask[..., :-1]


def sums_by(numbers: Array, values: Array) -> Array:
    """Add up real `values`, (..., rows), at the rows that their `numbers` name."""
    numbers, values = np.broadcast_arrays(numbers, values)
    starts = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    sums = np.bincount((numbers + starts).ravel(), values.ravel(), values.size)
    return sums.reshape(values.shape)


def split(
    first: Array, weights: Array, order: Array, folds: int, gap: Array
) -> tuple[Array, Array]:
    """Masks of the training rows and of the held-out ones, each of shape (folds, ..., rows).

    The rows are lined up in `order`, and cut into folds of like weight. A row goes with its `first`
    replicate. Where `gap` is true, the rows next to a fold, which are correlated with it, are not
    used for training either.
    """
    first, weights, _ = np.broadcast_arrays(first, weights, gap)
    mass = sums_by(first, weights)[..., order]
    middles = (mass.cumsum(-1) - mass / 2) * (folds / mass.sum(-1, keepdims=True))
    place = np.take_along_axis(
        np.minimum(middles, np.nextafter(folds, 0))[..., order.argsort()], first, -1
    )
    within = place - np.arange(folds).reshape(-1, *[1] * place.ndim)
    margin = GAP * gap
    return (within < -margin) | (within >= 1 + margin), (within >= 0) & (within < 1)
