"""Follow each asset's volatility through time, from earlier rows only.

The constants were chosen on daily stock returns up to 2006; docs/portfolios.md has the method.
"""

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel

# The gains of averages of squared returns, from their half-lives in rows.
FAST, SLOW, COMMON = (1 - 0.5 ** (1 / half_life) for half_life in (5, 180, 4))
FAST_SHARE = 0.3  # of an asset's own variance
COMMON_POWER = 0.5  # Less than 1, since the fast averages hold part of the same news.
# In standard deviations. A larger return is a split or a one-off, and says no more than this.
CLIP = 5.0  # test_an_unadjusted_split_is_survived
FEWEST = 5  # returns, so that their median is safe from two wild ones
# From so many zeros in a row on, a price is not being quoted. Its variance must not fade away.
STALE = 10  # test_a_halted_stock_does_not_look_safe


@inline
def _start(returns: Array, standard: Array) -> float:
    """An asset's first variance. Its first returns are put into `standard` in that unit."""
    first = np.flatnonzero(np.abs(returns) > 0)
    sizes = np.abs(returns[first])
    variance = np.mean(np.minimum(sizes, CLIP * np.median(sizes)) ** 2)
    for row in first:
        standard[row] = min(max(returns[row] / np.sqrt(variance), -CLIP), CLIP)
    return float(variance)


@kernel
def follow_volatility(
    returns: Array, lasting: float, standard: Array, foreseen: Array, jumps: Array
) -> None:
    """Fill `standard` with the returns over their volatility, and `foreseen` with that ahead.

    Both come full of NaN, which stays where nothing is known. `foreseen` has one more row, and
    its row t rests on ``returns[:t]``. `lasting` is how much of the recent news it keeps.
    `jumps`, which comes as zeros, gets the variance by asset that clipping took from each row's
    largest return.
    """
    rows, p = returns.shape
    fast, slow, common = np.zeros(p), np.zeros(p), 1.0
    counts, zeros = np.zeros(p, np.int64), np.zeros(p, np.int64)
    for t in range(rows):
        level, surprise, traded = common**COMMON_POWER, 0.0, 0
        for j in range(p):
            value = returns[t, j]
            if np.isnan(value):
                continue
            zeros[j] = zeros[j] + 1 if value == 0 else 0
            if zeros[j] >= STALE:
                if zeros[j] == STALE and counts[j] == 0:  # Zeros stand for the time before listing.
                    standard[:t, j] = np.nan
                continue
            if counts[j] < FEWEST:
                standard[t, j] = 0.0
                counts[j] += value != 0
                if counts[j] == FEWEST:
                    fast[j] = slow[j] = _start(returns[: t + 1, j], standard[: t + 1, j])
                continue
            counts[j] += 1
            own = FAST_SHARE * fast[j] + (1 - FAST_SHARE) * slow[j]
            volatility = np.sqrt(own * level)
            standard[t, j] = min(max(value / volatility, -CLIP), CLIP)
            square = (standard[t, j] * volatility) ** 2
            fast[j] += max(FAST, 1 / counts[j]) * (square - fast[j])
            slow[j] += max(SLOW, 1 / counts[j]) * (square - slow[j])
            surprise += square / own
            jumps[t] = max(jumps[t], (value / volatility) ** 2 - CLIP**2)
            traded += 1
        if traded:
            common += COMMON * (surprise / traded - common)
            jumps[t] /= traded
        level, share = common ** (COMMON_POWER * lasting), FAST_SHARE * lasting
        for j in range(p):
            if counts[j] >= FEWEST:
                # A variance from few returns may be far too low: take Student's t for the next.
                own = (share * fast[j] + (1 - share) * slow[j]) * counts[j] / (counts[j] - 2)
                foreseen[t + 1, j] = np.sqrt(own * level)
