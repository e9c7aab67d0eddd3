"""Average estimates without leaving the factored form."""

import numpy as np

from shrinkage._kernels.jit import TINY
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.refactoring import low_rank_eigenpairs, with_spectrum
from shrinkage._linalg.scatter import diagonal_of
from shrinkage._linalg.selection import within_items

ROUNDING = 1e-12  # A column with a smaller share of the largest variance is constant.


def blended(old: Factors, new: Factors, share: float) -> Factors:
    """Return ``(1 - share) * old + share * new``, for a flat batch, with the other fields of `new`.

    The sum has up to twice as many vectors as `new`. The variance of the weakest goes to
    the floor or, where there is none, back to its columns. With full rank nothing is approximated.
    Estimates with different links have no such sum, and there the `new` one stands.
    """
    old_links, new_links = (0 if fit.slopes is None else fit.slopes for fit in (old, new))
    shares = np.where(np.any(old_links != new_links, -1, keepdims=True), 1, share)
    parts = [
        (weight, fit, fit.floor[:, None]) for weight, fit in ((1 - shares, old), (shares, new))
    ]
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
    found, rotation, basis = low_rank_eigenpairs(stacked.mT, excess)

    _, k, p = max(old.vectors.shape, new.vectors.shape)
    has_floor = floor > 0
    # Two fits may differ in their scales. A large direction of either must not be spread over the
    # floor; test_gaps_in_a_table_of_copied_columns
    large = np.sum(found > floor, 1, where=has_floor)
    rank = np.max([np.sum(new.floor != new.values.T, 0), new.rank, large], 0).clip(0, k)[:, None]
    # A strong pair has a direction far below the floor, which matters as much as one far above.
    values = found + floor
    standing = np.argsort(-(found**2) / (np.abs(values) + TINY), kind="stable").argsort()
    dropped = standing >= rank
    floor = floor + found.sum(1, keepdims=True, where=dropped & has_floor) / np.maximum(p - rank, 1)
    values = np.where(dropped, floor, values)
    chosen = within_items(np.lexsort((-values, standing >= k))[:, :k])
    vectors = rotation[chosen] @ basis
    values = values[chosen]
    wanted = diagonal_of(stacked, excess, new.floor)
    left = diagonal_of(vectors, values, new.floor)
    lossy = ~has_floor & (left > ROUNDING * left.max(1, keepdims=True))
    scales *= np.sqrt(np.divide(wanted, left, np.ones_like(left), where=lossy))
    mean = old.mean + shares * (new.mean - old.mean)
    return with_spectrum(new._replace(scales=scales, mean=mean), values, vectors, floor[:, 0])
