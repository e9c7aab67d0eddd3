"""Estimates as D·C·D, where C = V′·diag(values − floor)·V + floor·I and V has orthonormal rows.

A filter A, which is a band matrix or a `Forest`, makes that the covariance of Ax. The estimate is
then A⁻¹·D·C·D·A′⁻¹.
"""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array

# What was detected and done, by item, for the notes and the warnings. An absent entry is all zeros.
Findings = dict[str, Array]
OUTLIERS = "gross"  # Stored estimates list their outlying rows under this key.

FILTERS = "band", "parents", "slopes"


class Factors(NamedTuple):
    """Arrays whose leading axes run over the items.

    The `findings` may hold, by item: `serial`; the numbers of `repeats`, of rows `dropped` and of
    cells `imputed`; the OUTLIERS, counted from 1 and padded with zeros; each column's `faults`; a
    `fill` value; the strong `pairs`; and what `_methods.traits.settled` keeps.
    """

    vectors: Array  # (..., k, p); a row is arbitrary where its value equals the floor
    values: Array  # (..., k)
    floor: Array
    scales: Array  # (..., p), the diagonal of D
    mean: Array  # (..., p)
    rank: Array
    n: Array  # degrees of freedom
    findings: Findings
    band: Array | None = None  # (..., p, lags + 1), with band[i, lag] = A[i, i − lag]
    parents: Array | None = None  # (..., p); with the `slopes`, a `Forest`
    slopes: Array | None = None

    @property
    def p(self) -> int:
        return self.scales.shape[-1]

    def mapped(self, change: Callable[[Array], Array]) -> "Factors":
        findings = {name: change(found) for name, found in self.findings.items()}
        filters = (a if a is None else change(a) for a in (self.band, self.parents, self.slopes))
        arrays = self.vectors, self.values, self.floor, self.scales, self.mean, self.rank, self.n
        return Factors._make([*map(change, arrays), findings, *filters])

    def take(self, key: tuple[Any, ...]) -> "Factors":
        """Index the batch axes."""
        axes = self.floor.ndim
        return self.mapped(lambda a: np.asarray(a[key + (slice(None),) * (a.ndim - axes)]))

    def reshaped(self, batch: tuple[int, ...]) -> "Factors":
        """Give a flat batch this shape."""
        return self.mapped(lambda a: a.reshape(batch + a.shape[1:]))

    def rescaled(self, factors: Array) -> "Factors":
        """Multiply each column of an estimate that has no band matrix."""
        if self.parents is None:
            return self._replace(scales=self.scales * factors)
        slopes = self.slopes * factors / np.take_along_axis(factors, self.parents, -1)
        return self._replace(scales=self.scales * factors, slopes=slopes)

    def noting(self, **found: Array) -> "Factors":
        return self._replace(findings={**self.findings, **found})

    def found(self, name: str) -> Array:
        """A finding that is one number an item."""
        return self.findings[name] if name in self.findings else np.zeros(self.n.shape, int)


class Deferred(NamedTuple):
    """A single estimate that is known as a matrix, and is only decomposed if that is needed."""

    matrix: Array
    mean: Array
    factors: Callable[[], Factors]


class Gatherer:
    """Puts the factors of parts of a batch together. Threads may add different parts at once.

    Room for `k` vectors an item is taken at the start, so that most parts need not be kept.
    """

    def __init__(self, batch: tuple[int, ...], k: int, p: int, dtype: type) -> None:
        self._batch = batch
        self._vectors: Array = np.zeros((*batch, k, p), dtype)
        self._parts: list[tuple[tuple[Any, ...], Factors]] = []

    def add(self, place: tuple[Any, ...], part: Factors) -> None:
        """`place` indexes every batch axis, with slices or with one array."""
        k = min(part.values.shape[-1], self._vectors.shape[-2])
        self._vectors[(*place, slice(k))] = part.vectors[..., :k, :]
        self._parts.append((place, part._replace(vectors=part.vectors[..., k:, :].copy())))

    def _joined(self, field: Callable[[Factors], Array | None], empty: Array) -> Array:
        """One field of all the parts, padded with zeros. An `empty` batch has no parts to ask."""
        found = [(place, a) for place, part in self._parts if (a := field(part)) is not None]
        axes = len(self._batch)
        inner = max((a.shape[axes:] for _, a in found), default=empty.shape)
        whole = np.zeros(self._batch + inner, found[0][1].dtype if found else empty.dtype)
        for place, a in found:
            whole[(*place, *map(slice, a.shape[axes:]))] = a
        return whole

    def result(self) -> Factors:
        parts = [part for _, part in self._parts]
        (p,) = self._vectors.shape[-1:]
        k = max((part.values.shape[-1] for part in parts), default=0)
        number = np.zeros(())
        vectors = self._vectors[..., :k, :]
        floor = self._joined(attrgetter("floor"), number)
        if k > vectors.shape[-2]:
            vectors = np.concatenate([vectors, self._joined(attrgetter("vectors"), number)], -2)
        values = np.repeat(floor[..., None], k, -1)
        for place, part in self._parts:
            values[place] = part.floor[..., None]
            values[(*place, slice(part.values.shape[-1]))] = part.values
        names = sorted({name for part in parts for name in part.findings})
        filters = {name for name in FILTERS for part in parts if getattr(part, name) is not None}
        return Factors(
            vectors,
            values,
            floor,
            self._joined(attrgetter("scales"), np.zeros(p)),
            self._joined(attrgetter("mean"), np.zeros(p, vectors.dtype)),
            self._joined(attrgetter("rank"), np.zeros((), np.int64)),
            self._joined(attrgetter("n"), number),
            {name: self._joined(partial(_finding, name), number) for name in names},
            **{name: self._joined(attrgetter(name), number) for name in filters},
        )


def _finding(name: str, part: Factors) -> Array | None:
    return part.findings.get(name)


def gather(
    parts: Sequence[Factors], places: Sequence[tuple[Any, ...]], batch: tuple[int, ...]
) -> Factors:
    """Put parts of a batch together. Where they overlap, the later one's factors stand."""
    k = max(part.values.shape[-1] for part in parts)
    first = parts[0]
    gatherer = Gatherer(batch, k, first.p, first.vectors.dtype.type)
    for part, place in zip(parts, places, strict=True):
        gatherer.add(place, part)
    return gatherer.result()
