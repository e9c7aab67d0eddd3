"""Project the rows on the eigenvectors, as far as leaving them out needs."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.groups import STEP, held_out_sizes
from shrinkage._linalg.products import pair_sums
from shrinkage._linalg.spectrum import Spectrum

# From LARGE features on, SKETCH directions tell the rows' sizes to a fifth, and only the rows
# that stand out by more than that are projected in full.
LARGE, SKETCH = 512, 64  # test_a_large_matrix_loses_little_by_projecting_only_some_rows


def _sketch_serves(spectrum: Spectrum) -> bool:
    sample, weights = spectrum.source, spectrum.source.weights
    return (
        spectrum.p >= LARGE
        and len(spectrum.rank) == 1
        and spectrum.rank[0] == spectrum.p
        and weights.equal
        and weights.bounds.shape[1] == 2
        and not sample.dependence.serial.any()
    )


def projected(spectrum: Spectrum, grouped: bool) -> Spectrum:
    """Rows with a stop band are not left out one by one, so theirs stay zero unless `grouped`."""
    sample = spectrum.source
    if _sketch_serves(spectrum):
        return spectrum._replace(rows=spectrum.projections(along=slice(SKETCH)))
    averaged = sample.dependence.serial * sample.dependence.smooth
    if grouped or not np.count_nonzero(averaged >= 1):
        return spectrum._replace(rows=spectrum.projections())
    width = sample.parts * spectrum.values.shape[1]
    rows = np.zeros((len(averaged), sample.columns.shape[2] if averaged.min() < 1 else 0, width))
    if rows.size:
        rows[averaged < 1] = spectrum.projections(averaged < 1)
    return spectrum._replace(rows=rows)


def leading(spectrum: Spectrum) -> tuple[Array, Array]:
    """The eigenvalues along which the rows have been projected, and the rank among them."""
    k = spectrum.rows.shape[2] // spectrum.source.parts
    if k == spectrum.values.shape[1]:
        return spectrum.values, spectrum.rank
    return spectrum.values[:, :k].copy(), np.array([k])


def completed(spectrum: Spectrum, shares: Array) -> Array:
    """Turn a sketch into the large rows themselves, and the others' average for each of those."""
    sample = spectrum.source
    sizes = held_out_sizes(spectrum.rows, *leading(spectrum), shares, np.ones(1))[0]
    large = sizes > STEP * np.median(sizes)
    rows = np.empty((1, len(sizes), sample.parts * spectrum.p))
    few = spectrum._replace(source=sample._replace(columns=sample.columns.compress(large, axis=2)))
    exact = few.projections()[0]
    rest = spectrum.values[0] - pair_sums(np.einsum("ij,ij->j", exact, exact), sample.parts)
    rows[0] = np.sqrt(np.maximum(rest, 0) / (~large).sum() / sample.parts).repeat(sample.parts)
    rows[0, large] = exact
    return rows
