"""Sums over rows that merge stably, by the pairwise updates of Chan, Golub and LeVeque."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import LAGS, squared_lengths, squared_steps
from shrinkage._linalg.products import real_scatter
from shrinkage._linalg.sample import Sample


class Moments(NamedTuple):
    """Weighted sums of d = row − mean, with a complex column as two real ones.

    The third and fourth take the trace of the scatter as their unit.
    """

    weight: float  # Σ w
    squared_weight: float  # Σ w²
    mean: Array
    scatter: Array  # Σ w·dd′
    third: Array  # Σ w·|d|²d, needed to move the fourth to another mean
    fourth: float  # Σ w·|d|⁴, for linear shrinkage
    steps: Array  # (LAGS, columns + 1): Σ w·(row − an earlier one)², then Σ w
    head: Array  # the first LAGS rows, each followed by its weight
    tail: Array  # and the last ones
    rounding: float
    parts: int


def _unit(scatter: Array) -> float:
    return float(scatter.trace()) or 1.0


def steps_and_ends(columns: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The `steps`, `head` and `tail` of one item's columns as given."""
    totals = weights.sum() - weights[:LAGS].cumsum().take(range(LAGS), mode="clip")
    steps = np.column_stack([squared_steps(columns, weights), totals])
    ends = slice(LAGS), slice(-LAGS, None)
    head, tail = (np.column_stack([columns[:, end].T, weights[end]]) for end in ends)
    return steps, head, tail


def moments_of(sample: Sample, scale: float, ends: tuple[Array, Array, Array]) -> Moments:
    """The moments of one centred item whose weights average `scale`."""
    weights, columns = sample.weights.values[0], sample.columns
    scatter = real_scatter(columns)[0]
    unit = _unit(scatter)
    sizes = squared_lengths(columns, np.array([unit]))[0]
    sizes = sizes if sample.weights.equal else sizes / np.sqrt(weights)
    whole = Moments(
        float(len(weights)),
        float(weights @ weights),
        sample.mean[0].view(float),
        scatter,
        columns[0] @ sizes / unit**0.5,
        float(sizes @ sizes),
        *ends,
        sample.rounding,
        sample.parts,
    )
    return whole if scale == 1 else faded(whole, scale)


def faded(part: Moments, factor: float) -> Moments:
    """Multiply every weight by `factor`."""
    factor, weights = max(factor, 1e-100), np.ones(len(part.mean) + 1)
    weights[-1] = factor
    return part._replace(
        weight=part.weight * factor,
        squared_weight=part.squared_weight * factor**2,
        scatter=part.scatter * factor,
        third=part.third / factor**0.5,
        fourth=part.fourth / factor,
        steps=part.steps * factor,
        head=part.head * weights,
        tail=part.tail * weights,
    )


def as_complex(part: Moments) -> Moments:
    """Give real rows imaginary parts of zero."""
    if part.parts == 2:
        return part
    spread = np.eye(len(part.mean) + 1).repeat(2, axis=1)[:, :-1]
    spread[:, 1::2] = 0
    inner = spread[:-1, :-1]
    return part._replace(
        mean=part.mean @ inner,
        scatter=inner.T @ part.scatter @ inner,
        third=part.third @ inner,
        steps=part.steps @ spread,
        head=part.head @ spread,
        tail=part.tail @ spread,
        parts=2,
    )


def _higher_about(part: Moments, centre: Array, unit: float) -> tuple[Array, float]:
    """The third and fourth sums about another centre, in another unit."""
    shift, share = (part.mean - centre) / unit**0.5, part.scatter.trace() / unit
    third, size, pulled = part.third * share**1.5, shift @ shift, part.scatter @ shift * (2 / unit)
    fourth = part.fourth * share**2 + shift @ (4 * third + 2 * pulled)
    return (
        third + pulled + (share + part.weight * size) * shift,
        fourth + (2 * share + part.weight * size) * size,
    )


def moved(part: Moments, centre: Array) -> Moments:
    """Take the sums about `centre` instead. The result can no longer be merged."""
    shift = part.mean - centre
    scatter = part.scatter + part.weight * np.outer(shift, shift)
    third, fourth = _higher_about(part, centre, _unit(scatter))
    return part._replace(mean=centre, scatter=scatter, third=third, fourth=fourth)


def _steps_across(tail: Array, head: Array) -> Array:
    rows, steps = np.vstack([tail, head]), np.zeros((LAGS, head.shape[1]))
    for lag in range(1, LAGS + 1):
        for later in range(max(len(tail), lag), len(tail) + min(len(head), lag)):
            step = (rows[later] - rows[later - lag]) ** 2
            step[-1] = 1
            steps[lag - 1] += rows[later, -1] * step
    return steps


def merged(early: Moments, late: Moments) -> Moments:
    if early.parts != late.parts:
        early, late = as_complex(early), as_complex(late)
    weight = early.weight + late.weight
    heavier, lighter = (early, late) if early.weight >= late.weight else (late, early)
    shift = lighter.mean - heavier.mean
    mean = heavier.mean + shift * (lighter.weight / weight)
    shift *= (early.weight * late.weight / weight) ** 0.5
    scatter = np.outer(shift, shift)
    scatter += early.scatter
    scatter += late.scatter
    first, second = (_higher_about(part, mean, _unit(scatter)) for part in (early, late))
    return Moments(
        weight,
        early.squared_weight + late.squared_weight,
        mean,
        scatter,
        first[0] + second[0],
        first[1] + second[1],
        early.steps + late.steps + _steps_across(early.tail, late.head),
        np.vstack([early.head, late.head])[:LAGS],
        np.vstack([early.tail, late.tail])[-LAGS:],
        max(early.rounding, late.rounding),
        early.parts,
    )
