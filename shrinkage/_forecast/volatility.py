"""Each asset's volatility: from its own returns, and from the others' as far as it follows them.

The constants were chosen on daily stock returns up to 2006; docs/portfolios.md has the method.
"""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.volatility import Rules, follow_variance, moving_average


def gain(half_life: float) -> float:
    """The weight of the latest row in an exponential average."""
    return 1 - 0.5 ** (1 / half_life)


RULES = Rules(
    fast_gain=gain(5),
    slow_gain=gain(180),
    fast_share=0.25,  # test_one_wild_asset_is_followed_within_days
    # In standard deviations. A larger return is a split or a one-off, and says no more than this.
    clip=5.0,  # test_an_unadjusted_split_is_survived
    fewest=5,  # returns, so that their median is safe from two wild ones
    # A break is a run of returns that is so many nats likelier at such a multiple of the variance.
    # A rise takes three jumps, since a wrong price gives two. A tenfold fall in volatility takes
    # six weeks. A milder one takes months, since a takeover may still fall through.
    break_ratios=(100.0, 1 / 100, 1 / 16),  # test_a_run_of_jumps_is_believed
    break_evidence=(55.0, 55.0, 110.0),  # test_a_run_of_calm_is_believed
    most_evidence=22.0,  # from one return; test_a_run_of_jumps_is_believed
)
# In standard deviations, in a calm row. The bound rises with the peers' own moves, since a jump of
# them all is a crash; test_a_crash_of_all_assets_is_no_outlier
OUTLIER = 7.0  # test_bad_prices_leave_the_other_assets_alone
PEER_GAIN = gain(4)
# Less than all of the peers' recent surprise counts, since the fast average holds part of it.
PEER_POWER = 0.5  # test_a_crisis_is_followed_within_days
# Peers count by their squared correlation, which is measured anew after so many rows.
PEER_REVIEW = 50  # test_a_crash_in_one_class_leaves_another_alone
PEER_DECAY = 0.85  # from one review to the next, which is a half-life of about 200 rows
# The least weight of a peer, which is below the noise of a squared correlation.
ANY_PEER = 1e-3  # test_a_crisis_is_followed_within_days
# In a wider panel all count alike, which needs no p×p matrix.
MOST_PEERS = 2000  # test_wide_panels_need_no_matrix_of_peers
# An asset follows its peers by the slope of its surprises on theirs: not at all up to the first
# slope, and fully from the second. Stocks differ mostly by noise, and lie beyond that.
SLOPES = 0.05, 0.25  # test_a_crash_in_one_class_leaves_another_alone
SLOPE_GAIN = gain(125)
SLOPE_RIDGE = 0.05  # It pulls the slope toward 1.


class Volatility(NamedTuple):
    """What the returns of a panel show before each of its rows. NaN is unknown."""

    standard: Array  # (rows, p): returns over their foreseen volatility, not yet clipped
    clipped: Array  # (rows, p): the same, clipped; zero for jumps that no other asset shared
    foreseen: Array  # (rows + 1, p): volatilities over the horizon
    ages: Array  # (rows + 1, p): returns since the listing or the last break
    peers: Array  # (2, rows, p): the weighted sum of the others' surprises, and of their weights


def _surprises(shocks: Array) -> Array:
    """Each clipped square less 1, and its weight: (2, rows, p), with zeros for NaN."""
    seen = ~np.isnan(shocks)
    return np.stack([np.fmin(shocks**2, seen * RULES.clip**2) - seen, seen])


def _peer_sums(shocks: Array) -> Array:
    """Sum the `_surprises` over the other assets, by how their earlier `shocks` correlate."""
    terms = _surprises(shocks)
    shocks = np.nan_to_num(shocks).clip(-RULES.clip, RULES.clip)
    rows, p = shocks.shape
    sums = ANY_PEER * (terms.sum(-1, keepdims=True) - terms)
    gram: Any = 0
    for start in range(PEER_REVIEW, rows * (p <= MOST_PEERS), PEER_REVIEW):
        latest = shocks[start - PEER_REVIEW : start]
        gram = PEER_DECAY * gram + latest.T @ latest
        inverse = 1 / (gram.diagonal() + 1)
        weights = gram**2 * inverse * inverse[:, None]
        np.fill_diagonal(weights, 0)
        coming = slice(start, start + PEER_REVIEW)
        sums[..., coming, :] += terms[..., coming, :] @ weights
    return sums


def _mean_surprise(peers: Array) -> Array:
    sums, weights = peers
    return sums / (weights + TINY)


def _variances(returns: Array) -> tuple[Array, Array, Array]:
    """The variance before each row, its slow part, and the number of returns behind them."""
    fast, slow, ages = follow_variance(np.ascontiguousarray(returns.T), RULES).mT.copy()
    return slow + RULES.fast_share * (fast - slow), slow, ages


def follow_volatility(returns: Array, lasting: float, peers: Array | None = None) -> Volatility:
    """Follow `returns`, (rows, p), beside each other or beside the given `peers`.

    `lasting` is the share of recent news that holds over the horizon. A surprise is a squared
    return over the asset's own variance, less 1.
    """
    variances, slow, ages = _variances(returns)
    shocks = returns / np.sqrt(variances[:-1])
    # An outlier, such as a wrong price or a split, raises its asset's forecast and no other. So
    # the shocks that the others see are measured by a variance that leaves it out.
    turmoil = _mean_surprise(_peer_sums(shocks) if peers is None else peers)
    bounds = OUTLIER * np.sqrt(1 + turmoil.clip(0))
    usual = _variances(np.where(np.abs(shocks) > bounds, np.nan, returns))[0]
    shocks = returns / np.sqrt(usual[:-1])
    outliers = np.abs(shocks) > bounds
    shocks[outliers] = np.nan
    own, seen = _surprises(shocks)
    if peers is None:
        peers = _peer_sums(shocks)
    others = seen * _mean_surprise(peers)
    cross, square = (moving_average(others * x, SLOPE_GAIN) + SLOPE_RIDGE for x in (own, others))
    news, weight = (moving_average(x, PEER_GAIN) for x in peers)
    following = np.interp(cross / square, SLOPES, (0, 1))
    level = 1 + following * news / (weight + ANY_PEER**2)
    # Averages that began since that news came hold it already; test_a_crash_is_not_counted_twice
    level **= PEER_POWER * (1 - (1 - PEER_GAIN) ** (ages - RULES.fewest))
    # An asset's first returns are measured by the variance that they give.
    is_new = np.isnan(ages)
    first = np.take_along_axis(variances, is_new.argmin(0, keepdims=True), 0)
    standard = returns / np.sqrt(np.where(is_new, first, usual * level)[:-1])
    # A new asset's variance may be far too low, so its next return is taken to follow Student's t;
    # test_a_new_listing_is_not_understated
    dof = np.fmax.accumulate(ages)
    ahead = (slow + lasting * (variances - slow)) * level**lasting * dof / (dof - 2)
    clipped = np.where(outliers, 0, standard.clip(-RULES.clip, RULES.clip))
    return Volatility(standard, clipped, np.sqrt(ahead), ages, peers)
