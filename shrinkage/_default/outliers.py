"""What ``outliers="drop"`` and ``outliers="downweight"`` do to the rows before the five steps."""

from typing import cast

import numpy as np

from shrinkage._default.eigenvalues import distances
from shrinkage._default.huber import limit_outliers
from shrinkage._default.numerics import total
from shrinkage._default.rows import Suspects
from shrinkage._default.screening import FEWEST_ROWS, TIED, Screened, mostly_continuous, screen
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.factors import OUTLIERS, Findings
from shrinkage._linalg.sample import Rows, Sample, from_rows, recentred, weighted_scatter
from shrinkage._linalg.scatter import Scatter, squared_projections
from shrinkage._linalg.spectrum import decompose
from shrinkage._support.options import Options
from shrinkage._support.weights import Segments, Weights, weights_of

# A row is reported if it is this many typical ones, and more than all of them together.
# Student t rows with 3 degrees of freedom reach that in about one sample in a hundred.
REPORTED = 600.0  # test_sound_data_get_no_warning
# In typical rows: seven standard deviations of a single Gaussian column.
DROPPED = 40.0  # test_drop_lists_every_outlier, test_gaussian_rows_are_not_dropped
TYLER_ROUNDS = 3  # test_downweighting_makes_heavy_tails_as_good_as_gaussian


def listing(marked: Array, places: Array | None = None) -> Array:
    """The `places` of each item's `marked` rows, counted from 1 and padded with zeros."""
    places = np.arange(marked.shape[1]) if places is None else places
    return np.sort((places + 1) * marked)[:, : -1 - marked.sum(-1).max() : -1]


def _outliers(screened: Screened, large: Array, weights: Weights) -> Array:
    """List the rows that hold a suspect value, or that are `large`."""
    marked = screened.suspect | large & mostly_continuous(screened.ties)
    return listing(marked & (weights.values > 0), weights.positions)


def reported(suspects: Suspects, far: Array) -> Findings:
    """What to warn of, given each row's distance over that of a typical one."""
    screened, weights, norms = suspects
    outlying = np.maximum(norms, far) > np.maximum(REPORTED, weights.rows)[:, None]
    if not (outlying.any() or screened.faults.any()):
        return {}
    rows = _outliers(screened, outlying, weights)
    return {"faults": screened.faults, "fill": screened.fill, OUTLIERS: rows}


def _distances(sample: Sample, centred: Array, weights: Array) -> Array:
    """Each row's squared distance from the others, under these `weights`."""
    scatter = Scatter.of_weighted_rows(centred, weights)
    spectrum, vectors = decompose(sample._replace(scatter=scatter), scatter.lengths)
    squares = squared_projections(scatter.columns, vectors, scatter.lengths)
    return distances(squares, squares.sum(1), spectrum.in_span)


def rows_to_drop(X: Array, raw: Array | None, segments: Segments | None, options: Options) -> Array:
    """Mark the outliers of (items, rows, p), the largest first, until none hides any more."""
    items, count, _ = X.shape
    kept = np.ones((items, count + 1), bool)  # The first place takes the lists' padding.
    while True:
        weights = weights_of(kept[:, 1:] * (1.0 if raw is None else raw), count, segments)
        sample = from_rows(X, weights, options)
        rows = cast(Rows, sample.source)
        screened = screen(rows.given, weights)
        used = (screened.ties < TIED) | ~mostly_continuous(screened.ties)
        _, centred, factors, norms, huber = limit_outliers(
            sample.scatter, rows, used, screened.ties
        )
        far = _distances(sample, centred * used[..., None], weights.values * factors) / factors
        ratios = np.maximum(norms, huber.ratios(far))
        least = np.where(weights.effective < FEWEST_ROWS, REPORTED, DROPPED)[:, None]
        # An outlier moves the mean of its epoch, which makes its neighbours look large too.
        least = np.maximum(least, ratios.max(-1, keepdims=True) / DROPPED)
        found = _outliers(screened, ratios > least, weights)
        if not found.size:
            return ~kept[:, 1:]
        np.put_along_axis(kept, found, False, -1)


def evenly_weighted(sample: Sample, rows: Rows) -> Sample:
    """Divide each row by its held-out distance, as Tyler (1987) does, and restore the scale."""
    weights = rows.weights
    scatter = sample.scatter
    shares = weights.values / weights.rows[:, None]
    # The variance of a Gaussian row's log distance. Only what exceeds it is evened out.
    chance = (2 / scatter.varying + 2 / weights.effective)[:, None] / scatter.parts
    ties = screen(rows.given, weights).ties
    _, centred, factors, _, huber = limit_outliers(scatter, rows, scatter.varies, ties)
    for _ in range(TYLER_ROUNDS):
        far = _distances(sample, centred, weights.values * factors) / factors
        # Without a floor, a row at the mean would get all the weight.
        ratios = np.maximum(huber.ratios(far) / (weights.values + TINY), 1 / REPORTED)
        logs = np.log(np.minimum(ratios, REPORTED))
        logs -= total(logs, shares)
        real = np.maximum(1 - chance / (total(logs**2, shares) + TINY), 0)
        factors = np.exp(-real * logs) * np.minimum(REPORTED / ratios, 1)
        centred, shift = recentred(rows, weights.values * factors)
    shares = shares * huber.weights(huber.ratios(weights.values / factors))
    centred *= np.sqrt(factors * np.average(1 / factors, -1, shares, keepdims=True))[:, None]
    scatter = weighted_scatter(centred, weights)
    source = rows._replace(centred=centred)
    return sample._replace(scatter=scatter, mean=sample.mean + shift, source=source)
