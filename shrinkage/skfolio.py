"""A covariance estimator for skfolio."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._support.extras import needs
from shrinkage._support.labels import is_labelled
from shrinkage.estimation import estimate

with needs("skfolio"):
    from skfolio.moments import BaseCovariance
    from sklearn.utils.validation import validate_data

from shrinkage.sklearn import FLOATS, Parameters


class ShrinkageCovariance(Parameters, BaseCovariance):
    """For ``EmpiricalPrior(covariance_estimator=...)``; the parameters are `shrinkage.estimate`'s.

    Attributes
    ----------
    covariance_, location_ : ndarray
    estimate_ : shrinkage.Covariance
    """

    nearest = False  # The estimate is positive definite already.

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        data = validate_data(self, X, dtype=FLOATS, ensure_all_finite=False)
        self.estimate_ = estimate(
            X if is_labelled(X) else data, weights=sample_weight, **self.get_params()
        )
        self.location_ = np.array(self.estimate_.mean)
        self._set_covariance(np.asarray(self.estimate_))
        return self
