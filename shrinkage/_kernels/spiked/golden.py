"""Golden-section search for the η that minimises a 2×2 loss."""

import math

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.losses import overlap, pair_loss, singular_values

SHRINK = (math.sqrt(5) - 1) / 2
TOLERANCE = 1e-11  # on log η


@inline
def _objective(code: int, log_eta: float, m: float, c2: float, q: float) -> float:
    """An increasing function of the loss.

    For four pivots the loss of a large spike is a constant plus a part smaller than its rounding
    error. There this is a multiple of the norm or its square, with the constant left out.
    """
    x, ell, pivot = math.expm1(log_eta), 1 + m, code % 7 + 1
    eta = 1 + x
    if code >= codes.STEIN or pivot == 1 or pivot == 5 or pivot == 7:
        return pair_loss(code, x, m, c2, q)
    if code == codes.O2:
        trace, steady = abs(x - m) / eta / 2, math.sqrt(q) * math.sqrt(ell)
        radius = math.hypot(trace, steady * math.sqrt(x / eta))
        return (
            trace + trace * (trace / (radius + steady)) - steady / (radius + steady) * steady / eta
        )
    if pivot == 2:
        varying, det = (q - (m - x) / eta) ** 2, -q * (ell / eta)
    elif pivot == 3:
        varying, det = x * (x * (c2 / ell + q + q / m) - 2 * c2 * (m / ell)), q * x
    elif pivot == 4:
        varying, det = ((m * c2 - x) / eta) ** 2 + m * c2 / eta * (q / eta), q * (x / eta)
    else:
        varying, det = x * (1 + q) * (x / ell * (1 + q) - 2 * (m / ell)) + 2 * q * x, q * x
    if code // 7 == codes.FROBENIUS:
        return varying
    if code // 7 == codes.NUCLEAR:
        return varying + 2 * det
    both, gap = singular_values(pivot, x, m, c2, q)
    smaller = det / (both / 2 + gap / 2)
    return varying - smaller * (smaller if pivot == 4 else smaller / ell)


@kernel
def minimise(code: int, spikes: Array, gamma: Array, out: Array) -> None:
    """Write the best η for each population spike into `out`."""
    # Far from the minimum two values can round or overflow to a tie. That happens to the right
    # of it for the third pivot, whose shrinkers are bounded, and to the left for the others.
    ties_go_left = code < codes.STEIN and code % 7 == 2
    for i in range(out.size):
        m = spikes[i] - 1
        if not 0 < m < math.inf:
            out[i] = spikes[i]
            continue
        c2, q = overlap(m, gamma[i])
        low, high = 0.0, math.log1p(m)
        best, least = 0.0, math.inf
        probe = SHRINK * high
        first = True
        while first or high - low > TOLERANCE:
            value = _objective(code, probe, m, c2, q)
            if first or value < least or (not value > least and (probe < best) == ties_go_left):
                best, least, probe = probe, value, best
            if not first:
                low, high = (probe, high) if probe < best else (low, probe)
            far = low if best - low > high - best else high
            probe, first = best + (1 - SHRINK) * (far - best), False
        out[i] = 1.0 if low == 0 else min(math.exp(best), spikes[i])
