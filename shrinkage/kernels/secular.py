"""Leave a row out of an eigendecomposition by solving the secular equation.

Let a scatter matrix have eigenvalues σⱼ, and a row have squared projections Wⱼ on its
eigenvectors. Without that row the eigenvalues are the roots μ of Σⱼ Wⱼ/(σⱼ − μ) = 1, one below
each σⱼ, and the row's squared projection on such an eigenvector is 1/Σⱼ Wⱼ/(σⱼ − μ)².

Each lane follows one root. A step replaces the poles on either side by one pole that matches their
value and slope, and solves the resulting quadratic: the "middle way" of Li (1993).
"""

import numpy as np

from shrinkage.kernels.jit import Array, inline, kernel
from shrinkage.kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    count_from,
    load,
    splat,
    sqrt,
    store,
    where,
)

TOLERANCE = 1e-7  # on the last step, relative to the distance from the nearer pole
MOST_STEPS = 60
LEAST = 1e-40  # Smaller projections and gaps, beside the top eigenvalue, count as this and as ties.


@inline
def _evaluate(
    poles: Array, weights: Array, count: int, origin: Lanes, offset: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The secular function at origin + offset, and its slope from the poles above and below."""
    value, above, below = splat(-1.0), splat(0.0), splat(0.0)
    for j in range(0, count, 2):
        first, second = (poles[j] - origin) - offset, (poles[j + 1] - origin) - offset
        both = 1.0 / (first * second)  # One division serves two poles.
        over_first, over_second = second * both, first * both
        term, other = weights[j] * over_first, weights[j + 1] * over_second
        value = value + (term + other)
        term, other = term * over_first, other * over_second
        above = above + (where(first > 0.0, term, 0.0) + where(second > 0.0, other, 0.0))
        below = below + (where(first > 0.0, 0.0, term) + where(second > 0.0, 0.0, other))
    return value, above, below


@inline
def _residues(poles: Array, weights: Array, count: int, i: int, reach: float) -> Lanes:
    """The squared projections for roots i, i + 1, ...; the last root is within `reach`."""
    upper = load(poles, i, count - i)
    is_last = count_from(i) >= count - 1
    lower = where(is_last, upper - reach, load(poles, i + 1, count - i))
    gap = where(is_last, reach, upper - lower)
    wanted = (count_from(i) < count) & (gap > LEAST)
    up, down, least, most = 0.5 * gap, 0.5 * gap, splat(0.0), gap
    a, b = gap, gap
    for _ in range(MOST_STEPS):
        # Measuring from the nearer pole keeps a root apart from it, however close they are.
        origin, offset = where(up <= down, upper, lower), where(up <= down, 0.0 - up, down)
        value, above, below = _evaluate(poles, weights, count, origin, offset)
        least, most = where(value > 0.0, up, least), where(value > 0.0, most, up)
        a, b = up * up * above, down * down * below
        c = (value - up * above + down * below) * gap
        root = sqrt((c + a - b) * (c + a - b) + 4.0 * a * b)
        high = 2.0 * (a - b) + c < 0.0
        c = where(high, c, 0.0 - c)
        t = a + b - c
        near = (
            gap
            * where(t > 0.0, 2.0 * where(high, a, b), root - t)
            / where(t > 0.0, t + root, 2.0 * c)
        )
        new_up, new_down = where(high, near, gap - near), where(high, gap - near, near)
        slack = 1e-12 * gap
        sound = (near > 0.0) & (new_up >= least - slack) & (new_up <= most + slack)
        step = where(sound, absolute(near - where(high, up, down)), gap)
        up = where(sound, new_up, 0.5 * (least + most))
        down = where(sound, new_down, gap - up)
        if not any_lane(wanted & (step > TOLERANCE * near)):
            break
    return where(wanted, 1.0 / (a / (up * up) + b / (down * down)), 0.0)


@kernel
def held_out_residues(
    values: Array, rank: Array, projections: Array, start: int, stop: int, out: Array
) -> None:
    """Write ``out[item, row, i]``, a left-out row's squared projection on eigenvector i.

    `values` are descending eigenvalues and ``projections[item, row]`` is W. Only roots with
    `start` ≤ i < `stop`, and below the item's rank, are found.
    """
    items, rows, k = projections.shape
    poles, weights = np.empty(k + 1), np.empty(k + 1)
    for item in range(items):
        count, top = rank[item], values[item, 0]
        for j in range(count):
            poles[j] = values[item, j] * (1 / top)
        poles[count], weights[count] = 2.0, 0.0  # pads an odd count
        for row in range(rows):
            reach = 0.0
            for j in range(count):
                weights[j] = projections[item, row, j] * (1 / top) + LEAST
                reach += 2 * weights[j]
            for i in range(start, min(stop, count), WIDTH):
                residues = _residues(poles, weights, count, i, reach)
                store(out, (item * rows + row) * k + i, residues * top, stop - i)
