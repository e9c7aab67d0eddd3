"""Judge autocorrelation from the steps between rows, which trends and sorting hardly touch."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import WIDTH, at_least, at_most, load, splat, sqrt, store, total
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.prepare.sizes import WINSOR, typical_size

# Past chance, memory takes effect over this much more correlation. Rows with less are as well
# served either way, and a switch would be a cliff.
RAMP = 0.15  # test_no_cliffs
LEAST_MEMORY = 0.05  # Less changes no estimate, however many rows prove it.


@inline
def ramp(x: float, low: float, width: float) -> float:
    return min(max((x - low) / width, 0.0), 1.0)


@inline
def _steps(columns: Array, first: int, count: int, late: Array, early: Array, out: Array) -> float:
    """Write late·(next value) − early·value, and return the sum of their squares."""
    sums = splat(0.0)
    for k in range(0, count, WIDTH):
        step = load(late, k) * load(columns, first + k + 1, count - k)
        step = step - load(early, k) * load(columns, first + k, count - k)
        store(out, k, step)
        sums = sums + step * step
    return total(sums)


@inline
def _lag_products(values: Array, count: int) -> tuple[float, float]:
    one, two = splat(0.0), splat(0.0)
    for k in range(0, count, WIDTH):
        here = load(values, k)
        one, two = one + here * load(values, k + 1), two + here * load(values, k + 2)
    return total(one), total(two)


@kernel
def step_correlations(columns: Array, squares: Array, weights: Array, bounds: Array) -> Array:
    """Of each column: its steps' correlations at lags 1 and 2, and its own at lag 1.

    No step crosses a bound, and large ones are cut, so that a jump does not hide the memory.
    """
    items, p, n = columns.shape
    out, room = np.empty((items, 3, p)), n + 2 * WIDTH
    roots, mass, steps, sizes = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    late, early = np.empty(room), np.empty(room)
    for item in range(items):
        which = own(weights, item)
        count, whole = bounds[which, -1] - 1, splat(0.0)
        for k in range(room):
            steps[k] = sizes[k] = roots[k] = 0.0
        for k in range(0, count, WIDTH):
            store(early, k, 1.0 / sqrt(at_least(load(weights, which * n + k, count - k), 1e-300)))
            after = load(weights, which * n + k + 1, count - k)
            store(late, k, 1.0 / sqrt(at_least(after, 1e-300)))
            store(roots, k, sqrt(sqrt(after) / load(early, k)))
        for segment in range(1, bounds.shape[1] - 1):
            roots[max(bounds[which, segment] - 1, 0)] *= bounds[which, segment] == 0
        for k in range(0, count, WIDTH):
            root = load(roots, k)
            store(mass, k, root * root)
            store(late, k, load(late, k) * root)
            store(early, k, load(early, k) * root)
            whole = whole + root * root
        weight, (pairs, far_pairs) = total(whole), _lag_products(roots, count)
        for j in range(p):
            size = _steps(columns, (item * p + j) * n, count, late, early, steps)
            out[item, 2, j] = 1 - size / weight / (2 * squares[item, j] / (count + 1))
            factor = 1 / size if size > 0 else 0.0
            for k in range(0, count, WIDTH):
                store(sizes, k, load(sizes, k) + load(steps, k) * load(steps, k) * factor)
        for k in range(0, count, WIDTH):
            store(sizes, k, load(sizes, k) / at_least(load(mass, k), 1e-300))
        most = WINSOR * typical_size(sizes, mass, 0, count, WINSOR)
        for k in range(0, count, WIDTH):
            cut = sqrt(at_most(most / at_least(load(sizes, k), 1e-300), 1.0))
            store(late, k, load(late, k) * cut)
            store(early, k, load(early, k) * cut)
        for j in range(p):
            size = _steps(columns, (item * p + j) * n, count, late, early, steps) / weight
            one, two = _lag_products(steps, count)
            out[item, 0, j], out[item, 1, j] = one / pairs / size, two / far_pairs / size
    return out


@kernel
def judge_memory(ordered: Array, rows: Array, forced: float) -> Array:
    """From the sorted `step_correlations`, with NaN last, return the fields of `Dependence`.

    The lower median over the columns decides, so that one sorted column does not. `forced`, unless
    it is negative, stands for the verdict.
    """
    items, _, p = ordered.shape
    out, medians = np.zeros((5, items)), np.empty(3)
    for item in range(items):
        live, n = p, rows[own(rows, item)]
        for kind in range(3):
            live = p
            while live and not abs(ordered[item, kind, live - 1]) < np.inf:
                live -= 1
            medians[kind] = ordered[item, kind, (live - 1) // 2] if live else (-0.5, 0.0, 0.0)[kind]
        # The steps of white noise have correlations −½ and 0; those of AR(1) have (ρ − 1)/2 and
        # at most ⅛. Only a spectrum that falls faster still, into a stop band, gives more.
        one, two = medians[0], abs(medians[1])
        chance = max(LEAST_MEMORY, (2 + 3 / np.sqrt(max(live, 1))) / np.sqrt(n))
        serial = ramp(max(abs(1 + 2 * one), two), chance, RAMP) if forced < 0 else forced
        square = min(max(medians[2] ** 2, two), 1 - 1e-9)
        out[0, item], out[1, item] = serial, ramp(max(one, two - 0.125), chance / 2, RAMP)
        out[2, item] = medians[2]
        out[3, item] = 1 + serial * (min((1 + square) / (1 - square), max(n / 3, 1.0)) - 1)
    return out
