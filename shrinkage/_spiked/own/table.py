"""Evaluate a costly function of two coordinates at many points, through a table made for them.

A box around the points gets a Chebyshev interpolant. Where its last coefficients are not small,
as at a kink, the box is halved. A box with few points is cheaper to evaluate directly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from shrinkage._kernels.jit import Array

Costly = Callable[[Array], Array]  # points (2, k) -> values and their uncertainties (2, k)

SIZE = 9  # nodes along a coordinate that varies
TOLERANCE = 3e-7  # on the last two coefficients
BLOCK = 1 << 13  # points interpolated at a time, to stay in the cache

_NODES = {1: np.zeros(1), SIZE: chebpts2(SIZE)}  # They include the ends, so no kink hides there.
_TO_SERIES = {size: np.linalg.inv(chebvander(x, size - 1)) for size, x in _NODES.items()}


class _Box(NamedTuple):
    places: Array  # of its points among all
    points: Array  # (2, k)
    centre: Array  # (2, 1)
    radius: Array  # (2, 1)
    shape: tuple[int, ...]  # of its grid of nodes

    @classmethod
    def around(cls, places: Array, points: Array) -> _Box:
        low = points.min(1, keepdims=True)
        high = points.max(1, keepdims=True)
        varies = high - low > 1e-12
        shape = tuple(SIZE if axis else 1 for axis in varies.flat)
        return cls(places, points, (low + high) / 2, np.where(varies, (high - low) / 2, 1), shape)

    @property
    def is_crowded(self) -> bool:
        return len(self.places) > 2 * self.shape[0] * self.shape[1]

    def needed(self) -> Array:
        """Where the function must be known."""
        if not self.is_crowded:
            return self.points
        grid = np.meshgrid(*(_NODES[size] for size in self.shape), indexing="ij")
        return self.centre + self.radius * np.reshape(grid, (2, -1))

    def interpolate(self, series: Array, out: Array) -> None:
        for start in range(0, len(self.places), BLOCK):
            block = slice(start, start + BLOCK)
            x, y = (self.points[:, block] - self.centre) / self.radius
            across = series.T @ chebvander(x, self.shape[0] - 1).T
            out[self.places[block]] = (across * chebvander(y, self.shape[1] - 1).T).sum(0)

    def halves(self, axis: int) -> list[_Box]:
        below = self.points[axis] < self.centre[axis]
        sides = map(np.flatnonzero, (below, ~below))
        return [self.around(self.places[side], self.points.take(side, 1)) for side in sides]


def tabulated(function: Costly, points: Array) -> Array:
    """`function` at `points` of shape (2, k). All boxes of one generation share a call."""
    out = np.empty(points.shape[1])
    boxes = [_Box.around(np.arange(out.size), points)]
    while boxes:
        needed = [box.needed() for box in boxes]
        cuts = np.cumsum([nodes.shape[1] for nodes in needed[:-1]], dtype=int)
        known = np.split(function(np.hstack(needed)), cuts, axis=1)
        parents = boxes
        boxes = []
        for box, (values, uncertainties) in zip(parents, known, strict=True):
            if not box.is_crowded:
                out[box.places] = values
                continue
            rows, columns = box.shape
            series = _TO_SERIES[rows] @ values.reshape(box.shape) @ _TO_SERIES[columns].T
            tails = [np.abs(side[SIZE - 2 :]).max(initial=0) for side in (series, series.T)]
            # No finer table is better than the function's own rounding.
            if max(tails) <= TOLERANCE + np.median(uncertainties):
                box.interpolate(series, out)
            else:
                boxes += box.halves(int(np.argmax(tails)))
    return out
