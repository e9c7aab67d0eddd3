"""The stage that measures memory, and the rotation that makes autocorrelated rows independent."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.prepare.memory import judge_memory, step_correlations
from shrinkage._linalg.products import pair_sums
from shrinkage._linalg.sample import Dependence, Sample
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights

STRETCH = 1024  # weighted rows rotated at once, at a cost of its square
VERDICTS = {"auto": -1.0, "independent": 0.0, "serial": 1.0}


def memory_of(correlations: Array, rows: Array, options: Options) -> Dependence:
    """Judge the `step_correlations` of so many effective `rows`."""
    correlations.sort()
    found = judge_memory(correlations, rows, VERDICTS[options.rows])
    return Dependence(found[0], found[1], found[2], found[3], found[4])


def measure_memory(sample: Sample, options: Options) -> Sample:
    weights, squares = sample.weights, sample.squares
    if options.pool:  # Each epoch's mean has taken some of them.
        squares = squares * (weights.rows / sample.divisor)[:, None]
    correlations = step_correlations(sample.columns, squares, weights.values, weights.bounds)
    # Each join costs the pairs of steps that would have crossed it.
    joins = weights.bounds.shape[1] - 2
    pairs = np.maximum(weights.effective - 2 * joins, 1) if joins else weights.effective
    return sample._replace(dependence=memory_of(correlations, pairs, options))


@lru_cache(maxsize=8)
def _weighted_modes(weights: bytes, correlation: float) -> Array:
    """The basis, as rows, in which weighted AR(1) rows are independent."""
    from scipy.linalg import eigh_tridiagonal

    over_root = np.frombuffer(weights) ** -0.5
    diagonal = np.full(len(over_root), 1 + correlation**2)
    diagonal[[0, -1]] = 1
    links = -correlation * over_root[1:] * over_root[:-1]
    return eigh_tridiagonal(diagonal * over_root**2, links)[1].T


def _stretches(bounds: Array) -> Iterator[slice]:
    for start, stop in pairwise(bounds):
        cuts = np.linspace(start, stop, 2 + (stop - start - 1) // STRETCH).astype(int)
        yield from (slice(*pair) for pair in pairwise(cuts))


def _rotated(rows: Array, weights: Weights, correlation: float) -> tuple[Array, Array]:
    """Rotate items that share their weights. Also return where the constant has gone."""
    from scipy.fft import dct  # Slow to import, and most data never need it.

    bounds, constant = weights.bounds[0], np.sqrt(weights.values[0])
    starts, lengths = bounds[:-1], np.diff(bounds)
    if not weights.equal:  # The cosine transform of weighted rows has correlated terms.
        for run in _stretches(bounds):
            modes = _weighted_modes(weights.values[0, run].tobytes(), correlation)
            rows[:, run], constant[run] = modes @ rows[:, run], modes @ constant[run]
        return rows, constant
    constant[:] = 0
    constant[starts[lengths > 0]] = np.sqrt(lengths[lengths > 0])
    if (lengths * len(lengths) == rows.shape[1]).all():
        epochs = rows.reshape(len(rows), len(lengths), -1, rows.shape[2])
        return dct(epochs, axis=2, norm="ortho", overwrite_x=True).reshape(rows.shape), constant
    for length in np.unique(lengths[lengths > 1]):
        places = starts[lengths == length, None] + np.arange(length)
        rows[:, places] = dct(rows[:, places], axis=2, norm="ortho")
    return rows, constant


def decorrelate(rows: Array, weights: Weights, correlation: Array) -> tuple[Array, Array]:
    """Rotate (items, rows, k) along time within each segment, overwriting it.

    That leaves the scatter matrix as it is. Also return the squared share of each new row in the
    constant that has the weights' roots for its entries.
    """
    if weights.equal and len(weights.values) == 1:
        rows, constant = _rotated(rows, weights, 0.0)
        return rows, constant[None] ** 2
    keys = [weights.bounds]
    if not weights.equal:  # On a grid of correlations, items can share their modes.
        grid = np.round(2 * np.log2(np.clip(1 - np.abs(correlation), 1 / 32, 1))) / 2
        correlation = np.copysign(1 - 2**grid, correlation)
        keys = [correlation[:, None], *([weights.values] if len(weights.values) > 1 else [])]
    kinds = np.unique(np.hstack(keys), axis=0, return_inverse=True)[1].ravel()
    constants = np.empty(rows.shape[:2])
    for kind in range(kinds.max() + 1):
        items = np.flatnonzero(kinds == kind)
        shared = weights.take(items[:1])
        rows[items], constants[items] = _rotated(rows[items], shared, correlation[items[0]])
    return rows, constants**2


def band_inflation(rows: Array, parts: int) -> Array:
    """How many of the rows, (items, rows, parts·k), are worth one: Σ ρ² over all lags.

    A short series shows too little of that sum, so it is at least that of an AR(1) process.
    """
    from scipy import fft

    series, length = rows.view(complex if parts == 2 else float).mT, rows.shape[1]
    size = fft.next_fast_len(2 * length, real=True)
    waves = (fft.fft if parts == 2 else fft.rfft)(series, size)
    power = np.einsum("ijk,ijk->ik", waves.view(float), waves.view(float))
    power = pair_sums(power, 2)
    lags = (fft.ifft if parts == 2 else fft.irfft)(power, size)[:, :length]
    squares = np.abs(lags[:, 1:] / np.maximum(lags[:, :1].real, 1e-300)) ** 2
    return np.maximum(1 + 2 * squares.sum(-1), (1 + squares[:, 0]) / (1 - squares[:, 0]))
