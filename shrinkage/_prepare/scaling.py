"""The stages that choose what to divide each column by."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.prepare.scaling import (
    pilot_ridge,
    pull_together,
    swamped_shares,
    unexplained,
)
from shrinkage._linalg.products import inner_products, pair_sums, strips
from shrinkage._linalg.ridge import ridge_inverse
from shrinkage._linalg.sample import UNSET, Dependence, Sample
from shrinkage._linalg.spectrum import EIGH_ERROR
from shrinkage._prepare.heavy_rows import Sizes, calmed, gross_beyond, row_sizes
from shrinkage._prepare.mistakes import with_gross
from shrinkage._prepare.serial import measure_memory
from shrinkage._support.options import Options

# A column with a gross cell is all one direction, whatever its scale. Left any larger beside
# the others, it would take their digits.
MOST_GROWTH = 1e3  # test_a_gross_cell_stays_in_its_column


def standardise(sample: Sample, options: Options) -> Sample:
    """Give the columns unit length, which keeps the digits of the small ones."""
    return sample._replace(scales=sample.lengths[0])


def _residual_variances(sample: Sample, scales: Array, gram: Array, ridge: Array) -> Array:
    """What a ridge regression on the others leaves of each scaled column."""
    inverse, residual = ridge_inverse(gram, ridge), np.empty_like(scales)
    if not sample.wide:
        unexplained(inverse, ridge, residual)
        return residual
    for run, strip in strips(sample, scales):
        solved = strip @ inverse.mT
        free = np.maximum(1 - np.vecdot(strip, solved).real, 1e-15)
        residual[:, run] = np.vecdot(solved, solved).real * (ridge[:, None] / free) ** 2
    return np.maximum(residual, 1e-300)


def _beneath_spikes(sample: Sample, lengths: Array) -> Array:
    """Start again with a ridge as small as the noise, which huge spikes hid from the first."""
    scales = lengths
    for _ in range(2):
        gram = inner_products(sample, scales)
        values = np.linalg.eigvalsh(gram)
        ridge = 3 * np.nanmedian(np.where(values > 1e-13 * values[:, -1:], values, np.nan), -1)
        residual = _residual_variances(sample, scales, gram, ridge) * (scales / lengths) ** 2
        scales = lengths * np.sqrt(np.where(sample.diagonal > 0, residual, 1))
    return residual


def residual_scales(sample: Sample, sizes: Sizes | None) -> Array:
    (lengths, live), parts = sample.lengths, sample.parts
    if sizes is None:
        rows, inflation = sample.n + 1, np.ones(len(live))
        of_columns, of_rows = np.zeros_like(lengths), -inflation
    else:
        rows, inflation = sample.weights.rows * 1.0, sample.dependence.inflation
        of_columns, of_rows = sizes.of_columns, sizes.of_rows
        if parts == 2:  # as for independent parts of equal size
            of_columns, of_rows = pair_sums(of_columns, 2) / 4 + 0.5 / rows[:, None], of_rows / 4
    gram = inner_products(sample, lengths)
    ridge = pilot_ridge(gram, of_rows, live, rows, inflation)
    residual = _residual_variances(sample, lengths, gram, ridge)
    shares = swamped_shares(residual, ridge)
    if (items := shares.nonzero()[0]).size:
        again = _beneath_spikes(sample.take(items), lengths[items])
        residual[items] *= (again / residual[items]) ** shares[items, None]
    return pull_together(sample.diagonal, residual, of_columns, rows, inflation, parts)


def scale_by_residuals(sample: Sample, options: Options) -> Sample:
    """Scale each column by the spread that the others do not explain, and gross rows do not add."""
    if sample.columns is None:
        scales = UNSET if options.scale is False else residual_scales(sample, None)
        return sample._replace(scales=scales)
    sizes = row_sizes(sample, options)
    found, scales = calmed(sample, sizes, options), UNSET
    if options.scale is not False:
        replaced = found and len(found[0]) == len(sample.diagonal)
        scales = np.empty_like(sample.diagonal) if replaced else residual_scales(sample, sizes)
    if not found:
        return sample._replace(scales=scales)
    items, calm, calm_sizes = found
    if not sample.dependence.replicated.any():  # Gross rows also hide the others' memory.
        calm, fields = measure_memory(calm, options), np.array(sample.dependence)
        fields[:, items] = calm.dependence
        sample = sample._replace(dependence=Dependence(*fields))
    share, units = np.ones(len(sample.diagonal)), np.ones(1)
    if scales is not None:
        lengths = calm.lengths[0]
        growth = sample.lengths[0][items] / lengths
        excess = growth / (MOST_GROWTH * np.quantile(growth, 0.5, -1, method="lower")[:, None])
        least = lengths * (excess - 1) / np.sqrt(calm.weights.rows[:, None])
        scales[items] = units = np.maximum(residual_scales(calm, calm_sizes), least)
    traces = [(part / units / units).sum(-1) for part in (calm.diagonal, sample.diagonal[items])]
    share[items] = np.clip(traces[0] / traces[1], EIGH_ERROR, 1)
    gross = np.zeros(sizes.ratios.shape, bool)
    gross[items] = calm_sizes.ratios > gross_beyond(calm)
    return sample._replace(
        scales=scales, calm=share, findings=with_gross(sample.findings, gross, sample.weights)
    )
