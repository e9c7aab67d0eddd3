"""Sums over rows that merge stably, by the pairwise updates of Chan, Golub and LeVeque."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import sizes_and_steps
from shrinkage._linalg.scatter import Scatter, centred
from shrinkage._support.inputs import resolution
from shrinkage._support.weights import equal_weights


class Moments(NamedTuple):
    """Sums of d = row − mean. The third and fourth take the trace of the scatter as unit."""

    rows: int
    mean: Array
    scatter: Array  # Σ dd′
    pseudo: Array | None  # Σ ddᵀ, for complex rows
    third: Array  # Σ |d|²d, needed to move the fourth to another mean
    fourth: float  # Σ |d|⁴, for linear shrinkage
    steps: Array  # Σ |row − previous row|², by column, for the autocorrelation
    ends: Array  # the first and the last row
    rounding: float


def _unit(scatter: Array) -> float:
    return float(scatter.trace().real) or 1.0


def moments_of(X: Array) -> Moments:
    """The moments of at least one row."""
    columns, mean, diagonal = centred(X[None], equal_weights(len(X)), False, may_be_constant=True)
    scatter = Scatter(columns, None, diagonal, mean, len(X), 1.0, 0.0)
    matrix = (columns @ columns.mT.conj() if scatter.wide else scatter.inner_products())[0]
    unit, sizes, steps = _unit(matrix), np.zeros(len(X)), np.empty(X.shape[1])
    sizes_and_steps(columns[0], unit, sizes, steps)
    third, ends = columns[0] @ sizes / unit**0.5, X[[0, -1]].astype(mean.dtype)
    pseudo = columns[0] @ columns[0].T if X.dtype.kind == "c" else None
    return Moments(
        len(X), mean[0], matrix, pseudo, third, float(sizes @ sizes), steps, ends, resolution(X)
    )


def _higher_about(part: Moments, centre: Array, unit: float) -> tuple[Array, float]:
    """The third and fourth sums about another centre, in another unit."""
    shift, share = (part.mean - centre) / unit**0.5, part.scatter.trace().real / unit
    third, size = part.third * share**1.5, np.vdot(shift, shift).real
    pulled = part.scatter @ shift / unit  # becomes Σ 2·Re(shift′d)·d
    pulled += (part.scatter if part.pseudo is None else part.pseudo) @ shift.conj() / unit
    fourth = (
        part.fourth * share**2 + 4 * np.vdot(shift, third).real + 2 * np.vdot(shift, pulled).real
    )
    return third + pulled + (share + part.rows * size) * shift, fourth + (
        2 * share + part.rows * size
    ) * size


def moved(part: Moments, centre: Array) -> Moments:
    """Take the sums about `centre` instead. The result can no longer be merged."""
    shift = part.mean - centre
    scatter = part.scatter + part.rows * np.outer(shift, shift.conj())
    third, fourth = _higher_about(part, centre, _unit(scatter))
    return part._replace(mean=centre, scatter=scatter, third=third, fourth=fourth)


def merged(early: Moments, late: Moments) -> Moments:
    rows, shift = early.rows + late.rows, late.mean - early.mean
    mean = early.mean + shift * (late.rows / rows)
    scatter = np.outer(shift * (early.rows * late.rows / rows), shift.conj())
    scatter += early.scatter
    scatter += late.scatter
    (third, fourth), (other_third, other_fourth) = (
        _higher_about(part, mean, _unit(scatter)) for part in (early, late)
    )
    steps = early.steps + late.steps + np.abs(late.ends[0] - early.ends[1]) ** 2
    ends, rounding = np.stack([early.ends[0], late.ends[1]]), max(early.rounding, late.rounding)
    pseudo = None
    if scatter.dtype.kind == "c":
        pseudo = np.outer(shift * (early.rows * late.rows / rows), shift)
        pseudo += sum(
            part.scatter if part.pseudo is None else part.pseudo for part in (early, late)
        )
    return Moments(
        rows,
        mean,
        scatter,
        pseudo,
        third + other_third,
        fourth + other_fourth,
        steps,
        ends,
        rounding,
    )
