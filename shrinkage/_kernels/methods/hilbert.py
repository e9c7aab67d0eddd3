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
    """The Stieltjes transform of the semicircle on [−2, 2], which is (√(x² − 4) − x)/2."""
    outside = absolute(x) > 2.0
    root = sqrt(absolute((x - 2.0) * (x + 2.0)))
    return where(outside, -2.0 / (x + copysign(root, x)), -0.5 * x), where(outside, 0.0, 0.5 * root)


@inline
def _epanechnikov(x: Lanes) -> tuple[Lanes, Lanes]:
    """The same for the Epanechnikov kernel of unit variance (Ledoit and Wolf, 2020).

    With u = √5/x, its real part is also −(3u/√5)·Σ u²ᵏ/((2k + 1)(2k + 3)). Ten terms are exact to
    rounding for |x| > 10.
    """
    size = absolute(x)
    near = size <= 10.0
    real = splat(0.0)
    density = 0.75 / ROOT_FIVE * (1.0 - 0.2 * x * x)
    if any_lane(size > 10.0):  # The closed form cancels out here: sum its series.
        u = ROOT_FIVE / x
        for odd in range(19, 0, -2):
            real = real * (u * u) + 1.0 / (odd * (odd + 2))
        real = -3.0 / ROOT_FIVE * u * real
    if any_lane(near):
        ratio = at_least(absolute(ROOT_FIVE - x), 1e-99) / at_least(absolute(ROOT_FIVE + x), 1e-99)
        real = where(near, density * log(ratio) - 0.3 * x, real)
    return real, math.pi * at_least(density, 0.0)


@kernel
def hilbert_transform(
    shape: int, values: Array, counts: Array, bandwidths: Array, start: int, stop: int, out: Array
) -> None:
    """Smooth each of an item's first `counts` eigenvalues over its bandwidth times their size.

    ``out[0, item, i]`` and ``out[1, item, i]`` receive the real and imaginary part of the
    Stieltjes transform at eigenvalue i, for `start` ≤ i < `stop`. One more column is at zero. The
    Cauchy kernel smooths the inverses and weights each by its size, as QIS does. Memory beyond the
    arguments is constant.
    """
    for item, count in enumerate(counts):
        sharpness = 1 / bandwidths[item]
        factor = sharpness / count
        for i in range(start, min(stop, count + 1), WIDTH):
            targets = load(values[item], i, count - i)
            targets = sharpness / targets if shape == CAUCHY else targets * sharpness
            real = splat(0.0)
            imaginary = splat(0.0)
            for j in range(count):
                value = values[item, j]
                if shape == CAUCHY:
                    x = targets * value - sharpness
                    height = 1.0 / (1.0 + x * x)
                    real = real - x * height
                    imaginary = imaginary + height
                else:
                    inverse = 1 / value
                    x = targets * inverse - sharpness
                    transform, height = _semicircle(x) if shape == SEMICIRCLE else _epanechnikov(x)
                    real = real + inverse * transform
                    imaginary = imaginary + inverse * height
            store(out[0, item], i, real * factor, stop - i)
            store(out[1, item], i, imaginary * factor, stop - i)
