"""Read a panel of returns: what its zeros mean, and which assets each forecast can speak of."""

from typing import NamedTuple

import numpy as np

from shrinkage._forecast.means import steady_means
from shrinkage._forecast.volatility import RULES, Volatility, follow_volatility
from shrinkage._kernels.jit import Array
from shrinkage._kernels.volatility import moving_average

WINDOW = 500  # rows; longer windows score within 0.002 nats
HALF_LIFE = 200  # rows; from 125 to 500 scores within 0.002 nats
# From so many rows without a move on, a price is not being quoted. Its variance must not fade away.
STALE = 10  # test_a_halted_stock_does_not_look_safe
NEWS_LIFE = 20  # rows, beyond which recent news fades like the root of the horizon
WEEK = 7
# A market is shut if a row has this many zeros, plus this multiple of the number in recent rows.
SHUT_ZEROS = 3  # test_the_zeros_of_a_shut_market_are_no_calm
SHUT_RATIO = 2.5


class Panel(NamedTuple):
    """Rows in which nothing moved are left out."""

    returns: Array  # (rows, p), less their `means`, with NaN wherever there was no trading
    means: Array  # (rows + 1, p)
    log_prices: Array  # (rows + 1, p): before each row, from zero
    shut: Array  # (rows, p): the zeros and gaps of a market that was shut
    idle: Array  # (rows + 1, p): rows since an asset last moved
    resumed: Array  # (rows, p): the moves of prices that had been carried forward
    one_row: Array  # (rows, p): the returns that follow no gap, across which they may have moved
    known: Array  # (rows + 1, p): returns so far
    constant: Array  # (rows + 1, p): whether an asset has had one return all along, as cash has
    stops: Array  # for each position in the data, the number of these rows before it
    volatility: Volatility
    horizon: int
    lasting: float  # the share of recent news that holds over the horizon
    ranks: Array  # (p,): an order of the assets that depends on their first returns alone
    tradable_only: bool = False  # whether an asset that has stopped counts as not listed

    def listed(self, stops: Array) -> Array:
        """Which assets the model can be fitted to, for each forecast."""
        counts = self.known[stops] - self.known[np.maximum(stops - WINDOW, 0)]
        started = self.volatility.foreseen[stops] > 0
        barred = self.constant[stops] | self.tradable_only & (self.idle[stops] >= STALE)
        return (counts >= RULES.fewest) & started & ~barred

    def stopped(self, stops: Array) -> Array:
        return self.listed(stops) & (self.idle[stops] >= STALE)

    def growth(self, since: int, rows: Array | slice, assets: Array | slice) -> Array:
        """The prices before these `rows`, over those before the row `since`."""
        logs = self.log_prices[rows][:, assets] - self.log_prices[since, assets]
        return np.exp(logs.clip(-20, 20))  # Returns in percent would overflow.


def sums_before(values: Array) -> Array:
    """The sum of the `values` before each row, and before the end."""
    return np.pad(values.cumsum(0), ((1, 0), (0, 0)))


def _rows_since(marks: Array) -> Array:
    """How many rows lie between each row, or the end, and the last of the `marks` before it."""
    rows = np.arange(1, len(marks) + 1, dtype=np.int32)[:, None]
    return np.pad(rows - np.maximum.accumulate(rows * marks), ((1, 0), (0, 0)))


def _shut_markets(zeros: Array) -> Array:
    """The zeros and gaps that recur every week, or that many more assets share than usually do."""
    earlier = np.pad(zeros, ((3 * WEEK, 0), (0, 0)))
    weekly = np.all([earlier[k * WEEK :][: len(zeros)] for k in range(3)], 0)
    counts = zeros.sum(1, float, keepdims=True)
    sums = moving_average(np.c_[counts, np.ones(len(zeros))], 1 / (10 * WEEK))[1:]
    usual = sums[:, :1] / sums[:, 1:]
    return zeros & (weekly | (counts >= SHUT_ZEROS + SHUT_RATIO * usual))


def read_panel(returns: Array, horizon: int) -> Panel:
    moves = np.abs(returns) > 0
    trading = moves.any(1)
    stops = np.append(0, trading.cumsum())
    idle = _rows_since(moves[trading])
    recent = idle[stops[1:]] < STALE
    begun = np.maximum.accumulate(moves)
    zeros = (returns == 0) & recent
    # A few zeros before the first move count as a shut market, which needs no imputation.
    shut = (_shut_markets(~moves & begun & recent) | zeros & ~begun)[trading]

    given = returns[trading].astype(float)
    moves = moves[trading]
    constant = sums_before(~np.isnan(given)) >= RULES.fewest
    constant[1:] &= np.fmax.accumulate(given) == np.fmin.accumulate(given)
    returns = np.where((moves | zeros[trading] & ~shut) & ~constant[1:], given, np.nan)
    logs = sums_before(np.log1p(np.nan_to_num(returns).clip(-0.99)))

    # The move of a price that was carried forward has the variance of all the rows that it spans.
    carried = _rows_since(given != 0)[:-1]
    resumed = moves & (carried >= STALE) & (sums_before(moves)[:-1] > 0)
    returns /= np.sqrt(1 + resumed * carried)

    seen = ~np.isnan(returns)
    known = sums_before(seen)
    means = steady_means(returns, known)
    returns -= means[:-1]
    lasting = (1 + (horizon - 1) / NEWS_LIFE) ** -0.5
    volatility = follow_volatility(returns, lasting)
    # Draws go by this order and not by the columns', and a later listing does not disturb it.
    first = np.sum(volatility.standard, 0, where=seen & (known[1:] == 1))
    ranks = np.lexsort((first, np.isnan(volatility.ages).sum(0))).argsort()
    return Panel(
        returns=returns,
        means=means,
        log_prices=logs,
        shut=shut,
        idle=idle,
        resumed=resumed,
        one_row=seen & (_rows_since(seen)[:-1] == 0),
        known=known,
        constant=constant,
        stops=stops,
        volatility=volatility,
        horizon=horizon,
        lasting=lasting,
        ranks=ranks,
    )
