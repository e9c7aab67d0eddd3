"""A covariance estimator with the contract of `EmpiricalCovariance`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import pinvh
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.extmath import fast_logdet
from sklearn.utils.validation import check_is_fitted

from shrinkage._kernels.jit import Array
from shrinkage._linalg.dense import fill_gaps
from shrinkage._support.inputs import true_or_false
from shrinkage._tables.reading import is_table
from shrinkage.sklearn._base import Parameters, TakesGroups, checked_table, fitted, new_rows


@dataclass(eq=False, repr=False, kw_only=True)
class ShrinkageCovariance(TakesGroups, Parameters, EmpiricalCovariance):
    """A drop-in for `EmpiricalCovariance`, also as ``covariance_estimator=`` in LDA.

    QDA takes a ``covariance_estimator`` too, from scikit-learn 1.8 on.

    Parameters
    ----------
    store_precision : bool
        False makes `precision_` None. Either way nothing is inverted until it is asked for.
    method, loss, assume_centered, missing, half_life, pool, ...
        As in `shrinkage.estimate`. Unless `missing` is "error", new rows may have gaps too, and are
        scored on the values that they have.

    Attributes
    ----------
    covariance_, location_ : ndarray
    precision_ : ndarray or None
        The pseudo-inverse, if the estimate is singular.
    estimate_ : shrinkage.Covariance
        The factored estimate, which says what was detected and done.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((20, 50))
    >>> ShrinkageCovariance().fit(X).precision_.shape
    (50, 50)
    """

    store_precision: bool = True
    assume_centered: bool = False
    pool: bool = False

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`sample_weight` and `groups` are the `weights` and `groups` of `shrinkage.estimate`."""
        true_or_false(self.store_precision, "store_precision")
        data: Any = X
        if self.pool and (is_table(X) or not len(data) or np.ndim(data[0]) != 2):
            raise ValueError("pool=True needs (epochs, rows, features) or a list of runs")
        table = checked_table(self, data[0] if self.pool else X)
        self.estimate_ = fitted(self, X if self.pool else table, sample_weight, groups)
        self.covariance_ = np.asarray(self.estimate_)
        self.location_ = np.array(self.estimate_.mean)
        for stale in ("_inverse", "_assigned"):  # LDA and QDA refit one instance.
            self.__dict__.pop(stale, None)
        return self

    def get_precision(self) -> Array:
        """The inverse of the estimate, or what was assigned to `precision_`."""
        check_is_fitted(self)
        known = self.__dict__
        assigned = known.get("_assigned")
        if assigned is not None:
            return assigned
        inverse = known.get("_inverse")
        if inverse is None:
            singular = "_assigned" in known or self.estimate_.logdet == -np.inf
            inverse = pinvh(self.covariance_) if singular else np.array(self.estimate_.precision)
        if self.store_precision:
            known["_inverse"] = inverse
        return inverse

    @property
    def precision_(self) -> Array | None:
        check_is_fitted(self)
        return self.get_precision() if self.store_precision else vars(self).get("_assigned")

    @precision_.setter
    def precision_(self, value: Array | None) -> None:
        self._assigned = value
        self._inverse = None

    def _deviances(self, X: ArrayLike) -> tuple[Array, Array]:
        """Each row's squared distance, and what its gaps take from log det(2π·covariance)."""
        rows = new_rows(self, X)
        precision = self.get_precision()
        centred, unseen = fill_gaps(rows - self.location_, precision)
        return np.vecdot(centred @ precision, centred), unseen

    def mahalanobis(self, X: ArrayLike) -> Array:
        """The squared Mahalanobis distance of each row."""
        return self._deviances(X)[0]

    def score(self, X_test: ArrayLike, y: Any = None) -> float:
        """The mean Gaussian log-likelihood of the rows; minus infinity for a singular estimate."""
        distances, unseen = self._deviances(X_test)
        if "_assigned" in vars(self):
            peak = fast_logdet(self.get_precision() / (2 * np.pi)) / 2
        elif self.estimate_.logdet == -np.inf:
            peak = -np.inf
        else:
            peak = self.estimate_.log_likelihood(np.asarray(self.estimate_.mean))
        return float(peak - (distances - unseen).mean() / 2)
