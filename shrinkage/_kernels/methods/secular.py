"""Leave a row out of an eigendecomposition by solving the secular equation.

Let a scatter matrix have eigenvalues σⱼ, and a row have squared projections Wⱼ on its
eigenvectors. Without that row the eigenvalues are the roots μ of Σⱼ Wⱼ/(σⱼ − μ) = 1, one below
each σⱼ, and the row's squared projection on such an eigenvector is 1/Σⱼ Wⱼ/(σⱼ − μ)².

Each lane follows one root. A step replaces the poles on either side by one pole that matches their
value and slope, and solves the resulting quadratic: the "middle way" of Li (1993).
"""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    count_from,
    load,
    scratch,
    splat,
    sqrt,
    store,
    total,
    where,
)

TOLERANCE = 2e-8  # on the last step, relative to the distance from the nearer pole
MOST_STEPS = 60
LEAST = 1e-40  # Smaller projections and gaps, beside the top eigenvalue, count as this and as ties.


@inline
def _sums(
    poles: Array, weights: Array, row: int, start: int, stop: int, origin: Lanes, offset: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Some poles' terms at origin + offset: their sum, its slope, and that from above and below."""
    value = slope = above = below = splat(0.0)
    for j in range(np.uint64(start), np.uint64(stop), np.uint64(2)):
        k = j + np.uint64(1)  # Unsigned indices spare numba's test for negative ones.
        first = (poles[j] - origin) - offset
        second = (poles[k] - origin) - offset
        both = 1.0 / (first * second)  # One division serves two poles.
        over_first = second * both
        over_second = first * both
        term = weights[row, j] * over_first
        other = weights[row, k] * over_second
        value = value + (term + other)
        term = term * over_first
        other = other * over_second
        slope = slope + (term + other)
        above = above + (where(first > 0.0, term, 0.0) + where(second > 0.0, other, 0.0))
        below = below + (where(first > 0.0, 0.0, term) + where(second > 0.0, 0.0, other))
    return value, slope, above, below


@inline
def _model_root(a: Lanes, b: Lanes, c: Lanes, gap: Lanes) -> tuple[Lanes, Lanes]:
    """Solve a/up − b/down + c/gap = 0, up + down = gap. Return whether up is less, and that one."""
    root = sqrt((c + a - b) * (c + a - b) + 4.0 * a * b)
    high = 2.0 * (a - b) + c < 0.0
    c = where(high, c, 0.0 - c)
    t = a + b - c
    above_line = where(t > 0.0, 2.0 * where(high, a, b), root - t)
    return high, gap * above_line / where(t > 0.0, t + root, 2.0 * c)


@kernel
def held_out_residues(
    values: Array, rank: Array, projections: Array, start: int, stop: int, out: Array
) -> None:
    """Write ``out[item, row, i]``, a left-out row's squared projection on eigenvector i.

    `values` are descending eigenvalues and ``projections[item, row]`` is W. Roots are found in
    blocks of WIDTH up to the item's rank; this call takes those from `start` to `stop`. A row of
    zeros costs nothing.
    """
    items, rows, k = projections.shape
    poles = np.empty(k + 1)
    weights = np.empty((rows, k + 1))
    reach = np.empty(rows)
    moving = np.empty(rows)
    state = scratch(4 * rows)
    for item in range(items):
        count = rank[item]
        top = values[item, 0]
        for j in range(count):
            poles[j] = values[item, j] * (1 / top)
        poles[count] = 2.0  # with no weight, to pad an odd count
        for row in range(rows):
            sums = splat(0.0)
            for j in range(0, count, WIDTH):
                part = load(projections, (item * rows + row) * k + j, count - j) * (1 / top) + LEAST
                store(weights, row * (k + 1) + j, part, count - j)
                sums = sums + part
            reach[row] = 2 * total(sums)
            weights[row, count] = 0.0  # The last root is within reach.

        for i in range((start + WIDTH - 1) // WIDTH * WIDTH, min(stop, count), WIDTH):
            upper = load(poles, i, count - i)
            is_last = count_from(i) >= count - 1
            below_upper = load(poles, i + 1, count - i)
            edge = min(i + WIDTH, count + count % 2)
            # The rows take turns, so that one's chain of divisions overlaps with the next one's.
            for step in range(MOST_STEPS):
                unfinished = 0.0
                for row in range(rows):
                    if not step:
                        moving[row] = reach[row] > 4 * (k + WIDTH) * LEAST
                        store(out, (item * rows + row) * out.shape[2] + i, splat(0.0), count - i)
                    if not moving[row]:
                        continue
                    lower = where(is_last, upper - reach[row], below_upper)
                    gap = where(is_last, reach[row], upper - lower)
                    own = 4 * WIDTH * row
                    up = 0.5 * gap
                    down = 0.5 * gap
                    least = splat(0.0)
                    most = gap
                    if step:
                        up = load(state, own)
                        down = load(state, own + WIDTH)
                        least = load(state, own + 2 * WIDTH)
                        most = load(state, own + 3 * WIDTH)
                    # Measuring from the nearer pole keeps a root apart from it, however close.
                    origin = where(up <= down, upper, lower)
                    offset = where(up <= down, 0.0 - up, down)
                    early = _sums(poles, weights, row, 0, i, origin, offset)
                    mixed = _sums(poles, weights, row, i, edge, origin, offset)
                    late = _sums(poles, weights, row, edge, count, origin, offset)
                    value = early[0] + mixed[0] + late[0] - 1.0
                    above = early[1] + mixed[2]
                    below = late[1] + mixed[3]
                    least = where(value > 0.0, up, least)
                    most = where(value > 0.0, most, up)

                    a = up * up * above
                    b = down * down * below
                    high, near = _model_root(a, b, (value - up * above + down * below) * gap, gap)
                    new_up = where(high, near, gap - near)
                    slack = 1e-12 * gap
                    sound = (near > 0.0) & (new_up >= least - slack) & (new_up <= most + slack)
                    change = where(
                        sound, absolute(near - where(high, up, down)) - TOLERANCE * near, 1.0
                    )
                    up = where(sound, new_up, 0.5 * (least + most))
                    down = where(sound, where(high, gap - near, near), gap - up)
                    for place, part in enumerate((up, down, least, most)):
                        store(state, own + place * WIDTH, part)
                    wanted = (count_from(i) < count) & (gap > LEAST)
                    moving[row] = any_lane(wanted & (change > 0.0))
                    unfinished += moving[row]
                    up = up * up
                    down = down * down
                    residue = where(wanted, top * (up * down / (a * down + b * up)), 0.0)
                    store(out, (item * rows + row) * out.shape[2] + i, residue, count - i)
                if not unfinished:
                    break
