"""Leave out what a mask or padding has blanked, which would lower the estimate of the noise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.lanes import WIDTH
from shrinkage._linalg.batching import chunk_size, for_chunks, items_of
from shrinkage._support.inputs import ItemError, require_finite
from shrinkage._support.parallel import Progress


def _groups(X: Array, assume_centered: bool) -> Iterator[tuple[Array, Any]]:
    """The items of (items, rows, p) that have one shape left, and an index of their cells."""
    items = np.arange(len(X))
    # One column and one row nearly always settle it.
    if X[..., 0].all() and (X[:, -1] != (0 if assume_centered else X[:, 0])).all():
        yield items, slice(None)
        return
    require_finite(X, "X", 2)  # now, while the error can name the right row and column
    rows: Any = X.any(2)
    origin = 0 if assume_centered else X[items, rows.argmax(1), None]
    columns: Any = np.any(origin != X, 1, where=rows[..., None])
    shapes = np.c_[rows.sum(1), columns.sum(1)]
    for shape in np.unique(shapes, axis=0):
        group = items[(shapes == shape).all(1)]
        own_rows = rows[group].nonzero()[1].reshape(group.size, -1, 1)
        own_columns = columns[group].nonzero()[1].reshape(group.size, 1, -1)
        yield group, (group[:, None, None], own_rows, own_columns)


def for_unmasked(
    run: Callable[[Array, Array], Array | None],
    data: Array,
    assume_centered: bool,
    workers: int | None,
    progress: Progress,
    out: Array | None = None,
) -> None:
    """Call ``run(X, places)`` on items of (..., rows, p), less rows of zeros and constant columns.

    `places` number the items in the flattened batch. Any `out`, (items, rows, p), gets the data
    with what `run` returns in place of those cells.
    """

    def run_chunk(chunk: slice) -> None:
        X = items_of(data, 2, chunk)
        if out is not None:
            out[chunk] = X
        for group, cells in _groups(X, assume_centered):
            try:
                result = run(X[cells], chunk.start + group)
            except ItemError as error:
                raise ItemError(error.fault, group[error.item]) from None
            if out is not None:
                out[chunk][cells] = result

    most = chunk_size(data.shape[-2] * data.shape[-1])
    if most > WIDTH:
        most += -most % WIDTH  # The eigensolver takes as long over a part of its lanes.
    for_chunks(run_chunk, data.shape[:-2], most, workers, progress)
