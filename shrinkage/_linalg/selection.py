"""Take some items of a batch from records whose fields all lead with the items."""

from typing import Any, TypeVar

import numpy as np

from shrinkage._kernels.jit import Array

Record = TypeVar("Record", bound=tuple[Any, ...])
Index = Array | slice
EVERY = slice(None)


def selection(chosen: Array) -> Index | None:
    """An index of the `chosen` items that copies nothing if they are all; None if there is none."""
    count = np.count_nonzero(chosen)
    if count == len(chosen):
        return EVERY
    return np.flatnonzero(chosen) if count else None


def within_items(places: Array) -> tuple[Array, Array]:
    """The index that takes each item's own `places`, (items, k), along its second axis."""
    return np.arange(len(places))[:, None], places


def some_of(record: Record, items: Index) -> Record:
    """Of a named tuple of arrays, scatters and other such records."""
    if items is EVERY:
        return record
    fields = (
        some_of(field, items) if isinstance(field, tuple) else field[items] for field in record
    )
    return type(record)(*fields)
