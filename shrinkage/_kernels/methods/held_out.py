"""The steps of leave-one-out shrinkage on either side of the secular equation."""

import math

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import WIDTH, load, splat, store, total
from shrinkage._kernels.methods.isotonic import pool

ROWS_IN_CACHE = 64
MOST_LIFT = 10.0  # A value further than this below the mean is not there by chance.
TAIL_FREEDOM = 60  # degrees of freedom behind the smallest value
SMALLEST = 1e-14  # beside the largest value; any less and the matrix is not safely definite


@kernel
def leverages(
    projections: Array, values: Array, rank: Array, gains: Array, kinds: Array, out: Array
) -> None:
    """Write minus each row's leverage under a ridge of the median eigenvalue."""
    items, n, k = projections.shape
    factors = np.empty(k)
    for item in range(items):
        count = rank[item]
        ridge = (values[item, count // 2] + values[item, (count - 1) // 2]) / 2
        for j in range(count):
            factors[j] = 1 / (values[item, j] + ridge)
        for row in range(n):
            sums = splat(0.0)
            for j in range(0, count, WIDTH):
                part = load(projections, (item * n + row) * k + j, count - j)
                sums = sums - part * part * load(factors, j, count - j)
            out[item, row] = total(sums) * gains[int(kinds[item]), row]


@kernel
def average_groups(
    projections: Array,
    order: Array,
    ends: Array,
    gains: Array,
    shares: Array,
    kinds: Array,
    averages: Array,
    totals: Array,
) -> None:
    """Average the squared projections over runs of `order` that stop at `ends`.

    Row i is multiplied by ``gains[kinds[item], i]`` and counts ``shares[item, i]`` times; one
    row of `shares` may serve all items. `totals` receives each group's share.
    """
    items, n, k = projections.shape
    groups = ends.size
    for item in range(items):
        kind, start = int(kinds[item]), 0
        own = min(item, len(shares) - 1)
        for group in range(groups):
            share, stop, first = 1e-300, ends[group], (item * groups + group) * k
            for place in range(start, stop):
                share += shares[own, order[item, place]]
            for block in range(start, stop, ROWS_IN_CACHE):
                for j in range(0, k, WIDTH):
                    sums = splat(0.0)
                    for place in range(block, min(block + ROWS_IN_CACHE, stop)):
                        row = order[item, place]
                        part = load(projections, (item * n + row) * k + j, k - j)
                        sums = sums + part * part * (gains[kind, row] * shares[own, row])
                    earlier = load(averages, first + j, k - j) if block > start else splat(0.0)
                    store(averages, first + j, earlier + sums * (1 / share), k - j)
            totals[item, group], start = share, stop


@inline
def _smooth(
    values: Array, count: int, spare: float, unseen: int, weights: Array, ends: Array
) -> None:
    """Pool the last few values, which are noisy when p is near n, and make all decrease."""
    for j in range(count):
        weights[j] = 1.0
    weights[count - 1] += unseen
    tail, behind = 1, spare + 1
    while behind < TAIL_FREEDOM and tail < count // 3:
        tail += 1
        behind += spare + tail
    pooled = 0.0
    for j in range(count - tail, count):
        pooled += values[j]
    for j in range(count - tail, count):
        values[j] = pooled / (tail + unseen)
    pool(values, weights, count, ends)


@inline
def _inflation(whole: Array, others: Array, count: int, unseen: int) -> float:
    """The mean log of the factor by which `whole` exceeds `others`, below the top value."""
    raised, product = unseen * math.log(whole[count - 1] / others[count - 1]), 1.0
    for j in range(1, count):
        product *= whole[j] / others[j]
        if product > 1e100:
            raised, product = raised + math.log(product), 1.0
    return (raised + math.log(product)) / (count + unseen)


@kernel
def combine(
    residues: Array,
    totals: Array,
    values: Array,
    rank: Array,
    hidden: Array,
    n: float,
    distrust: float,
    caution: Array,
    limits: Array,
    out: Array,
    ignored: Array,
) -> None:
    """Turn the groups' residues into the variance along each eigenvector.

    The last residue is shared with `hidden` more directions. Leading groups are passed over, and
    counted in `ignored`, while each raises the other directions by more than its entry in `limits`.
    The share `distrust` of each value gives way to their mean, and `caution` raises the small ones.
    """
    items, groups, k = residues.shape
    whole, others, weights, ends = np.empty(k), np.empty(k), np.empty(k), np.empty(k)
    for item in range(items):
        count = rank[item]
        share, unseen = 0.0, hidden[item]
        for group in range(groups):
            share += totals[item, group]
        # Sampling only spreads eigenvalues, so none is truly below the least one seen. This keeps
        # the variance of a direction that rests on a single row.
        least = values[item, count - 1] * min(1.0, n / (count + unseen))
        left = share
        for first in range(limits.shape[1] + 1):
            for j in range(count):
                others[j] = 0.0
            for group in range(first, groups):
                weight = totals[item, group] * (share / left)
                for j in range(count):
                    others[j] += weight * residues[item, group, j]
            _smooth(others, count, abs(n - (count + unseen)), unseen, weights, ends)
            for j in range(count):
                others[j] = max(others[j], least, SMALLEST * others[0])
            if first and not _inflation(whole, others, count, unseen) > limits[item, first - 1]:
                break
            whole, others = others, whole
            ignored[item], left = first, left - totals[item, first]

        mean = unseen * whole[count - 1]
        for j in range(count):
            mean += whole[j]
        mean /= count + unseen
        for j in range(k):
            value = whole[min(j, count - 1)]
            value += distrust * (min(mean, MOST_LIFT * value) - value)
            out[item, j] = value + caution[item] * min(value, mean)
