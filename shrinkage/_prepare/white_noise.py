"""Check the arguments that `denoise` and `spikes` share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._prepare.arrangement import shortage
from shrinkage._support.inputs import true_or_false
from shrinkage._support.options import Options
from shrinkage._tables.arrays import as_real, read_rows
from shrinkage._tables.table import Table


def checked_rows(X: ArrayLike, assume_centered: Any) -> tuple[Table, Options]:
    """The data, of shape (..., rows, p), and the options that make their sample."""
    table = read_rows(X)
    options = Options(assume_centered=true_or_false(assume_centered, "assume_centered"))
    fault = shortage(table.values.shape[-2], options)
    if fault:
        raise ValueError(fault)
    return table, options


def checked_noise(noise: ArrayLike | None, batch: tuple[int, ...]) -> Array | None:
    """The noise variance of each item of the flattened batch."""
    if noise is None:
        return None
    variances = as_real(noise, "noise")
    is_valid = (variances > 0) & (variances < np.inf)
    if not is_valid.all():
        raise ValueError(f"noise must be positive and finite, got {variances[~is_valid][0]}")
    if variances.ndim and variances.shape != batch:
        raise ValueError(
            f"noise must be one number, or one an item of shape {batch}; got {variances.shape}"
        )
    return np.broadcast_to(variances, batch).ravel()
