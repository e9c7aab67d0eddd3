"""Find rows that are far more alike than chance, once the large directions are evened out."""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import WIDTH, load, splat, store, total
from shrinkage._kernels.prepare.memory import ramp
from shrinkage._kernels.prepare.sizes import WINSOR, typical_size

PROBES = 8  # rows that are compared with all the others, before all are compared with all
MOST_DIRECTIONS = 256  # More would not sharpen a cosine.
CHANCE = 1e-3  # that an independent row is linked to any other; test_ordinary_rows_are_not_linked
LEAST_COSINE = 0.3  # Rows that are less alike hardly give each other away.
RAMP = 0.3  # of the way from the threshold to a cosine of 1; test_no_cliffs


@inline
def _dot(rows: Array, first: int, second: int, width: int) -> float:
    sums = splat(0.0)
    for j in range(0, width, WIDTH):
        sums = sums + load(rows, first * width + j) * load(rows, second * width + j)
    return total(sums)


@inline
def _evened(projections: Array, values: Array, item: int, rank: int, out: Array) -> None:
    """Write one item's rows at unit length, whitened under a ridge of the mean eigenvalue."""
    _, n, full = projections.shape
    parts, width = full // values.shape[1], out.shape[1]
    mean, factors = 0.0, np.zeros(width)
    for j in range(rank):
        mean += values[item, j] / rank
    for j in range(min(parts * rank, width)):
        factors[j] = 1 / np.sqrt(values[item, j // parts] + mean)
    for row in range(n):
        for j in range(0, width, WIDTH):
            part = load(projections, (item * n + row) * full + j, full - j)
            store(out, row * width + j, part * load(factors, j))
        factor = 1 / np.sqrt(_dot(out, row, row, width) + 1e-300)
        for j in range(0, width, WIDTH):
            store(out, row * width + j, load(out, row * width + j) * factor)


@inline
def _room(projections: Array) -> Array:
    _, n, width = projections.shape
    return np.empty((n, (min(width, MOST_DIRECTIONS) + WIDTH - 1) // WIDTH * WIDTH))


@inline
def _affinity(cosine: float, threshold: float) -> float:
    return ramp(abs(cosine), threshold, RAMP * (1 - threshold) + 1e-12)


@kernel
def probe(
    projections: Array, values: Array, rank: Array, counts: Array, wanted: Array
) -> tuple[Array, Array]:
    """For the `wanted` items: how many probes have a replicate, and the cosine that makes one."""
    items, n, _ = projections.shape
    hits, thresholds = np.zeros(items), np.zeros(items)
    rows, squares, ones = _room(projections), np.empty(PROBES * n), np.ones(PROBES * n)
    nearest = np.empty(PROBES)
    for item in range(items):
        if not wanted[item]:
            continue
        count = counts[min(item, len(counts) - 1)]
        _evened(projections, values, item, rank[item], rows)
        for i in range(PROBES):
            # Golden steps spread the probes without falling in with any period of the data.
            chosen, nearest[i] = int((i + 0.5) * 0.6180339887 % 1 * count), 0.0
            for row in range(count):
                square = _dot(rows, chosen, row, rows.shape[1]) ** 2 if row != chosen else 0.0
                squares[i * count + row], nearest[i] = square, max(nearest[i], square)
        # In q dimensions a cosine has the variance 1/q, and exceeds c about (1 − c²)^(q/2) often.
        q = 1 / typical_size(squares, ones, 0, PROBES * count, WINSOR)
        threshold = np.sqrt(1 - (CHANCE / count) ** (2 / max(q - 1, 1e-3)))
        thresholds[item] = max(threshold, LEAST_COSINE)
        for i in range(PROBES):
            hits[item] += _affinity(np.sqrt(nearest[i]), thresholds[item])
    return hits, thresholds


@inline
def _root(parents: Array, row: int) -> int:
    top = parents[row]
    while parents[top] != top:
        top = parents[top]
    parents[row] = top
    return top


@kernel
def link_rows(
    projections: Array, values: Array, rank: Array, weights: Array, thresholds: Array
) -> tuple[Array, Array]:
    """Compare all rows of the items that have a threshold.

    Return how many rows are worth one independent row, and the first row of each one's cluster.
    """
    items, n, _ = projections.shape
    inflation, first, rows = np.ones(items), np.empty((items, n), np.int64), _room(projections)
    for item in range(items):
        parents, which = first[item], min(item, len(weights) - 1)
        for row in range(n):
            parents[row] = row
        if not thresholds[item]:
            continue
        _evened(projections, values, item, rank[item], rows)
        alone = together = 0.0
        for row in range(n):
            alone += weights[which, row] ** 2
            for other in range(row):
                link = _affinity(_dot(rows, row, other, rows.shape[1]), thresholds[item])
                together += 2 * link * weights[which, row] * weights[which, other]
                if link > 0.5:
                    a, b = _root(parents, row), _root(parents, other)
                    parents[max(a, b)] = min(a, b)
        inflation[item] += together / alone
        for row in range(n):
            parents[row] = _root(parents, row)
    return inflation, first
