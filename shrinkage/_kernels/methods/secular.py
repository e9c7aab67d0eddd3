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
    get,
    load,
    put,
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
    """Solve a/up − b/down + c/gap = 0, up + down = gap. Return whether up is less, and that one.

    The quadratic's root is taken in whichever of its two forms does not cancel.
    """
    middle = c + a - b
    root = sqrt(middle * middle + 4.0 * a * b)
    high = 2.0 * (a - b) + c < 0.0
    c = where(high, c, 0.0 - c)
    t = a + b - c
    is_positive = t > 0.0
    numerator = where(is_positive, 2.0 * where(high, a, b), root - t)
    return high, gap * numerator / where(is_positive, t + root, 2.0 * c)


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
    padded = k + 1
    poles = np.empty(padded)
    weights = np.empty((rows, padded))
    reach = np.empty(rows)  # The last root is at most so far below its pole.
    moving = np.empty(rows)
    state = scratch(4 * rows)
    zeros = splat(0.0)
    for item in range(items):
        count = rank[item]
        top = values[item, 0]
        over_top = 1 / top
        for j in range(count):
            poles[j] = values[item, j] * over_top
        poles[count] = 2.0  # with no weight, to pad an odd count
        for row in range(rows):
            sums = zeros
            for j in range(0, count, WIDTH):
                part = load(projections, (item * rows + row) * k + j, count - j) * over_top + LEAST
                store(weights, row * padded + j, part, count - j)
                sums = sums + part
            reach[row] = 2 * total(sums)
            weights[row, count] = 0.0

        aligned = start + -start % WIDTH  # rounded up to whole lanes
        for i in range(aligned, min(stop, count), WIDTH):
            left = count - i
            places = count_from(i)
            is_last = places >= count - 1
            upper = load(poles, i, left)
            next_pole = load(poles, i + 1, left)
            edge = min(i + WIDTH, count + count % 2)
            # The rows take turns, so that one's chain of divisions overlaps with the next one's.
            for step in range(MOST_STEPS):
                unfinished = 0.0
                for row in range(rows):
                    place = (item * rows + row) * out.shape[2] + i
                    own = 4 * row
                    last_gap = reach[row]
                    if not step:
                        moving[row] = last_gap > 4 * (k + WIDTH) * LEAST
                        store(out, place, zeros, left)
                    if not moving[row]:
                        continue
                    lower = where(is_last, upper - last_gap, next_pole)
                    gap = where(is_last, last_gap, upper - lower)
                    # The root's distances from the two poles, and the bounds on the first.
                    up = down = 0.5 * gap
                    least = zeros
                    most = gap
                    if step:
                        up = get(state, own)
                        down = get(state, own + 1)
                        least = get(state, own + 2)
                        most = get(state, own + 3)
                    # Measuring from the nearer pole keeps a root apart from it, however close.
                    is_high = up <= down
                    origin = where(is_high, upper, lower)
                    offset = where(is_high, 0.0 - up, down)
                    early, early_slope, _, _ = _sums(poles, weights, row, 0, i, origin, offset)
                    mixed, _, above, below = _sums(poles, weights, row, i, edge, origin, offset)
                    late, late_slope, _, _ = _sums(poles, weights, row, edge, count, origin, offset)
                    value = early + mixed + late - 1.0
                    above = early_slope + above
                    below = late_slope + below
                    is_further = value > 0.0
                    least = where(is_further, up, least)
                    most = where(is_further, most, up)

                    # Take the model's root if it lies within the bounds, and otherwise bisect.
                    a = up * up * above
                    b = down * down * below
                    high, near = _model_root(a, b, (value - up * above + down * below) * gap, gap)
                    far = gap - near
                    new_up = where(high, near, far)
                    slack = 1e-12 * gap
                    is_inside = (near > 0.0) & (new_up >= least - slack) & (new_up <= most + slack)
                    excess = absolute(near - where(high, up, down)) - TOLERANCE * near
                    up = where(is_inside, new_up, 0.5 * (least + most))
                    down = where(is_inside, where(high, far, near), gap - up)
                    for slot, part in enumerate((up, down, least, most), own):
                        put(state, slot, part)
                    wanted = (places < count) & (gap > LEAST)
                    moving[row] = any_lane(wanted & (where(is_inside, excess, 1.0) > 0.0))
                    unfinished += moving[row]
                    # The residue is the reciprocal of the model's slope, a/up² + b/down².
                    up = up * up
                    down = down * down
                    residue = top * (up * down / (a * down + b * up))
                    store(out, place, where(wanted, residue, 0.0), left)
                if not unfinished:
                    break
