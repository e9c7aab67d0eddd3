"""Align the input of an estimate: its columns, and the dates, weights and groups of its rows."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import items_of
from shrinkage._support.inputs import ItemError, describe_nonfinite
from shrinkage._support.options import Options
from shrinkage._support.weights import Segments, checked_weights, exponential_weights
from shrinkage._tables.arrays import as_real, as_rows, unmasked
from shrinkage._tables.dates import date_order, oldest_first
from shrinkage._tables.labels import (
    NamedArray,
    aligned,
    column_labels,
    in_memory,
    labelled,
    listed,
    row_labels,
)


class Arranged(NamedTuple):
    data: Array  # (..., rows, p), with any epochs end to end
    labels: Any  # of the columns, if there are any
    index: Any  # and of the rows
    weights: Array | None  # (rows,) or (..., rows)
    segments: Segments | None

    def weights_in(self, chunk: slice) -> Array | None:
        """Those of a chunk of the batch, as (items, rows), or (1, rows) if all share them."""
        if self.weights is None:
            return None
        return self.weights[None] if self.weights.ndim == 1 else items_of(self.weights, 1, chunk)


def _order_of(given: Arranged) -> Array:
    order = given.segments.order if given.segments else None
    return np.arange(given.data.shape[-2]) if order is None else order


def _weights_of(given: Arranged) -> Array:
    return np.ones(given.data.shape[-2]) if given.weights is None else given.weights


def _faded(given: Arranged, order: Array, half_life: float | None) -> Arranged:
    """With the weights of any half-life, for rows that `order` puts oldest first."""
    if half_life is None or not len(order):
        return given
    fading = exponential_weights(len(order), half_life)[order.argsort()]
    return given._replace(weights=fading * _weights_of(given))


def _table(X: Any, weights: Any, options: Options) -> Arranged:
    """One table or array. Its rows stay in place, and the segments hold their order in time."""
    data, index, segments = as_rows(X), row_labels(X), None
    if weights is not None:
        weights = checked_weights(aligned(weights, index, 0, "weights"), data.shape[:-1])
    if index is not None and (order := date_order(X, options.half_life is not None)) is not None:
        if len(order) < len(data):  # Empty rows without a date count for nothing.
            dated = np.isin(np.arange(len(data)), order)
            data, order = np.where(dated[:, None], data, 0), np.r_[np.flatnonzero(~dated), order]
            weights = dated * (1.0 if weights is None else weights)
        segments = Segments(order, np.array([0, len(data)]))
    index = X.rows if isinstance(X, NamedArray) else index
    return Arranged(data, column_labels(X), index, weights, segments)


def _joined(indexes: list[Any]) -> Any:
    """The row labels of some runs end to end, if all have any."""
    if all(isinstance(index, np.ndarray) for index in indexes):
        return np.hstack(indexes)
    return indexes[0].append(indexes[1:]) if all(hasattr(i, "append") for i in indexes) else None


def _by_run(weights: Any, runs: list[Arranged]) -> list[Array]:
    """From a vector for each run, one for all their rows end to end, or one that they share."""
    lengths = [len(run.data) for run in runs]
    nested = isinstance(weights, list | tuple) and weights and np.ndim(weights[0])
    if not nested and (values := as_real(weights, "weights")).shape == (sum(lengths),):
        values = aligned(weights, _joined([run.index for run in runs]), 0, "weights")
        weights = np.split(as_real(values, "weights"), np.cumsum(lengths)[:-1])
    elif not nested:
        weights = list(values) if values.ndim > 1 else [weights]
    weights = list(weights) * (len(runs) if len(weights) == 1 else 1)
    pairs = zip(weights, runs, strict=False)
    shares = [as_real(aligned(own, run.index, 0, "weights"), "weights") for own, run in pairs]
    if len(weights) != len(runs) or [own.shape for own in shares] != [(n,) for n in lengths]:
        raise ValueError(f"weights must have one value a row, for runs of {listed(lengths)} rows")
    return shares


def _runs(X: Any, weights: Any, options: Options) -> list[Arranged]:
    """The items of a list, with the same columns, and each with its own weights and dates."""
    tables = aligned(X, column_labels(X), -1, "X")
    runs = [_table(in_memory(run), None, options) for run in tables]
    if len({run.data.shape[1:] for run in runs}) > 1:
        raise ValueError(f"the runs must have the same columns; got {[r.data.shape for r in runs]}")
    if weights is None:
        return runs
    shares = zip(runs, _by_run(weights, runs), strict=True)
    return [run._replace(weights=own * _weights_of(run)) for run, own in shares]


def _pooled_runs(runs: list[Arranged], labels: Any, options: Options) -> Arranged:
    bounds, weights = np.cumsum([0, *(len(run.data) for run in runs)]), None
    if any(run.weights is not None for run in runs):
        weights = checked_weights(np.hstack([_weights_of(run) for run in runs]), (bounds[-1],))
    order = np.hstack([start + _order_of(run) for start, run in zip(bounds, runs, strict=False)])
    segments = Segments(order if any(run.segments for run in runs) else None, bounds)
    data, index = np.concatenate([run.data for run in runs]), _joined([run.index for run in runs])
    if options.half_life and hasattr(index, "append"):  # The runs may be out of order, or overlap.
        rows = labelled(np.where(data.any(1), 1, np.nan)[order], index[order])
        if (dated := date_order(rows)) is not None:
            order = order[np.r_[np.setdiff1d(np.arange(len(order)), dated), dated]]
    index = index if getattr(index, "is_unique", True) else None
    return _faded(Arranged(data, labels, index, weights, segments), order, options.half_life)


def _pooled_epochs(X: Any, weights: Any) -> Arranged:
    data = as_rows(X)
    if data.ndim < 3:
        raise ValueError(
            f"pool=True needs (..., epochs, rows, p) or a list of runs, got shape {data.shape}"
        )
    *batch, epochs, rows, p = data.shape
    if weights is not None:
        weights = np.broadcast_to(checked_weights(weights, data.shape[:-1], 2), data.shape[:-1])
        weights = weights.reshape(*batch, epochs * rows)
    segments = Segments(None, rows * np.arange(epochs + 1))
    data = data.reshape(*batch, epochs * rows, p)
    return Arranged(data, column_labels(X), None, weights, segments)


def _batch(runs: list[Arranged], labels: Any, options: Options) -> Arranged:
    """Short runs end in rows of zeros that have no weight, so their own rows keep their numbers."""
    orders, first = [_order_of(run) for run in runs], runs[0]
    shared = all(np.array_equal(order, orders[0]) for order in orders)
    shape = len(runs), max(map(len, orders)), first.data.shape[1]
    data = np.zeros(shape, np.result_type(*{run.data.dtype for run in runs}))
    weights = np.zeros(shape[:2])
    for item, (run, order) in enumerate(zip(runs, orders, strict=True)):
        infinite = np.where(np.isinf(run.data), np.inf, 0)  # named here, before any sorting
        if fault := _shortage(run, options) or describe_nonfinite(infinite, "X"):
            raise ItemError(fault, item, shape[:1])
        rows = slice(None) if shared else order  # A batch has one order, so unlike runs are sorted.
        data[item, : len(order)] = run.data[rows]
        weights[item, : len(order)] = _weights_of(_faded(run, order, options.half_life))[rows]
    alike = first.index is not None and all(np.array_equal(first.index, r.index) for r in runs)
    index, segments = first.index if alike else None, first.segments if shared else None
    checked = None if (weights == 1).all() else checked_weights(weights, shape[:2])
    return Arranged(data, labels, index, checked, segments)


def _shortage(given: Arranged, options: Options) -> str:
    rows, least = given.data.shape[-2], 2 - options.assume_centered
    return f"too few rows: X has {rows} sample(s), and needs at least {least}" * (rows < least)


def _is_list_of_runs(X: Any, pool: bool) -> bool:
    """Whether X is a list of 2-D items that would not do as one array."""
    if not isinstance(X, list | tuple) or not X or not all(map(_is_2d, X)):
        return False
    return pool or column_labels(X) is not None or len(set(map(len, X))) > 1


def _is_2d(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and column_labels(item) is None and np.ndim(item[0]) == 1
    return column_labels(item) is not None or np.ndim(item) == 2


def group_numbers(groups: Any, index: Any, rows: int) -> Array:
    """A number for each row, which is the same where the label is."""
    labels = np.asarray(unmasked(aligned(groups, index, 0, "groups"), "groups"))
    if labels.shape != (rows,):
        raise ValueError(f"groups must have one label a row, shape ({rows},); got {labels.shape}")
    numbers: dict[Any, int] = {}
    found = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()])
    if any(label is None or (label == label) is not True for label in numbers):
        raise ValueError("groups has missing labels; give a row on its own a label of its own")
    if len(numbers) < 2:
        raise ValueError("groups has only one label, so no rows are left when it is left out")
    return found


def arrange(X: Any, weights: Any, groups: Any, options: Options) -> Arranged:
    """X is an array, a table, or a list of them, which may differ in length."""
    if options.pool and groups is not None:
        raise ValueError("groups= and pool=True cannot be combined: each epoch is a group already")
    if _is_list_of_runs(X := in_memory(X), options.pool):
        runs, labels = _runs(X, weights, options), column_labels(X)
        if groups is not None and len({_order_of(run).tobytes() for run in runs}) > 1:
            raise ValueError("groups= needs runs of one length, with their dates in one order")
        given = (_pooled_runs if options.pool else _batch)(runs, labels, options)
    else:
        if options.half_life and isinstance(X, list | tuple) and column_labels(X) is not None:
            if weights is not None:
                raise ValueError("with weights and half_life, tables must come in one flat list")
            X = oldest_first(X)
        given = _pooled_epochs(X, weights) if options.pool else _table(X, weights, options)
        given = _faded(given, _order_of(given), options.half_life)
    if fault := _shortage(given, options):
        raise ValueError(fault)
    if groups is None:
        return given
    order = _order_of(given)
    numbers = group_numbers(groups, given.index, len(order))
    order = order[numbers[order].argsort(kind="stable")]
    return given._replace(segments=Segments(order, np.r_[0, np.bincount(numbers).cumsum()]))
