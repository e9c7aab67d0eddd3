"""Take the rounding error out of matrices that were given in single precision."""

import numpy as np

from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import Scatter, gram
from shrinkage._linalg.spectrum import decompose, lies_above
from shrinkage._support.inputs import EPS


def without_rounding(sample: Sample) -> Sample:
    """Semidefinite to double precision, so that columns can be regressed on each other."""
    if sample.source is not None or sample.rounding == EPS:
        return sample
    scatter = sample.scatter
    _, p = sample.mean.shape
    # Each correlation is off by about the rounding. That moves an eigenvalue by at most p times as
    # much, and usually by about √p times (Wigner, 1958).
    if not lies_above(scatter.standardised, 2 * p * sample.rounding):
        spectrum, vectors = decompose(sample, scatter.lengths)
        values = np.maximum(spectrum.values, p**0.5 / 2 * sample.rounding) * spectrum.in_span
        variances = scatter.diagonal[..., None] * values[:, None]
        scatter = Scatter.of_matrix(gram(vectors.mT * np.sqrt(variances)))
    return sample._replace(scatter=scatter, rounding=EPS)
