"""Take rows about the means of their classes, in a way that leaves them independent.

Residuals add up to zero, so each gives the others away. A reflection that empties one row of each
class, its pivot, leaves independent rows with the same scatter. With groups of replicates it
empties the mean of the pivot's group first, so that the groups stay independent too.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import working_dtype

# The reflection adds a part of the pivot to every row, which would hide an outlying one. So a first
# row is passed over if it lies this many times as far from the second as the next few do.
OUTLYING = 10.0  # test_an_outlier_is_named_once_and_can_be_dropped
COMPARED_ROWS = 16


class Pooled(NamedTuple):
    residuals: Array  # (..., rows, p)
    independent: Array  # (..., rows): false for the pivots
    means: Array  # (..., classes, p)
    mean_variances: Array  # (..., classes): 1/n for the mean of n rows of equal weight


def _mean(rows: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean and the total weight, with the axes of the rows."""
    total = weights.sum(-1)[..., None, None]
    return weights[..., None, :] @ rows / total, total


def _reflected(shift: Array, weight: Array) -> Array:
    """What a reflection takes from rows whose mean is `shift` from the pivot, of weight 1."""
    return shift / (1 + weight**-0.5)


def _pivot(rows: Array, weights: Array) -> Array:
    """The position of the first row that counts and is no outlier, as (..., 1)."""
    steps = np.abs(rows[..., :COMPARED_ROWS, :] - rows[..., :2, :][..., -1:, :])
    reach = steps[..., 1:, :].max(-2, initial=0)
    merit = 2 * (weights > 0)
    merit[..., 0] -= ((steps[..., 0, :] > OUTLYING * reach) & (reach > 0)).any(-1)
    return merit.argmax(-1, keepdims=True)


def about_class_means(data: Array, index: Array, groups: Array | None, weights: Array) -> Pooled:
    """`index` and `groups` number each row's class and group.

    The `weights`, (..., rows), make the means. A class that has no weight gets its plain mean.
    """
    residuals = data.astype(working_dtype(data))
    independent = np.ones(data.shape[:-1], bool)
    means = []
    mean_variances = []
    for label in range(index.max() + 1):
        members = np.flatnonzero(index == label)
        rows = residuals.take(members, -2)
        shares = weights.take(members, -1)
        shares = shares + ~shares.any(-1, keepdims=True)
        pivot = _pivot(rows, shares)
        pivot_row = members[pivot]
        shares = shares / np.take_along_axis(shares, pivot, -1)
        # About a row of its own, a feature that is constant in the class is exactly zero.
        origin = np.take_along_axis(rows, pivot[..., None], -2)
        rows -= origin
        shift, total = _mean(rows, shares)
        if groups is None:
            rows -= _reflected(shift, total)
        else:
            in_group = groups[members] == groups[pivot_row]
            group_shift, group_total = _mean(rows, shares * in_group)
            outside = shift + _reflected(group_shift - shift, group_total / total)
            rows -= np.where(in_group[..., None], _reflected(group_shift, group_total), outside)
        residuals[..., members, :] = rows
        np.put_along_axis(independent, pivot_row, False, -1)
        means.append(origin + shift)
        mean_variances.append(np.vecdot(shares, shares) / shares.sum(-1) ** 2)
    if data.dtype.kind in "fc":  # The precision of the data decides what counts as rounding.
        residuals = residuals.astype(np.result_type(data, np.float32), copy=False)
    return Pooled(residuals, independent, np.concatenate(means, -2), np.stack(mean_variances, -1))
