"""Bring a changed estimate back to the form of `Factors`."""

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.dense import require_room
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.form import Form, geometric_mean
from shrinkage._linalg.rank import EIGH_ERROR
from shrinkage._linalg.scatter import gram
from shrinkage._linalg.spectrum import eigh
from shrinkage._support.inputs import EPS


def eigenpairs(matrices: Array) -> tuple[Array, Array]:
    """Descending eigenvalues, and eigenvectors as rows, for any batch axes."""
    size = matrices.shape[-1]
    if not matrices.size:
        return np.empty(matrices.shape[:-1]), matrices
    values, vectors = eigh(np.ascontiguousarray(matrices).reshape(-1, size, size))
    return values.reshape(matrices.shape[:-1]), vectors.reshape(matrices.shape)


def with_spectrum(fit: Factors, values: Array, vectors: Array, floor: Array) -> Factors:
    """Put in new eigenpairs. What was singular has exact zeros, and so no floor if any is left."""
    top = values[..., :1]
    singular = fit.floor[..., None] == 0
    rank = np.count_nonzero(fit.values, -1, keepdims=True)
    k, p = vectors.shape[-2:]
    is_nonzero = (values > EIGH_ERROR * top) & (np.arange(k) < rank)
    values = np.where(singular, values * is_nonzero, np.maximum(values, EPS * top))
    if k == p:
        floor = np.where(floor > 0, floor, values[..., -1])
    return fit._replace(vectors=vectors, values=values, floor=np.asarray(floor))


def plain(fit: Factors, scales: Array) -> Factors:
    """With these `scales` and no filter, for the caller to put other eigenpairs in."""
    return fit._replace(scales=scales, band=None, parents=None, slopes=None)


def correlation_eigenpairs(matrices: Array, scales: Array) -> tuple[Array, Array]:
    """Of the matrices with their rows and columns over the `scales`, so units lose no precision."""
    return eigenpairs(matrices / scales[..., None] / scales[..., None, :])


def from_dense(fit: Factors, matrices: Array) -> Factors:
    """Give `fit` these matrices."""
    variances = matrices.diagonal(0, -2, -1).real
    scales = np.sqrt(np.where(variances > 0, variances, variances.max(-1, keepdims=True)))
    values, vectors = correlation_eigenpairs(matrices, scales)
    return with_spectrum(plain(fit, scales), values, vectors, 0 * fit.floor)


def low_rank_eigenpairs(columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Of U·diag(weights)·U′, for these `columns` U: values, and vectors as ``rotation @ basis``.

    With U = QR, its eigenvectors are Q times those of the small matrix R·diag(weights)·R′.
    """
    basis, triangle = np.linalg.qr(columns)
    values, rotation = eigenpairs((triangle * weights[..., None, :]) @ triangle.conj().mT)
    return values, rotation, basis.mT


def _from_low_rank(fit: Factors, columns: Array, weights: Array) -> Factors:
    """Give `fit` the eigenpairs of floor·I + U·diag(weights)·U′, for these `columns` U."""
    values, rotation, basis = low_rank_eigenpairs(columns, weights)
    return with_spectrum(fit, values + fit.floor[..., None], rotation @ basis, fit.floor)


def without_band(fit: Factors) -> Factors:
    return fit if fit.band is None else from_dense(fit, Form.of(fit).dense())


def transformed_back(forest: Forest, fit: Factors, scales: Array) -> Factors:
    """The estimate of the columns themselves, from the `fit` of their residuals.

    It differs from its floor only along the fit's vectors, the parents, and their descendants.
    Where those span all the directions, it is decomposed anew in the `scales`.
    """
    _, k, p = fit.vectors.shape
    floor = fit.floor[:, None]
    is_parent = np.zeros(forest.slopes.shape, bool)
    item, child = np.nonzero(forest.slopes)
    is_parent[item, forest.parents[item, child]] = True
    count = is_parent.sum(-1).max()
    if k + 2 * count >= p:
        root = Form.of(fit)._replace(forest=forest).root(np.eye(p)).mT / scales[..., None]
        values, vectors = eigenpairs(gram(root))
        return with_spectrum(fit._replace(scales=scales), values, vectors, 0 * fit.floor)
    chosen = np.argsort(~is_parent, kind="stable")[:, None, :count]
    units = np.arange(p)[:, None] == chosen
    scales = fit.scales[..., None]
    moved = forest.times(np.concatenate([fit.vectors.mT, units], 2) * scales, inverse=True) / scales
    # A⁻¹ leaves all unit vectors as they are but the parents', E: A⁻¹A′⁻¹ = I + A⁻¹EE′A′⁻¹ − EE′.
    weights = np.hstack([fit.values - floor, floor * np.repeat([1, -1], count)])
    return _from_low_rank(fit, np.concatenate([moved, units], 2), weights)


def without_links(fit: Factors) -> Factors:
    """Put the links of a flat batch into its vectors."""
    forest = Form.of(fit).forest
    bare = plain(fit, fit.scales)
    if not forest or not (items := np.flatnonzero(forest.slopes.any(-1))).size:
        return bare
    back = transformed_back(forest.take(items), bare.take((items,)), fit.scales[items])
    return gather([bare, back], [(slice(None),), (items,)], fit.n.shape)


def multiplied(fit: Factors, number: float) -> Factors:
    """The estimate times a positive number."""
    with np.errstate(over="ignore"):
        values = fit.values * number
        floor = np.asarray(fit.floor * number)
    if not np.isfinite(values.sum() + floor.sum()) or ((floor == 0) & (fit.floor > 0)).any():
        raise ValueError(f"multiplying by {number:g} takes the variances out of range")
    if "noise" in fit.findings:
        fit = fit.noting(noise=np.asarray(fit.findings["noise"] * number))
    return fit._replace(values=values, floor=floor)


def with_lower_bound(fit: Factors, share: Array) -> Factors:
    """Raise the eigenvalues, in the scaled columns, to at least this `share` of their mean."""
    k, p = fit.vectors.shape[-2:]
    least = share * (fit.values.sum(-1) + (p - k) * fit.floor) / p
    values = np.maximum(fit.values, least[..., None])
    floor = np.maximum(fit.floor, least)
    return fit._replace(values=values, floor=np.asarray(floor))


def marginal(fit: Factors, columns: Array) -> Factors:
    """The estimate of the columns at these positions, which all differ."""
    k, p = fit.vectors.shape[-2:]
    count = len(columns)
    rank = np.asarray(np.minimum(fit.rank, count))
    part = fit._replace(scales=fit.scales[..., columns], mean=fit.mean[..., columns], rank=rank)
    if "faults" in fit.findings:
        part = part.noting(faults=fit.findings["faults"][..., columns])
    form = Form.of(fit)
    if form.is_plain:
        return _from_low_rank(part, fit.vectors[..., columns].mT, form.excess)
    shape = (*fit.floor.shape, count, count)
    require_room(shape, fit.vectors.itemsize)
    matrices = np.empty(shape, fit.vectors.dtype)
    step = max(k, 32)
    for start in range(0, count, step):  # so that the units take no more room than the vectors
        run = slice(start, start + step)
        units = 1.0 * (columns[run, None] == np.arange(p))
        matrices[..., run] = form.times(units)[..., columns].mT
    return from_dense(part, matrices)


def coloured(white: Factors, target: Form) -> Factors:
    """L·white·L′ for a flat batch, where L is the root of the `target`."""
    k, p = target.vectors.shape[-2:]
    inner = Form.of(white)
    if k == p:
        return from_dense(white, gram(target.root(inner.root(np.eye(p))).mT))
    target = target.repeated(len(white.n))
    parents, slopes = target.forest or (None, None)
    scales = white.scales * target.scales
    fit = white._replace(scales=scales, band=target.band, parents=parents, slopes=slopes)
    if not k:
        return fit._replace(scales=fit.scales * np.sqrt(target.floor)[:, None])
    # In the units of both sets of scales, the product is a multiple of I outside this span.
    core = Form(target.vectors, target.values, target.floor, np.ones(p))
    scales = white.scales[:, None]
    unit = geometric_mean(scales)
    span = [target.vectors * (unit / scales), target.vectors * (scales / unit), white.vectors]
    basis = np.linalg.qr(np.concatenate(span, 1).mT).Q.mT
    half = inner.root_adjoint(core.root(basis / scales))
    values, rotation = eigenpairs(gram(half.conj()))
    # Unequal scales add k directions near the floor. Kept, they would double the vectors with each
    # use of an estimate as the next one's target.
    floor = white.floor * target.floor
    level = floor[:, None]
    strength = np.abs(values - level) / (np.abs(values) + level + TINY)
    kept = np.sort(np.argsort(-strength, kind="stable")[:, : k + white.values.shape[1]])
    vectors = np.take_along_axis(rotation, kept[..., None], 1) @ basis
    return with_spectrum(fit, np.take_along_axis(values, kept, 1), vectors, floor)
