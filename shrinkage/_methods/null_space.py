"""The variance in the directions that the data do not span."""

import numpy as np

from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._methods.linear import intensity, purity_of


def empty_null_space(shrunk: Shrunk, spectrum: Spectrum) -> Shrunk:
    values = shrunk.padded(spectrum.values.shape[1])
    floor = shrunk.floor * (spectrum.rank == spectrum.p)
    return shrunk._replace(values=values * spectrum.in_span, floor=floor)


def fill_null_space(shrunk: Shrunk, spectrum: Spectrum) -> Shrunk:
    """Raise a null space that the rule has left at zero to what linear shrinkage would give it.

    The data cannot tell whether new rows will stay out of it, or whether these rows only depend on
    each other. That much is safe in both cases. It comes out of the other directions, and fades as
    rows grow plentiful.
    """
    rank = spectrum.rank
    p = spectrum.p
    if not np.count_nonzero(rank < p):
        return shrunk
    values = shrunk.values
    floor = shrunk.floor
    spanned = spectrum.in_span
    purity, trace = purity_of(spectrum)
    least = np.where(spanned, values, np.inf).min(-1)
    added = np.maximum(np.minimum(intensity(purity, p, spectrum.n) * trace / p, least) - floor, 0)
    added *= floor == 0
    kept = trace / (trace + added * (p - rank))
    floor = (floor + added) * kept
    values = np.where(spanned, values * kept[:, None], floor[:, None])
    return shrunk._replace(values=values, floor=floor)
