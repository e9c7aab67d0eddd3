"""Find the columns that a user names, and the dates that an index leaves."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import aligned, listed, named


def _places(columns: Any, labels: Any, p: int) -> Array:
    every = np.arange(p)
    if isinstance(columns, slice):
        return every[columns]
    is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
    keys = [columns] if is_one else list(columns)
    if keys and all(isinstance(key, (bool, np.bool_)) for key in keys):
        if len(keys) != p:
            raise ValueError(f"a mask must have one value a column, {p}; got {len(keys)}")
        return np.flatnonzero(aligned(columns, labels, 0, "the mask"))
    is_numbered = labels is not None and any(isinstance(label, Real) for label in labels)
    if not keys or (not is_numbered and all(isinstance(key, Integral) for key in keys)):
        outside = [key for key in keys if not -p <= key < p]
        if outside:
            raise IndexError(f"the estimate has {p} columns, and so no column {listed(outside)}")
        return every[keys]
    if labels is None:
        raise TypeError(f"the estimate has no labels, so select by position; got {listed(keys)}")
    unknown = [key for key in keys if key not in labels]
    if unknown:
        raise KeyError(f"the estimate has no column {listed(unknown)}")
    # pandas also understands a date as text, and the first levels of a MultiIndex.
    find = getattr(labels, "get_loc", None) or labels.index
    return np.hstack([every[find(key)] for key in keys])


def column_positions(columns: Any, labels: Any, p: int) -> Array:
    """From labels, positions, a slice of positions or a mask."""
    places = _places(columns, labels, p)
    if not places.size:
        raise ValueError("no column is selected")
    twice = np.flatnonzero(np.bincount(places) > 1)
    if twice.size:
        raise ValueError(f"selecting {named(twice, labels)} twice would make the estimate singular")
    return places


def indexed_dates(dates: Array | None, batch: tuple[int, ...], key: Any) -> Array | None:
    """The dates along the last axis of an indexed batch; None unless all its rows share them."""
    if dates is None:
        return None
    chosen = np.broadcast_to(dates, batch)[key]
    if not chosen.ndim or not chosen.size:
        return None
    first = chosen.flat[: chosen.shape[-1]]
    return first if (chosen == first).all() else None
