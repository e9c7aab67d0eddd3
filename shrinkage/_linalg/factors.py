"""Estimates as D·C·D, where C = V′·diag(values − floor)·V + floor·I and V has orthonormal rows.

With a `band` matrix A, that is the covariance of Ax, and the estimate is A⁻¹·D·C·D·A′⁻¹.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.sample import Findings

_ONLY_ITEM = itemgetter((0, ...))


class Factors(NamedTuple):
    """Arrays whose leading axes run over the items.

    The `findings` may hold, by item: `serial`; the numbers of `repeats`, of rows `dropped` and of
    cells `imputed`; the `gross` rows, counted from 1 and padded with zeros; each column's `faults`;
    a `fill` value; and what `_methods.traits.settled` keeps of factors that were replaced.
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

    def mapped(self, change: Callable[[Array], Array]) -> "Factors":
        findings = {name: change(found) for name, found in self.findings.items()}
        band = None if self.band is None else change(self.band)
        return Factors._make([*map(change, self[:-2]), findings, band])

    def take(self, key: tuple[Any, ...]) -> "Factors":
        """Index the batch axes."""
        axes = self.floor.ndim
        return self.mapped(lambda a: np.asarray(a[key + (slice(None),) * (a.ndim - axes)]))

    def reshaped(self, batch: tuple[int, ...]) -> "Factors":
        """Give a flat batch this shape."""
        return (
            self
            if len(batch) == 1
            else self.mapped((lambda a: a.reshape(batch + a.shape[1:])) if batch else _ONLY_ITEM)
        )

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
    """Puts the factors of parts of a batch together. Threads may add different parts at once."""

    def __init__(self, batch: tuple[int, ...], k: int, p: int, dtype: type) -> None:
        self._whole = Factors(
            np.zeros((*batch, k, p), dtype),
            np.empty((*batch, k)),
            np.empty(batch),
            np.empty((*batch, p)),
            np.empty((*batch, p), dtype),
            np.empty(batch, np.int64),
            np.empty(batch),
            {},
        )
        self._parts: list[tuple[tuple[Any, ...], int, Findings]] = []

    def add(self, place: tuple[Any, ...], part: Factors) -> None:
        """`place` indexes every batch axis, with slices or with one array."""
        whole, k = self._whole, part.values.shape[-1]
        whole.vectors[(*place, slice(k))] = part.vectors
        whole.values[(*place, slice(k))] = part.values
        whole.values[(*place, slice(k, None))] = part.floor[..., None]
        for field, source in zip(whole[2:-2], part[2:-2], strict=True):
            field[place] = source
        band = {} if part.band is None else {"band": part.band}  # padded as a finding is
        self._parts.append((place, k, part.findings | band))

    def _finding(self, name: str) -> Array:
        batch = self._whole.floor.shape
        parts = [(place, found[name]) for place, _, found in self._parts if name in found]
        inner = max(part.shape[len(batch) :] for _, part in parts)
        whole = np.zeros(batch + inner, parts[0][1].dtype)
        for place, part in parts:
            whole[(*place, *map(slice, part.shape[len(batch) :]))] = part
        return whole

    def result(self) -> Factors:
        whole, k = self._whole, max((k for _, k, _ in self._parts), default=0)
        names = sorted({name for _, _, findings in self._parts for name in findings})
        findings = {name: self._finding(name) for name in names}
        return whole._replace(
            vectors=whole.vectors[..., :k, :],
            values=whole.values[..., :k],
            band=findings.pop("band", None),
            findings=findings,
        )


def gather(
    parts: Sequence[Factors], places: Sequence[tuple[Any, ...]], batch: tuple[int, ...]
) -> Factors:
    """Put parts of a batch together. Where they overlap, the later one's factors stand."""
    k, first = max(part.values.shape[-1] for part in parts), parts[0]
    gatherer = Gatherer(batch, k, first.scales.shape[-1], first.vectors.dtype.type)
    for part, place in zip(parts, places, strict=True):
        gatherer.add(place, part)
    return gatherer.result()
