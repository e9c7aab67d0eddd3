"""Estimate from rows that arrive in chunks, without keeping them."""

from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._linalg.factors import Remarks
from shrinkage._linalg.moments import Moments, merged, moments_of, moved
from shrinkage._linalg.scatter import NO_VARIANCE, Scatter
from shrinkage._methods.table import fit_scatter
from shrinkage._prepare.serial import beyond_chance
from shrinkage._support.inputs import ItemError, as_rows, one_of, require_finite
from shrinkage._support.labels import column_labels, unlabelled
from shrinkage._support.new_rows import as_new_rows
from shrinkage.covariance import Covariance
from shrinkage.estimation import resolve_options, warn_if_unstable, with_missing_advice

STRIP_VALUES = 1 << 19


def _independent_share(moments: Moments, rows: str) -> float:
    """How many independent rows one row is worth, if the columns are AR(1)."""
    squares = moments.scatter.diagonal().real
    correlation = 1 - np.mean(moments.steps[squares > 0] / squares[squares > 0]) / 2
    if rows == "independent" or (
        rows == "auto" and not beyond_chance(correlation, moments.rows, len(squares))
    ):
        return 1.0
    return float((1 - correlation**2) / (1 + correlation**2))


class Accumulator:
    """The mean and the scatter matrix of a stream of chunks, in memory for a few p×p matrices.

    Parameters
    ----------
    missing : {"error", "drop"}
        As in `estimate`.

    Examples
    --------
    >>> stream = Accumulator()
    >>> for chunk in np.random.default_rng(0).standard_normal((10, 50, 8)):
    ...     _ = stream.update(chunk)
    >>> stream.estimate(method="qis").n
    499.0
    """

    def __init__(self, *, missing: str = "error") -> None:
        self.missing = one_of(missing, "missing", ("error", "drop"))
        self.labels: Any = None
        self.dropped = 0
        self._moments: Moments | None = None

    @property
    def rows(self) -> int:
        """The number of rows taken in."""
        return self._moments.rows if self._moments else 0

    def _add(self, moments: Moments | None, dropped: int, labels: Any) -> Self:
        if self._moments is None:
            self._moments, self.labels = moments, labels
        elif moments:
            self._moments = merged(self._moments, moments)
        self.dropped += dropped
        return self

    def update(self, X: ArrayLike) -> Self:
        """Take in the next rows, of shape (rows, p). A chunk that is refused changes nothing."""
        labels = column_labels(X)
        if self._moments:
            X = as_new_rows(X, self.labels, len(self._moments.mean), "X", finite=False)
            labels = self.labels
        given = data = as_rows(unlabelled(X, "X"))
        if data.ndim > 2:
            raise ValueError(f"a chunk must be 2-D (rows, features), got shape {data.shape}")
        if self.missing == "drop":
            data = data[~np.isnan(data).any(1)]
        step = max(STRIP_VALUES // data.shape[1], 8 * data.shape[1])
        strips = (moments_of(data[start : start + step]) for start in range(0, len(data), step))
        try:
            moments = reduce(merged, strips) if len(data) else None
        except ItemError:
            try:  # again, for the row's place in the whole chunk
                require_finite(data, "X", 2)
            except ItemError as error:
                raise with_missing_advice(error, data, labels) from None
            raise
        return self._add(moments, len(given) - len(data), labels)

    def merge(self, other: "Accumulator") -> Self:
        """Take in the rows of another accumulator, as if they came next."""
        if self._moments and other._moments:
            named = self.labels is not None and other.labels is not None
            if len(self._moments.mean) != len(other._moments.mean) or (
                named and not self.labels.equals(other.labels)
            ):
                raise ValueError(
                    "to merge, both accumulators must have the same columns in the same order"
                )
        return self._add(other._moments, other.dropped, other.labels)

    def estimate(self, *, method: str = "auto", **given: Any) -> Covariance:
        """Estimate from the rows so far.

        The options are those of `shrinkage.shrink`, and `assume_centered` and `rows`. The default
        method leaves out the average row, and allows for autocorrelation by counting fewer rows.
        """
        options = resolve_options(method, **given)
        moments, n = self._moments, float(self.rows - (not options.assume_centered))
        if moments is None or n < 1:
            raise ValueError(f"too few rows: only {self.rows} have been taken in")
        share = 1.0
        if options.method == "loo" and moments.scatter.any():
            share = _independent_share(moments, options.rows)
        if options.assume_centered:
            moments = moved(moments, np.zeros_like(moments.mean))
        if not moments.scatter.any():
            raise ValueError(NO_VARIANCE)
        matrix = moments.scatter[None].copy()
        scatter = Scatter(
            None,
            matrix,
            moments.scatter.diagonal().real[None].copy(),
            moments.mean[None].copy(),
            max(n * share, min(n, 2)),
            n,
            moments.rounding,
            moments.rows,
            fourth=np.array([moments.fourth * moments.rows]),
        )
        factors = fit_scatter(scatter, options)
        factors.serial[0], factors.remarks[0] = share < 1, Remarks(incomplete=self.dropped)
        warn_if_unstable(options.method, factors.rank, len(moments.mean), n)
        return Covariance(factors.reshaped(()), options, self.labels)
