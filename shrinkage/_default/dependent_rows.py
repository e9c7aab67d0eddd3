"""Step 4: if rows depend on each other, raise the small eigenvalues to what distant rows show.

A row that its neighbours can rebuild looks tamer than a new one would, so step 3 leaves the small
variances too small. This step measures that, on stretches of rows that are held out with a gap.
How strongly the rows depend on each other is measured before, in `autocorrelation.py`.
"""

import numpy as np

from shrinkage._default.autocorrelation import LAGS, autocorrelations, span_of
from shrinkage._default.eigenvalues import FEW, Basis, of_average_row, raised
from shrinkage._default.numerics import NEGLIGIBLE, falling, ramp, total
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import (
    Scatter,
    gram,
    power,
    projections,
    sums_of_squares,
    weighted_run,
)
from shrinkage._linalg.spectrum import eigenvectors

HELD_OUT = 1 / 3  # of the rows, from each end. The gap beside them is no longer.
GAP = 3  # spans, after which little autocorrelation is left; test_the_gap_hides_no_variance
# The ceiling on a raised eigenvalue has the share min(CEILING, p/max(FEWEST_ROWS, n)).
# Nearly all of the gain in likelihood lies below that, and nearly all of the harm above.
CEILING = 0.7  # test_dependent_rows_keep_their_variances
FEWEST_ROWS = 50  # test_a_short_table_of_trends_keeps_its_correlations
# If the columns have the span s and the quiet directions q, at most the factor
# exp(OVERFIT · (1 + s)(q − 1) · p/rows) of a variance is hidden.
OVERFIT = 8  # test_a_moving_source_leaves_the_noise_floor


def _with_null_space(along: Array, trace: Array, rank: Array, basis: Basis) -> Array:
    """Keep the first `rank` values, and share what is left of the `trace` among the others."""
    spanned = np.arange(along.shape[1]) < rank
    level = np.maximum(trace - total(along, spanned), 0) / np.maximum(basis.p - rank, 1)
    values = np.repeat(level, basis.size + 1, 1)
    np.copyto(values[:, : along.shape[1]], along, where=spanned)
    return values


def _distant_rows(survey: Survey, basis: Basis) -> Array:
    """The variances of the first and the last third, along the eigenvectors of the far rows."""
    columns = survey.scatter.columns
    weights = survey.weights
    if survey.replicated.any():  # Put replicates side by side.
        order = np.argsort(survey.first, kind="stable")
        columns = np.take_along_axis(columns, order[:, None], -1)
        weights = np.take_along_axis(weights, order, -1)
    # Places are shares of the total weight, so that faded rows make up no third of their own.
    widths = weights / weights.sum(-1, keepdims=True)
    middles = widths.cumsum(-1) - widths / 2
    span = survey.span[:, None]
    reach = GAP * (span - 1 / span)  # in rows; none if they have no autocorrelation
    rows = survey.huber.rows[:, None]
    gap = np.minimum(reach / rows, HELD_OUT)
    doubtful = FEW * np.sign(reach)
    shown = []
    for places in middles, 1 - middles:
        held_out = places < HELD_OUT
        start = total(widths, held_out) + gap
        far = ramp((places - start) / (widths + NEGLIGIBLE), -0.5, 0.5)
        tested = Scatter.of_rows(weighted_run(columns, held_out))
        if tested.wide:
            rest = Scatter.of_rows(weighted_run(columns, far))
        else:  # The gap has fewer rows to multiply than the far ones.
            between = gram(weighted_run(columns, (1 - far) * ~held_out))
            rest = Scatter.of_matrix(survey.scatter.matrix - tested.matrix - between)
        values, vectors = eigenvectors(rest, basis.units)
        rank = np.minimum((values > NEGLIGIBLE * values[:, :1]).sum(-1, keepdims=True), basis.rank)
        # In a short, smooth record the far rows' last directions foretell all the other rows, but
        # no new one. So those are pooled with the null space; test_a_short_smooth_record
        rank = np.minimum(rank, np.maximum(np.round(rows * total(far, widths)) - doubtful, 1))
        along = tested.along(vectors, basis.units)
        shown.append(_with_null_space(along, tested.trace(basis.units)[:, None], rank, basis))
    return np.add(*shown)


def _ceiling(values: Array, survey: Survey, basis: Basis) -> Array:
    """A share, about p/n, of the columns' variance along each direction. Few columns need little.

    A value that is not small may rise too. Independent rows understate it by (1 − p/n)², or about
    2p/n, and step 3 has allowed for only 1/span of that.
    """
    share = np.minimum(CEILING, survey.continuous / np.maximum(FEWEST_ROWS, survey.n))
    # An empty null space leaves more to each direction.
    share = (share * survey.scatter.varying)[:, None] / basis.p
    precisions = (basis.units / survey.scatter.lengths) ** 2
    along = sums_of_squares(basis.vectors, precisions)
    trace = precisions.sum(-1, keepdims=True)
    variances = 1 / (_with_null_space(along, trace, basis.rank, basis) + TINY)
    return share * (variances + values * (2 - 2 / survey.span[:, None]))


def _most_overfit(survey: Survey, basis: Basis) -> Array:
    """The factor by which autocorrelation may hide variance, from the quieter eigenvectors' scores.

    A source that moves or switches on also surprises distant rows. But the noise under it is then
    white, and so step 3 has measured it rightly.
    """
    used = basis._replace(capacity=basis.dof).used
    half = used // 2
    places = np.arange(half.min(), used.max())
    scores = projections(survey.scatter.columns, basis.vectors[:, places], basis.units)
    squares = power(autocorrelations(scores)).max(1)
    rows = survey.huber.rows
    by_chance = (1 + np.log(LAGS)) / rows[:, None]  # about the largest of so many squares
    are_quiet = (half <= places) & (places < used)
    span = span_of(np.maximum(squares - by_chance, -0.5), are_quiet, rows)
    exponent = OVERFIT * (1 + survey.span) * (span - 1) * survey.scatter.varying / rows
    return np.exp(np.clip(exponent, 0, 99))


def allowed_for(values: Array, survey: Survey, basis: Basis, is_series: Array) -> Array:
    """Raise the `values` of step 3. Rows that are no series may be dependent in any order."""
    k = basis.size
    directions = np.clip(basis.p - np.arange(k + 1), 0, np.append(np.ones(k), np.inf))
    ceiling = _ceiling(values, survey, basis)
    if survey.has_rows:
        shown = falling(_distant_rows(survey, basis), directions)
        most = values * _most_overfit(survey, basis)[:, None]
        np.minimum(ceiling, most, out=ceiling, where=is_series & (values > 0))
    else:  # Moments have no distant rows, so take the average one of fewer rows.
        shown = of_average_row(basis._replace(dof=survey.n[:, None]))[0]
    # Held-out specimens are a fair sample of new ones; test_replicates_make_no_spikes
    ceiling = np.where(survey.replicated, np.inf, ceiling)
    return raised(values, shown, ceiling, survey.strength[:, None], directions)
