"""The spike maps and the 23 closed-form shrinkers, arranged not to cancel or overflow.

Notation follows Donoho, Gavish and Johnstone (2013), with m = ℓ − 1 and q = m·s². The
formulas without a number are not in the paper.
"""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    at_least,
    at_most,
    load,
    splat,
    sqrt,
    store,
    where,
)
from shrinkage._kernels.spiked import codes

HUGE = 1.7e308


@inline
def midpoint(a: Lanes, b: Lanes) -> Lanes:
    """Halved first, so that it cannot overflow."""
    return 0.5 * a + 0.5 * b


@inline
def load_gamma(gamma: Array, start: int, count: int) -> Lanes:
    """Read aspect ratios given either one a value or one for all."""
    return splat(gamma[0]) if gamma.size == 1 else load(gamma, start, count)


@inline
def invert_spike(lam: Lanes, gamma: Lanes, root: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return whether `lam` is in the bulk and, where not, m, c² and q: eqs. (4.4) and (1.2)."""
    # Larger term first: forming 1 + gamma would lose precision next to the edge.
    from_centre = (at_most(lam, HUGE) - at_least(gamma, 1.0)) - at_most(gamma, 1.0)
    radius = 2.0 * root  # of the bulk
    delta = from_centre - radius
    discriminant = where(delta > 1e150, from_centre, sqrt(delta * (from_centre + radius)))
    m = midpoint(from_centre, discriminant)
    divisor = m + gamma
    return delta <= 0.0, m, discriminant / divisor, gamma * ((1.0 + m) / divisor)


@inline
def _third_divisor(ell: Lanes, m: Lanes, c2: Lanes, q: Lanes) -> Lanes:
    """c²/ℓ + s²ℓ, which divides all three shrinkers of the third pivot."""
    return c2 / ell + q + q / m


@inline
def _formula(code: int, m: Lanes, c2: Lanes, q: Lanes, gamma: Lanes) -> Lanes:
    ell = 1.0 + m
    a = 1.0 + q
    mc2 = m * c2
    b = 1.0 + mc2
    match code:
        case codes.F1 | codes.ENTROPY:  # eqs. (6.6) and (6.17)
            return b
        case codes.F2 | codes.STEIN:  # eqs. (6.7) and (6.16)
            return ell / a
        case codes.F3:  # eq. (6.8)
            return a / _third_divisor(ell, m, c2, q)
        case codes.F4:  # eq. (6.9)
            return 1.0 + mc2 * (ell / b)
        case codes.F6:  # eq. (6.10), which lacks the 1
            return 1.0 + mc2 / a / a
        case codes.O3:
            return 1.0 + m / ell / _third_divisor(ell, m, c2, q)
        case codes.O6:  # Table 2, which lacks the 1
            return 1.0 + m / a
        case codes.N1:  # eq. (6.11)
            return b - q
        case codes.N2:  # eq. (6.12)
            return ell / (a + q)
        case codes.N3:  # eq. (6.13)
            return where(gamma < 1.0, 1.0 / _third_divisor(ell, m, c2, q), 1.0)
        case codes.N4:  # eq. (6.14)
            return ell * c2 + q / m / ell
        case codes.N6:  # eq. (6.15)
            u = gamma / m
            spread = 1.0 + gamma + 2.0 * u
            eta = ell * (((1.0 - gamma) + 2.0 * u * (1.0 + u)) / (spread * spread))
            return where(gamma < 1.0, eta, 1.0)
        case codes.N7:
            return b / a
        case codes.DIVERGENCE:  # eq. (6.18)
            return sqrt(ell) * sqrt(b / a)
        case codes.AFFINITY:
            return midpoint(ell, b) / (0.5 + 0.5 * a)
        case codes.FRECHET:  # eq. (6.19)
            root = c2 * sqrt(ell) + q / m
            return root * root
        case codes.COSINE:
            return sqrt(c2)
        case codes.SINE:
            return sqrt(q) / sqrt(m)
        case _:  # ELL itself; O1 and O2, eq. (6.5); and O4, O5 and O7
            return ell


@inline
def keep_special(lam: Lanes, eta: Lanes) -> Lanes:
    """Let NaN through, and infinity wherever the shrinker grows without bound."""
    return where(lam <= HUGE, eta, where((eta < 1e200) & (lam > 0.0), eta, lam))


@kernel
def closed_form(code: int, lam: Array, gamma: Array, out: Array) -> None:
    """Write a shrinker or a map of `lam` into `out`."""
    in_bulk = 0.0 if code == codes.COSINE else 1.0
    least = 1.0 if code < codes.ELL else 0.0
    root = splat(np.sqrt(gamma[0]))
    for i in range(0, lam.size, WIDTH):
        count = lam.size - i
        values = load(lam, i, count)
        ratios = load_gamma(gamma, i, count)
        if gamma.size > 1:
            root = sqrt(ratios)
        bulk, m, c2, q = invert_spike(values, ratios, root)
        result = where(bulk, in_bulk, at_least(_formula(code, m, c2, q, ratios), least))
        store(out, i, keep_special(values, result), count)


@kernel
def sample_eigenvalues(hide_weak: int, ell: Array, gamma: Array, out: Array) -> None:
    """Write λ of each spike: eq. (1.1). One that is lost in the bulk gets its edge, or else 1."""
    for i in range(0, ell.size, WIDTH):
        count = ell.size - i
        spikes = load(ell, i, count)
        ratios = load_gamma(gamma, i, count)
        onset = 1.0 + sqrt(ratios)
        weak = splat(1.0) if hide_weak else onset * onset
        shown = spikes + (ratios + ratios / (spikes - 1.0))
        store(out, i, where(spikes <= onset, weak, shown), count)
