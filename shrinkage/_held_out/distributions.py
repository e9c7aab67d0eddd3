"""The distributions of the linear statistic and of ACE's, on noise and with the signature.

A whitened row has a length and a direction. With d its squared length and T its part along the
signature, the tangent T/√(d − |T|²) has Student's t distribution whatever the length. That gives
the distribution of ACE's statistic |T|²/d, and mixing it over d gives that of T.

Each class has the `tail` beyond a threshold, its inverse the `quantile`, and the rate of a `miss`.
For a signed T that is just the tail turned round, which is left to the caller.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.

from shrinkage._held_out.distances import HUGE, ChiSquare, Distances
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.batching import chunk_size

# The distances are taken at rates from 1e-12 to 0.998, evenly spaced in their log odds.
RATES = 1 / (1 + np.exp(np.linspace(27.5, -6.5, 41)))
MASSES = RATES * (1 - RATES) / np.vecdot(RATES, 1 - RATES)
PHASES = 16  # points of the midpoint rule over the phase of T
STEPS = 60  # Bisection alone would need fewer, over a bracket of this many e-folds.
TOLERANCE = 1e-10


class Student(NamedTuple):
    """Student's t distribution if `signed`; otherwise the modulus of its complex counterpart."""

    spread: Array  # of each real part
    dof: Array
    signed: bool

    @property
    def sides(self) -> int:
        """How many tails make up that of the modulus."""
        return 1 + self.signed

    def tail(self, t: Array) -> Array:
        level = t / self.spread
        if self.signed:
            return scipy.special.stdtr(self.dof, -level)
        return np.exp(-self.dof * np.log1p(np.maximum(level, 0) ** 2 / (2 * self.dof)))

    def quick_tail(self, t: Array) -> Array:
        """As `tail`, by Wallace's (1959) normal approximation, which is several times faster."""
        if not self.signed:
            return self.tail(t)
        dof = self.dof
        score = np.sqrt(dof * np.log1p(t**2 / (self.spread**2 * dof)))
        return scipy.special.ndtr(np.copysign(score, -t) * (1 - 2 / (8 * dof + 3)))

    def quantile(self, rate: Array) -> Array:
        if self.signed:
            return -self.spread * scipy.special.stdtrit(self.dof, rate)
        return self.spread * np.sqrt(2 * self.dof * np.expm1(-np.log(rate) / self.dof))

    def miss(self, t: Array, shift: Array) -> Array:
        return scipy.special.chndtr(
            (np.maximum(t, 0) / self.spread) ** 2, 2, (shift / self.spread) ** 2
        )


def _rising_root(function: Callable[[Array], Array], guess: Array, high: Array) -> Array:
    """Where a rising function with a slope near 1 is zero: secants, kept inside a bracket."""
    x = np.minimum(guess, high - 0.5)
    y = function(x)
    low = x - STEPS
    slope = np.ones(())
    for _ in range(STEPS):
        done = (np.abs(y) < TOLERANCE) | (high - low < TOLERANCE)
        if done.all():
            break
        low = np.where(y < 0, x, low)
        high = np.where(y > 0, x, high)
        step = x - y / slope
        step = np.where(done, x, np.where((low < step) & (step < high), step, (low + high) / 2))
        after = function(step)
        slope = np.maximum((after - y) / np.where(step == x, 1, step - x), TOLERANCE)
        x = step
        y = after
    return x


@dataclass(frozen=True)
class Mixture:
    """Rows whose length and direction are independent."""

    tangent: Student  # in the shape of the batch, then an axis for any several signatures
    distances: Distances | ChiSquare
    parts: int
    several: bool
    gain: Array | float = 1.0  # on the squared lengths, in the shape of the tangent's parameters

    @cached_property
    def _squares(self) -> Array:
        """The squared lengths at the `RATES`, in the units of |T|², on a first axis."""
        axes = self.tangent.spread.ndim - self.several
        squares = self.parts * self.distances.quantile(RATES.reshape(-1, *[1] * axes))
        return self.gain * (squares[..., None] if self.several else squares)

    def _mean(self, function: Callable[[Array], Array], t: Array) -> Array:
        """The mean over the distances of a `function` that broadcasts them against `t`."""
        both = np.broadcast(t, self.tangent.spread)
        added = both.ndim - self.tangent.spread.ndim  # the axes that only `t` has
        squares = self._squares[:, *[None] * added]
        step = chunk_size(both.size)  # which bounds the memory of many p-values
        runs = (slice(start, start + step) for start in range(0, len(RATES), step))
        return np.asarray(sum((function(squares[run]).T @ MASSES[run]).T for run in runs))

    def _beyond(self, t: Array, square: Array) -> Array:
        """The rate at which T exceeds `t`, in rows of this squared length."""
        t = np.clip(t, -HUGE, HUGE)
        return self.tangent.quick_tail(t / np.sqrt(np.maximum(square - t**2, 1 / HUGE)))

    def _within(self, radius: Array, shift: Array, square: Array) -> Array:
        """The rate at which |T + shift| is below `radius`, in rows of this squared length."""

        def between(middle: Array, half: Array) -> Array:
            return self._beyond(middle - half, square) - self._beyond(middle + half, square)

        if self.tangent.signed:
            return between(shift, radius)
        # A ray of T at the angle θ is inside that disc for shift·cos θ ± √(radius² − shift²·sin²θ).
        # This averages over the angles at which it meets the disc.
        widest = np.where(
            radius > shift, np.pi, np.arcsin(radius / np.maximum(shift, radius + TINY))
        )
        total = np.zeros(())
        for angle in (np.arange(PHASES) + 0.5) / PHASES:
            middle = shift * np.cos(angle * widest)
            half = np.sqrt(np.maximum(radius**2 - shift**2 + middle**2, 0))
            total = total + between(middle, half)
        return total * widest / (np.pi * PHASES)


class Linear(Mixture):
    def tail(self, t: Array) -> Array:
        return self._mean(lambda square: self._beyond(t, square), t)

    def quantile(self, rate: Array) -> Array:
        side = np.ones(())
        both = rate  # of the modulus; its double logarithm is nearly linear in the log threshold
        if self.tangent.signed:
            side = np.sign(0.5 - rate)
            both = np.where(side, 2 * np.minimum(rate, 1 - rate), 0.5)
        log_rate = np.log(both)

        def error(x: Array) -> Array:
            found = np.clip(self.tangent.sides * self.tail(np.exp(x)), TINY, np.nextafter(1, 0))
            return np.log(np.log(found) / log_rate)

        typical = np.tensordot(MASSES, np.log(self._squares + TINY), 1) / 2
        guess = typical + np.log(self.tangent.spread * np.sqrt(-2 * log_rate))
        return side * np.exp(_rising_root(error, guess, np.log(self._squares[0]) / 2))

    def miss(self, t: Array, shift: Array) -> Array:
        return self._mean(lambda square: self._within(np.clip(t, 0, HUGE), shift, square), t)


class Ace(Mixture):
    def tail(self, t: Array) -> Array:
        t = np.clip(t, 0, 1)
        return self.tangent.sides * self.tangent.tail(np.sqrt(t / np.maximum(1 - t, 1 / HUGE)))

    def quantile(self, rate: Array) -> Array:
        return 1 - 1 / (1 + self.tangent.quantile(rate / self.tangent.sides) ** 2)

    def miss(self, t: Array, shift: Array) -> Array:
        t = np.clip(t, 0, 1)
        across = 1 - t  # the squared sine of the cone's angle

        def missed(square: Array) -> Array:  # The cone of the threshold cuts a disc from a sphere.
            radius = np.sqrt(t * np.maximum(square - shift**2 * across, 0))
            return self._within(radius, shift * across, square)

        return self._mean(missed, t)


class Wider(NamedTuple):
    """At each threshold, the heavier tail of two. `drifting` counts only where `serial`."""

    steady: Linear
    drifting: Student
    serial: Array  # or wherever else `steady` is in doubt

    def _choose(self, t: Array, steady: Array, drifting: Array) -> Array:
        t = np.abs(t)
        wider = self.serial & (self.drifting.tail(t) > self.steady.tail(t))
        return np.where(wider, drifting, steady)

    def tail(self, t: Array) -> Array:
        return self._choose(t, self.steady.tail(t), self.drifting.tail(t))

    def quantile(self, rate: Array) -> Array:
        steady = self.steady.quantile(rate)
        drifting = self.drifting.quantile(rate)
        return np.where(self.serial & (np.abs(drifting) > np.abs(steady)), drifting, steady)

    def miss(self, t: Array, shift: Array) -> Array:
        return self._choose(t, self.steady.miss(t, shift), self.drifting.miss(t, shift))
