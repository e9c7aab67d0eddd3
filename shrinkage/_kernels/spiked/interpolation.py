"""Cubic interpolation in a table of log(η*/ℓ).

The axes are chosen to make every table smooth. Rows go by log γ, and columns by log(m/m₀ − 1),
where m = ℓ − 1 and m₀ is the point at which the shrinker leaves 1. N3 and N6 never leave 1 once
γ ≥ 1, so their rows go by log(γ/(1 − γ)).
"""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    at_least,
    at_most,
    count_from,
    exp,
    floor,
    gather,
    load,
    log,
    splat,
    sqrt,
    store,
    where,
)
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import invert_spike, load_gamma
from shrinkage._kernels.spiked.roots import polished

STEP = 0.2
FIRST_ROW = -11.8
ROWS = 108
FIRST_COLUMN = -19.0
COLUMNS = 246
OUTSIDE = -1.0
# For larger γ, N5 bends too sharply for the grid: its table is only a first guess.
SHARP_N5 = 6.0  # test_all_routes_agree_inside_and_outside_the_tables


@inline
def needs_tall_data(code: int) -> bool:
    return code in (codes.N3, codes.N6)


@inline
def departure(code: int, gamma: Lanes) -> Lanes:
    """Return m₀."""
    if needs_tall_data(code):
        return where(gamma < 1.0, (gamma + sqrt(gamma * (2.0 - gamma))) / (1.0 - gamma), np.inf)
    if code in (codes.N1, codes.N2, codes.N7):
        return 0.5 * (gamma + sqrt(gamma) * sqrt(gamma + 8.0))
    return sqrt(gamma * (2.0 if code == codes.N4 else 1.0))


@inline
def _locate(value: Lanes, first: float, size: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return where four nodes around log(value) start, the offset, and whether all four exist."""
    position = (log(where(value > 1e-99, at_most(value, 1e99), 1e-99)) - first) * (1 / STEP)
    start = at_most(at_least(floor(position), 1.0), size - 3.0) - 1.0
    inside = (position >= 1.0) & (position <= size - 2.0)
    return start, where(inside, position - start, 1.0), inside


@inline
def _weight(node: int, t: Lanes) -> Lanes:
    """Lagrange weight of one of four nodes at 0, 1, 2 and 3."""
    product = splat(1.0)
    divisor = 1.0
    for other in range(4):
        if other != node:
            product = product * (t - other)
            divisor *= node - other
    return product * (1 / divisor)


@inline
def _cubic(table: Array, start: Lanes, stride: int, offset: Lanes) -> Lanes:
    value = splat(0.0)
    for node in range(4):
        value = value + _weight(node, offset) * gather(table, start + node * stride)
    return value


@inline
def _row_terms(code: int, gamma: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    odds = gamma / (1.0 - gamma) if needs_tall_data(code) else gamma
    row, offset, inside = _locate(odds, FIRST_ROW, ROWS)
    return sqrt(gamma), departure(code, gamma), row * COLUMNS, offset, inside


@kernel
def interpolate(code: int, lam: Array, gamma: Array, out: Array, table: Array, exact: bool) -> bool:
    """Write η* into `out`, polished if `exact`. Return whether any value is marked OUTSIDE."""
    root, onset, row, row_offset, row_inside = _row_terms(code, splat(gamma[0]))
    one_row = gamma.size == 1 and lam.size > COLUMNS
    line = np.empty(COLUMNS + WIDTH)
    for j in range(0, COLUMNS if one_row else 0, WIDTH):
        start = row + at_most(count_from(j), COLUMNS - 1)
        store(line, j, _cubic(table, start, COLUMNS, row_offset))

    missed = False
    for i in range(0, lam.size, WIDTH):
        count = lam.size - i
        values = load(lam, i, count)
        ratios = load_gamma(gamma, i, count)
        if gamma.size > 1:
            root, onset, row, row_offset, row_inside = _row_terms(code, ratios)
        bulk, m, c2, q = invert_spike(values, ratios, root)
        column, offset, inside = _locate(m / onset - 1.0, FIRST_COLUMN, COLUMNS)
        if one_row:
            guess = _cubic(line, column, 1, offset)
        else:
            guess = splat(0.0)
            for node in range(4):
                across = _cubic(table, row + column + node, COLUMNS, row_offset)
                guess = guess + _weight(node, offset) * across
        if exact:
            eta = polished(code, guess, m, c2, q)
        else:
            eta = at_least((1.0 + m) * exp(at_most(guess, 0.0)), 1.0)
            inside = inside & (ratios < (SHARP_N5 if code == codes.N5 else np.inf))
        eta = where(bulk | (m < onset), 1.0, where(inside & row_inside, eta, OUTSIDE))
        missed |= any_lane((eta < 0.0) & (count_from(0) < count))
        store(out, i, eta, count)
    return missed
