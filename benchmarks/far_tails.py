"""Do the rates of all three detectors hold in the far tail, and does a portfolio's risk?"""

import sys
import warnings
from functools import partial
from itertools import product

import numpy as np
from scipy import signal
from threadpoolctl import threadpool_limits

import shrinkage
from benchmarks.accuracy import SETS
from benchmarks.common import load, print_header, print_row, splits
from benchmarks.detection import GAMMAS, signatures
from benchmarks.timing import best_times

P = 16
CLUTTER = {"Gaussian, 3 jammers": None, "K, shape 2": 2.0, "K, shape 0.5": 0.5}
KINDS = ("linear", "ace", "anomaly")


def steering(angle: float) -> np.ndarray:
    return np.exp(1j * np.pi * np.sin(angle) * np.arange(P))


def clutter(rng: np.random.Generator, shape: float | None, *size: int) -> np.ndarray:
    """Complex snapshots: jammers of 20 to 30 dB in white noise, or correlated K clutter."""
    white = rng.standard_normal((*size, 2 * P)).view(complex) / np.sqrt(2)
    if shape is None:
        jammers = np.array([steering(-0.5) * 1000**0.5, 10 * steering(0.35), 10 * steering(0.8)])
        return white @ np.linalg.cholesky(np.eye(P) + jammers.T @ jammers.conj()).T
    root = np.linalg.cholesky(0.9 ** np.abs(np.arange(P) - np.arange(P)[:, None]))
    return white @ root.T * np.sqrt(rng.gamma(shape, 1 / shape, (*size, 1)))


def fit(kind: str, X: np.ndarray, mu: np.ndarray, **options: object) -> shrinkage.Detector:
    return shrinkage.fit_detector(X, None if kind == "anomaly" else mu, kind=kind, **options)


def ratios(detector: shrinkage.Detector, Y: np.ndarray, *rates: float) -> list[np.ndarray]:
    """True over nominal rates, for each signature."""
    values = detector.statistic(Y)
    return [(values > detector.threshold(r)[:, None]).mean((0, 1)) / r for r in rates]


def simulated() -> None:
    columns = {"ace": (1e-3, 1e-4), "linear": (1e-3, 1e-4), "anomaly": (1e-2, 1e-3)}
    names = [f"{kind} {rate:.0e}" for kind, rates in columns.items() for rate in rates]
    print_header("True over nominal rate", "Noise", "n", *names)
    for name, shape in CLUTTER.items():
        for n in (64, 256):
            rng = np.random.default_rng(n)
            found = []
            for _ in range(10):
                X = clutter(rng, shape, 30, n)
                Y = clutter(rng, shape, 20_000)
                fits = {kind: fit(kind, X, steering(0.15), phase="unknown") for kind in columns}
                found.append(
                    [x for k, rates in columns.items() for x in ratios(fits[k], Y, *rates)]
                )
            print_row(name, n, *(f"{x:.2f}" for x in np.mean(found, axis=0)))


def real() -> None:
    """Each cell is for the linear detector, ACE and the anomaly detector, over two signatures."""
    rates = (1e-2, 1e-3)
    found = {}
    for name, shuffled, gamma in product(SETS, (True, False), GAMMAS):
        X, Y = map(np.array, zip(*splits(name, gamma, shuffled, 100, held_out=300), strict=True))
        mu = np.array([signatures(train, name) for train in X])
        cell = [[np.mean(r) for r in ratios(fit(kind, X, mu), Y, *rates)] for kind in KINDS]
        found.setdefault((name, "shuffled" if shuffled else "in order"), []).append(cell)
    for i, rate in enumerate(rates):
        print_header(f"True over nominal {rate:g}", "Set", "Rows", *(f"γ = {g}" for g in GAMMAS))
        for key, cells in found.items():
            print_row(*key, *(" / ".join(f"{x[i]:.1f}" for x in cell) for cell in cells))


def anomalies() -> None:
    """New anomalies are white noise of three times the spread."""
    names = "Training rows", "Anomalies among them", '`outliers="keep"`', "Default", '`"drop"`'
    print_header("Anomalies found at a nominal 1e-3, p = 10", *names)
    for n, count, times in [(500, 0, 1), (500, 3, 5), (500, 10, 5), (500, 10, 30), (100, 2, 5)]:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((100, n, 10))
        strange = 3 * rng.standard_normal((1000, 10))
        X[:, rng.choice(n, count, replace=False)] *= times
        fits = (shrinkage.fit_detector(X, outliers=mode) for mode in ("keep", "auto", "drop"))
        among = f"{count}, of {times} times the spread" if count else "none"
        print_row(n, among, *(f"{each.detect(strange, 1e-3).mean():.0%}" for each in fits))


def autoregression(rng: np.random.Generator, lag_one: float, *shape: int) -> np.ndarray:
    """Stationary series of unit variance, as (records, rows, p)."""
    shocks = rng.standard_normal(shape)
    shocks[:, 1:] *= np.sqrt(1 - lag_one**2)
    return signal.lfilter([1], [1, -lag_one], shocks, axis=1)


def plant(kind: str, records: int, rows: int, p: int) -> np.ndarray:
    """Sensors whose own noise has unit variance."""
    rng = np.random.default_rng(rows)
    if kind == "a tenth of the sensors held":  # for ten rows at a time
        X = rng.standard_normal((records, rows, p))
        X[..., : p // 10] = X[:, np.arange(rows) // 10 * 10, : p // 10]
        return X
    if kind == "a tenth of the sensors slow":
        X = rng.standard_normal((records, rows, p))
        X[..., : p // 10] = autoregression(rng, 0.99, records, rows, p // 10)
        return X
    if kind == "all sensors slow":
        return autoregression(rng, 0.95, records, rows, p)
    X = autoregression(rng, 0.6, records, rows, p)
    if kind == "the noise level wanders":
        return X * np.exp(0.3 * autoregression(rng, 0.99, records, rows, 1))
    slow = autoregression(rng, 0.97, records, rows + 300, 3)
    smooth = signal.lfilter([0.04], [1, -0.97], slow, axis=1)[:, 300:]
    return X + 1.5 * smooth @ rng.standard_normal((records, 3, p))


PLANTS = (
    "three slow disturbances",
    "all sensors slow",
    "the noise level wanders",
    "a tenth of the sensors held",
    "a tenth of the sensors slow",
)


def drift() -> None:
    """The fault offsets each of 30 sensors at random, by three times its own noise."""
    names = "False alarms", "Fault found", "At the true threshold", "Largest threshold over true"
    print_header("The anomaly detector at a nominal 1%, over 100 records", "Record", "Rows", *names)
    for kind, n in product(PLANTS, (60, 300)):
        X, Y = np.split(plant(kind, 100, n + 1000, 30), [n], 1)
        detector = shrinkage.fit_detector(X)
        noise = detector.statistic(Y)
        faulty = detector.statistic(Y + 3 * np.random.default_rng(0).standard_normal(Y.shape))
        given = detector.threshold(0.01)[:, None]
        true = np.quantile(noise, 0.99, 1, keepdims=True)
        shares = (f"{np.mean(x):.1%}" for x in (noise > given, faulty > given, faulty > true))
        print_row(kind, n, *shares, f"{np.max(given / true):.3g}")


def tyler(X: np.ndarray, ridge: float) -> np.ndarray:
    """Tyler's estimator, regularised as by Chen, Wiesel and Hero (2011), of rows of mean zero."""
    matrix = np.eye(P)
    for _ in range(30):
        sizes = np.vecdot(X, X @ np.linalg.inv(matrix).mT).real
        scatter = (X / sizes[..., None]).mT @ X.conj() * (P / X.shape[1])
        matrix = (1 - ridge) * scatter + ridge * np.eye(P)
        matrix *= P / np.trace(matrix, axis1=1, axis2=2).real[:, None, None]
    return matrix


def ace(matrices: np.ndarray, mu: np.ndarray, Y: np.ndarray) -> np.ndarray:
    solved = Y @ np.linalg.inv(matrices).mT
    return np.abs(solved @ mu.conj()) ** 2 / np.vecdot(Y, solved).real


def power() -> None:
    names = "linear", "ACE", "ACE, downweight", "ACE on Tyler's, best ridge"
    print_header("Detection at a true 1e-3, 10 dB after whitening", "Noise", "n", *names)
    for name, shape in CLUTTER.items():
        for n in (32, 64, 256):
            rng = np.random.default_rng(n)
            mu = steering(0.15)
            X = clutter(rng, shape, 20, n)
            Y = clutter(rng, shape, 20_000)
            size = np.sqrt(10 / np.vdot(mu, np.linalg.solve(Y.T @ Y.conj() / len(Y), mu)).real)
            targets = Y[:4000] + size * mu * np.exp(2j * np.pi * rng.random((4000, 1)))

            def detected(
                statistic: object, Y: np.ndarray = Y, targets: np.ndarray = targets
            ) -> float:
                return np.mean(statistic(targets) > np.quantile(statistic(Y), 0.999, 1)[:, None])

            ours = partial(fit, X=X, mu=mu, phase="unknown", assume_centered=True, calibrate=False)
            fits = ours("linear"), ours("ace"), ours("ace", outliers="downweight")
            peer = max(detected(partial(ace, tyler(X, r), mu)) for r in (0.001, 0.01, 0.05, 0.2))
            print_row(
                name, n, *(f"{x:.1%}" for x in [*(detected(f.statistic) for f in fits), peer])
            )


def risk() -> None:
    names = "Shuffled", "In time order", "Shuffled, by w′R̂w"
    print_header("Realised over predicted volatility", "Stocks", "Days", *names)
    returns = load("sp500")["X"].astype(float)
    returns[np.abs(returns) > 0.35] = 0  # the splits
    for stocks in (100, 452):
        for days in (60, 250):
            rng = np.random.default_rng(0)
            found = []
            for shuffled in (True, False) * 40:
                X = returns[:, rng.choice(452, stocks, replace=False)]
                X = (rng.permutation(X) if shuffled else X)[rng.integers(len(X) - days - 250) :]
                best = shrinkage.minimum_variance(X[:days])
                claimed = [best.variance, best.weights @ best.covariance.dot(best.weights)]
                found.append(np.sqrt((X[days : days + 250] @ best.weights).var() / claimed))
            mixed = np.mean(found[::2], axis=0)
            ordered = np.mean(found[1::2], axis=0)
            print_row(stocks, days, *(f"{x:.2f}" for x in (mixed[0], ordered[0], mixed[1])))


def cost() -> None:
    print_header("Time in estimates, the fit included", "Shape", *KINDS, "minimum_variance")
    for shape in [(1500, 90, 7), (200, 64, 16), (200, 256, 32), (60, 20), (600, 200)]:
        X = np.random.default_rng(0).standard_normal(shape)
        mu = np.ones(shape[-1])
        calls = [partial(fit, kind, X, mu) for kind in KINDS]
        one, *times = best_times(
            partial(shrinkage.estimate, X), *calls, partial(shrinkage.minimum_variance, X)
        )
        print_row("×".join(map(str, shape)), *(f"{time / one:.1f}" for time in times))


if __name__ == "__main__":
    tables = {
        table.__name__: table for table in (simulated, real, drift, anomalies, power, risk, cost)
    }
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        for name in sys.argv[1:] or tables:
            tables[name]()
