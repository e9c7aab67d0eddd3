"""The stage that finds replicates among the rows, or weighs those that were named."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.prepare.replicates import link_rows, probe, search_share
from shrinkage._linalg.products import pair_sums
from shrinkage._linalg.sample import Dependence
from shrinkage._linalg.spectrum import Spectrum, decompose
from shrinkage._prepare.centring import segment_sums, segment_weights
from shrinkage._prepare.projection import leading, projected
from shrinkage._prepare.scaling import scale_by_residuals
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights


def has_groups(weights: Weights, options: Options) -> bool:
    return weights.bounds.shape[1] > 2 and not options.pool


def group_means(rows: Array, weights: Weights) -> Array:
    """Replace each of the weighted rows, (items, rows, k), by its part of its group's mean."""
    roots = np.sqrt(weights.values)[..., None]
    return segment_sums(rows * roots, weights) * (roots / segment_weights(weights)[..., None])


def find_replicates(spectrum: Spectrum) -> tuple[Dependence, Array] | None:
    """If any item has replicates: the dependence with them, and the first row of each cluster."""
    sample, weights = spectrum.source, spectrum.source.weights
    (serial, smooth, correlation, memory, _), known = sample.dependence, leading(spectrum)
    need = search_share(sample.ties, weights.rows, serial * smooth, spectrum.p)
    found = probe(spectrum.rows, *known, weights.rows, need)
    if not np.count_nonzero(found[0] > 1):  # One may be chance.
        return None
    hits, thresholds, crisp = found
    sure = np.clip(hits - 1, 0, 1) * need
    # Replicates that adjoin pass for memory.
    kept = 1 - sure * crisp * (1 - smooth)
    linked = sure * (1 - serial * kept)
    if not linked.any():
        return None
    links, first = link_rows(spectrum.rows, *known, weights.values, thresholds * (linked > 0))
    first[linked < 0.5] = np.arange(first.shape[1])
    inflation = 1 + kept * (memory - 1) + linked * (links - 1)
    return Dependence(serial * kept, smooth, correlation, inflation, sure), first


def _design_effect(spectrum: Spectrum) -> Array:
    """How many rows of the named groups are worth one, from their intraclass correlation."""
    weights, values = spectrum.source.weights, spectrum.values
    between = pair_sums((group_means(spectrum.rows, weights) ** 2).sum(1), spectrum.source.parts)
    sizes = np.diff(weights.bounds)
    chance = np.count_nonzero(sizes, -1) / weights.rows
    correlation = (between.sum(-1) / values.sum(-1) - chance) / np.maximum(1 - chance, 1e-9)
    return 1 + (np.vecdot(sizes, sizes) / weights.rows - 1) * np.clip(correlation, 0, 1) ** 2


def count_replicates(spectrum: Spectrum, options: Options) -> Spectrum:
    """Project the rows. If some are replicates, scale the columns again as for fewer rows."""
    sample = spectrum.source
    if sample.columns is None:
        return spectrum
    dependence, weights = sample.dependence, sample.weights
    spectrum = projected(spectrum, grouped := has_groups(weights, options))
    if grouped:
        added = (1 - dependence.serial) * (_design_effect(spectrum) - 1)
        dependence = dependence._replace(
            inflation=dependence.inflation + added, replicated=np.ones_like(added)
        )
        repeats = spectrum.by_item(weights.rows - np.count_nonzero(np.diff(weights.bounds), -1))
    elif found := find_replicates(spectrum):
        dependence, first = found
        repeats = (first != np.arange(first.shape[1])).sum(-1)
    else:
        return spectrum
    sample = sample._replace(dependence=dependence, findings=sample.findings | {"repeats": repeats})
    return projected(decompose(scale_by_residuals(sample, options)), grouped)
