"""Find the rows that `missing="drop"` and `outliers="drop"` leave out."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.prepare.values import FEWEST_ROWS
from shrinkage._linalg.sample import from_rows
from shrinkage._prepare.centring import centre
from shrinkage._prepare.heavy_rows import GROSS, gross_beyond, held_out_ratios, row_sizes
from shrinkage._prepare.mistakes import inspect, with_gross
from shrinkage._support.options import Options
from shrinkage._support.weights import Segments, weights_of

# In typical rows: seven standard deviations of a single Gaussian column.
DROP_BEYOND = 50.0  # test_drop_lists_every_gross_row, test_gaussian_rows_are_not_dropped


def incomplete_rows(X: Array) -> Array:
    return np.isnan(X) @ np.ones(X.shape[-1], bool)


def gross_rows(X: Array, raw: Array | None, segments: Segments | None, options: Options) -> Array:
    """Mark gross rows of (items, rows, p), the largest first, until none hides any more."""
    marked = np.zeros((len(X), X.shape[1] + 1), bool)  # The first place takes the lists' padding.
    while True:
        weights = weights_of(~marked[:, 1:] * (1.0 if raw is None else raw), X.shape[1], segments)
        sample = centre(inspect(from_rows(X, weights), options), options)
        ratios = np.maximum(row_sizes(sample, options).ratios, held_out_ratios(sample, options))
        least = np.where(weights.effective < FEWEST_ROWS, GROSS, DROP_BEYOND)[:, None]
        # A gross row moves the mean of its epoch, which makes its neighbours look large too.
        least = np.maximum(least, ratios.max(-1, keepdims=True) / DROP_BEYOND)
        gross = (ratios > least) & (gross_beyond(sample) < np.inf)
        if (found := with_gross(sample.findings, gross, weights).get("gross")) is None:
            return marked[:, 1:]
        np.put_along_axis(marked, found, True, -1)
