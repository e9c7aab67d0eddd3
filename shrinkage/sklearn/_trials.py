"""The covariance of each trial, as a step of a pipeline."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import as_numbers
from shrinkage.pyriemann import covariances
from shrinkage.sklearn._base import Parameters


@dataclass(eq=False, repr=False, kw_only=True)
class TrialCovariances(TransformerMixin, Parameters):
    """Map (trials, channels, times) to (trials, channels, channels), as pyRiemann does.

    Parameters
    ----------
    weights : array_like, shape (times,), optional
        The importance of each time in a trial, such as a taper.
    rows, method, loss, assume_centered, missing, half_life, pool, ...
        As in `shrinkage.pyriemann.covariances`, whose defaults are for classifying.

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
        return self

    def transform(self, X: ArrayLike) -> Array:
        trials = as_numbers(X, "X")
        if trials.ndim < 3:
            raise ValueError(f"X must be 3-D (trials, channels, times), got shape {trials.shape}")
        return covariances(trials, weights=self.weights, **self._options())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
