"""Are the class probabilities of `fit_lda` right on real data, and at what cost in time?"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy.special import log_softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from threadpoolctl import threadpool_limits

import shrinkage
from benchmarks.common import load, print_header, print_row
from benchmarks.timing import best_times

SIZES = {
    "pines": [(5,) * 4, (15,) * 4, (50,) * 4, (50, 50, 10, 10)],
    "p300": [(5, 5), (15, 15), (50, 50), (100, 20)],
}


def peer(X: np.ndarray, y: np.ndarray, priors: np.ndarray) -> LinearDiscriminantAnalysis:
    return LinearDiscriminantAnalysis("lsqr", "auto", priors).fit(X, y)


RULES = {
    "fit_lda": shrinkage.fit_lda,
    "calibrate=False": partial(shrinkage.fit_lda, calibrate=False),
    "scikit-learn": peer,
}


def cells(name: str, sizes: tuple[int, ...], equal_priors: bool, draws: int = 40) -> list[str]:
    """Each rule's scores on the other rows, with the classes weighted by the priors."""
    rng = np.random.default_rng(0)
    X = load(name)["X"].astype(float)
    _, y = np.unique(load(name)["y"], return_inverse=True)
    priors = np.full(len(sizes), 1 / len(sizes)) if equal_priors else np.divide(sizes, sum(sizes))
    found = []
    for _ in range(draws):
        members = [rng.permutation(np.flatnonzero(y == c))[:n] for c, n in enumerate(sizes)]
        train = np.concatenate(members)
        truth = np.delete(y, train)
        weights = (priors / np.bincount(truth))[truth]
        for rule in RULES.values():
            scores = rule(X[train], y[train], priors=priors).decision_function(
                np.delete(X, train, 0)
            )
            logs = log_softmax(np.c_[0 * scores, scores] if scores.ndim == 1 else scores, 1)
            loss = -logs[np.arange(len(truth)), truth]
            found.append([loss, logs.argmax(1) != truth, 1 - np.exp(logs.max(1))] @ weights)
    means = np.reshape(found, (draws, len(RULES), 3)).mean(0)
    return [f"{loss:.2f} / {errors:.1%} / {stated:.0%}" for loss, errors, stated in means]


def accuracy() -> None:
    print_header("Log loss / errors / errors stated", "Set", "Rows", "Priors", *RULES)
    for name, cases in SIZES.items():
        for sizes in cases:
            print_row(name, sizes, "equal", *cells(name, sizes, True))
        print_row(name, cases[-1], "frequencies", *cells(name, cases[-1], False))


def cost() -> None:
    names = "fit_lda, over scikit-learn's calibrated", "calibrate=False, over its plain"
    print_header("Speed-up", "Shape", *names)
    plain = LinearDiscriminantAnalysis("lsqr", "auto")
    calibrated = CalibratedClassifierCV(plain, cv=4, ensemble=False)
    for shape in [(60, 20), (600, 200), (100, 2000)]:
        y = np.arange(shape[0]) % 3
        X = np.random.default_rng(0).standard_normal(shape) + 0.2 * y[:, None]
        calls = calibrated.fit, shrinkage.fit_lda, plain.fit, RULES["calibrate=False"]
        times = best_times(*(partial(call, X, y) for call in calls))
        print_row(shape, f"{times[0] / times[1]:.1f}×", f"{times[2] / times[3]:.1f}×")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (accuracy, cost)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        for name in sys.argv[1:] or tables:
            tables[name]()
