"""Turn the arguments that describe the rows into weights and segments."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import items_of
from shrinkage._support.inputs import as_rows, unmasked
from shrinkage._support.labels import aligned, column_labels, date_order, is_labelled, unlabelled
from shrinkage._support.options import Options
from shrinkage._support.weights import Segments, checked_weights, exponential_weights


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


def _runs(X: list[Any] | tuple[Any, ...], weights: Any) -> Arranged:
    labels = column_labels(X[0])
    runs = [as_rows(unlabelled(aligned(run, labels, -1, "a run"), "X")) for run in X]
    if len({run.shape[1] for run in runs}) > 1:
        raise ValueError(f"the runs must have the same columns; got {[r.shape for r in runs]}")
    bounds = np.cumsum([0, *map(len, runs)])
    if weights is not None:
        weights = checked_weights(np.hstack(list(weights)), (int(bounds[-1]),))
    return Arranged(np.concatenate(runs), labels, None, weights, Segments(None, bounds))


def _pooled(X: Any, weights: Any) -> Arranged:
    if isinstance(X, list | tuple) and X and all(np.ndim(run) == 2 for run in X):
        return _runs(X, weights)
    data = as_rows(unlabelled(X, "X"))
    if data.ndim < 3:
        raise ValueError(
            f"pool=True needs (..., epochs, rows, p) or a list of runs, got shape {data.shape}"
        )
    *batch, epochs, rows, p = data.shape
    if weights is not None:
        weights = np.broadcast_to(checked_weights(weights, data.shape[:-1], 2), data.shape[:-1])
        weights = weights.reshape(*batch, epochs * rows)
    segments = Segments(None, rows * np.arange(epochs + 1))
    return Arranged(data.reshape(*batch, epochs * rows, p), None, None, weights, segments)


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
    if options.pool and groups is not None:
        raise ValueError("groups= and pool=True cannot be combined: each epoch is a group already")
    if options.pool:
        given = _pooled(X, weights)
    else:
        data, index = as_rows(unlabelled(X, "X")), X.index if is_labelled(X) else None
        if weights is not None:
            weights = unlabelled(aligned(weights, index, 0, "weights"), "weights")
            weights = checked_weights(weights, data.shape[:-1])
        given = Arranged(data, column_labels(X), index, weights, None)
    rows, order = given.data.shape[-2], None
    if rows < (least := 2 - options.assume_centered):
        raise ValueError(f"too few rows: X has {rows} sample(s), and needs at least {least}")
    if options.half_life is not None:
        fading = exponential_weights(rows, options.half_life)
        if (order := date_order(X)) is not None:
            fading = fading[order.argsort()]
            given = given._replace(segments=Segments(order, np.array([0, rows])))
        given = given._replace(weights=fading if given.weights is None else fading * given.weights)
    if groups is not None:
        numbers = group_numbers(groups, given.index, rows)
        order = np.arange(rows) if order is None else order
        order = order[numbers[order].argsort(kind="stable")]
        given = given._replace(segments=Segments(order, np.r_[0, np.bincount(numbers).cumsum()]))
    return given
