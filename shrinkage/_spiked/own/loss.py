"""The record of a loss that a user gives as a function of (truth, estimate)."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._spiked import maps
from shrinkage._spiked.elementwise import checked_gamma
from shrinkage._spiked.own.asymptote import shift
from shrinkage._spiked.own.shrinker import Shrinker, overlaps, pairs
from shrinkage._spiked.record import Loss
from shrinkage._tables.arrays import as_real

CONTRACT = "a loss takes (truth, estimate), both of shape (k, p, p), and returns k real numbers"


class OwnLoss(Loss):
    def __init__(
        self, function: Callable[[Array, Array], ArrayLike], reserved: Container[str]
    ) -> None:
        self.function = function
        named = function.func if isinstance(function, partial) else function
        self.name = getattr(named, "__name__", type(named).__name__)
        if self.name.lower() in reserved:  # or a stored estimate would claim the named loss
            self.name = f"own {self.name}"
        self._require_invariance()
        self.combines = self._way_of_combining()

    def _call(self, A: Array, B: Array) -> Array:
        """The checked losses of two arrays of one shape, which the function may overwrite."""
        batch = A.shape[:-2]
        A = A.reshape(-1, *A.shape[-2:])
        B = B.reshape(A.shape)
        count = len(A)
        try:
            result = self.function(A, B) if count else np.empty(0)
        except Exception as error:
            error.add_note(f"{self.name} was given stacks of shape {A.shape}: {CONTRACT}")
            raise
        values = np.asarray(result)
        if values.shape != (count,):
            found = "None" if result is None else f"shape {values.shape}"
            raise ValueError(
                f"the loss {self.name} returned {found} for stacks of shape {A.shape}; {CONTRACT}"
            )
        if values.dtype.kind == "c" and not (abs(values.imag) > 1e-8 * abs(values) + 1e-12).any():
            values = values.real
        values = as_real(values, f"what the loss {self.name} returns")
        undefined = np.isnan(values)
        if undefined.any():
            truth, estimate = (np.linalg.eigvalsh(M[undefined.argmax()]) for M in (A, B))
            raise ValueError(
                f"the loss {self.name} returned NaN for a truth with eigenvalues {truth} and an "
                f"estimate with eigenvalues {estimate}"
            )
        return values.reshape(batch).copy()  # The function may reuse its buffer.

    def _require_invariance(self) -> None:
        """Check the paper's Definition 3.1 on a few pairs of matrices, rotated and reflected."""
        spikes = np.array([1.7, 3.0, 5.0, 11.0, 40.0])
        samples = pairs(np.array([1.5, 0.8, 6.0, 7.0, 25.0]), spikes, *overlaps(spikes, 0.4))
        cosines = np.cos(spikes)
        sines = np.sin(spikes)
        reflection = np.array([[cosines, sines], [sines, -cosines]]).T
        after = self._call(*(reflection @ M @ reflection for M in samples))
        before = self._call(*samples)
        changed = ~np.isclose(after, before, rtol=1e-5, atol=0)
        if changed.any():
            raise ValueError(
                f"the loss {self.name} is not orthogonally invariant: rotating both matrices "
                f"alike changed it from {before[changed][0]:.6g} to {after[changed][0]:.6g}, so "
                "no shrinker of eigenvalues is optimal for it"
            )

    def _way_of_combining(self) -> str:
        """Try Definitions 3.2 and 3.3 on errors in the first coordinate, the second, and both."""
        spikes = np.array([[3.0, 1.5], [1, 1], [3, 1.5]])
        excess = [[0, 0], [0.7, 4], [0.7, 4]]
        first, second, both = self._call(*pairs(np.array(excess), spikes, 0.0, 1.0))
        for way, expected in ("add", first + second), ("maximum", np.maximum(first, second)):
            if np.allclose(both, expected, rtol=1e-5, atol=0):
                return way
        return "neither"

    def shrink(self, lam: Array, gamma: ArrayLike, via: str = "auto") -> Array:
        eta = np.asarray(maps.ell(lam, gamma))  # This is η* already in the bulk, and for NaN.
        is_spike = eta > 1
        ratios = np.broadcast_to(checked_gamma(gamma), eta.shape)
        eta[is_spike] = Shrinker(self._call, self.name, via != "golden")(
            eta[is_spike], ratios[is_spike]
        )
        return eta

    def of_spikes(self, eta: Array, ell: Array, gamma: Array) -> Array:
        eta, ell, gamma = np.broadcast_arrays(eta, ell, gamma)
        losses = np.full(eta.shape, np.nan)
        known = np.isfinite(eta + ell)
        eta = eta[known]
        ell = ell[known]
        gamma = gamma[known]
        losses[known] = self._call(*pairs(eta - 1, ell, *overlaps(ell, gamma)))
        return losses

    def of_matrices(self, truth: Array, estimate: Array) -> Array:
        return self._call(*(M.copy() for M in np.broadcast_arrays(truth, estimate)))

    def shift(self, gamma: Array) -> Array:
        return shift(Shrinker(self._call, self.name), gamma.ravel()).reshape(gamma.shape)
