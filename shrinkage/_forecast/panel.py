"""Read a panel of returns: what its zeros mean, and which assets each forecast can speak of."""

from typing import Any, NamedTuple

import numpy as np

from shrinkage._forecast.means import steady_means
from shrinkage._forecast.volatility import RULES, Volatility, follow_volatility, gain
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.volatility import moving_average

WINDOW = 500  # rows; longer windows score within 0.002 nats
HALF_LIFE = 200  # rows; from 125 to 500 scores within 0.002 nats
# From so many rows without a move on, a price is not being quoted. Its variance must not fade away.
STALE = 10  # test_a_halted_stock_does_not_look_safe
# A return under this share of the asset's largest so far is no move: an adjusted price that stands
# still wobbles in its last digit. The largest counts as 1 at most, since more may be a mistake.
ROUNDING = 5e-5  # test_a_halted_price_may_wobble_in_its_last_digit
# Beyond so many rows, recent news fades like the root of the horizon.
NEWS_LIFE = 20  # test_a_crisis_is_followed_within_days

WEEK = 7
WEEKS_BACK = 7, 14, 21  # test_the_zeros_of_a_shut_market_are_no_calm
# Of the rows in a week. With more zeros, it is the asset that is seldom priced.
MOST_SHUT = 3  # test_a_price_that_is_seldom_quoted_keeps_its_volatility
# A market is shut if a row has this many zeros, plus this multiple of the number in recent rows.
SHUT_ZEROS = 3  # test_the_zeros_of_a_shut_market_are_no_calm
SHUT_RATIO = 2.5
SHUT_HALF_LIFE = 50  # rows, so that the usual number spans several weeks


class Panel(NamedTuple):
    """Rows in which nothing moved are left out."""

    returns: Array  # (rows, p), less their `means`, with NaN wherever there was no trading
    means: Array  # (rows + 1, p)
    log_prices: Array  # (rows + 1, p): before each row, from zero
    shut: Array  # (rows, p): the zeros and gaps of a market that was shut
    open_share: Array  # (rows + 1, p): the recent share of rows in which it was not
    resumed: Array  # (rows, p): the moves of prices that had been carried forward
    one_row: Array  # (rows, p): the returns that follow no gap, across which they may have moved
    listed: Array  # (rows + 1, p): the assets that the model can be fitted to
    stopped: Array  # (rows + 1, p): those of them that have not moved lately
    constant: Array  # (rows + 1, p): whether an asset has had one return all along, as cash has
    stops: Array  # for each position in the data, the number of these rows before it
    volatility: Volatility
    horizon: int
    lasting: float  # the share of recent news that holds over the horizon
    ranks: Array  # (p,): an order of the assets that depends on their first returns alone

    def growth(self, since: int, rows: Array | slice, assets: Any = ...) -> Array:
        """The prices before these `rows`, over those before the row `since`."""
        logs = self.log_prices[rows][:, assets] - self.log_prices[since, assets]
        return np.exp(logs.clip(-20, 20))  # Returns in percent would overflow.


def _sums_before(values: Array) -> Array:
    """The sum of the `values` before each row, and before the end."""
    return np.pad(values.cumsum(0), ((1, 0), (0, 0)))


def recent_counts(marks: Array, rows: int) -> Array:
    """The number of `marks` in so many `rows` before each row, and before the end."""
    counts = _sums_before(marks)
    counts[rows:] -= counts[:-rows]
    return counts


def _recent_means(values: Array, half_life: float) -> Array:
    """Exponential averages of the rows before each row, and before the end."""
    weights = np.ones(values.shape)
    latest = gain(half_life)
    return moving_average(weights * values, latest) / (moving_average(weights, latest) + TINY)


def _run_lengths(marks: Array, ends: Array) -> Array:
    """The number of `marks` before each row, and before the end, since the last of the `ends`."""
    counts = _sums_before(marks)
    counts[1:] -= np.maximum.accumulate(counts[1:] * ends)
    return counts


def _shut_markets(zeros: Array) -> Array:
    """The zeros and gaps that recur every week, or that many more assets share than usually do."""
    weekly = np.all([np.roll(zeros, lag, 0) for lag in WEEKS_BACK], 0)
    weekly[: max(WEEKS_BACK)] = False  # These rows have rolled round from the end.
    weekly &= recent_counts(zeros, WEEK)[1:] <= MOST_SHUT
    counts = zeros.sum(1, keepdims=True)
    usual = _recent_means(counts, SHUT_HALF_LIFE)[1:]
    return zeros & (weekly | (counts >= SHUT_ZEROS + SHUT_RATIO * usual))


def read_panel(given: Array, horizon: int) -> Panel:
    sizes = np.abs(given)
    rounding = ROUNDING * np.fmax.accumulate(sizes).clip(max=1)
    moves = sizes > rounding
    trading = moves.any(1, keepdims=True)
    kept = np.flatnonzero(trading)
    quoted = _run_lengths(trading & ~moves, moves)[1:] < STALE
    begun = np.maximum.accumulate(moves)
    zeros = sizes <= rounding
    # A few zeros before the first move count as a shut market, which needs no imputation.
    shut = _shut_markets(~moves & begun & quoted) | zeros & quoted & ~begun

    # The move of a price that was carried forward has the variance of all the rows that it spans.
    # Once that has happened, the asset's shorter runs of zeros are read in the same way.
    carried = _run_lengths(zeros & begun, ~zeros)[:-1]
    resumed = moves & (carried >= STALE)
    is_carried = recent_counts(resumed, WINDOW)[1:] > 0
    open_zeros = zeros & trading & ~shut
    spans = 1 + np.where(resumed, carried, is_carried * _run_lengths(open_zeros, ~zeros)[:-1])
    counted = moves | open_zeros & quoted & ~is_carried

    given = given[kept].astype(float)
    constant = _sums_before(~np.isnan(given)) >= RULES.fewest
    constant[1:] &= np.fmax.accumulate(given) == np.fmin.accumulate(given)
    seen = counted[kept] & ~constant[1:]
    log_prices = _sums_before(np.log1p(np.where(seen, given, 0).clip(-0.99)))
    returns = np.where(seen, given / np.sqrt(spans[kept]), np.nan)
    known = _sums_before(seen)
    means = steady_means(returns, known)
    returns -= means[:-1]
    lasting = (1 + (horizon - 1) / NEWS_LIFE) ** -0.5
    volatility = follow_volatility(returns, lasting)
    listed = (recent_counts(seen, WINDOW) >= RULES.fewest) & (volatility.foreseen > 0) & ~constant
    # Draws go by this order and not by the columns', and a later listing does not disturb it.
    first = np.sum(volatility.standard, 0, where=seen & (known[1:] == 1))
    ranks = np.lexsort((first, np.isnan(volatility.ages).sum(0))).argsort()
    shut = shut[kept]
    return Panel(
        returns=returns,
        means=means,
        log_prices=log_prices,
        shut=shut,
        open_share=1 - _recent_means(shut, HALF_LIFE),
        resumed=resumed[kept],
        one_row=recent_counts(seen, 2)[1:] == 2,
        listed=listed,
        stopped=listed & (recent_counts(moves[kept], STALE) == 0),
        constant=constant,
        stops=np.append(0, trading.cumsum()),
        volatility=volatility,
        horizon=horizon,
        lasting=lasting,
        ranks=ranks,
    )
