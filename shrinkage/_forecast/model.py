"""Shrink the covariance of returns in units of their volatility, and scale it back."""

from collections.abc import Iterator

import numpy as np

from shrinkage._forecast.hedges import Hedges, find_hedges, unhedged
from shrinkage._forecast.horizon import over_horizon
from shrinkage._forecast.panel import HALF_LIFE, WINDOW, Panel
from shrinkage._forecast.volatility import RULES
from shrinkage._gaps.imputation import fit_once
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.batching import chunk_size
from shrinkage._linalg.factors import Factors, Gatherer
from shrinkage._linalg.form import Form
from shrinkage._linalg.refactoring import without_links
from shrinkage._methods.pipeline import fit_rows
from shrinkage._methods.table import DEFAULT
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_chunks
from shrinkage._support.weights import exponential_weights, weigh

# A standardised return is centred and clipped already, and `over_horizon` sees to its lags.
OPTIONS = Options(DEFAULT, assume_centered=True, rows="independent", outliers="keep")

REVIEW = 25  # rows between searches for hedges, each of which costs several fits
# A hedge has broken once its tracking error is this much of the asset's own volatility.
BROKEN = 0.6  # test_a_hedge_that_breaks_is_given_up
# Correlations rise in a crisis, so this many components follow their own recent variance.
MOVING = 3  # test_a_rise_in_correlation_is_followed
MOVING_HALF_LIFE = 20
UNLISTED = 1e3  # times the largest volatility, which keeps an optimiser's weight under a millionth
CASH = 1e-4  # times the least volatility


def _follow_components(
    fit: Factors, windows: Array, weights: Array, traded: Array, lasting: float
) -> Array:
    """The eigenvalues, with the largest moved toward their recent size.

    The `weights`, (2, rows), are the usual and the recent ones. `traded`, (items, 2, p), is their
    sum over the rows in which each asset traded.
    """
    leading = fit.vectors[:, :MOVING]
    squares = weights @ (windows @ (leading / fit.scales[:, None]).mT) ** 2
    usual, now = ((squares + TINY) / (traded @ leading.mT**2 + TINY)).swapaxes(0, 1)
    # Only what stands above the other components moves, since the rest is no correlation.
    values = fit.values.copy()
    excess = values[:, :MOVING] - values[:, : MOVING + 1].min(1, keepdims=True)
    values[:, :MOVING] += lasting * (now / usual - 1) * excess
    values[:, MOVING::-1] = np.maximum.accumulate(values[:, MOVING::-1], 1)  # to stay in order
    return values


def _with_unlisted(fit: Factors, listed: Array, cash: Array) -> Factors:
    """Add the other assets, uncorrelated: riskless if they are cash, or too volatile to hold."""
    spreads = np.sqrt(Form.of(fit).diagonal() / fit.floor[:, None])
    scales = np.where(cash, CASH * spreads.min(1)[:, None], UNLISTED * spreads.max(1)[:, None])
    scales[:, listed] = fit.scales
    vectors = np.zeros((*fit.values.shape, len(listed)))
    vectors[..., listed] = fit.vectors
    return fit._replace(vectors=vectors, scales=scales, rank=fit.rank + np.sum(~listed))


def _forecast(panel: Panel, stops: Array, listed: Array, hedges: Hedges, held: Array) -> Factors:
    """Forecasts whose windows have one length, the same `listed` assets, and the same hedges."""
    length = min(stops[0], WINDOW)
    span = slice(stops.min() - length, stops.max())
    rows = stops[:, None] + np.arange(-length, 0)
    weights = exponential_weights(length, HALF_LIFE)

    def hedged(assets: Array, errors: Array) -> Array:
        columns = assets.copy()
        columns[:, hedges.assets[held]] = errors[:, held]
        return columns[:, listed]

    own = panel.volatility
    errors = hedges.errors
    standard = hedged(own.standard[span], errors.standard[span]).clip(-RULES.clip, RULES.clip)
    silent = panel.shut[span, listed] | hedged(own.outliers[span], errors.outliers[span])
    windows = np.where(silent, 0, standard)[rows - span.start]
    # The jumps that began a break are the usual size now; test_a_crash_is_not_counted_twice
    row, asset = np.nonzero((np.abs(standard) == RULES.clip) & ~silent)
    column = np.flatnonzero(listed)[asset]
    row += span.start
    back = row - stops[:, None]
    broke = own.ages[stops][:, column] < own.ages[row, column]
    item, jump = np.nonzero(broke & (back < 0) & (back >= -length))
    windows[item, back[item, jump], asset[jump]] /= RULES.clip
    gaps = np.isnan(windows).sum((1, 2))
    if gaps.any():
        # A cell keeps its noise from one day to the next, so that the draws cause no turnover.
        fit = fit_once(windows, weights, rows % WINDOW, panel.ranks[None, listed], OPTIONS)
    else:
        fit = fit_rows(windows, weigh(weights[None]), OPTIONS)
    fit = without_links(fit)
    # The standardised returns should have unit variance when they trade. Half of any error lasts.
    both = np.stack([weights, exponential_weights(length, MOVING_HALF_LIFE)])
    traded = np.array([both @ ~silent[start : start + length] for start in rows[:, 0] - span.start])
    variances = Form.of(fit).diagonal() * traded[:, 0] / weights.sum()
    volatilities = hedged(own.foreseen[stops], errors.foreseen[stops]) / variances**0.25
    fit = fit._replace(values=_follow_components(fit, windows, both, traded, panel.lasting))
    fit, autocorrelated = over_horizon(fit, windows, panel.horizon)
    fit = fit.rescaled(volatilities)
    if held.any():
        places = listed.cumsum()[hedges.assets[held]] - 1
        growth = panel.growth(stops[0] // REVIEW * REVIEW, stops, slice(None))
        fit = unhedged(fit, places, hedges.weights_at(growth)[:, held][..., listed])
    if not listed.all():
        fit = _with_unlisted(fit, listed, panel.constant[stops])
    replaced = np.isin(np.arange(len(listed)), hedges.assets[held])
    findings = {
        "imputed": gaps,
        "unlisted": np.sum(~listed & ~panel.constant[stops], 1),
        "lagged": autocorrelated,
        "hedged": np.tile(replaced, (len(stops), 1)),
    }
    return fit._replace(mean=panel.means[stops], findings=findings)


def _forecast_block(panel: Panel, stops: Array) -> Iterator[tuple[Array, Factors]]:
    """Forecast from `stops` that share a review of the hedges, in groups with their places."""
    hedges = find_hedges(panel, stops[0] // REVIEW * REVIEW)
    listed = panel.listed(stops)
    p = listed.shape[1]
    own = panel.volatility.foreseen[stops][:, hedges.assets]
    held = (hedges.errors.foreseen[stops] < BROKEN * own) & ~(~listed @ (hedges.weights.T != 0))
    kinds: dict[bytes, list[int]] = {}
    for place, kind in enumerate(np.c_[np.minimum(stops, WINDOW), listed, held]):
        kinds.setdefault(kind.tobytes(), []).append(place)
    most = chunk_size((WINDOW // 2 + min(WINDOW, p)) * p)
    for places in kinds.values():
        for some in np.array_split(places, max(len(places) // most, 1)):
            yield some, _forecast(panel, stops[some], listed[some[0]], hedges, held[some[0]])


def forecast_panels(
    panels: list[Panel], stops: list[Array], p: int, workers: int | None
) -> Factors:
    """A flat batch of the forecasts of each panel from each of its `stops`."""
    count = sum(map(len, stops))
    longest = max((some.max(initial=0) for some in stops), default=0)
    whole = Gatherer((count,), min(longest, WINDOW, p), p, float)
    blocks = [
        (item, np.flatnonzero(some // REVIEW == review))
        for item, some in enumerate(stops)
        for review in np.unique(some // REVIEW)
    ]

    def run(chunk: slice) -> None:
        for item, places in blocks[chunk]:
            for some, fit in _forecast_block(panels[item], stops[item][places]):
                whole.add((item * len(stops[0]) + places[some],), fit)

    run_chunks(run, len(blocks), 1, workers)
    return whole.result()
