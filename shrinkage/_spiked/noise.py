"""Tell the spikes of a sample spectrum from its noise."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.spectrum import Spectrum
from shrinkage._spiked.maps import ell
from shrinkage._spiked.tracy_widom import critical_score, top_of_noise

LEVEL = 0.01  # the chance that pure noise shows a spike, wherever the user does not choose it
# Repeated rows cost wide data a little rank, and dependent columns usually cost most of it.
DEPENDENT_SHARE = 0.5  # test_a_repeated_row_is_no_lost_column
HUGE = 1e300


class UnitSpikes(NamedTuple):
    """The top eigenvalues as the maps of the spiked model take them; each is (items, k) or less."""

    lam: Array  # over the noise variance; zero for one that is no spike
    gamma: Array
    n: Array  # the degrees of freedom that each rests on


class Separation(NamedTuple):
    """The spikes and the noise of each item."""

    values: Array  # (items, k): the sample eigenvalues, with zero for rounding errors
    rank: Array  # (items,): the number of spikes
    noise: Array  # (items,): its variance; zero if the data are exactly of low rank
    n: Array  # (items or 1, 1): the degrees of freedom of the noise
    p: Array  # (items or 1, 1): the dimensions that it fills
    scores: Array  # (items, k): of each eigenvalue, for `tracy_widom.p_value`

    def deflated(self) -> UnitSpikes:
        """Each spike takes a row and a column from the problem of those below it (Lawley, 1956)."""
        above = np.arange(max(self.rank.max(), 1))
        n = np.maximum(self.n - above, 1)
        p = np.maximum(self.p - above, 1)
        with np.errstate(all="ignore"):  # Without noise, a spike is as large as can be.
            lam = np.fmin(self.values[:, : len(above)] / self.noise[:, None] * (self.n / n), HUGE)
        return UnitSpikes(lam * leading(self.rank, len(above)), p / n, n)

    def as_published(self, spectrum: Spectrum, tested: bool) -> UnitSpikes:
        """In the papers' limit of few spikes. Unless they are `tested`, all eigenvalues count."""
        lam = self.values / self.noise[:, None]
        if tested:
            most = max(self.rank.max(), 1)
            lam = lam[:, :most] * leading(self.rank, most)
        n = spectrum.n[:, None]
        return UnitSpikes(lam, spectrum.p / n, n)


def excess_of(lam: Array, gamma: Array) -> Array:
    """ℓ − 1. An eigenvalue inside the bulk, or NaN, gets that of the least spike that shows."""
    return np.fmax(ell(lam.T, gamma.T).T - 1, np.sqrt(gamma))


def leading(count: Array, k: int) -> Array:
    """Which of k places are among each item's first `count`, as (items, k).

    numpy is slow along a short last axis, so this is laid out place by place, in Fortran's order.
    What is computed from such arrays keeps that layout.
    """
    return (np.arange(k)[:, None] < count).T


def columns_needed(used: Array) -> int:
    """Up to the last one that is `used` by any item, and at least one."""
    return np.flatnonzero(used.any(0)).max(initial=0) + 1


def _span(spectrum: Spectrum) -> tuple[Array, Array, Array]:
    """Which items span fewer dimensions than their shape allows, and n and p inside that span."""
    n = spectrum.n[:, None]
    p = np.array([[spectrum.p]])
    span = spectrum.rank[:, None]
    is_deficient = span <= np.minimum(n, p) - 1
    if is_deficient.any():
        repeats_rows = is_deficient & (p > n) & (span > DEPENDENT_SHARE * n)
        n = np.where(repeats_rows, span, n)
        p = np.where(is_deficient & ~repeats_rows, span, p)
    return is_deficient[:, 0], n, p


def _tail_sums(values: Array, rest: Array) -> Array:
    """Entry r of (items, k + 1) is what remains of the trace after the top r eigenvalues."""
    return np.vstack([rest, values.T[::-1]]).cumsum(0)[::-1].T


def _scores_of_shares(values: Array, below: Array, n: Array, p: Array, beta: int) -> Array:
    """Score each eigenvalue's share U of the sum from it down, as in Veraart and others (2016).

    U cannot pass 1, which in a small matrix is only a few standard deviations up. So the score is
    that of −log(1 − U), to first order.
    """
    mean, deviation = top_of_noise(n, p, values.shape[1], beta, as_share=True)
    others = 1 - mean
    with np.errstate(all="ignore"):
        return np.log(others * (1 + values / below)) * (others / deviation)


def _count(scores: Array, size: Array, level: float, beta: int) -> Array:
    """The spikes end at the first eigenvalue that is not significant.

    Equal spikes hide the first of them, since the others pass for noise. So in the upper half of
    the `size` eigenvalues, one that is significant at the square of the level vouches for all
    above it.
    """
    k = scores.shape[1]
    places = np.arange(1, k + 1)
    vouches = (scores > critical_score(level**2, beta)) & (2 * places <= size)
    vouched = (places * vouches).max(1)
    is_spike = (scores > critical_score(level, beta)) | leading(vouched, k)
    return np.where(is_spike, k, places - 1).min(1)


def _noise_below(values: Array, tails: Array, rank: Array, n: Array, p: Array) -> Array:
    """The variance of the (n − r) × (p − r) block of noise that r spikes leave."""
    r = rank[:, None]
    rows = np.maximum(n - r, 1)
    columns = np.maximum(p - r, 1)
    remainder = tails[np.arange(len(r)), rank, None]
    # λ = ℓ + γ + γ/(ℓ − 1), whose last term takes 1/(ℓ − 1) more degrees of freedom from the noise.
    top = values[:, : rank.max()]
    with np.errstate(all="ignore"):
        excess = excess_of(top * (columns / remainder), columns / rows)
    lost_dof = (leading(rank, top.shape[1]) / excess).sum(1)
    return (remainder * n / (rows * columns) * (1 + lost_dof[:, None] / rows))[:, 0]


def most_spikes(p: int, n: float, noise: Array | None) -> int:
    """Unless the `noise` is given, one eigenvalue must be left to measure it."""
    return math.ceil(min(p, n)) - 1 if noise is None else p


def check_rank(rank: int | None, p: int, n: float, noise: Array | None) -> None:
    most = most_spikes(p, n, noise)
    if rank and rank > most:
        raise ValueError(f"rank can be at most {most} with p = {p} and n = {n:g}, got {rank}")


def separate(
    spectrum: Spectrum,
    noise: Array | None = None,
    rank: int | None = None,
    level: float = LEVEL,
    within_span: bool = False,
) -> Separation:
    """Estimate whichever of `noise`, (items or 1,), and `rank` is not given.

    Data that span too few dimensions either have no noise, or have it only inside their span, as
    after taking a common reference. The second holds if most of the spectrum then looks like
    noise, or if the caller asks for it `within_span`.
    """
    check_rank(rank, spectrum.p, spectrum.n.min(), noise)
    items, k = spectrum.values.shape
    beta = spectrum.parts
    values = np.asfortranarray(spectrum.values) * leading(spectrum.rank, k)
    is_deficient, n, p = _span(spectrum)
    tails = _tail_sums(values, spectrum.rest)
    if noise is None:
        scores = _scores_of_shares(values, tails[:, 1:], n, p, beta)
    else:
        mean, deviation = top_of_noise(n, p, k, beta, as_share=False)
        scores = (values / noise[:, None] * n - mean) / deviation
    if rank is None:
        spikes = _count(scores, np.minimum(n, p), level, beta)
    else:
        spikes = np.minimum(spectrum.rank, min(rank, k))
    if noise is not None:
        return Separation(values, spikes, noise + np.zeros(items), n, p, scores)
    noise = _noise_below(values, tails, spikes, n, p)
    if rank is None and not within_span and is_deficient.any():
        is_mostly_noise = 2 * (spectrum.rank - spikes) > np.minimum(spectrum.n, spectrum.p)
        is_noiseless = is_deficient & ~is_mostly_noise
        spikes[is_noiseless] = spectrum.rank[is_noiseless]
        noise[is_noiseless] = 0
        scores[is_noiseless] = np.inf
    return Separation(values, spikes, noise, n, p, scores)


def count_spikes(values: Array, n: Array, parts: int) -> Array:
    """The spikes of whole spectra (items, p) of full rank, whose noise may be slightly uneven.

    Each eigenvalue is discounted by the share of the dimensions that the spikes above it take.
    """
    items, p = values.shape
    below = _tail_sums(values, np.zeros(items))[:, 1:]
    width = np.array([[p]])
    scores = _scores_of_shares(values * (1 - np.arange(p) / p), below, n[:, None], width, parts)
    return _count(scores, width, LEVEL, parts)
