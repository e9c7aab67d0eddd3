"""Take the rounding error out of matrices that were given in single precision."""

import numpy as np

from shrinkage._linalg.rank import ROUNDINGS
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import Scatter, gram
from shrinkage._linalg.spectrum import decompose, lies_above
from shrinkage._support.inputs import EPS


def without_rounding(sample: Sample) -> Sample:
    """Semidefinite to double precision, so that columns can be regressed on each other."""
    if sample.source is not None or sample.rounding == EPS:
        return sample
    scatter = sample.scatter
    # Each correlation is off by about the rounding, and so an eigenvalue by √p times that.
    error = sample.p**0.5 * sample.rounding
    if lies_above(scatter.standardised, ROUNDINGS * error):  # the highest that the cut can be
        return sample
    spectrum, vectors = decompose(sample, scatter.finite_lengths)
    values = np.maximum(spectrum.values, error / 2) * spectrum.in_span
    roots = vectors.mT * np.sqrt(scatter.diagonal.clip(0)[..., None] * values[:, None])
    return sample._replace(scatter=Scatter.of_matrix(gram(roots)))
