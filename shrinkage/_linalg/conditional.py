"""The Gaussian expectation of a row's missing values, given its others.

With P the precision matrix and m the gaps of a centred row x that holds zeros there, the missing
values have the mean −P[m, m]⁻¹(Px)[m].
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.blocks import solve_blocks
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.form import Form
from shrinkage._linalg.scatter import sums_of_squares

ALWAYS_DENSE = 64  # columns; so small a precision matrix is cheaper than any iteration
TOLERANCE = 1e-4  # of conjugate gradients: far below a missing value's own uncertainty
MOST_STEPS = 100  # Scattered gaps take about 6.


class Conditional(NamedTuple):
    expected: Array  # (items, rows, p), about the mean; zero outside the gaps
    distance: Array  # (items, rows): the squared Mahalanobis distance of the observed values


def standard_noise(
    seed: int | tuple[int, int], shape: tuple[int, ...], dtype: type | np.dtype
) -> Array:
    """Normal values of unit variance. A longer first axis only adds values at its end."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "c":
        return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)
    return rng.standard_normal(shape)


def cell_noise(seed: int, places: Array, ranks: Array, dtype: type | np.dtype) -> Array:
    """Noise for each cell, by its row's place, (items, rows), and its column's rank, (items, p).

    So no other row, column or item changes a draw, and neither does the order of the columns.
    """
    blocks = range(int(places.max(initial=0) + 1).bit_length())
    columns = ranks.max(initial=0) + 1
    table = np.hstack([standard_noise((seed, b), (columns, 2**b), dtype) for b in blocks])
    return table[ranks[:, None], places[..., None]]


def _solve_dense(precision: Form, gaps: Array, sides: Array) -> Array:
    solved = np.zeros_like(sides)
    solve_blocks(precision.dense(), gaps, np.argsort(-gaps.sum(1), kind="stable"), sides, solved)
    return solved


def _preconditioner(forest: Forest | None, gaps: Array) -> Callable[[Array], Array]:
    """Solves with the links' part of the precision, A′A, which near copies make ill-conditioned.

    Among a row's gaps that matrix is a forest too, so its factors are as sparse as itself.
    """
    if not forest or not gaps.any():
        return lambda residual: residual
    from scipy.sparse import csc_array, eye_array, linalg  # Slow to import, and seldom needed.

    cells = np.arange(gaps.size).reshape(gaps.shape)
    parents = cells[..., :1] + forest.parents[:, None]
    slopes = np.broadcast_to(forest.slopes[:, None], gaps.shape)
    identity = eye_array(gaps.size, format="csc")
    links = csc_array((slopes.ravel(), (cells.ravel(), parents.ravel())), identity.shape)
    of_gaps = (identity - links)[:, cells[gaps]]
    factors = linalg.splu(
        (of_gaps.conj().T @ of_gaps).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0
    )

    def solve(residual: Array) -> Array:
        solved = np.zeros_like(residual)
        solved[gaps] = factors.solve(residual[gaps])
        return solved

    return solve


def _solve_factored(precision: Form, gaps: Array, sides: Array) -> Array:
    """Conjugate gradients, on all the rows at once. Each row stops by itself."""
    residual = sides * gaps
    preconditioned = _preconditioner(precision.forest, gaps)
    solved = np.zeros_like(sides)
    direction = preconditioned(residual).copy()
    square = np.vecdot(residual, direction).real
    goal = TOLERANCE**2 * np.minimum(square, gaps.sum(-1))
    for _ in range(MOST_STEPS):
        going = square > goal
        if not going.any():
            break
        image = precision.times(direction)
        image *= gaps
        curvature = np.vecdot(direction, image).real
        step = (square / np.where(going & (curvature > 0), curvature, np.inf))[..., None]
        solved += step * direction
        residual -= step * image
        descent = preconditioned(residual)
        previous = square
        square = np.vecdot(residual, descent).real
        direction *= (square / np.where(going, previous, np.inf))[..., None]
        direction += descent
    return solved


def given_observed(model: Factors, centred: Array, gaps: Array) -> Conditional:
    """Condition each of the rows, (items, rows, p), under its item's positive definite `model`."""
    k, p = model.vectors.shape[1:]
    unit = model.scales * np.sqrt(model.floor)[:, None]
    # In these units the precision is near the identity, as conjugate gradients need.
    precision = Form.of(model.rescaled(1 / unit)).inverse()
    unit = unit[:, None]
    observed = np.where(gaps, 0, centred) / unit
    sides = np.ascontiguousarray(-precision.times(observed))
    solve = _solve_dense if p <= max(2 * k, ALWAYS_DENSE) else _solve_factored
    expected = solve(precision, np.ascontiguousarray(gaps), sides)
    return Conditional(
        expected * unit, sums_of_squares(precision.root_adjoint(observed + expected))
    )
