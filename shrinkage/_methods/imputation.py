"""Estimates from rows with gaps, by stochastic EM with held-out draws.

Each round draws the gaps of every fold of rows from a fit to the other folds, and fits all the
filled rows. The result is the mean of the rounds' fits. Conditional means in place of draws, or
draws from a fit that has seen the row, would confirm the fit's own errors more with each round.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.averaging import blended, log_volume
from shrinkage._linalg.conditional import given_observed, standard_noise
from shrinkage._linalg.factors import Factors, gather
from shrinkage._methods.pipeline import fit_rows
from shrinkage._prepare.gaps import Means, first_filling, require_values
from shrinkage._prepare.row_sizes import fit_tails
from shrinkage._support.inputs import ItemError, working_dtype
from shrinkage._support.options import Options
from shrinkage._support.weights import Segments, Weights, weights_of

Fit = Callable[[Array, Array | None, Segments | None, Options], Factors]  # of complete rows
Guide = Callable[[Array, Weights, Options], Factors]  # the fit that the gaps are drawn from

AVERAGED, FOLDS = 10, 4  # More of either gains a few thousandths of a nat, at a cost in step.
# A round that takes this much off the log determinant, by column and beyond chance, is still
# finding relations that the first filling missed. The average then starts again.
SETTLED, MOST_ROUNDS = 0.05, 48  # test_close_relations_beyond_a_few_factors_are_found
# Through the other rows' draws a fit still sees some of a held row, and so thinks it predicts
# better than it does. The draws make up for up to this many degrees of freedom of each column.
ABSORBED = 16  # test_short_columns_do_not_look_predictable
# In typical rows. A larger one holds a mistake, and says nothing about its own gaps.
MISTAKEN = 100.0  # test_a_gross_cell_does_not_spread_through_the_gaps


def _completions(
    rows: Array,
    weights: Array,
    means: Means,
    segments: Segments | None,
    options: Options,
    guide: Guide,
) -> Iterator[tuple[Array, Array]]:
    """Yield one buffer again and again, with new draws in its gaps, and whether it has settled.

    The rows are Gaussian but for their sizes, so that calm days get calm draws. The draws come
    from the default method whatever the user's, since it predicts best and is never singular.
    """
    items, count, p = rows.shape
    used, item = weights > 0, np.arange(items)[:, None]
    seen = ~np.isnan(rows) & used[..., None]
    # Chance goes by a row's place among those that count, so other rows and items change nothing.
    places: Array = np.maximum(used.cumsum(1) - 1, 0)
    noise = standard_noise(0, (count, p), working_dtype(rows))[places]
    filled, gaps, sizes, twins = first_filling(rows, seen, weights, means, noise)
    default = Options(
        "loo",
        assume_centered=options.assume_centered,
        rows=options.rows,
        outliers="keep",
        pool=options.pool,
    )
    enough, before = SETTLED + 1 / np.sqrt(seen.sum((1, 2))), np.full(items, np.inf)
    values, counted = seen.sum(1), used.sum(1)
    parts = 1 + (rows.dtype.kind == "c")
    known = parts * np.maximum(p - gaps.sum(2), 1)
    distances = np.full((items, count), np.nan)
    for turn in range(MOST_ROUNDS):
        volume = np.zeros(items)
        # Opposite draws in each pair of rounds cancel most of their noise in the mean.
        noise = -noise if turn % 2 else standard_noise(turn + 1, (count, p), noise.dtype)[places]
        order = np.argsort(np.random.default_rng(turn).random((count,))[places] + ~used)
        for fold in range(min(FOLDS, count)):
            held = item, np.sort(order[:, fold::FOLDS])
            others = _without(held, weights, means)
            centred = filled - (mean := means.by_row(filled, (others / sizes)[..., None], np.nan))
            alone = np.isnan(mean[..., 0])  # No other row of the epoch is left to give a mean.
            centred[alone] = 0
            evened = centred / np.sqrt(sizes)[..., None]
            model = guide(evened, weights_of(others, count, segments), default)
            drawn = given_observed(model, centred[held], gaps[held], noise[held])
            volume += (log_volume(model) + np.average(np.log(sizes), 1, others)) / FOLDS
            distances[held] = parts * drawn.distance
            tails = fit_tails(distances, known, weights)
            sizes[held] = tails.sizes(distances[held], known[held])
            spreads = np.sqrt(tails.variances(distances[held], known[held]))[..., None]
            draws = drawn.expected + drawn.deviation * spreads * _widening(model, values, counted)
            draws = mean[held] + np.where(sizes[held][..., None] > MISTAKEN, drawn.deviation, draws)
            paired = twins.expected[held] + twins.spread * noise[held]
            draws = np.where(twins.surer_than(model) & ~np.isnan(paired), paired, draws)
            filled[held] = np.where(gaps[held] & ~alone[held][..., None], draws, filled[held])
        yield filled, (volume > before - enough) | (turn > MOST_ROUNDS - AVERAGED)
        before = volume


def _widening(model: Factors, values: Array, rows: Array) -> Array:
    """The factor on the draws of each column, which has so many observed `values`."""
    regressors = np.clip((1 - model.floor[:, None] / model.values).sum(1), 0, ABSORBED)[:, None]
    lost = regressors * values / (regressors + values)
    return np.sqrt(1 + lost / rows[:, None])[:, None]


def _without(held: tuple[Array, Array], weights: Array, means: Means) -> Array:
    """The weights with none on the `held` rows, unless too little would be left for a fit."""
    others = weights.copy()
    others[held] = 0
    effective = others.sum(1) ** 2 / np.maximum(np.vecdot(others, others), 1e-300)
    enough = effective - means.taken(others[..., None] > 0)[:, 0] >= 2
    return np.where(enough[:, None], others, weights)


def _averaged(rounds: Iterator[tuple[Array, Array]], fit: Callable[[Array], Factors]) -> Factors:
    """The mean of each item's first run of fits that is long enough."""
    mean = fit(next(rounds)[0])
    counts, parts, places = np.ones(len(mean.n)), [], []
    for filled, settled in rounds:
        counts = np.where(settled | (counts >= AVERAGED), counts + 1, 1)
        mean = blended(mean, fit(filled), 1 / counts)
        if (done := np.flatnonzero(counts == AVERAGED)).size:
            parts.append(mean.take((done,)))
            places.append((done,))
        if counts.min() >= AVERAGED:
            break
    return gather(parts, places, counts.shape)


@contextmanager
def _among(items: Array) -> Iterator[None]:
    """Give an error in some of the `items` its place among them all."""
    try:
        yield
    except ItemError as error:
        raise ItemError(error.fault, int(items[error.item])) from None


def fit_with_gaps(
    X: Array,
    raw: Array | None,
    segments: Segments | None,
    options: Options,
    fit: Fit,
    labels: Any,
    guide: Guide = fit_rows,
) -> Factors:
    """Fit (items, rows, p), with NaN in its gaps. The `raw` weights are (items or 1, rows)."""
    missing: Array = np.isnan(X)
    if not missing.any():
        return fit(X, raw, segments, options)
    weights = np.where(missing.all(2), 0.0, 1.0) * (
        1.0 if raw is None else raw / raw.max(1, keepdims=True)
    )
    weights *= weights > 1e-200  # as in `weigh`
    bounds = segments.bounds if segments and options.pool else np.array([0, X.shape[1]])
    means, used = Means(np.unique(bounds * (not options.assume_centered))), weights > 0
    require_values(X, ~missing & used[..., None], used, means, labels)

    has_gaps = (missing & used[..., None]).any((1, 2))
    parts, places = [], []
    if (whole := np.flatnonzero(~has_gaps)).size:
        with _among(whole):
            parts.append(fit(X[whole], weights[whole], segments, options))
        places.append((whole,))
    if (gappy := np.flatnonzero(has_gaps)).size:
        with _among(gappy):
            rounds = _completions(X[gappy], weights[gappy], means, segments, options, guide)
            parts.append(
                _averaged(rounds, lambda rows: fit(rows, weights[gappy], segments, options))
            )
        places.append((gappy,))
    return gather(parts, places, (len(X),)).noting(imputed=missing.sum((1, 2)))
