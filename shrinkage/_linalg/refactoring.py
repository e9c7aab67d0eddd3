"""Bring a changed estimate back to the form of `Factors`."""

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.dense import require_room
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.form import Form
from shrinkage._linalg.spectrum import EIGH_ERROR, eigh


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
    live = (values > EIGH_ERROR * top) & (np.arange(values.shape[-1]) < rank)
    values = np.where(singular, values * live, np.maximum(values, np.finfo(float).eps * top))
    if values.shape[-1] == vectors.shape[-1]:
        floor = np.where(floor > 0, floor, values[..., -1])
    return fit._replace(vectors=vectors, values=values, floor=np.asarray(floor))


def plain(fit: Factors, scales: Array) -> Factors:
    """With these `scales` and no filter, for the caller to put other eigenpairs in."""
    return fit._replace(scales=scales, band=None, parents=None, slopes=None)


def from_dense(fit: Factors, matrices: Array) -> Factors:
    """Give `fit` these matrices. Their correlations are decomposed, so units cost no digits."""
    variances = matrices.diagonal(0, -2, -1).real
    scales = np.sqrt(np.where(variances > 0, variances, variances.max(-1, keepdims=True)))
    values, vectors = eigenpairs(matrices / scales[..., None] / scales[..., None, :])
    return with_spectrum(plain(fit, scales), values, vectors, 0 * fit.floor)


def without_band(fit: Factors) -> Factors:
    return fit if fit.band is None else from_dense(fit, Form.of(fit).dense())


def transformed_back(forest: Forest, fit: Factors, scales: Array) -> Factors:
    """The estimate of the columns themselves, from the `fit` of their residuals.

    It differs from its floor only along the fit's vectors, the parents, and their descendants.
    Where those span all the directions, it is decomposed anew in the `scales`.
    """
    items, k, p = fit.vectors.shape
    floor = fit.floor[:, None]
    is_parent = np.zeros((items, p + 1), bool)
    is_parent[np.arange(items)[:, None], np.where(forest.slopes != 0, forest.parents, p)] = True
    count = is_parent[:, :p].sum(-1).max()
    if k + 2 * count >= p:
        excess = np.sqrt(fit.values) - np.sqrt(floor)
        root = (fit.vectors.mT * excess[:, None]) @ fit.vectors.conj()
        root += np.sqrt(floor)[..., None] * np.eye(p)
        root = forest.times(root * fit.scales[..., None], inverse=True) / scales[..., None]
        values, vectors = eigenpairs(root @ root.conj().mT)
        return with_spectrum(fit._replace(scales=scales), values, vectors, 0 * fit.floor)
    chosen = np.argsort(~is_parent[:, :p], kind="stable")[:, None, :count]
    units = np.arange(p)[:, None] == chosen
    scales = fit.scales[..., None]
    moved = forest.times(np.concatenate([fit.vectors.mT, units], 2) * scales, inverse=True) / scales
    basis, triangle = np.linalg.qr(np.concatenate([moved, units], 2))
    sizes = np.hstack([fit.values - floor, floor * np.repeat([1, -1], count)])
    values, mixes = eigenpairs((triangle * sizes[:, None]) @ triangle.conj().mT)
    return with_spectrum(fit, values + floor, mixes @ basis.mT, fit.floor)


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
    p = fit.scales.shape[-1]
    k = fit.values.shape[-1]
    least = share * (fit.values.sum(-1) + (p - k) * fit.floor) / p
    values = np.maximum(fit.values, least[..., None])
    floor = np.maximum(fit.floor, least)
    return fit._replace(values=values, floor=np.asarray(floor))


def marginal(fit: Factors, columns: Array) -> Factors:
    """The estimate of the columns at these positions, which all differ."""
    p = fit.scales.shape[-1]
    count = len(columns)
    findings = {**fit.findings}
    if "faults" in findings:
        findings["faults"] = findings["faults"][..., columns]
    part = fit._replace(
        scales=fit.scales[..., columns],
        mean=fit.mean[..., columns],
        rank=np.asarray(np.minimum(fit.rank, count)),
        findings=findings,
    )
    if Form.of(fit).is_plain:
        basis, triangle = np.linalg.qr(fit.vectors[..., columns].mT)
        excess = (fit.values - fit.floor[..., None])[..., None, :]
        values, mixes = eigenpairs((triangle * excess) @ triangle.conj().mT)
        return with_spectrum(part, values + fit.floor[..., None], mixes @ basis.mT, fit.floor)
    shape = (*fit.floor.shape, count, count)
    require_room(shape, fit.vectors.itemsize)
    matrices = np.empty(shape, fit.vectors.dtype)
    step = max(fit.values.shape[-1], 32)
    for start in range(0, count, step):  # so that the units take no more room than the vectors
        units = 1.0 * (columns[start : start + step, None] == np.arange(p))
        matrices[..., start : start + step] = Form.of(fit).times(units)[..., columns].mT
    return from_dense(part, matrices)


def coloured(white: Factors, target: Form) -> Factors:
    """L·white·L′ for a flat batch, where L is the root of the `target`."""
    k, p = target.vectors.shape[-2:]
    inner = Form.of(white)
    if k == p:
        root = target.root(inner.root(np.eye(p)))
        return from_dense(white, root.mT @ root.conj())
    band = None if target.band is None else target.band + np.zeros((len(white.n), 1, 1))
    fit = white._replace(scales=white.scales * target.scales, band=band)
    if target.forest:
        parents, slopes = target.forest.take(np.arange(len(fit.n)) % len(target.floor))
        fit = fit._replace(parents=parents, slopes=slopes)
    if not k:
        return fit._replace(scales=fit.scales * np.sqrt(target.floor)[:, None])
    # In the units of both sets of scales, the product is a multiple of I outside this span.
    core = Form(target.vectors, target.values, target.floor, np.ones(p))
    scales = white.scales[:, None]
    unit = np.exp(np.log(scales).mean(-1, keepdims=True))
    span = [target.vectors * (unit / scales), target.vectors * (scales / unit), white.vectors]
    basis = np.linalg.qr(np.concatenate(span, 1).mT).Q.mT
    half = inner.root_adjoint(core.root(basis / scales))
    values, mixes = eigenpairs(half.conj() @ half.mT)
    # Unequal scales add k faint directions. Kept, they would double the vectors with each use of
    # an estimate as the next one's target.
    floor = white.floor * target.floor
    strength = np.abs(values - floor[:, None]) / (np.abs(values) + floor[:, None] + TINY)
    kept = np.sort(np.argsort(-strength, kind="stable")[:, : k + white.values.shape[1]])
    vectors = np.take_along_axis(mixes, kept[..., None], 1) @ basis
    return with_spectrum(fit, np.take_along_axis(values, kept, 1), vectors, floor)
