"""Sums over rows that merge stably, by the pairwise updates of Chan, Golub and LeVeque."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import centre, squared_differences
from shrinkage._linalg.sample import (
    LARGEST,
    NO_VARIANCE,
    OUT_OF_RANGE,
    SMALLEST,
    Sample,
    Summary,
    as_columns,
)
from shrinkage._linalg.scatter import STRIP_VALUES, Scatter, gram, squared_norms
from shrinkage._support.inputs import ItemError, describe_nonfinite, resolution
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_chunks

LAGS = 3  # The differences of a series have their autocorrelation at lag 2 in these.
EACH_LAG = range(1, LAGS + 1)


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


def _differences(series: Array, weights: Array, lag: int) -> Array:
    """One row of `Moments.steps`, from the columns (p, rows)."""
    return np.append(squared_differences(series, weights, lag), weights[lag:].sum())


def _of_strip(X: Array, raw: Array | None) -> Moments:
    rows = len(X)
    parts = 1 + (X.dtype.kind == "c")
    weights = np.ones(rows) if raw is None else raw
    columns = as_columns((X if parts == 1 else np.ascontiguousarray(X, complex).view(float))[None])
    series = columns[0]
    ends = slice(LAGS), slice(-LAGS, None)
    head, tail = (np.column_stack([series[:, end].T, weights[end]]) for end in ends)
    steps = np.array([_differences(series, weights, lag) for lag in EACH_LAG])
    mean = np.zeros((1, len(series)))
    centre(columns, weights[None], np.array([[0, rows]]), mean)
    weight = float(weights.sum())
    roots = np.sqrt(weights)
    with np.errstate(all="ignore"):
        scatter = gram(columns if raw is None else columns * roots)[0]
    squares = scatter.diagonal()
    small = ~(squares > SMALLEST * weight)
    if series[small].any() or not squares.max() < LARGEST * min(rows, 1e4):
        raise ItemError(f"X {OUT_OF_RANGE}")
    unit = _unit(scatter)
    norms = squared_norms(columns, np.full(mean.shape, unit**-0.5))[0]
    third = series @ (weights * norms) / unit**0.5
    fourth = float(weights @ norms**2)
    sums = weight, float(weights @ weights), mean[0], scatter, third, fourth
    return Moments(*sums, steps, head, tail, resolution(X), parts)


def moments_in_strips(
    X: Array, raw: Array | None = None, check: Callable[[Array], None] | None = None
) -> Moments:
    """The moments of at least one row, of shape (rows, p), with positive weights `raw`."""
    found: dict[int, Moments] = {}
    rows, p = X.shape
    step = max(STRIP_VALUES // p, 8 * p)

    def of_run(run: slice) -> Moments:
        if check:
            check(X[run])
        return _of_strip(X[run], None if raw is None else raw[run])

    def of_share(share: slice) -> None:
        runs = (slice(i, min(i + step, share.stop)) for i in range(share.start, share.stop, step))
        found[share.start] = reduce(merged, map(of_run, runs))

    try:
        run_chunks(of_share, rows, max(step, rows // 8 + 1))
    except ItemError as error:  # A strip does not know the row's place in the whole.
        raise ItemError(describe_nonfinite(X, "X") or error.fault) from None
    return reduce(merged, (found[start] for start in sorted(found)))


def as_sample(moments: Moments, options: Options) -> Sample:
    count = round(moments.weight**2 / moments.squared_weight, 9)
    if (n := count - (not options.assume_centered)) < 1:
        raise ValueError(f"too few rows: those taken in count as only {count:.3g}")
    if options.assume_centered:
        moments = _moved(moments, np.zeros_like(moments.mean))
    if not (scatter := moments.scatter).any():
        raise ValueError(NO_VARIANCE)
    differences = moments.steps[:, :-1] / (moments.steps[:, -1:] + TINY)
    variogram = differences * moments.weight / (scatter.diagonal() + TINY)
    if moments.parts == 2:
        real = scatter[::2]
        imaginary = scatter[1::2]
        scatter = real[:, ::2] + imaginary[:, 1::2] + 1j * (imaginary[:, ::2] - real[:, 1::2])
    rows = Summary(np.array([count]), np.array([moments.fourth * moments.weight]), variogram[None])
    mean = moments.mean[None].copy().view(scatter.dtype)
    divisor = moments.weight * n / count
    return Sample(
        Scatter.of_matrix(scatter[None]),
        mean,
        np.array([n]),
        np.array([divisor]),
        moments.rounding,
        rows,
    )


def faded(part: Moments, factor: float) -> Moments:
    """Multiply every weight by `factor`."""
    factor = max(factor, 1e-100)
    weights = np.ones(len(part.mean) + 1)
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


def _as_complex(part: Moments) -> Moments:
    """Give real rows imaginary parts of zero."""
    if part.parts == 2:
        return part
    places = np.arange(1, len(part.mean) + 1)

    def padded(sums: Array, axis: int = -1) -> Array:
        return np.insert(sums, places, 0, axis)

    return part._replace(
        mean=padded(part.mean),
        scatter=padded(padded(part.scatter), 0),
        third=padded(part.third),
        steps=padded(part.steps),
        head=padded(part.head),
        tail=padded(part.tail),
        parts=2,
    )


def _higher_about(part: Moments, origin: Array, unit: float) -> tuple[Array, float]:
    """The third and fourth sums about another centre, in another unit.

    With s the shift and S the scatter, and since Σ w·d = 0, the third gains 2Ss + (tr S + W|s|²)s
    and the fourth 4s′(third + Ss) + (2 tr S + W|s|²)|s|², where W = Σ w.
    """
    shift = (part.mean - origin) / unit**0.5
    share = part.scatter.trace() / unit
    third = part.third * share**1.5
    square = shift @ shift
    added_trace = part.weight * square
    cross = part.scatter @ shift * (2 / unit)
    fourth = part.fourth * share**2 + shift @ (4 * third + 2 * cross)
    return (
        third + cross + (share + added_trace) * shift,
        fourth + (2 * share + added_trace) * square,
    )


def _moved(part: Moments, origin: Array) -> Moments:
    """Take the sums about `origin` instead. The result can no longer be merged."""
    shift = part.mean - origin
    scatter = part.scatter + part.weight * np.outer(shift, shift)
    third, fourth = _higher_about(part, origin, _unit(scatter))
    return part._replace(mean=origin, scatter=scatter, third=third, fourth=fourth)


def _differences_across(tail: Array, head: Array, lag: int) -> Array:
    """Of the pairs of rows that have one in each part."""
    joint = np.vstack([tail[-lag:], head[:lag]]).T.copy()
    return _differences(joint[:-1], joint[-1], lag)


def merged(early: Moments, late: Moments) -> Moments:
    if early.parts != late.parts:
        early = _as_complex(early)
        late = _as_complex(late)
    weight = early.weight + late.weight
    heavier, lighter = (early, late) if early.weight >= late.weight else (late, early)
    shift = lighter.mean - heavier.mean
    mean = heavier.mean + shift * (lighter.weight / weight)
    shift *= (early.weight * late.weight / weight) ** 0.5
    scatter = np.outer(shift, shift)
    scatter += early.scatter
    scatter += late.scatter
    unit = _unit(scatter)
    early_third, early_fourth = _higher_about(early, mean, unit)
    late_third, late_fourth = _higher_about(late, mean, unit)
    across = [_differences_across(early.tail, late.head, lag) for lag in EACH_LAG]
    return Moments(
        weight,
        early.squared_weight + late.squared_weight,
        mean,
        scatter,
        early_third + late_third,
        early_fourth + late_fourth,
        early.steps + late.steps + across,
        np.vstack([early.head, late.head])[:LAGS],
        np.vstack([early.tail, late.tail])[-LAGS:],
        max(early.rounding, late.rounding),
        early.parts,
    )
