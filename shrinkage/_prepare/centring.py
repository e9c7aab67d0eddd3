"""The stage that centres and weights the rows, and forms their scatter matrix."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg import columns as passes
from shrinkage._linalg.products import joined, pair_sums, real_scatter
from shrinkage._linalg.sample import OUT_OF_RANGE, Sample
from shrinkage._support.inputs import ItemError, describe_nonfinite
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights

NO_VARIANCE = "X has no variance: all its rows are equal"


def about_each_mean(weights: Weights, options: Options) -> Weights:
    """The weights with one segment for each mean that is taken."""
    return weights if options.pool else weights.joined


def segment_sums(values: Array, weights: Weights) -> Array:
    """For each row of `values`, (items, rows, ...), the sum over its segment."""
    items, rows = values.shape[:2]
    starts = (weights.bounds[:, :-1] + rows * np.arange(items)[:, None]).ravel()
    sizes = np.diff(starts, append=items * rows)
    sums = np.add.reduceat(values.reshape(items * rows, -1), starts[sizes > 0])
    return sums.repeat(sizes[sizes > 0], 0).reshape(values.shape)


def segment_weights(weights: Weights) -> Array:
    """For each row, the weight of its segment; never zero."""
    if weights.bounds.shape[1] == 2:
        return weights.rows[:, None]
    return np.maximum(segment_sums(weights.values, weights), 1e-300)


def _freedom(weights: Weights, options: Options) -> tuple[Array, Array]:
    """The degrees of freedom, and the divisor that makes the covariance unbiased."""
    if options.assume_centered:
        return weights.effective, weights.rows * 1.0
    if not options.pool:
        n = weights.effective - 1.0
        return n, n if weights.equal else n * (weights.rows / weights.effective)
    divisor = weights.rows - (weights.values**2 / segment_weights(weights)).sum(-1)
    return (divisor * weights.effective / weights.rows).round(9), divisor


def _fault(sample: Sample, item: int) -> str:
    data, weights = sample.data[item], sample.weights.take(np.array([item]))
    if weights.positions is not None:
        data = np.zeros_like(data)
        data[weights.positions[0]] = sample.data[item, weights.positions[0]]
    if fault := describe_nonfinite(data, "X"):
        return fault
    return f"X {OUT_OF_RANGE}" if np.isnan(sample.squares[item]).any() else NO_VARIANCE


def centred(sample: Sample, weights: Weights, keep_mean: bool) -> Sample:
    """Centre and weight the columns, in their own buffer, with no check."""
    shape = sample.columns.shape[:2]
    mean, squares = np.empty(shape), np.empty(shape)
    passes.centre(sample.columns, weights.values, weights.bounds, keep_mean, mean, squares)
    return sample._replace(
        mean=mean.view(complex) if sample.parts == 2 else mean,
        squares=squares,
        diagonal=pair_sums(squares, sample.parts),
    )


def centre(sample: Sample, options: Options) -> Sample:
    weights = sample.weights
    n, divisor = _freedom(weights, options)
    if np.count_nonzero(n < 1.0):
        item = int(n.argmin())
        raise ItemError(
            f"too few rows: after weights, missing values and means, X has {n[item]:.3g} degrees "
            "of freedom, and needs 1 or more",
            item,
        )
    sample = centred(sample, about_each_mean(weights, options), options.assume_centered)
    if (item := passes.first_unsound(sample.squares)) >= 0:
        raise ItemError(_fault(sample, item), item)
    return sample._replace(n=n, divisor=divisor, effective=weights.effective)


def form_scatter(sample: Sample, options: Options) -> Sample:
    if sample.wide:
        return sample
    return sample._replace(scatter=joined(real_scatter(sample.columns), sample.parts))
