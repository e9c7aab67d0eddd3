"""Estimate very tall data from their moments, which need no copy of the rows."""

from shrinkage._default.rows import of_summary
from shrinkage._default.screening import screen
from shrinkage._kernels.jit import Array
from shrinkage._linalg.moments import STRIP_VALUES, as_sample, moments_in_strips
from shrinkage._linalg.sample import Sample
from shrinkage._methods.table import TABLE
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights, equal_weights

# With this many rows a feature, a tenth of them independent, the average row is enough.
PLENTIFUL = 1000  # test_large_data_with_few_rows_a_feature_are_left_out_row_by_row


def _refuse_suspects(strip: Array) -> None:
    if screen(strip[None], equal_weights(len(strip))).faults.any():
        raise ItemError("a value is suspect")


def from_plentiful_rows(X: Array, weights: Weights, options: Options) -> Sample | None:
    """None if the rows are few, or hold what may be a mistake, which only the rows can name."""
    items, _, p = X.shape
    are_few = weights.rows[0] < max(PLENTIFUL * p, 2 * STRIP_VALUES / p)
    if are_few or items > 1 or weights.bounds.shape[1] > 2 or options.outliers == "downweight":
        return None
    rows = X[0] if weights.positions is None else X[0, weights.positions[0]]
    surveys = TABLE[options.method].surveys_rows
    try:
        raw = None if weights.ones else weights.values[0]
        moments = moments_in_strips(rows, raw, _refuse_suspects if surveys else None)
    except ItemError:
        return None
    enough = PLENTIFUL * p / 10
    if not moments.scatter.any() or weights.effective[0] < enough:
        return None
    sample = as_sample(moments, options)
    independent = of_summary(sample, options).n
    return sample if not surveys or independent[0] >= enough else None
