"""Find the η that minimises a 2×2 loss: Donoho, Gavish and Johnstone (2013), eq. (6.2).

Golden section compares values, and near a flat minimum only their rounding differs, which is not
the same on every processor. The slope still has a clear sign there, so bisection on it finishes.
"""

import math

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.losses import overlap, pair_loss

GOLDEN = (3 - math.sqrt(5)) / 2
CLEAR = 1e-8  # Losses that differ by this share are far from tied by rounding.
TOLERANCE = 1e-10  # on log η
STEP = 1e-30  # imaginary, so nothing is subtracted and it can be this small
# At c = 0 an operator norm is constant over a whole range of η, and just above that even its slope
# is mostly rounding. Raising c² to this moves η* by no more than the same share.
LEAST_OVERLAP = 1e-7  # test_the_minimiser_ends_at_the_exact_shrinker


@inline
def _golden_section(code: int, m: float, c2: float, q: float) -> tuple[float, float]:
    """Narrow the range of log η for as long as the values tell which way to go."""
    low, high = 0.0, math.log1p(m)
    best = GOLDEN * high
    least = pair_loss(code, math.expm1(best), m, c2, q)
    while high - low > TOLERANCE:
        probe = best + GOLDEN * ((low if best - low > high - best else high) - best)
        value = pair_loss(code, math.expm1(probe), m, c2, q)
        if not abs(value - least) > CLEAR * least:
            break
        if value < least:
            best, least, probe = probe, value, best
        low, high = (probe, high) if probe < best else (low, probe)
    return low, high


@kernel
def minimise(code: int, spikes: Array, gamma: Array, out: Array) -> None:
    """Write the best η for each population spike into `out`."""
    for i in range(out.size):
        m = spikes[i] - 1
        if not 0 < m < math.inf:
            out[i] = spikes[i]
            continue
        c2, q = overlap(m, gamma[i])
        if codes.O1 <= code <= codes.O7 and c2 < LEAST_OVERLAP:
            c2, q = LEAST_OVERLAP, m * (1 - LEAST_OVERLAP)
        low, high = _golden_section(code, m, c2, q)
        while high - low > TOLERANCE:
            middle = (low + high) / 2
            x = math.expm1(middle)
            rising = pair_loss(code, complex(x, STEP * x), m, c2, q).imag > 0
            low, high = (low, middle) if rising else (middle, high)
        out[i] = 1.0 if low == 0 else min(math.exp(high), spikes[i])
