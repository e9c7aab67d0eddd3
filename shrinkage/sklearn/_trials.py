"""The covariance of each trial, as a step of a pipeline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shrinkage._kernels.jit import Array
from shrinkage._support.options import LearntTarget
from shrinkage._tables.arrays import as_numbers
from shrinkage._tables.targets import is_batch
from shrinkage.estimation import batch_target
from shrinkage.pyriemann import _rows_for_classifying, covariances
from shrinkage.sklearn._base import Parameters


def _trials(X: ArrayLike) -> Array:
    trials = as_numbers(X, "X")
    if trials.ndim < 3:
        raise ValueError(f"X must be 3-D (trials, channels, times), got shape {trials.shape}")
    return trials


@dataclass(eq=False, repr=False, kw_only=True)
class TrialCovariances(TransformerMixin, Parameters):
    """Map (trials, channels, times) to (trials, channels, channels), as pyRiemann does.

    Parameters
    ----------
    weights : array_like, shape (times,), optional
        The importance of each time in a trial, such as a taper.
    target : "batch", or as in `shrinkage.estimate`
        With "batch", `fit` learns the pooled estimate of its trials, and `transform` shrinks each
        new trial toward that, whatever other trials come with it. `fit_transform`, which pipelines
        call in training, shrinks each trial toward the others, so that no trial is in its own
        target. It therefore differs a little from ``fit(X).transform(X)``.
    rows, method, loss, assume_centered, missing, half_life, pool, ...
        As in `shrinkage.pyriemann.covariances`, whose defaults are for classifying.

    Attributes
    ----------
    target_ : shrinkage.Covariance
        With ``target="batch"``: the pooled estimate, up to a multiple.

    Examples
    --------
    >>> import numpy as np
    >>> TrialCovariances().transform(np.random.default_rng(0).standard_normal((5, 8, 64))).shape
    (5, 8, 8)
    """

    rows: str | None = None
    assume_centered: bool = False
    pool: bool = False
    weights: ArrayLike | None = None

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        if is_batch(self.target):
            options = self._options()
            options["rows"] = _rows_for_classifying(options.pop("rows"), options)
            self.target_ = batch_target(_trials(X).mT, weights=self.weights, **options)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        return covariances(_trials(X), weights=self.weights, **self.fit(X)._options())

    def transform(self, X: ArrayLike) -> Array:
        trials = _trials(X)
        options = self._options()
        if is_batch(self.target):
            check_is_fitted(self)
            p = self.target_._p
            if trials.shape[-2] != p:
                raise ValueError(f"X must have {p} channels, as in the fit; got {trials.shape}")
            options["target"] = LearntTarget(self.target_)
        return covariances(trials, weights=self.weights, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = is_batch(self.target)
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
