"""Regress columns on their predictors, over the rows in which they were observed.

Arrays are (items, targets, predictors, rows), with a length of 1 along any axis that they lack.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._gaps.table import Table
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.refactoring import eigenpairs
from shrinkage._linalg.scatter import power

RIDGES = np.geomspace([1e-9], [100], 23)  # beside the predictors' largest eigenvalue
# The partners were chosen on the same n rows, so the noise is raised by a factor 1 + SELECTION/n.
SELECTION = 16  # test_short_columns_do_not_look_predictable
# The predictions and that noise together get at most this many times the column's variance.
MOST_VARIANCE = 1.2  # test_noise_keeps_its_variance
# A prediction that is less certain than the column's spread is pulled back, unless its square is
# well beyond this many times its variance. Otherwise a far-out predictor runs away with it.
DOUBT = 2  # test_a_late_column_does_not_follow_unrelated_walks
ROUNDING = 1e-12


class Regression(NamedTuple):
    """A gap is drawn as offset + gain·slopes·predictors, plus noise of this `variance`."""

    slopes: Array  # with the predictors along the last axis
    gains: Array
    offsets: Array
    variance: Array


def _total(values: Array) -> Array:
    return values.sum(-1, keepdims=True)


def effective_rows(weights: Array) -> Array:
    """Kish's number of equal rows that would be as informative; at least 1."""
    return np.maximum(_total(weights) ** 2 / (_total(weights**2) + TINY), 1)


def _ridge(design: Array, values: Array, weights: Array, dof: Array) -> tuple[Array, Array]:
    """The slopes and each row's leverage, under the ridge r of greatest marginal likelihood.

    With eigenvalues λ of the predictors' scatter, twice the log of that likelihood is
    Σ log(r/(λ + r)) − dof·log(penalised sum of squares), once the noise is integrated out.
    """
    adjoint = design.conj().mT
    squares, axes = eigenpairs((design * weights) @ adjoint)
    squares = squares[..., None, :].clip(ROUNDING)
    along = (values * weights) @ adjoint @ axes.mT
    ridges = RIDGES * squares[..., :1]
    inverses = 1 / (squares + ridges)
    penalised = _total(weights * power(values)) - inverses @ power(along).mT
    likelihoods = _total(np.log(ridges * inverses)) - dof * np.log(penalised.clip(TINY))
    inverse = np.take_along_axis(inverses, likelihoods.argmax(2, keepdims=True), 2)
    axes = axes.conj()
    return (inverse * along) @ axes, inverse @ power(axes @ design)


def _persistence(residuals: Array, gaps: Array, n: Array) -> Array:
    """By how much autocorrelated residuals understate the error across a long gap.

    Their mean over a long run varies (1 + ρ)/(1 − ρ) times as much as that of independent ones.
    Short gaps are held by the values beside them, so half their length bounds that factor.
    """
    products = residuals[..., 1:] @ residuals[..., :-1].conj().mT
    lag_one = np.maximum(products.real / (_total(power(residuals)) + TINY) - n**-0.5, 0)
    ends = _total(np.diff(gaps, prepend=False, append=False))
    half_length = _total(gaps) / ends.clip(1)
    return np.minimum((1 + lag_one) / (1 - lag_one), half_length.clip(1))


def regression(
    design: Array, own: Array, weights: Array, gaps: Array, prior: Array, table: Table
) -> Regression:
    """Of the columns' `own` values, with the first slope shrunk toward the `prior`."""
    n = effective_rows(weights)
    weights = weights * n / (_total(weights) + TINY)
    shares = table.shares(weights)
    dof = np.maximum(n - _total(weights * shares), 1)
    centred = table.centred(design, shares)
    values = table.centred(own, shares)
    slopes, leverages = _ridge(centred, values - prior * centred[:, :, :1], weights, dof)
    slopes[..., :1] += prior
    predictions = slopes @ centred
    residuals = (values - predictions) * np.sqrt(weights)
    # Leaving a row out enlarges its residual by its leverage, among what the mean has left.
    unfitted = 1 - weights * leverages / np.maximum(1 - shares, ROUNDING)
    error = _total(power(residuals / unfitted.clip(ROUNDING))) / dof
    persistence = _persistence(residuals, gaps, n)
    uncertainty = error * persistence * leverages
    significance = 1 - DOUBT * uncertainty / (power(predictions) + ROUNDING)
    gains = np.maximum(1 / uncertainty.clip(1), significance)
    offsets = own - values + gains * (predictions - slopes @ design)
    room = _total(weights * (MOST_VARIANCE * power(values) - power(predictions))) / dof
    variance = np.minimum(error * (1 + SELECTION / n), room.clip(0))
    return Regression(slopes, gains, offsets, variance * persistence)
