"""Steps 3 and 4 together: which of them each item takes, and what its null space gets."""

import numpy as np

from shrinkage._default import dependent_rows, eigenvalues
from shrinkage._default.eigenvalues import Extent
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import selection, squared_projections
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options

# Rows depend on each other if they span too little, as after detrending. Stored with few digits,
# they show that as such a drop from one of the smaller eigenvalues to the next.
DROP = 0.01  # test_dependent_rows_keep_their_variances
# A relation among the columns is believed as far as more rows than this obey it by no necessity.
OBEYING = 5  # test_a_miscounted_matrix_or_a_repeated_row_in_a_stream


def _rank_before_drop(values: Array, extent: Extent) -> tuple[Array, Array]:
    """And the rank that independent rows would have."""
    full = np.minimum(extent.capacity.round(), extent.p)[:, None]
    places = np.arange(1, values.shape[1])
    drops = (values[:, 1:] < DROP * values[:, :-1]) & (full // 2 < places) & (places < full)
    before = np.where(drops, places, values.shape[1]).min(-1, initial=values.shape[1])
    return np.minimum(extent.rank, before), full[:, 0]


def _null_floor(totals: Array, least: Array, extent: Extent, lone_rows: Array | int) -> Array:
    """For dependent columns: what linear shrinkage gives, fading as more rows obey their relation.

    Rows that alone span a direction show that new ones will leave the span (Good, 1953).
    """
    trace = totals.sum(-1)
    shares = totals / trace[:, None]
    purity = np.vecdot(shares, shares)
    intensity = (1 + purity) / extent.dof / np.maximum(purity - 1 / extent.p, TINY)
    linear = trace / extent.p * np.minimum(intensity, 1)
    belief = (OBEYING + lone_rows) / np.maximum(extent.capacity - extent.rank, 1)
    return np.minimum(least, linear) * np.minimum(belief, 1)


def _finished(
    values: Array, shrunk: Array, spectrum: Spectrum, extent: Extent, lone_rows: Array | int = 0
) -> Shrunk:
    """Add back the part of the eigenvalues that was not `shrunk`, and fill the null space."""
    rank = extent.rank
    places = np.arange(values.shape[1])
    null = np.arange(len(rank)), rank
    values[:, :-1] += np.maximum(spectrum.values - shrunk, 0) * (places[:-1] < rank[:, None])
    directions = np.ones(values.shape)
    directions[null] = extent.p - rank
    eigenvalues.falling(values, directions, rank + (extent.p > rank))
    least = values[null[0], rank - 1]
    floor = np.minimum(values[null], least)
    if rank.min() < spectrum.p:
        floor = np.maximum(floor, _null_floor(shrunk, least, extent, lone_rows))
    floor = np.where(rank == spectrum.p, least, floor)  # A lower one would cost digits.
    return Shrunk(np.where(places < rank[:, None], values, floor[:, None])[:, :-1], floor, rank)


def of_eigenvalues(spectrum: Spectrum, options: Options) -> Shrunk:
    """The rule for eigenvalues alone."""
    dof = spectrum.n + np.zeros(len(spectrum.rank))
    extent = Extent(spectrum.rank, dof, spectrum.p + 0 * dof, dof)
    values = eigenvalues.of_average_row(spectrum.values, extent)
    return _finished(
        values, spectrum.values * extent.spanned(values.shape[1] - 1), spectrum, extent
    )


def shrunk_spectrum(
    sample: Sample, survey: Survey, spectrum: Spectrum, vectors: Array, units: Array, p: Array
) -> tuple[Shrunk, Array]:
    """Of the columns over their `units`. Also return each row's distance over a typical row's."""
    items, k = spectrum.values.shape
    columns = survey.scatter.columns
    has_rows = survey.weights.size > 0
    extent = Extent(spectrum.rank, survey.capacity, p, survey.dof)
    strength = survey.strength
    if has_rows:
        lacks_rank = np.less(*_rank_before_drop(spectrum.values, extent))
        strength = np.maximum(strength, lacks_rank)
    totals = spectrum.values
    if survey.scatter is not sample.scatter:
        # The eigenvectors are those of all the rows, so the weighted ones' sums need not fall.
        totals = squared_projections(columns, vectors, units).sum(1) * extent.spanned(k)
        order = np.argsort(-totals, kind="stable")
        totals = np.take_along_axis(totals, order, 1)
        vectors = np.take_along_axis(vectors, order[..., None], 1)

    # Step 3. Dependent rows tell no more than their average does.
    values = np.zeros((items, k + 1))
    shrunk = np.zeros((items, k))
    ratios = np.zeros(survey.weights.shape)
    averaged = strength if has_rows else np.ones(items)
    if (some := selection(averaged < 1)) is not None:
        squares = squared_projections(columns[some], vectors[some], units[some])
        own = extent.take(some)
        found = eigenvalues.of_rows(
            squares, totals[some], survey.shares[some], survey.huber.take(some), own
        )
        part = 1 - averaged[some, None]
        values[some] = part * found[0]
        shrunk[some] = part * found[1] * own.spanned(k)
        ratios[some] = found[2]
    if (some := selection(averaged > 0)) is not None:
        own = extent.take(some)
        own = own._replace(capacity=np.minimum(own.capacity, own.dof))
        values[some] += averaged[some, None] * eigenvalues.of_average_row(totals[some], own)
        shrunk[some] += averaged[some, None] * totals[some] * own.spanned(k)

    # Step 4.
    if (some := selection(strength > 0)) is not None:
        own = extent.take(some)
        dependent = survey.take(some)
        directions = np.clip(own.p[:, None] - np.arange(k + 1), 0, np.r_[np.ones(k), np.inf])
        ceiling = dependent_rows.ceilings(dependent, vectors[some], units[some], own.rank, own.p)
        if has_rows:
            shown = dependent_rows.distant_rows(dependent, units[some], own.rank, own.p, directions)
            used = np.minimum(own.rank, own.dof.round()).astype(int)
            factor = dependent_rows.most_overfit(
                dependent, totals[some], vectors[some], units[some], used
            )
            # Replicates, and wide rows that span too little, are dependent in any order.
            is_ordered = (dependent.repeats == 0) & ~(lacks_rank[some] & (own.p >= own.capacity))
            bounded = is_ordered[:, None] & (values[some] > 0)
            np.minimum(ceiling, values[some] * factor[:, None], out=ceiling, where=bounded)
        else:  # Moments have no distant rows, so take the average one of fewer rows.
            shown = eigenvalues.of_average_row(totals[some], own._replace(dof=dependent.n))
        values[some] = eigenvalues.raised(values[some], shown, ceiling, strength[some], directions)

    lone_rows = np.zeros(items)
    if has_rows and (some := selection(extent.rank < np.minimum(p, extent.capacity))) is not None:
        inverse = extent.take(some).spanned(k) / (totals[some] + TINY)
        leverages = np.vecdot(
            squared_projections(columns[some], vectors[some], units[some]), inverse[:, None]
        )
        lone_rows[some] = np.count_nonzero(leverages > (1 - 1e-4) * survey.shares[some], -1)
    if survey.scatter is not sample.scatter:
        back = order.argsort()
        values[:, :k] = np.take_along_axis(values, back, 1)
        shrunk = np.take_along_axis(shrunk, back, 1)
    return _finished(values, shrunk, spectrum, extent, lone_rows), ratios
