"""The variance in the directions that the data do not span."""

import numpy as np

from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options

MOST_FILL = 0.01  # of the trace, over a null space that is surely the population's own
SELF_FILLING = ("spiked", "linear", "sample")  # Their formulas say what a zero becomes.


def settle_null_space(shrunk: Shrunk, spectrum: Spectrum, options: Options) -> Shrunk:
    """Empty the null space if asked. Otherwise keep its filling from swelling the variances."""
    empty, rank = options.null_space == "empty", spectrum.rank
    # With a rank near n, the rows may be what is dependent, and new ones would not stay inside.
    most = spectrum.p - 1 if empty else min(spectrum.p - 1, spectrum.n / 2)
    if not empty and (options.method in SELF_FILLING or not np.count_nonzero(rank <= most)):
        return shrunk
    values = shrunk.padded(spectrum.values.shape[1])
    spanned = np.arange(values.shape[1]) < rank[:, None]
    fill = MOST_FILL * (not empty) * (values * spanned).sum(-1) / np.maximum(spectrum.p - rank, 1)
    floor = np.where(rank <= most, np.minimum(shrunk.floor, fill), shrunk.floor)
    return Shrunk(np.where(spanned, values, floor[:, None]), floor, shrunk.rank)
