"""Check, broadcast and run the functions of an eigenvalue and an aspect ratio."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._support.parallel import run_chunks
from shrinkage._tables.arrays import as_real

Values = Any  # a float for scalar arguments, otherwise an array

CHUNK = 1 << 18


def checked_gamma(gamma: ArrayLike) -> Array:
    ratios = as_real(gamma, "gamma")
    is_valid = (ratios > 0) & (ratios < np.inf)
    if not is_valid.all():
        raise ValueError(f"gamma must be positive and finite, got {ratios[~is_valid][0]}")
    return ratios


def checked_spikes(spikes: ArrayLike, name: str) -> Array:
    values = as_real(spikes, name)
    if (values < 1).any():
        raise ValueError(f"{name} must be at least 1, the noise level; got {np.nanmin(values)}")
    return values


def _flat(values: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast and flatten, copying only what a kernel would have to be compiled again for."""
    if values.shape == shape and values.flags.carray:
        return values.ravel()
    return np.broadcast_to(values, shape).flatten()


def unwrap(values: Array) -> Values:
    return values if values.ndim else values.item()


def apply(kernel: Callable[..., object], code: int, *arrays: Array, gamma: ArrayLike) -> Array:
    """Run ``kernel(code, *arrays, gamma, out)`` like a ufunc; one `gamma` may serve all values."""
    if len(arrays) == 1 and isinstance(gamma, (float, int)) and 0 < gamma < math.inf:
        (values,) = arrays
        if values.size <= CHUNK:  # Spare small calls the checks and the threads.
            out = np.empty(values.shape)
            kernel(code, _flat(values, out.shape), np.array([float(gamma)]), out.ravel())
            return out
    ratios = checked_gamma(gamma)
    shape = np.broadcast(*arrays, ratios).shape
    ratios = ratios.flatten() if ratios.size == 1 else _flat(ratios, shape)
    flat = [_flat(values, shape) for values in arrays]
    out = np.empty(math.prod(shape))

    def run(chunk: slice) -> None:
        own_ratios = ratios[chunk] if ratios.size > 1 else ratios
        kernel(code, *(values[chunk] for values in flat), own_ratios, out[chunk])

    if 0 < out.size <= CHUNK:
        run(slice(None))
    else:
        run_chunks(run, out.size, CHUNK)
    return out.reshape(shape)


def checked_lam(lam: ArrayLike) -> Array:
    return np.array(lam) if isinstance(lam, float) else as_real(lam, "lam")
