"""The few eigenpairs of a large Hermitian matrix that lie above a level."""

from collections.abc import Callable

import numpy as np

from shrinkage._kernels.jit import Array

MOST_PAIRS = 40
MOST_STEPS = 240
CHECK_EVERY = 10
TOLERANCE = 1e-12  # on a residual, beside its eigenvalue
MOST_SPREAD = 1e9  # Past this ratio to the level, the trace no longer tells the sum of the rest.

Level = Callable[[Array], float]


def leading_eigenpairs(matrix: Array, level: Level) -> tuple[Array, Array] | None:
    """Return descending eigenvalues and eigenvectors as rows, or None if `eigh` would do better.

    `level` maps the top eigenvalues to the size below which no more are wanted. The last pair
    returned is below it, and only approximate. Runs from fresh starts go on until one finds
    nothing new, since a single run sees only one of several equal eigenvalues.
    """
    random = np.random.default_rng(0)
    values, vectors = np.empty(0), np.empty((0, len(matrix)), matrix.dtype)
    steps = min(MOST_STEPS, len(matrix) // 2)
    while found := _run(matrix, level, values, vectors, random.standard_normal(len(matrix)), steps):
        new_values, new_vectors, finished = found
        values, vectors = np.r_[values, new_values], np.r_[vectors, new_vectors]
        if finished:
            order = np.argsort(-values)
            return values[order], vectors[order]
    return None


def _run(
    matrix: Array, level: Level, known: Array, locked: Array, start: Array, steps: int
) -> tuple[Array, Array, bool] | None:
    """One Lanczos run, with full reorthogonalisation, beside the `locked` eigenvectors."""
    first, unit = len(locked), matrix.diagonal().real.max()
    basis = np.empty((first + steps, len(matrix)), matrix.dtype)
    basis[:first] = locked
    tridiagonal = np.zeros((steps + 1, steps + 1))
    vector = start - (locked.conj() @ start) @ locked
    length = np.linalg.norm(vector)
    for step in range(steps):
        basis[first + step] = vector / length
        seen = basis[: first + step + 1]
        vector = matrix @ seen[-1] / unit
        for _ in range(2):
            overlaps = (seen @ vector.conj()).conj()
            tridiagonal[step, step] += overlaps[-1].real
            vector -= overlaps @ seen
        tridiagonal[step + 1, step] = length = np.linalg.norm(vector)
        if length < 1e-10:  # an invariant subspace: the spectrum is far from that of a sample
            return None
        if (step + 1) % CHECK_EVERY:
            continue
        ritz, mixes = np.linalg.eigh(tridiagonal[: step + 1, : step + 1])
        ritz, mixes = unit * ritz[::-1], mixes.T[::-1]
        residuals = unit * length * np.abs(mixes[:, -1])
        values = np.sort(np.r_[known, ritz])[::-1].copy()
        bar = level(values)
        above = int((ritz > bar).sum())
        if first + above > MOST_PAIRS or values[0] > MOST_SPREAD * bar:
            return None
        if above and (residuals[:above] < TOLERANCE * ritz[:above]).all():
            return ritz[:above], mixes[:above] @ seen[first:], False
        if not above and step > CHECK_EVERY and 10 * residuals[0] < bar - ritz[0]:
            return ritz[:1], mixes[:1] @ seen[first:], True
    return None
