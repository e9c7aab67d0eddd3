"""The record that every table becomes."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.extras import needs
from shrinkage._tables.arrow import Names
from shrinkage._tables.labels import positions


def date_parser() -> ModuleType:
    with needs("pandas"):  # Not at the top, since arrays never need it.
        from shrinkage._tables import date_parsing
    return date_parsing


@dataclass(eq=False)
class Table:
    """Numbers with their labels. `values` may be the user's own array, so never write to it."""

    values: Array  # numeric, with NaN for what is missing
    # A pandas index of the rows, or of a Series. A plain array only names the rows in messages.
    index: Any = None
    columns: Any = None  # a pandas index, or the `Names` of a polars or pyarrow table
    items: tuple["Table", ...] = ()  # the tables of a list, as they were before they were stacked

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    @cached_property
    def dates(self) -> list[Any]:
        """Each way to read the index as `Dates`: none, one, or more for the like of 01/02/2021."""
        return date_parser().row_readings(self.index) if hasattr(self.index, "nlevels") else []

    @property
    def axes(self) -> tuple[Any, Any]:
        """The index and columns for `labelled`. Only pandas puts an index on results."""
        return None if isinstance(self.columns, Names) else self.index, self.columns

    @property
    def features(self) -> Any:
        """The labels of the last axis. A Series is one row."""
        return self.index if self.values.ndim == 1 else self.columns

    def with_columns(self, labels: Any, name: str) -> "Table":
        """With the last axis in the order of `labels`, if both sides have labels."""
        order = positions(self.features, labels, name)
        if order is None:
            return self
        if self.values.ndim == 1:
            return self.take(order)
        return Table(self.values[..., order], self.index, self.columns[order], self.items)

    def take(self, rows: Any) -> "Table":
        """Some rows of a table that has an index."""
        return Table(self.values[rows], self.index[rows], self.columns)


def aligned_items(items: list[Table], name: str) -> list[Table]:
    """The tables of a list, with their columns in the order of the first that has labels."""
    labels = first_labels(items)
    return [item.with_columns(labels, f"item {i} of {name}") for i, item in enumerate(items)]


def first_labels(items: list[Table]) -> Any:
    return next((item.features for item in items if item.features is not None), None)


def stacked(items: list[Table], name: str) -> Table:
    """The tables of a list as one batch."""
    labels = first_labels(items)
    matched = items if labels is None else aligned_items(items, name)
    if len({item.values.shape for item in items}) > 1:
        raise ValueError(f"{name} is ragged: its rows must all have the same length")
    values = np.array([item.values for item in matched])
    is_batch = labels is not None and values.ndim > 2
    return Table(values, None, labels, tuple(items) if is_batch else ())
