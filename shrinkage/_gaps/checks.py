"""Refuse gaps that cannot be imputed, and warn of those that the data say nothing about."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import ItemError, describe_nonfinite
from shrinkage._support.warning import warn
from shrinkage._tables.labels import named, named_as

# A column needs so many values beyond those that its means take, since one gives no spread.
FEWEST_FREE = 2  # test_faults_are_named
STRIP = 256  # columns at a time, so that wide data need no p×p matrix


def require_values(
    rows: Array, seen: Array, used: Array, epochs: Any, fits_mean: bool, labels: Any
) -> None:
    """Refuse infinite values, and columns with too few that are `seen` in the `used` rows.

    Each of the `epochs`, given by its first row, has a mean of its own if it `fits_mean`.
    """
    values = np.where(seen, rows, 0)
    item: Any
    for item in np.flatnonzero(np.isinf(values).any((1, 2))):
        raise ItemError(str(describe_nonfinite(values[item], "X")), item)
    needed = FEWEST_FREE + fits_mean * np.logical_or.reduceat(seen, epochs, 1).sum(1)
    short = seen.sum(1) < np.minimum(needed, used.sum(1).clip(1))
    for item in np.flatnonzero(short.any(1)):
        columns = named_as("column", np.flatnonzero(short[item]), labels)
        further = ", and one more for each further epoch" * (fits_mean and len(epochs) > 1)
        raise ItemError(
            f"too few values in {columns}: to impute its gaps, a column needs "
            f"{FEWEST_FREE + fits_mean}{further}",
            item,
        )


def warn_if_apart(seen: Array, labels: Any) -> None:
    """Warn of columns that no row of an item of `seen`, (items, rows, p), has together."""
    for cells in seen:
        counts = cells.sum(0)
        short = np.flatnonzero((counts + counts.min() <= len(cells)) & cells.any(0))
        present = cells[:, short].astype(np.float32)
        for start in range(0, short.size, STRIP):
            for first, second in np.argwhere(present.T[start : start + STRIP] @ present == 0):
                warn(
                    f"some columns, such as {named(short[[start + first, second]], labels)}, are "
                    "never observed together; with no row in common, their correlation is only "
                    "inferred from other columns, and may be far too small"
                )
                return
