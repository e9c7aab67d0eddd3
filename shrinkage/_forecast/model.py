"""Shrink the covariance of returns in units of their volatility, and scale it back."""

from collections.abc import Iterator

import numpy as np

from shrinkage._forecast.hedges import Hedges, find_hedges, unhedged
from shrinkage._forecast.horizon import over_horizon
from shrinkage._forecast.panel import HALF_LIFE, WINDOW, Panel
from shrinkage._forecast.volatility import RULES
from shrinkage._gaps.imputation import fit_once
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.batching import chunk_size, room_for_rows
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
# Times the largest volatility, which keeps an optimiser's weight under a millionth.
UNLISTED = 1e3  # test_an_asset_not_yet_listed_is_not_held_and_has_no_bearing
CASH = 1e-4  # times the least volatility; test_cash_has_no_risk


def _follow_components(fit: Factors, windows: Array, weights: Array, lasting: float) -> Array:
    """The eigenvalues, with the largest moved toward their recent size."""
    squares = (windows @ (fit.vectors[:, :MOVING] / fit.scales[:, None]).mT) ** 2 + TINY
    usual = np.average(squares, 1, weights)
    now = np.average(squares, 1, exponential_weights(len(weights), MOVING_HALF_LIFE))
    # Only what stands above the other components moves, since the rest is no correlation.
    values = fit.values.copy()
    leading = values[:, :MOVING]
    rest = values[:, : MOVING + 1].min(1, keepdims=True)
    leading += lasting * (now / usual - 1) * (leading - rest)
    values[:, MOVING::-1] = np.maximum.accumulate(values[:, MOVING::-1], 1)  # to stay in order
    return values


def _with_unlisted(fit: Factors, listed: Array, cash: Array) -> Factors:
    """Add the other assets, uncorrelated: riskless if they are cash, or too volatile to hold."""
    spreads = np.sqrt(Form.of(fit).diagonal() / fit.floor[:, None])
    least = spreads.min(1, keepdims=True)
    largest = spreads.max(1, keepdims=True)
    scales = np.where(cash, CASH * least, UNLISTED * largest)
    scales[:, listed] = fit.scales
    vectors = np.zeros((*fit.values.shape, len(listed)))
    vectors[..., listed] = fit.vectors
    return fit._replace(vectors=vectors, scales=scales, rank=fit.rank + np.sum(~listed))


def _windows(shocks: Array, ages: Array, stops: Array, length: int) -> Array:
    """The `length` rows of `shocks` before each of the `stops`."""
    # The jumps that began a break are the usual size now; test_a_crash_is_not_counted_twice
    calmed = np.where(np.abs(shocks) == RULES.clip, np.sign(shocks), shocks)
    spans = map(slice, stops - length, stops)
    return np.array([np.where(ages[s.stop] < ages[s], calmed[s], shocks[s]) for s in spans])


def _forecast(panel: Panel, stops: Array, listed: Array, hedges: Hedges, held: Array) -> Factors:
    """Forecasts whose windows have one length, the same `listed` assets, and the same hedges."""
    length = min(stops[0], WINDOW)
    start = stops.min() - length
    span = slice(start, stops.max())
    weights = exponential_weights(length, HALF_LIFE)
    replaced = hedges.assets[held]

    def hedged(assets: Array, errors: Array) -> Array:
        columns = assets.copy()
        columns[:, replaced] = errors[:, held]
        return columns[:, listed]

    own = panel.volatility
    errors = hedges.errors
    shocks = hedged(own.clipped[span], errors.clipped[span])
    shocks[panel.shut[span, listed]] = 0
    windows = _windows(shocks, own.ages[start:, listed], stops - start, length)
    if np.isnan(shocks).any():
        # A cell keeps its noise from one day to the next, so that the draws cause no turnover.
        places = (stops[:, None] + np.arange(-length, 0)) % WINDOW
        fit = fit_once(windows, weights, places, panel.ranks[listed], OPTIONS)
    else:
        fit = fit_rows(windows, weigh(weights[None]), OPTIONS)
    fit = without_links(fit)._replace(findings={"imputed": fit.found("imputed")})
    # The standardised returns should have unit variance when they trade. Half of any error lasts.
    variances = Form.of(fit).diagonal() * panel.open_share[stops][:, listed]
    volatilities = hedged(own.foreseen[stops], errors.foreseen[stops]) / variances**0.25
    fit = fit._replace(values=_follow_components(fit, windows, weights, panel.lasting))
    fit = over_horizon(fit, windows, panel.horizon).rescaled(volatilities)
    if not listed.all():
        fit = _with_unlisted(fit, listed, panel.constant[stops])
    if replaced.size:
        portfolios = hedges.weights_at(panel.growth(hedges.searched, stops))
        fit = unhedged(fit, replaced, portfolios[:, held])
    means = panel.means[stops]
    is_hedged = np.zeros(means.shape, bool)
    is_hedged[:, replaced] = True
    return fit._replace(mean=means).noting(hedged=is_hedged)


def _forecast_block(panel: Panel, stops: Array, review: int) -> Iterator[tuple[Array, Factors]]:
    """Forecast from `stops` that share a `review` of the hedges, in groups with their places."""
    hedges = find_hedges(panel, review)
    listed = panel.listed[stops]
    _, p = listed.shape
    intact = hedges.errors.foreseen < BROKEN * panel.volatility.foreseen[:, hedges.assets]
    held = intact[stops] & ~(~listed @ (hedges.weights.T != 0))
    kinds: dict[bytes, list[int]] = {}
    for place, kind in enumerate(np.c_[np.minimum(stops, WINDOW), listed, held]):
        kinds.setdefault(kind.tobytes(), []).append(place)
    most = chunk_size(room_for_rows(WINDOW, p))
    for places in kinds.values():
        first = places[0]
        for some in np.array_split(places, max(len(places) // most, 1)):
            yield some, _forecast(panel, stops[some], listed[first], hedges, held[first])


def forecast_panels(panels: list[Panel], stops: Array, p: int, workers: int | None) -> Factors:
    """A flat batch of the forecasts of each panel from its row of `stops`."""
    whole = Gatherer((stops.size,), min(stops.max(initial=0), WINDOW, p), p, float)
    reviews = stops - stops % REVIEW
    blocks = [(item, review) for item, row in enumerate(reviews) for review in set(row)]

    def run(chunk: slice) -> None:
        for item, review in blocks[chunk]:
            places = np.flatnonzero(reviews[item] == review)
            for some, fit in _forecast_block(panels[item], stops[item, places], review):
                whole.add((item * stops.shape[1] + places[some],), fit)

    run_chunks(run, len(blocks), 1, workers)
    return whole.result()
