"""scikit-learn estimators. Their parameters are those of `shrinkage.estimate`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._migration import upgrade_parameters
from shrinkage._support.extras import needs
from shrinkage._support.inputs import as_numbers
from shrinkage.discriminant import fit_lda
from shrinkage.estimation import estimate

with needs("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
    from sklearn.covariance import EmpiricalCovariance
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data

FLOATS = [np.float64, np.float32]  # Single precision is kept, since it sets the rank threshold.


class Upgradable(BaseEstimator):
    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_parameters(type(self), state))


class Parameters(Upgradable):
    """The options of `shrinkage.estimate`, spelled out so that `clone` and searches see them."""

    def __init__(
        self,
        method: str = "auto",
        loss: str | None = None,
        *,
        assume_centered: bool = False,
        null_space: str = "fill",
        rows: str = "auto",
        scale: bool | None = None,
        outliers: str = "auto",
        noise: float | None = None,
        rank: int | None = None,
        floor: float | None = None,
        workers: int | None = None,
    ) -> None:
        self.method = method
        self.loss = loss
        self.assume_centered = assume_centered
        self.null_space = null_space
        self.rows = rows
        self.scale = scale
        self.outliers = outliers
        self.noise = noise
        self.rank = rank
        self.floor = floor
        self.workers = workers


def _new_rows(estimator: BaseEstimator, X: ArrayLike) -> Array:
    check_is_fitted(estimator)
    return validate_data(estimator, X, reset=False)


class ShrinkageCovariance(Parameters, EmpiricalCovariance):
    """A drop-in for `EmpiricalCovariance`, also as ``covariance_estimator=`` in LDA and QDA.

    Attributes
    ----------
    covariance_, precision_, location_ : ndarray
    estimate_ : shrinkage.Covariance
        The factored estimate, which says what was detected and done.
    """

    store_precision = True

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        data = validate_data(self, X, dtype=FLOATS, ensure_all_finite=False)
        self.estimate_ = estimate(data, **self.get_params())
        self.covariance_ = np.asarray(self.estimate_)
        self.location_ = self.estimate_.mean.copy()
        return self

    @property
    def precision_(self) -> Array:
        check_is_fitted(self)
        return self.estimate_.precision

    def mahalanobis(self, X: ArrayLike) -> Array:
        """The squared Mahalanobis distance of each row."""
        rows = _new_rows(self, X)
        return self.estimate_.mahalanobis(rows)

    def score(self, X_test: ArrayLike, y: Any = None) -> float:
        """The mean Gaussian log-likelihood of the rows; minus infinity for a singular estimate."""
        rows = _new_rows(self, X_test)
        if self.estimate_.logdet == -np.inf:
            return -np.inf
        return float(self.estimate_.log_likelihood(rows).mean())


class ShrinkageLDA(ClassifierMixin, Upgradable):
    """Linear discriminant analysis on the pooled residuals; see `shrinkage.fit_lda`.

    Attributes
    ----------
    classes_, priors_, means_, coef_, intercept_ : ndarray
        As in scikit-learn's own LDA.
    discriminant_ : shrinkage.Discriminant
    """

    def __init__(
        self,
        method: str = "auto",
        loss: str | None = None,
        *,
        priors: Any = None,
        rows: str = "auto",
        scale: bool | None = None,
        outliers: str = "auto",
    ) -> None:
        self.method, self.loss, self.priors = method, loss, priors
        self.rows, self.scale, self.outliers = rows, scale, outliers

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, y = validate_data(
            self, X, y, dtype=FLOATS, ensure_min_samples=2, ensure_all_finite=False
        )
        check_classification_targets(y)
        self.discriminant_ = fit = fit_lda(X, y, **self.get_params())
        self.classes_, self.priors_, self.means_ = fit.classes, fit.priors, fit.means
        self.coef_, self.intercept_ = fit.coefficients, fit.intercepts
        if len(fit.classes) == 2:
            self.coef_, self.intercept_ = np.diff(self.coef_, axis=0), np.diff(self.intercept_)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        rows = _new_rows(self, X)
        scores = self.discriminant_.decision_function(rows)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        rows = _new_rows(self, X)
        return self.discriminant_.predict(rows)

    def predict_proba(self, X: ArrayLike) -> Array:
        rows = _new_rows(self, X)
        return self.discriminant_.predict_proba(rows)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        rows = _new_rows(self, X)
        return self.discriminant_.predict_log_proba(rows)


class TrialCovariances(TransformerMixin, Parameters):
    """Map (trials, channels, times) to (trials, channels, channels), as pyRiemann does."""

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        return self

    def transform(self, X: ArrayLike) -> Array:
        trials = as_numbers(X, "X")
        if trials.ndim < 3:
            raise ValueError(f"X must be 3-D (trials, channels, times), got shape {trials.shape}")
        return np.asarray(estimate(trials.mT, **self.get_params()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags
