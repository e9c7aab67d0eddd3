"""η* of a loss known only by its values: minimised, tabulated or extrapolated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._spiked.own.asymptote import extrapolate
from shrinkage._spiked.own.search import PRECISION, NoMinimumError, minimise
from shrinkage._spiked.own.table import tabulated

BLOCK = 1 << 13  # spikes minimised at a time, which bounds the stacks that the loss gets
NEAREST = 1e-9  # (ℓ − 1)/√γ − 1 is above this for the first float past the bulk edge.
# Spikes up to a multiple of 1 + γ + 1/γ, the reach, are minimised, and larger ones extrapolated.
# Beyond the first reach, norms of B⁻¹A − I vary by little more than their rounding. A loss that
# still has a clear minimum there is followed further, since it may have a scale of its own.
FIRST_REACH = 1e4
LAST_REACH = 1e8  # test_a_loss_with_a_scale_of_its_own


def overlaps(ell: Array, gamma: Array | float) -> tuple[Array, Array]:
    """c² and s² of population spikes: Donoho, Gavish and Johnstone (2013), eq. (1.2)."""
    root = np.sqrt(gamma)
    m = np.maximum(ell - 1, root)
    total = m + gamma
    return (1 - root / m) * ((m + root) / total), (gamma + gamma / m) / total


def pairs(excess: Array, ell: Array, c2: Array | float, s2: Array | float) -> tuple[Array, Array]:
    """The 2×2 truth and estimate of their eq. (6.3), for η = 1 + `excess`."""
    A, B = np.zeros((2, *excess.shape, 2, 2))
    A[..., 0, 0] = ell
    A[..., 1, 1] = 1
    B[..., 0, 0] = 1 + excess * c2
    B[..., 1, 1] = 1 + excess * s2
    B[..., 0, 1] = B[..., 1, 0] = excess * np.sqrt(c2 * s2)
    return A, B


@dataclass(frozen=True)
class Shrinker:
    """A function of flat arrays of population spikes past the edge, and of their γ."""

    loss: Callable[[Array, Array], Array]
    name: str
    by_table: bool = True
    reach: float = FIRST_REACH

    def __call__(self, spikes: Array, gamma: Array) -> Array:
        eta = np.full_like(spikes, np.nan)
        top = self._top(gamma)
        near = spikes <= top
        if near.any():
            eta[near] = self._near(spikes[near], gamma[near])
        further = replace(self, reach=100 * self.reach)
        far = ~near
        if far.any() and self.reach < LAST_REACH:
            far[far] = ~further._shows_minimum(gamma[far])
        if far.any():
            eta[far] = extrapolate(self._near, spikes[far], gamma[far], top[far])
        unsolved = np.isnan(eta)
        if unsolved.any():
            eta[unsolved] = further(spikes[unsolved], gamma[unsolved])
        return eta

    def _top(self, gamma: Array) -> Array:
        """The largest spike within reach. Shrinkers straighten out only past both γ and 1/γ."""
        return self.reach * (1 + gamma + 1 / gamma)

    def _shows_minimum(self, gamma: Array) -> Array:
        """Whether the largest spikes within reach still have a sharp minimum, near each γ."""
        octaves, item = np.unique(np.log2(gamma).round(), return_inverse=True)
        ratios = np.repeat(2**octaves, 3)
        spikes = self._top(ratios) * np.tile([0.7, 1, 1.3], len(octaves))
        try:
            with np.errstate(all="ignore"):
                uncertainties = self._minimise(spikes, ratios)[1]
        except ValueError:  # Rounding has made the matrices singular, or the loss NaN.
            return np.zeros(gamma.shape, bool)
        return (uncertainties.reshape(-1, 3).max(1) < PRECISION)[item]

    def _near(self, spikes: Array, gamma: Array) -> Array:
        if self.by_table:
            beyond = np.maximum((spikes - 1) / np.sqrt(gamma) - 1, NEAREST)
            places = np.stack([np.log(beyond / NEAREST) / self._span(gamma), np.log(gamma)])
            logs = tabulated(self._at_places, places)
        else:
            logs = self._minimise(spikes, gamma)[0]
        return np.exp(logs * (np.abs(logs) > PRECISION))  # Rounding must not count as a spike.

    def _span(self, gamma: Array) -> Array:
        """The range of the log distance from the edge, which the table maps to [0, 1] at each γ."""
        return np.log(self._top(gamma) / (NEAREST * np.sqrt(gamma)))

    def _at_places(self, places: Array) -> Array:
        gamma = np.exp(places[1])
        beyond = NEAREST * np.exp(places[0] * self._span(gamma))
        return self._minimise(1 + np.sqrt(gamma) * (1 + beyond), gamma)

    def _minimise(self, spikes: Array, gamma: Array) -> Array:
        """log η* and its uncertainty, as two rows."""
        blocks = (slice(start, start + BLOCK) for start in range(0, spikes.size, BLOCK))
        return np.hstack([self._minimise_block(spikes[block], gamma[block]) for block in blocks])

    def _minimise_block(self, spikes: Array, gamma: Array) -> tuple[Array, Array]:
        problems = np.array([spikes, *overlaps(spikes, gamma)])

        def objective(log_eta: Array, which: Array) -> Array:
            return self.loss(*pairs(np.expm1(log_eta), *problems.take(which, 1)))

        try:
            return minimise(objective, np.log(spikes))
        except NoMinimumError as error:
            problem, log_eta = error.args
            raise ValueError(
                f"the loss {self.name} has no minimum: for a spike of {spikes[problem]:.4g} it "
                f"still falls at an estimate of {np.exp(log_eta[problem]):.2g}; a loss must be "
                "lower for a better estimate"
            ) from None
