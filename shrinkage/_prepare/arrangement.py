"""Align the input of an estimate: its columns, and the dates, weights and groups of its rows."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import items_of
from shrinkage._support.inputs import ItemError, describe_nonfinite
from shrinkage._support.options import Options
from shrinkage._support.weights import (
    Segments,
    checked_weights,
    exponential_weights,
    shaped_weights,
)
from shrinkage._tables.arrays import as_real, read_rows
from shrinkage._tables.dates import date_order, oldest_first
from shrinkage._tables.labels import aligned, listed
from shrinkage._tables.reading import as_list, in_memory, is_nested, read_labels, read_table
from shrinkage._tables.table import Table, aligned_items, first_labels, stacked


class Arranged(NamedTuple):
    data: Array  # (..., rows, p), with any epochs end to end
    labels: Any  # of the columns, if there are any
    index: Any  # and of the rows
    weights: Array | None  # (rows,) or (..., rows)
    segments: Segments | None

    @property
    def batch(self) -> tuple[int, ...]:
        return self.data.shape[:-2]

    @property
    def rows(self) -> int:
        return self.data.shape[-2]

    @property
    def order(self) -> Array:
        """The positions of the rows, segment by segment and oldest first."""
        order = self.segments.order if self.segments else None
        return np.arange(self.rows) if order is None else order

    @property
    def row_weights(self) -> Array:
        """The `weights`, or ones if there are none."""
        return np.ones(self.rows) if self.weights is None else self.weights

    def weighted(self, factors: Array) -> "Arranged":
        return self._replace(weights=factors * self.row_weights)

    def weights_in(self, chunk: slice) -> Array | None:
        """Those of a chunk of the batch, as (items, rows), or (1, rows) if all share them."""
        if self.weights is None:
            return None
        return self.weights[None] if self.weights.ndim == 1 else items_of(self.weights, 1, chunk)


def _faded(given: Arranged, order: Array, half_life: float | None) -> Arranged:
    """With the weights of any half-life, for rows that `order` puts oldest first."""
    if half_life is None or not given.rows:
        return given
    return given.weighted(exponential_weights(given.rows, half_life)[order.argsort()])


def _undated_first(order: Array, rows: int) -> Array:
    """Complete an order of the dated rows."""
    return np.r_[np.setdiff1d(np.arange(rows), order), order]


def _one_table(table: Table, weights: Any, options: Options) -> Arranged:
    """Its rows stay in place, and the segments hold their order in time."""
    data = read_rows(table).values
    if weights is not None:
        weights = aligned(in_memory(weights), table.index, 0, "weights")
        weights = checked_weights(weights, data.shape[:-1])
    given = Arranged(data, table.columns, table.index, weights, None)
    order = date_order(table, needed=options.half_life is not None)
    if order is None:
        return given
    if len(order) < given.rows:  # Empty rows without a date count for nothing.
        is_dated = np.isin(given.order, order)
        given = given.weighted(is_dated)._replace(data=np.where(is_dated[:, None], data, 0))
        order = _undated_first(order, given.rows)
    return given._replace(segments=Segments(order, np.array([0, given.rows])))


def _share_order(runs: list[Arranged]) -> bool:
    return all(np.array_equal(run.order, runs[0].order) for run in runs)


def _unless_equal(weights: Array) -> Array | None:
    return None if (weights == 1).all() else checked_weights(weights, weights.shape)


def _joined_index(runs: list[Arranged]) -> Any:
    """The row labels of the runs end to end, if all have any."""
    indexes = [run.index for run in runs]
    if all(isinstance(index, np.ndarray) for index in indexes):
        return np.hstack(indexes)
    return indexes[0].append(indexes[1:]) if all(hasattr(i, "append") for i in indexes) else None


def _weights_by_run(weights: Any, runs: list[Arranged]) -> list[Array]:
    """From a vector for each run, one for all their rows end to end, or one that they share."""
    lengths = [run.rows for run in runs]
    if not is_nested(weights):
        if np.shape(weights) == (sum(lengths),):
            whole = as_real(aligned(weights, _joined_index(runs), 0, "weights"), "weights")
            return np.split(whole, np.cumsum(lengths)[:-1])
        weights = list(as_real(weights, "weights")) if np.ndim(weights) > 1 else [weights]
    if len(weights) == 1:
        weights = weights * len(runs)
    pairs = zip(weights, runs, strict=False)
    vectors = [as_real(aligned(own, run.index, 0, "weights"), "weights") for own, run in pairs]
    if len(weights) != len(runs) or [own.shape for own in vectors] != [(n,) for n in lengths]:
        raise ValueError(f"weights must have one value a row, for runs of {listed(lengths)} rows")
    return vectors


def _runs(tables: list[Table], weights: Any, options: Options) -> list[Arranged]:
    """The items of a list, with the same columns, and each with its own weights and dates."""
    runs = [_one_table(table, None, options) for table in aligned_items(tables, "X")]
    if len({run.data.shape[1] for run in runs}) > 1:
        raise ValueError(f"the runs must have the same columns; got {[r.data.shape for r in runs]}")
    if weights is None:
        return runs
    pairs = zip(runs, _weights_by_run(in_memory(weights), runs), strict=True)
    return [run.weighted(own) for run, own in pairs]


def _pooled_runs(runs: list[Arranged], labels: Any, options: Options) -> Arranged:
    bounds = np.cumsum([0, *(run.rows for run in runs)])
    data = np.concatenate([run.data for run in runs])
    index = _joined_index(runs)
    weights = _unless_equal(np.hstack([run.row_weights for run in runs]))
    order = np.hstack([start + run.order for start, run in zip(bounds, runs, strict=False)])
    segments = Segments(order if any(run.segments for run in runs) else None, bounds)
    if options.half_life and index is not None:  # The runs may be out of order, or overlap.
        dated = date_order(Table(np.where(data.any(1), 1, np.nan), index).take(order))
        if dated is not None:
            order = order[_undated_first(dated, len(order))]
    index = index if getattr(index, "is_unique", True) else None
    return _faded(Arranged(data, labels, index, weights, segments), order, options.half_life)


def _pooled_epochs(table: Table, weights: Any) -> Arranged:
    data = read_rows(table).values
    if data.ndim < 3:
        raise ValueError(
            f"pool=True needs (..., epochs, rows, p) or a list of runs, got shape {data.shape}"
        )
    *batch, epochs, rows, p = data.shape
    joined = (*batch, epochs * rows)
    if weights is not None:
        apart = (*batch, epochs, rows)
        weights = np.broadcast_to(shaped_weights(weights, apart), apart)
        weights = checked_weights(weights.reshape(joined), joined)
    segments = Segments(None, rows * np.arange(epochs + 1))
    return Arranged(data.reshape(*joined, p), table.columns, None, weights, segments)


def _batch(runs: list[Arranged], labels: Any, options: Options) -> Arranged:
    """Short runs end in rows of zeros that have no weight, so their own rows keep their numbers."""
    first = runs[0]
    same_order = _share_order(runs)
    batch = (len(runs),)
    weights = np.zeros((*batch, max(run.rows for run in runs)))
    dtype = np.result_type(*{run.data.dtype for run in runs})
    data = np.zeros((*weights.shape, first.data.shape[1]), dtype)
    for item, run in enumerate(runs):
        # An infinite value is named here, before any sorting.
        fault = shortage(run.rows, options) or describe_nonfinite(run.data, "X", gaps=True)
        if fault:
            raise ItemError(fault, item, batch)
        rows = slice(None) if same_order else run.order  # A batch has one order: others are sorted.
        data[item, : run.rows] = run.data[rows]
        weights[item, : run.rows] = _faded(run, run.order, options.half_life).row_weights[rows]
    same_index = all(np.array_equal(first.index, run.index) for run in runs)
    index = first.index if same_index else None
    segments = first.segments if same_order else None
    return Arranged(data, labels, index, _unless_equal(weights), segments)


def shortage(rows: int, options: Options) -> str | None:
    """What to say if so many `rows` are too few for any estimate."""
    least = 2 - options.assume_centered
    if rows < least:
        return f"too few rows: X has {rows} sample(s), and needs at least {least}"
    return None


def _are_runs(tables: list[Table], pool: bool) -> bool:
    """Whether the items of a list are 2-D, and would not do as one array."""
    are_2d = {table.values.ndim for table in tables} == {2}
    lengths = {table.values.shape[:1] for table in tables}
    return are_2d and (pool or first_labels(tables) is not None or len(lengths) > 1)


def group_numbers(groups: Any, index: Any, rows: int) -> Array:
    """A number for each row, which is the same where the label is."""
    labels = read_labels(groups, index, "groups")
    if labels.shape != (rows,):
        raise ValueError(f"groups must have one label a row, shape ({rows},); got {labels.shape}")
    numbers: dict[Any, int] = {}
    found = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()])
    if len(numbers) < 2:
        raise ValueError("groups has only one label, so no rows are left when it is left out")
    return found


def arrange(X: Any, weights: Any, groups: Any, options: Options) -> Arranged:
    """X is an array, a table or a `Table`, or a list of them, which may differ in length."""
    if options.pool and groups is not None:
        raise ValueError("groups= and pool=True cannot be combined: each epoch is a group already")
    X = as_list(X)
    items = [read_table(item) for item in X] if is_nested(X) else []
    if items and _are_runs(items, options.pool):
        runs = _runs(items, weights, options)
        if groups is not None and not _share_order(runs):
            raise ValueError("groups= needs runs of one length, with their dates in one order")
        given = (_pooled_runs if options.pool else _batch)(runs, first_labels(items), options)
    else:
        table = stacked(items, "X") if items else read_table(X)
        if options.half_life and table.items:
            if weights is not None:
                raise ValueError("with weights and half_life, tables must come in one flat list")
            table = oldest_first(table)
        if options.pool:
            given = _pooled_epochs(table, weights)
        else:
            given = _one_table(table, weights, options)
        given = _faded(given, given.order, options.half_life)
    fault = shortage(given.rows, options)
    if fault:
        raise ValueError(fault)
    if groups is None:
        return given
    order = given.order
    numbers = group_numbers(groups, given.index, given.rows)[order]
    # Groups go in the order of their oldest rows, however the rows were given.
    oldest = np.unique(numbers, return_index=True)[1][numbers]
    sizes = np.unique_counts(oldest).counts
    order = order[oldest.argsort(kind="stable")]
    return given._replace(segments=Segments(order, np.r_[0, sizes.cumsum()]))
