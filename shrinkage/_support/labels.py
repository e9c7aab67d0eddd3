"""Carry pandas labels through a calculation. This never imports pandas unless the user has."""

import re
import sys
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array


def is_labelled(values: Any) -> bool:
    pandas = None if type(values) is np.ndarray else sys.modules.get("pandas")
    return pandas is not None and isinstance(values, (pandas.DataFrame, pandas.Series))


def column_labels(values: Any) -> Any:
    """The columns of a DataFrame; None for anything else."""
    return values.columns if is_labelled(values) and values.ndim == 2 else None


def listed(labels: Any, most: int = 8) -> str:
    names = [repr(label) if isinstance(label, str) else str(label) for label in labels]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def dates_of(values: Any) -> Any:
    """The dates of a table's rows, if its index holds any."""
    if not is_labelled(values) or not len(values):
        return None
    dates, pandas = values.index, sys.modules["pandas"]
    if dates.inferred_type == "string" and re.match(r"\d{4}-\d\d", dates[0]):
        dates = pandas.to_datetime(dates, format="ISO8601", errors="coerce", utc=True)
    dated = dates.inferred_type in ("datetime64", "datetime", "date", "period")
    return dates if dated and not dates.hasnans else None


def date_order(values: Any) -> Array | None:
    """The order that puts the rows of a dated table oldest first; None if they are so already."""
    dates = dates_of(values)
    return None if dates is None or dates.is_monotonic_increasing else dates.argsort(kind="stable")


def unlabelled(values: Any, name: str) -> Any:
    """The numbers of a DataFrame or Series, with NaN for missing ones; anything else as it is."""
    if not is_labelled(values):
        return values
    frame = values if values.ndim == 2 else values.to_frame()
    kinds = set(frame.dtypes.to_numpy())
    if any(kind.kind == "O" for kind in kinds):
        frame = frame.convert_dtypes()
        kinds = set(frame.dtypes.to_numpy())
    if any(kind.kind not in "biufc" for kind in kinds):
        odd = [label for label, kind in frame.dtypes.items() if kind.kind not in "biufc"]
        raise TypeError(f"{name} must be numeric, but these columns are not: {listed(odd)}")
    plain = [getattr(kind, "numpy_dtype", kind) for kind in kinds]
    dtype = np.result_type(np.float16, *plain)
    if any(kind.kind not in "fc" for kind in plain):  # Integers are exact: keep them so.
        dtype = np.result_type(dtype, float)
    nullable = any(not isinstance(kind, np.dtype) for kind in kinds)
    array = frame.to_numpy(dtype, na_value=np.nan) if nullable else frame.to_numpy(dtype)
    return array.reshape(values.shape)


def aligned(values: Any, labels: Any, axis: int, name: str) -> Any:
    """Put the first or last axis of labelled `values` in the order of `labels`."""
    if labels is None or not is_labelled(values):
        return values
    own = values.axes[axis]
    if own.equals(labels):
        return values
    if not (own.is_unique and labels.is_unique):
        raise ValueError(f"cannot align {name} by label, since some labels occur twice")
    lacking, extra = labels.difference(own, sort=False), own.difference(labels, sort=False)
    if len(lacking) or len(extra):
        faults = [
            f"{what} {listed(x)}"
            for what, x in [("lacks", lacking), ("has the unknown", extra)]
            if len(x)
        ]
        raise ValueError(f"the labels of {name} do not match: it {' and '.join(faults)}")
    return values.reindex(labels, axis=axis % values.ndim)


def labelled(values: Array, index: Any, columns: Any = None) -> Any:
    """A Series or DataFrame, if there are labels and `values` has the shape for one."""
    if index is None or np.ndim(values) not in (1, 2):
        return values
    pandas = sys.modules["pandas"]
    return (
        pandas.Series(values, index)
        if values.ndim == 1
        else pandas.DataFrame(values, index, columns)
    )
