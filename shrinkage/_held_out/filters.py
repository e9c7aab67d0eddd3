"""Linear filters of an estimate. Signatures and filters are the columns of (..., p, k)."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import refuse_first
from shrinkage._tables.labels import is_labelled
from shrinkage._tables.new_rows import as_new_rows
from shrinkage.covariance import Covariance

# Of whitened columns of unit length. Below it, rounding leaves the weights under six digits.
LEAST_SINGULAR_VALUE = 1e-10  # test_bad_input in test_gls.py


class Signatures(NamedTuple):
    columns: Array
    several: bool  # whether the user gave an axis of them
    names: Any


def refuse_complex(values: Array, covariance: Covariance, name: str) -> None:
    """Values may be complex only if the estimate is."""
    if values.dtype.kind == "c" and covariance._parts == 1:
        raise TypeError(f"{name} is complex, but X is real")


def checked_rows(values: Any, covariance: Covariance, name: str, finite: bool = True) -> Array:
    """Vectors in the features of the estimate, which are complex only if it is."""
    rows = as_new_rows(values, covariance.labels, covariance._p, name, finite)
    refuse_complex(rows, covariance, name)
    return rows


def as_signatures(mu: Any, covariance: Covariance) -> Signatures:
    *batch, p, _ = covariance.shape
    given = checked_rows(mu, covariance, "mu")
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
    return Signatures(rows.mT, several, mu.index if several and is_labelled(mu) else None)


def as_steering(mu: Any, covariance: Covariance) -> Signatures:
    """As `as_signatures`. By default `mu` is all ones, so that weights add up to 1."""
    return as_signatures(np.ones(covariance._p) if mu is None else mu, covariance)


def numbered(names: Any, results: Array) -> Any:
    """Labels for the last axis of `results`: the `names` of the signatures, or their numbers."""
    return range(results.shape[-1]) if names is None else names


def unit_gain(covariance: Covariance, signatures: Array) -> tuple[Array, Array]:
    """R⁻¹μ/(μ′R⁻¹μ) for each signature on its own, and that denominator."""
    solved = covariance._inverse.times(signatures.mT)
    strengths = np.vecdot(signatures.mT, solved).real
    refuse_first((strengths <= 0).any(-1), "mu is zero in every direction that the estimate spans")
    return (solved / strengths[..., None]).mT, strengths


def matched(covariance: Covariance, signatures: Array) -> tuple[Array, Array]:
    """R⁻¹μ/√(μ′R⁻¹μ), and that root, the deflection.

    For complex data both have a factor √2, so that the real part of T has unit variance.
    """
    filters, strengths = unit_gain(covariance, signatures)
    deflections = np.sqrt(covariance._parts * strengths)
    return filters * deflections[..., None, :], deflections


def least_squares(covariance: Covariance, design: Array) -> Array:
    """R⁻¹A(A′R⁻¹A)⁻¹, from the whitened design, since A′R⁻¹A would square its condition number."""
    white = covariance._inverse.root_adjoint(design.mT)
    lengths = np.linalg.norm(white, axis=-1, keepdims=True)
    left, singular, right = np.linalg.svd(
        white / np.where(lengths, lengths, 1), full_matrices=False
    )
    refuse_first(
        singular[..., -1] < LEAST_SINGULAR_VALUE,
        "design does not have full column rank: a column is zero or a combination of the others, "
        "so the parameters cannot be told apart",
    )
    return covariance._inverse.root(left / singular[..., None, :] @ right / lengths).mT
