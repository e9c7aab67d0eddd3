"""Draw the README's picture: what shrinking does to eigenvalues, and to a real portfolio."""

import sys

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

import shrinkage
from benchmarks.common import load

DAYS = (30, 50, 80, 120, 160, 250, 400)
METHODS = {"sample covariance": "sample", "Ledoit–Wolf": "linear", "shrinkage": "loo"}
COLOURS = {"sample": "0.55", "linear": "C1", "loo": "C0"}


def eigenvalues(ax: Axes) -> None:
    rng = np.random.default_rng(0)
    truth = np.repeat([20.0, 4.0, 1.0], [10, 30, 60])
    X = rng.normal(size=(200, 100)) * truth**0.5 @ np.linalg.qr(rng.normal(size=(100, 100)))[0]
    ax.semilogy(range(1, 101), truth, "k:", label="truth", zorder=3)
    for label, method in METHODS.items():
        values = shrinkage.estimate(X, method=method).components(100)[0]
        ax.semilogy(range(1, 101), values, color=COLOURS[method], label=label)
    ax.set(title="Simulation: 100 features, 200 rows", xlabel="component", ylabel="variance")


def volatility(X: np.ndarray, days: int, method: str) -> float:
    """Of the minimum-variance portfolio on the day after each window, in percent a year."""
    windows = np.lib.stride_tricks.sliding_window_view(X[max(DAYS) - days : -1], days, axis=0).mT
    holdings = shrinkage.estimate(windows, method=method).solve(np.ones(X.shape[1]))
    return 100 * 252**0.5 * (np.vecdot(holdings, X[max(DAYS) :]) / holdings.sum(1)).std()


def portfolios(ax: Axes) -> None:
    X = load("sp500")["X"].astype(float)
    X[np.abs(X) > 0.35] = 0  # unadjusted splits
    for label, method in METHODS.items():
        lengths = [days for days in DAYS if days > 100 or method != "sample"]
        risks = [np.mean([volatility(X[:, i:400:4], n, method) for i in range(4)]) for n in lengths]
        ax.plot(lengths, risks, "o-", color=COLOURS[method], label=label, markersize=4)
    ax.set(
        title="Least-risk portfolio of 100 real stocks",
        xlabel="days of history",
        ylabel="volatility on the next day (% a year)",
        ylim=(7.5, 14),
    )


if __name__ == "__main__":
    figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    for draw, ax in zip((eigenvalues, portfolios), axes, strict=True):
        draw(ax)
        ax.legend(frameon=False)
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(sys.argv[1], dpi=110)
