"""Leave-one-out shrinkage: the variance that a left-out row shows along each sample eigenvector."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.held_out import average_groups, combine, leverages
from shrinkage._kernels.methods.secular import held_out_residues
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_pairwise

GROUPS = 16  # One group a row scores the same to 0.01 nats on real data
MOST_INFLATION = 0.3  # of the other directions by one row, as a mean log
OUTLIER_RATIO = 20.0  # the least number of ordinary rows that would inflate them as much
LARGE, PROJECTED_ROWS, SKETCH_STEP = 700, 400, 24  # see `_condensed`


class Rows(NamedTuple):
    """Rows that can be left out one at a time."""

    columns: Array  # (items, p, rows)
    serial: Array  # (items,): whether they are frequencies
    gains: Array  # (2, rows), by `serial`: a row's part of the covariance over its outer product
    shares: Array  # (items or 1, rows): how many times each row counts
    weights: Array | None  # (rows,), if outliers are to be passed over
    live: Array  # (items,): the number of columns that are not constant
    spanned: int  # the rank that the rows would have in general position
    caution: Array  # (items,): the share by which to raise the values below the mean


@lru_cache(maxsize=32)
def _groups(rows: int) -> tuple[Array, int]:
    """Where groups of like leverage end, and how many of the first rows can be outliers."""
    ends = np.geomspace(1, rows, GROUPS).round() if rows > GROUPS else np.arange(1, rows + 1)
    ends = np.unique(ends).astype(np.int64)
    return ends, min(int((ends == np.arange(1, len(ends) + 1)).sum()), (rows + 2) // 8)


def _distrust(n: float) -> float:
    """With very few rows the differences between the values are mostly noise."""
    return min(1.0, 25 / n**2) * max(0.0, 1 - n / 20)


def _hidden(rank: Array, live: Array | int, spanned: float) -> Array:
    """If each row takes a dimension with it, the last residue is also that of this many others."""
    return (live - rank) * ((rank > spanned - 0.5) & (live > rank))


def _variances(
    spectrum: Spectrum, averages: Array, totals: Array, hidden: Array, caution: Array, limits: Array
) -> tuple[Shrunk, Array]:
    values, rank, n = spectrum.values, spectrum.rank, spectrum.n
    residues = np.empty_like(averages)
    run_pairwise(
        lambda part: held_out_residues(values, rank, averages, part.start, part.stop, residues),
        values.shape[1],
        cost=3 * averages.shape[1],
    )
    shrunk, ignored = np.empty_like(values), np.empty(len(rank), np.int64)
    combine(
        residues,
        totals,
        values,
        rank,
        hidden,
        float(n),
        _distrust(n),
        caution,
        limits,
        shrunk,
        ignored,
    )
    return Shrunk(shrunk, shrunk[:, -1].copy(), rank), ignored


def shrink_by_average_row(spectrum: Spectrum, options: Options) -> Shrunk:
    """Without the rows, leave out the average one."""
    (_, rank, _, p, n, source), items = spectrum, len(spectrum.rank)
    hidden = _hidden(rank, p if source is None else (source.diagonal > 0).sum(-1), n)
    averages, totals = spectrum.values[:, None] / n, np.full((items, 1), float(n))
    return _variances(spectrum, averages, totals, hidden, np.zeros(items), np.empty((items, 0)))[0]


def _projected(columns: Array, readers: Array) -> Array:
    projections = columns.mT @ readers.mT
    return np.abs(projections) if projections.dtype.kind == "c" else projections


def _by_leverage(projections: Array, values: Array, rank: Array, rows: Rows) -> Array:
    leverage = np.empty(projections.shape[:2])
    leverages(projections, values, rank, rows.gains, rows.serial, leverage)
    return leverage.argsort()


def _condensed(spectrum: Spectrum, rows: Rows, readers: Array) -> tuple[Array, Rows, Array]:
    """Project only the rows of high leverage of one large item, and get the others' sum for free.

    A sample of the eigenvectors picks them. Return the projections, the rows, and their positions.
    """
    assert spectrum.source is not None
    rank, divisor = spectrum.rank[0], spectrum.source.divisor
    sample = np.r_[: min(SKETCH_STEP, rank), SKETCH_STEP:rank:SKETCH_STEP]
    sketch = _projected(rows.columns, readers[:, sample])
    sketch[..., SKETCH_STEP:] *= SKETCH_STEP**0.5
    values, count = spectrum.values[:, sample].copy(), np.array([len(sample)])
    order = _by_leverage(sketch, values, count, rows)[0]
    chosen, others = np.sort(order[:PROJECTED_ROWS]), order[PROJECTED_ROWS:]
    kept = np.r_[chosen, others[0]]  # The last place is for the average of the others.
    projections = _projected(rows.columns.take(kept, axis=2), readers)
    rest = spectrum.values[0] * divisor - np.einsum("ij,ij->j", *[projections[0, :-1]] * 2)
    projections[0, -1] = np.sqrt(np.maximum(rest, 0) / len(others))
    gains, shares = rows.gains.take(kept, axis=1), rows.shares.take(kept, axis=1)
    shares[0, -1] = rows.shares[0, others].sum()
    gains[:, -1] = len(others) / shares[0, -1] / divisor
    return projections, rows._replace(gains=gains, shares=shares), kept


def shrink_by_rows(
    spectrum: Spectrum, rows: Rows, readers: Array
) -> tuple[Shrunk, dict[int, Array]]:
    """Leave out each row; `readers` take the rows to their projections on the eigenvectors.

    Also return, by item, the rows that did not count since they would inflate all directions.
    """
    (items, k, p), count, positions = readers.shape, rows.columns.shape[-1], None
    if items == 1 and k >= LARGE and count > max(p, 2 * PROJECTED_ROWS):
        projections, rows, positions = _condensed(spectrum, rows, readers)
    else:
        projections = _projected(rows.columns, readers)
    order = _by_leverage(projections, spectrum.values, spectrum.rank, rows)
    ends, alone = _groups(order.shape[1])
    averages, totals = np.empty((items, len(ends), k)), np.empty((items, len(ends)))
    average_groups(projections, order, ends, rows.gains, rows.shares, rows.serial, averages, totals)
    suspects = order[:, :alone] if positions is None else positions[order[:, :alone]]
    limits = np.empty((items, 0))
    if rows.weights is not None:
        limits = np.maximum(
            np.log1p(rows.weights[suspects] * (OUTLIER_RATIO / count)), MOST_INFLATION
        )
        limits[rows.serial] = np.inf
    hidden = _hidden(spectrum.rank, rows.live, rows.spanned)
    shrunk, ignored = _variances(spectrum, averages, totals, hidden, rows.caution, limits)
    return shrunk, {int(item): suspects[item, : ignored[item]] for item in ignored.nonzero()[0]}
