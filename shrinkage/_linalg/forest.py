"""The matrices A that take from each column its regression on one other, its parent."""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.forest import add_along_links
from shrinkage._linalg.scatter import Scatter, sums_of_squares

# A smaller residual share of a variance is the rounding of single precision.
COPY = 1e-7  # test_a_copied_column_counts_once


class Forest(NamedTuple):
    """A has a unit diagonal and A[i, parents[i]] = −slopes[i], so its determinant is 1."""

    parents: Array  # (..., p)
    slopes: Array  # (..., p); zero for a column without a parent

    def take(self, key: Any) -> "Forest":
        return Forest(self.parents[key], self.slopes[key])

    def links(self) -> tuple[Array, Array, Array]:
        """The flat places of the children and of their parents, oldest first, and the slopes."""
        p = self.slopes.shape[-1]
        slopes = self.slopes.ravel()
        places = np.arange(len(slopes))
        depths = 1 * (slopes != 0)
        parents = above = np.where(depths, places // p * p + self.parents.ravel(), places)
        for _ in range(p.bit_length()):  # Each round reaches twice as far up the trees.
            depths = depths + depths[above]
            above = above[above]
        if slopes[above].any():
            raise ValueError("the links among the columns form a cycle")
        children = np.argsort(depths, kind="stable")[np.count_nonzero(slopes == 0) :]
        return children, parents[children], slopes[children]

    def times(self, values: Array, inverse: bool = False, adjoint: bool = False) -> Array:
        """Multiply (..., p, m) by A, by its inverse, or by the adjoint of either."""
        shape = np.broadcast_shapes(self.slopes.shape, values.shape[:-1])
        out = np.empty((*shape, values.shape[-1]), np.result_type(self.slopes, values))
        out[...] = values
        # A solve needs the rows that are done, and a product those that are not.
        order = slice(None, None, 1 if inverse != adjoint else -1)
        links = Forest(*(np.broadcast_to(field, shape) for field in self)).links()
        children, parents, slopes = (field[order].copy() for field in links)
        gains = ((1 if inverse else -1) * (slopes.conj() if adjoint else slopes)).astype(out.dtype)
        ends = (children, parents) if adjoint else (parents, children)
        add_along_links(*ends, gains, out.reshape(math.prod(shape), out.shape[-1]))
        return out

    def residuals(self, scatter: Scatter) -> Scatter:
        """The scatter of the columns less their regressions. Those of copies are exactly zero."""
        if scatter.columns.size:
            columns = self.times(scatter.columns)
            columns[sums_of_squares(columns) < COPY * scatter.diagonal] = 0
            return Scatter.of_rows(columns)
        matrix = self.times(self.times(scatter.matrix).conj().mT)
        are_real = matrix.diagonal(0, 1, 2).real >= COPY * scatter.diagonal
        return Scatter.of_matrix(matrix * (are_real[:, None] & are_real[..., None]))
