"""Minimise many functions of one variable at once, from their values alone."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.spiked.golden import GOLDEN

Objective = Callable[[Array, Array], Array]  # (points (..., k), which k problems) -> values

PRECISION = 1e-7
REACH = 14.0  # how far outside the first range a minimum may lie: a factor of a million in η
STRIDE = 0.5  # Far outside that range a loss may be all rounding, so the search goes in steps.
SPACINGS = 0.7 / 3.0 ** np.arange(12, -1, -1)[:, None]


class NoMinimumError(ValueError):
    """Its arguments are the problem whose values were still falling, and every problem's point."""


def _bracket(objective: Objective, top: Array) -> tuple[Array, Array]:
    """Walk downhill to within a `STRIDE` of each minimum. Returns that point, and its value."""
    problems = np.arange(top.size)
    grid = np.linspace(0, top, 3)  # Many losses have a kink at exactly 0 or `top`.
    values = objective(grid, problems)
    best = np.choose(values.argmin(0), grid)
    least = values.min(0)
    for stride in -STRIDE, STRIDE:
        moving = problems
        while moving.size:
            value = objective(best[moving] + stride, moving)
            falls = value < least[moving]
            moving = moving[falls]
            best[moving] += stride
            least[moving] = value[falls]
            is_too_far = np.maximum(-best, best - top) > REACH
            if is_too_far.any():
                raise NoMinimumError(is_too_far.argmax(), best)
    return best, least


def _golden_section(objective: Objective, best: Array, least: Array) -> tuple[Array, Array]:
    low = best - STRIDE
    high = best + STRIDE
    problems = np.arange(least.size)
    while (high - low).max() > PRECISION:
        probe = best + GOLDEN * (np.where(best - low > high - best, low, high) - best)
        value = objective(probe, problems)
        better = value < least
        least = np.minimum(value, least)
        worse = np.where(better, best, probe)
        best = np.where(better, probe, best)
        is_below = worse < best
        low = np.where(is_below, worse, low)
        high = np.where(is_below, high, worse)
    return best, least


def _vertex(objective: Objective, centre: Array, noise: Array, which: Array) -> tuple[Array, Array]:
    """Locate flat minima by parabolas, wide enough to rise clear of the rounding `noise`.

    Richardson's extrapolation removes the bias of a wide one, and the spacing with the least
    estimated error wins. Returns the step to the minimum, and that error.
    """
    left, right = objective(centre + np.stack([-SPACINGS, SPACINGS]), which)
    middle = objective(centre, which)
    with np.errstate(all="ignore"):
        rise = left + right - 2 * middle
        steps = np.where(rise > 10 * noise, SPACINGS * (left - right) / (2 * rise), np.nan)
        steps = steps[:-1] - np.diff(steps, axis=0) / 8
        errors = np.abs(np.diff(steps, axis=0)) / 20 + (SPACINGS * noise / rise)[:-2]
    chosen = np.nan_to_num(errors, nan=np.inf).argmin(0), np.arange(which.size)
    return np.nan_to_num(steps[chosen]), np.nan_to_num(errors[chosen], nan=SPACINGS.max())


def minimise(objective: Objective, top: Array) -> tuple[Array, Array]:
    """Return where each problem is least, looking first in [0, top], and how uncertain that is."""
    best, least = _golden_section(objective, *_bracket(objective, top))
    # The first two offsets should raise the value. The others can change only its rounding.
    offsets = np.array([-5 * PRECISION, 5 * PRECISION, -1e-11, 1e-11, -3e-12, 3e-12])
    with np.errstate(invalid="ignore"):
        rises = objective(best + offsets[:, None], np.arange(top.size)) - least
    noise = np.maximum(np.abs(rises[2:]).max(0), 2.0**-52 * np.abs(least))
    flat = np.flatnonzero(rises[:2].min(0) <= 2 * noise)
    error = np.zeros_like(best)
    for _ in range(2):  # A parabola that is centred far from the minimum misses it a little.
        if flat.size:
            step, error[flat] = _vertex(objective, best[flat], noise[flat], flat)
            best[flat] += step
            flat = flat[step**2 > PRECISION]
    return best, error
