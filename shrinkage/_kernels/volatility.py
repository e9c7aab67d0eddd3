"""Moving averages of returns. Row t of each result rests on the rows before t."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array, inline, kernel


class Rules(NamedTuple):
    """The constants of these kernels, which `_forecast.volatility` chooses and explains."""

    fast_gain: float
    slow_gain: float
    fast_share: float
    clip: float
    fewest: int
    break_ratios: tuple[float, ...]
    break_evidence: tuple[float, ...]
    most_evidence: float


@kernel
def moving_average(values: Array, gain: float) -> Array:
    """Exponential averages of (rows, p), from zero."""
    rows, p = values.shape
    means = np.zeros((rows + 1, p))
    for t in range(rows):
        for j in range(p):
            mean = means[t, j]
            means[t + 1, j] = mean + gain * (values[t, j] - mean)
    return means


@kernel
def follow_mean(assets: Array, gain: float, least_spread: float, rules: Rules) -> Array:
    """For returns (p, rows): a moving Huber mean, and the mean absolute deviation from it.

    The result is (2, p, rows + 1). Both start from an asset's first returns, and those values
    stand for the rows before as well. Deviations are clipped at a multiple of their usual size,
    to which `least_spread` times the mean is added.
    """
    p, rows = assets.shape
    found = np.zeros((2, p, rows + 1))
    for j, returns in enumerate(assets):
        mean = spread = 0.0
        count = 0
        for t, value in enumerate(returns):
            start = t + 1
            if not np.isnan(value):
                count += 1
                if count == rules.fewest:
                    so_far = returns[:start]
                    first = so_far[~np.isnan(so_far)]
                    mean = np.median(first)
                    spread = np.mean(np.abs(first - mean))
                    start = 0
                elif count > rules.fewest:
                    bound = rules.clip * (spread + least_spread * abs(mean))
                    deviation = min(max(value - mean, -bound), bound)
                    step = max(gain, 1 / count)
                    mean += step * deviation
                    spread += step * (abs(deviation) - spread)
            for row in range(start, t + 2):
                found[0, j, row] = mean
                found[1, j, row] = spread
    return found


@inline
def _first_variance(returns: Array, clip: float) -> tuple[float, int]:
    """The mean square of the returns, clipped at a multiple of their median, and their number."""
    sizes = np.abs(returns[~np.isnan(returns)])
    return np.mean(np.minimum(sizes, clip * np.median(sizes[sizes > 0])) ** 2), len(sizes)


@kernel
def follow_variance(assets: Array, rules: Rules) -> Array:
    """For returns (p, rows): two averages of the clipped squares, and the number of rows in them.

    The result is (3, p, rows + 1), with NaN before an asset's first returns. The averages start
    again from where a CUSUM (Page, 1954) places a rise or a fall of the variance.
    """
    p, rows = assets.shape
    found = np.full((3, p, rows + 1), np.nan)
    costs = np.log(np.array(rules.break_ratios))
    sides = len(costs)
    for j, returns in enumerate(assets):
        fast = slow = count = np.nan
        moves = 0
        evidence = np.zeros(sides)
        since = np.zeros(sides, np.int64)
        for t, value in enumerate(returns):
            after = t + 1
            moves += abs(value) > 0
            start = 0 if moves == rules.fewest and np.isnan(count) else -1
            if not np.isnan(value + count):
                variance = slow + rules.fast_share * (fast - slow)
                square = min(value**2, rules.clip**2 * variance)
                count += 1
                fast += max(rules.fast_gain, 1 / count) * (square - fast)
                slow += max(rules.slow_gain, 1 / count) * (square - slow)
                for side, cost in enumerate(costs):
                    if value == 0 and cost < 0:  # A coarse price is no sign of calm.
                        continue
                    if evidence[side] <= 0:
                        evidence[side] = 0
                        since[side] = t
                    gain = value**2 / variance * (1 - 1 / rules.break_ratios[side]) - cost
                    evidence[side] += min(gain / 2, rules.most_evidence)
                    if evidence[side] > rules.break_evidence[side]:
                        start = since[side]
            if start >= 0:
                fast, known = _first_variance(returns[start:after], rules.clip)
                slow = fast
                count = max(known, rules.fewest)
                evidence[:] = 0
            found[0, j, after] = fast
            found[1, j, after] = slow
            found[2, j, after] = count
    return found
