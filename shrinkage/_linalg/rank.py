"""Tell which eigenvalues are more than rounding error."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import sums_of_squares
from shrinkage._support.inputs import EPS, ItemError, leeway
from shrinkage._support.warning import warn

EIGH_ERROR = 1e-14  # of an eigenvalue, beside the largest
SINGLE = 2.0**-23
# The bound on a column's rounding error is loose. Where it nears the column's own spread, as
# under a huge offset, it would hide real directions that merely touch that column.
MOST_ERROR = 0.01  # test_a_column_that_is_constant_but_for_rounding_costs_no_direction
# Eigenvalues just over the cut are judged with those under it, since it may pass through the noise.
NEARBY = 10  # test_the_cut_may_pass_through_the_noise
# Relations among the columns seldom leave a smaller share of the directions. The rest may be noise.
LEAST_RESOLVED = 0.66  # test_noise_that_single_precision_has_lost_is_warned_of


def _count_above(values: Array, errors: Array) -> Array:
    """The place of the last eigenvalue above its error. A negative one shows an error too."""
    real = values > np.maximum(errors, -2 * values[:, -1:])
    real[:, 0] = True
    return values.shape[1] - real[:, ::-1].argmax(-1)


def _are_noise(small: Array) -> Array:
    """Of eigenvalues in units of the cut, with zeros for the large ones.

    Errors scatter about zero, so their sum seldom exceeds twice their norm (Efron, 1969). Those of
    noise add up. The negative ones are about half of the errors, which bounds that norm again.
    """
    negative = np.linalg.norm(np.minimum(small, 0), axis=-1)
    errors = np.minimum(np.linalg.norm(small, axis=-1), 0.5 + 1.5 * negative)
    return small.sum(-1) > 2 * errors


def beyond_rounding(values: Array, n: Array, rounding: float, name: str) -> tuple[Array, Array]:
    """The eigenvalues of a given matrix, and its rank.

    Noise that rounding has blurred is no null space, so it is raised to the error that shows.
    """
    items, count = values.shape
    largest = values[:, :1]
    least = values[:, -1:]
    ratios = least / np.maximum(largest, -least)
    tolerance = max(EIGH_ERROR, 2 * rounding)
    if ratios.min() > tolerance:
        return values, np.full(items, count)
    is_indefinite = ratios < -leeway(rounding)
    if is_indefinite.any():
        item = int(is_indefinite.argmax())
        raise ItemError(
            f"{name} is not positive semidefinite: it has a negative eigenvalue, "
            f"{ratios.item(item):.2g} times the largest in size. If it was made pair by pair from "
            'data with gaps, pass those to estimate(X, missing="impute") instead',
            item,
        )
    cut = tolerance * largest
    # What rounding leaves in the rows themselves, and so in the values of their SVD
    squared = max(EIGH_ERROR, 100 * rounding**2) * largest
    has_noise = _are_noise(np.where(values < NEARBY * cut, values / cut, 0))
    raised = np.maximum(values, -least)
    is_kept = (np.arange(count) < (n * has_noise)[:, None]) & (raised > squared)
    rank = np.maximum(_count_above(values, cut), is_kept.sum(-1))
    resolved = np.minimum(rank, _count_above(values, squared)) / np.minimum(n, count)
    if rounding > EPS and resolved.min() < LEAST_RESOLVED:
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
