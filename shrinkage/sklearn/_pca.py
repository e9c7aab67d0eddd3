"""Principal components whose variances are the shrunk ones."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from shrinkage._kernels.jit import Array
from shrinkage._linalg.dense import fill_gaps
from shrinkage._linalg.refactoring import plain
from shrinkage._methods.table import TABLE
from shrinkage._support.inputs import one_of, true_or_false, whole_number
from shrinkage._tables.new_rows import as_new_rows
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate
from shrinkage.sklearn._base import (
    Parameters,
    TakesGroups,
    by_position,
    checked_table,
    fitted,
    new_rows,
)

# What says which rows count, and for how much. The other options belong to one method.
ROW_OPTIONS = ("assume_centered", "missing", "half_life", "workers")


def _explaining(covariance: Covariance, share: float) -> tuple[Array, Any]:
    """The fewest components that have more than this share of the variance."""
    wanted = share * np.sum(covariance.variances)
    p = covariance._p
    k = 4
    while True:
        k = min(4 * k, p)
        values, vectors = covariance.components(k)
        if values.sum() > wanted or k == p:
            count = values.cumsum().searchsorted(wanted, "right") + 1
            return values[:count], np.asarray(vectors)[:count]


@dataclass(eq=False, repr=False)
class ShrinkagePCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TakesGroups, Parameters):
    """As scikit-learn's `PCA`, from a shrunk covariance. Wide data need no p×p matrix.

    Parameters
    ----------
    n_components : int, float or "auto", optional
        A number; a share of the variance, between 0 and 1; or "auto" for as many as stand out of
        the noise in the spiked model, and at least one. By default, the lesser of rows and p.
    whiten : bool
        Divide each component by its shrunk standard deviation.
    method, loss, assume_centered, missing, half_life, ...
        As in `shrinkage.estimate`. Unless `missing` is "error", `transform` takes rows with gaps
        too, and fills each with its expected value given the rest of its row.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, mean_ : ndarray
    n_components_ : int
    noise_variance_ : float
        The mean of the other eigenvalues.
    estimate_ : shrinkage.Covariance

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 50))
    >>> X += np.repeat(X[:, :2], 25, axis=1)[::-1]
    >>> ShrinkagePCA("auto").fit_transform(X).shape
    (200, 2)
    """

    n_components: int | float | str | None = None
    method: str = field(default="auto", kw_only=True)
    loss: Any = field(default=None, kw_only=True)
    whiten: bool = field(default=False, kw_only=True)
    assume_centered: bool = field(default=False, kw_only=True)

    def _spikes(self, X: Any, weights: Any) -> int:
        fit = self.estimate_
        if not TABLE[fit.method].counts_spikes:
            options = {name: getattr(self, name) for name in ROW_OPTIONS}
            if fit.outliers:
                weights = np.ones(self.n_samples_) if weights is None else np.array(weights, float)
                weights[list(fit.outliers)] = 0
            scale = self.scale is not False
            fit = estimate(X, method="spiked", scale=scale, weights=by_position(weights), **options)
        return max(fit.rank, 1)

    def _leading(self, X: Any, weights: Any) -> tuple[Array, Any]:
        wanted = self.n_components
        p = self.n_features_in_
        if isinstance(wanted, float | np.floating) and 0 < wanted < 1:
            return _explaining(self.estimate_, float(wanted))
        if isinstance(wanted, str):
            one_of(wanted, "n_components", ("auto",))
            wanted = self._spikes(X, weights)
        if wanted is None:
            wanted = min(self.n_samples_, p)
        count = whole_number(wanted, "n_components", 1)
        if count > p:
            raise ValueError(f"n_components must be at most n_features = {p}, got {count}")
        return self.estimate_.components(count)

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`weights` and `groups` are as in `shrinkage.estimate`."""
        true_or_false(self.whiten, "whiten")
        table = checked_table(self, X)
        self.estimate_ = fitted(self, table, weights, groups)
        self.n_samples_ = len(table.values)
        values, vectors = self._leading(table, weights)
        total = np.sum(self.estimate_.variances)
        self.n_components_ = len(values)
        others = self.n_features_in_ - self.n_components_
        self.components_ = np.array(vectors)
        self.explained_variance_ = values
        self.explained_variance_ratio_ = values / total
        self.singular_values_ = np.sqrt(values * self.estimate_.n)
        self.noise_variance_ = max(total - values.sum(), 0.0) / others if others else 0.0
        self.mean_ = np.array(self.estimate_.mean)
        return self

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    @property
    def _deviations(self) -> Array:
        """What each component is divided by."""
        variances = self.explained_variance_
        return np.sqrt(np.where(variances > 0, variances, 1)) ** self.whiten

    def transform(self, X: ArrayLike) -> Array:
        """The score of each row on each component."""
        rows = new_rows(self, X) - self.mean_
        if np.isnan(rows).any():
            rows = fill_gaps(rows, np.asarray(self.estimate_.precision))[0]
        return rows @ self.components_.T / self._deviations

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that have these scores, and nothing outside the components."""
        check_is_fitted(self)
        scores = as_new_rows(X, None, self.n_components_, "X")
        return scores * self._deviations @ self.components_ + self.mean_

    def score_samples(self, X: ArrayLike) -> Array:
        """The log-likelihood of each row under probabilistic PCA with these components."""
        rows = new_rows(self, X)
        variances = self.explained_variance_
        p = self.n_features_in_
        model = plain(self.estimate_._factors, np.ones(p))._replace(
            vectors=self.components_,
            values=variances,
            floor=np.array(self.noise_variance_ if self.n_components_ < p else variances[-1]),
        )
        return Covariance(model, self.estimate_._options).log_likelihood(rows)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())
