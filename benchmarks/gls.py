"""Do the errors of `fit_gls` match the scatter of its estimates, and does its test hold 5%?"""

import sys
import warnings

import numpy as np
from scipy.stats import chi2
from threadpoolctl import threadpool_limits

import shrinkage
from benchmarks.accuracy import SETS
from benchmarks.common import print_header, print_row, series

P = 60
PARAMETERS = 3
NEW_ROWS = 400
LEVEL = 0.05
DESIGN = np.vander(np.linspace(-1, 1, P), PARAMETERS)
ROOT = np.linalg.cholesky(0.8 ** np.abs(np.arange(P) - np.arange(P)[:, None]))
SIMULATED = {"Gaussian": None, "Student t, 5 dof": 5}


def draw(name: str, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of noise. Real ones are shuffled, and stocks have their splits set to zero."""
    if name in SIMULATED:
        X = rng.standard_normal((rows, P)) @ ROOT.T
        dof = SIMULATED[name]
        return X if dof is None else X / np.sqrt(rng.chisquare(dof, (rows, 1)) / dof)
    X = series(name, rng)
    X = X[:, np.sort(rng.choice(X.shape[1], P, replace=False))]
    X = X * (np.abs(X) < 0.35) if name == "sp500" else X
    return rng.permutation(X - X.mean(0))[:rows]


def scatter_ratio(weights: np.ndarray, quoted: np.ndarray, Y: np.ndarray) -> float:
    """The root mean square of each parameter's true error over its quoted one."""
    return np.mean((Y @ weights.mT) ** 2 / quoted.diagonal(0, 1, 2)[:, None]) ** 0.5


def textbook(precision: np.ndarray, Y: np.ndarray) -> str:
    """The scores of the usual formulas, which take the precision matrix as known."""
    quoted = np.linalg.inv(DESIGN.T @ precision @ DESIGN)
    weights = quoted @ DESIGN.T @ precision
    residuals = Y - Y @ weights.mT @ DESIGN.T
    p_values = chi2.sf(np.vecdot(residuals, residuals @ precision), P - PARAMETERS)
    return f"{scatter_ratio(weights, quoted, Y):.2f} / {np.mean(p_values < LEVEL):.1%}"


def scores(name: str, n: int, draws: int) -> list[str]:
    rng = np.random.default_rng(n)
    X, Y = np.split(np.array([draw(name, n + NEW_ROWS, rng) for _ in range(draws)]), [n], axis=1)
    fit = shrinkage.fit_gls(X, DESIGN)
    ratio = scatter_ratio(fit.weights, fit.parameter_covariance, Y)
    rate = fit.p_value(Y) < LEVEL
    cells = [f"{ratio:.2f} / {rate.mean():.1%}", textbook(fit.covariance.precision, Y)]
    if n <= P + 2:
        return [*cells, "singular", ""]
    hartlap = np.linalg.inv([np.cov(rows.T) for rows in X]) * (n - P - 2) / (n - 1)
    theirs = np.linalg.solve(DESIGN.T @ hartlap @ DESIGN, DESIGN.T @ hartlap)
    gain = np.sqrt(np.mean(((Y @ fit.weights.mT) ** 2).mean(1) / ((Y @ theirs.mT) ** 2).mean(1)))
    return [*cells, textbook(hartlap, Y), f"{gain:.2f}"]


def main(draws: int = 200) -> None:
    columns = "fit_gls", "Usual formulas, same R̂", "Hartlap", "Scatter, ours over Hartlap's"
    print_header("Scatter over quoted error / rejected by a 5% test", "Noise", "p/n", *columns)
    for name in (*SIMULATED, *SETS):
        for n in (240, 80, 60, 30):
            print_row(name, f"{P / n:g}", *scores(name, n, draws))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main(*map(int, sys.argv[1:]))
