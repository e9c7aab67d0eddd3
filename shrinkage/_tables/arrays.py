"""Read an argument that must have a certain shape or kind of number."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import (
    leeway,
    refuse_first,
    require_finite,
    resolution,
    working_dtype,
)
from shrinkage._tables.labels import positions
from shrinkage._tables.reading import is_nested, read_table
from shrinkage._tables.table import Table, stacked


def as_numbers(values: Any, name: str) -> Array:
    """The numbers alone. Labels play no part, so the items of a list are matched by position."""
    if is_nested(values):
        values = [as_numbers(item, name) for item in values]
    return read_table(values, name).values


def as_real(values: Any, name: str) -> Array:
    array = as_numbers(values, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not complex")
    return array.astype(float, copy=False)


def read_rows(values: Any, name: str = "X") -> Table:
    """Read data of shape (..., rows, p)."""
    table = read_table(values, name)
    if table.values.ndim < 2:
        raise ValueError(
            f"{name} must be 2-D (rows, features) or a batch of such, got shape "
            f"{table.values.shape}; for one feature pass {name}[:, None]"
        )
    if table.values.shape[-1] == 0:
        raise ValueError(f"{name} is empty: it has no columns")
    return table


def read_square(values: Any, name: str, labels: Any = None) -> Table:
    """Read matrices (..., p, p), with both axes in the order of `labels`, or else of their columns.

    Rows without labels of their own are in the order of the columns.
    """
    table = read_table(values, name)
    shape = table.values.shape
    if table.values.ndim < 2 or not 0 < shape[-1] == shape[-2]:
        raise ValueError(f"{name} must be square, of shape (..., p, p); got {shape}")
    wanted = table.columns if labels is None else labels
    if table.items:
        items = enumerate(table.items)
        return stacked(
            [read_square(item, f"item {i} of {name}", wanted) for i, item in items], name
        )
    rows = table.columns
    if hasattr(table.index, "nlevels"):
        is_named = labels is not None and table.index.dtype.kind != "i"
        rows = table.index if is_named or set(table.index) == set(rows) else rows
    table = table.with_columns(wanted, name)
    order = positions(rows, wanted, name)
    return Table(table.values if order is None else table.values[order], None, table.columns)


def as_hermitian(values: Any, name: str, labels: Any = None) -> Array:
    array = read_square(values, name, labels).values
    require_finite(array, name, 2)
    matrix = array.astype(working_dtype(array), copy=False)
    adjoint = matrix.conj().mT
    if (matrix == adjoint).all():
        return matrix
    gap = np.abs(matrix - adjoint).max((-2, -1))
    allowed = leeway(resolution(array)) * np.abs(matrix).max((-2, -1))
    refuse_first(gap > allowed, f"{name} is not symmetric (Hermitian)")
    return matrix
