"""Find the η that minimises a 2×2 loss: Donoho, Gavish and Johnstone (2013), eq. (6.2).

Golden section compares values, and near a flat minimum only their rounding differs, which is not
the same on every processor. The slope still has a clear sign there, so it breaks such ties.
"""

import math

from shrinkage._kernels.jit import Array, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    absolute,
    any_lane,
    at_least,
    at_most,
    exp,
    imag,
    load,
    log,
    real,
    splat,
    store,
    where,
)
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import load_gamma
from shrinkage._kernels.spiked.losses import overlap, pair_loss

GOLDEN = (3 - math.sqrt(5)) / 2
CLEAR = 1e-8  # Losses that differ by this share are far from tied by rounding.
TOLERANCE = 1e-10  # on log η
STEP = 1e-30j  # imaginary, so nothing is subtracted and it can be this small
# At c = 0 an operator norm is constant over a whole range of η, and just above that even its slope
# is mostly rounding. Raising c² to this moves η* by no more than the same share.
LEAST_OVERLAP = 1e-7  # test_the_minimiser_ends_at_the_exact_shrinker


@kernel
def minimise(code: int, spikes: Array, gamma: Array, out: Array) -> None:
    """Write the best η for each finite population spike into `out`."""
    for i in range(0, out.size, WIDTH):
        count = out.size - i
        ell = at_least(load(spikes, i, count), 1.0)
        m = ell - 1.0
        c2, q = overlap(m, load_gamma(gamma, i, count))
        if codes.O1 <= code <= codes.O7:
            q = where(c2 < LEAST_OVERLAP, m * (1 - LEAST_OVERLAP), q)
            c2 = at_least(c2, LEAST_OVERLAP)
        low = splat(0.0)  # The search is on log η.
        best = splat(0.0)
        high = log(ell)
        least = splat(math.inf)
        moving = high > TOLERANCE
        while any_lane(moving):
            probe = best + GOLDEN * (where(best - low > high - best, low, high) - best)
            eta = exp(probe)
            loss = pair_loss(code, eta + (eta - 1.0) * STEP, m, c2, q)
            value = real(loss)
            change = value - least
            slope = where(imag(loss) > 0.0, 1.0, -1.0)
            clear = absolute(change) > CLEAR * value
            better = where(clear, change, slope * (probe - best)) < 0.0
            worse = where(better, best, probe)
            best = where(better, probe, best)
            least = where(better, value, least)
            low = where(moving & (worse < best), worse, low)
            high = where(moving & (worse > best), worse, high)
            moving = high - low > TOLERANCE
        store(out, i, where(low <= 0.0, at_most(ell, 1.0), at_most(exp(high), ell)), count)
