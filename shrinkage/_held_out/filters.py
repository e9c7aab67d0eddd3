"""The matched filter of an estimate, and the distance of rows under it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import refuse_first
from shrinkage._support.labels import is_labelled
from shrinkage._support.new_rows import as_new_rows
from shrinkage.covariance import Covariance

# Up to this spread of the eigenvalues, one product gives distances to nine digits.
MOST_CONDITION = 1e6  # test_distances_keep_their_digits_beside_huge_spikes


class Signatures(NamedTuple):
    columns: Array  # (..., p, k)
    several: bool  # whether the user gave an axis of them
    names: Any


def as_signatures(mu: ArrayLike, covariance: Covariance) -> Signatures:
    *batch, p, _ = covariance.shape
    given = as_new_rows(mu, covariance.labels, p, "mu")
    if given.dtype.kind == "c" and parts_of(covariance) == 1:
        raise TypeError("mu is complex, but X is real")
    several = given.ndim == len(covariance.shape)
    rows = given if several else given[..., None, :]
    try:
        rows = np.broadcast_to(rows, (*batch, *rows.shape[-2:]))
    except ValueError:
        raise ValueError(
            f"mu must have the shape ({p},), {(*batch, p)} for one signature a problem, or "
            f"(..., k, {p}) with as many axes as X for k signatures; got {given.shape}"
        ) from None
    refuse_first(~rows.any(-1).all(-1), "mu is zero, so no filter can respond to it")
    table: Any = mu
    return Signatures(rows.mT, several, table.index if several and is_labelled(mu) else None)


def parts_of(covariance: Covariance) -> int:
    """How many real numbers make a value."""
    return 2 if covariance._fit.mean.dtype.kind == "c" else 1


def matched(covariance: Covariance, signatures: Array) -> tuple[Array, Array]:
    """R⁻¹μ/√(μ′R⁻¹μ), and that root, for signatures as the columns of (..., p, k).

    For complex data both have a factor √2, so that the real part of T has unit variance.
    """
    solved = np.asarray(covariance.solve(signatures))
    root = np.sqrt(np.maximum(np.vecdot(signatures.mT, solved.mT).real, 0))
    refuse_first((root == 0).any(-1), "mu is zero in every direction that the estimate spans")
    gain = np.sqrt(parts_of(covariance))
    return solved * (gain / root[..., None, :]), gain * root


def project(covariance: Covariance, filters: Array, rows: Array) -> Array:
    """Apply filters, the columns of (..., p, k), to rows about the mean."""
    filters = filters.conj()
    return rows @ filters - covariance._fit.mean[..., None, :] @ filters


def squared(values: Array) -> Array:
    return values.real**2 + values.imag**2 if values.dtype.kind == "c" else values**2


def distances(covariance: Covariance, centred: Array) -> Array:
    """The squared Mahalanobis lengths of `centred` rows, (..., rows, p)."""
    fit, inverse = covariance._factors, covariance._inverse
    if fit.band is not None or (fit.values > MOST_CONDITION * fit.floor[..., None]).any():
        white = inverse.root_adjoint(centred)
        return np.vecdot(white, white).real
    scales, rest = inverse.scales[..., None, :], inverse.floor[..., None]
    along = centred @ np.ascontiguousarray((inverse.vectors.conj() * scales).mT)
    flat = along.view(float)  # Each part is squared in place, since fresh memory is slow.
    gains = (inverse.values - rest).repeat(along.itemsize // 8, -1)
    total = np.square(flat, out=flat) @ gains[..., None]
    total += squared(centred) @ (scales.mT**2 * rest[..., None])
    return total[..., 0]
