"""Leave-one-out shrinkage: the variance that a left-out row shows along each sample eigenvector."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.groups import average_groups, bound_influence, held_out_sizes
from shrinkage._kernels.methods.secular import held_out_residues
from shrinkage._kernels.methods.smoothing import smooth_variances, sum_residues
from shrinkage._linalg.products import pair_sums
from shrinkage._linalg.sample import Findings
from shrinkage._linalg.spectrum import EIGH_ERROR, Shrunk, Spectrum
from shrinkage._prepare.heavy_rows import GROSS, gross_beyond
from shrinkage._prepare.mistakes import with_gross
from shrinkage._prepare.views import ALL, View, views
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_pairwise


def _groups(view: View, spectrum: Spectrum, findings: Findings) -> tuple[Array, Array, Findings]:
    """The mean squared projections of groups of rows, their numbers, and any gross rows."""
    sample, values = spectrum.source, spectrum.values[view.items]
    if view.rows is None:
        totals = view.independent[:, None]
        return (values / totals)[:, None], totals, findings
    rank, waves = spectrum.rank[view.items], view.kind == "frequencies"
    # A trend is one frequency with a direction to itself, which a full ridge would hide.
    ridges = np.minimum(rank / view.spanned, 1) if waves else np.ones(len(rank))
    sizes = held_out_sizes(view.rows, values, rank, view.shares, ridges)
    effective = sample.effective[view.items if len(sample.effective) > 1 else ALL]
    counted, ratios = bound_influence(sizes, view.weights, effective, waves)
    averages, totals = average_groups(view.rows, sizes, view.shares, counted)
    if view.kind == "rows" and np.count_nonzero(ratios > GROSS):
        gross = np.zeros((len(spectrum.rank), ratios.shape[1]), bool)
        gross[view.items] = ratios > gross_beyond(sample)[view.items]
        findings = with_gross(findings, gross, sample.weights)
    return pair_sums(averages, sample.parts), totals, findings


def _variances(view: View, spectrum: Spectrum, averages: Array, totals: Array) -> Array:
    """The variance along each eigenvector, and then in the null space."""
    source, values, rank = spectrum.source, spectrum.values[view.items], spectrum.rank[view.items]
    residues = np.zeros(averages.shape)
    run_pairwise(
        lambda part: held_out_residues(values, rank, averages, part.start, part.stop, residues),
        values.shape[1],
        cost=3 * averages.shape[1],
    )
    sums = sum_residues(residues, averages, totals, values)
    columns = np.ones(values.shape) if source is None else source.diagonal[view.items]
    n = view.independent if view.kind != "frequencies" else view.spanned
    smooth_variances(sums, values, rank, columns, view.spanned, n, view.independent)
    return sums


def shrink_loo(spectrum: Spectrum, options: Options) -> Shrunk:
    """Leave out each row or, where only moments are known, the average one."""
    sample = spectrum.source
    findings = sample.findings if sample else {}
    variances = np.zeros((len(spectrum.rank), spectrum.values.shape[1] + 1))
    for view in views(spectrum, options):
        averages, totals, findings = _groups(view, spectrum, findings)
        part = _variances(view, spectrum, averages, totals)
        variances[view.items] += view.proportion[:, None] * part
    if sample and sample.dependence:
        findings = {**findings, "serial": sample.dependence.serial >= 0.5}
    # Any less beside the ordinary rows' largest variance, and the matrix is not safely definite.
    least = EIGH_ERROR if not sample or sample.calm is None else EIGH_ERROR * sample.calm[:, None]
    np.maximum(variances, least * variances[:, :1], out=variances, where=variances > 0)
    return Shrunk(variances[:, :-1].copy(), variances[:, -1].copy(), spectrum.rank, findings)
