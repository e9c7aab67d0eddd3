"""The top eigenpairs of a large Hermitian matrix, by thick-restart Lanczos (Wu and Simon, 2000).

SciPy's `eigsh` must be told how many pairs to find. Searching for that number with it takes two to
six times as long as one run that is watched as it goes.
"""

from collections.abc import Callable, Iterator

import numpy as np

from shrinkage._kernels.jit import TINY, Array

CHECK_EVERY = 10  # steps
# Beyond these, `eigh` is quicker.
MOST_PAIRS = 40
MOST_STEPS = 240
EXACT = 1e-12  # a residual, beside its eigenvalue
# Past this ratio to the level, the trace no longer tells the sum of the rest.
MOST_SPREAD = 1e9  # test_a_huge_spike_leaves_the_noise_of_a_large_matrix_exact

Product = Callable[[Array], Array]


def _orthogonalised(vector: Array, basis: Array) -> tuple[Array, Array]:
    """The part of `vector` outside the rows of `basis`, and its coordinates along them."""
    coordinates = np.zeros(len(basis))
    for _ in range(2):  # The second pass removes the rounding errors of the first.
        overlaps = (basis @ vector.conj()).conj()
        vector = vector - overlaps @ basis
        coordinates = coordinates + overlaps.real
    return vector, coordinates


def _run(times: Product, known: Array, capacity: int, steps: int) -> Iterator[tuple[Array, ...]]:
    """Yield ever better eigenpairs orthogonal to the `known` rows, from a basis of `capacity` more.

    Each is (descending values, residuals, rotations, basis). The vectors are ``rotations @ basis``.
    """
    first, p = known.shape
    random = np.random.default_rng(len(known))
    basis = np.empty((first + capacity, p), known.dtype)
    projected = np.zeros((capacity, capacity))
    basis[:first] = known
    size = 0
    length = 0.0
    coordinates = np.zeros(1)
    for step in range(1, steps + 1):
        end = first + size
        if length <= 1e-13 * np.abs(coordinates).max():  # at the start, or in an invariant subspace
            vector, _ = _orthogonalised(random.normal(size=(p,)), basis[:end])
            length = float(np.linalg.norm(vector))
        basis[end] = vector / length
        size += 1
        filled = basis[: first + size]
        vector, coordinates = _orthogonalised(times(filled[-1]), filled)
        projected[size - 1, :size] = coordinates[first:]
        length = float(np.linalg.norm(vector))
        if step % CHECK_EVERY == 0:
            values, rotations = np.linalg.eigh(projected[:size, :size])
            values = values[::-1]
            rotations = rotations.T[::-1]
            yield values, length * np.abs(rotations[:, -1]), rotations, filled[first:]
            if size + CHECK_EVERY > capacity:  # Go on from the better half.
                size = capacity // 2
                basis[first : first + size] = rotations[:size] @ filled[first:]
                projected[:size, :size] = np.diag(values[:size])


def eigenpairs_above(
    times: Product,
    no_rows: Array,
    level: Callable[[Array, int], float],
    tolerance: float,
    capacity: int,
    steps: int,
) -> tuple[Array, Array, float]:
    """Descending eigenvalues, eigenvectors as rows, and a bound on their relative error.

    `no_rows` is an array of no rows, with the matrix's width and type. `level` takes the top
    eigenvalues as now estimated, and how many are final. It returns the size below which no more
    are wanted, or NaN to give up. If the search ends well, the last pair is a rough one below it.

    One run sees only one of several equal eigenvalues, so runs go on until one finds nothing new.
    """
    values = np.empty(0)
    vectors = no_rows
    while True:
        for ritz, residuals, rotations, basis in _run(times, vectors, capacity, steps):  # noqa: B007
            threshold = level(-np.sort(-np.concatenate([values, ritz])), len(values))
            if np.isnan(threshold):
                return values, vectors, np.inf
            above = int(np.count_nonzero(ritz > threshold))
            count = max(above, 1)
            error = (residuals[:count] / (np.abs(ritz[:count]) + TINY)).max()
            if not above and len(ritz) > CHECK_EVERY and 10 * residuals[0] < threshold - ritz[0]:
                error = 0.0  # It is plainly below the level, which is all that matters.
            if error <= tolerance:
                break
        values = np.r_[values, ritz[:count]]
        vectors = np.r_[vectors, rotations[:count] @ basis]
        if not above or error > tolerance:
            order = np.argsort(-values, kind="stable")
            return values[order], vectors[order], error


def leading_eigenpairs(
    matrix: Array, level: Callable[[Array], float]
) -> tuple[Array, Array] | None:
    """`eigenpairs_above` the `level` of the top eigenvalues, or None if `eigh` would do better."""
    unit = matrix.diagonal().real.max()  # Squares must not overflow.

    def threshold(values: Array, _: int) -> float:
        least = level(unit * values) / unit
        is_few = np.count_nonzero(values > least) <= MOST_PAIRS
        return least if is_few and values[0] <= MOST_SPREAD * least else np.nan

    steps = min(MOST_STEPS, len(matrix) // 2)
    values, vectors, error = eigenpairs_above(
        lambda x: matrix @ x / unit, matrix[:0], threshold, EXACT, steps, steps
    )
    is_exact = error <= EXACT and values[0] <= MOST_SPREAD * values[-1]
    return (unit * values, vectors) if is_exact else None
