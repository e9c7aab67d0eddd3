"""Multiply single vectors by D(V′·diag(values − floor)·V + floor·I)D, reading V only once."""

import numpy as np

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import WIDTH, get, load, put, scratch, splat, total


@kernel
def times_vectors(vectors: Array, values: Array, floor: Array, scales: Array, b: Array) -> Array:
    """One vector of `b` for each item, or one for all. Complex arrays come as pairs of reals."""
    items, k, size = vectors.shape
    p, steps = scales.shape[1], (size + WIDTH - 1) // WIDTH
    out = np.empty((items, size))
    # A complex product takes two real ones: with the vector, and with the vector over i.
    plain, turned, real, imaginary = scratch(steps), scratch(steps), scratch(steps), scratch(steps)
    plain[:], turned[:] = 0.0, 0.0
    for item in range(items):
        row = b[item if len(b) > 1 else 0]
        for j in range(p):
            if size == p:
                plain[j] = row[j] * scales[item, j]
            else:
                x, y = row[2 * j] * scales[item, j], row[2 * j + 1] * scales[item, j]
                plain[2 * j], plain[2 * j + 1], turned[2 * j], turned[2 * j + 1] = x, y, y, -x
        for step in range(steps):
            put(real, step, get(plain, step) * floor[item])
            put(imaginary, step, splat(0.0))
        for r in range(k):
            excess, start = values[item, r] - floor[item], (item * k + r) * size
            if excess == 0:
                continue
            along, across = splat(0.0), splat(0.0)
            for step in range(steps):
                part = load(vectors, start + step * WIDTH, size - step * WIDTH)
                along, across = along + part * get(plain, step), across + part * get(turned, step)
            x, y = excess * total(along), excess * total(across)
            for step in range(steps):
                part = load(vectors, start + step * WIDTH, size - step * WIDTH)
                put(real, step, get(real, step) + part * x)
                put(imaginary, step, get(imaginary, step) + part * y)
        for j in range(p):
            if size == p:
                out[item, j] = real[j] * scales[item, j]
            else:
                out[item, 2 * j] = (real[2 * j] - imaginary[2 * j + 1]) * scales[item, j]
                out[item, 2 * j + 1] = (real[2 * j + 1] + imaginary[2 * j]) * scales[item, j]
    return out
