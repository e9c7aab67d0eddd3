"""Covariance estimators for skfolio."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._support.extras import needs
from shrinkage._support.inputs import require_finite, whole_number
from shrinkage._support.weights import checked_weights
from shrinkage._tables.arrays import as_real
from shrinkage._tables.dates import date_order, date_span
from shrinkage._tables.table import Table
from shrinkage._tables.targets import as_matrix, is_matrix
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate
from shrinkage.forecasting import forecast

with needs("skfolio"):
    import pandas
    from skfolio.moments import BaseCovariance

from shrinkage.sklearn._base import Parameters, by_position, checked_table

# An estimate whose eigenvalues lie within this ratio is spared skfolio's test of definiteness,
# which takes two decompositions and repairs below 1e-13.
DEFINITE = 1e-9  # test_a_nearly_singular_estimate_is_repaired
# A month of trading days.
MIN_OBSERVATIONS = 20  # test_an_asset_needs_a_month_of_returns
History = dict[str, Array]  # the returns, and anything else that was given for each row


@dataclass(eq=False, repr=False, kw_only=True)
class _Panel(BaseCovariance):
    """skfolio's conventions: NaN marks an asset that cannot be held, and a fit can be continued."""

    __metadata_request__fit: ClassVar = {"active_mask": True}
    __metadata_request__partial_fit: ClassVar = {"active_mask": True}

    min_observations: int | None = MIN_OBSERVATIONS
    window_size: int | None = None
    nearest: bool = True
    higham: bool = False
    higham_max_iteration: int = 100

    @abstractmethod
    def _estimate(self, returns: Any, held: Array, **by_row: Array) -> Covariance:
        """Of the `held` assets."""

    def _history_with(
        self, table: Table, first: bool, active_mask: Any, by_row: History
    ) -> History:
        returns = table.values
        require_finite(returns, "X", 2, gaps=True)
        active = np.ones(returns.shape, bool)
        if active_mask is not None:
            active = as_real(active_mask, "active_mask") != 0
        for name, values in {"active_mask": active, **by_row}.items():
            shape = returns.shape if values is active else returns.shape[:1]
            if values.shape != shape:
                raise ValueError(f"{name} must have the shape {shape}, got {values.shape}")
        new = {"returns": returns, "active": active, **by_row}
        order = date_order(table)
        if order is not None:
            new = {name: values[order] for name, values in new.items()}
        if not first:
            if new.keys() != self._history.keys():
                raise ValueError("give sample_weight and groups with every chunk, or with none")
            new = {name: np.concatenate([self._history[name], new[name]]) for name in new}
        # As in skfolio, an asset that leaves the universe starts afresh if it comes back.
        listed = np.logical_and.accumulate(new["active"][::-1])[::-1]
        new["returns"] = np.where(listed, new["returns"], np.nan)
        size = 0 if self.window_size is None else whole_number(self.window_size, "window_size", 1)
        return {name: values[-size:].copy() for name, values in new.items()}

    def _held(self, returns: Array, partial: bool) -> Array:
        """The assets that have enough returns. `partial_fit` waits for those that have not."""
        wanted = self.min_observations
        if wanted is None:  # skfolio's choice
            wanted = max(int(getattr(self, "half_life", None) or MIN_OBSERVATIONS), 1)
        wanted = whole_number(wanted, "min_observations", 1)
        counts = (~np.isnan(returns)).sum(0)
        held = counts >= np.clip(counts.max(), 1, wanted)
        # Shrinkage would lend a variance to an asset that never moves, which skfolio refuses.
        spread = np.fmax.reduce(returns) - np.fmin.reduce(returns)
        if partial:
            held &= (spread > 0) | (counts >= max(wanted, MIN_OBSERVATIONS))
        if not (spread > 1e-15)[held].all() and len(returns) > 1:
            self._sanity_check(np.diag(np.where(held, spread, np.nan)))
        return held

    def _fit(self, X: Any, partial: bool, active_mask: Any, **given: Any) -> Self:
        by_row = {k: np.asanyarray(by_position(v)) for k, v in given.items() if v is not None}
        first = not (partial and hasattr(self, "_history"))
        table = checked_table(self, X, reset=first)
        span = date_span(table)
        known = None if first else vars(self).get("_span")
        if span and known and span[0] < known[1]:
            raise ValueError(
                f"rows of {span[0]} come after those of {known[1]}; chunks must come oldest first"
            )
        history = self._history_with(table, first, active_mask, by_row)
        by_row = {name: history[name] for name in by_row}
        returns = history["returns"]
        rows, p = returns.shape
        weighted = returns
        if "weights" in by_row:
            weighted = returns[checked_weights(by_row["weights"], (rows,)) > 0]
        held = self._held(weighted, partial)
        labels = None if table.columns is None else pandas.Index(table.columns[held])
        try:
            if not held.any():
                raise ValueError("too few rows: no asset is active in the last row and has returns")
            estimated = self._estimate(Table(returns[:, held], None, labels), held, **by_row)
        except ValueError as error:
            if not (partial and str(error).startswith("too few rows")):
                raise
            estimated = None
        self.estimate_ = estimated
        self._history = history
        self._span = span or known
        self.location_ = np.full(p, np.nan)
        covariance = np.full((p, p), np.nan)
        if estimated is None:
            self.covariance_ = covariance
            return self
        self.location_[held] = estimated.mean
        covariance[np.outer(held, held)] = np.ravel(estimated)
        fit = estimated._factors
        if fit.values.min(initial=float(fit.floor)) > DEFINITE * fit.values.max(initial=0):
            self._sanity_check(covariance)
            self.covariance_ = covariance
        else:
            self._set_covariance(covariance)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class ShrinkageCovariance(Parameters, _Panel):
    """`shrinkage.estimate`, for ``EmpiricalPrior(covariance_estimator=...)``.

    Parameters
    ----------
    missing : {"impute", "drop", "error"}
        The default differs from `estimate`'s, since skfolio marks a late listing with NaN.
    min_observations : int or None
        An asset with fewer returns, unless none has more, gets NaN in `covariance_`, which keeps
        it out of portfolios. Returns count from when it last entered `active_mask`. None takes
        ``int(half_life)`` if there is one, as skfolio does.
    window_size : int, optional
        Use only so many of the latest rows.
    nearest, higham, higham_max_iteration
        As in skfolio: how to repair a matrix that is not positive definite.
    method, loss, assume_centered, half_life, ...
        As in `shrinkage.estimate`.

    Attributes
    ----------
    covariance_, location_ : ndarray
    estimate_ : shrinkage.Covariance
        Of the assets that can be held; None while `partial_fit` has too few rows for any.

    Examples
    --------
    >>> returns = 0.01 * np.random.default_rng(0).standard_normal((250, 4))
    >>> returns[:150, 2] = returns[:245, 3] = np.nan
    >>> ShrinkageCovariance().fit(returns).covariance_.diagonal().round(4)
    array([0.0001, 0.0001, 0.0001,    nan])
    """

    __metadata_request__fit: ClassVar = {"active_mask": True, "groups": False}
    __metadata_request__partial_fit: ClassVar = {"active_mask": True, "groups": False}

    missing: str = "impute"
    assume_centered: bool = False

    def _estimate(self, returns: Any, held: Array, **by_row: Any) -> Covariance:
        options = self._options()
        if is_matrix(self.target) and not held.all():
            matrix = as_matrix(self.target, getattr(self, "feature_names_in_", None), len(held))
            options["target"] = matrix[np.ix_(held, held)]
        return estimate(returns, **by_row, **options)

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        active_mask: ArrayLike | None = None,
    ) -> Self:
        """`active_mask` says which assets were in the universe on each row."""
        return self._fit(X, False, active_mask, weights=sample_weight, groups=groups)

    def partial_fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        active_mask: ArrayLike | None = None,
    ) -> Self:
        """Add later rows, and fit again. Those within `window_size` are kept for this."""
        return self._fit(X, True, active_mask, weights=sample_weight, groups=groups)


@dataclass(eq=False, repr=False)
class ForecastCovariance(_Panel):
    """`shrinkage.forecast`, for ``EmpiricalPrior(covariance_estimator=...)``.

    Parameters
    ----------
    horizon : int
        The result is for one row: `horizon` times it is the covariance of the sum of so many.
    workers : int, optional
    min_observations, window_size, nearest, higham, higham_max_iteration
        As in `ShrinkageCovariance`, whose attributes it has too.

    Examples
    --------
    >>> returns = 0.01 * np.random.default_rng(0).standard_normal((300, 40))
    >>> returns[250:] *= 3
    >>> print(f"{ForecastCovariance().fit(returns).covariance_.diagonal().mean() ** 0.5:.2f}")
    0.03
    """

    horizon: int = 1
    workers: int | None = None
    assume_centered: ClassVar[bool] = False  # `location_` holds any steady mean.

    def _estimate(self, returns: Any, held: Array, **by_row: Array) -> Covariance:
        return forecast(returns, horizon=self.horizon, workers=self.workers)

    def fit(self, X: ArrayLike, y: Any = None, *, active_mask: ArrayLike | None = None) -> Self:
        return self._fit(X, False, active_mask)

    def partial_fit(
        self, X: ArrayLike, y: Any = None, *, active_mask: ArrayLike | None = None
    ) -> Self:
        return self._fit(X, True, active_mask)
