"""The stage that looks for input that is probably a mistake. It changes no value."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.prepare.values import FILL_VALUE, GROSS_CELL, extremes, find_faults
from shrinkage._linalg.sample import Findings, Sample
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights


def listing(marked: Array, weights: Weights | None = None) -> Array:
    """The places in the data of each item's `marked` rows, counted from 1 and padded with zeros."""
    places = np.arange(marked.shape[1])
    if weights is not None:
        marked = marked & (weights.values > 0)
        places = places if weights.positions is None else weights.positions
    return np.sort((places + 1) * marked)[:, : -1 - marked.sum(-1).max() : -1]


def with_gross(findings: Findings, marked: Array, weights: Weights) -> Findings:
    """Add rows to the list of gross ones, which may then hold a row twice."""
    if not (marked & (weights.values > 0)).any():
        return findings
    lists = [listing(marked, weights), *([findings["gross"]] if "gross" in findings else [])]
    return {**findings, "gross": np.hstack(lists)}


def inspect(sample: Sample, options: Options) -> Sample:
    """Note gross cells, fill values and dead columns. The columns must still be as given."""
    counts, shape = sample.weights.rows, sample.columns.shape[:2]
    ties, faults, values = np.empty(shape), np.empty(shape, np.int8), np.empty(shape)
    ends = extremes(sample.columns, counts)
    if not find_faults(ends, counts, sample.rounding, ties, faults, values):
        return sample._replace(ties=ties)
    marked = np.zeros((len(faults), sample.columns.shape[2]), bool)
    items, columns = np.nonzero(faults >= GROSS_CELL)
    cells, rows = np.nonzero(sample.columns[items, columns] == values[items, columns, None])
    marked[items[cells], rows] = True
    fill = values[np.arange(len(faults)), (faults == FILL_VALUE).argmax(-1)]
    if sample.parts == 2:  # One part of a complex column may be zero for a good reason.
        pairs = faults.reshape(len(faults), -1, 2)
        faults = np.where(pairs.max(-1) >= GROSS_CELL, pairs.max(-1), pairs.min(-1))
    findings = with_gross(sample.findings, marked, sample.weights)
    return sample._replace(ties=ties, findings={**findings, "faults": faults, "fill": fill})
