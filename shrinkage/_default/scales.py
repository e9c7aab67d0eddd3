"""Step 2: what to divide each column by.

It is the column's residual spread given the others. That takes care of mixed units, and brings the
noise near the identity, where shrinking the eigenvalues helps most.
"""

import numpy as np

from shrinkage._default.numerics import MEDIAN_SQUARE, NEGLIGIBLE, median, total
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import fourth_powers
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import Form
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.scatter import Scatter, ridge_inverse, squared_norms, sums_of_squares
from shrinkage._linalg.selection import selection

# Residual variances this far below the ridge show that huge spikes have made it too large.
SWAMPED = 0.02  # test_near_the_oracle_at_any_shape, with a spike of 1e8
# The least residual share of a column's variance, beside the largest. Exact copies would go lower,
# and leave the other columns no precision.
LEAST_RESIDUAL = 1e-8  # test_gaps_in_a_table_of_copied_columns
# So many standard deviations from the centre, a column is taken to be in other units.
FAR = 3.0  # test_a_unit_changes_little_but_that_unit
# A sample understates its own tails, so a column's excess kurtosis counts so many times.
RARE_EVENTS = 4.0  # test_quiet_columns_of_rare_events_are_pulled_up
# The log of a chi-squared has a long tail. With ν degrees of freedom under this many, its
# variance is taken to be (FEW/ν)² times as large.
FEW = 12  # test_very_few_rows
# The scale of a constant column, beside the least of the others.
CONSTANT = 1e-3  # test_a_constant_column_among_plentiful_rows_has_next_to_no_variance
# A column with a wild cell is all one direction, whatever its scale. Left any larger beside the
# others, it would cost them their precision.
MOST_GROWTH = 1e4  # test_an_outlying_cell_stays_in_its_column
UNLIKELY = 1e-3  # the chance of a sample variance too low to be made up; test_padded_rows


def _unexplained(scatter: Scatter, scales: Array, products: Array, ridge: Array) -> Array:
    """The sum of squares that a ridge regression on the others leaves of each scaled column.

    With P = (S + αI)⁻¹ that is diag(PSP)/diag(P)², and diag(PSP) = diag(P) − α·diag(P²).
    """
    inverse = ridge_inverse(products, ridge)
    ridge = ridge[:, None]
    if not scatter.wide:
        diagonal = np.abs(inverse.diagonal(0, 1, 2))
        return np.maximum(1 - ridge * sums_of_squares(inverse) / diagonal, NEGLIGIBLE) / diagonal
    residuals = np.empty(scales.shape)
    for run, strip in scatter.strips(scales):  # The same, by Woodbury's identity.
        solved = strip @ inverse.mT
        diagonal = np.maximum(1 - np.vecdot(strip, solved).real, NEGLIGIBLE) / ridge
        residuals[:, run] = sums_of_squares(solved) / diagonal**2
    return residuals + TINY


def _beneath_spikes(scatter: Scatter, residuals: Array) -> Array:
    """Regress again with a ridge as small as the noise, which huge spikes hid from the first."""
    varies = scatter.varies
    for _ in range(2):
        scales = scatter.lengths * np.sqrt(residuals)
        products = scatter.scaled(scales)
        values = np.linalg.eigvalsh(products)
        ridge = 3 * median(values, values > NEGLIGIBLE * values[:, -1:])[:, 0]
        residuals = residuals * _unexplained(scatter, scales, products, ridge) * varies
        residuals = np.maximum(residuals, LEAST_RESIDUAL * residuals.max(-1, keepdims=True))
    return residuals


def _residual_shares(scatter: Scatter, error: Array) -> Array:
    """With twice the ridge of Ledoit and Wolf (2004), given the correlations' squared `error`."""
    signal = scatter.squared_correlations - scatter.varying
    ridge = 2 * np.clip(error / np.maximum(signal - error, NEGLIGIBLE), 1e-6, 1e3)
    residuals = _unexplained(scatter, scatter.lengths, scatter.standardised, ridge)
    are_tiny = residuals < SWAMPED * np.minimum(ridge, 1)[:, None]
    swamped = selection(2 * are_tiny.sum(-1, where=scatter.varies) > scatter.varying)
    if swamped is not None:
        residuals[swamped] = _beneath_spikes(scatter[swamped], residuals[swamped])
    return residuals


def _james_stein(values: Array, noise: Array, excess: Array | float, used: Array) -> Array:
    """Shrink toward the centre, but leave far values alone (Efron and Morris, 1972).

    Each value has the sampling variance `noise`, plus its own `excess`. That also lets a value lie
    further below the centre: a loud column has shown its rare events, but a quiet one may not have.
    """
    offsets = values - median(values, used)
    squares = offsets**2
    spread = np.maximum(median(squares, used) / MEDIAN_SQUARE, noise)
    near = used / (1 + (squares / (FAR**2 * spread)) ** 2)
    near /= near.sum(-1, keepdims=True)
    offsets -= total(offsets, near)
    squares = offsets**2
    spread = np.maximum(total(squares, near), noise)
    far = squares / (FAR**2 * (spread + excess * (offsets < 0)))
    return values - offsets * (noise + excess) / (spread + excess) / (1 + far**2)


def _residual_lengths(survey: Survey) -> Array:
    """Of the columns, with their logs shrunk together."""
    scatter = survey.scatter
    varies = scatter.varies
    p = scatter.varying
    n = np.maximum(survey.n, 3)
    dof = n - 1
    size = scatter.squared_correlations
    noise = 2 / (scatter.parts * dof - 1)  # the variance of the log of a chi-squared
    noise *= np.maximum(FEW / survey.dof, 1) ** 2
    error = (p**2 + size) / n  # of all the correlations, if the rows are Gaussian
    excess: Array | float = 0.0
    if survey.has_rows:  # The rows' fourth moments allow for heavy tails.
        rows = survey.huber.rows
        factors = 1 / scatter.lengths
        norms = squared_norms(scatter.columns, factors)
        error = (rows * np.vecdot(norms, norms) - size) / n
        fourth = fourth_powers(scatter.columns, factors)
        usual = fourth.sum(-1) / p
        noise = np.maximum(noise, (rows * usual - 1) / dof)
        excess = RARE_EVENTS * np.maximum(fourth - usual[:, None], 0)
    logs = np.log(_residual_shares(scatter, error)) + np.log(np.where(varies, scatter.diagonal, 1))
    return np.exp(_james_stein(logs, noise[:, None], excess, varies) / 2)


def column_scales(sample: Sample, survey: Survey, scale: bool = True) -> Array:
    """In the units of the data's standard deviations, or all ones if there is no `scale`."""
    varies = sample.scatter.varies
    scales = np.ones(varies.shape)
    if scale:
        scales = np.where(survey.scatter.varies, _residual_lengths(survey), sample.scatter.lengths)
        if survey.scatter is not sample.scatter:
            growth = np.where(varies, sample.scatter.lengths, 0) / survey.scatter.lengths
            scales *= np.maximum(growth / (MOST_GROWTH * median(growth, varies) + 1), 1)
        scales /= np.sqrt(sample.divisor)[:, None]
    if varies.all():
        return scales
    least = scales.min(-1, keepdims=True, where=varies, initial=np.inf)
    return np.where(varies, scales, CONSTANT * least)


def within_chance(fit: Factors, sample: Sample) -> Factors:
    """Lower the scale of a column whose variance exceeds the sample's by more than chance explains.

    The limit is Chernoff's bound on the lower tail of a chi-squared.
    """
    squares = sample.scatter.diagonal
    most = np.e * UNLIKELY ** (-2 / sample.n) / sample.divisor
    allowed = Form.of(fit).diagonal() / most[:, None]
    are_excessive = (squares > 0) & (allowed > squares)
    if not are_excessive.any():
        return fit
    return fit.rescaled(np.sqrt(np.where(are_excessive, squares / allowed, 1)))
