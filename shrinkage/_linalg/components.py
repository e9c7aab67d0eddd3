"""The leading eigenpairs of an estimate, whose factors give only those of the scaled columns."""

from collections.abc import Callable

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.dense import require_room
from shrinkage._linalg.form import Form

DIRECT = 200  # features, up to which a full decomposition is quicker than iterating
SPARE = 2  # vectors beyond those wanted, so that a tie at the cut does not slow the search
BLOCKS = 5  # that the search space holds
TOLERANCE = 1e-10  # of a residual, beside its eigenvalue
MOST_STEPS = 300


def _orthonormal(rows: Array, basis: Array) -> Array:
    """A basis of what `rows` add to an orthonormal `basis`."""
    rows = rows / np.sqrt(np.vecdot(rows, rows).real)[:, None]
    for _ in range(2):  # The second pass removes the rounding errors that the first magnified.
        rows -= (rows.conj() @ basis.T).conj() @ basis
        sizes, mixes = np.linalg.eigh(rows.conj() @ rows.T)
        rows = (mixes[:, sizes > 1e-12] / np.sqrt(sizes[sizes > 1e-12])).T @ rows
    return rows


def _search(times: Callable[[Array], Array], start: Array, k: int) -> tuple[Array, Array, float]:
    """Block Lanczos, restarted from the Ritz vectors of the last two steps.

    A block finds tied eigenvalues, which pooling makes common and single vectors miss. The last
    result bounds the relative error of the eigenvalues.
    """
    block, p = start.shape
    basis, images = np.empty((2, BLOCKS * block, p), start.dtype)
    small = np.zeros((len(basis), len(basis)), start.dtype)
    size, new, before = 0, start, small[:0, :0]
    for _ in range(MOST_STEPS):
        new = _orthonormal(new, basis[:size])
        added, size = slice(size, size + len(new)), size + len(new)
        basis[added], images[added] = new, times(new)
        small[added, :size] = images[added].conj() @ basis[:size].T
        values, mixes = (part[..., ::-1] for part in np.linalg.eigh(small[:size, :size]))
        leading = np.ascontiguousarray(mixes[:, :block].T)
        vectors = leading @ basis[:size]
        new = leading @ images[:size] - values[:block, None] * vectors
        # Rounding in the largest eigenvalue limits the others.
        errors = np.sqrt(np.vecdot(new, new).real) / (values[:block] + 1e-4 * values[0])
        if errors[:k].max() <= TOLERANCE:
            break
        new = new[errors > TOLERANCE]
        if size + len(new) > len(basis):
            before = np.pad(before, ((0, 0), (0, size - before.shape[1])))
            kept = np.linalg.qr(np.hstack([mixes[:, : 2 * block], before.T])).Q
            count, turned = kept.shape[1], kept.conj().T @ mixes
            basis[:count], images[:count] = kept.T @ basis[:size], kept.T @ images[:size]
            small[:count, :count] = (turned * values) @ turned.conj().T
            size, leading = count, turned[:, :block].T
        before = leading
    return values[:k], vectors[:k], errors[:k].max()


def _of_item(form: Form, k: int) -> tuple[Array, Array, float]:
    vectors, values, floor, scales, band, _ = form
    order = np.argsort(-values, kind="stable")[:k]
    if band is None and not np.ptp(scales) and len(order) == k and values[order[-1]] > floor:
        return values[order] * scales[0] ** 2, vectors[order], 0.0
    unit = form.diagonal().max()  # Squares of residuals must not overflow.
    used = np.flatnonzero(values != floor).max(initial=-1) + 1
    form = Form(vectors[:used], values[:used], floor, scales / np.sqrt(unit), band)
    start = np.random.default_rng(0).standard_normal((k + SPARE, len(scales)))
    found, rows, error = _search(form.times, start.astype(vectors.dtype), k)
    return np.maximum(found, 0) * unit, rows, error


def _directly(form: Form, k: int) -> tuple[Array, Array]:
    """From a root with its large columns first, which keeps the digits of those in small units."""
    p = form.scales.shape[-1]
    require_room((*form.scales.shape, p), form.vectors.itemsize)
    order = np.argsort(-form.diagonal())[..., None, :]
    root = np.take_along_axis(form.root(np.eye(p)), order, -1)
    _, spreads, rows = np.linalg.svd(root)
    return spreads[..., :k] ** 2, np.take_along_axis(rows[..., :k, :], order.argsort(), -1)


def leading_components(form: Form, k: int) -> tuple[Array, Array, float]:
    """Eigenvalues (..., k), eigenvectors (..., k, p), and a bound on the relative error.

    The largest entry of each eigenvector is real and positive.
    """
    *batch, p = form.scales.shape
    worst = 0.0
    if p <= max(DIRECT, 2 * BLOCKS * (k + SPARE)):
        values, vectors = _directly(form, k)
    else:
        values, vectors = np.empty((*batch, k)), np.empty((*batch, k, p), form.vectors.dtype)
        for place in np.ndindex(*batch):
            values[place], vectors[place], error = _of_item(form.item(place), k)
            worst = max(worst, error)
    sizes = np.abs(vectors)
    # Of entries that tie, the first decides, whatever the rounding.
    first = (sizes >= (1 - 1e-7) * sizes.max(-1, keepdims=True)).argmax(-1, keepdims=True)
    pivots = np.take_along_axis(vectors, first, -1)
    vectors = vectors * (np.abs(pivots) / pivots)
    np.put_along_axis(vectors, first, np.abs(pivots), -1)
    return values, vectors, worst
