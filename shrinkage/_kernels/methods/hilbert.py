"""The kernel step of Ledoit and Wolf: a smoothed density and its Hilbert transform."""

import math

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    at_least,
    copysign,
    load,
    log,
    splat,
    sqrt,
    store,
    where,
)

SEMICIRCLE, EPANECHNIKOV, CAUCHY = range(3)
ROOT_FIVE = math.sqrt(5)


@inline
def _semicircle(x: Lanes) -> tuple[Lanes, Lanes]:
    outside = absolute(x) > 2.0
    root = sqrt(absolute((x - 2.0) * (x + 2.0)))
    return where(outside, -2.0 / (x + copysign(root, x)), -0.5 * x), where(outside, 0.0, 0.5 * root)


@inline
def _epanechnikov(x: Lanes) -> tuple[Lanes, Lanes]:
    near, real, arch = absolute(x) <= 10.0, splat(0.0), 0.75 / ROOT_FIVE * (1.0 - 0.2 * x * x)
    if any_lane(absolute(x) > 10.0):  # The closed form cancels out here: sum its series.
        u = ROOT_FIVE / x
        for k in range(9, -1, -1):
            real = real * (u * u) + 1.0 / ((2 * k + 1) * (2 * k + 3))
        real = -3.0 / ROOT_FIVE * u * real
    if any_lane(near):
        ratio = at_least(absolute(ROOT_FIVE - x), 1e-99) / at_least(absolute(ROOT_FIVE + x), 1e-99)
        real = where(near, arch * log(ratio) - 0.3 * x, real)
    return real, math.pi * at_least(arch, 0.0)


@kernel
def hilbert_transform(
    shape: int, points: Array, counts: Array, widths: Array, start: int, stop: int, out: Array
) -> None:
    """Smooth the first ``counts[item]`` points, each over ``widths[item]`` times its own size.

    ``out[item, 0, i]`` and ``out[item, 1, i]`` receive the real and imaginary part of the
    Stieltjes transform at point i, for `start` ≤ i < `stop`. The Cauchy kernel weights each point
    by its size, as QIS does. Memory beyond the arguments is constant.
    """
    items, k = points.shape
    for item in range(items):
        count, width = counts[item], widths[item]
        for i in range(start, min(stop, count + 1), WIDTH):
            targets = load(points, item * k + i, stop - i)
            real, imaginary = splat(0.0), splat(0.0)
            for j in range(count):
                source = points[item, j]
                density = 1 / (width * source)
                x = (targets - source) * density
                if shape == CAUCHY:
                    height = 1.0 / (1.0 + x * x)
                    real, imaginary = real - x * height, imaginary + height
                else:
                    transform, height = _semicircle(x) if shape == SEMICIRCLE else _epanechnikov(x)
                    real, imaginary = real + density * transform, imaginary + density * height
            factor = 1 / (count * (width if shape == CAUCHY else 1.0))
            store(out, 2 * item * k + i, real * factor, stop - i)
            store(out, (2 * item + 1) * k + i, imaginary * factor, stop - i)
