"""Run the five steps: Huber weights, column scales, eigenvalues, dependent rows, strong pairs."""

import numpy as np

from shrinkage._default.outliers import evenly_weighted, reported
from shrinkage._default.pairs import Links, overturned_pairs
from shrinkage._default.rows import Survey, survey_rows
from shrinkage._default.scales import column_scales, within_chance
from shrinkage._default.spectrum import shrunk_spectrum
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.refactoring import transformed_back
from shrinkage._linalg.sample import Rows, Sample
from shrinkage._linalg.spectrum import EIGH_ERROR, decompose
from shrinkage._support.options import ORDERED, Options

# Wide data of more columns keep their links beside the factors, since each would add two vectors to
# those. Under a target the factors must be plain, so only this many of the strongest are kept.
MOST_LINKS = 500  # test_wide_data_keep_all_their_strong_pairs


def fit(sample: Sample, options: Options) -> Factors:
    if isinstance(sample.source, Rows) and options.outliers == "downweight":
        sample = evenly_weighted(sample, sample.source)
    survey, suspects = survey_rows(sample, options)
    # The ordered target has scaled the columns. Doing so twice costs 0.01 nats on stocks.
    scale = options.target != ORDERED if options.scale is None else options.scale
    estimate, distances = _shrunk(sample, survey, scale, options)
    if options.scale is not False:
        are_many = sample.scatter.wide and sample.mean.shape[1] > MOST_LINKS
        most = MOST_LINKS if are_many and options.target else None
        links = overturned_pairs(sample.scatter, survey, estimate, most)
        if links:
            estimate = _refitted(estimate, links, sample, survey, options, are_many and not most)
        estimate = within_chance(estimate, sample)
    findings = {"serial": survey.serial, "repeats": survey.repeats}
    if isinstance(sample.source, Rows) and suspects:
        ratios = np.maximum(suspects.ratios, distances)
        findings |= reported(suspects.screened, ratios, sample.source.weights)
    return estimate.noting(**findings)


def _shrunk(sample: Sample, survey: Survey, scale: bool, options: Options) -> tuple[Factors, Array]:
    """Steps 2 to 4. Also return each row's distance over that of a typical one."""
    scales = column_scales(sample, survey, scale)
    # The share of the trace that is not of outliers.
    ordinary = (survey.scatter.diagonal / scales / scales).sum(-1)
    ordinary /= (sample.scatter.diagonal / scales / scales).sum(-1)
    spectrum, vectors = decompose(sample, scales, ordinary=ordinary)
    rank = spectrum.rank
    p = np.maximum(sample.scatter.varying, rank)
    is_empty = options.null_space == "empty"
    if is_empty:  # Columns that depend on each other leave fewer directions.
        p = np.where(rank < survey.capacity, rank, p)
    units = scales * np.sqrt(sample.divisor)[:, None]
    shrunk, distances = shrunk_spectrum(sample, survey, spectrum, vectors, units, p)
    # Any less beside the ordinary rows' largest variance, and the matrix is not safely definite.
    least = 10 * EIGH_ERROR * np.maximum(ordinary, EIGH_ERROR) * shrunk.values[:, 0]
    values = np.maximum(shrunk.values, least[:, None])
    floor = np.maximum(shrunk.floor, least)
    if is_empty:
        values *= np.arange(values.shape[1]) < rank[:, None]
        floor *= rank == spectrum.p
    return Factors(vectors, values, floor, scales, sample.mean, rank, survey.n, {}), distances


def _refitted(
    estimate: Factors, links: Links, sample: Sample, survey: Survey, options: Options, beside: bool
) -> Factors:
    """Steps 2 to 4 again, for the items with strong pairs, on the residuals of those."""
    items, forest = links
    first = estimate.take((items,))
    residuals = sample._replace(
        scatter=forest.residuals(sample.scatter.take(items)),
        mean=forest.times(first.mean[..., None])[..., 0],
        n=survey.dof[items],
        divisor=sample.divisor[items % len(sample.divisor)],
    )
    linked = survey.take(items)
    has_outliers = survey.scatter is not sample.scatter
    linked = linked._replace(
        scatter=forest.residuals(linked.scatter) if has_outliers else residuals.scatter
    )
    again = _shrunk(residuals, linked, True, options)[0]
    if beside:
        again = again._replace(parents=forest.parents, slopes=forest.slopes)
    else:
        again = transformed_back(forest, again, first.scales)
    again = again._replace(mean=first.mean, rank=first.rank)
    again = again.noting(pairs=np.count_nonzero(forest.slopes, -1))
    if len(items) == len(estimate.n):
        return again
    return gather([estimate, again], [(slice(None),), (items,)], estimate.n.shape)
