"""What the rest of the package knows of a loss, whether one of the 26 or a user's own."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._spiked.elementwise import Values


class Loss(ABC):
    """Arrays are checked by the caller, except in `shrink`. The noise has unit variance."""

    name: str
    # Over several spikes the losses "add" or take the "maximum"; an own loss may do "neither".
    # Those that take the maximum have shrinkers that jump at the bulk edge.
    combines: str

    @abstractmethod
    def shrink(self, lam: ArrayLike, gamma: ArrayLike, via: str = "auto") -> Values:
        """η* of sample eigenvalues, broadcasting like a ufunc."""

    @abstractmethod
    def of_spikes(self, eta: Array, ell: Array, gamma: Array) -> Array:
        """The limiting loss of each estimate `eta` of a spike `ell`, for flat arrays."""

    @abstractmethod
    def of_matrices(self, truth: Array, estimate: Array) -> Array:
        """The loss of each pair of Hermitian matrices; the leading axes broadcast."""

    def slope(self, gamma: Array) -> Array:
        """The limit of η*(λ)/λ."""
        far = 2.0**900  # The distance from the limit is then far below rounding.
        slope = np.asarray(self.shrink(far, gamma)) / far
        return np.select([slope < 1e-30, slope > 1e30], [0.0, np.inf], slope)

    @abstractmethod
    def shift(self, gamma: Array) -> Array:
        """The limit of η*(λ) − λ."""
