"""Warn of input that is probably a mistake, by the labels of its rows and columns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shrinkage._default.screening import CONSTANT, FILL_VALUE, MOSTLY_ZERO, OUTLYING_CELL, screen
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import OUTLIERS, Factors
from shrinkage._methods.table import TABLE
from shrinkage._result.report import outlier_rows
from shrinkage._support.inputs import MISSING, ItemError
from shrinkage._support.options import Options
from shrinkage._support.warning import warn as warn
from shrinkage._support.weights import equal_weights
from shrinkage._tables.labels import listed, named_as


def _fill_value(value: Any, columns: str, rows: str) -> str:
    return (
        f"the value {value:g} recurs in {columns}, far from all the others ({rows}); if it marks "
        "gaps, replace it by NaN"
    )


def _mistakes(fit: Factors, options: Options, labels: Any, index: Any) -> Iterator[str]:
    """What is suspect about one item."""
    faults = fit.found("faults")
    rows = named_as("row", outlier_rows(fit), index)

    def columns(fault: int) -> str:
        return named_as("column", np.flatnonzero(faults == fault), labels)

    if FILL_VALUE in faults:
        found = _fill_value(fit.found("fill"), columns(FILL_VALUE), rows)
        yield f'{found} and pass missing="impute"'
    elif options.outliers == "auto" and fit.found(OUTLIERS).any():
        where = f", in {columns(OUTLYING_CELL)}" if OUTLYING_CELL in faults else ""
        yield (
            f"outliers in {rows}{where} were kept, and dominate their own direction; "
            'outliers="drop" leaves such rows out'
        )
    if CONSTANT in faults:
        yield f"no variation, beyond rounding, in {columns(CONSTANT)}"
    if MOSTLY_ZERO in faults:
        yield (
            f"one run of zeros in {columns(MOSTLY_ZERO)}, at the start or the end, covers most "
            "rows and makes the variance small; if the zeros mark gaps, replace them by NaN and "
            'pass missing="impute"'
        )


def _warn_of_first(marked: Array, describe: Callable[[Any], str]) -> None:
    """Describe the first of the `marked` items, from its place in the batch; count the others."""
    count = np.count_nonzero(marked)
    if not count:
        return
    first = int(marked.argmax())
    message = describe(np.unravel_index(first, marked.shape))
    others = f" (and likewise in {count - 1} more items)" if count > 1 else ""
    if message:
        warn(str(ItemError(message + others, first, marked.shape)))


def warn_of_fit(fit: Factors, options: Options, labels: Any = None, index: Any = None) -> None:
    of_method = TABLE[options.method].warning
    message = of_method and of_method(fit, options)
    if message:
        warn(message)

    def describe(item: Any) -> str:
        mistakes = "; ".join(_mistakes(fit.take(item), options, labels, index))
        return mistakes and f'{mistakes}. outliers="keep" silences this'

    kinds = {"auto": ("faults", OUTLIERS), "keep": ()}.get(options.outliers, ("faults",))
    found = [fit.findings[kind].any(-1) for kind in kinds if kind in fit.findings]
    if found:
        _warn_of_first(np.any(found, axis=0), describe)


def warn_of_suspect_values(X: Array, labels: Any, index: Any) -> None:
    """Warn of fill values in (..., rows, p), as an estimate does. NaN is passed over."""
    if not X.size:
        return
    *batch, rows, p = X.shape
    found = screen(X.reshape(-1, rows, p), equal_weights(rows))
    is_filled = found.faults.reshape(*batch, p) == FILL_VALUE

    def describe(item: Any) -> str:
        fill = found.fill.reshape(batch)[item]
        columns = np.flatnonzero(is_filled[item])
        places = np.flatnonzero((X[item][:, columns] == fill).any(-1))
        return _fill_value(
            fill, named_as("column", columns, labels), named_as("row", places, index)
        )

    _warn_of_first(is_filled.any(-1), describe)


def _columns_with_gaps(data: Array, labels: Any) -> str:
    gaps = np.isnan(data).sum(0)
    return named_as("column", np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)], labels)


def warn_of_lost_rows(fit: Factors, data: Array, labels: Any) -> None:
    dropped = fit.found("dropped")
    rows = data.shape[-2]

    def describe(item: Any) -> str:
        return (
            f'missing="drop" left out {dropped[item]} of the {rows} rows, '
            f"for the gaps in {_columns_with_gaps(data[item], labels)}, worst first; "
            'missing="impute" uses every value'
        )

    _warn_of_first(2 * dropped > rows, describe)


def with_missing_advice(
    error: ItemError, data: Array, labels: Any, imputes: bool = True
) -> ItemError:
    """If the fault comes of missing values, name their columns and the way out."""
    fault = error.fault
    item = data[np.unravel_index(error.item, error.batch)]
    has_gaps = np.isnan(item).any(0)
    impute = 'missing="impute" uses the values that there are'
    drop = 'missing="drop" leaves out the incomplete rows'
    if MISSING in fault:
        if labels is not None:
            fault = f"X has missing values (NaN) in the columns {listed(labels[has_gaps], 20)}"
        fault += f"; {impute}, and {drop}" if imputes else f"; {drop}"
    elif fault.startswith("too few rows") and has_gaps.any():
        fault += f"; the gaps are in {_columns_with_gaps(item, labels)}, and {impute}"
    return ItemError(fault, error.item, error.batch)
