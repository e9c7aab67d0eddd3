"""Turn what users pass into numeric arrays, or say what is wrong with it."""

import numbers
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import (
    asymmetry_allowed,
    refuse_first,
    require_finite,
    resolution,
    working_dtype,
)
from shrinkage._tables.labels import (
    aligned_matrix,
    alike,
    column_labels,
    holds_tables,
    in_memory,
    unlabelled,
)


def unmasked(values: Any, name: str) -> Any:
    """Put NaN for what is masked or null, also in a list of arrays or tables."""
    if isinstance(values, list | tuple):
        if set(map(type, values)) <= {float, int, np.float64, np.ndarray}:
            return values
        return [unlabelled(unmasked(item, name), name) for item in values]
    if np.ma.isMaskedArray(values := in_memory(values)) and np.ma.is_masked(values):
        data = values.data if values.dtype.kind in "biufc" else values.data.astype(object)
        return np.where(values.mask, np.nan, data)
    return values


def as_numbers(values: Any, name: str) -> Array:
    """Return a numeric array, without a copy if it is one already."""
    if type(values) is np.ndarray and values.dtype.kind in "biufc":
        return values
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    if hasattr(type(values), "collect"):
        raise TypeError(f"{name} is lazy; pass {name}.collect()")
    values = unmasked(unlabelled(values, name), name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: its rows must all have the same length") from error
    if array.dtype.kind in "biufc":
        return array
    if array.dtype.kind == "O" and array.ndim:
        odd = [v for v in array.flat if not (v is None or isinstance(v, numbers.Number | np.bool_))]
        if not odd:
            return array.astype(
                complex if any(isinstance(v, complex) for v in array.flat) else float
            )
        raise TypeError(f"{name} must be numeric, but it holds {odd[0]!r}")
    kind = "text" if array.dtype.kind in "US" else array.dtype if array.ndim else repr(values)
    raise TypeError(f"{name} must be numeric, but it holds {kind}")


def as_real(values: Any, name: str) -> Array:
    array = as_numbers(values, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, not complex")
    return array.astype(float, copy=False)


def as_rows(values: Any, name: str = "X") -> Array:
    """Return data of shape (..., rows, p). The tables of a list are aligned by their columns."""
    array = as_numbers(alike(values, name), name)
    if array.ndim < 2:
        raise ValueError(
            f"{name} must be 2-D (rows, features) or a batch of such, got shape {array.shape}; "
            f"for one feature pass {name}[:, None]"
        )
    if array.shape[-1] == 0:
        raise ValueError(f"{name} is empty: it has no columns")
    return array


def as_square(values: Any, name: str) -> Array:
    if holds_tables(values):
        values = aligned_matrix(values, column_labels(values), name)
    array = as_numbers(values, name)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.shape[-1] == 0:
        raise ValueError(f"{name} must be square, of shape (..., p, p); got {array.shape}")
    return array


def as_hermitian(values: Any, name: str) -> Array:
    array = as_square(values, name)
    require_finite(array, name, 2)
    matrix = array.astype(working_dtype(array), copy=False)
    if (matrix == matrix.conj().mT).all():
        return matrix
    gap = np.abs(matrix - matrix.conj().mT).max((-2, -1))
    allowed = asymmetry_allowed(resolution(array)) * np.abs(matrix).max((-2, -1))
    refuse_first(gap > allowed, f"{name} is not symmetric (Hermitian)")
    return matrix
