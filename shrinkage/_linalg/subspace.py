"""Find the subspace that referencing and projecting have left to a recording's samples."""

import numpy as np
from scipy.linalg import null_space, polar, qr

from shrinkage._kernels.jit import TINY, Array

# A direction with a smaller share of the largest variance holds only rounding, even that of a file
# in single precision; test_mne_finds_the_rank_and_whitens_after_a_file_and_a_reference
ROUNDING = 1e-12


def _span(scatter: Array) -> Array:
    values, vectors = np.linalg.eigh(scatter)
    return vectors[:, values > ROUNDING * values[-1]]


def _null_references(scatter: Array) -> Array:
    """As rows, the single columns and sums of two that are zero, as a reference's channels are."""
    sums = scatter.diagonal() + scatter.diagonal()[:, None] + 2 * scatter
    pairs = np.argwhere(np.triu(sums <= ROUNDING * scatter.trace()))
    return np.eye(len(scatter))[pairs].sum(1)


def open_subspace(rows: Array, candidates: Array) -> Array:
    """An orthonormal basis, as columns, of the directions in which new rows may vary.

    If the last quarter of the `rows` adds nothing to the span of the others, that span is the
    answer. Otherwise the rows are too few to tell, and only known directions are ruled out: those
    of the `candidates`, (k, p), and of reference channels, along which the rows are in fact zero.
    """
    rows = rows[~np.isnan(rows).any(1)]
    early, late = np.split(rows - rows[:1], [3 * len(rows) // 4])
    part = early.T @ early
    scatter = part + late.T @ late
    span = _span(scatter)
    if span.shape == _span(part).shape:
        return span
    known = np.r_[candidates, _null_references(scatter)]
    known /= np.linalg.norm(known, axis=1, keepdims=True) + TINY
    is_null = np.vecdot(known @ scatter, known) <= ROUNDING * scatter.trace()
    return null_space(known[is_null], ROUNDING**0.5)


def nearest_to_columns(basis: Array) -> Array:
    """Rotate a basis as near to some of the coordinate axes as it goes (orthogonal Procrustes).

    An estimator that scales the columns then sees much the same ones as before the projection.
    """
    chosen = np.sort(qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]])
    return basis @ polar(basis[chosen])[0].T
