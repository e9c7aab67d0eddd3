"""Score each training row under a fit that has not seen it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkage._held_out.incomplete import scores_with_gaps
from shrinkage._held_out.layout import Layout, about_epochs, lay_out
from shrinkage._held_out.refits import Training, default_fit, fold_fits
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.batching import chunk_size, for_chunks, items_of
from shrinkage._linalg.conditional import standard_noise
from shrinkage._methods.table import TABLE
from shrinkage._prepare.target import for_items
from shrinkage._support.inputs import refuse_first
from shrinkage.covariance import Covariance

PROBES = 64  # rows, which give a mean distance to within a fifth even if one direction makes it
# A stretch of rows counts as at most this many times as surprising to its fold as a typical row is,
# with any allowance for drift included. At 6, false alarms on short recordings of EEG rise by half.
MOST_SURPRISE = 15  # test_a_column_that_steps_once_does_not_blind_a_detector


class Scoring(NamedTuple):
    """What to measure of a held-out row."""

    filters: Callable[[Covariance, Array], Array]  # from a fit and the signatures
    folds: Callable[[float], int]  # how many to take, from the rows a feature
    of_residuals: bool = False  # Take its distance after removing the fitted signatures.
    about_epochs: bool = False  # Take pooled epochs about their own means.


class HeldOut(NamedTuple):
    """The scores are NaN for rows that have none."""

    outputs: Array  # (..., k, rows), of the filters
    distances: Array  # (..., rows): squared Mahalanobis distances
    headroom: Array  # (..., rows): the most that each distance may be multiplied by
    output_growth: Array  # (..., k): of the outputs' variance, from the folds to the whole fit
    distance_growth: Array  # (..., 1)
    layout: Layout

    @property
    def trust(self) -> Array:
        """A weight for each row, which fades as its distance passes the bound."""
        return np.minimum(self.headroom, 1) ** 2


def counted(values: Array, weights: Array) -> tuple[Array, Array]:
    """Scores (..., rows), zero where they do not count, and their weights, which add up to 1."""
    weights = weights * np.isfinite(values)
    totals = weights.sum(-1, keepdims=True)
    refuse_first((totals == 0).any((-2, -1)), "no row that counts has a value where mu has one")
    return np.where(weights > 0, values, 0), weights / totals


def _scores(
    fit: Covariance, centred: Array, filters: Array, design: Array | None
) -> tuple[Array, Array]:
    """The outputs, (items, rows, k), and the distances of whole rows."""
    outputs = centred @ filters.conj()
    residuals = centred if design is None else centred - outputs @ design.mT
    return outputs, fit._inverse.distances(residuals)


def _expected(truth: Covariance, fit: Covariance, filters: Array, design: Array | None) -> Array:
    """The k outputs' variances and then the mean distance, for rows of the covariance `truth`."""
    rows = truth._form.root(standard_noise(0, (PROBES, truth._p), truth._factors.mean.dtype))
    variances = np.vecdot(filters.mT, truth._form.times(filters.mT)).real
    return np.c_[variances, _scores(fit, rows, filters, design)[1].mean(-1)]


def _headroom(surprise: Array, order: Array) -> Array:
    """From each row's held-out distance over that under the whole fit, (items, rows).

    A fold's fit may never have seen a column move, and then puts a whole stretch of rows absurdly
    far away. The whole fit has seen it, and will not. A lone row may be a true outlier, and so is
    allowed the square of the bound.
    """
    surprise = np.nan_to_num(surprise[:, order])
    descending = -np.sort(-surprise)
    typical = np.take_along_axis(
        descending, 3 * np.count_nonzero(surprise, -1, keepdims=True) // 4, -1
    )
    padded = np.pad(surprise, ((0, 0), (1, 1)))
    shared = np.minimum(surprise, np.maximum(padded[:, 2:], padded[:, :-2]))
    shared = np.maximum(shared, surprise / MOST_SURPRISE)
    return ((MOST_SURPRISE * typical + TINY) / shared)[:, order.argsort()]


def _score_items(
    training: Training,
    rows: Array,
    signatures: Array,
    scoring: Scoring,
    folds: Iterable[tuple[Covariance, Array]],
) -> tuple[Array, ...]:
    """The outputs, distances, headroom and growths of a flat batch of `rows`."""
    whole = training.covariance
    items, n, _ = rows.shape
    k = signatures.shape[-1]
    design = signatures if scoring.of_residuals else None

    def score(fit: Covariance, filters: Array, rows: Array) -> tuple[Array, Array]:
        mean = 0 if scoring.about_epochs and whole._options.pool else fit._centre
        scores = scores_with_gaps if np.any(whole.imputed) else _scores
        return scores(fit, rows - mean, filters, design)

    outputs = np.zeros((items, k, n), whole._factors.mean.dtype)
    distances = np.zeros((items, n))
    # A sensitive method changes too sharply with p/n for its folds to speak for the whole fit. The
    # default estimate then stands in for the truth, to tell how the two compare.
    truth = default_fit(training) if TABLE[whole.method].sensitive else None
    expected = []
    for fit, test in folds:
        filters = scoring.filters(fit, signatures)
        if truth:
            expected.append(_expected(truth, fit, filters, design))
        used = np.flatnonzero(test.any(0))
        with np.errstate(all="ignore"):  # Rows of no weight may hold anything.
            output, distance = score(fit, filters, rows.take(used, 1))
        # A batch of fits is of the items, or else of all the folds of one item.
        fits, places = np.broadcast_to(test[:, used], distance.shape).nonzero()
        cells = fits % items, used[places]
        outputs.mT[cells] = output[fits, places]
        distances[cells] = distance[fits, places]
    filters = scoring.filters(whole, signatures)
    with np.errstate(all="ignore"):
        headroom = _headroom(distances / score(whole, filters, rows)[1], training.order)
    growth = np.ones((items, k + 1))
    if truth:
        in_folds = np.reshape(expected, (-1, *growth.shape)).mean(0)
        growth = _expected(truth, whole, filters, design) / in_folds
    return outputs, distances, headroom, growth[:, :k], growth[:, k:]


def measure(training: Training, signatures: Array, scoring: Scoring) -> HeldOut:
    """Score the training rows. The `signatures` are the columns of (..., p, k); k may be zero."""
    covariance, given, target, *_ = training
    rows = given.data
    batch = given.batch
    *_, n, p = rows.shape
    items = math.prod(batch)
    layout = lay_out(training, scoring.folds(n / p))
    if scoring.about_epochs and covariance._options.pool:
        rows = about_epochs(given, layout.evidence.counted, covariance)
    factors = covariance._factors.mapped(lambda a: a.reshape(items, *a.shape[len(batch) :]))
    signatures = signatures.reshape(items, p, signatures.shape[-1])
    scores = {}

    def score(chunk: slice) -> None:
        def own(by_fold: Array) -> Array:
            by_fold = by_fold.reshape(len(by_fold), -1, n)
            return by_fold if by_fold.shape[1] == 1 else by_fold[:, chunk]

        weights = None if given.weights is None else own(given.weights[None]).squeeze()
        part = training._replace(
            covariance=replace(covariance, _fit=factors.take((chunk,))),
            given=given._replace(data=items_of(given.data, 2, chunk), weights=weights),
            target=target and for_items(target, batch, chunk),
        )
        folds = fold_fits(part, own(layout.training_weights), own(layout.test))
        scores[chunk.start] = _score_items(
            part, items_of(rows, 2, chunk), signatures[chunk], scoring, folds
        )

    # Chunks bound the memory of the refits, but a batch's target needs all the items.
    most = items if covariance._options.target == "batch" else chunk_size(n * p // 2)
    for_chunks(score, batch, most, covariance._workers, False)
    parts = zip(*(scores[start] for start in sorted(scores)), strict=True)
    outputs, distances, headroom, output_growth, distance_growth = (
        np.concatenate(a).reshape(batch + a[0].shape[1:]) for a in parts
    )
    return HeldOut(outputs, distances, headroom, output_growth, distance_growth, layout)
