"""What the default finds of the rows, for those who hold some of them out."""

from typing import NamedTuple

import numpy as np

from shrinkage._default.rows import survey_rows
from shrinkage._kernels.jit import Array
from shrinkage._linalg.sample import from_rows
from shrinkage._support.options import Options
from shrinkage._support.weights import weights_of


class Dependence(NamedTuple):
    serial: Array  # (items,): whether the rows are autocorrelated
    first: Array  # (items, rows): each row's first replicate
    span: Array  # (items,): how many adjoining rows, or replicates, count as one independent row


def dependence(X: Array, raw: Array | None = None, rows: str = "auto") -> Dependence:
    """Of (items, rows, p), under the weights `raw`. `rows` is the option of that name."""
    options = Options(rows=rows)
    weights = weights_of(raw, X.shape[1])
    survey = survey_rows(from_rows(X, weights, options), options)[0]
    first = np.tile(np.arange(X.shape[1]), (len(X), 1))
    places = first.copy() if weights.positions is None else weights.positions + 0 * first[:, :1]
    items, used = np.nonzero(survey.weights)
    first[items, places[items, used]] = places[items, survey.first[items, used]]
    return Dependence(survey.serial, first, survey.span)
