"""Leave-one-out shrinkage: the variance that a left-out row shows along each sample eigenvector."""

from functools import lru_cache

import numpy as np

from shrinkage.kernels.held_out import average_groups, combine, leverages
from shrinkage.kernels.jit import Array
from shrinkage.kernels.secular import held_out_residues
from shrinkage.options import Options
from shrinkage.parallel import run_pairwise
from shrinkage.spectrum import Shrunk, Spectrum

GROUPS = 24  # 12 groups, or one a row, score the same to 0.01 nats on real data
MOST_INFLATION = 0.3  # of the other directions by one row, as a mean log
OUTLIER_RATIO = 20.0  # the least number of ordinary rows that would inflate them as much


@lru_cache(maxsize=32)
def _groups(rows: int) -> tuple[Array, int]:
    """Where groups of like leverage end, and how many of the first rows can be outliers."""
    ends = np.geomspace(1, rows, GROUPS).round() if rows > GROUPS else np.arange(1, rows + 1)
    ends = np.unique(ends).astype(np.int64)
    return ends, min(int((ends == np.arange(1, len(ends) + 1)).sum()), (rows + 2) // 8)


def _distrust(n: float) -> float:
    """With very few rows the differences between the values are mostly noise."""
    return min(1.0, 25 / n**2) * max(0.0, 1 - n / 20)


def _variances(
    spectrum: Spectrum, averages: Array, totals: Array, limits: Array
) -> tuple[Shrunk, Array]:
    values, rank, n, source = spectrum.values, spectrum.rank, spectrum.n, spectrum.source
    residues = np.empty_like(averages)
    run_pairwise(
        lambda part: held_out_residues(values, rank, averages, part.start, part.stop, residues),
        values.shape[1],
    )
    live = np.full(len(rank), spectrum.p) if source is None else (source.diagonal > 0).sum(-1)
    shrunk, ignored = np.empty_like(values), np.empty(len(rank), np.int64)
    combine(
        residues,
        averages,
        totals,
        values,
        rank,
        live,
        float(n),
        _distrust(n),
        limits,
        shrunk,
        ignored,
    )
    return Shrunk(shrunk, shrunk[:, -1].copy(), rank), ignored


def shrink_by_average_row(spectrum: Spectrum, options: Options) -> Shrunk:
    """Without the rows, leave out the average one."""
    totals = np.full((len(spectrum.rank), 1), float(spectrum.n))
    return _variances(
        spectrum, spectrum.values[:, None] / spectrum.n, totals, np.empty((len(totals), 0))
    )[0]


def shrink_by_rows(
    spectrum: Spectrum,
    projections: Array,
    gains: Array,
    shares: Array,
    serial: Array,
    weights: Array | None,
) -> tuple[Shrunk, dict[int, Array]]:
    """Leave out each row, given the sizes of its `projections` on the eigenvectors.

    Leaving out row i takes ``gains[serial[item], i]`` times its outer product from the sample
    covariance, and the result counts ``shares[item, i]`` times. Given the rows' `weights`, an
    independent row that would inflate all directions does not count. Those are returned by item.
    """
    items, rows, k = projections.shape
    leverage = np.empty((items, rows))
    leverages(projections, spectrum.values, spectrum.rank, leverage)
    order, (ends, alone) = leverage.argsort(), _groups(rows)
    averages, totals = np.empty((items, len(ends), k)), np.empty((items, len(ends)))
    average_groups(projections, order, ends, gains, shares, serial, averages, totals)
    limits = np.empty((items, 0))
    if weights is not None:
        limits = np.maximum(
            np.log1p(weights[order[:, :alone]] * (OUTLIER_RATIO / rows)), MOST_INFLATION
        )
        limits[serial] = np.inf
    shrunk, ignored = _variances(spectrum, averages, totals, limits)
    return shrunk, {item: order[item, : ignored[item]] for item in ignored.nonzero()[0]}
