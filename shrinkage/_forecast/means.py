"""The mean return of an asset that plainly has one, such as a bill fund's yield.

A stock's mean is lost in its noise, so that zero is the better guess.
"""

import numpy as np

from shrinkage._forecast.volatility import RULES, gain
from shrinkage._kernels.jit import Array
from shrinkage._kernels.volatility import follow_mean

# A yield drifts with the interest rate. Following it this fast adds 3% to the variance.
MEAN_GAIN = gain(10)  # test_a_steady_yield_is_no_risk
# A slow mean is plain if its square, in squared mean deviations, is over PLAIN + CHANCE/(n − 3)
# for n returns. A smaller one adds under a tenth to the volatility, or is within five standard
# errors of zero; the 3 is for the tails of Student's t.
PLAIN = 0.25  # test_stocks_have_no_mean
CHANCE = 40.0
# This share of the mean is left in, so that a rate which is fixed for months keeps a variance.
LEAST_SPREAD = 1e-3  # test_a_rate_that_moves_in_steps


def steady_means(returns: Array, counts: Array) -> Array:
    """The mean before each of the `returns`, and after them; (rows + 1, p), as their `counts`."""
    assets = np.ascontiguousarray(returns.T)
    recent = follow_mean(assets, MEAN_GAIN, LEAST_SPREAD, RULES)[0].T
    mean, spread = follow_mean(assets, RULES.slow_gain, LEAST_SPREAD, RULES).mT
    plain = mean**2 > spread**2 * (PLAIN + CHANCE / (np.maximum(counts, RULES.fewest) - 3))
    return plain * recent * (1 - LEAST_SPREAD)
