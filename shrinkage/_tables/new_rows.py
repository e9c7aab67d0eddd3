"""Check the rows that are scored against a fit, and label the scores like them."""

from typing import Any

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import require_finite
from shrinkage._tables.labels import labelled
from shrinkage._tables.reading import read_table
from shrinkage._tables.table import Table


def as_new_rows(values: Any, labels: Any, p: int, name: str, finite: bool = True) -> Array:
    """Check rows that are to be scored against an estimate with these `labels` and width."""
    rows = read_table(values, name).with_columns(labels, name).values
    if rows.shape[-1:] != (p,):
        raise ValueError(
            f"{name} must have {p} features (columns), as in the fit; got shape {rows.shape}"
        )
    if finite:
        require_finite(rows, name, min(rows.ndim, 2))
    return rows


def per_row(results: Array, X: Table, columns: Any = None) -> Any:
    """Label results like the rows of the table `X`, if pandas made it and they are one a row."""
    index, own = X.axes
    if index is not None and own is not None and (results.ndim == 1 or columns is not None):
        return labelled(results, index, columns)
    return results if results.ndim else results.item()
