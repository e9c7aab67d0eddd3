"""The default and the ordered target beside estimators that assume a structure.

Each specialist works on standardised columns, and is tuned by five-fold cross-validation of the
score that it is then judged by: held-out Gaussian log-likelihood, in nats per feature.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.decomposition import FactorAnalysis
from threadpoolctl import threadpool_limits

import shrinkage
from benchmarks.common import print_header, print_row, splits

SETS = ("sp500", "pines", "p300", "eeg64")
GAMMAS = (0.25, 0.5, 1, 2, 5)
DRAWS, FOLDS = 5, 5
SIZES = (1, 2, 3, 5, 8, 12, 18, 27, 40)  # of factors, or of a band

# From standardised rows to estimates of rising complexity; a stack holds those of a second option.
Path = Callable[[np.ndarray], Iterator[np.ndarray]]


def score(matrix: np.ndarray, centred: np.ndarray) -> float:
    try:
        root = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return -np.inf
    white = solve_triangular(root, centred.T, lower=True, check_finite=False)
    return float(-(white**2).mean() / 2 - np.log(root.diagonal()).mean())


def sizes(Z: np.ndarray) -> list[int]:
    return [size for size in SIZES if size < min(Z.shape) - 2]


def factor_analysis(Z: np.ndarray) -> Iterator[np.ndarray]:
    noise = None
    for k in sizes(Z):
        model = FactorAnalysis(k, tol=0.1, svd_method="lapack", noise_variance_init=noise).fit(Z)
        noise = np.maximum(model.noise_variance_, 1e-3)
        yield model.get_covariance()[None]


def poet(Z: np.ndarray) -> Iterator[np.ndarray]:
    """Principal components, and what is left with its correlations soft-thresholded."""
    S = np.cov(Z.T)
    values, vectors = np.linalg.eigh(S)
    for k in sizes(Z):
        common = (vectors[:, -k:] * values[-k:]) @ vectors[:, -k:].T
        rest = S - common
        units = np.sqrt(np.outer(rest.diagonal(), rest.diagonal())) * (1 - np.eye(len(S)))
        cuts = np.array([0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7, 1])[:, None, None] * units
        yield S - np.clip(rest, -cuts, cuts)


def banded_cholesky(Z: np.ndarray) -> Iterator[np.ndarray]:
    """Regress each column on the k before it."""
    S = np.cov(Z.T)
    for k in (0, *sizes(Z)):
        whitener = np.eye(len(S))
        for j in range(len(S)):
            past = slice(max(j - k, 0), j)
            slopes = np.linalg.solve(S[past, past], S[past, j])
            whitener[j, past] = -slopes
            whitener[j] /= np.sqrt(S[j, j] - slopes @ S[past, j])
        root = np.linalg.inv(whitener)
        yield (root @ root.T)[None]


def graphical_lasso(Z: np.ndarray) -> Iterator[np.ndarray]:
    """By alternating directions, warm-started: scikit-learn's solver fails on the spectra."""
    S = Z.T @ Z / len(Z)
    sparse, dual, off_diagonal = np.eye(len(S)), np.zeros_like(S), 1 - np.eye(len(S))
    for penalty in 0.6 * 0.5 ** np.arange(11):
        step = 2 * penalty**1.5
        for _ in range(100):
            values, vectors = np.linalg.eigh(step * sparse - dual - S)
            values = (values + np.sqrt(values**2 + 4 * step)) / (2 * step)
            precision, before = (vectors * values) @ vectors.T, sparse
            dual = np.clip(moved := dual + step * precision, -penalty, penalty) * off_diagonal
            sparse = (moved - dual) / step
            change = max(np.linalg.norm(sparse - other) for other in (precision, before))
            if change < 3e-3 * np.linalg.norm(sparse):
                break
        yield ((vectors / values) @ vectors.T)[None]


def tuned(path: Path, X: np.ndarray) -> np.ndarray:
    """Follow the path until the held-out score has fallen twice in a row."""
    tests = [np.arange(len(X)) % FOLDS == fold for fold in range(FOLDS)]
    folds = [(X - X[~test].mean(0)) / X[~test].std(0) for test in tests]
    paths = [path(Z[~test]) for Z, test in zip(folds, tests, strict=True)]
    scores = []
    for stacks in zip(*paths, strict=False):
        held_out = zip(stacks, folds, tests, strict=True)
        scores.append(np.mean([[score(M, Z[t]) for M in stack] for stack, Z, t in held_out], 0))
        if np.max(scores, 1).argmax() < len(scores) - 2:
            break
    step, option = np.unravel_index(np.argmax(scores), np.shape(scores))
    whole = path((X - X.mean(0)) / X.std(0))
    stack = next(stack for place, stack in enumerate(whole) if place == step)
    return stack[option] * np.outer(X.std(0), X.std(0))


SPECIALISTS = {
    "Factor analysis": partial(tuned, factor_analysis),
    "POET": partial(tuned, poet),
    "Banded Cholesky": partial(tuned, banded_cholesky),
    "Graphical lasso": partial(tuned, graphical_lasso),
}


def gains(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Of the ordered target and each specialist, over the default."""
    ours = [shrinkage.estimate(train, target=target).matrix for target in (None, "ordered")]
    matrices = [*ours, *(method(train) for method in SPECIALISTS.values())]
    scores = np.array([score(matrix, test - train.mean(0)) for matrix in matrices])
    return scores[1:] - scores[0]


def simulated(gamma: float, link: float = 0.9, p: int = 100) -> np.ndarray:
    """The mean loss on AR(1) columns with no target, the ordered one and the true one."""
    truth = link ** np.abs(np.arange(p) - np.arange(p)[:, None])
    rows = np.random.default_rng(0).standard_normal((20, round(p / gamma) + 1, p))
    X = rows @ np.linalg.cholesky(truth).T
    fits = [shrinkage.estimate(X, target=target).matrix for target in (None, "ordered", truth)]
    return np.mean([shrinkage.matrix_loss(truth, fit, "entropy") for fit in fits], 1) / p


def main() -> None:
    print_header("Loss on AR(1) columns", "p/n", "Default", '"ordered"', "The truth as target")
    for gamma in GAMMAS:
        print_row(gamma, *(f"{loss:.4f}" for loss in simulated(gamma)))
    print_header("Nats per feature ahead of the default", "Set", "p/n", '"ordered"', *SPECIALISTS)
    for name in SETS:
        means = []
        for gamma in GAMMAS:
            means.append(np.mean([gains(*split) for split in splits(name, gamma, True, DRAWS)], 0))
            print_row(name, gamma, *(f"{gain:+.3f}" for gain in means[-1]))
        print_row(name, "mean", *(f"{gain:+.2f}" for gain in np.mean(means, 0)))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
