"""Daily covariance forecasts of stock returns, beside skfolio's, on periods not used for tuning."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from skfolio.datasets import load_sp500_dataset
from skfolio.moments import EWCovariance, RegimeAdjustedEWCovariance
from sklearn.covariance import ledoit_wolf

import shrinkage
from benchmarks.common import load, print_header, print_row
from benchmarks.timing import best_times

Forecaster = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (returns, days) -> matrices

STOCKS = 100
SPLIT = 0.35
TUNED_ROWS = 750
TUNED_UNTIL = "2006-12-31"
CRISES = {
    "Sep–Dec 2008": ("2008-09", "2008-12"),
    "Jun–Dec 2009": ("2009-06", "2009-12"),
    "Feb–Apr 2020": ("2020-02", "2020-04"),
}


def windows(returns: np.ndarray, days: np.ndarray, length: int) -> np.ndarray:
    """The rows before each of some consecutive days."""
    rows = returns[days[0] - length : days[-1]]
    return np.lib.stride_tricks.sliding_window_view(rows, length, axis=0).mT


def rolling(half_life: float | None, returns: np.ndarray, days: np.ndarray) -> np.ndarray:
    return shrinkage.estimate(windows(returns, days, 500), half_life=half_life).matrix


def linear(returns: np.ndarray, days: np.ndarray) -> np.ndarray:
    return np.array([ledoit_wolf(rows)[0] for rows in windows(returns, days, 500)])


def streamed(kind: type, returns: np.ndarray, days: np.ndarray) -> np.ndarray:
    # The repair changes no definite matrix, and takes most of the time.
    model = kind(nearest=False)
    spans = zip([0, *days[:-1]], days, strict=True)
    return np.array([model.partial_fit(returns[a:b]).covariance_.copy() for a, b in spans])


METHODS: dict[str, Forecaster] = {
    "`forecast`": lambda returns, days: shrinkage.forecast(returns, at=days).matrix,
    "`estimate`, 500 days": partial(rolling, None),
    "`estimate`, half-life 60": partial(rolling, 60),
    "Ledoit–Wolf, 500 days": linear,
    "`EWCovariance`": partial(streamed, EWCovariance),
    "`RegimeAdjustedEWCovariance`": partial(streamed, RegimeAdjustedEWCovariance),
}


def scores(matrices: np.ndarray, realised: np.ndarray) -> tuple[float, float, float, float]:
    """The mean and median log-likelihood by stock; the least-risk volatility and daily turnover."""
    solved = np.linalg.solve(matrices, np.stack([realised, np.ones_like(realised)], -1))
    distances = np.vecdot(realised, solved[..., 0])
    logdets = np.linalg.slogdet(2 * np.pi * matrices)[1]
    likelihoods = -(distances + logdets) / (2 * realised.shape[1])
    weights = solved[..., 1] / solved[..., 1].sum(1, keepdims=True)
    volatility = np.vecdot(weights, realised).std() * 252**0.5
    turnover = np.abs(np.diff(weights, axis=0)).sum(1).mean()
    return likelihoods.mean(), np.median(likelihoods), volatility, turnover


def formatted(mean: float, median: float, volatility: float, turnover: float) -> list[str]:
    return [f"{mean:.3f}", f"{median:.3f}", f"{volatility:.2%}", f"{turnover:.0%}"]


def hundreds_of_stocks(title: str, returns: np.ndarray) -> None:
    days = np.arange(TUNED_ROWS, len(returns))
    sets = np.split(returns[:, : 4 * STOCKS], 4, axis=1)
    print_header(title, "Method", "Mean likelihood", "Median", "Volatility", "Turnover")
    for name, method in METHODS.items():
        print_row(name, *formatted(*np.mean([scores(method(X, days), X[days]) for X in sets], 0)))


def long_panel(panel: pd.DataFrame) -> None:
    returns = panel.to_numpy()
    days = np.flatnonzero(panel.index > TUNED_UNTIL)
    columns = [
        "Mean likelihood",
        "Median",
        "Volatility",
        "Turnover",
        *CRISES,
        "Distance from 1",
    ]
    print_header("skfolio's 20 stocks, 2007 to 2022", "Method", *columns)
    for name, method in METHODS.items():
        matrices = method(returns, days)
        # The equal-weight portfolio's realised and predicted variance, but for a common factor.
        realised = pd.Series(returns[days].sum(1) ** 2, panel.index[days])
        predicted = pd.Series(matrices.sum((1, 2)), panel.index[days])
        ratios = np.sqrt([(realised / predicted)[a:b].mean() for a, b in CRISES.values()])
        cells = [f"{ratio:.2f}" for ratio in (*ratios, np.abs(ratios - 1).mean())]
        print_row(name, *formatted(*scores(matrices, returns[days])), *cells)


def mixed_returns(stocks: np.ndarray) -> np.ndarray:
    """Real stocks, and made up: a fund of them, ten steady bonds, and cash."""
    noise = np.random.default_rng(0).standard_normal((len(stocks), 12))
    fund = stocks.mean(1) + 1e-4 * noise[:, 0]
    bonds = 2e-3 * noise[:, 1:2] + 1e-3 * noise[:, 2:]
    return np.c_[stocks, fund, bonds, np.zeros(len(stocks))]


def exponentially_weighted(returns: np.ndarray, days: np.ndarray) -> np.ndarray:
    rows = windows(returns, days, 500)
    weights = shrinkage.exponential_weights(500, 40)
    return np.array([some.T * weights @ some for some in rows]) / weights.sum()


def mixed_book(panel: pd.DataFrame) -> None:
    book = mixed_returns(panel.to_numpy())
    days = np.flatnonzero(panel.index > TUNED_UNTIL)
    stocks, fund, bonds, cash = np.split(np.eye(book.shape[1]), [20, 21, 31])
    portfolios = {
        "Single stocks": stocks,
        "Single bonds": bonds,
        "The stocks against their fund": stocks.mean(0) - fund,
        "One bond against another": bonds[1:] - bonds[:-1],
        "Stocks, and a tenth in cash": 0.9 * stocks.mean(0) + 0.1 * cash,
    }
    matrices = [method(book, days) for method in (METHODS["`forecast`"], exponentially_weighted)]
    columns = "Portfolio", "`forecast`", "Its worst quarter", "Weighted", "Its worst quarter"
    print_header("A mixed book: realised over foreseen volatility", *columns)
    for name, weights in portfolios.items():
        cells = []
        for foreseen in (np.vecdot(weights @ each, weights) for each in matrices):
            ratios = pd.Series(np.mean((book[days] @ weights.T) ** 2 / foreseen, 1))
            quarters = ratios.groupby(panel.index[days].to_period("Q")).mean().to_numpy()
            cells += [ratios.mean(), quarters[np.abs(np.log(quarters)).argmax()]]
        print_row(name, *(f"{cell**0.5:.2f}" for cell in cells))


def least_risk(panels: list[tuple[np.ndarray, int, int]]) -> None:
    """Each portfolio is bought after the first `start` rows, and every `step` rows from then on."""
    columns = "Stocks", "By the matrix", "By `variance`"
    print_header("`minimum_variance(X, horizon=1)`: realised over foreseen volatility", *columns)
    for returns, start, step in panels:
        ratios = []
        for day in range(start, len(returns) - step + 1, step):
            best = shrinkage.minimum_variance(returns[:day], horizon=1)
            realised = np.mean((returns[day : day + step] @ best.weights) ** 2)
            foreseen = best.weights @ best.covariance.dot(best.weights), best.variance
            ratios.append(realised / np.array(foreseen))
        print_row(str(returns.shape[1]), *(f"{x:.2f}" for x in np.mean(ratios, 0) ** 0.5))


def closing_hours(sizes: list[int], rows: int = 1000, seeds: int = 20) -> None:
    """Two made-up markets follow one factor, and close 16 hours apart."""
    columns = "Assets in each", "5 days", "21 days", "250 days"
    print_header("One market against the other: foreseen over true volatility", *columns)
    for size in sizes:
        rng = np.random.default_rng(0)
        level = np.cumsum(0.01 / 3**0.5 * rng.standard_normal((seeds, 3 * rows + 3)), 1)
        markets = np.stack([np.diff(level[:, 2::3]), np.diff(level[:, ::3])], -1)
        returns = markets.repeat(size, 2) + 0.005 * rng.standard_normal((seeds, rows, 2 * size))
        hedge = np.repeat([1, -1], size) / size
        cells = []
        for horizon in 5, 21, 250:
            foreseen = horizon * shrinkage.forecast(returns, horizon=horizon).dot(hedge) @ hedge
            truth = 4e-4 / 3 + horizon * 2 * 0.005**2 / size
            cells.append(f"{np.median(foreseen / truth) ** 0.5:.2f}")
        print_row(str(size), *cells)


def speed(returns: np.ndarray) -> None:
    days = np.arange(len(returns) - 1000, len(returns))
    rng = np.random.default_rng(0)
    late = returns.copy()
    late[:, :40][np.arange(len(late))[:, None] < rng.integers(len(late), size=40)] = np.nan
    calls = {
        "`estimate` on 250-day windows": partial(shrinkage.estimate, windows(returns, days, 250)),
        "`forecast`": partial(shrinkage.forecast, returns, at=days),
        "`forecast`, 40 late listings": partial(shrinkage.forecast, late, at=days),
        "`RegimeAdjustedEWCovariance`": partial(
            streamed, RegimeAdjustedEWCovariance, returns, days
        ),
    }
    times = best_times(*calls.values())
    print_header(f"1000 daily forecasts of {STOCKS} stocks", "Call", "Time, beside the first")
    for name, seconds in zip(calls, times, strict=True):
        print_row(name, f"{seconds / times[0]:.2f}")


def main() -> None:
    raw = load("sp500")["X"].astype(float)
    adjusted = np.where(np.abs(raw) > SPLIT, 0, raw)
    hundreds_of_stocks("sp500.npz without its splits, last 507 days", adjusted)
    hundreds_of_stocks("sp500.npz with its splits, last 507 days", raw)
    panel = load_sp500_dataset().pct_change().dropna()
    long_panel(panel)
    mixed_book(panel)
    twenty = panel.to_numpy(), int(np.sum(panel.index <= TUNED_UNTIL)), 10
    least_risk([twenty, (adjusted[:, :STOCKS], TUNED_ROWS, 5), (adjusted, TUNED_ROWS, 10)])
    closing_hours([1, 5, 50])
    speed(adjusted[:, :STOCKS].copy())


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=shrinkage.ShrinkageWarning):
        main()
