"""What gaps cost in held-out likelihood, in nats per feature, and the time to deal with them."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.covariance import ledoit_wolf, ledoit_wolf_shrinkage
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import shrinkage
from benchmarks.accuracy import SETS, score
from benchmarks.common import load, print_header, print_row, splits
from benchmarks.timing import best_times

GAMMAS = 0.4, 1, 2
DRAWS = 8


def scattered(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(X.shape) < 0.15, np.nan, X)


def late(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two fifths of the columns lack the first 10% to 80% of the rows."""
    rows, p = X.shape
    starts = rows * rng.uniform(0.1, 0.8, p) * (rng.permutation(p) < 0.4 * p)
    return np.where(np.arange(rows)[:, None] < starts, np.nan, X)


def ours(X: np.ndarray) -> np.ndarray:
    return shrinkage.estimate(X, missing="impute", outliers="keep").matrix


def with_means(X: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(X), np.nanmean(X, 0), X)


def pairwise(X: np.ndarray) -> np.ndarray:
    """Pairwise correlations, without their negative eigenvalues, pulled toward the identity."""
    spreads = np.nanstd(X, 0, ddof=1)
    values, vectors = np.linalg.eigh(pd.DataFrame(X).corr().fillna(0))
    pull = ledoit_wolf_shrinkage(with_means(X) / spreads)
    values = (1 - pull) * np.maximum(values, 0) + pull
    return (vectors * values) @ vectors.T * np.outer(spreads, spreads)


def iterative(X: np.ndarray) -> np.ndarray:
    return ledoit_wolf(IterativeImputer(random_state=0).fit_transform(X))[0]


PATTERNS = {"15% of the cells": scattered, "40% of the columns late": late}
METHODS = {
    '`"impute"`': ours,
    "Pairwise, linear": pairwise,
    "Means, default": lambda X: ours(with_means(X)),
}


def accuracy(shuffled: bool) -> None:
    title = "Loss beside complete data, rows " + ("shuffled" if shuffled else "in time order")
    print_header(title, "Missing", "Method", *SETS, "Mean")
    for pattern, punch in PATTERNS.items():
        rng = np.random.default_rng(0)
        losses = np.zeros((len(METHODS), len(SETS)))
        for column, name in enumerate(SETS):
            for gamma in GAMMAS:
                for train, test in splits(name, gamma, shuffled, DRAWS):
                    complete = score(ours(train), train, test)
                    X = punch(train, rng)
                    losses[:, column] += [
                        complete - score(f(X), train, test) for f in METHODS.values()
                    ]
        for method, row in zip(METHODS, losses / (len(GAMMAS) * DRAWS), strict=True):
            print_row(pattern, method, *(f"{loss:.3f}" for loss in (*row, row.mean())))


def beside_iterative_imputer() -> None:
    columns = "Set", "Missing", "Our loss", "Its loss", "Times as fast"
    print_header("Beside IterativeImputer and Ledoit–Wolf, at 250×100", *columns)
    for name in ("sp500", "pines", "p300"):
        train, test = next(splits(name, 100 / 249, True, 1))
        for pattern, punch in PATTERNS.items():
            X = punch(train, np.random.default_rng(0))
            losses = [
                score(ours(train), train, test) - score(f(X), train, test)
                for f in (ours, iterative)
            ]
            own, peer = best_times(partial(ours, X), partial(iterative, X))
            print_row(name, pattern, *(f"{loss:.3f}" for loss in losses), f"{peer / own:.0f}")


def beside_complete_data() -> None:
    print_header("Time on sp500", "Shape", "Missing", "Seconds", "Times one complete fit")
    for rows, p in ((250, 100), (1257, 452)):
        whole = load("sp500")["X"][:rows, :p].astype(float)
        for pattern, punch in PATTERNS.items():
            X = punch(whole, np.random.default_rng(0))
            own, plain = best_times(partial(ours, X), partial(ours, whole))
            print_row(f"{rows}×{p}", pattern, f"{own:.2f}", f"{own / plain:.0f}")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        accuracy(shuffled=True)
        accuracy(shuffled=False)
        beside_iterative_imputer()
        beside_complete_data()
