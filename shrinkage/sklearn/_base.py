"""What the estimators share: their parameters, and scikit-learn's checks of their input."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from shrinkage._kernels.jit import Array
from shrinkage._migration import upgrade_parameters
from shrinkage._support.inputs import require_finite
from shrinkage._support.options import OPTIONS
from shrinkage._tables.arrays import unmasked
from shrinkage._tables.labels import column_labels, is_labelled, unlabelled
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

FLOATS = [np.float64, np.float32]  # Single precision is kept, since it sets the rank threshold.


@dataclass(eq=False, repr=False)
class Parameters(BaseEstimator):
    """The options that every estimator has, spelled out so that `clone` and searches see them."""

    method: str = "auto"
    loss: Any = None
    _: KW_ONLY
    half_life: float | None = None
    missing: str = "error"
    target: Any = None
    null_space: str = "fill"
    rows: str | None = "auto"
    scale: bool | None = None
    outliers: str = "auto"
    noise: float | None = None
    rank: int | None = None
    floor: float | None = None
    workers: int | None = None

    def _options(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k in OPTIONS or k == "workers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_parameters(type(self), state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        return tags


class TakesGroups:
    """Routed `groups` are for the splitter, unless ``set_fit_request(groups=True)`` says so."""

    __metadata_request__fit: ClassVar = {"groups": False}


def checked(estimator: BaseEstimator, X: Any, reset: bool = True) -> Array:
    """As `validate_data`, which would drop a mask and turn dates into numbers. NaN may remain."""
    data = unmasked(unlabelled(X, "X"), "X")
    if not (type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype in FLOATS):
        data = check_array(data, dtype=FLOATS, ensure_all_finite=False, estimator=estimator)
    validate_data(estimator, with_labels(data, X), reset=reset, skip_check_array=True)
    return data


def with_labels(data: Array, X: Any) -> Any:
    """`X` itself if it is a table, whose labels serve for messages, dates and a target."""
    return data if column_labels(X) is None else X


def new_rows(estimator: BaseEstimator, X: Any, gaps: bool = False) -> Array:
    check_is_fitted(estimator)
    rows = checked(estimator, X, reset=False)
    require_finite(np.where(np.isnan(rows), 0, rows) if gaps else rows, "X", 2)
    return rows


def by_position(values: Any) -> Any:
    """scikit-learn matches what it is given for each row by position, never by label."""
    return values.to_numpy() if is_labelled(values) else values


def fitted(estimator: Any, X: Any, weights: Any, groups: Any) -> Covariance:
    """Note the features of `X` on the `estimator`, and estimate with its options."""
    pooled = getattr(estimator, "pool", False)
    if pooled and (hasattr(X, "columns") or not len(X) or np.ndim(X[0]) != 2):
        raise ValueError("pool=True needs (epochs, rows, features) or a list of runs")
    data = checked(estimator, X[0] if pooled else X)
    return estimate(
        X if pooled else with_labels(data, X),
        weights=by_position(weights),
        groups=by_position(groups),
        **estimator._options(),
    )
