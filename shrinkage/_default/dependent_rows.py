"""Step 4: if rows depend on each other, raise the small eigenvalues to what distant rows show.

A row that its neighbours can rebuild looks tamer than a new one would, so step 3 leaves the small
variances too small. This step measures that, on stretches of rows that are held out with a gap.
"""

import numpy as np

from shrinkage._default.autocorrelation import LAGS, autocorrelations, span_of
from shrinkage._default.eigenvalues import falling
from shrinkage._default.quantiles import ramp
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import Scatter, power, projections
from shrinkage._linalg.spectrum import eigenvectors

HELD_OUT = 1 / 3  # of the rows, from each end. The gap beside them is no longer.
GAP = 3  # times the span, after which little autocorrelation is left; test_autocorrelated_rows
# An eigenvalue is raised to at most min(CEILING, p/max(FEWEST_ROWS, n)) of the columns' variance.
# Nearly all of the gain in likelihood lies below that, and nearly all of the harm above.
CEILING = 0.7  # test_the_ceiling_keeps_seasons_and_trends
FEWEST_ROWS = 50  # test_the_ceiling_keeps_seasons_and_trends
# If the columns have the span s and the quiet directions q, at most the factor
# exp(OVERFIT · (1 + s)(q − 1) · p/rows) of a variance is hidden.
OVERFIT = 8  # test_a_moving_source_leaves_the_noise_floor
RESOLVED = 1e-10  # Below this, beside the largest eigenvalue, lies the rounding of stored data.
NEGLIGIBLE = 1e-13  # and below this, that of the decomposition


def with_null_space(along: Array, total: Array, rank: Array, p: Array) -> Array:
    """Keep the first `rank` values, and share what is left of the `total` among the others."""
    spanned = np.arange(along.shape[1]) < rank[:, None]
    level = np.maximum(total - np.vecdot(spanned, along), 0) / np.maximum(p - rank, 1)
    values = np.repeat(level[:, None], along.shape[1] + 1, 1)
    np.copyto(values[:, :-1], along, where=spanned)
    return values


def _weighted(columns: Array, weights: Array) -> Array:
    """The run of rows that any item gives a weight, under those `weights`."""
    used = np.flatnonzero(weights.any(0))
    run = slice(used[0], used[-1] + 1)
    return columns[..., run] * np.sqrt(weights[:, None, run])


def distant_rows(survey: Survey, units: Array, rank: Array, p: Array, directions: Array) -> Array:
    """The variances of the first and the last third, along the eigenvectors of the far rows."""
    columns = survey.scatter.columns
    weights = survey.weights
    if survey.repeats.any():  # Put replicates side by side.
        order = np.argsort(survey.first, kind="stable")
        columns = np.take_along_axis(columns, order[:, None], -1)
        weights = np.take_along_axis(weights, order, -1)
    # Places are shares of the total weight, so that faded rows make up no third of their own.
    widths = weights / weights.sum(-1, keepdims=True)
    before = widths.cumsum(-1) - widths
    gap = np.minimum(GAP * (survey.span - 1) / survey.huber.rows, HELD_OUT)[:, None]
    shown: Array = np.zeros(directions.shape)
    for places in before, 1 - widths - before:
        held_out = (places + widths / 2 < HELD_OUT) | (places < 1e-9)
        end = np.vecdot(held_out, widths)[:, None]
        far = ramp(places - end - gap, -widths - TINY, 0) * ~held_out
        values, vectors = eigenvectors(
            Scatter.of_rows(_weighted(columns, far + 1e-30 * ~held_out)), units
        )
        tested = _weighted(columns, 1.0 * held_out) / units[..., None]
        along = power(vectors.conj() @ tested).sum(-1)
        spanned = np.minimum((values > NEGLIGIBLE * values[:, :1]).sum(-1), rank)
        part = with_null_space(along, power(tested).sum((1, 2)), spanned, p)
        shown += part[:, np.minimum(np.arange(shown.shape[1]), along.shape[1])]
    return falling(shown, directions, np.count_nonzero(directions, -1))


def ceilings(survey: Survey, vectors: Array, units: Array, rank: Array, p: Array) -> Array:
    """A share of the columns' variance along each direction. Few columns need little."""
    share = np.minimum(CEILING, survey.continuous / np.maximum(FEWEST_ROWS, survey.n))
    share *= survey.scatter.varying / p  # An empty null space leaves more to each direction.
    precisions = (units / survey.scatter.lengths) ** 2
    along = (power(vectors) @ precisions[..., None])[..., 0]
    return share[:, None] / (with_null_space(along, precisions.sum(-1), rank, p) + TINY)


def most_overfit(survey: Survey, values: Array, vectors: Array, units: Array, rank: Array) -> Array:
    """The factor by which autocorrelation may hide variance, from the quieter eigenvectors' scores.

    A source that moves or switches on also surprises distant rows. But the noise under it is then
    white, and so step 3 has measured it rightly.
    """
    resolved = np.minimum((values > RESOLVED * values[:, :1]).sum(-1), rank)[:, None]
    start = resolved // 2
    places = np.arange(start.min(), resolved.max())
    scores = projections(survey.scatter.columns, vectors[:, places], units)
    squares = power(autocorrelations(scores, np.vecdot(scores, scores).real)).max(1)
    rows = survey.huber.rows
    by_chance = (1 + np.log(LAGS)) / rows[:, None]  # the mean of the largest of LAGS squares
    are_quiet = (start <= places) & (places < resolved)
    span = span_of(np.maximum(squares - by_chance, -0.5), are_quiet, rows)
    exponent = OVERFIT * (1 + survey.span) * (span - 1) * survey.scatter.varying / rows
    return np.exp(np.clip(exponent, 0, 99))
