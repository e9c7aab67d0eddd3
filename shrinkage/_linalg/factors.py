"""Estimates as D(V′·diag(values − floor)·V + floor·I)D, where V has orthonormal rows."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.null_space import settle_null_space
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options


class Remarks(NamedTuple):
    """What was done about unusual rows of one item."""

    repeats: int = 0  # rows merged with an earlier identical one
    outliers: tuple[int, ...] = ()  # rows left out as gross outliers
    incomplete: int = 0  # rows left out for a missing value


class Factors(NamedTuple):
    """Arrays whose leading axes run over the items."""

    vectors: Array  # (..., k, p); a row is arbitrary where its value equals the floor
    values: Array  # (..., k)
    floor: Array
    scales: Array  # (..., p), the diagonal of D
    mean: Array  # (..., p)
    rank: Array
    n: Array  # degrees of freedom
    serial: Array  # whether the rows were treated as autocorrelated
    remarks: Array  # of Remarks or None

    def put(self, items: slice | tuple[slice, ...], part: "Factors") -> None:
        """Write `part`, which may have fewer vectors, over some items."""
        k = part.values.shape[-1]
        self.vectors[items][..., :k, :], self.values[items][..., :k] = part.vectors, part.values
        self.values[items][..., k:] = part.floor[..., None]
        for field, source in zip(self[2:], part[2:], strict=True):
            field[items] = source

    def take(self, key: tuple[Any, ...]) -> "Factors":
        """Index the batch axes."""
        inner = [(slice(None),) * (field.ndim - self.floor.ndim) for field in self]
        return Factors(*(_array(f[key + i], f) for f, i in zip(self, inner, strict=True)))

    def reshaped(self, batch: tuple[int, ...]) -> "Factors":
        """Give a flat batch this shape."""
        if len(batch) == 1:
            return self
        return Factors(*[field.reshape(batch + field.shape[1:]) for field in self])


def _array(value: Any, source: Array) -> Array:
    if isinstance(value, np.ndarray):
        return value
    cell = np.empty((), source.dtype)
    cell[()] = value
    return cell


def blank(items: int, k: int, p: int, dtype: type) -> Factors:
    return Factors(
        np.zeros((items, k, p), dtype),
        np.empty((items, k)),
        np.empty(items),
        np.empty((items, p)),
        np.empty((items, p), dtype),
        np.empty(items, np.int64),
        np.empty(items),
        np.empty(items, bool),
        np.empty(items, object),
    )


def assemble(
    shrunk: Shrunk,
    spectrum: Spectrum,
    vectors: Array,
    options: Options,
    serial: Array | None = None,
) -> Factors:
    source = spectrum.source
    assert source is not None
    shrunk = settle_null_space(shrunk, spectrum, options)
    items, k = shrunk.values.shape
    return Factors(
        vectors[:, :k],
        shrunk.values,
        shrunk.floor,
        np.ones((items, spectrum.p)) if source.scales is None else source.scales,
        source.mean,
        shrunk.rank,
        np.full(items, float(spectrum.n)),
        np.zeros(items, bool) if serial is None else serial,
        np.empty(items, object),
    )
