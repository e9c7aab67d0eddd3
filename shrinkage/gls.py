"""Generalised least squares with an estimated covariance, and errors that hold on new rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._held_out.calibration import distance_distribution
from shrinkage._held_out.distances import Distances
from shrinkage._held_out.drift import distance_growth
from shrinkage._held_out.filters import checked_rows, least_squares, numbered, refuse_complex
from shrinkage._held_out.measurement import HeldOut, Scoring, counted, measure
from shrinkage._held_out.refits import Training, read_once
from shrinkage._kernels.jit import Array
from shrinkage._linalg.scatter import gram
from shrinkage._result.pickling import Picklable
from shrinkage._support.inputs import refuse_first, require_finite
from shrinkage._tables.arrays import as_numbers
from shrinkage._tables.arrow import Names
from shrinkage._tables.labels import aligned, is_labelled, labelled
from shrinkage._tables.new_rows import per_row
from shrinkage._tables.reading import read_table
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

# With under five rows a feature, five folds overstate the errors on EEG by up to 6%.
LEAST_SQUARES = Scoring(
    least_squares, lambda ratio: 10 if ratio < 5 else 5, of_residuals=True, about_epochs=True
)


@dataclass(frozen=True, eq=False, repr=False)
class GLSFit(Picklable):
    """The result of `fit_gls`.

    Attributes
    ----------
    weights : ndarray or DataFrame, shape (..., k, p)
        (A′R̂⁻¹A)⁻¹A′R̂⁻¹, so that ``weights @ design`` is the identity.
    parameter_covariance : ndarray or DataFrame, shape (..., k, k)
        The covariance of `estimate` on new rows. The usual (A′R̂⁻¹A)⁻¹ is smaller.
    covariance : Covariance
        The estimate R̂ of the noise.
    """

    weights: Any
    parameter_covariance: Any
    covariance: Covariance
    _design: Array  # (..., p, k)
    _names: Any  # of the parameters
    _distribution: Distances | None  # of the residual's distance; None for an empty batch

    _RECORDS: ClassVar = {"distances": Distances}

    def estimate(self, Y: ArrayLike) -> Any:
        """The parameters of one row, or of rows ``(..., m, p)``: ``Y @ weights.T``."""
        table = read_table(Y, "Y")
        parameters = checked_rows(table, self.covariance, "Y") @ np.asarray(self.weights).mT
        if table.values.ndim == 1:
            return labelled(parameters, self._names if parameters.ndim == 1 else None)
        return per_row(parameters, table, numbered(self._names, parameters))

    def p_value(self, Y: ArrayLike) -> Any:
        """The chance that noise fits the design as badly as each row of `Y` does.

        The statistic is r′R̂⁻¹r, with r the residual of the row less ``covariance.mean``.
        """
        table = read_table(Y, "Y")
        rows = checked_rows(table, self.covariance, "Y")
        *_, p, k = self._design.shape
        if k == p:
            raise ValueError(f"there is no fit to test: {k} parameters fit {p} features exactly")
        centred = rows - self.covariance._centre
        residuals = centred - centred @ np.asarray(self.weights).mT @ self._design.mT
        values = self.covariance._inverse.distances(residuals)
        if self._distribution is not None:
            values = np.moveaxis(self._distribution.tail(np.moveaxis(values, -1, 0)), 0, -1)
        return per_row(values[..., 0] if rows.ndim == 1 else values, table)

    def __repr__(self) -> str:
        return f"GLSFit({self._design.shape[-1]} parameter(s), {self.covariance!r})"


def held_out_errors(held: HeldOut) -> Array:
    """The filters' outputs, (..., k, rows), scaled so that E·E′ is their covariance on new rows."""
    outputs, weights = counted(held.outputs, held.layout.evidence.counted[..., None, :])
    # Errors over a spread from n rows follow Student's t, whose variance is about 1 + 2/n.
    student = 1 + np.vecdot(weights, weights) * (1 if outputs.dtype.kind == "c" else 2)
    return outputs * np.sqrt(weights * (student * held.output_growth)[..., None])


def _checked_design(design: ArrayLike, covariance: Covariance) -> Array:
    *batch, p, _ = covariance.shape
    columns = as_numbers(aligned(design, covariance.labels, 0, "design"), "design")
    try:
        if columns.ndim < 2 or columns.shape[-2] != p or not columns.shape[-1]:
            raise ValueError
        whole = np.broadcast_to(columns, (*batch, *columns.shape[-2:]))
    except ValueError:
        by_item = f", or ({', '.join(map(str, batch))}, {p}, k) for one an item" * bool(batch)
        raise ValueError(
            f"design must have the shape ({p}, k), with a row for each feature and a column for "
            f"each parameter{by_item}; got {columns.shape}"
        ) from None
    require_finite(columns, "design", 2)
    refuse_complex(columns, covariance, "design")
    k = columns.shape[-1]
    if k > p:
        raise ValueError(f"design cannot have full column rank: {k} parameters, {p} features")
    return whole.astype(covariance._factors.mean.dtype)


def fit_gls(X: ArrayLike, design: ArrayLike, **options: Any) -> GLSFit:
    """Learn the noise from the rows of `X`, to fit new rows y = Aθ + noise by least squares.

    The errors of the parameters and the test of the fit are calibrated on held-out rows of `X`.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Rows of noise, such as simulations, real or complex. They may all hold the same signal Aθ.
        It needs ten different rows, and more rows than parameters.
    design : array_like or DataFrame, shape (p, k) or (..., p, k)
        The matrix A, of full column rank. A DataFrame's columns name the parameters.
    **options
        As in `estimate`.

    Returns
    -------
    GLSFit

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_normal((80, 60))
    >>> x = np.linspace(-1, 1, 60)
    >>> fit = fit_gls(noise, np.c_[np.ones(60), x])
    >>> fit.estimate(2 + 3 * x).round(6)
    array([2., 3.])
    >>> fit.p_value([2 + 3 * x, 9 * x**2]) < 0.05
    array([False,  True])
    """
    X = read_once(X)
    covariance = estimate(X, **options)
    columns = _checked_design(design, covariance)
    names = getattr(design, "columns", None) if is_labelled(design) else None
    weights = least_squares(covariance, columns).conj().mT
    *batch, _, k = columns.shape
    scatter = np.zeros((*batch, k, k))
    distribution = None
    if weights.size:
        training = Training.of(covariance, X, options)
        held = measure(training, columns, LEAST_SQUARES)
        row_weights = held.layout.evidence.counted
        refuse_first(
            np.count_nonzero(row_weights, -1) <= k,
            f"too few rows: the covariance of {k} parameters needs more than {k}",
        )
        errors = held_out_errors(held)
        scatter = gram(errors)
        growth = distance_growth(training, held)
        distribution = distance_distribution(held, row_weights, growth)
    if not batch:
        weights = labelled_weights(weights, names, covariance.labels)
        scatter = labelled(scatter, names, names)
    return GLSFit(weights, scatter, covariance, columns, names, distribution)


def labelled_weights(weights: Array, names: Any, labels: Any) -> Any:
    """A table of (k, p) if the features have `labels`; rows without `names` are numbered."""
    if labels is None or isinstance(labels, Names):
        return labelled(weights, None, labels)
    return labelled(weights, numbered(names, weights.T), labels)
