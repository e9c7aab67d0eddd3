"""Judge autocorrelation from the steps between rows, which trends and sorting hardly touch."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    any_lane,
    at_least,
    at_most,
    load,
    splat,
    sqrt,
    store,
    total,
)
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.prepare.sizes import WINSOR, typical_size

# Past chance, memory takes effect over this much more correlation. Rows with less are as well
# served either way, and a switch would be a cliff.
RAMP = 0.15  # test_no_cliffs
LEAST_MEMORY = 0.05  # Less changes no estimate; test_slight_memory_costs_no_rotation


@inline
def ramp(x: float, low: float, width: float) -> float:
    return min(max((x - low) / width, 0.0), 1.0)


@inline
def _steps(columns: Array, first: int, count: int, factors: Array, out: Array) -> float:
    """Write one column's weighted steps, and return the sum of their squares."""
    sums, room = splat(0.0), factors.shape[1]
    for k in range(0, count, WIDTH):
        step = load(factors, k) * load(columns, first + k + 1, count - k)
        step = step - load(factors, room + k) * load(columns, first + k, count - k)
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


@inline
def _step_factors(weights: Array, bounds: Array, which: int, roots: Array, factors: Array) -> None:
    """Write each step's root weight, and the `factors` on its later and its earlier value."""
    n, count, room = weights.shape[1], bounds[which, -1] - 1, factors.shape[1]
    for k in range(room):
        roots[k] = 0.0
    for k in range(0, count, WIDTH):
        before = sqrt(at_least(load(weights, which * n + k, count - k), 1e-300))
        after = sqrt(load(weights, which * n + k + 1, count - k))
        root = at_most(after, before)  # A light row's size must not come back through its steps.
        store(roots, k, root)
        store(factors, k, root / at_least(after, 1e-300))
        store(factors, room + k, root / before)
    for segment in range(1, bounds.shape[1] - 1):
        k = bounds[which, segment] - 1
        if k >= 0:
            roots[k] = factors[0, k] = factors[1, k] = 0.0


@kernel
def step_correlations(columns: Array, squares: Array, weights: Array, bounds: Array) -> Array:
    """Of each column: its steps' correlations at lags 1 and 2, and its own at lag 1.

    No step crosses a bound, and large ones are cut, so that a jump does not hide the memory.
    """
    items, p, n = columns.shape
    out, room = np.empty((items, 3, p)), n + 2 * WIDTH
    roots, mass, steps, sizes = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    plain, cut = np.empty((2, room)), np.empty((2, room))
    weight = pairs = far_pairs = 0.0
    for item in range(items):
        which = own(weights, item)
        count = bounds[which, -1] - 1
        if which == item:
            _step_factors(weights, bounds, which, roots, plain)
            weight, (pairs, far_pairs) = 0.0, _lag_products(roots, count)
            for k in range(room):
                steps[k], mass[k] = 0.0, roots[k] * roots[k]
                weight += mass[k]
        for again in range(2):
            for j in range(p):
                size = _steps(columns, (item * p + j) * n, count, cut if again else plain, steps)
                factor = 1 / size if size > 0 else 0.0
                one, two = _lag_products(steps, count)
                out[item, 0, j] = one / pairs * (weight / size)
                out[item, 1, j] = two / far_pairs * (weight / size)
                if not again:
                    out[item, 2, j] = 1 - size / weight / (2 * squares[item, j] / (count + 1))
                    for k in range(0, count, WIDTH):
                        share = load(steps, k) * load(steps, k) * factor
                        store(sizes, k, load(sizes, k) + share if j else share)
            if again:
                break
            largest = splat(0.0)
            for k in range(0, count, WIDTH):
                store(sizes, k, load(sizes, k) / at_least(load(mass, k), 1e-300))
                largest = at_least(largest, load(sizes, k))
            most = WINSOR * typical_size(sizes, mass, 0, count, WINSOR)
            if not any_lane(largest > most):
                break
            for k in range(0, count, WIDTH):
                kept = sqrt(at_most(most / at_least(load(sizes, k), 1e-300), 1.0))
                store(cut, k, load(plain, k) * kept)
                store(cut, room + k, load(plain, room + k) * kept)
    return out


@kernel
def judge_memory(ordered: Array, rows: Array, forced: float) -> Array:
    """From the sorted `step_correlations`, with NaN last, return the fields of `Dependence`.

    The lower median over the columns decides, so that one sorted column does not. `forced`, unless
    it is negative, stands for the verdict.
    """
    items, _, p = ordered.shape
    out, medians = np.empty((5, items)), np.empty(3)
    for item in range(items):
        live, n = p, rows[own(rows, item)]
        for kind in range(3):
            live = p
            while live and not abs(ordered[item, kind, live - 1]) < np.inf:
                live -= 1
            medians[kind] = ordered[item, kind, (live - 1) // 2] if live else (-0.5, 0.0, 0.0)[kind]
        # The steps of white noise have correlations −½ and 0; those of AR(1) have (ρ − 1)/2 and
        # at most ⅛. Only a spectrum that falls faster still, into a stop band, gives more.
        # Rows that are unlike their neighbours lack the low frequencies, which no sorting does.
        one, two, unlike = medians[0], abs(medians[1]), -medians[2]
        chance = max(LEAST_MEMORY, (2 + 3 / np.sqrt(max(live, 1))) / np.sqrt(n))
        serial = ramp(max(abs(1 + 2 * one), two, unlike), chance, RAMP) if forced < 0 else forced
        square = min(max(medians[2] ** 2, two), 1 - 1e-9)
        out[0, item], out[1, item] = serial, ramp(max(one, two - 0.125, unlike), chance / 2, RAMP)
        out[2, item], out[4, item] = medians[2], 0.0
        out[3, item] = 1 + serial * (min((1 + square) / (1 - square), max(n / 3, 1.0)) - 1)
    return out
