"""Regress columns on their predictors, over the rows in which they were observed."""

from typing import NamedTuple

import numpy as np

from shrinkage._gaps.table import Table
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.refactoring import eigenpairs
from shrinkage._linalg.scatter import power

RIDGES = np.geomspace(1e-9, 100, 23)[:, None]  # beside the predictors' largest eigenvalue
# The partners were chosen on the same rows, so the errors are raised by the factor 1 + SELECTION/n.
SELECTION = 12  # test_short_columns_do_not_look_predictable
UP = 0.5
CAP = 1.2
ROUNDING = 1e-12


class Regression(NamedTuple):
    """A gap is drawn as offset + gain·slopes·predictors, plus noise of the variance `error`."""

    slopes: Array  # (items, targets, predictors)
    gains: Array  # (items, targets, rows)
    offsets: Array  # (items, targets, rows)
    error: Array  # (items, targets, 1)


def _ridge(design: Array, values: Array, weights: Array, dof: Array) -> tuple[Array, Array]:
    """The slopes and each row's leverage, under the ridge of greatest marginal likelihood.

    With eigenvalues λ of the predictors' scatter, twice the log of that likelihood is
    Σ log(r/(λ + r)) − dof·log(penalised sum of squares), once the noise is integrated out.
    """
    squares, axes = eigenpairs((design * weights) @ design.conj().mT)
    squares = squares[..., None, :].clip(ROUNDING)
    axes = axes.conj()
    rotated = axes @ design
    along = (weights * values) @ rotated.conj().mT
    ridges = RIDGES * squares.max(-1, keepdims=True)
    inverses = 1 / (squares + ridges)
    penalised = np.vecdot(weights, power(values)) - np.vecdot(inverses, power(along))
    likelihoods = np.log(ridges * inverses).sum(-1) - dof * np.log(penalised.clip(TINY))
    inverse = np.take_along_axis(inverses, likelihoods.argmax(-1)[..., None, None], -2)
    return (inverse * along) @ axes, inverse @ power(rotated)


def _persistence(residuals: Array, gaps: Array, n: Array) -> Array:
    """By how much autocorrelated residuals understate the error across a long gap."""
    lag_one = np.vecdot(residuals[..., 1:], residuals[..., :-1]).real
    lag_one /= np.vecdot(residuals, residuals).real + TINY
    lag_one = np.clip(lag_one - n**-0.5, 0, 1)
    ends = np.diff(gaps, prepend=False, append=False).sum(-1)
    return np.minimum((1 + lag_one) / (1 - lag_one), 2 * gaps.sum(-1) / ends.clip(1))


def regression(
    design: Array, own: Array, weights: Array, gaps: Array, table: Table, usual: Array
) -> Regression:
    """The `design` is (items, targets, predictors, rows); the others have 1 for the predictors."""
    # The weights now add up to the number of equal rows that would be as informative.
    weights = weights * (weights.sum(-1) / (np.vecdot(weights, weights) + TINY))[..., None]
    n = weights.sum(-1).clip(1)
    shares = table.shares(weights)
    dof = np.maximum(n - np.vecdot(weights, shares), 1)
    centred = table.centred(design, shares)
    values = table.centred(own, shares)
    usual = (
        usual
        * (
            (power(design[:, :, :1]).mean(-1) + TINY)
            / (np.vecdot(weights, power(centred[:, :, :1])) / n + TINY)
        )[..., None]
        ** UP
    )
    slopes, leverages = _ridge(centred, values - usual * centred[:, :, :1], weights, dof)
    slopes[..., :1] += usual
    predictions = slopes @ centred
    residuals = (values - predictions) * np.sqrt(weights)
    # Leaving a row out enlarges its residual by its leverage, and by its share in the mean.
    unfitted = np.maximum(1 - shares - weights * leverages, ROUNDING)
    error = power(residuals * (1 - shares) / unfitted).sum(-1) / dof
    error = np.minimum(error * (1 + SELECTION / n), CAP * np.vecdot(weights, power(values)) / dof)
    error = (error * _persistence(residuals, gaps, n))[..., None]
    # A prediction that is less certain than the column's spread is pulled back, unless it is well
    # beyond twice its standard error. Without that, a wild cell in a predictor runs away.
    uncertainty = error * leverages
    significance = 1 - 4 * uncertainty / (power(predictions) + ROUNDING)
    gains = np.maximum(1 / uncertainty.clip(1), significance)
    offsets = own - values + gains * (predictions - slopes @ design)
    return Regression(slopes, gains, offsets, error)
