"""Tell which eigenvalues are more than rounding error."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import sums_of_squares
from shrinkage._support.inputs import EPS, ItemError, leeway
from shrinkage._support.warning import warn

EIGH_ERROR = 1e-14  # of an eigenvalue, beside the largest
SINGLE = 2.0**-23
ROUNDINGS = 3  # of the longest row of a given matrix, up to which an eigenvalue may be all error
# The bound on a column's rounding error is loose. Where it nears the column's own spread, as
# under a huge offset, it would hide real directions that merely touch that column.
MOST_ERROR = 0.01  # test_a_column_that_is_constant_but_for_rounding_costs_no_direction
# A null space lies beneath such a drop from one eigenvalue to the next. Noise has none within it.
DROP = 0.25  # test_the_cut_may_pass_through_the_noise, test_a_null_space_just_beneath_the_noise
# Relations among the columns seldom take a larger share of the directions, so they may hold noise.
MOST_LOST = 0.34  # test_noise_that_single_precision_has_lost_is_warned_of


def _count_above(values: Array, errors: Array) -> Array:
    """The place of the last eigenvalue above its error. A negative one shows an error too."""
    real = values > np.maximum(errors, -2 * values[:, -1:])
    real[:, 0] = True
    return values.shape[1] - real[:, ::-1].argmax(-1)


def _are_noise(small: Array) -> Array:
    """Of eigenvalues in units of the cut, with zeros for the large ones.

    Errors scatter about zero, so their sum seldom exceeds twice their norm (Efron, 1969). Those of
    noise add up. The negative ones are about half of the errors, which bounds that norm again. If
    the last is exactly zero they may have been clipped, and then the sum tells nothing.
    """
    whole, negative = np.linalg.norm([small, np.minimum(small, 0)], axis=-1, keepdims=True)
    errors = np.minimum(whole, 0.5 + 1.5 * negative)
    return (small.sum(-1, keepdims=True) > 2 * errors) & (small[:, -1:] != 0)


def beyond_rounding(
    values: Array, diagonal: Array, n: Array, rounding: float, name: str
) -> tuple[Array, Array]:
    """The eigenvalues of a given matrix, and its rank. With no matrix, they are its `diagonal` too.

    Noise that rounding has blurred is no null space, so it is raised to the error that shows.
    """
    items, count = values.shape
    largest = values[:, :1]
    least = values[:, -1:]
    ratios = least / np.maximum(largest, -least)
    tolerance = ROUNDINGS * rounding
    if ratios.min() > max(EIGH_ERROR, tolerance):
        return values, np.full(items, count)
    item: Any
    for item in np.flatnonzero(ratios < -leeway(rounding)):
        raise ItemError(
            f"{name} is not positive semidefinite: it has a negative eigenvalue, "
            f"{ratios.item(item):.2g} times the largest in size. If it was made pair by pair from "
            'data with gaps, pass those to estimate(X, missing="impute") instead',
            item,
        )
    # Errors in proportion to the entries have about twice the norm of the longest row (Bandeira and
    # van Handel, 2016), whose square is at most the largest eigenvalue times the largest variance.
    longest = np.sqrt(diagonal.real.max(-1, keepdims=True) / largest)
    cut = np.maximum(EIGH_ERROR, tolerance * longest) * largest
    # What rounding leaves in the rows themselves, and so in the values of their SVD
    squared = max(EIGH_ERROR, 100 * rounding**2) * largest
    raised = np.maximum(values, -least)
    places = np.arange(count)
    last_drop = _count_above(values, np.maximum(cut, np.roll(raised, -1, -1) / DROP))
    has_noise = _are_noise(values / cut * (places >= last_drop[:, None]))
    may_count = (places < n[:, None]) & (raised > squared)
    is_kept = may_count & has_noise
    rank = np.maximum(_count_above(values, cut), is_kept.sum(-1))
    is_lost = may_count & (values < np.where(has_noise, -2 * least, cut))
    if rounding > EPS and (is_lost.sum(-1) > MOST_LOST * np.minimum(n, count)).any():
        warn(
            f"many eigenvalues of {name} are within the rounding error of its dtype; if there is "
            "noise beneath the strong sources, compute it in double precision"
        )
    return np.where(is_kept, raised, values), rank


def rank_of_data(
    values: Array, vectors: Array, sample: Sample, scales: Array, ordinary: Array | float
) -> Array:
    """An eigenvalue must also exceed what storing the columns has put along its eigenvector."""
    items, count, p = vectors.shape
    if min((values[:, -1] / values[:, 0]).tolist()) > MOST_ERROR**2:
        return np.full(items, count)
    spreads = np.sqrt(sample.scatter.diagonal / sample.divisor[:, None])
    stored = 2 * sample.rounding * np.sqrt(ordinary) * (spreads + np.abs(sample.mean))
    stored = (np.minimum(stored, MOST_ERROR * spreads) / scales) ** 2
    # Whatever made the columns dependent also mixed them, in at least single precision.
    mixing = min(p, 100) * min(sample.rounding, SINGLE) ** 2
    errors = max(EIGH_ERROR, mixing) * ordinary * values[:, :1]
    if (stored.max(-1, keepdims=True) > errors).any():
        errors = np.maximum(errors, sums_of_squares(vectors, stored))
    return _count_above(values, errors)
