"""Minimum-variance portfolios from all the rolling 250-day windows of 100 stocks, in one call."""

import time
from functools import partial

import numpy as np
from sklearn.covariance import ledoit_wolf

import shrinkage
from benchmarks import peers
from benchmarks.common import load, print_header, print_row

WINDOW = 250
STOCKS = 100
SPLIT = 0.35


def ours(windows: np.ndarray, **options: object) -> np.ndarray:
    return shrinkage.estimate(windows, **options).solve(np.ones(STOCKS))


def looped(estimator: peers.Estimator, windows: np.ndarray) -> np.ndarray:
    return np.array([np.linalg.solve(estimator(window), np.ones(STOCKS)) for window in windows])


METHODS = {
    "default": ours,
    "default, half-life 100": partial(ours, half_life=100),
    "spiked F1": partial(ours, loss="F1"),
    "spiked stein": partial(ours, loss="stein"),
    "sample": partial(ours, method="sample"),
    "scikit-learn Ledoit–Wolf": partial(looped, lambda X: ledoit_wolf(X)[0]),
    "numpy QIS": partial(looped, peers.qis),
}


def backtest(method: peers.Estimator, returns: np.ndarray) -> tuple[float, float]:
    """The annualised volatility of holding each portfolio for the next day, and the seconds."""
    windows = np.lib.stride_tricks.sliding_window_view(returns[:-1], WINDOW, axis=0).mT
    method(windows[:20])
    start = time.perf_counter()
    weights = method(windows)
    seconds = time.perf_counter() - start
    return np.std(np.vecdot(weights, returns[WINDOW:]) / weights.sum(1)) * 252**0.5, seconds


def main() -> None:
    raw = load("sp500")["X"][:, : 4 * STOCKS].astype(float)
    versions = [np.split(X, 4, axis=1) for X in (raw, np.where(np.abs(raw) > SPLIT, 0, raw))]
    print_header(
        f"{len(raw) - WINDOW} windows, mean of four sets of {STOCKS} stocks",
        "Method",
        "Volatility",
        "Splits removed",
        "Seconds",
    )
    for name, method in METHODS.items():
        results = np.mean([[backtest(method, X) for X in sets] for sets in versions], axis=1)
        print_row(name, *(f"{100 * x:.2f}%" for x in results[:, 0]), f"{results[0, 1]:.2f}")


if __name__ == "__main__":
    main()
