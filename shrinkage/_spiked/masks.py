"""Leave out what a mask or padding has blanked, which would lower the estimate of the noise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import ItemError, require_finite


def for_unmasked(run: Callable[[Array, Any], None], X: Array, assume_centered: bool) -> None:
    """Call ``run(items, cells)`` for the items of X, (items, rows, p), that have one shape left.

    ``X[cells]`` holds those items without their rows of zeros and their constant columns.
    """
    items = np.arange(len(X))
    origin = 0 if assume_centered else X[:, 0]
    # One column and one row nearly always settle it.
    if X[..., 0].all() and (X[:, -1] != origin).all():
        run(items, slice(None))
        return
    require_finite(X, "X", 2)  # now, while the error can name the right row and column
    rows = X.any(2)
    origin = 0 if assume_centered else X[items, rows.argmax(1), None]
    columns = (origin != X).any(1, where=rows[..., None])
    shapes = np.c_[rows.sum(1), columns.sum(1)]
    for shape in np.unique(shapes, axis=0):
        group = items[(shapes == shape).all(1)]
        own_rows = rows[group].nonzero()[1].reshape(len(group), -1, 1)
        own_columns = columns[group].nonzero()[1].reshape(len(group), 1, -1)
        try:
            run(group, (group[:, None, None], own_rows, own_columns))
        except ItemError as error:
            raise ItemError(error.fault, group[error.item]) from None
