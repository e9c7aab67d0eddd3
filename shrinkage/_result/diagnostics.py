"""The part of a result that says how it was fitted, and what was detected in the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Deferred, Factors
from shrinkage._methods.table import TABLE
from shrinkage._methods.traits import noise_level
from shrinkage._result.report import notes, outlier_rows
from shrinkage._support.inputs import read_only
from shrinkage._support.options import Options


def by_item(values: Array) -> Any:
    """A Python number for a single estimate; a read-only array for a batch."""
    return read_only(values) if values.ndim else values.item()


def _span(values: Array) -> str:
    return " to ".join(dict.fromkeys(f"{end:.6g}" for end in (np.min(values), np.max(values))))


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """The members of `Covariance` that only report on the fit."""

    _fit: Factors | Deferred
    _options: Options

    @cached_property
    def _factors(self) -> Factors:
        return self._fit.factors() if isinstance(self._fit, Deferred) else self._fit

    def _found(self, name: str) -> Any:
        return by_item(self._factors.found(name))

    @property
    def shape(self) -> tuple[int, ...]:
        """``(..., p, p)``."""
        return (*self._fit.mean.shape, self._fit.mean.shape[-1])

    @property
    def method(self) -> str:
        """The method that was used, which is never "auto"."""
        return self._options.method

    @property
    def loss(self) -> str | None:
        """The name of the loss that the shrinker minimises, if it has one."""
        return self._options.loss

    @property
    def n(self) -> Any:
        """The degrees of freedom behind the estimate.

        They are the number of rows (Kish's, under weights) less one for each mean. The default
        divides that by the number of autocorrelated or replicated rows that tell as much as one
        independent row; see "What n means" in the manual.
        """
        return by_item(self._factors.n)

    @property
    def rank(self) -> Any:
        """The rank of the data or, for the spiked model, the number of spikes kept."""
        return by_item(self._factors.rank)

    @property
    def noise(self) -> Any:
        """σ² of the spiked model; otherwise the variance that the estimate has at its low end.

        Under a target it is that of the whitened rows: a multiple of a given target, or the
        typical variance that the ordered one leaves unpredicted.
        """
        return by_item(noise_level(self._factors))

    @property
    def serial(self) -> Any:
        """Whether the rows were treated as autocorrelated."""
        return by_item(self._factors.found("serial").astype(bool))

    @property
    def repeats(self) -> Any:
        """How many rows were taken as replicates of an earlier one."""
        return self._found("repeats")

    @property
    def outliers(self) -> Any:
        """The positions of the rows that ``outliers="drop"`` left out.

        For a batch, an array with them on its last axis, padded with −1.
        """
        rows = outlier_rows(self._factors)
        rows = rows if self._options.outliers == "drop" else rows[..., :0]
        return read_only(rows) if rows.ndim > 1 else tuple(rows.tolist())

    @property
    def dropped(self) -> Any:
        """How many rows ``missing="drop"`` left out."""
        return self._found("dropped")

    @property
    def imputed(self) -> Any:
        """How many cells ``missing="impute"`` found missing."""
        return self._found("imputed")

    @property
    def notes(self) -> tuple[str, ...]:
        """What was detected and done, in words."""
        return notes(self._factors, self._options)

    def __repr__(self) -> str:
        facts = [f"method={self.method!r}", f"shape={self.shape}"]
        if self._factors.n.size:
            facts += [f"n={_span(self.n)}", f"rank={_span(self.rank)}"]
            if TABLE[self.method].counts_spikes:
                facts += [f"loss={self.loss!r}", f"noise={_span(self.noise)}"]
        return f"{type(self).__name__}({'; '.join([', '.join(facts), *self.notes])})"
