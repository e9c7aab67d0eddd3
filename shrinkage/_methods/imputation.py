"""Estimates from rows with gaps, by stochastic EM with held-out draws.

Each round draws the gaps of every fold of rows from a fit to the other folds, and fits all the
filled rows. The result is the mean of the rounds' fits. Conditional means in place of draws, or
draws from a fit that has seen the row, would confirm the fit's own errors more with each round.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.averaging import blended
from shrinkage._linalg.conditional import cell_noise
from shrinkage._linalg.factor_model import first_filling, from_partners
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.form import Form
from shrinkage._linalg.relations import find_relations, tightening
from shrinkage._linalg.scatter import power
from shrinkage._methods.pipeline import fit_rows
from shrinkage._methods.table import DEFAULT
from shrinkage._prepare.draws import MISTAKEN, Draws
from shrinkage._prepare.gaps import (
    Means,
    informative_rows,
    never_together,
    require_values,
    standardise,
)
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import Options
from shrinkage._support.warning import warn
from shrinkage._support.weights import Segments, Weights, weigh, weights_of
from shrinkage._tables.labels import listed

Fit = Callable[[Array, Array | None, Segments | None, Options], Factors]  # of complete rows
Guide = Callable[[Array, Weights, Options], Factors]  # the fit that the gaps are drawn from

AVERAGED, FOLDS = 10, 4  # More of either gains a few thousandths of a nat, at a cost in step.
FACTOR_STEPS, QUICK_FACTOR_STEPS = 6, 2
# A round that takes this much off the log determinant, by column and beyond chance, is still
# finding relations that the first filling missed. The average then starts again.
SETTLED, MOST_ROUNDS = 0.05, 48  # test_close_relations_beyond_a_few_factors_are_found
# Without one fold, a sparse column may seem constant. That fold's rows would then lie impossibly
# far out, and get wild draws. So each fit sees this share of the variance of a column's values.
LEAST_VARIANCE = 0.1  # test_gaps_in_sparse_columns


def _variances(standard: Array, cells: Array, means: Means) -> Array:
    """Of each column, (items, 1, p), under these weights of its `cells`."""
    squares = cells * power(standard - means.by_row(standard, cells))
    return squares.sum(1, keepdims=True) / (cells.sum(1, keepdims=True) + TINY)


def _widened(centred: Array, weights: Array, variances: Array, noise: Array) -> Array:
    """Add noise to the columns that show too little of their `variances` under these `weights`."""
    shares = (weights / weights.sum(1, keepdims=True))[:, None]
    lacking = LEAST_VARIANCE * variances - shares @ power(centred)
    return centred + np.sqrt(lacking.clip(0)) * noise if (lacking > 0).any() else centred


def _volume(model: Factors) -> Array:
    """The log determinant, by column."""
    excess = np.log(model.values / model.floor[:, None]).sum(1) / model.scales.shape[1]
    return excess + np.log(model.floor) + 2 * np.log(model.scales).mean(1)


def _completions(
    rows: Array, weights: Array, means: Means, guide: Callable[[Array, Array], Factors]
) -> Iterator[tuple[Array, Array]]:
    """Yield the rows with new draws in their gaps, and whether each item has settled."""
    items, count = weights.shape
    used, item, fit_mean = weights > 0, np.arange(items)[:, None], len(means.bounds) > 1
    seen, places = ~np.isnan(rows) & used[..., None], np.maximum(used.cumsum(1) - 1, 0)
    standard, centres, spreads, excess = standardise(rows, seen, means)
    live = np.asarray(standard.any(1, keepdims=True))
    keys = np.cos(places[:, None]) @ standard.real
    ranks = np.lexsort((keys[:, 0], ~live[:, 0])).argsort()
    start = first_filling(standard, seen, weights, places, ranks, FACTOR_STEPS, fit_mean)
    relations = find_relations(standard, seen & (excess == 0), weights, fit_mean)
    paired = from_partners(standard, seen, weights, start)
    filled = np.where(seen, rows, centres + live * spreads * paired)
    draws = Draws(filled, seen & live, ~seen & live & used[..., None], weights)
    scales = draws.scales
    scales += excess.sum(2) / np.maximum(live.sum(2), 1)
    enough, before = SETTLED + 1 / np.sqrt((seen & live).sum((1, 2)) + 1), np.full(items, np.inf)
    variances = spreads**2 * _variances(standard, seen * weights[..., None], means)
    jitter = cell_noise(MOST_ROUNDS, places, ranks, standard.dtype)
    for turn in range(MOST_ROUNDS):
        volume = np.zeros(items)
        # Opposite draws in each pair of rounds cancel most of their noise in the mean.
        noise = (-1) ** turn * cell_noise(turn // 2 + 2, places, ranks, standard.dtype)
        order = np.argsort(np.random.default_rng(turn).random((count,))[places] + ~used)
        for fold in range(min(FOLDS, count)):
            held = item, np.sort(order[:, fold::FOLDS])
            others = _without(held, weights, means)
            # The mean is NaN where no other row of the epoch is left, and the draws there stay.
            mean = means.by_row(filled, (others / scales)[..., None], np.nan)
            centred = live * np.nan_to_num(filled - mean) / np.sqrt(scales)[..., None]
            model = guide(_widened(centred, others, variances, jitter), others)
            volume += (_volume(model) + np.average(np.log(scales), 1, others)) / FOLDS
            draws.redraw(model, noise, held, mean[held])
        if relations.scores.any():
            precisions = Form.of(model.rescaled(1 / spreads[:, 0])).inverse()
            sure, sound = relations.surer_than(precisions.diagonal()), scales <= MISTAKEN
            change = tightening(
                sure, (filled - centres) / spreads, draws.gaps, sound * weights / scales
            )
            filled += spreads * change
        yield draws.tempered(), (volume > before - enough) | (turn > MOST_ROUNDS - AVERAGED)
        before = volume


def fit_once(rows: Array, weights: Array, places: Array, ranks: Array, options: Options) -> Factors:
    """Fill standardised `rows` in place and fit them, for a backtest that cannot afford folds.

    The gaps are only drawn again while the fit finds relations that its filling lacked.
    """
    gaps, weighed = np.isnan(rows), weigh(weights[None])
    rows[gaps] = 0
    start = first_filling(rows, ~gaps, weights[None], places, ranks, QUICK_FACTOR_STEPS, False)
    np.copyto(rows, start.draws, where=gaps)
    fit, before = fit_rows(rows, weighed, options), start.volume
    going = gaps.any((1, 2))
    for _ in range(AVERAGED):
        if not (going := going & (_volume(fit) < before - SETTLED)).any():
            break
        before, some = _volume(fit), np.flatnonzero(going)
        each = np.broadcast_to(weights, rows[some].shape[:2])
        draws = Draws(rows[some], ~gaps[some], gaps[some], each)
        draws.redraw(fit.take((some,)), cell_noise(1, places[some], ranks, float))
        rows[some] = draws.filled
        parts = [fit, fit_rows(draws.filled, weighed, options)]
        fit = gather(parts, [(slice(None),), (some,)], going.shape)
    return fit.noting(imputed=gaps.sum((1, 2)))


def _without(held: tuple[Array, Array], weights: Array, means: Means) -> Array:
    """The weights with none on the `held` rows, unless too little would be left for a fit."""
    others = weights.copy()
    others[held] = 0
    effective = others.sum(1) ** 2 / np.maximum(np.vecdot(others, others), TINY)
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


def warn_if_apart(seen: Array, labels: Any) -> None:
    """Warn of columns that no row of an item of `seen`, (items, rows, p), has together."""
    if pair := next(filter(None, map(never_together, seen)), None):
        names = listed(pair if labels is None else [labels[j] for j in pair])
        warn(
            f"some columns, such as {names}, are never observed together; with no row in common, "
            "their correlation is only inferred from other columns, and may be far too small"
        )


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
    weights = np.ones(X.shape[:2]) * (1.0 if raw is None else raw / raw.max(1, keepdims=True))
    weights *= weights > 1e-200  # as in `weigh`
    weights *= informative_rows(X, ~missing & (weights > 0)[..., None])
    bounds = segments.bounds if segments and options.pool else np.array([0, X.shape[1]])
    means, used = Means(np.unique(bounds * (not options.assume_centered))), weights > 0
    require_values(X, ~missing & used[..., None], used, means, labels)

    warn_if_apart(~missing & used[..., None], labels)
    # The default method predicts best and is never singular, so it guides whatever the user's is.
    kept = {name: getattr(options, name) for name in ("assume_centered", "rows", "pool")}

    def guide_fit(rows: Array, others: Array) -> Factors:
        default = Options(DEFAULT, outliers="keep", **kept)
        return guide(rows, weights_of(others, X.shape[1], segments), default)

    has_gaps = (missing & used[..., None]).any((1, 2))
    parts, places = [], []
    if (whole := np.flatnonzero(~has_gaps)).size:
        with _among(whole):
            parts.append(fit(X[whole], weights[whole], segments, options))
        places.append((whole,))
    if (gappy := np.flatnonzero(has_gaps)).size:
        with _among(gappy):
            rounds = _completions(X[gappy], weights[gappy], means, guide_fit)
            parts.append(
                _averaged(rounds, lambda rows: fit(rows, weights[gappy], segments, options))
            )
        places.append((gappy,))
    return gather(parts, places, (len(X),)).noting(imputed=missing.sum((1, 2)))
