"""The leading eigenpairs of an estimate, whose factors give only those of the scaled columns."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.dense import require_room
from shrinkage._linalg.form import Form
from shrinkage._linalg.lanczos import eigenpairs_above

DIRECT = 200  # features, up to which a full decomposition is quicker than iterating
DIRECT_SHARE = 0.1  # of the features, past which so many components are too
TOLERANCE = 1e-10  # of a residual, beside its eigenvalue
MOST_STEPS = 3000
# Added to eigenvalues of about 1, it gives those of zero a relative error too.
SHIFT = 1e-4  # test_many_components_of_zero_variance_converge


def _of_item(form: Form, k: int) -> tuple[Array, Array, float]:
    order = np.argsort(-form.values, kind="stable")[:k]
    values = form.values[order]
    if form.is_plain and not np.ptp(form.scales) and np.count_nonzero(values > form.floor) == k:
        return values * form.scales[0] ** 2, form.vectors[order], 0.0
    unit = form.diagonal().max()
    form = form._replace(scales=form.scales / np.sqrt(unit))

    def times(vector: Array) -> Array:
        return form.times(vector[None])[0] + SHIFT * vector

    def level(values: Array, final: int) -> float:
        """Just below the k-th eigenvalue. Once there are k, one that ties with it is not needed."""
        return values[:k][-1] * (1 + TOLERANCE if final >= k else 1 - TOLERANCE)

    capacity = 2 * k + 40
    no_rows = form.vectors[:0]
    values, vectors, error = eigenpairs_above(
        times, no_rows, level, TOLERANCE, capacity, MOST_STEPS
    )
    return np.maximum(values[:k] - SHIFT, 0) * unit, vectors[:k], error


def _directly(form: Form, k: int) -> tuple[Array, Array]:
    """From a root with its large columns first, so that those in small units stay precise."""
    p = form.p
    require_room((*form.scales.shape, p), form.vectors.itemsize)
    order = np.argsort(-form.diagonal())[..., None, :]
    root = np.take_along_axis(form.root(np.eye(p)), order, -1)
    _, singular_values, rows = np.linalg.svd(root)
    return singular_values[..., :k] ** 2, np.take_along_axis(rows[..., :k, :], order.argsort(), -1)


def leading_components(form: Form, k: int) -> tuple[Array, Array, float]:
    """Eigenvalues (..., k), eigenvectors (..., k, p), and a bound on the relative error.

    The largest entry of each eigenvector is real and positive.
    """
    *batch, p = form.scales.shape
    largest_error = 0.0
    if p <= max(DIRECT, k / DIRECT_SHARE):
        values, vectors = _directly(form, k)
    else:
        values = np.empty((*batch, k))
        vectors = np.empty((*batch, k, p), form.vectors.dtype)
        for place in np.ndindex(*batch):
            values[place], vectors[place], error = _of_item(form.item(place), k)
            largest_error = max(largest_error, error)
    sizes = np.abs(vectors)
    # Of entries that tie, the first decides, whatever the rounding.
    first = (sizes >= (1 - 1e-7) * sizes.max(-1, keepdims=True)).argmax(-1, keepdims=True)
    pivots = np.take_along_axis(vectors, first, -1)
    moduli = np.abs(pivots)
    vectors = vectors * (moduli / pivots)
    np.put_along_axis(vectors, first, moduli, -1)
    return values, vectors, largest_error
