"""Run the five steps: Huber weights, column scales, eigenvalues, dependent rows, strong pairs."""

import numpy as np

from shrinkage._default.eigenvalues import Basis
from shrinkage._default.numerics import NEGLIGIBLE
from shrinkage._default.outliers import evenly_weighted, reported
from shrinkage._default.pairs import overturned_pairs
from shrinkage._default.rows import Survey, survey_rows
from shrinkage._default.scales import CONSTANT, column_scales, within_chance
from shrinkage._default.spectrum import shrunk_spectrum
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.refactoring import transformed_back
from shrinkage._linalg.rounding import without_rounding
from shrinkage._linalg.sample import Rows, Sample, Summary
from shrinkage._linalg.selection import some_of
from shrinkage._linalg.spectrum import decompose
from shrinkage._support.options import ORDERED, Options

# Wide data of more columns keep their links beside the factors, since each would add two vectors to
# those. Under a target the factors must be plain, so only this many of the strongest are kept.
MOST_LINKS = 500  # test_wide_data_keep_all_their_strong_pairs


def fit(sample: Sample, options: Options) -> Factors:
    sample = without_rounding(sample)
    if isinstance(sample.source, Rows) and options.outliers == "downweight":
        sample = evenly_weighted(sample, sample.source)
    survey, suspects = survey_rows(sample, options)
    # The ordered target has scaled the columns. Doing so twice costs 0.01 nats on stocks.
    scale = options.target != ORDERED if options.scale is None else options.scale
    estimate, distances = _shrunk(sample, survey, scale, options)
    if options.scale is not False:
        estimate = within_chance(_with_pairs(estimate, sample, survey, options), sample)
    findings = reported(suspects, distances) if suspects else {}
    return estimate.noting(serial=survey.serial, repeats=survey.repeats, **findings)


def _shrunk(sample: Sample, survey: Survey, scale: bool, options: Options) -> tuple[Factors, Array]:
    """Steps 2 to 4. Also return each row's distance over that of a typical one."""
    scales = column_scales(sample, survey, scale)
    has_outliers = survey.scatter is not sample.scatter
    ordinary = None  # the share of the trace that is not of outliers
    least: Array | float = NEGLIGIBLE
    if has_outliers:
        ordinary = survey.scatter.trace(scales) / sample.scatter.trace(scales)
        least = NEGLIGIBLE * np.maximum(ordinary, NEGLIGIBLE)
    spectrum, vectors = decompose(sample, scales, ordinary=ordinary)
    rank = spectrum.rank
    p = np.maximum(sample.scatter.varying, rank)
    if options.null_space == "empty":  # Columns that depend on each other leave fewer directions.
        p = np.where(rank < survey.capacity, rank, p)
    units = scales * np.sqrt(sample.divisor)[:, None]
    counts = np.array([rank, survey.capacity, p, survey.dof])[..., None]
    basis = Basis(spectrum.values, vectors, units, *counts)
    shrunk, distances = shrunk_spectrum(survey, basis, has_outliers)
    # Any less beside the ordinary rows' largest variance, and the matrix is not safely definite.
    floor = np.maximum(shrunk.floor, least * shrunk.values[:, 0])
    values = np.maximum(shrunk.values, floor[:, None])
    if options.null_space == "empty":
        values *= spectrum.in_span
        floor *= rank == spectrum.p
    return Factors(vectors, values, floor, scales, sample.mean, rank, survey.n, {}), distances


def _with_pairs(estimate: Factors, sample: Sample, survey: Survey, options: Options) -> Factors:
    """Step 5: fit the items that have strong pairs again, on the residuals of those."""
    p = sample.p
    are_many = sample.scatter.wide and p > MOST_LINKS
    most = MOST_LINKS if are_many and options.target else p
    forest = overturned_pairs(sample.scatter, survey, estimate, most)
    if forest is None or not forest.slopes.any():
        return estimate
    items = np.flatnonzero(forest.slopes.any(-1))
    forest = forest.take(items)
    first = estimate.take((items,))
    residuals, own = _residuals(forest, items, sample, survey)
    again = _shrunk(residuals, own, True, options)[0]
    # An exact copy leaves a constant residual, whose variance is in the unit of that column.
    are_copies = residuals.scatter.diagonal == 0
    again = again._replace(scales=np.where(are_copies, CONSTANT * first.scales, again.scales))
    if are_many and not options.target:
        again = again._replace(parents=forest.parents, slopes=forest.slopes)
    else:
        again = transformed_back(forest, again, first.scales)
    again = again._replace(mean=first.mean, rank=first.rank)
    again = again.noting(pairs=np.count_nonzero(forest.slopes, -1))
    return gather([estimate, again], [(slice(None),), (items,)], estimate.n.shape)


def _residuals(
    forest: Forest, items: Array, sample: Sample, survey: Survey
) -> tuple[Sample, Survey]:
    """Of these `items`, with each column less its regression on its parent."""
    own = some_of(survey, items)
    whole = limited = forest.residuals(own.scatter)
    if survey.scatter is not sample.scatter:
        whole = forest.residuals(sample.scatter[items])
    mean = forest.times(sample.mean[items, :, None])[..., 0]
    divisor = sample.divisor.take(items, mode="wrap")
    residuals = Sample(whole, mean, own.dof, divisor, sample.rounding, Summary(own.dof, None, None))
    return residuals, own._replace(scatter=limited)
