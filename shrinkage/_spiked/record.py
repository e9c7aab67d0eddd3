"""What the rest of the package knows of a loss, whether one of the 26 or a user's own."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._kernels.spiked.closed_forms import sample_eigenvalues
from shrinkage._spiked.elementwise import apply


def thresholded(ell: Array, gamma: Array) -> Array:
    """The sample eigenvalue of each spike, or 1 if it is lost in the bulk."""
    return apply(sample_eigenvalues, True, ell, gamma=gamma)


class Loss(ABC):
    """The noise has unit variance. Arrays are checked by the caller, and they broadcast."""

    name: str
    # Over several spikes the losses "add" or take the "maximum"; an own loss may do "neither".
    # Those that take the maximum have shrinkers that jump at the bulk edge.
    combines: str

    @abstractmethod
    def shrink(self, lam: Array, gamma: ArrayLike, via: str = "auto") -> Array:
        """η* of sample eigenvalues; `gamma` is checked here."""

    @abstractmethod
    def of_spikes(self, eta: Array, ell: Array, gamma: Array) -> Array:
        """The limiting loss of each estimate `eta` of a spike `ell`."""

    @abstractmethod
    def of_matrices(self, truth: Array, estimate: Array) -> Array:
        """The loss of each pair of Hermitian matrices."""

    def of_optimum(self, ell: Array, gamma: Array) -> Array:
        """The limiting loss of η* for each spike `ell`."""
        return self.of_spikes(self.shrink(thresholded(ell, gamma), gamma), ell, gamma)

    def slope(self, gamma: Array) -> Array:
        """The limit of η*(λ)/λ."""
        far = np.array(2.0**900)  # The distance from the limit is then far below rounding.
        slope = self.shrink(far, gamma) / far
        return np.select([slope < 1e-30, slope > 1e30], [0.0, np.inf], slope)

    @abstractmethod
    def shift(self, gamma: Array) -> Array:
        """The limit of η*(λ) − λ."""
