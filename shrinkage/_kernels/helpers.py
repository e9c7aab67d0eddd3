"""Small steps that several kernels share."""

from typing import Any

from shrinkage._kernels.jit import Array, inline


@inline
def power(z: complex) -> float:
    """The squared modulus."""
    return z.real * z.real + z.imag * z.imag


@inline
def of_item(shared: Array, item: int) -> Any:
    """An item's entry in an array that has one an item, or one for all."""
    return shared[min(item, len(shared) - 1)]
