"""Find the columns that a user names, and the dates that an index leaves."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import aligned, listed


def _by_label(keys: list[Any], labels: Any) -> Array | None:
    """None if the keys can only be positions: they are integers, and no label is a number."""
    numbered = any(isinstance(label, int | float | np.number) for label in labels)
    if not numbered and all(isinstance(key, int | np.integer) for key in keys):
        return None
    # pandas also understands a date as text, and the first levels of a MultiIndex.
    find = getattr(labels, "get_loc", None) or {name: i for i, name in enumerate(labels)}.get
    unknown = [key for key in keys if key not in labels]
    if unknown:
        raise KeyError(f"the estimate has no column {listed(unknown)}")
    places = np.arange(len(labels))
    return np.hstack([places[find(key)] for key in keys])


def column_positions(columns: Any, labels: Any, p: int) -> Array:
    """From labels, positions, a slice of positions or a mask."""
    if isinstance(columns, slice):
        return column_positions(range(p)[columns], None, p)
    is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
    keys = [columns] if is_one else list(columns)
    if not keys:
        raise ValueError("no column is selected")
    if all(isinstance(key, bool | np.bool_) for key in keys):
        mask = np.asarray(aligned(columns, labels, 0, "the mask"), bool)
        if mask.shape != (p,):
            raise ValueError(f"a mask must have one value a column, {p}; got {mask.size}")
        return column_positions(np.flatnonzero(mask), None, p)
    places = None if labels is None else _by_label(keys, labels)
    if places is None:
        names = [key for key in keys if not isinstance(key, int | np.integer)]
        if names:
            raise TypeError(f"the estimate has no labels, so select by position; got {names[0]!r}")
        outside = [key for key in keys if not -p <= key < p]
        if outside:
            raise IndexError(f"the estimate has {p} columns, and so no column {listed(outside)}")
        places = np.array(keys, int) % p
    twice = np.flatnonzero(np.bincount(places) > 1)
    if twice.size:
        repeated = twice if labels is None else labels[twice]
        raise ValueError(f"selecting {listed(repeated)} twice would make the estimate singular")
    return places


def indexed_dates(dates: Array | None, batch: tuple[int, ...], key: Any) -> Array | None:
    """The dates along the last axis of an indexed batch; None unless all its rows share them."""
    if dates is None:
        return None
    places = np.broadcast_to(np.arange(len(dates)), batch)[key]
    if not places.ndim or not places.size:
        return None
    first = places.reshape(-1, places.shape[-1])[0]
    return dates[first] if (places == first).all() else None
