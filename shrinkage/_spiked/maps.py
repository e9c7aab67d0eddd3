"""Maps between sample and population eigenvalues in the spiked model with unit noise.

All broadcast like ufuncs, give a float for scalars and let NaN eigenvalues through. `gamma` is the
aspect ratio, features over degrees of freedom, and may be any positive number.
"""

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import closed_form
from shrinkage._spiked.elementwise import Values, apply, checked_gamma, checked_spikes, unwrap


def ell(lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Undo the upward bias of sample eigenvalues; 1 up to the bulk edge.

    Examples
    --------
    >>> ell([2.0, 6.25], 1.0)
    array([1., 5.])
    """
    return apply(closed_form, codes.ELL, lam, gamma)


def cosine(lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Cosine of the angle between a sample eigenvector and its spike; 0 in the bulk."""
    return apply(closed_form, codes.COSINE, lam, gamma)


def sine(lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Sine of the angle between a sample eigenvector and its spike; 1 in the bulk."""
    return apply(closed_form, codes.SINE, lam, gamma)


def sample_eigenvalue(ell: ArrayLike, gamma: ArrayLike) -> Values:
    """Where a population spike shows in the sample; the bulk edge if it is too weak to show.

    Examples
    --------
    >>> sample_eigenvalue([1.5, 5.0], 1.0)
    array([4.  , 6.25])
    """
    spikes, ratios = checked_spikes(ell, "ell"), checked_gamma(gamma)
    root = np.sqrt(ratios)
    excess = np.maximum(spikes - 1, root)
    above = spikes + (ratios + ratios / excess)
    return unwrap(np.where(excess == root, (1 + root) ** 2, above))


def bulk_edges(gamma: ArrayLike) -> tuple[Values, Values]:
    """The lower and upper end of the non-zero sample eigenvalues of white noise.

    Examples
    --------
    >>> bulk_edges(0.25)
    (0.25, 2.25)
    """
    ratios = checked_gamma(gamma)
    upper = 1 + np.sqrt(ratios)
    return unwrap(((1 - ratios) / upper) ** 2), unwrap(upper**2)
