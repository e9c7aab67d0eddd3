"""Compute with an estimate, or with its inverse, from the factors alone."""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.linalg.banded import filter_rows, filtered_variances
from shrinkage._kernels.linalg.dense import mirror
from shrinkage._linalg.dense import expand, require_room
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.scatter import diagonal_of, gram, power
from shrinkage._support.inputs import EPS

# Up to this ratio of eigenvalues, a difference of two sums of squares keeps nine digits.
MOST_CONDITION = 1e6  # test_distances_keep_their_digits_beside_huge_spikes


def reciprocal(values: Array) -> Array:
    """With zero for zero."""
    return 1 / np.where(values > 0, values, np.inf)


def geometric_mean(values: Array) -> Array:
    """Along the last axis, which is kept."""
    return np.exp(np.log(values).mean(-1, keepdims=True))


def _flat(array: Array, axes: int) -> Array:
    """With one batch axis, before the last `axes`."""
    inner = array.shape[-axes:]
    return np.ascontiguousarray(array).reshape((math.prod(array.shape[:-axes]), *inner))


def filtered(band: Array | None, rows: Array, inverse: bool, adjoint: bool) -> Array:
    """Multiply rows (..., m, p) by a band matrix, its inverse or their adjoints."""
    if band is None:
        return rows
    batch = np.broadcast_shapes(band.shape[:-2], rows.shape[:-2])
    out = np.empty(batch + rows.shape[-2:], np.result_type(band, rows))
    out[...] = rows
    bands = np.broadcast_to(band, batch + band.shape[-2:]).astype(out.dtype, order="C")
    filter_rows(_flat(bands, 2), _flat(out, 2), inverse, adjoint)
    return out


class Form(NamedTuple):
    """The matrices B·D·C·D·B′, with C and D as in `Factors`.

    B is the inverse of the filter, a `band` matrix or a `forest`, or once `inverted` its adjoint.
    Rows are taken as vectors, so that the product of a row x is (Mx)ᵀ.
    """

    vectors: Array
    values: Array
    floor: Array
    scales: Array
    band: Array | None = None
    forest: Forest | None = None
    inverted: bool = False

    @classmethod
    def of(cls, fit: Factors) -> "Form":
        forest = None
        if fit.parents is not None and fit.slopes is not None:
            forest = Forest(fit.parents, fit.slopes)
        return cls(fit.vectors, fit.values, fit.floor, fit.scales, fit.band, forest)

    @classmethod
    def of_band(cls, band: Any) -> "Form":
        """The covariance that a flat batch of band matrices whitens."""
        items, p, _ = band.shape
        no_vectors = np.empty((items, 0, p), band.dtype)
        return cls(no_vectors, np.empty((items, 0)), np.ones(items), np.ones((items, p)), band)

    @property
    def p(self) -> int:
        return self.scales.shape[-1]

    @property
    def is_plain(self) -> bool:
        """Whether it has no filter."""
        return self.band is None and self.forest is None

    @property
    def excess(self) -> Array:
        """Of the values over the floor."""
        return self.values - self.floor[..., None]

    def repeated(self, items: int) -> "Form":
        """A flat batch of so many items, from as many or from one for all."""
        return self.item((np.arange(items) % len(self.floor),))

    def inverse(self) -> "Form":
        """A generalised inverse, if it is singular."""
        core = self.vectors, reciprocal(self.values), reciprocal(self.floor), 1 / self.scales
        return Form(*core, self.band, self.forest, not self.inverted)

    def _filtered(self, rows: Array, adjoint: bool) -> Array:
        if self.forest:
            return self.forest.times(rows.mT, not self.inverted, adjoint).mT
        return filtered(self.band, rows, not self.inverted, adjoint)

    def _enter(self, rows: Array) -> Array:
        return self._filtered(rows, not self.inverted) * self.scales[..., None, :]

    def leave(self, rows: Array) -> Array:
        """Multiply by B·D."""
        return self._filtered(rows * self.scales[..., None, :], self.inverted)

    def _core(self, rows: Array, values: Array, floor: Array) -> Array:
        parts = (rows.conj() @ self.vectors.mT).conj() * (values - floor[..., None])[..., None, :]
        product = parts @ self.vectors
        product += rows * floor[..., None, None]
        return product

    def times(self, rows: Array) -> Array:
        """Multiply rows (..., m, p)."""
        return self.leave(self._core(self._enter(rows), self.values, self.floor))

    def root(self, rows: Array) -> Array:
        """Multiply by L = B·D·√C, which colours white rows."""
        return self.leave(self._core(rows, np.sqrt(self.values), np.sqrt(self.floor)))

    def root_adjoint(self, rows: Array) -> Array:
        """Multiply by L′. That of the inverse undoes `root`, and so whitens."""
        return self._core(self._enter(rows), np.sqrt(self.values), np.sqrt(self.floor))

    def distances(self, rows: Array) -> Array:
        """x′Mx for rows (..., m, p): on an inverse, the squared Mahalanobis distances."""
        floor = self.floor[..., None]
        scaled = np.ascontiguousarray(self._enter(rows))
        along = scaled @ self.vectors.conj().mT
        gains = self.excess
        if (floor > MOST_CONDITION * self.values).any():
            # Take the vectors' parts out of the rows, so that only positive terms are added.
            scaled = scaled - along @ self.vectors
            gains = self.values
        # Real and imaginary parts are both squared in place, since fresh memory is slow.
        gains = gains.repeat(along.itemsize // 8, -1)
        parts = along.view(float)
        scaled = scaled.view(float)
        total = (np.square(parts, out=parts) @ gains[..., None])[..., 0]
        return total + floor * np.einsum("...i,...i", scaled, scaled)

    def dense(self, workers: int | None = None) -> Array:
        p = self.p
        shape = (*self.scales.shape, p)
        if self.band is not None:
            require_room(shape, self.vectors.itemsize)
            matrices = gram(self.root(np.eye(p)).mT)
            # Smooth columns have eigenvalues below the rounding of the entries, which must not turn
            # them negative; test_smooth_columns_give_a_definite_matrix
            np.einsum("...ii->...i", matrices)[...] *= 1 + 4 * p * EPS
        else:
            matrices = expand(self.vectors, self.excess, self.floor, self.scales, workers)
            matrices = matrices.reshape(shape)
            if not self.forest:
                return matrices
            how = not self.inverted, self.inverted
            matrices = self.forest.times(matrices, *how)
            matrices = self.forest.times(np.conjugate(matrices, out=matrices).mT, *how)
        mirror(_flat(matrices, 2))
        return matrices

    def diagonal(self) -> Array:
        """Of a form that is not both inverted and banded."""
        squared_scales = self.scales**2
        if self.is_plain:
            return diagonal_of(self.vectors, self.values, self.floor) * squared_scales
        noise = self.floor[..., None] * squared_scales
        if self.forest:
            squares = power(self.forest.slopes) * (-1 if self.inverted else 1)
            # A column's noise is its own plus |slope|² times its parent's: one more forest.
            links = Forest(self.forest.parents, squares)
            noise = links.times(noise[..., None], not self.inverted, self.inverted)
        if self.band is not None:
            noise = filtered_variances(_flat(self.band, 2), _flat(noise, 1))
        spikes = diagonal_of(self.leave(self.vectors), self.excess, np.zeros(()))
        return spikes + noise.reshape(self.scales.shape)

    def item(self, place: tuple[Any, ...]) -> "Form":
        return Form(
            self.vectors[place],
            self.values[place],
            np.asarray(self.floor[place]),
            self.scales[place],
            None if self.band is None else self.band[place],
            self.forest and self.forest.take(place),
            self.inverted,
        )

    def volume(self) -> tuple[Array, Array]:
        """The log of the product of the non-zero eigenvalues, and their number."""
        values = self.values
        floor = self.floor
        k, p = self.vectors.shape[-2:]
        is_positive = values > 0
        is_regular = floor > 0
        logs = np.log(np.where(is_positive, values, 1)).sum(-1)
        spreads = self.scales if self.band is None else self.scales / self.band[..., 0].real
        logdet = np.array(
            logs + (p - k) * np.log(np.where(is_regular, floor, 1)) + 2 * np.log(spreads).sum(-1)
        )
        # A singular matrix is W·diag(values)·W′, and with W = QR it has the volume Π values·|Rᵢᵢ|².
        for place in map(tuple, np.argwhere(~is_regular)):
            item = self.item(place)
            span = item.leave(item.vectors[item.values > 0]).T[np.argsort(-spreads[place])]
            logdet[place] = logs[place] + 2 * np.log(np.abs(np.linalg.qr(span).R.diagonal())).sum()
        return logdet, np.where(is_regular, p, is_positive.sum(-1))

    def correlation(self, workers: int | None = None) -> Array:
        """The matrices scaled to a unit diagonal. A column of rounding errors gets zeros."""
        if self.is_plain:
            variances = self._replace(scales=np.ones(1)).diagonal()
            variances *= variances > 1e-25 * variances.max(-1, keepdims=True)
            matrices = self._replace(scales=np.sqrt(reciprocal(variances))).dense(workers)
        else:
            matrices = self.dense(workers)
            scales = np.sqrt(reciprocal(matrices.diagonal(0, -2, -1).real))
            matrices *= scales[..., None] * scales[..., None, :]
        np.einsum("...ii->...i", matrices)[...] = 1
        return matrices

    def partial_correlation(self, workers: int | None = None) -> Array:
        """On an inverse, the correlation of each two columns given all the others."""
        matrices = self.correlation(workers)
        matrices *= -1
        np.einsum("...ii->...i", matrices)[...] = 1
        return matrices
