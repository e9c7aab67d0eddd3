"""Products of the real `columns` of a sample, which may be the parts of complex ones."""

from collections.abc import Iterator

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg import small
from shrinkage._kernels.linalg.columns import divide_both_sides
from shrinkage._linalg.sample import Sample

STRIP_VALUES = 1 << 18  # of wide data at a time, so that no scaled copy is ever whole


def real_scatter(columns: Array) -> Array:
    items, p, rows = columns.shape
    if p > 96 or p * rows >= 1 << 17:  # BLAS is then the faster.
        return columns @ columns.mT
    out = np.empty((items, p, p))
    small.gram(columns, out)
    return out


def joined(scatter: Array, parts: int) -> Array:
    """The scatter matrices of complex columns, from those of their parts."""
    if parts == 1:
        return scatter
    out = np.empty((len(scatter), *[scatter.shape[1] // 2] * 2), complex)
    small.join_parts(scatter, out.view(float))
    return out


def pair_sums(values: Array, parts: int) -> Array:
    return values if parts == 1 else values[..., ::2] + values[..., 1::2]


def strips(sample: Sample, scales: Array | None) -> Iterator[tuple[slice, Array]]:
    """Yield runs of the columns, real or complex, divided by `scales`."""
    (items, p), rows = sample.diagonal.shape, sample.columns.shape[-1]
    step = max(STRIP_VALUES // (items * rows), 2 * rows)
    for start in range(0, p, step):
        run = slice(start, start + step)
        strip = sample.columns[:, sample.parts * start : sample.parts * run.stop]
        if sample.parts == 2:
            strip = strip[:, ::2] + 1j * strip[:, 1::2]
        yield run, strip if scales is None else strip * (1 / scales[:, run, None])


def inner_products(sample: Sample, scales: Array | None) -> Array:
    """The scatter matrices of the scaled columns or, for wide data, the rows' Gram matrices."""
    if sample.wide:
        products = (strip.mT @ strip.conj() for _, strip in strips(sample, scales))
        return sum(products, next(products))
    if scales is None:
        return sample.scatter
    out = np.empty_like(sample.scatter)
    divide_both_sides(sample.scatter, scales, out)
    return out
