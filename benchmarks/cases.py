"""The rows of the speed table that time estimates and shrinkers."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import nonlinshrink
import numpy as np
from pyriemann.estimation import Covariances
from sklearn.covariance import ledoit_wolf

import shrinkage
from benchmarks import peers
from benchmarks.common import DATA, load
from benchmarks.timing import Call

rng = np.random.default_rng(0)


class Case(NamedTuple):
    work: str
    ours: Call
    peer_name: str
    peer: Call
    target: float | None = None
    floor: Call | None = None


def spiked(*shape: int) -> np.ndarray:
    """White noise with up to three spikes, along directions that are not the axes."""
    p = shape[-1]
    directions = np.linalg.qr(rng.standard_normal((p, min(3, p // 3))))[0].T
    directions *= np.array([5.0, 3.0, 2.0])[: len(directions), None]
    return (
        rng.standard_normal(shape)
        + rng.standard_normal((*shape[:-1], len(directions))) @ directions
    )


def dense(X: np.ndarray, **options: object) -> np.ndarray:
    return shrinkage.estimate(X, **options).matrix


def gram_eigh_rebuild(X: np.ndarray) -> np.ndarray:
    if X.shape[-2] >= X.shape[-1]:
        return peers.rebuilt(X.mT @ X, np.abs)
    vectors = np.linalg.eigh(X @ X.mT)[1].mT @ X
    return vectors.mT @ vectors


def numpy_f1(S: np.ndarray, n: int) -> np.ndarray:
    return peers.rebuilt(S, partial(peers.f1_formula, gamma=S.shape[-1] / n))


def shrinkers() -> Iterator[Case]:
    lam = rng.uniform(0.1, 30, 1_000_000)
    formula = partial(peers.f1_formula, lam, 0.5)
    for loss in shrinkage.LOSSES:
        target = {"F1": 8, "F5": 1, "N5": 1, "F7": 1}.get(loss, 4)
        yield Case(
            f"eta_star {loss}, 1e6",
            partial(shrinkage.eta_star, lam, 0.5, loss),
            "numpy F1",
            formula,
            target,
            lam.copy,
        )
    for loss in ("F1", "F7"):
        yield Case(
            f"eta_star {loss}, scalar",
            partial(shrinkage.eta_star, 7.0, 0.5, loss),
            "numpy F1",
            partial(peers.f1_formula, 7.0, 0.5),
            1,
        )


def shrink_batches() -> Iterator[Case]:
    sizes = [(6, 10_000, 6), (18, 2000, 5), (45, 500, 3), (110, 100, 1.6), (300, 16, 1.2)]
    for p, items, target in sizes:
        n = 3 * p
        S = peers.sample_covariance(spiked(items, n + 1, p))
        for method in "loo", "qis":
            yield Case(
                f"shrink {method}, {items} of {p}×{p}",
                lambda S=S, n=n, method=method: shrinkage.shrink(S, n, method=method).matrix,
                "QIS on stacked eigh",
                partial(peers.rebuilt, S, partial(peers.qis_eigenvalues, n=n)),
                target if method == "loo" else None,
                lambda S=S: (S @ S) @ S,
            )


def batches() -> Iterator[Case]:
    for p, items, target in [
        (4, 2000, 8),
        (4, 20000, 8),
        (6, 5000, 8),
        (8, 5000, 8),
        (16, 3000, 6),
        (32, 2000, 4),
        (64, 1000, 2),
    ]:
        S = peers.sample_covariance(spiked(items, 3 * p + 1, p))
        yield Case(
            f"shrink F1, {items} of {p}×{p}",
            lambda S=S, p=p: shrinkage.shrink(S, 3 * p, loss="F1").matrix,
            "stacked eigh",
            partial(numpy_f1, S, 3 * p),
            target,
            S.copy,
        )
    X = spiked(2000, 49, 16) + 1j * spiked(2000, 49, 16)
    S = peers.sample_covariance(X / 2**0.5)
    yield Case(
        "shrink F1, 2000 complex of 16×16",
        lambda S=S: shrinkage.shrink(S, 48, loss="F1").matrix,
        "stacked eigh",
        partial(numpy_f1, S, 48),
        None,
        S.copy,
    )
    for rows, p, target in [(128, 8, 25), (250, 22, 8), (500, 64, 1.5)]:
        kinds = {"trials": spiked(500, rows, p)}
        if DATA.exists():
            eeg = load("eeg64")["X"].astype(float)
            kinds["EEG trials"] = np.stack([eeg[i : i + rows, -p:] for i in range(0, 12000, 24)])
        for kind, X in kinds.items():
            peer = partial(Covariances("lwf").transform, np.ascontiguousarray(X.mT))
            yield Case(
                f"estimate, 500 {kind} of {rows}×{p}",
                partial(dense, X),
                "pyRiemann lwf",
                peer,
                target,
                partial(gram_eigh_rebuild, X),
            )


def uneven_batches() -> Iterator[Case]:
    X = spiked(1500, 90, 7)
    S, counts = peers.sample_covariance(X), rng.integers(60, 90, 1500)
    gaps = np.where(rng.random(X.shape) < 0.01, np.nan, X)
    for work, call in {
        "with its own weights": partial(dense, X, weights=rng.uniform(0.2, 1, (1500, 90))),
        "with dropped rows": partial(dense, gaps, missing="drop"),
        "rounded": partial(dense, X.round()),
        "binary": partial(dense, 1.0 * (X > 0)),
    }.items():
        yield Case(f"estimate, 1500 of 90×7, {work}", call, "plain batch", partial(dense, X), 0.5)
    yield Case(
        "shrink, 1500 of 7×7, each with its n",
        lambda: shrinkage.shrink(S, counts).matrix,
        "plain batch",
        lambda: shrinkage.shrink(S, 89).matrix,
        0.5,
    )
    Z, b = spiked(2000, 48, 16) + 1j * spiked(2000, 48, 16), np.ones(16, complex)

    def loaded() -> np.ndarray:
        return np.linalg.solve(peers.sample_covariance(Z) + 0.1 * np.eye(16), b)

    W = spiked(2000, 52, 14) + 1j * spiked(2000, 52, 14)
    yield Case(
        "estimate, 2000 complex of 52×14",
        partial(dense, W),
        "stacked eigh, clipped",
        lambda: peers.rebuilt(peers.sample_covariance(W), partial(np.maximum, 0.5)),
        2,
    )
    for shape in (50, 64, 64), (1000, 60, 20), (100, 30, 100):
        Y = spiked(*shape)
        work = "estimate, {} of {}×{}, target=batch".format(*shape)
        yield Case(work, partial(dense, Y, target="batch"), "plain batch", partial(dense, Y), 1 / 3)
    yield Case(
        "estimate and solve, 2000 complex of 48×16",
        lambda: shrinkage.estimate(Z).solve(b),
        "diagonal loading",
        loaded,
        1,
    )


def single_matrices() -> Iterator[Case]:
    def case(shape, peer_name, peer, target=None, **options) -> Case:
        X = spiked(*shape)
        label = f"estimate {''.join(options.values()) or 'default'}, {shape[0]}×{shape[1]}"
        return Case(
            label,
            partial(dense, X, **options),
            peer_name,
            partial(peer, X),
            target,
            partial(gram_eigh_rebuild, X),
        )

    def full_eigh(X: np.ndarray) -> np.ndarray:
        return numpy_f1(peers.sample_covariance(X), len(X) - 1)

    package = "non-linear-shrinkage", nonlinshrink.shrink_cov
    sklearn = "ledoit_wolf", ledoit_wolf
    tall, wide, small = (3000, 1000), (200, 4000), (60, 20)
    yield case(tall, "full eigh", full_eigh, 2, loss="F1")
    yield case((4000, 2000), "full eigh", full_eigh, 2, loss="F1")
    yield case(tall, *package, method="epanechnikov")
    yield case(tall, *package, 1.2)
    yield case(tall, "10-fold CV", peers.cross_validated, 5)
    yield case(wide, *package, 50)
    yield case(wide, *sklearn, 2)
    yield case(small, *sklearn, 0.8)
    yield case((600, 200), *package, 0.9)
    yield case((900_000, 18), *sklearn, 2)
    yield case((700, 230), *sklearn, 2, method="linear")
    yield case((700, 230), "numpy.cov", partial(np.cov, rowvar=False), 0.8, method="sample")
    yield case((70, 18), "full eigh", full_eigh, 1, loss="F1")
    yield case((70, 18), "numpy QIS", peers.qis, 1, method="qis")
    yield case((70, 18), *package, 1, method="epanechnikov")
    for shape in (small, (600, 200), tall):
        if shape != tall:
            yield case(shape, "full eigh", full_eigh, loss="F1")
            yield case(shape, *package, method="epanechnikov")
        if shape != small:
            yield case(shape, *sklearn)
        yield case(shape, *package, method="semicircle")
        yield case(shape, "numpy QIS", peers.qis, method="qis")
        yield case(shape, *sklearn, method="linear")
        yield case(shape, "numpy.cov", partial(np.cov, rowvar=False), method="sample")


def spectra() -> Iterator[Case]:
    for p in (2000, 10000):
        lam = np.sort(rng.gamma(2, size=p))
        for method, target in [("qis", 20), ("loo", None)]:
            ours = partial(shrinkage.shrink_eigenvalues, lam, 3 * p, method=method)
            yield Case(
                f"shrink_eigenvalues {method}, {p}",
                ours,
                "numpy QIS",
                partial(peers.qis_eigenvalues, lam, 3 * p),
                target,
            )


def new_process() -> Iterator[Case]:
    def run(imports: str) -> None:
        code = f"import numpy; {imports}(numpy.random.default_rng(0).normal(size=(60, 20)))"
        subprocess.run([sys.executable, "-c", code], check=True)

    ours = partial(run, "import shrinkage; (lambda X: shrinkage.estimate(X).matrix)")
    yield Case(
        "new process to first estimate",
        ours,
        "ledoit_wolf",
        partial(run, "import sklearn.covariance as c; c.ledoit_wolf"),
        1,
    )
