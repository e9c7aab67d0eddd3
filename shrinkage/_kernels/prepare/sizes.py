"""How large each row is beside a typical one, and how much of it may count as evidence."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import WIDTH, any_lane, at_least, at_most, load, splat, store, total
from shrinkage._kernels.linalg.columns import own

# Sizes are cut at this multiple of the typical one, so up to one row in nine may be gross.
WINSOR = 9.0  # test_many_gross_rows_inflate_no_other_direction
HANDFUL = 6  # Among fewer rows, one dwarfs the others by chance; test_a_handful_has_no_gross_row
# A row counts whole while it holds less than this share of all the rows together, or is less
# than HEAVY typical rows. Student t rows then keep their tails.
MOST_INFLUENCE, HEAVY = 0.15, 20.0  # test_heavy_tails_count_whole


@inline
def typical_size(sizes: Array, weights: Array, start: int, count: int, cut: float) -> float:
    """The weighted mean of `sizes`, each cut at `cut` times that mean; weights from `start`."""
    typical = np.inf
    for _ in range(60):
        sums, mass, largest = splat(0.0), splat(0.0), splat(0.0)
        for k in range(0, count, WIDTH):
            weight = load(weights, start + k, count - k)
            sums = sums + weight * at_most(load(sizes, k, count - k), cut * typical)
            mass, largest = mass + weight, at_least(largest, load(sizes, k, count - k))
        before, typical = typical, total(sums) / total(mass)
        if not (typical < 0.9999 * before and any_lane(largest > cut * typical)):
            break
    return max(typical, 1e-300)


@inline
def most_ratio(weight: float, count: int) -> float:
    """How many typical rows a row may be, and still count whole."""
    return max(MOST_INFLUENCE * count / weight, HEAVY)


@inline
def counted_share(ratio: float, most: float) -> float:
    """Past the limit the part that counts falls again, so that a gross row inflates nothing."""
    return 1.0 if ratio <= most else max((most / ratio) ** 2, 1e-100)


@inline
def over_typical(sizes: Array, weights: Array, which: int, cut: float, rows: float) -> None:
    """Replace the sizes of weighted rows by what they are unweighted, over a typical one.

    At most half of the effective `rows` are `cut`, and among a handful none.
    """
    n, cut = weights.shape[1], min(cut, rows / 2) if rows >= HANDFUL else np.inf
    for k in range(0, n, WIDTH):
        weight = at_least(load(weights, which * n + k, n - k), 1e-300)
        store(sizes, k, load(sizes, k, n - k) / weight, n - k)
    factor = 1 / typical_size(sizes, weights, which * n, n, cut)
    for k in range(0, n, WIDTH):
        store(sizes, k, load(sizes, k, n - k) * factor, n - k)


@kernel
def size_ratios(sizes: Array, weights: Array, effective: Array) -> Array:
    ratios = sizes.copy()
    for item in range(len(sizes)):
        which = own(weights, item)
        over_typical(ratios[item], weights, which, WINSOR, effective[which])
    return ratios


@kernel
def standardised_sizes(
    columns: Array, squares: Array, ties: Array, weights: Array, effective: Array, taken: Array
) -> tuple[Array, Array, Array]:
    """With the columns at unit length, return Σ|cell|⁴ by column, Σ|row|⁴, and each row's ratio.

    That is its size over a typical row's, in units of the other rows' spread. It passes over
    columns that are mostly one value, where a rare event is no outlier. Centring has `taken` that
    much of a row for each unit of its weight.
    """
    items, p, n = columns.shape
    of_columns, of_rows, ratios = np.empty((items, p)), np.empty(items), np.empty((items, n))
    plain, held, free = np.empty(n + WIDTH), np.empty(n + WIDTH), np.empty(n + WIDTH)
    for item in range(items):
        which = own(weights, item)
        for k in range(0, n, WIDTH):
            store(free, k, 1.0 - load(weights, which * n + k, n - k) * taken[which])
            store(plain, k, splat(0.0))
            store(held, k, splat(0.0))
        for j in range(p):
            factor = 1 / squares[item, j] if squares[item, j] > 0 else 0.0
            fourth, varied = splat(0.0), 1.0 if ties[item, j] < 0.5 else 0.0
            for k in range(0, n, WIDTH):
                value = load(columns, (item * p + j) * n + k, n - k)
                share = value * value * factor
                fourth = fourth + share * share
                store(plain, k, load(plain, k) + share)
                others = at_least(load(free, k) - share, 1e-16)
                store(held, k, load(held, k) + varied * share / others)
            of_columns[item, j] = total(fourth)
        fourth = splat(0.0)
        for k in range(0, n, WIDTH):
            fourth = fourth + load(plain, k) * load(plain, k)
        of_rows[item] = total(fourth)
        over_typical(held, weights, which, WINSOR, effective[which])
        for k in range(0, n, WIDTH):
            store(ratios, item * n + k, load(held, k), n - k)
    return of_columns, of_rows, ratios


@kernel
def bounded_shares(ratios: Array, weights: Array, counts: Array) -> Array:
    """The share of each row that counts."""
    shares = np.empty(ratios.shape)
    for item in range(len(ratios)):
        which = own(weights, item)
        for k in range(ratios.shape[1]):
            most = most_ratio(weights[which, k], counts[which])
            shares[item, k] = counted_share(ratios[item, k], most)
    return shares
