"""What the estimators share: their parameters, and scikit-learn's checks of their input."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from shrinkage._kernels.jit import Array
from shrinkage._migration import upgrade_parameters
from shrinkage._support.inputs import require_finite
from shrinkage._support.options import OPTIONS
from shrinkage._tables.arrow import is_arrow
from shrinkage._tables.labels import is_labelled, labelled
from shrinkage._tables.reading import in_memory, is_nested, is_table, read_table, unmasked
from shrinkage._tables.table import Table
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


def checked_table(estimator: BaseEstimator, X: Any, reset: bool = True) -> Table:
    """As `validate_data`, which would drop a mask and turn dates into numbers. NaN may remain."""
    # scikit-learn has its own errors for an array of the wrong kind.
    table = read_table(X) if is_table(X) or is_nested(X) else Table(unmasked(in_memory(X)))
    data = table.values
    if not (type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype in FLOATS):
        data = check_array(data, dtype=FLOATS, ensure_all_finite=False, estimator=estimator)
    named = X if hasattr(X, "columns") and not isinstance(X, Table) else data
    if is_arrow(X):  # A stream is used up, and an index that pandas stored is no feature.
        named = labelled(data[:1], None, table.columns)
    validate_data(estimator, named, reset=reset, skip_check_array=True)
    return Table(data, table.index, table.columns)


def new_rows(estimator: Parameters, X: Any) -> Array:
    """They may have gaps if those of the fit could."""
    check_is_fitted(estimator)
    rows = checked_table(estimator, X, reset=False).values
    require_finite(rows, "X", 2, gaps=estimator.missing != "error")
    return rows


def by_position(values: Any) -> Any:
    """scikit-learn matches what it is given for each row by position, never by label."""
    return values.to_numpy() if is_labelled(values) else values


def fitted(estimator: Any, X: Any, weights: Any, groups: Any) -> Covariance:
    """Estimate with the options of the `estimator`."""
    options = estimator._options()
    return estimate(X, weights=by_position(weights), groups=by_position(groups), **options)
