"""Evaluate a costly function of two coordinates at many points, through a table made for them.

A box around the points gets a Chebyshev interpolant. Where its last coefficients are not small,
as at a kink, the box is halved. A box with few points is cheaper to evaluate directly.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from shrinkage._kernels.jit import Array

Costly = Callable[[Array], Array]  # points (2, k) -> values and their uncertainties (2, k)

SIZE = 9  # nodes along a coordinate that varies
TOLERANCE = 3e-7  # on the last two coefficients
BLOCK = 1 << 13  # points interpolated at a time, to stay in the cache

_NODES = chebpts2(SIZE)  # They include the ends, so no kink hides there.


class _Box:
    """The least box around some `points`, (2, k), which have these `places` among all."""

    def __init__(self, places: Array, points: Array) -> None:
        self.places = places
        self.points = points
        low = points.min(1, keepdims=True)
        width = points.max(1, keepdims=True) - low
        varies = width > 1e-12
        radius = width / 2
        self.centre = low + radius
        self.radius = np.where(varies, radius, 1)
        self.axes = [_NODES if axis else np.zeros(1) for axis in varies.flat]
        grid = np.reshape(np.meshgrid(*self.axes, indexing="ij"), (2, -1))
        self.is_crowded = places.size > grid.size  # with two points a node
        # Where the function must be known.
        self.needed = self.centre + self.radius * grid if self.is_crowded else points

    def series(self, values: Array) -> Array:
        """The coefficients of the interpolant through the `values` at the nodes."""
        first, second = (np.linalg.inv(chebvander(x, x.size - 1)) for x in self.axes)
        return first @ values.reshape(len(first), -1) @ second.T

    def interpolate(self, series: Array, out: Array) -> None:
        rows, columns = series.shape
        for start in range(0, self.places.size, BLOCK):
            block = slice(start, start + BLOCK)
            x, y = (self.points[:, block] - self.centre) / self.radius
            across = series.T @ chebvander(x, rows - 1).T
            out[self.places[block]] = (across * chebvander(y, columns - 1).T).sum(0)

    def halves(self, axis: int) -> list[_Box]:
        below = self.points[axis] < self.centre[axis]
        sides = map(np.flatnonzero, (below, ~below))
        return [_Box(self.places[side], self.points.take(side, 1)) for side in sides]


def tabulated(function: Costly, points: Array) -> Array:
    """`function` at `points` of shape (2, k). All boxes of one generation share a call."""
    out = np.empty(points.shape[1])
    boxes = [_Box(np.arange(out.size), points)]
    while boxes:
        known = function(np.hstack([box.needed for box in boxes]))
        parents = boxes
        boxes = []
        for box in parents:
            (values, uncertainties), known = np.hsplit(known, [box.needed.shape[1]])
            if not box.is_crowded:
                out[box.places] = values
                continue
            series = box.series(values)
            tails = [np.abs(side[SIZE - 2 :]).max(initial=0) for side in (series, series.T)]
            # No finer table is better than the function's own rounding.
            if max(tails) <= TOLERANCE + np.median(uncertainties):
                box.interpolate(series, out)
            else:
                boxes += box.halves(int(np.argmax(tails)))
    return out
