"""Measure the rows' sizes; take the edge off gross ones, or even out them all."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.groups import held_out_sizes
from shrinkage._kernels.prepare.sizes import (
    HEAVY,
    bounded_shares,
    size_ratios,
    standardised_sizes,
)
from shrinkage._kernels.prepare.values import TIED
from shrinkage._linalg.products import pair_sums
from shrinkage._linalg.sample import UNSET, Sample
from shrinkage._linalg.spectrum import decompose
from shrinkage._prepare.centring import about_each_mean, centred, form_scatter
from shrinkage._support.options import Options

ROUNDS = 4  # Each uncovers the rows that the last one's hid; test_gross_rows_of_many_sizes
# A row is reported if it is this many typical ones, and more than all of them together.
# Student t rows with 3 degrees of freedom reach that in about one sample in a hundred.
GROSS = 600.0  # test_sound_data_get_no_warning


class Sizes(NamedTuple):
    """See `standardised_sizes`."""

    of_columns: Array
    of_rows: Array
    ratios: Array


def row_sizes(sample: Sample, options: Options) -> Sizes:
    weights, columns = sample.weights, (sample.columns, sample.squares, sample.ties)
    taken = (not options.assume_centered) / weights.rows
    return Sizes(*standardised_sizes(*columns, weights.values, weights.effective, taken))


def gross_beyond(sample: Sample) -> Array:
    """The ratio past which a row is probably a mistake. In discrete data none is."""
    continuous = 2 * (sample.ties < TIED).sum(-1) >= sample.ties.shape[1]
    return np.where(continuous, np.maximum(GROSS, sample.weights.rows), np.inf)[:, None]


def reweighted(sample: Sample, factors: Array, options: Options) -> Sample:
    """A copy with each row's weight times its factor, about the mean that this gives."""
    weights = sample.weights
    spread = [np.broadcast_to(a, (len(factors), *a.shape[1:])).copy() for a in weights[1:4]]
    changed = weights._replace(
        values=weights.values * factors, bounds=spread[0], effective=spread[1], rows=spread[2]
    )
    plain = sample.columns * np.where(weights.values > 0, weights.values, 1)[:, None] ** -0.5
    again = centred(
        sample._replace(columns=plain), about_each_mean(changed, options), options.assume_centered
    )
    # Beneath a cell of 1e30 rounding has left nothing, but its column is still not constant.
    squares = np.fmax(again.squares, np.maximum(1e-100 * sample.squares, 1e-304))
    squares *= sample.squares > 0
    return again._replace(
        weights=changed,
        squares=squares,
        diagonal=pair_sums(squares, sample.parts),
        mean=sample.mean + again.mean,
        scatter=UNSET,
    )


def calmed(sample: Sample, sizes: Sizes, options: Options) -> tuple[Array, Sample, Sizes] | None:
    """The items that have rows of too much influence, as they would be without that excess."""
    if not np.count_nonzero(sizes.ratios > HEAVY):
        return None
    weights = sample.weights
    shares = bounded_shares(sizes.ratios, weights.values, weights.rows)
    if not (items := (shares.min(-1) < 1).nonzero()[0]).size:
        return None
    part = sample if len(items) == len(shares) else sample._replace(scatter=UNSET).take(items)
    shares = shares[items]
    for _ in range(ROUNDS):
        calm = reweighted(part, shares, options)
        sizes = row_sizes(calm, options)
        again = bounded_shares(sizes.ratios, part.weights.values, part.weights.rows)
        if not (unsettled := (np.abs(np.log2(again / shares)) > 1).any(-1)).any():
            break
        shares[unsettled] = again[unsettled]
    return items, form_scatter(calm, options), sizes


def held_out_ratios(sample: Sample, options: Options, factors: Array | float = 1.0) -> Array:
    """Each row's squared distance under a ridge estimate from the others, over a typical row's.

    The others' weights are first multiplied by their `factors`.
    """
    weights = sample.weights
    sample = reweighted(sample, factors, options) if isinstance(factors, np.ndarray) else sample
    spectrum = decompose(form_scatter(sample, options)._replace(scales=sample.lengths[0]))
    whole = np.ones((1, weights.values.shape[1]))
    sizes = held_out_sizes(
        spectrum.projections(), spectrum.values, spectrum.rank, whole, 1 + spectrum.rest
    )
    return size_ratios(sizes / factors, weights.values, weights.effective)


def downweight(sample: Sample, options: Options) -> Sample:
    """Divide each row by its own held-out size, as Tyler's estimator does; restore the scale."""
    if options.outliers != "downweight":
        return sample
    weights, (items, p) = sample.weights, sample.diagonal.shape
    shares = weights.values / weights.rows[:, None]
    chance = (2 / p + 2 / weights.effective[:, None]) / sample.parts  # var(log size), if Gaussian
    factors = np.ones((items, shares.shape[1]))
    if found := calmed(sample, row_sizes(sample, options), options):
        before = np.maximum(weights.take(found[0]).values, 1e-300)
        factors[found[0]] = np.maximum(found[1].weights.values / before, 1e-100)
    for _ in range(ROUNDS - 1):
        # A row at the mean would otherwise get all the weight.
        logs = np.log(np.maximum(held_out_ratios(sample, options, factors), 1 / GROSS))
        bounded = np.minimum(logs, np.log(GROSS))
        middle = np.vecdot(bounded, shares)[:, None]
        variance = np.vecdot((bounded - middle) ** 2, shares)[:, None]
        real = np.maximum(1 - chance / np.maximum(variance, 1e-300), 0)
        factors = np.exp(-real * (bounded - middle) - (logs - bounded))
    ratios = size_ratios(weights.values / factors, weights.values, weights.effective)
    counted = shares * bounded_shares(ratios, weights.values, weights.rows)
    texture = (counted / factors).sum(-1, keepdims=True) / counted.sum(-1, keepdims=True)
    return reweighted(sample, factors * texture, options)._replace(weights=weights)
