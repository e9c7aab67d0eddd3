"""The rows of the speed table that time everything else."""

import contextlib
import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal
from sklearn.covariance import LedoitWolf, ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.model_selection import cross_val_score

import shrinkage as sh
from benchmarks import peers
from benchmarks.cases import Case, dense, rng, spiked
from shrinkage.cli import main


def theory() -> Iterator[Case]:
    x = rng.uniform(1, 30, 100_000)
    calls = {
        "ell": partial(sh.ell, x, 0.5),
        "cosine": partial(sh.cosine, x, 0.5),
        "sine": partial(sh.sine, x, 0.5),
        "sample_eigenvalue": partial(sh.sample_eigenvalue, x, 0.5),
        "bulk_edges": partial(sh.bulk_edges, x),
        "asymptotic_slope": partial(sh.asymptotic_slope, x, "stein"),
        "asymptotic_shift": partial(sh.asymptotic_shift, x, "F1"),
        "percent_improvement": partial(sh.percent_improvement, x, 0.5, "F1"),
        "eta_star by table": partial(sh.eta_star, x, 0.5, via="table"),
        "eta_star by golden section": partial(sh.eta_star, x, 0.5, via="golden"),
    }
    for name, call in calls.items():
        yield Case(f"{name}, 1e5", call, "numpy F1", partial(peers.f1_formula, x, 0.5))
    eta, ell = rng.uniform(1, 30, (2, 1_000_000))
    for loss in sh.LOSSES:
        peer = "numpy F1", partial(peers.f1_formula, ell, 0.5), 2 if loss == "F1" else 0.5
        given = partial(sh.asymptotic_loss, eta, ell, 0.5, loss)
        yield Case(f"asymptotic_loss {loss}, 1e6", given, *peer)
        yield Case(f"optimal_loss {loss}, 1e6", partial(sh.optimal_loss, ell, 0.5, loss), *peer)
    A, B = peers.sample_covariance(spiked(2, 600, 200))
    yield Case(
        "matrix_loss F1, 200×200",
        partial(sh.matrix_loss, A, B, "F1"),
        "numpy",
        lambda: ((A - B) ** 2).sum(),
    )

    def stein() -> float:
        ratio = np.linalg.solve(A, B)
        return (ratio.trace() - len(A) - np.linalg.slogdet(ratio)[1]) / 2

    yield Case("matrix_loss stein, 200×200", partial(sh.matrix_loss, A, B, "stein"), "numpy", stein)


def results() -> Iterator[Case]:
    for shape in [(60, 20), (200, 2000)]:
        X, size = spiked(*shape), "{}×{}".format(*shape)
        fit, peer = sh.estimate(X), LedoitWolf().fit(X)
        R, law = fit.matrix, multivariate_normal(fit.mean, fit.matrix)
        yield Case(
            f"solve, {size}",
            partial(fit.solve, X[0]),
            "numpy solve",
            partial(np.linalg.solve, R, X[0]),
        )
        yield Case(
            f"mahalanobis, {size}",
            partial(fit.mahalanobis, X),
            "scikit-learn",
            partial(peer.mahalanobis, X),
        )
        yield Case(
            f"log_likelihood, {size}",
            partial(fit.log_likelihood, X),
            "scipy logpdf",
            partial(law.logpdf, X),
        )
        yield Case(
            f"whiten, {size}",
            partial(fit.whiten, X),
            "dense product",
            lambda X=X, R=R, fit=fit: (X - fit.mean) @ R,
        )
        yield Case(
            f"estimate and precision, {size}",
            lambda X=X: sh.estimate(X).precision,
            "LedoitWolf",
            partial(LedoitWolf().fit, X),
        )


def decisions() -> Iterator[Case]:
    for shape in [(60, 20), (600, 200), (200, 2000)]:
        X, size = spiked(*shape), "{}×{}".format(*shape)
        mu, y = np.ones(shape[1]), np.arange(shape[0]) % 2

        def by_hand(X: np.ndarray = X, mu: np.ndarray = mu) -> np.ndarray:
            return np.linalg.solve(ledoit_wolf(X)[0], mu)

        yield Case(
            f"fit_detector, {size}", partial(sh.fit_detector, X, mu), "ledoit_wolf, solve", by_hand
        )
        for calibrate in True, False:
            yield Case(
                f"fit_lda, {size}, {calibrate=}",
                partial(sh.fit_lda, X, y, calibrate=calibrate),
                "scikit-learn LDA",
                partial(LinearDiscriminantAnalysis("lsqr", "auto").fit, X, y),
            )
    X, Y = spiked(600, 200), spiked(50_000, 200)
    yield Case(
        "statistic, 50000×200",
        partial(sh.fit_detector(X, X[0]).statistic, Y),
        "one product",
        partial(np.dot, Y, X[0]),
    )
    yield Case(
        "compare (8 methods), 600×200",
        partial(sh.compare, X),
        "cross_val_score of 1",
        partial(cross_val_score, LedoitWolf(), X),
    )


def options() -> Iterator[Case]:
    """What each option costs beside the plain estimate, and PCA beside scikit-learn's."""
    for shape in [(60, 20), (1000, 400), (100, 5000)]:
        X, size = spiked(*shape), "{}×{}".format(*shape)
        for name, call in {
            "half_life": partial(sh.estimate, X, half_life=100),
            "pool": partial(sh.estimate, X.reshape(10, -1, shape[1]), pool=True),
            "groups": partial(sh.estimate, X, groups=np.arange(len(X)) // 2),
            "drop": partial(sh.estimate, X, outliers="drop"),
            "downweight": partial(sh.estimate, X, outliers="downweight"),
            "ordered": partial(sh.estimate, X, target="ordered"),
            "minimum_variance": partial(sh.minimum_variance, X),
        }.items():
            yield Case(f"{name}, {size}", call, "plain estimate", partial(sh.estimate, X))
        ours = partial(sh.sklearn.ShrinkagePCA(5).fit, X)
        yield Case(f"ShrinkagePCA, {size}", ours, "PCA", partial(PCA(5).fit, X))


def workflows() -> Iterator[Case]:
    for shape in [(3000, 27, 45), (900, 350)]:
        X = spiked(*shape)
        size = "×".join(map(str, shape))
        thin_svd = partial(np.linalg.svd, X, full_matrices=False)
        yield Case(f"denoise, {size}", partial(sh.denoise, X), "numpy SVD", thin_svd)
        values = partial(np.linalg.svd, X, compute_uv=False)
        yield Case(f"spikes, {size}", partial(sh.spikes, X), "numpy singular values", values)
    for shape in [(300, 30), (700, 150)]:
        returns = 0.01 * spiked(*shape)
        size = "{}×{}".format(*shape)
        gaps = np.where(rng.random(shape) < 0.1, np.nan, returns)
        yield Case(
            f"impute, {size}",
            partial(dense, gaps, missing="impute"),
            "IterativeImputer, one imputation",
            partial(IterativeImputer(max_iter=3).fit_transform, gaps),
        )
        days = range(len(returns) - 50, len(returns))
        yield Case(
            f"forecast at 50 days, {size}",
            lambda returns=returns, days=days: sh.forecast(returns, at=days).matrix,
            "rolling ledoit_wolf",
            lambda returns=returns, days=days: [ledoit_wolf(returns[d - 250 : d]) for d in days],
        )


def growth() -> Iterator[Case]:
    """A speed-up of 0.1 is linear growth."""
    X = spiked(10_000, 128, 8)
    yield Case(
        "10× the batch: 10000 of 128×8", partial(dense, X), "a tenth", partial(dense, X[:1000])
    )
    X = spiked(200_000, 50)
    yield Case("10× the rows: 200000×50", partial(dense, X), "a tenth", partial(dense, X[:20_000]))


def adapters() -> Iterator[Case]:
    """Each may add a fifth to the core call that it wraps."""

    def case(work: str, ours: object, core: object) -> Case:
        return Case(f"adapter: {work}", ours, "core call", core, round(1 / 1.2, 2))

    X, trials, tall = spiked(3000, 1000), spiked(1000, 500, 64).mT.copy(), spiked(400_000, 200)
    y, core = np.arange(3000) % 3, partial(dense, X)
    yield case("DataFrame", partial(dense, pd.DataFrame(X)), core)
    yield case("ShrinkageCovariance", partial(sh.sklearn.ShrinkageCovariance().fit, X), core)
    yield case("skfolio", partial(sh.skfolio.ShrinkageCovariance().fit, X), core)
    yield case(
        "ShrinkageLDA", partial(sh.sklearn.ShrinkageLDA().fit, X, y), partial(sh.fit_lda, X, y)
    )
    yield case(
        "TrialCovariances",
        partial(sh.sklearn.TrialCovariances().transform, trials),
        partial(dense, trials.mT),
    )
    yield case(
        "Accumulator",
        lambda: sh.Accumulator().update(tall).estimate(method="qis"),
        partial(sh.estimate, tall, method="qis"),
    )
    yield case(
        "Dask, tall",
        partial(sh.dask.estimate, dask.array.from_array(tall, (50_000, -1)), method="qis"),
        partial(sh.estimate, tall, method="qis"),
    )
    yield case(
        "Dask, batch",
        partial(sh.dask.estimate, dask.array.from_array(trials, (125, -1, -1)).swapaxes(1, 2)),
        partial(sh.estimate, trials.mT),
    )

    with tempfile.TemporaryDirectory() as folder:
        source, out = str(Path(folder, "X.npy")), str(Path(folder, "out.npy"))
        np.save(source, X)

        def command(*words: str) -> None:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                assert main(words) == 0

        yield case(
            "command estimate, with files",
            partial(command, "estimate", source, "-o", out),
            lambda: np.save(out, dense(np.load(source))),
        )
        np.save(source, X[:900, :300])
        yield case(
            "command compare, with files",
            partial(command, "compare", source),
            lambda: sh.compare(np.load(source)),
        )
