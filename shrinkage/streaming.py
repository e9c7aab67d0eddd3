"""Estimate from rows that arrive in chunks, without keeping them."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._linalg.moments import Moments, as_sample, faded, merged, moments_in_strips
from shrinkage._methods.pipeline import fit_sample
from shrinkage._methods.table import resolve_options
from shrinkage._migration import upgrade_stream
from shrinkage._prepare.target import given_target
from shrinkage._result.pickling import Picklable, State
from shrinkage._result.warnings import warn_of_fit, with_missing_advice
from shrinkage._support.inputs import ItemError, require_finite
from shrinkage._support.options import Source, changed_options
from shrinkage._support.weights import NEGLIGIBLE, exponential_weights, incomplete_rows
from shrinkage._tables.arrays import read_rows
from shrinkage._tables.dates import date_span, oldest_first
from shrinkage._tables.labels import is_labelled
from shrinkage._tables.new_rows import as_new_rows
from shrinkage._tables.reading import read_table
from shrinkage._tables.table import Table
from shrinkage.covariance import Covariance


class Accumulator(Picklable):
    """The mean and the scatter matrix of a stream of rows, in memory for a few p×p matrices.

    Parameters
    ----------
    missing : {"error", "drop"}
        As in `estimate`.
    half_life : float, optional
        Forget: halve a row's weight every so many rows after it. Dated chunks must come oldest
        first, though the rows of each may be in any order.

    Attributes
    ----------
    rows, dropped : int
        The number of rows taken in, and of those left out for a missing value.

    Examples
    --------
    >>> stream = Accumulator()
    >>> for chunk in np.random.default_rng(0).standard_normal((10, 50, 8)):
    ...     _ = stream.update(chunk)
    >>> stream.estimate(method="qis").n
    499.0
    """

    _RECORDS: ClassVar = {"moments": Moments}

    def __init__(self, *, missing: str = "error", half_life: float | None = None) -> None:
        changed = changed_options(Source.MOMENTS, {"missing": missing, "half_life": half_life})
        self.missing = changed.get("missing", "error")
        self.half_life = changed.get("half_life")
        if self.missing == "impute":
            raise ValueError('missing="impute" needs the rows; use estimate, or missing="drop"')
        self.labels: Any = None
        self.rows = self.dropped = 0
        self._moments: Moments | None = None
        self._dates: tuple[Any, Any] | None = None  # the first and the last, if it forgets

    @property
    def _p(self) -> int:
        """The number of features; 0 until a row has been taken in."""
        return len(self._moments.mean) // self._moments.parts if self._moments else 0

    def _append(self, later: Accumulator) -> Self:
        if self._dates and later._dates:
            first, last = self._dates
            start, end = later._dates
            if start < last:
                raise ValueError(
                    f"rows of {start} come after those of {last}; "
                    "with a half-life, chunks must come oldest first"
                )
            self._dates = first, end
        else:
            self._dates = self._dates or later._dates
        moments = self._moments
        if moments is None:
            self.labels = later.labels
        elif self.half_life:  # Dropped rows take their time too.
            moments = faded(moments, 0.5 ** ((later.rows + later.dropped) / self.half_life))
        if moments and later._moments:
            self._moments = merged(moments, later._moments)
        else:
            self._moments = moments or later._moments
        self.rows += later.rows
        self.dropped += later.dropped
        return self

    def update(self, X: ArrayLike) -> Self:
        """Take in the next row, or rows of shape (rows, p). A refused chunk changes nothing."""
        given: Any = X
        # A Series is one row, and its name may be its date.
        table = read_table(given.to_frame().T if is_labelled(given) and given.ndim == 1 else given)
        table = read_rows(Table(table.values[None]) if table.values.ndim == 1 else table)
        chunk = Accumulator(missing=self.missing, half_life=self.half_life)
        chunk.labels = self.labels if self._moments else table.columns
        if self.half_life:
            chunk._dates = date_span(table)
            table = oldest_first(table)
        data = table.values
        if self._moments:
            data = as_new_rows(table, self.labels, self._p, "X", finite=False)
        if data.ndim > 2:
            raise ValueError(f"a chunk must be 2-D (rows, features), got shape {data.shape}")
        if len(data):
            try:
                chunk._take_in(data)
            except ItemError as error:
                raise with_missing_advice(error, data, chunk.labels, imputes=False) from None
        return self._append(chunk)

    def _take_in(self, data: np.ndarray) -> None:
        count = len(data)
        used = ~incomplete_rows(data) if self.missing == "drop" else np.ones(count, bool)
        self.rows = int(used.sum())
        self.dropped = count - self.rows
        weights = None
        if self.half_life:
            weights = exponential_weights(count, self.half_life)
            require_finite(np.where(used[:, None], data, 0), "X", 2)
            used &= weights > NEGLIGIBLE
            weights = weights[used]
        if used.any():
            self._moments = moments_in_strips(data if used.all() else data[used], weights)

    def merge(self, other: Accumulator) -> Self:
        """Take in the rows of another accumulator, as if they came next."""
        if self.half_life != other.half_life:
            raise ValueError("to merge, both accumulators must have the same half_life")
        named = self.labels is not None and other.labels is not None
        differ = self._p != other._p or (named and list(self.labels) != list(other.labels))
        if self._moments and other._moments and differ:
            raise ValueError(
                "to merge, both accumulators must have the same columns in the same order"
            )
        return self._append(other)

    def estimate(self, *, method: str = "auto", **given: Any) -> Covariance:
        """Estimate from the rows so far.

        The options are those of `shrinkage.shrink`, and `assume_centered` and `rows`. The default
        method leaves out the average row, and allows for autocorrelation by counting fewer rows.
        """
        own = {"half_life": self.half_life, "missing": self.missing}
        for name in own:
            if name in given:
                raise TypeError(f"{name}= acts as the rows come in; pass it to Accumulator()")
        options = resolve_options(Source.MOMENTS, method=method, **own, **given)
        if self._moments is None:
            raise ValueError("too few rows: none has been taken in")
        sample = as_sample(self._moments, options)
        target = given_target(given.get("target"), self.labels, sample.mean)
        factors = fit_sample(sample, options, target and target.item((None,))).reshaped(())
        factors = factors.noting(dropped=np.array(self.dropped))
        warn_of_fit(factors, options, self.labels)
        return Covariance(factors, options, self.labels)

    @staticmethod
    def _upgraded(fields: State, version: int) -> State:
        state = upgrade_stream(fields)
        moments = state["_moments"]
        return {**state, "_moments": moments and Moments(**moments)}
