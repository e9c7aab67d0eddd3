"""Polish a near guess at F5, N5 or F7, which have no closed form, on their root equations."""

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    absolute,
    any_lane,
    at_least,
    at_most,
    exp,
    load,
    log,
    sqrt,
    store,
    where,
)
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import invert_spike, keep_special

MOST_STEPS = 60  # two are the rule


@inline
def _polish_fifth(code: int, ratio: Lanes, m: Lanes, c2: Lanes, q: Lanes) -> Lanes:
    """Newton's method on the polynomial in y = (η − 1)/m, divided by ℓ² against overflow."""
    over_ell, over_m = 1.0 / (1.0 + m), 1.0 / m
    share, s2 = m * over_ell, q * over_m
    tilt = (s2 if code == codes.N5 else 0.0 * s2) - c2
    y = at_least(ratio + (ratio - 1.0) * over_m, 0.0)
    moving = c2 > 0.0
    for _ in range(MOST_STEPS):
        ratio, rest = over_ell + share * y, 1.0 - y
        outer, inner, pull = (
            y * (2.0 * s2 + q * y),
            y * y + tilt * ratio,
            c2 * over_ell * rest * rest,
        )
        value = outer * inner - pull * rest * (1.0 + ratio)
        slope = 2.0 * (s2 + q * y) * inner + outer * (2.0 * y + tilt * share)
        slope = slope + pull * (3.0 * (1.0 + ratio) - rest * share)
        # Left of the root the slope can point the wrong way: there, double η.
        double = 0.0 - (y + over_m)
        step = where(slope > 0.0, at_least(value / slope, double), double)
        y = where(moving, y - step, y)
        moving = moving & (absolute(step) > 1e-9 * ratio)
        if not any_lane(moving):
            break
    return 1.0 + m * y


@inline
def _polish_logarithmic(log_ratio: Lanes, m: Lanes, c2: Lanes, q: Lanes) -> Lanes:
    """One Halley step in log η on 2G·θ/sinh θ + log(η/ℓ) = 0, where sinh²θ = G² + m²c²s²/ℓ."""
    ell, half = 1.0 + m, exp(0.5 * log_ratio)
    over_ell = 1.0 / ell
    rising, falling = 0.5 * (1.0 + q) * half, 0.5 * (1.0 + m * c2) * over_ell / half
    g, cosh = rising - falling, rising + falling
    sinh = sqrt(g * g + m * over_ell * c2 * q)
    over_sinh = 1.0 / sinh
    phi, g_share = log(cosh + sinh) * over_sinh, g * over_sinh
    bend = 1.0 - cosh * phi  # sinh²θ times the derivative of phi in cosh θ
    value = 2.0 * g * phi + log_ratio
    slope = cosh * phi + g_share * g_share * bend + 1.0
    curve = (0.5 * g * phi + 1.5 * g_share * cosh * bend * over_sinh) * (1.0 - g_share * g_share)
    step = value * slope / (0.5 * value * curve - slope * slope)
    return ell * (half * half * (1.0 + step * (1.0 + step * (0.5 + step * (1.0 / 6.0)))))


@inline
def polished(code: int, log_ratio: Lanes, m: Lanes, c2: Lanes, q: Lanes) -> Lanes:
    """Return η* to full precision from a guess at log(η*/ℓ) that is good to about 1e-5."""
    if code == codes.F7:
        eta = _polish_logarithmic(log_ratio, m, c2, q)
    else:
        eta = _polish_fifth(code, exp(log_ratio), m, c2, q)
    return at_most(at_least(eta, 1.0), 1.0 + m)


@kernel
def polish(code: int, lam: Array, gamma: Array, eta: Array) -> None:
    """Polish `eta` in place."""
    for i in range(0, lam.size, WIDTH):
        count = lam.size - i
        values, ratios = load(lam, i, count), load(gamma, i, count)
        bulk, m, c2, q = invert_spike(values, ratios, sqrt(ratios))
        guess = log(at_most(load(eta, i, count) / (1.0 + m), 1.0))
        store(
            eta, i, keep_special(values, where(bulk, 1.0, polished(code, guess, m, c2, q))), count
        )
