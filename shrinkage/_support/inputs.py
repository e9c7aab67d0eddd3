"""Check arrays and arguments, and say what is wrong with them."""

from collections.abc import Collection
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array

MISSING = "a missing value (NaN)"
EPS = 2.0**-52  # of double precision, in which everything is computed
# Relative to the largest entry or eigenvalue. Single precision is allowed its own rounding.
LEEWAY = 1e-8  # test_only_rounding_may_spoil_the_symmetry


class ShrinkageWarning(UserWarning):
    """The input is probably a mistake, or the chosen method is unreliable on it."""


class ItemError(ValueError):
    """A fault in one item. Whoever cut the batch into chunks says where in it the item lies."""

    def __init__(self, fault: str, item: int = 0, batch: tuple[int, ...] = ()) -> None:
        super().__init__(fault, item, batch)
        self.fault = fault
        self.item = item
        self.batch = batch

    def __str__(self) -> str:
        if not self.batch:
            return self.fault
        place = tuple(map(int, np.unravel_index(self.item, self.batch)))
        return f"item {self.item if len(place) == 1 else place} of the batch: {self.fault}"


def refuse_first(faulty: Array | np.bool_, message: str) -> None:
    """Raise for the first item of a whole batch that is `faulty`."""
    if faulty.any():
        raise ItemError(message, int(faulty.argmax()), faulty.shape)


def read_only(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def working_dtype(array: Array) -> type[Any]:
    return complex if array.dtype.kind == "c" else float


def resolution(array: Array) -> float:
    """The relative rounding error that the values of `array` carry."""
    return max(float(np.finfo(array.dtype).eps), EPS) if array.dtype.kind in "fc" else EPS


def leeway(rounding: float) -> float:
    """How far from symmetric, or from semidefinite, a given matrix may be."""
    return max(LEEWAY, 30 * rounding)


def _refused(array: Array, gaps: bool) -> Array:
    return np.isinf(array) if gaps else ~np.isfinite(array)


def describe_nonfinite(item: Array, name: str, gaps: bool = False) -> str | None:
    """Say where a vector or matrix is not finite, if anywhere. With `gaps`, NaN is passed over."""
    bad = _refused(item, gaps)
    if not bad.any():
        return None
    place = np.unravel_index(bad.argmax(), item.shape)
    where = ("row {}, column {}" if item.ndim == 2 else "position {}").format(*place)
    if np.isnan(item[place]):
        return f"{name} has {MISSING} at {where}"
    return f"{name} has an infinite value (inf) at {where}; all values must be finite"


def require_finite(array: Array, name: str, item_axes: int, gaps: bool = False) -> None:
    """Refuse inf, and NaN unless `gaps`, in an array whose last `item_axes` axes make one item."""
    bad = _refused(array, gaps)
    if bad.any():
        faulty = bad.reshape(*array.shape[:-item_axes], -1).any(-1)
        refuse_first(faulty, str(describe_nonfinite(array[faulty][0], name, gaps)))


def positive_number(value: Any, name: str) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, (float, int, np.integer, np.floating)):
        raise TypeError(f"{name} must be one number, got {value!r}")
    if not 0 < value < np.inf:
        raise ValueError(f"{name} must be positive and finite, got {value}")
    return float(value)


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return value.lower()


def true_or_false(value: Any, name: str) -> bool:
    if np.ndim(value) or value not in (True, False):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)
