"""The door: turn whatever a user passes into a `Table`, or say what is wrong with it."""

from numbers import Number
from types import NoneType
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.arrow import Names, as_frame, is_arrow, numbers_of
from shrinkage._tables.labels import aligned, is_labelled, listed
from shrinkage._tables.table import Table, stacked

NUMERIC = "biufc"  # numpy's kinds of number
BOXED = (Number, np.bool_, NoneType)
SCALARS = (*BOXED, str, np.generic)
LISTS = (list, tuple)


class ColumnError(TypeError, ValueError):
    """Columns that are not numbers: a wrong type to some callers, and a wrong value to others."""


def is_table(values: Any) -> bool:
    """Whether `values` names its columns. It stays unread."""
    return hasattr(type(values), "columns") or is_arrow(values)


def is_nested(values: Any) -> bool:
    """Whether `values` is a list of rows, arrays or tables."""
    return isinstance(values, LISTS) and bool(values) and not isinstance(values[0], SCALARS)


def as_list(values: Any) -> Any:
    """The tables that a `Table` was stacked from, each with its dates; or else `values`."""
    return (isinstance(values, Table) and values.items) or values


def in_memory(values: Any) -> Any:
    """Compute a Dask collection, whose own conversion to an array drops masks and labels."""
    return values.compute() if type(values).__module__.startswith("dask") else values


def unmasked(values: Any) -> Any:
    """Put NaN for what is masked, in an array or a flat list."""
    if isinstance(values, LISTS):
        return [np.nan if cell is np.ma.masked else cell for cell in values]
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        cells = values.data if values.dtype.kind in NUMERIC else values.data.astype(object)
        return np.where(values.mask, np.nan, cells)
    return values


def _non_numbers(cells: Array) -> list[Any]:
    return [cell for cell in cells.flat if not isinstance(cell, BOXED)]


def _unboxed(cells: Array) -> Array:
    return cells.astype(complex if any(isinstance(cell, complex) for cell in cells.flat) else float)


def column_numbers(column: Any) -> Array | None:
    """A pandas column of any nullable, sparse, decimal or boxed numbers; None for any other."""
    dtype = column.dtype
    if dtype.kind in NUMERIC:
        plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
        return column.to_numpy(plain if plain.kind in "fc" else float, na_value=np.nan)
    if dtype.kind != "O" or dtype.name == "category":
        return None
    cells = np.where(column.isna(), np.nan, column.to_numpy(object))
    return None if _non_numbers(cells) else _unboxed(cells)


def _refuse_columns(others: list[Any], dates: list[Any], name: str, advice: str) -> None:
    """Name the columns that are not numbers, and give `advice` about the first of `dates`."""
    if others:
        raise ColumnError(
            f"{name} must be numeric, but these columns are not: {listed(others)}"
            + (f". Dates are no feature: {advice.format(name, dates[0])}" if dates else "")
        )


def _pandas_numbers(frame: Any, name: str) -> Array:
    dtypes = set(frame.dtypes.to_numpy())
    if all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC for dtype in dtypes):
        # Integers are exact, so they must not pass for single precision.
        floats = (dtype if dtype.kind in "fc" else float for dtype in dtypes)
        return frame.to_numpy(np.result_type(np.float16, *floats))
    columns: list[Any] = [column_numbers(column) for _, column in frame.items()]
    others = [label for label, numbers in zip(frame, columns, strict=True) if numbers is None]
    dates = [label for label, dtype in frame.dtypes.items() if dtype.kind == "M"]
    advice = "pass {0}.set_index({1!r}), whose order half_life then follows"
    _refuse_columns(others, dates, name, advice)
    return np.stack(columns, -1)


def _of_arrow(values: Any, name: str) -> Table:
    frame, index = as_frame(values)
    schema = frame.schema.items()
    others = [label for label, dtype in schema if not (dtype.is_numeric() or dtype.is_boolean())]
    dates = [label for label, dtype in schema if dtype.is_temporal()]
    advice = "sort by {1!r}, since half_life and forecast take the oldest row first, and drop it"
    _refuse_columns(others, dates, name, advice)
    return Table(numbers_of(frame), index, Names(frame.columns, frame.implementation.value))


def _plain_numbers(values: Any, name: str) -> Array:
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    try:
        array = np.asarray(unmasked(values))
    except ValueError as error:
        raise ValueError(f"{name} is ragged: its rows must all have the same length") from error
    if array.dtype.kind in NUMERIC:
        return array
    if array.dtype.kind != "O":
        kind = "text" if array.dtype.kind in "US" else array.dtype
        raise TypeError(f"{name} must be numeric, but it holds {kind}")
    for cell in [None] if values is None else _non_numbers(array):
        raise TypeError(f"{name} must be numeric, but it holds {cell!r}")
    return _unboxed(array)


def read_table(values: Any, name: str = "X") -> Table:
    """Read numbers of any shape, once, with their labels.

    Parameters
    ----------
    values
        An array, a masked array, a number, a Series, a table of pandas, polars, pyarrow or Dask, or
        a list of such, whose columns are matched by name. A numeric array is not copied, and a
        `Table` is returned as it is.
    name : str
        What errors call it.
    """
    if type(values) is np.ndarray and values.dtype.kind in NUMERIC:
        return Table(values)
    if isinstance(values, Table):
        return values
    if is_nested(values):
        return stacked([read_table(item, name) for item in values], name)
    if hasattr(type(values), "collect"):
        raise TypeError(f"{name} is lazy; pass {name}.collect()")
    if is_arrow(values):
        return _of_arrow(values, name)
    values = in_memory(values)
    if not is_labelled(values):
        return Table(_plain_numbers(values, name))
    if values.ndim == 1:
        return Table(_pandas_numbers(values.to_frame(), name)[:, 0], values.index)
    return Table(_pandas_numbers(values, name), values.index, values.columns)


def read_labels(values: Any, index: Any, name: str) -> Array:
    """The rows' groups or classes, of any type. A Series is matched to the rows' `index`."""
    labels = np.asarray(unmasked(aligned(in_memory(values), index, 0, name)))
    # NaN is unequal to itself, and pandas' NA gives no answer.
    if any(label is None or (label == label) is not True for label in labels.ravel().tolist()):
        raise ValueError(f"{name} has missing labels; every row needs one")
    return labels
