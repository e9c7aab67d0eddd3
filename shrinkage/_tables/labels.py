"""Match labels, and put them back on results. This imports no library of tables itself."""

import sys
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.arrow import Names, table_of

MOST_LISTED = 8


def is_labelled(values: Any) -> bool:
    """Whether this is a DataFrame or Series of pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, (pandas.DataFrame, pandas.Series))


def listed(labels: Any, most: int = MOST_LISTED) -> str:
    names = [repr(label) if isinstance(label, str) else str(label) for label in labels]
    others = len(names) - most
    return ", ".join(names[:most]) + (f" and {others} more" if others > 0 else "")


def named(places: Any, labels: Any, most: int = MOST_LISTED) -> str:
    """List some rows or columns by their `labels` or, if there are none, by their places."""
    return listed(places if labels is None else [labels[place] for place in places], most)


def named_as(kind: str, places: Array, labels: Any) -> str:
    """As `named`, after the noun: "row 3", or "columns 'a', 'b'"."""
    return f"{kind}{'s' * (len(places) > 1)} {named(places, labels)}"


def positions(own: Any, labels: Any, name: str) -> list[int] | None:
    """Where each of `labels` is among the `own`; None if they are the same, or either is None."""
    if own is None or labels is None or (hasattr(own, "equals") and own.equals(labels)):
        return None
    own = own.tolist()
    labels = labels.tolist()
    if own == labels:
        return None
    places = {label: place for place, label in enumerate(own)}
    wanted = set(labels)
    if len(places) < len(own) or len(wanted) < len(labels):
        raise ValueError(f"cannot align {name} by label, since some labels occur twice")
    unmatched = {
        "lacks": [label for label in labels if label not in places],
        "has the unknown": [label for label in own if label not in wanted],
    }
    faults = [f"{fault} {listed(some)}" for fault, some in unmatched.items() if some]
    if faults:
        raise ValueError(f"the labels of {name} do not match: it {' and '.join(faults)}")
    return [places[label] for label in labels]


def aligned(values: Any, labels: Any, axis: int, name: str) -> Any:
    """Put an axis of a Series or DataFrame in the order of `labels`; anything else as it is."""
    order = positions(values.axes[axis], labels, name) if is_labelled(values) else None
    return values if order is None else values.take(order, axis=axis % values.ndim)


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
