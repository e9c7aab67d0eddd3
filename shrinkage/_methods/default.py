"""The default estimator on data: tidy the rows, scale the columns, leave each row out."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.columns import standardise
from shrinkage._kernels.prepare.scaling import spreads
from shrinkage._kernels.prepare.survey import find_gross, has_repeats
from shrinkage._linalg.factors import Factors, Remarks, assemble
from shrinkage._linalg.scatter import Scatter, from_rows
from shrinkage._linalg.spectrum import decompose
from shrinkage._methods.loo import Rows, shrink_by_rows
from shrinkage._prepare import serial as time_order
from shrinkage._prepare.scaling import residual_scales
from shrinkage._prepare.unusual_rows import reweigh
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights, weigh

MOST_ROUNDS = 6  # of leaving out gross outliers, each of which can hide smaller ones
FEWEST_ROWS = 6  # to call one of them an outlier


def column_spreads(scatter: Scatter) -> tuple[Array, Array]:
    """The length of each column, never zero, and the number that are not constant."""
    lengths, live = np.empty_like(scatter.diagonal), np.empty(len(scatter.diagonal), np.int64)
    spreads(scatter.diagonal, lengths, live)
    return lengths, live


class Survey(NamedTuple):
    """Standardised data, and what the pass over them has shown."""

    scatter: Scatter
    live: Array  # (items,): the number of columns that are not constant
    marks: Array  # (items, rows): equal for equal rows
    sizes: Array  # (items, rows): squared lengths
    repeated: Array  # (items,): whether any marks are equal


def standardised(X: Array, weights: Weights, assume_centered: bool) -> Survey:
    scatter = from_rows(X, weights, assume_centered)
    assert scatter.columns is not None
    scatter.scales, live = column_spreads(scatter)
    marks, sizes = np.zeros((2, len(X), len(weights.values)))
    standardise(scatter.columns, scatter.scales, np.sqrt(weights.values), marks, sizes)
    repeated = np.empty(len(X), bool)
    has_repeats(marks.view(np.int64), repeated)
    return Survey(scatter, live, marks, sizes, repeated)


def scale_columns(scatter: Scatter, live: Array, options: Options) -> Array:
    """Rescale a standardised scatter for decomposition; return the further division it took."""
    if options.scale is False:
        return scatter.rescale(np.ones_like(scatter.diagonal))
    return scatter.rescale(residual_scales(scatter, live))


def _leave_out(scatter: Scatter, live: Array, weights: Weights, options: Options) -> Factors:
    assert scatter.columns is not None
    items, _, rows = scatter.columns.shape
    centred = not options.assume_centered
    if options.rows == "auto":
        serial = time_order.detect(scatter.columns, live, weights.effective, centred)
    else:
        serial = np.full(items, options.rows == "serial")

    # Leaving out an independent row also moves the mean; a rotated one (second gain) does not.
    shares = 1 - weights.values[None] * (centred / rows)
    gains = np.full((2, rows), 1 / scatter.divisor)
    gains[0] /= shares[0]
    caution, count = np.zeros(items), np.count_nonzero(serial)
    if count == items:
        scatter.columns, shares, caution = time_order.decorrelate(
            scatter.columns, live, weights, centred
        )
    elif count:
        shares = shares.repeat(items, axis=0)
        rotated = time_order.decorrelate(scatter.columns[serial], live[serial], weights, centred)
        scatter.columns[serial], shares[serial], caution[serial] = rotated

    further = scale_columns(scatter, live, options)
    spectrum, vectors = decompose(scatter)
    readers = vectors.conj() if scatter.wide else vectors.conj() / further[:, None]
    guarded = weights.values if options.outliers == "auto" else None
    shrunk, outliers = shrink_by_rows(
        spectrum,
        Rows(scatter.columns, serial, gains, shares, guarded, live, rows - centred, caution),
        readers,
    )
    fit = assemble(shrunk, spectrum, vectors, options, serial)
    for item, found in outliers.items():
        fit.remarks[item] = Remarks(outliers=tuple(sorted(weights.positions[found].tolist())))
    return fit


def fit_default(
    X: Array,
    weights: Weights,
    options: Options,
    copies: Array | None = None,
    rounds: int = MOST_ROUNDS,
) -> Factors:
    """Estimate from `X`, of shape (items, rows, p). An item with unusual rows is fitted again."""
    scatter, live, marks, sizes, repeated = standardised(X, weights, options.assume_centered)
    gross = np.zeros(len(X), bool)
    if options.outliers == "auto" and rounds and weights.effective >= FEWEST_ROWS:
        find_gross(sizes, weights.values, gross)
    fit = _leave_out(scatter, live, weights, options)
    for item in (repeated | gross).nonzero()[0]:
        suspect = sizes[item] if gross[item] and live[item] > 1 else None
        if not (found := reweigh(X[item], weights, marks[item], suspect)):
            continue
        raw, merged, remarks = found
        counts, left = (copies, rounds - 1) if merged is None else (merged, rounds)
        try:
            again = fit_default(X[item : item + 1], weigh(raw, counts), options, counts, left)
        except ItemError:  # The other rows alone do not make an estimate.
            continue
        later = again.remarks[0] or Remarks()
        outliers = tuple(sorted(remarks.outliers + later.outliers))
        again.remarks[0] = Remarks(remarks.repeats + later.repeats, outliers)
        fit.put(slice(item, item + 1), again)
    return fit
