"""What ``outliers="drop"`` and ``outliers="downweight"`` do to the rows before the five steps."""

import numpy as np

from shrinkage._default.eigenvalues import distances
from shrinkage._default.huber import Huber, limit_outliers
from shrinkage._default.rows import Suspects
from shrinkage._default.screening import FEWEST_ROWS, TIED, Screened, mostly_continuous, screen
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.factors import OUTLIERS, Findings
from shrinkage._linalg.sample import Rows, Sample, from_rows, recentred, weighted
from shrinkage._linalg.scatter import Scatter, squared_projections
from shrinkage._linalg.spectrum import decompose
from shrinkage._support.options import Options
from shrinkage._support.weights import Segments, Weights, weights_of

# A row is reported if it is this many typical ones, and more than all of them together.
# Student t rows with 3 degrees of freedom reach that in about one sample in a hundred.
REPORTED = 600.0  # test_sound_data_get_no_warning
# In typical rows: seven standard deviations of a single Gaussian column.
DROPPED = 40.0  # test_drop_lists_every_outlier, test_gaussian_rows_are_not_dropped
TYLER_ROUNDS = 3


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


def _distances(
    sample: Sample, centred: Array, weights: Weights, factors: Array, huber: Huber
) -> Array:
    """Each row's held-out distance over a typical row's, with the weights times the `factors`."""
    scatter = Scatter.of_rows(centred * np.sqrt(weights.values * factors)[:, None])
    spectrum, vectors = decompose(sample._replace(scatter=scatter), scatter.lengths)
    squares = squared_projections(scatter.columns, vectors, scatter.lengths)
    spanned = np.arange(squares.shape[2]) < spectrum.rank[:, None]
    return huber.ratios(distances(squares, squares.sum(1), spanned) / factors)


def rows_to_drop(X: Array, raw: Array | None, segments: Segments | None, options: Options) -> Array:
    """Mark the outliers of (items, rows, p), the largest first, until none hides any more."""
    marked = np.zeros((len(X), X.shape[1] + 1), bool)  # The first place takes the lists' padding.
    while True:
        weights = weights_of(~marked[:, 1:] * (1.0 if raw is None else raw), X.shape[1], segments)
        sample = from_rows(X, weights, options)
        assert isinstance(sample.source, Rows)
        screened = screen(sample.source.given, weights)
        continuous = mostly_continuous(screened.ties)
        used = (screened.ties < TIED) | ~continuous
        huber = Huber.of(weights.effective, screened.ties, used)
        limited = limit_outliers(sample.scatter, sample.source, used, huber)
        centred = limited.centred * used[..., None]
        far = _distances(sample, centred, weights, limited.factors, huber)
        ratios = np.maximum(limited.ratios, far)
        least = np.where(weights.effective < FEWEST_ROWS, REPORTED, DROPPED)[:, None]
        # An outlier moves the mean of its epoch, which makes its neighbours look large too.
        least = np.maximum(least, ratios.max(-1, keepdims=True) / DROPPED)
        found = _outliers(screened, ratios > least, weights)
        if not found.size:
            return marked[:, 1:]
        np.put_along_axis(marked, found, True, -1)


def evenly_weighted(sample: Sample, rows: Rows) -> Sample:
    """Divide each row by its held-out distance, as Tyler (1987) does, and restore the scale."""
    weights = rows.weights
    p = sample.scatter.varying
    shares = weights.values / weights.rows[:, None]
    chance = (2 / p + 2 / weights.effective)[:, None] / sample.scatter.parts  # var(log), if normal
    varies = sample.scatter.diagonal > 0
    huber = Huber.of(weights.effective, screen(rows.given, weights).ties, varies)
    _, centred, factors, _ = limit_outliers(sample.scatter, rows, varies, huber)
    for _ in range(TYLER_ROUNDS):
        ratios = _distances(sample, centred, weights, factors, huber) / (weights.values + TINY)
        # Without this floor, a row at the mean would get all the weight.
        logs = np.log(np.maximum(ratios, 1 / REPORTED))
        bounded = np.minimum(logs, np.log(REPORTED))
        middle = np.vecdot(bounded, shares)[:, None]
        variance = np.vecdot((bounded - middle) ** 2, shares)[:, None]
        real = np.maximum(1 - chance / (variance + TINY), 0)
        factors = np.exp(-real * (bounded - middle) - (logs - bounded))
        centred, shift = recentred(rows, weights.values * factors)
    counted = shares * huber.weights(huber.ratios(weights.values / factors))
    texture = (counted / factors).sum(-1, keepdims=True) / counted.sum(-1, keepdims=True)
    centred *= np.sqrt(factors * texture)[:, None]
    scatter = Scatter.of_rows(weighted(centred, weights))
    source = rows._replace(centred=centred)
    return sample._replace(scatter=scatter, mean=sample.mean + shift, source=source)
