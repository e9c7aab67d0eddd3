"""A classifier on the pooled residuals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import one_of, whole_number
from shrinkage._tables.reading import unmasked
from shrinkage._tables.table import Table
from shrinkage.discriminant import fit_lda
from shrinkage.sklearn._base import Parameters, TakesGroups, by_position, checked_table, new_rows


@dataclass(eq=False, repr=False, kw_only=True)
class ShrinkageLDA(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, TakesGroups, Parameters
):
    """Linear discriminant analysis on the pooled residuals; see `shrinkage.fit_lda`.

    Parameters
    ----------
    priors : array_like or mapping, optional
        By class, or in the sorted order of the classes. Their frequencies by default.
    n_components : int, optional
        How many axes `transform` keeps; by default all, which is one fewer than the classes.
    missing : {"error", "drop"}
        "drop" leaves incomplete rows out of the fit. New ones are classified by what they have.
    calibrate : bool
        Scale the log odds to what held-out rows show. False is the textbook's rule, and faster.
    method, loss, noise, half_life, ...
        As in `shrinkage.estimate`, for the covariance within the classes.

    Attributes
    ----------
    classes_, priors_, means_, coef_, intercept_, scalings_, explained_variance_ratio_ : ndarray
        As in scikit-learn's own LDA. Predictions follow what is assigned to `coef_` and
        `intercept_`.
    discriminant_ : shrinkage.Discriminant

    Examples
    --------
    >>> import numpy as np
    >>> y = np.arange(30) % 3
    >>> X = np.random.default_rng(0).standard_normal((30, 50)) + y[:, None]
    >>> model = ShrinkageLDA().fit(X, y)
    >>> model.predict([np.full(50, 2.0)]), model.transform(X).shape
    (array([2]), (30, 2))
    """

    priors: Any = None
    n_components: int | None = None
    calibrate: bool = True

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows with one label in `groups` are replicates, as in `shrinkage.estimate`."""
        table = checked_table(self, X)
        data = table.values
        options = self._options()
        classes = column_or_1d(unmasked(y), warn=True)
        groups = by_position(groups)
        check_consistent_length(data, classes, groups)
        assert_all_finite(classes, input_name="y")
        check_classification_targets(classes)
        if one_of(options.pop("missing"), "missing", ("error", "drop")) == "drop":
            whole = ~np.isnan(data).any(1)
            classes = classes[whole]
            index = None if table.index is None else table.index[whole]
            table = Table(data[whole], index, table.columns)
            groups = None if groups is None else np.asanyarray(groups)[whole]
        fit = fit_lda(
            table, classes, priors=self.priors, groups=groups, calibrate=self.calibrate, **options
        )
        count, p = fit.means.shape
        most = min(count - 1, p)
        wanted = self.n_components
        if wanted is not None and whole_number(wanted, "n_components", 1) > most:
            raise ValueError(f"n_components must be at most {most}, for these classes and features")
        self.discriminant_ = fit
        self.classes_ = fit.classes
        self.priors_ = fit.priors
        self.means_ = fit.means
        self.coef_ = fit.coefficients.copy()
        self.intercept_ = fit.intercepts.copy()
        if count == 2:
            self.coef_ = np.diff(self.coef_, axis=0)
            self.intercept_ = np.diff(self.intercept_)
        return self

    @property
    def scalings_(self) -> Array:
        return self.discriminant_.scalings

    @property
    def explained_variance_ratio_(self) -> Array:
        return self.discriminant_.explained_variance_ratio[: self.n_components]

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    def _completed(self, X: ArrayLike) -> tuple[Array, Array]:
        """The rows with any gaps filled, and what those add to the score of each class."""
        rows = new_rows(self, X)
        extra = np.zeros((len(rows), len(self.classes_)))
        incomplete = np.isnan(rows).any(1)
        if incomplete.any():
            rows = rows.copy()
            rows[incomplete], extra[incomplete] = self.discriminant_._completed(rows[incomplete])
        return rows, extra

    def transform(self, X: ArrayLike) -> Array:
        """Project rows on the axes that best separate the classes."""
        rows, _ = self._completed(X)
        return self.discriminant_.transform(rows)[:, : self.n_components]

    def decision_function(self, X: ArrayLike) -> Array:
        """``X @ coef_.T + intercept_``; with two classes, the log odds of the second."""
        rows, extra = self._completed(X)
        scores = rows @ np.transpose(self.coef_) + self.intercept_
        return (scores + np.diff(extra))[:, 0] if len(self.classes_) == 2 else scores + extra

    def _scores(self, X: ArrayLike) -> Array:
        scores = self.decision_function(X)
        return np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores

    def predict(self, X: ArrayLike) -> Array:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_log_proba(self, X: ArrayLike) -> Array:
        return log_softmax(self._scores(X), axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.exp(self.predict_log_proba(X))
