"""Column labels as JSON, and back with their types."""

import datetime
from typing import Any

import numpy as np

from shrinkage._support.extras import needs
from shrinkage._tables.arrow import Names

# A datetime is also a date, so it comes first.
_TIMES: dict[str, Any] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}


def _encode(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_encode(part) for part in label]
    for kind, stored in _TIMES.items():
        if isinstance(label, stored):
            return {kind: label.isoformat()}
    raise TypeError(
        f"cannot store the label {label!r}, of type {type(label).__name__}; "
        "name the columns with text, numbers, dates or tuples of those"
    )


def _decode(stored: Any) -> Any:
    if isinstance(stored, dict):
        ((kind, text),) = stored.items()
        return _TIMES[kind].fromisoformat(text)
    return tuple(map(_decode, stored)) if isinstance(stored, list) else stored


def _encode_level(index: Any) -> dict[str, Any]:
    dtype = str(index.dtype)
    level = {"name": _encode(index.name), "dtype": dtype}
    if dtype == "category":
        categories = {"categories": _encode_level(index.categories), "ordered": bool(index.ordered)}
        return {**level, **categories, "values": index.codes.tolist()}
    if dtype.startswith("interval"):
        ends = {"left": _encode_level(index.left), "right": _encode_level(index.right)}
        return {**level, **ends, "closed": index.closed, "values": []}
    if index.dtype.kind in "mM" or dtype.startswith("period"):
        return {**level, "values": index.asi8.tolist()}
    labels = index if index.dtype == object else index.to_numpy(object, na_value=None)
    return {**level, "values": [_encode(label) for label in labels]}


def _decode_level(level: dict[str, Any], pandas: Any) -> Any:
    values = [_decode(value) for value in level["values"]]
    dtype = level["dtype"]
    if dtype == "category":
        categories = _decode_level(level["categories"], pandas)
        values = pandas.Categorical.from_codes(values, categories, level["ordered"])
        dtype = None
    elif dtype.startswith("interval"):
        ends = (_decode_level(level[end], pandas) for end in ("left", "right"))
        values = pandas.IntervalIndex.from_arrays(*ends, level["closed"])
        dtype = None
    elif dtype.startswith("period"):
        values = pandas.arrays.PeriodArray(np.array(values, np.int64), dtype)
    return pandas.Index(values, dtype, name=_decode(level["name"]), tupleize_cols=False)


def encode_labels(labels: Any) -> dict[str, Any] | None:
    if labels is None:
        return None
    if isinstance(labels, Names):
        return {"library": labels.library, "values": labels.tolist()}
    levels = [_encode_level(labels.get_level_values(i)) for i in range(labels.nlevels)]
    return {"library": "pandas", "multi": hasattr(labels, "levels"), "levels": levels}


def decode_labels(stored: dict[str, Any] | None) -> Any:
    if stored is None:
        return None
    library = stored["library"]
    if library != "pandas":
        return Names(stored["values"], library)
    with needs("pandas"):
        import pandas
    levels = [_decode_level(level, pandas) for level in stored["levels"]]
    return pandas.MultiIndex.from_arrays(levels) if stored["multi"] else levels[0]
