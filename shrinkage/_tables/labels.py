"""Carry the labels of tables through a calculation. This imports no library of tables itself."""

import sys
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.arrow import (
    Names,
    as_frame,
    names_of,
    numbers_of,
    odd_columns,
    stored_index,
    table_of,
)

MONTH, _YEAR = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r"(1[7-9]|20)\d\d"
LOOKS_DATED = (
    r"(?i)\d[-/.年] ?\d\d?[-/.月] ?\d|\b\d\d?:\d\d(\D|$)|^\d\d/\d\d$"  # 1/31/21, 9:30, 01/31
    rf"|^{_YEAR}[ _]?[01]\d[ _]?[0-3]\d|^{_YEAR}\W?([-/qmw]\d\d?\d?|{MONTH})$"  # 2021_01_31, 2021Q1
    rf"|^(q\d|\dq|\d\d?\W|\d\d?\W+\w+\W)\W?{_YEAR}$"  # Q1 2021, 01/2021, 3 März 2021
    rf"|(\b|\d){MONTH}\W*\d\d|\b{MONTH}\W+\d\w*\W+\d"  # 31Jan21, Jan 1, 2021
)
# The names under which plain numbers are dates, or at least times.
DATE_NAME = r"(?i)dates?|date_?time|datum|fecha|time ?stamps?"
TIME_NAME = (
    DATE_NAME + r"|(times?|t|elapsed.*|sec(ond)?s?|year|month|day|period)[ _]?([(\[].*|m?s|sec)?"
)


class ColumnError(TypeError, ValueError):
    """Columns that are not numbers: a wrong type to some callers, and a wrong value to others."""


@dataclass(frozen=True)
class NamedArray:
    """An array with names for messages to use. It spares a command the import of pandas."""

    values: Array  # (..., rows, columns)
    rows: Array
    columns: Names


def is_labelled(values: Any) -> bool:
    """Whether the rows have labels, as only those of pandas do."""
    pandas = None if type(values) is np.ndarray else sys.modules.get("pandas")
    return pandas is not None and isinstance(values, (pandas.DataFrame, pandas.Series))


def _is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask")


def in_memory(values: Any) -> Any:
    """Compute a Dask collection, whose own conversion to an array drops masks and labels."""
    return values.compute() if _is_dask(values) else values


def row_labels(values: Any) -> Any:
    """The index of a pandas or Dask table, or the one that pandas stored in a pyarrow table."""
    if is_labelled(values) or (_is_dask(values) and hasattr(values, "index")):
        return in_memory(values.index)
    return values.select(names).to_pandas().index if (names := stored_index(values)) else None


def holds_tables(values: Any) -> bool:
    """Whether this is a list with a table or a Series somewhere in it."""
    if not isinstance(values, list | tuple) or not values or isinstance(values[0], Number | str):
        return False
    return any(is_labelled(item) or column_labels(item) is not None for item in values)


def column_labels(values: Any) -> Any:
    """The columns of a table, or of the first table in a list; None for anything else."""
    if type(values) is np.ndarray:
        return None
    if isinstance(values, list | tuple):
        items = () if values and isinstance(values[0], Number | str) else values
        return next((own for item in items if (own := column_labels(item)) is not None), None)
    if is_labelled(values) or _is_dask(values):
        return getattr(values, "columns", None) if values.ndim == 2 else None
    if isinstance(values, NamedArray):
        return values.columns
    return None if (frame := as_frame(values)) is None else names_of(frame)


def axes_of(values: Any) -> Any:
    """The labels along each axis, with None where there are none."""
    return values.axes if is_labelled(values) else (None, column_labels(values))


def listed(labels: Any, most: int = 8) -> str:
    names = [repr(label) if isinstance(label, str) else str(label) for label in labels]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _refuse_columns(odd: dict[Any, bool], name: str, advice: str) -> None:
    """Name the `odd` columns, and give `advice` about the first that is marked as dates."""
    if odd:
        dates = [label for label, dated in odd.items() if dated]
        raise ColumnError(
            f"{name} must be numeric, but these columns are not: {listed(odd)}"
            + (f". Dates are no feature: {advice.format(name, dates[0])}" if dates else "")
        )


def column_numbers(column: Any) -> Array | None:
    """A pandas column of any nullable, sparse, decimal or boxed numbers; None for any other."""
    kind = column.dtype
    if kind.kind in "biufc":
        dense = column.sparse.to_dense() if hasattr(kind, "subtype") else column
        plain = getattr(dense.dtype, "numpy_dtype", dense.dtype)
        return dense.to_numpy(plain if plain.kind in "fc" else float, na_value=np.nan)
    if kind.kind != "O" or kind.name == "category":
        return None
    cells = np.where(column.isna(), np.nan, column.to_numpy(object))
    if not all(isinstance(cell, Number | np.bool_) for cell in cells):
        return None
    return cells.astype(complex if any(isinstance(cell, complex) for cell in cells) else float)


def unlabelled(values: Any, name: str) -> Any:
    """The numbers of a table or Series, with NaN for missing ones; anything else as it is."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, NamedArray):
        return values.values
    if not is_labelled(values := in_memory(values)):
        if (frame := as_frame(values)) is None:
            return values
        advice = (
            "sort by {1!r}, since half_life and forecast take the oldest row first, and drop it"
        )
        _refuse_columns(odd_columns(frame), name, advice)
        return numbers_of(frame)
    frame = values if values.ndim == 2 else values.to_frame()
    kinds = set(frame.dtypes.to_numpy())
    if all(isinstance(kind, np.dtype) and kind.kind in "biufc" for kind in kinds):
        # Integers are exact: keep them so.
        dtype = np.result_type(np.float16, *(k if k.kind in "fc" else float for k in kinds))
        return values.to_numpy(dtype)
    columns: list[Any] = [column_numbers(column) for _, column in frame.items()]
    pairs = zip(frame.dtypes.items(), columns, strict=True)
    odd = {label: kind.kind == "M" for (label, kind), column in pairs if column is None}
    _refuse_columns(odd, name, "pass {0}.set_index({1!r}), whose order half_life then follows")
    return np.stack(columns, -1).reshape(values.shape)


def alike(values: Any, name: str) -> Any:
    """Give the tables or Series of a list the columns of the first; anything else as it is."""
    if not holds_tables(values):
        return values
    labels = next((own for item in values if (own := axes_of(item)[-1]) is not None), None)
    return aligned(values, labels, -1, name)


def _positions(own: Any, labels: Any, name: str) -> list[int] | None:
    """Where each of `labels` is among the `own`; None if they are the same."""
    if hasattr(own, "equals") and own.equals(labels):
        return None
    own, labels = own.tolist(), labels.tolist()
    if own == labels:
        return None
    places, wanted = {label: place for place, label in enumerate(own)}, set(labels)
    if len(places) < len(own) or len(wanted) < len(labels):
        raise ValueError(f"cannot align {name} by label, since some labels occur twice")
    strays = {
        "lacks": [label for label in labels if label not in places],
        "has the unknown": [label for label in own if label not in wanted],
    }
    if faults := [f"{what} {listed(some)}" for what, some in strays.items() if some]:
        raise ValueError(f"the labels of {name} do not match: it {' and '.join(faults)}")
    return [places[label] for label in labels]


def aligned(values: Any, labels: Any, axis: int, name: str) -> Any:
    """Put the first or last axis of `values`, if it has labels, in the order of `labels`."""
    if axis == -1 and labels is not None and holds_tables(values):
        return [aligned(item, labels, -1, f"item {i} of {name}") for i, item in enumerate(values)]
    values = in_memory(values)
    own = None if labels is None else axes_of(values)[axis]
    if own is None or (order := _positions(own, labels, name)) is None:
        return values
    if is_labelled(values):
        return values.take(order, axis=axis % values.ndim)
    if isinstance(values, NamedArray):
        return NamedArray(values.values[..., order], values.rows, labels)
    return as_frame(values)[:, order].to_native()


def aligned_matrix(values: Any, labels: Any, name: str) -> Any:
    """Align both axes of a square table. Rows without labels are in the order of the columns."""
    if holds_tables(values):
        return [aligned_matrix(one, labels, f"item {i} of {name}") for i, one in enumerate(values)]
    own, rows = column_labels(values), axes_of(values)[0]
    named = rows is not None and (rows.dtype.kind != "i" or own is None or set(rows) == set(own))
    if labels is None or own is None or named:
        return aligned(aligned(values, labels, 0, name), labels, -1, name)
    matrix, order = unlabelled(values, name), _positions(own, labels, name)
    return matrix if order is None or len(matrix) != len(own) else matrix[np.ix_(order, order)]


def labelled(values: Array, index: Any, columns: Any = None) -> Any:
    """A Series or table, if there are labels and `values` has the shape for one.

    polars and pyarrow cannot label a vector, so it stays an array.
    """
    if index is None or isinstance(index, Names):
        fits = isinstance(columns, Names) and values.ndim == 2 and values.dtype.kind != "c"
        return table_of(values, columns) if fits and columns.library != "numpy" else values
    if np.ndim(values) not in (1, 2):
        return values
    pandas = sys.modules["pandas"]
    if values.ndim == 1:
        return pandas.Series(values, index)
    return pandas.DataFrame(values, index, columns)
