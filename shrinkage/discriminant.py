"""Linear discriminant analysis on a shrunk covariance of the pooled residuals."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.
from numpy.typing import ArrayLike

from shrinkage._held_out.classes import calibrate_classes, linear_rule
from shrinkage._held_out.folds import marked
from shrinkage._held_out.incomplete import completed
from shrinkage._held_out.refits import Training, default_fit
from shrinkage._held_out.separators import with_exceptions, with_separators
from shrinkage._kernels.jit import TINY, Array
from shrinkage._methods.table import TABLE
from shrinkage._prepare.arrangement import group_numbers
from shrinkage._prepare.classes import Pooled, about_class_means
from shrinkage._result.pickling import Picklable
from shrinkage._result.warnings import warn, warn_of_fit
from shrinkage._support.inputs import ItemError, ShrinkageWarning, require_finite, true_or_false
from shrinkage._support.weights import checked_weights
from shrinkage._tables.arrays import as_real, read_rows
from shrinkage._tables.labels import aligned, is_labelled, listed
from shrinkage._tables.new_rows import as_new_rows, per_row
from shrinkage._tables.reading import read_labels, read_table
from shrinkage._tables.table import Table
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate


@dataclass(frozen=True, eq=False)
class Discriminant(Picklable):
    """A fitted classifier; see `fit_lda`. Results have the sorted `classes` on their last axis."""

    classes: Array
    priors: Array
    means: Array  # (..., classes, p)
    coefficients: Array  # (..., classes, p)
    intercepts: Array  # (..., classes)
    covariance: Covariance

    @property
    def _centre(self) -> Array:
        return (self.priors @ self.means)[..., None, :]

    @property
    def _contrasts(self) -> Array:
        return self.means - self._centre

    def _completed(self, rows: Array) -> tuple[Array, Array]:
        """Rows with conditional means in their gaps, and what to add to their scores.

        The sum is the score of the features that a row has. It is for one fit, not for a batch.
        """
        gaps = np.isnan(rows)[None]
        fit = replace(self.covariance, _fit=self.covariance._factors.take((None,)))
        filled, _ = completed(fit, rows - self._centre, gaps)
        contrasts = self._contrasts
        seen = np.vstack([completed(fit, contrast, gaps)[1] for contrast in contrasts]).T
        lost = 1 - seen / np.maximum(self.covariance._inverse.distances(contrasts), TINY)
        at_centre = self._centre @ self.coefficients.T + self.intercepts - np.log(self.priors)
        return filled[0] + self._centre, -lost * at_centre

    def _scores(self, Y: Table) -> Array:
        rows = as_new_rows(Y, self.covariance.labels, self.covariance._p, "Y")
        scores = (np.atleast_2d(rows) @ self.coefficients.conj().mT).real
        scores = scores + self.intercepts[..., None, :]
        return scores[..., 0, :] if rows.ndim == 1 else scores

    def _by_class(self, Y: ArrayLike, of_scores: Callable[..., Array]) -> Any:
        table = read_table(Y, "Y")
        return per_row(of_scores(self._scores(table), axis=-1), table, self.classes)

    def decision_function(self, Y: ArrayLike) -> Any:
        """The log probability of each class, up to a constant for each row."""
        return self._by_class(Y, lambda scores, axis: scores)

    def predict_log_proba(self, Y: ArrayLike) -> Any:
        return self._by_class(Y, scipy.special.log_softmax)

    def predict_proba(self, Y: ArrayLike) -> Any:
        return self._by_class(Y, scipy.special.softmax)

    def predict(self, Y: ArrayLike) -> Any:
        """The most probable class of each row."""
        table = read_table(Y, "Y")
        return per_row(np.asarray(self.classes[self._scores(table).argmax(-1)]), table)

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """The discriminant axes, as columns, and the variance between classes along each."""
        roots = np.sqrt(self.priors)[:, None]
        gaps = roots * self._contrasts
        solved = self.covariance._inverse.times(gaps).mT
        between, mixes = np.linalg.eigh(gaps.conj() @ solved)
        *_, classes, p = self.means.shape
        largest = slice(-1, -min(classes, p + 1), -1)
        between = between[..., largest]
        mixes = mixes[..., largest]
        between = np.where(between > 1e-14 * between[..., :1], between, 0)
        # Of the classes that stand out on an axis, the last is on its positive side.
        sizes = np.abs(mixes)
        stands_out = sizes > 0.1 * sizes.max(-2, keepdims=True)
        lead = np.take_along_axis(mixes, stands_out.cumsum(-2).argmax(-2, keepdims=True), -2)
        lengths = np.sqrt(np.where(between > 0, between, np.inf))[..., None, :]
        return solved @ mixes * (np.abs(lead) / lead / lengths), between

    @property
    def scalings(self) -> Array:
        """The axes of `transform`, as the columns of ``(..., p, components)``."""
        return self._axes[0].copy()

    @property
    def explained_variance_ratio(self) -> Array:
        """Each axis's share of the variance between the classes."""
        between = self._axes[1]
        return between / np.maximum(between.sum(-1, keepdims=True), TINY)

    def transform(self, Y: ArrayLike) -> Any:
        """Project rows on the ``min(classes − 1, p)`` axes that separate the classes, best first.

        The origin is the mean under the priors, and the estimated covariance within classes becomes
        the identity. An axis along which the class means do not differ gives zeros.
        """
        table = read_table(Y, "Y")
        rows = as_new_rows(table, self.covariance.labels, self.covariance._p, "Y")
        scores = (rows - self._centre) @ self._axes[0].conj()
        if rows.ndim == 1:
            return scores[..., 0, :]
        return per_row(scores, table, range(scores.shape[-1]))


def _classes(labels: Array, rows: int) -> tuple[Array, Array]:
    if labels.shape != (rows,):
        raise ValueError(
            f"y must have one class for each of the {rows} rows, got shape {labels.shape}"
        )
    classes, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {listed(classes.tolist())}; two or more are needed"
        )
    is_single = counts == 1
    if is_single.all():
        raise ValueError("too few rows: every class has only one, which shows no variation")
    if is_single.any():
        warn(
            f"class {listed(classes[is_single].tolist())} has only one row, which is taken as its "
            "mean and adds nothing to the covariance"
        )
    return classes, index


def _priors(priors: Any, classes: Array, counts: Array) -> Array:
    labels = classes.tolist()
    if isinstance(priors, Mapping) or is_labelled(priors):
        priors = [priors.get(label, np.nan) for label in labels]
    weights = as_real(counts if priors is None else priors, "priors")
    if weights.shape != classes.shape or not (np.isfinite(weights) & (weights > 0)).all():
        raise ValueError(f"priors must be one positive number for each class: {listed(labels)}")
    return weights / weights.sum()


def _within_classes(
    table: Table, index: Array, weights: Array, options: dict[str, Any]
) -> tuple[Covariance, Pooled, Array]:
    """The covariance within classes, their means, and the weights less any rows that it drops."""
    kept = np.broadcast_to(weights, table.values.shape[:-1])
    is_textbook = str(options["method"]).lower() == "sample"
    drops = str(options.get("outliers")).lower() == "drop"
    while True:
        pooled = about_class_means(table.values, index, options["groups"], kept)
        values = pooled.residuals if is_textbook else with_exceptions(pooled, index, kept)
        residuals = Table(values, table.index, table.columns)
        # These warn at the end instead: once, and not of the features that separate.
        warns_at_end = drops or not pooled.residuals.any(-2).all()
        with (
            warnings.catch_warnings(action="ignore", category=ShrinkageWarning)
            if warns_at_end
            else nullcontext()
        ):
            covariance = estimate(
                residuals, assume_centered=True, weights=weights * pooled.independent, **options
            )
        if not warns_at_end:
            return covariance, pooled, kept
        dropped = marked(np.asarray(covariance.outliers, int), len(index))
        if not (kept * dropped).any():
            break
        kept = kept * ~dropped
    covariance = with_separators(covariance, pooled, kept)
    warn_of_fit(covariance._factors, covariance._options, table.columns, table.index)
    return covariance, pooled, kept


def fit_lda(
    X: ArrayLike,
    y: ArrayLike,
    *,
    priors: Any = None,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    calibrate: bool = True,
    method: str = "auto",
    **options: Any,
) -> Discriminant:
    """Fit linear discriminant analysis for two or more classes that share a covariance.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
    y : array_like, shape (rows,)
        The class of each row. A class of one row gets a warning, and only a mean.
    priors : array_like or mapping, optional
        By class, or in the sorted order of the classes. Their frequencies by default.
    weights : array_like, shape (rows,), optional
        The relative importance of each row, in the means, the covariance and the frequencies.
    groups : array_like, shape (rows,), optional
        Rows with one label are replicates, as in `estimate`. A group may span classes.
    calibrate : bool
        Allow for the noise in the means of small classes, and scale the log odds to what held-out
        rows show. That takes four more estimates. False takes the means and the covariance for the
        truth, as the textbook does, and so does ``method="sample"``.
    method, **options
        As in `estimate`, but for `missing`, `pool` and `assume_centered`.

    Returns
    -------
    Discriminant

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((20, 50))
    >>> X[10:] += 1
    >>> fit_lda(X, ["a"] * 10 + ["b"] * 10).predict([np.zeros(50), np.ones(50)])
    array(['a', 'b'], dtype='<U1')
    """
    unusable = sorted({"missing", "pool", "assume_centered"} & set(options))
    if unusable:
        raise TypeError(f"fit_lda does not take {listed(unusable)}")
    table = read_rows(X)
    data = table.values
    require_finite(data, "X", 2)
    rows = data.shape[-2]
    classes, index = _classes(read_labels(y, table.index, "y"), rows)
    weights = np.ones(rows) if weights is None else aligned(weights, table.index, 0, "weights")
    weights = checked_weights(weights, (rows,))
    totals = np.bincount(index, weights)
    if not totals.all():
        raise ValueError(f"class {listed(classes[totals == 0].tolist())} has no weight")
    shares = _priors(priors, classes, totals)
    numbers = None if groups is None else group_numbers(groups, table.index, rows)
    options |= {"method": method, "groups": numbers}
    covariance, pooled, kept = _within_classes(table, index, weights, options)

    centre = (shares @ pooled.means)[..., None, :]
    coefficients, intercepts = linear_rule(covariance, pooled.means, centre)
    scale = np.ones(1)
    offsets = np.log(shares)
    traits = TABLE[covariance.method]
    if true_or_false(calibrate, "calibrate") and data.size and not traits.may_be_singular:
        residuals = Table(data - pooled.means[..., index, :], table.index, table.columns)
        training = Training.of(covariance, residuals, {**options, "weights": kept})
        if traits.sensitive:  # Its folds would not speak for it, but the default is near it.
            training = training._replace(covariance=default_fit(training))
        with suppress(ItemError):  # With three rows or so, a fold leaves nothing to fit.
            scale, offsets = calibrate_classes(training, data, index, kept, pooled, shares)
    coefficients *= scale[..., None]
    intercepts = scale * intercepts + offsets
    return Discriminant(classes, shares, pooled.means, coefficients, intercepts, covariance)
