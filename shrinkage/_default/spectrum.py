"""Steps 3 and 4 together: which of them each item takes, and what its null space gets."""

import numpy as np

from shrinkage._default import dependent_rows
from shrinkage._default.eigenvalues import Basis, are_homogeneous, of_average_row, of_rows
from shrinkage._default.numerics import falling, total
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import squared_projections
from shrinkage._linalg.selection import selection, some_of, within_items
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options

# Rows depend on each other if they span too little, as after detrending. Stored with few digits,
# they show that as such a drop from one of the smaller eigenvalues to the next.
DROP = 0.01  # test_a_few_detrended_rows_may_be_rounded, test_skewed_parts_beside_their_totals
# A relation among the columns is believed as far as over this many spare rows obey it.
OBEYING = 5  # test_a_relation_is_believed_as_more_rows_obey_it
# The leverage of a row that alone spans a direction, but for rounding.
LONE = 0.9999  # test_new_rows_of_sparse_counts_leave_the_span


def _lacks_rank(basis: Basis) -> Array:
    full = np.minimum(basis.capacity, basis.p)
    places = np.arange(1, basis.size) / full
    drops = basis.values[:, 1:] < DROP * basis.values[:, :-1]
    return (basis.rank < full) | (drops & (places > 0.5) & (places < 1)).any(-1, keepdims=True)


def _lone_rows(survey: Survey, basis: Basis) -> Array:
    """How many rows alone span a direction, as in sparse counts."""
    squares = squared_projections(survey.scatter.columns, basis.vectors, basis.units)
    leverages = np.vecdot(squares, (basis.spanned / (basis.values + TINY))[:, None])
    return np.count_nonzero(leverages > LONE * survey.shares, -1, keepdims=True)


def _null_floor(basis: Basis, least: Array, lone_rows: Array | int) -> Array:
    """For dependent columns: what linear shrinkage gives, fading as more rows obey their relation.

    Lone rows show that new ones will leave the span (Good, 1953).
    """
    trace = basis.values.sum(-1, keepdims=True)
    shares = basis.values / trace
    purity = total(shares, shares)
    intensity = (1 + purity) / basis.dof / np.maximum(purity - 1 / basis.p, TINY)
    linear = trace / basis.p * np.minimum(intensity, 1)
    doubt = (OBEYING + lone_rows) / np.maximum(basis.capacity - basis.rank, 1)
    return np.minimum(least, linear) * np.minimum(doubt, 1)


def _finished(values: Array, rest: Array, basis: Basis, p: int, lone_rows: Array | int) -> Shrunk:
    """Add the `rest` of the eigenvalues, which was not shrunk, and fill the null space."""
    rank = basis.rank
    places = np.arange(values.shape[1])
    spanned = places < rank
    values[:, :-1] += np.maximum(rest, 0) * spanned[:, :-1]
    is_null = places == rank
    falling(values, np.where(is_null, basis.p - rank, spanned))
    floor = least = total(values, places + 1 == rank)
    if rank.min() < p:  # Otherwise a lower floor would only cost digits.
        null = np.maximum(total(values, is_null), _null_floor(basis, least, lone_rows))
        floor = np.where(rank < p, np.minimum(null, least), least)
    return Shrunk(np.where(spanned, values, floor)[:, :-1], floor.ravel(), rank.ravel())


def of_eigenvalues(spectrum: Spectrum, options: Options) -> Shrunk:
    """The rule for eigenvalues alone."""
    rank, dof, p = np.stack(np.broadcast_arrays(spectrum.rank, spectrum.n, spectrum.p))[..., None]
    basis = Basis(spectrum.values, dof, dof, rank, dof, p, dof)
    values, part = of_average_row(basis)
    shrunk = _finished(values, spectrum.values - part, basis, spectrum.p, 0)
    return shrunk._replace(rank=spectrum.rank)


def _step_three(survey: Survey, basis: Basis) -> tuple[Array, Array, Array]:
    """As `of_rows`. Rows that depend on each other tell no more than their average does."""
    some = None
    if survey.has_rows:
        some = selection((survey.strength == 0) & ~are_homogeneous(survey, basis))
    if isinstance(some, slice):
        return of_rows(survey, basis)
    values, part = of_average_row(basis)
    ratios = np.zeros(survey.weights.shape)
    if some is not None:
        values[some], part[some], ratios[some] = of_rows(
            some_of(survey, some), some_of(basis, some)
        )
    return values, part, ratios


def shrunk_spectrum(survey: Survey, basis: Basis, has_outliers: bool) -> tuple[Shrunk, Array]:
    """From the `basis` of all the rows. Also return each row's distance over a typical row's."""
    eigenvalues = basis.values
    lacks_rank = _lacks_rank(basis) & survey.has_rows
    survey = survey._replace(strength=np.maximum(survey.strength, lacks_rank.ravel()))
    if has_outliers:  # The variances of the Huber-weighted rows need not fall in the same order.
        totals = survey.scatter.along(basis.vectors, basis.units) * basis.spanned
        order = within_items(np.argsort(-totals, kind="stable"))
        basis = basis._replace(values=totals[order], vectors=basis.vectors[order])
    values, part, ratios = _step_three(survey, basis)
    some = selection(survey.strength)
    if some is not None:
        # Where few or smooth rows have lost rank, their quiet directions hold nothing to measure.
        is_short = basis.p * np.minimum(survey.span[:, None], 2) >= basis.capacity
        is_series = ~(survey.replicated | lacks_rank & is_short)
        own = some_of(survey, some), some_of(basis, some)
        values[some] = dependent_rows.allowed_for(values[some], *own, is_series[some])
    if has_outliers:
        values[order] = values[:, :-1].copy()
        part[order] = part.copy()
    lone_rows = _lone_rows(survey, basis) if (lacks_rank & (basis.rank < basis.p)).any() else 0
    return _finished(values, eigenvalues - part, basis, basis.units.shape[1], lone_rows), ratios
