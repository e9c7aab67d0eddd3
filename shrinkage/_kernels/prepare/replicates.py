"""Find rows that are far more alike than chance, once the large directions are evened out."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    absolute,
    any_lane,
    at_least,
    count_from,
    floor,
    gather,
    get,
    load,
    put,
    scratch,
    splat,
    sqrt,
    total,
    where,
)
from shrinkage._kernels.linalg.columns import own
from shrinkage._kernels.prepare.memory import ramp
from shrinkage._kernels.prepare.sizes import WINSOR, typical_size

# Past this many rows a feature replicates hardly change the estimate, and the search fades out.
PLENTIFUL = 20  # test_the_search_for_replicates_skips_plentiful_rows
MOST_DIRECTIONS = 256  # More would not sharpen a cosine.
CHANCE = 1e-3  # that an independent row is linked to any other; test_ordinary_rows_are_not_linked
LEAST_COSINE = 0.3  # Less alike, rows give little away; test_faintly_alike_rows_are_not_replicates
# Likeness is crisp with few half-alike rows for each alike one. Below the cosine CLOSE, that of a
# series fades in one step.
FADING, CLOSE = 0.15, 0.55  # test_adjoining_replicates_are_not_memory
RAMP = 0.3  # of the way from the threshold to a cosine of 1; test_no_cliffs


@inline
def _evening(values: Array, item: int, rank: int, parts: int, out: Array) -> int:
    """Write the weights that whiten under a ridge of the mean eigenvalue; return their number."""
    mean, width = 0.0, min(parts * rank, MOST_DIRECTIONS)
    for j in range(rank):
        mean += values[item, j] / rank
    for j in range(width + WIDTH):
        out[j] = 1 / (values[item, j // parts] + mean) if j < width else 0.0
    return width


@inline
def _product(rows: Array, first: int, second: int, weights: Array, width: int) -> float:
    """Of the rows that start at two flat places."""
    sums = splat(0.0)
    for j in range(0, width, WIDTH):
        left = load(rows, first + j, width - j) * load(weights, j)
        sums = sums + left * load(rows, second + j, width - j)
    return total(sums)


@inline
def _affinity(cosine: float, threshold: float) -> float:
    return ramp(abs(cosine), threshold, RAMP * (1 - threshold) + 1e-12)


@kernel
def search_share(ties: Array, counts: Array, smooth: Array, p: int) -> Array:
    """How far to look for replicates in each item. Discrete rows are often equal by chance."""
    out = np.empty(len(ties))
    for item in range(len(ties)):
        count = counts[own(counts, item)]
        twins = 1.0 * count
        for j in range(ties.shape[1]):
            twins *= min(2 * ties[item, j], 1.0) * ties[item, j]  # exact for a fair coin
        wanted = twins < 0.01 and smooth[item] < 1
        out[item] = 1 - ramp(count / p, PLENTIFUL, PLENTIFUL / 2) if wanted else 0.0
    return out


@kernel
def probe(rows: Array, values: Array, rank: Array, counts: Array, wanted: Array) -> Array:
    """Compare one row in each lane with all the others, for the `wanted` items.

    Return how many of them have a replicate, the cosine that makes one, and from 0 to 1 how
    crisp the likeness is. Autocorrelated rows fade through all degrees of it; replicates do not.
    """
    items, n, full = rows.shape
    out, weights = np.empty((3, items)), np.empty(MOST_DIRECTIONS + WIDTH)
    probes, squares, ones = scratch(MOST_DIRECTIONS + 1), scratch(n), scratch(n)
    places = scratch(1)
    for item in range(items):
        out[0, item] = out[1, item] = out[2, item] = 0.0
        if not wanted[item]:
            continue
        count, first = counts[own(counts, item)], item * n * full
        width = _evening(values, item, rank[item], full // values.shape[1], weights)
        # Golden steps spread the probes without falling in with any period of the data.
        turns = count_from(0.5) * 0.6180339887
        chosen, lengths = floor((turns - floor(turns)) * count), splat(1e-300)
        for j in range(width):
            part = gather(rows, chosen * full + (first + j))
            lengths = lengths + part * part * weights[j]
            put(probes, j, part * weights[j])
        put(probes, width, splat(0.0))
        nearest, over_lengths = splat(0.0), 1.0 / lengths
        for row in range(count):
            even, odd, at = splat(0.0), splat(0.0), first + row * full
            for j in range(np.uint64(0), np.uint64(width), np.uint64(2)):
                k = j + np.uint64(1)
                even = even + get(probes, int(j)) * rows[item, row, j]
                odd = odd + get(probes, int(k)) * rows[item, row, min(k, np.uint64(full - 1))]
            over_length = 1 / (_product(rows, at, at, weights, width) + 1e-300)
            square = (even + odd) * over_lengths * ((even + odd) * over_length)
            square = where((chosen < row) | (chosen > row), square, 0.0)
            nearest = at_least(nearest, square)
            put(squares, row, square)
            put(ones, row, splat(1.0))
        if not any_lane(nearest > LEAST_COSINE**2):
            continue
        # In q dimensions a cosine has the variance 1/q, and exceeds c about (1 − c²)^(q/2) often.
        q = 1 / typical_size(squares, ones, 0, WIDTH * count, WINSOR)
        threshold = np.sqrt(1 - (CHANCE / count) ** (2 / max(q - 1, 1e-3)))
        out[1, item] = max(threshold, LEAST_COSINE)
        put(places, 0, sqrt(nearest))
        closeness = 0.0
        for lane in range(WIDTH):
            hit = _affinity(places[lane], out[1, item])
            out[0, item], closeness = out[0, item] + hit, closeness + hit * places[lane]
        near, between = splat(1e-300), splat(0.0)
        for row in range(count):
            likeness = get(squares, row) / at_least(nearest, out[1, item] ** 2)
            near = near + at_least(2.0 * likeness - 1.0, 0.0)
            between = between + at_least(1.0 - 4.0 * absolute(likeness - 0.5), 0.0)
        close = ramp(closeness / (out[0, item] + 1e-300), CLOSE, FADING)
        out[2, item] = close * (1 - ramp(total(between) / total(near), FADING, FADING))
    return out


@inline
def _root(parents: Array, row: int) -> int:
    top = parents[row]
    while parents[top] != top:
        top = parents[top]
    parents[row] = top
    return top


@kernel
def link_rows(
    rows: Array, values: Array, rank: Array, weights: Array, thresholds: Array
) -> tuple[Array, Array]:
    """Compare all rows of the items that have a threshold.

    Return how many rows are worth one independent row, and the first row of each one's cluster.
    """
    items, n, full = rows.shape
    inflation, first = np.ones(items), np.empty((items, n), np.int64)
    evening, units = np.empty(MOST_DIRECTIONS + WIDTH), np.empty(n)
    for item in range(items):
        parents, which = first[item], own(weights, item)
        for row in range(n):
            parents[row] = row
        if not thresholds[item]:
            continue
        width = _evening(values, item, rank[item], full // values.shape[1], evening)
        alone = together = 0.0
        for row in range(n):
            alone += weights[which, row] ** 2
            at = (item * n + row) * full
            units[row] = 1 / np.sqrt(_product(rows, at, at, evening, width) + 1e-300)
            for other in range(row):
                product = _product(rows, at, (item * n + other) * full, evening, width)
                link = _affinity(product * units[row] * units[other], thresholds[item])
                together += 2 * link * weights[which, row] * weights[which, other]
                if link > 0.5:
                    a, b = _root(parents, row), _root(parents, other)
                    parents[max(a, b)] = min(a, b)
        inflation[item] += together / alone
        for row in range(n):
            parents[row] = _root(parents, row)
    return inflation, first
