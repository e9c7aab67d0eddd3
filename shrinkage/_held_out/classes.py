"""Measure on held-out rows how far the scores of a linear discriminant can be trusted.

The noise in the mean of n rows adds tr(R̂⁻¹R)/n to every squared distance from it. That counts
against small classes, and is given back. The scores are then too large still, by a factor that is
fitted to held-out rows: first against the priors, which settles the class, and then as a whole.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.

from shrinkage._held_out.folds import split, sums_by
from shrinkage._held_out.layout import survey
from shrinkage._held_out.refits import Training
from shrinkage._held_out.separators import with_exceptions, with_separators
from shrinkage._kernels.jit import TINY, Array
from shrinkage._prepare.classes import Pooled, about_class_means
from shrinkage.covariance import Covariance

FOLDS = 4  # as for the detectors
# No row's scores count as farther apart than this quantile of all the rows'. A few wild ones would
# otherwise take the confidence out of the rest.
WIDEST = 0.9  # test_a_few_wild_rows_leave_the_confidence_right
# Rows far on the wrong side of a boundary should lower the confidence, but not move the boundary.
# So while the scores are weighed against the priors, a row's likelihood is raised by this much.
LENIENCE = 0.3  # test_calibration_adds_no_errors_on_spectra
WIDTHS = 2 * 0.5 ** np.arange(8)  # of the search for a log scale, which ends within 1% of it


class ClassScores(NamedTuple):
    """Of the rows, each under the fold's fit that lacks it."""

    scores: Array  # (..., classes, rows): log likelihoods, with the noise of the means given back
    counted: Array  # (..., rows)
    noise: Array  # (..., 1): n times the squared error of a mean of n rows, under the whole fit


def linear_rule(covariance: Covariance, means: Array, centre: Array) -> tuple[Array, Array]:
    """The coefficients and intercepts of each class's log likelihood, less that of the `centre`."""
    coefficients = covariance._parts * covariance._inverse.times(means - centre)
    return coefficients, -np.vecdot(coefficients, (means + centre) / 2).real


def _best_scale(log_likelihood: Callable[[Array], Array], batch: tuple[int, ...]) -> Array:
    """The most probable factor s, of shape (..., 1), by narrowing a grid of log s.

    Its prior is exponential with a mean of 1, which holds where the rows say little.
    """
    best = np.zeros((*batch, 1))
    steps = np.array([-2, -1, 0, 1, 2])
    for width in WIDTHS:
        offsets = width * steps
        logs = np.add.outer(offsets, best)
        scales = np.exp(logs)
        posterior = log_likelihood(scales[..., None])[..., None] + logs - scales
        best += offsets[posterior.argmax(0)]
    return np.exp(best)


def _across_classes(index: Array, order: Array) -> Array:
    """Line the rows up so that any stretch of them holds the same stretch of every class."""
    by_class = order[np.argsort(index[order], kind="stable")]
    places = np.concatenate([(np.arange(count) + 0.5) / count for count in np.bincount(index)])
    return by_class[np.argsort(places, kind="stable")]


def _spread(covariance: Covariance, means: Array) -> Array:
    """The variance of `means`, (..., classes, p), in Mahalanobis distance."""
    distances = covariance._inverse.distances(means - means.mean(-2, keepdims=True))
    return distances.sum(-1, keepdims=True) / (means.shape[-2] - 1)


def _score_folds(
    training: Training, data: Array, index: Array, weights: Array, pooled: Pooled
) -> ClassScores:
    covariance = training.covariance
    evidence = survey(training)
    order = _across_classes(index, training.order)
    masks = split(evidence.first, evidence.counted, order, FOLDS, evidence.serial)
    centre = pooled.means.mean(-2, keepdims=True)
    scores = mean_variances = counted = jackknife = expected = np.zeros(())
    distances = np.zeros(data.shape[:-1])
    for train, test in zip(*masks, strict=True):
        kept = weights * train
        fold = about_class_means(data, index, training.groups, kept)
        residuals = with_exceptions(fold, index, kept)
        refit = training.refitted(residuals, evidence.weights * train * fold.independent)
        fit = with_separators(refit.covariance, fold, kept)
        coefficients, intercepts = linear_rule(fit, fold.means, centre)
        fold_scores = (coefficients.conj() @ data.mT).real + intercepts[..., None]
        is_scored = test[..., None, :]
        scores = np.where(is_scored, fold_scores, scores)
        mean_variances = np.where(is_scored, fold.mean_variances[..., None], mean_variances)
        used = np.flatnonzero(test.reshape(-1, index.size).any(0))
        labels = index[used]
        residuals = data[..., used, :] - fold.means[..., labels, :]
        # A column that is constant in the fit has no error in its means, so it is left out.
        residuals *= fold.residuals.any(-2, keepdims=True, where=kept[..., None] > 0)
        squares = fit._inverse.distances(residuals)
        distances[..., used] += test[..., used] * squares / (1 + fold.mean_variances[..., labels])
        # A row whose whole class is held out says nothing.
        known = sums_by(index, kept)[..., index] > 0
        counted = counted + test * evidence.counted * known
        jackknife = jackknife + _spread(covariance, fold.means - pooled.means)
        expected = expected + (fold.mean_variances - pooled.mean_variances).mean(-1, keepdims=True)

    shares = counted / (counted.sum(-1, keepdims=True) + TINY)
    held_out = np.vecdot(shares, distances)[..., None]
    in_sample = np.vecdot(shares, covariance._inverse.distances(training.given.data))
    in_sample = (in_sample / (1 - np.vecdot(shares, pooled.mean_variances[..., index])))[..., None]
    # The trace is at most about p. Held-out distances exceed that where a column is sparse;
    # test_words_that_separate_a_few_documents_by_chance_are_not_trusted
    trace = np.minimum(held_out, covariance._p)
    # The means of dependent rows are noisier. The jackknife over the folds tells by how much.
    # Its ratio to what independent rows would give is free of the fit's own optimism.
    noise = trace * jackknife / (expected * in_sample + TINY)
    scores = scores + covariance._parts / 2 * noise[..., None] * mean_variances
    return ClassScores(scores, counted, noise)


def calibrate_classes(
    training: Training, data: Array, index: Array, weights: Array, pooled: Pooled, priors: Array
) -> tuple[Array, Array]:
    """A factor for each log likelihood, and what to add to it then; both are (..., classes).

    `training` holds the residuals of `data` about the means of `pooled`, made with `weights`.
    """
    covariance = training.covariance
    scores, counted, noise = _score_folds(training, data, index, weights, pooled)
    ranges = np.ptp(scores, axis=-2)
    widest = np.quantile(ranges, WIDEST, -1, method="inverted_cdf", weights=counted + TINY)
    scores *= np.minimum(widest[..., None] / (ranges + TINY), 1)[..., None, :]
    errors = noise * pooled.mean_variances
    error = errors.mean(-1, keepdims=True) + TINY
    # The real spread of the means is taken to be at least about its standard error.
    real = np.maximum(_spread(covariance, pooled.means) - error, error / covariance._p**0.5)

    def shrunk(noisier: float) -> tuple[Array, Array]:
        """The share of each mean's offset that is real (James and Stein, 1961), and a baseline.

        With it two classes score zero at their boundary, which unequal shares then do not move.
        """
        baseline = covariance._parts / 2 * (real - noisier * error) / len(priors)
        return real / (real + noisier * errors), baseline

    share, baseline = shrunk(FOLDS / (FOLDS - 1))
    scores = (scores + baseline[..., None]) * share[..., None]

    # The classes count by their priors, and the rows in all by their effective number.
    counted = counted * priors[index] / (sums_by(index, counted)[..., index] + TINY)
    counted *= (counted.sum(-1) / (np.vecdot(counted, counted) + TINY))[..., None]
    log_priors = np.log(priors)
    prior_scores = log_priors[:, None]
    batch = training.given.batch

    def log_right(log_odds: Array) -> Array:
        return scipy.special.log_softmax(log_odds, -2)[..., index, np.arange(len(index))]

    def of_slope(slope: Array) -> Array:
        right = log_right(slope * scores + prior_scores)
        return np.vecdot(counted, np.logaddexp(right, np.log(LENIENCE)))

    slope = _best_scale(of_slope, batch)
    log_odds = slope[..., None] * scores + prior_scores

    def of_confidence(confidence: Array) -> Array:
        right = log_right(confidence * log_odds)
        # Jeffreys's prior adds half an error. Rows that are all right cannot prove certainty,
        # short of log odds in the thousands, where the expected errors round to zero.
        expected_errors = np.vecdot(counted, -np.expm1(right))
        return np.vecdot(counted, right) + np.log(expected_errors + TINY) / 2

    confidence = _best_scale(of_confidence, batch)
    share, baseline = shrunk(1)
    scale = confidence * slope * share
    return scale, scale * (covariance._parts / 2 * errors + baseline) + confidence * log_priors
