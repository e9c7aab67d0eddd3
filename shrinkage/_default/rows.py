"""Survey the rows: limit the outliers, and measure how the rows depend on each other."""

from typing import NamedTuple

import numpy as np

from shrinkage._default import autocorrelation
from shrinkage._default.huber import Huber, limit_outliers
from shrinkage._default.replicates import first_replicates
from shrinkage._default.screening import Screened, screen
from shrinkage._kernels.jit import Array
from shrinkage._linalg.sample import Rows, Sample, Summary
from shrinkage._linalg.scatter import Scatter
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights

FAINT = 1e-4  # A row of less weight spans no direction; test_faded_rows_span_nothing


class Survey(NamedTuple):
    """What the later steps need to know of the rows. Every array leads with the items."""

    scatter: Scatter  # under the Huber weights; it has no rows if only the matrix is known
    huber: Huber
    dof: Array  # the degrees of freedom, were the rows independent
    span: Array  # how many adjoining rows are worth one independent row
    strength: Array  # of their dependence, from 0 to 1
    capacity: Array  # how many directions they could span
    continuous: Array  # how many columns are not indicators
    repeats: Array  # how many rows are replicates of an earlier one
    first: Array  # (items, rows): the first replicate of each row
    weights: Array  # (items, rows): the user's
    shares: Array  # (items, rows): each row's share of a degree of freedom, after centring

    @property
    def n(self) -> Array:
        """The effective degrees of freedom, which the result reports."""
        return np.maximum(self.dof / self.span, 1)

    @property
    def serial(self) -> Array:
        """Whether the rows are reported as autocorrelated."""
        return (self.strength >= 0.5) & (self.repeats == 0)

    @property
    def replicated(self) -> Array:
        """Whether any row is a replicate, as (items, 1)."""
        return self.repeats[:, None] > 0

    @property
    def has_rows(self) -> bool:
        return self.weights.size > 0


class Suspects(NamedTuple):
    """What the warnings need to know of the rows."""

    screened: Screened
    weights: Weights
    ratios: Array  # (items, rows): each row's squared norm over a typical row's


def of_matrix(sample: Sample) -> Survey:
    """Take the matrix for that of independent rows, of which nothing else is known."""
    zeros = np.zeros(len(sample.mean))
    dof = sample.n + zeros
    none = np.zeros((len(dof), 0))
    return Survey(
        scatter=sample.scatter,
        huber=Huber(dof, zeros),
        dof=dof,
        span=zeros + 1,
        strength=zeros,
        capacity=dof,
        continuous=sample.scatter.varying,
        repeats=zeros.astype(int),
        first=none,
        weights=none,
        shares=none,
    )


def of_summary(sample: Sample, options: Options) -> Survey:
    """Of a matrix, or of a stream's moments, which also show autocorrelation."""
    survey = of_matrix(sample)
    summary = sample.source
    if not isinstance(summary, Summary) or summary.variogram is None:
        return survey
    lags = autocorrelation.from_variogram(summary.variogram)
    used = summary.variogram[:, 0] > 0
    strength, span = autocorrelation.judged(
        lags, used, sample.scatter, summary.effective, options.rows
    )
    return survey._replace(strength=strength, span=span)


def survey_rows(sample: Sample, options: Options) -> tuple[Survey, Suspects | None]:
    rows = sample.source
    if not isinstance(rows, Rows):
        return of_summary(sample, options), None
    weights = rows.weights
    screened = screen(rows.given, weights)
    # Indicator columns have rare values, repeat, and come in runs, whatever the rows are like.
    varies = sample.scatter.varies
    used = varies & ~screened.two_valued
    used |= varies & ~used.any(-1, keepdims=True)
    limited = limit_outliers(sample.scatter, rows, used, screened.ties)
    huber = limited.huber
    scatter = limited.scatter

    lags = autocorrelation.autocorrelations(scatter.columns)
    counts = weights.values > 0
    shares = 1.0 * counts  # of a degree of freedom
    if not options.assume_centered:
        shares -= weights.segment_shares if options.pool else weights.values / weights.rows[:, None]
        means = weights.effective - sample.n
        lags += autocorrelation.centring_bias(weights.effective / means, lags.shape[1])
    strength, span = autocorrelation.judged(lags, used, scatter, huber.rows, options.rows)

    places = np.arange(weights.values.shape[1])
    each = np.zeros(limited.ratios.shape, int)  # Adding it gives each item its own copy.
    if weights.bounds.shape[1] > 2 and not options.pool:  # The segments are the user's groups.
        first = each + places - weights.segment_places.astype(int)
    else:
        first = first_replicates(
            scatter, weights.rows + each[:, 0], screened.ties, used, lags, strength, options
        )
    repeats = np.count_nonzero((first != places) & counts, -1)
    dof = np.full_like(span, sample.n)
    if repeats.any():  # Side by side, replicates are a series that is worth one row a cluster.
        clusters = np.maximum(dof - repeats * (huber.rows / weights.rows), 1)
        span = np.where(repeats, dof / clusters, span)
        strength = np.where(repeats, 1, strength)

    shares = shares + each
    capacity = np.vecdot(shares, weights.values > FAINT * weights.values.max(-1, keepdims=True))
    survey = Survey(
        scatter=scatter,
        huber=huber,
        dof=dof,
        span=span,
        strength=strength,
        capacity=np.maximum(capacity.round(), 1),
        continuous=used.sum(-1),
        repeats=repeats,
        first=first,
        weights=weights.values + each,
        shares=shares,
    )
    return survey, Suspects(screened, weights, limited.ratios)
