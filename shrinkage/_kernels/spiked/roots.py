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
    """Newton's method on the derivative of the loss, divided by ℓ² against overflow.

    With y = (η − 1)/m, and k = 1 for F5 and 2 for N5, the derivative is zero where
    s²y(1 + η)·(ℓy² + ((k − 1)s² − c²)η) = c²(1 − y)³(1 + η/ℓ).
    """
    over_ell = 1.0 / (1.0 + m)
    over_m = 1.0 / m
    share = m * over_ell
    s2 = q * over_m
    coefficient = (s2 if code == codes.N5 else 0.0 * s2) - c2
    y = at_least(ratio + (ratio - 1.0) * over_m, 0.0)
    moving = c2 > 0.0
    for _ in range(MOST_STEPS):
        ratio = over_ell + share * y
        complement = 1.0 - y
        half_slope = s2 + q * y  # of the first factor
        first_factor = y * (s2 + half_slope)
        second_factor = y * y + coefficient * ratio
        right_factor = c2 * over_ell * complement * complement
        last_factor = 1.0 + ratio
        value = first_factor * second_factor - right_factor * complement * last_factor
        slope = 2.0 * half_slope * second_factor + first_factor * (2.0 * y + coefficient * share)
        slope = slope + right_factor * (3.0 * last_factor - complement * share)
        # Left of the root the slope can point the wrong way: there, double η.
        doubling = 0.0 - (y + over_m)
        step = where(slope > 0.0, at_least(value / slope, doubling), doubling)
        y = where(moving, y - step, y)
        moving = moving & (absolute(step) > 1e-9 * ratio)
        if not any_lane(moving):
            break
    return 1.0 + m * y


@inline
def _polish_logarithmic(log_ratio: Lanes, m: Lanes, c2: Lanes, q: Lanes) -> Lanes:
    """One Halley step in log η on 2G·θ/sinh θ + log(η/ℓ) = 0, where sinh²θ = G² + m²c²s²/ℓ.

    The eigenvalues of A⁻¹B are √(η/ℓ)·exp(±θ), so F7 is 2θ² + log²(η/ℓ)/2, and that is its slope.
    G = (aη − b)/(2√(ηℓ)) and cosh θ = (aη + b)/(2√(ηℓ)), with a = 1 + q and b = 1 + mc².
    """
    ell = 1.0 + m
    half = exp(0.5 * log_ratio)
    over_ell = 1.0 / ell
    rising = 0.5 * (1.0 + q) * half
    falling = 0.5 * (1.0 + m * c2) * over_ell / half
    g = rising - falling
    cosh = rising + falling
    sinh = sqrt(g * g + m * over_ell * c2 * q)
    over_sinh = 1.0 / sinh
    phi = log(cosh + sinh) * over_sinh
    g_share = g * over_sinh
    g_phi = g * phi
    cosh_phi = cosh * phi
    squared_share = g_share * g_share
    phi_slope = 1.0 - cosh_phi  # sinh²θ times the derivative of phi in cosh θ
    value = 2.0 * g_phi + log_ratio
    slope = cosh_phi + squared_share * phi_slope + 1.0
    curvature = (0.5 * g_phi + 1.5 * g_share * cosh * phi_slope * over_sinh) * (1.0 - squared_share)
    # The step is 2·rise/run. Its exponential is (2 + step)/(2 − step), to the same third order.
    rise = value * slope
    run = value * curvature - 2.0 * slope * slope
    return ell * (half * half * ((run + rise) / (run - rise)))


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
        values = load(lam, i, count)
        ratios = load(gamma, i, count)
        bulk, m, c2, q = invert_spike(values, ratios, sqrt(ratios))
        guess = log(at_most(load(eta, i, count) / (1.0 + m), 1.0))
        store(
            eta, i, keep_special(values, where(bulk, 1.0, polished(code, guess, m, c2, q))), count
        )
