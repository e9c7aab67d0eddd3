"""Ordinary data after ordinary processing, each case with its right answer.

People sort, detrend, filter, interpolate and repeat their measurements before they estimate a
covariance, and none of that may make the default much worse than the simple estimators.
A case asks for one of four things:

``like_sample``  rows are plentiful, so the estimate is close to ``numpy.cov``;
``like_truth``   the variances keep their size, and the estimate is as near the truth as
                 Ledoit and Wolf's linear one on standardised columns;
``contained``    a bad value stays in its own column, and a warning names its row;
``smooth``       a small change in the data makes a small change in the estimate.
"""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy import signal
from scipy.linalg import eigvalsh

from tests.cases.awkward_inputs import (
    Array,
    Estimator,
    autoregressive,
    factors,
    gaussian,
    kl_loss,
    rotated,
)

Check = Callable[[Estimator], str | None]
Case = tuple[str, Check]


def sample(X: Array) -> Array:
    return np.cov(X.astype(np.result_type(X, float)), rowvar=False)


def linear(X: Array) -> Array:
    """Ledoit and Wolf (2004) on standardised columns."""
    n, p = X.shape
    Z = (X - X.mean(0)) / X.std(0)
    S = Z.T @ Z.conj() / n
    size = np.sum(np.abs(S) ** 2)
    share = min(1, (np.mean((np.abs(Z) ** 2).sum(1) ** 2) - size) / n / (size - p))
    return ((1 - share) * S + share * np.eye(p)) * np.outer(X.std(0), X.std(0))


def quietly(estimator: Estimator, X: Array) -> Array:
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(estimator(X))


def ratios(A: Array, B: Array) -> Array:
    """The least and the greatest ratio of the variances that A and B give one direction."""
    sd = np.sqrt(B.diagonal().real)
    return eigvalsh(A / sd / sd[:, None], B / sd / sd[:, None])[[0, -1]]


def like_sample(X: Array, columns: slice = slice(None)) -> Check:
    """In every direction, within the spread that sampling gives eigenvalues, plus 15%."""

    def check(estimator: Estimator) -> str | None:
        low, high = ratios(quietly(estimator, X)[columns, columns], sample(X[:, columns]))
        limit = 1.15 / (1 - np.sqrt(X.shape[1] / len(X))) ** 2
        if not 1 / limit < low <= high < limit:
            return f"{low:.3g} to {high:.3g} times the sample covariance; the limit is {limit:.2f}"
        return None

    return check


def like_truth(X: Array, truth: Array) -> Check:
    def check(estimator: Estimator) -> str | None:
        estimate = quietly(estimator, X)
        size = np.median(estimate.diagonal().real / X.var(0, ddof=1))
        if not 0.75 < size < 1.33:
            return f"the variances are {size:.3g} times the sample's"
        loss, limit = kl_loss(estimate, truth), kl_loss(linear(X), truth) + 0.03
        return None if loss <= limit else f"loss {loss:.3g} is over the limit {limit:.3g}"

    return check


def contained(X: Array, row: int, column: int, value: float) -> Check:
    def check(estimator: Estimator) -> str | None:
        spoilt, others = X.copy(), np.ix_(*[np.arange(X.shape[1]) != column] * 2)
        spoilt[row, column] = value
        with warnings.catch_warnings(record=True, action="always") as caught:
            estimate = np.asarray(estimator(spoilt))
        loss = kl_loss(estimate[others], quietly(estimator, X)[others])
        if loss > 0.01:
            return f"the other columns moved by {loss:.3g} nats"
        if not any(re.search(rf"\b{row}\b", str(warning.message)) for warning in caught):
            return f"no warning names row {row}"
        return None

    return check


def smooth(data_at: Callable[[float], Array], low: float, high: float) -> Check:
    """Halve the interval toward the largest change; a jump survives that, and a slope does not."""

    def check(estimator: Estimator) -> str | None:
        def change(a: tuple[float, Array], b: tuple[float, Array]) -> float:
            return float(np.abs(np.log(ratios(a[1], b[1]))).max())

        points = [(t, quietly(estimator, data_at(t))) for t in np.linspace(low, high, 25)]
        worst = 0.0
        for pair in sorted(itertools.pairwise(points), key=lambda pair: -change(*pair))[:4]:
            for _ in range(8):
                t = (pair[0][0] + pair[1][0]) / 2
                middle = (t, quietly(estimator, data_at(t)))
                pair = max((pair[0], middle), (middle, pair[1]), key=lambda pair: change(*pair))
            worst = max(worst, change(*pair))
        return (
            None
            if worst < np.log(1.5)
            else f"the estimate jumps by a factor of {np.exp(worst):.3g}"
        )

    return check


def filtered(
    rng: np.random.Generator, n: int, root: Array, band: tuple[float, float], margin: int = 0
) -> tuple[Array, Array]:
    """A band-passed recording, and the covariance of such recordings.

    With no `margin` the filter runs on the recording itself, and so leaves its edge effects in.
    """
    sos = signal.butter(4, band, "band", output="sos")
    response = signal.sosfiltfilt(sos, np.eye(n + 2 * margin), axis=0)[margin : margin + n]
    gain = response.var(0, ddof=1).sum()
    return response @ gaussian(rng, n + 2 * margin, root), gain * root @ root.T


def replicated(
    rng: np.random.Generator, specimens: int, scans: int, root: Array, noise: float
) -> tuple[Array, Array]:
    """Several scans of each specimen, in random order, and the covariance of a new scan."""
    X = gaussian(rng, specimens, root).repeat(scans, axis=0)
    X = rng.permutation(X + noise * rng.standard_normal(X.shape))
    return X, root @ root.T + noise**2 * np.eye(len(root))


def _plentiful(rng: np.random.Generator) -> Iterator[Case]:
    X = gaussian(rng, 20_000, factors(rng, 4))
    yield "sorted by a column", like_sample(X[np.argsort(X[:, 0])])

    X = gaussian(rng, 150, factors(rng, 4)) + 5 * rng.standard_normal((3, 4)).repeat(50, axis=0)
    yield "three classes, one after another", like_sample(X)

    X = gaussian(rng, 2000, factors(rng, 6))
    yield "a column of elapsed seconds", like_sample(np.c_[np.arange(2000) / 250, X])

    X = gaussian(rng, 500, factors(rng, 5))
    X[300:340] *= 60
    yield "a loud spell in 8% of the rows", like_sample(X)

    X = gaussian(rng, 1000, np.eye(12) + 0j)
    pulses = 100 * np.exp(2j * np.pi * rng.random((20, 1)))
    X[rng.choice(1000, 20, replace=False)] += pulses * np.exp(0.7j * np.arange(12))
    yield "a jammer that is on in 2% of the snapshots", like_sample(X)

    X, total = rng.standard_normal((1000, 5)), rng.dirichlet(np.ones(5), 1000).sum(1)
    yield "beside a column that is 1 but for rounding", like_sample(np.c_[X, total], slice(5))

    X = np.c_[X, 1.7e9 + 30 * rng.standard_normal(1000)].astype(np.float32)
    yield "beside a float32 column with a huge offset", like_sample(X, slice(5))


def _dependent(rng: np.random.Generator) -> Iterator[Case]:
    root = factors(rng, 400)
    X, truth = gaussian(rng, 60, root), root @ root.T
    yield "wide, detrended", like_truth(signal.detrend(X, axis=0), truth)

    groups = X.reshape(4, 15, -1)
    within = rng.permutation((groups - groups.mean(1, keepdims=True)).reshape(X.shape))
    yield "wide, centred within four groups", like_truth(within, truth)
    yield "wide, one row interpolated", like_truth(np.insert(X, 9, X[8:10].mean(0), axis=0), truth)
    yield "wide, one row copied through float32", like_truth(np.r_[X, X[:1].astype("f4")], truth)

    yield "three scans of 30 specimens", like_truth(*replicated(rng, 30, 3, factors(rng, 100), 0.1))
    yield "two scans of 60, wide", like_truth(*replicated(rng, 60, 2, root, 0.003))

    root = factors(rng, 80)
    X = gaussian(rng, 80, root)
    X = np.stack([np.interp(np.arange(0, 79, 0.25), np.arange(80), x) for x in X.T], axis=1)
    yield "upsampled four times", like_truth(X, 2 / 3 * root @ root.T)

    sums = gaussian(rng, 420, root).cumsum(0)
    yield "overlapping 20-day returns", like_truth(sums[20:] - sums[:-20], 20 * root @ root.T)


def _filtered(rng: np.random.Generator) -> Iterator[Case]:
    yield "fMRI, band-passed", like_truth(*filtered(rng, 200, factors(rng, 100), (0.04, 0.32)))
    root = rotated(rng, np.geomspace(1, 300, 48))
    yield "an EEG epoch, 8 to 30 Hz", like_truth(*filtered(rng, 256, root, (0.0625, 0.23)))
    yield "an EEG epoch, 8 to 13 Hz", like_truth(*filtered(rng, 256, root, (0.0625, 0.1)))
    yield "8 to 13 Hz, cut from longer", like_truth(*filtered(rng, 256, root, (0.0625, 0.1), 300))


def _bad_values(rng: np.random.Generator) -> Iterator[Case]:
    yield "one cell of -9999", contained(gaussian(rng, 250, factors(rng, 5)), 71, 0, -9999)
    yield (
        "a bad tick in 100 stocks",
        contained(gaussian(rng, 250, factors(rng, 100)) / 70, 113, 8, 9),
    )


def _no_cliffs(rng: np.random.Generator) -> Iterator[Case]:
    root = factors(rng, 30)
    X = gaussian(rng, 90, root)
    yield "one row grows", smooth(lambda t: np.r_[X[:1] * np.exp(t), X[1:]], 0, 6)

    seed = rng.integers(1 << 30)

    def with_memory(t: float) -> Array:
        return autoregressive(np.random.default_rng(seed), 90, root, t)

    yield "rows gain memory", smooth(with_memory, 0, 0.9)


def cases(seed: int = 0) -> Iterator[Case]:
    """Yield every case; another seed gives fresh draws of the same kinds."""
    for index, group in enumerate((_plentiful, _dependent, _filtered, _bad_values, _no_cliffs)):
        yield from group(np.random.default_rng([seed, index]))
