"""A target as a plain matrix, for adapters that must cut it up or have no table to align it by."""

from typing import Any

from shrinkage._kernels.jit import Array
from shrinkage._support.options import BATCH, LearntTarget
from shrinkage._tables.arrays import read_square


def is_batch(target: Any) -> bool:
    return isinstance(target, str) and target.lower() == BATCH


def is_matrix(target: Any) -> bool:
    return target is not None and not isinstance(target, str | LearntTarget)


def as_matrix(target: Any, labels: Any, p: int) -> Array:
    """From an array, a table or a `Covariance`, in the order of any `labels`."""
    matrix = read_square(getattr(target, "matrix", target), "target", labels).values
    if matrix.shape != (p, p):
        raise ValueError(f"target must have the shape {(p, p)}; got {matrix.shape}")
    return matrix
