"""A quick look at the rows of each item, for those that need a closer one."""

import numpy as np

from shrinkage._kernels.jit import Array, kernel

GROSS_RATIO = 100.0  # of squared sizes, to nine rows in ten
GROSS_SHARE = 4.0  # times all such ordinary rows together


@kernel
def has_repeats(marks: Array, out: Array) -> None:
    """Write whether two rows have the same mark."""
    items, n = marks.shape
    bits = 3
    while 1 << bits < 8 * min(n, 4096) or 1 << bits < 2 * n:
        bits += 1
    slots = np.zeros(1 << bits, np.int64)  # flat row numbers from 1, so earlier items' are stale
    for item in range(items):
        out[item] = False
        for k in range(n):
            slot = (marks[item, k] * 0x2545F4914F6CDD1D >> 64 - bits) & (slots.size - 1)
            while slots[slot] > item * n and not out[item]:
                out[item] = marks[item, slots[slot] - item * n - 1] == marks[item, k]
                slot = (slot + 1) & (slots.size - 1)
            if out[item]:
                break
            slots[slot] = item * n + k + 1


@kernel
def find_gross(sizes: Array, weights: Array, out: Array) -> None:
    """Write whether the heaviest row dwarfs the ordinary ones. `weights` average 1."""
    items, n = sizes.shape
    for item in range(items):
        heaviest, weight = 0.0, 1.0
        for k in range(n):
            if sizes[item, k] * weights[k] > heaviest:
                heaviest, weight = sizes[item, k] * weights[k], weights[k]
        ordinary = heaviest / max(GROSS_SHARE * n, GROSS_RATIO * weight)
        larger = 0
        for k in range(n):
            larger += sizes[item, k] > ordinary
        out[item] = larger <= n // 10
