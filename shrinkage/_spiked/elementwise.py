"""Check, broadcast and run the functions of an eigenvalue and an aspect ratio."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._support.inputs import as_real
from shrinkage._support.parallel import run_chunks

Values = Any  # a float for scalar arguments, otherwise an array
Kernel = Callable[[int, Array, Array, Array], object]

CHUNK = 1 << 18


def checked_gamma(gamma: ArrayLike) -> Array:
    ratios = as_real(gamma, "gamma")
    if ratios.size and (ratios.min() <= 0 or ratios.max() == np.inf or np.isnan(ratios.min())):
        bad = ratios[~((ratios > 0) & (ratios < np.inf))][0]
        raise ValueError(f"gamma must be positive and finite, got {bad}")
    return ratios


def checked_spikes(spikes: ArrayLike, name: str) -> Array:
    values = as_real(spikes, name)
    if (values < 1).any():
        raise ValueError(f"{name} must be at least 1, the noise level; got {np.nanmin(values)}")
    return values


def flat(values: Array, shape: tuple[int, ...]) -> Array:
    """Broadcast and flatten, copying only what a kernel would have to be compiled again for."""
    if values.shape == shape and values.flags.c_contiguous and values.flags.writeable:
        return values.reshape(-1)
    return np.broadcast_to(values, shape).flatten()


def unwrap(values: Array) -> Values:
    return values if values.ndim else float(values)


def apply(kernel: Kernel, code: int, lam: ArrayLike, gamma: ArrayLike) -> Values:
    """Run ``kernel(code, lam, gamma, out)`` like a ufunc; one `gamma` may serve all values."""
    if isinstance(gamma, (float, int)) and 0 < gamma < math.inf:  # Spare small calls the checks.
        values = np.array(float(lam)) if isinstance(lam, (float, int)) else as_real(lam, "lam")
        if values.size <= CHUNK:
            out = np.empty(values.shape)
            kernel(code, flat(values, values.shape), np.array([float(gamma)]), out.reshape(-1))
            return unwrap(out)
    values, ratios = as_real(lam, "lam"), checked_gamma(gamma)
    shape = np.broadcast(values, ratios).shape
    values, ratios = (
        flat(values, shape),
        ratios.flatten() if ratios.size == 1 else flat(ratios, shape),
    )
    out = np.empty(values.size)

    def run(chunk: slice) -> None:
        kernel(code, values[chunk], ratios[chunk] if ratios.size > 1 else ratios, out[chunk])

    run_chunks(run, out.size, CHUNK)
    return unwrap(out.reshape(shape))
