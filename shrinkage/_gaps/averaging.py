"""Average estimates without leaving the factored form."""

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.refactoring import eigenpairs
from shrinkage._linalg.scatter import diagonal_of

EPSILON = np.finfo(float).eps
ROUNDING = 1e-12  # A column with a smaller share of the largest variance is constant.


def blended(old: Factors, new: Factors, share: float) -> Factors:
    """Return ``(1 - share) * old + share * new``, for a flat batch, with the other fields of `new`.

    The sum has up to twice as many vectors as `new`. The variance of the weakest goes to
    the floor or, where there is none, back to its columns. With full rank nothing is approximated.
    Estimates with different links have no such sum, and there the `new` one stands.
    """
    links = [0 if fit.slopes is None else fit.slopes for fit in (old, new)]
    shares = np.where(np.any(links[0] != links[1], -1, keepdims=True), 1, share)
    parts = ((1 - shares, old, old.floor[:, None]), (shares, new, new.floor[:, None]))
    floor = sum(weight * own for weight, _, own in parts)
    # These scales make the sum of the two diagonal parts a multiple of the identity.
    scales = np.hypot(
        *(
            np.sqrt(weight * (own + TINY) / (floor + TINY)) * fit.scales
            for weight, fit, own in parts
        )
    )
    stacked = np.hstack([fit.vectors * (fit.scales / scales)[:, None] for fit in (old, new)])
    excess = np.hstack([weight * (fit.values - own) for weight, fit, own in parts])
    basis, triangle = np.linalg.qr(stacked.mT)
    found, rotation = eigenpairs((triangle * excess[:, None]) @ triangle.conj().mT)

    k = max(old.values.shape[1], new.values.shape[1])
    p = scales.shape[1]
    rank = np.maximum((new.values != new.floor[:, None]).sum(1), new.rank).clip(0, k)[:, None]
    # A strong pair has a direction far below the floor, which matters as much as one far above.
    strengths = np.abs(found) / np.sqrt(np.abs(found + floor) + TINY)
    kept = np.argsort(-strengths, kind="stable").argsort() < rank
    has_floor = floor > 0
    raised = floor + has_floor * np.vecdot(found, ~kept)[:, None] / np.maximum(p - rank, 1)
    least = has_floor * EPSILON * (found.max(1, initial=0, keepdims=True) + floor)
    raised = np.maximum(raised, least)
    values = np.where(kept, np.maximum(found + floor, least), raised)
    chosen = np.argsort(~kept, kind="stable")[:, :k]
    chosen = _picked(chosen, np.argsort(-_picked(values, chosen), kind="stable"))
    values = _picked(values, chosen)
    vectors = _picked(rotation, chosen[..., None]) @ basis.mT
    if not has_floor.all():
        wanted = diagonal_of(stacked, excess, new.floor)
        left = diagonal_of(vectors, values, new.floor)
        lossy = ~has_floor & (left > ROUNDING * left.max(1, keepdims=True))
        scales *= np.sqrt(np.divide(wanted, left, np.ones_like(left), where=lossy))
    return new._replace(
        vectors=vectors,
        values=values,
        floor=np.where(rank == p, values[:, -1:] if k else 0, raised)[:, 0],
        scales=scales,
        mean=old.mean + shares * (new.mean - old.mean),
    )


def _picked(array: Array, places: Array) -> Array:
    return np.take_along_axis(array, places, 1)
