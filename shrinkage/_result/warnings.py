"""Warn of input that is probably a mistake, by the labels of its rows and columns."""

from collections.abc import Iterator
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
from shrinkage._tables.labels import listed


def _named(kind: str, places: Array, labels: Any) -> str:
    names = places.tolist() if labels is None else [labels[place] for place in places]
    return f"{kind}{'s' * (len(names) > 1)} {listed(names)}"


def _fill_value(value: Any, columns: str, rows: str) -> str:
    return (
        f"the value {value:g} recurs in {columns}, far from all the others ({rows}); if it marks "
        "gaps, replace it by NaN"
    )


def _mistakes(fit: Factors, options: Options, labels: Any, index: Any) -> Iterator[str]:
    """What is suspect about one item."""
    faults, rows = fit.findings.get("faults", np.zeros(0)), outlier_rows(fit)
    columns = {
        fault: _named("column", np.flatnonzero(faults == fault), labels)
        for fault in np.unique(faults[faults > 0]).tolist()
    }
    if FILL_VALUE in columns:
        found = _fill_value(fit.findings["fill"], columns[FILL_VALUE], _named("row", rows, index))
        yield f'{found} and pass missing="impute"'
    elif rows.size and options.outliers == "auto":
        where = f", in {columns[OUTLYING_CELL]}" if OUTLYING_CELL in columns else ""
        yield (
            f"outliers in {_named('row', rows, index)}{where} were kept, and dominate their "
            'own direction; outliers="drop" leaves such rows out'
        )
    if CONSTANT in columns:
        yield f"no variation, beyond rounding, in {columns[CONSTANT]}"
    if MOSTLY_ZERO in columns:
        yield (
            f"mostly zeros in {columns[MOSTLY_ZERO]}, which makes the variance small; if they mark "
            'gaps, replace them by NaN and pass missing="impute"'
        )


def _in_batch(message: str, marked: Array) -> str:
    """Name the first of the `marked` items, as errors do, and count the others."""
    others = int(np.count_nonzero(marked)) - 1
    message += f" (and likewise in {others} more items)" * (others > 0)
    return str(ItemError(message, int(marked.argmax()), marked.shape))


def warn_of_fit(fit: Factors, options: Options, labels: Any = None, index: Any = None) -> None:
    warning = TABLE[options.method].warning
    if warning and (message := warning(fit, options)):
        warn(message)
    lists = ("faults", OUTLIERS) if options.outliers == "auto" else ("faults",)
    found = [fit.findings[name].any(-1) for name in lists if name in fit.findings]
    if found and options.outliers != "keep" and (marked := np.any(found, axis=0)).any():
        first = fit.take(np.unravel_index(marked.argmax(), marked.shape))
        if message := "; ".join(_mistakes(first, options, labels, index)):
            warn(_in_batch(f'{message}. outliers="keep" silences this', marked))


def warn_of_suspect_values(X: Array, labels: Any, index: Any) -> None:
    """Warn of fill values in (..., rows, p), as an estimate does. NaN is passed over."""
    if not X.size:
        return
    found = screen(flat := X.reshape(-1, *X.shape[-2:]), equal_weights(X.shape[-2]))
    if (marked := (found.faults == FILL_VALUE).any(-1)).any():
        item = marked.argmax()
        fill, columns = found.fill[item], np.flatnonzero(found.faults[item] == FILL_VALUE)
        rows = np.flatnonzero((flat[item][:, columns] == fill).any(-1))
        message = _fill_value(fill, _named("column", columns, labels), _named("row", rows, index))
        warn(_in_batch(message, marked.reshape(X.shape[:-2])))


def _columns_with_gaps(data: Array, labels: Any) -> str:
    gaps = np.isnan(data).sum(0)
    return _named("column", np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)], labels)


def warn_of_lost_rows(fit: Factors, data: Array, labels: Any) -> None:
    if "dropped" in fit.findings and (marked := 2 * fit.found("dropped") > data.shape[-2]).any():
        item = np.unravel_index(marked.argmax(), marked.shape)
        message = (
            f'missing="drop" left out {fit.found("dropped")[item]} of the {data.shape[-2]} rows, '
            f"for the gaps in {_columns_with_gaps(data[item], labels)}, worst first; "
            'missing="impute" uses every value'
        )
        warn(_in_batch(message, marked))


def with_missing_advice(
    error: ItemError, data: Array, labels: Any, imputes: bool = True
) -> ItemError:
    """If the fault comes of missing values, name their columns and the way out."""
    fault, item = error.fault, data[np.unravel_index(error.item, error.batch)]
    impute = 'missing="impute" uses the values that there are' * imputes
    if MISSING in fault:
        if labels is not None:
            gaps = listed(labels[np.isnan(item).any(0)], 20)
            fault = f"X has missing values (NaN) in the columns {gaps}"
        fault += f'; {impute}{", and " * imputes}missing="drop" leaves out the incomplete rows'
    elif fault.startswith("too few rows") and imputes and np.isnan(item).any():
        fault += f"; the gaps are in {_columns_with_gaps(item, labels)}, and {impute}"
    return ItemError(fault, error.item, error.batch)
