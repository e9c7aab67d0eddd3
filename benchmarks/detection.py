"""Do the detector's error rates hold, and how does its power compare?"""

import warnings

import numpy as np
from scipy.stats import norm
from sklearn.covariance import ledoit_wolf
from threadpoolctl import threadpool_limits

import shrinkage
from benchmarks.accuracy import SETS
from benchmarks.common import load, print_header, print_row, splits

RATE = 0.01
GAMMAS = (0.25, 1, 2)
NOISES = {
    "Gaussian": lambda rng, shape: rng.standard_normal(shape),
    "exponential": lambda rng, shape: rng.standard_exponential(shape) - 1,
}


def variances(p: int) -> np.ndarray:
    return np.repeat([1.0, 3.0, 10.0], [p // 5, 2 * p // 5, p - p // 5 - 2 * p // 5])


def theorem(noise: str, gamma: float, p: int, draws: int) -> np.ndarray:
    """The mean errors of the paper's two rates at a threshold of 1, and ν over the best ν."""
    rng = np.random.default_rng(p)
    truth = variances(p)
    results = []
    for _ in range(draws):
        X, Y = (NOISES[noise](rng, (rows, p)) * truth**0.5 for rows in (round(p / gamma), 10000))
        mu = rng.standard_normal(p)
        mu *= 3 / np.linalg.norm(mu)
        detector = shrinkage.fit_detector(
            X, mu, method="semicircle", assume_centered=True, calibrate=False
        )
        vectors = np.linalg.eigh(X.T @ X)[1]
        oracle = truth @ vectors**2
        null = p - len(X)
        if null > 0:
            oracle[:null] = oracle[:null].mean()
        best = vectors @ (vectors.T @ mu / oracle)
        results.append(
            [
                abs(np.mean(detector.statistic(Y) > 1) - detector.false_alarm(1)),
                abs(np.mean(detector.statistic(Y + mu) < 1) - detector.miss(1)),
                detector.nu(np.diag(truth)) / (best @ mu / np.sqrt(best**2 @ truth)),
            ]
        )
    return np.mean(results, axis=0)


def gaussian_rates(gamma: float, draws: int, p: int = 100) -> np.ndarray:
    """The default's true false-alarm rate at a nominal 1%, and the error of its miss rate."""
    rng = np.random.default_rng(1)
    truth = 0.6 ** np.abs(np.arange(p) - np.arange(p)[:, None])
    X = rng.standard_normal((draws, round(p / gamma), p)) @ np.linalg.cholesky(truth).T
    detector = shrinkage.fit_detector(X, 0.22 * rng.standard_normal((draws, p)))
    t = detector.threshold(RATE)
    spread = detector.xi(truth) ** 0.5
    centre = detector.statistic(np.zeros(p))
    error = detector.miss(t) - norm.cdf(t, centre + detector.deflection, spread)
    return np.array([norm.sf(t, centre, spread).mean(), error.mean(), np.abs(error).mean()])


def signatures(train: np.ndarray, name: str) -> np.ndarray:
    """All ones, and a pattern from the data set itself."""
    data = load(name)
    p = train.shape[1]
    if name == "pines":
        own = data["X"][data["y"] == 14].mean(0)[::2]
    elif name == "p300":
        own = data["X"][data["y"] == 1].mean(0)
    else:
        own = data["X"].std(0)[:p]
    return np.stack([np.ones(p), own])


def uncalibrated_rates(name: str, gamma: float, shuffled: bool, draws: int = 100) -> np.ndarray:
    """The false-alarm rate at the paper's nominal 1%, for each signature."""
    rates = []
    for train, test in splits(name, gamma, shuffled, draws, held_out=300):
        detector = shrinkage.fit_detector(train, signatures(train, name), calibrate=False)
        rates.append(detector.detect(test, RATE).mean(0))
    return np.mean(rates, axis=0)


def power(name: str, gamma: float, draws: int = 40) -> np.ndarray:
    """Detection at a true 1%, for signatures sized so that Ledoit–Wolf's deflection is 2.5."""
    rates = []
    for train, test in splits(name, gamma, True, draws, held_out=300):
        mu = signatures(train, name)
        ours = shrinkage.fit_detector(train, mu, calibrate=False).weights
        theirs = np.linalg.solve(ledoit_wolf(train)[0], mu.T).T
        mu *= (2.5 * (test @ theirs.T).std(0) / np.vecdot(theirs, mu))[:, None]
        noise = [(test @ w.T, np.vecdot(w, mu)) for w in (ours, theirs)]
        rates.append([np.mean(T + shift > np.quantile(T, 1 - RATE, axis=0)) for T, shift in noise])
    return np.mean(rates, axis=0)


def percent(values: object) -> list[str]:
    return [f"{100 * value:.1f}%" for value in values]


def main() -> None:
    print_header("Theorem 1.1", "Noise", "γ", "p", "False-alarm error", "Miss error", "ν / best")
    for noise in NOISES:
        for gamma in (0.25, 2):
            for p in (50, 800):
                print_row(noise, gamma, p, *(f"{x:.3f}" for x in theorem(noise, gamma, p, 20)))
    print_header(
        "Gaussian data, nominal 1%", "γ", "False alarms", "Miss: mean error", "Mean absolute error"
    )
    for gamma in GAMMAS:
        rate, *errors = gaussian_rates(gamma, 300)
        print_row(gamma, *percent([rate]), *(f"{error:.3f}" for error in errors))
    print_header("Uncalibrated, nominal 1%", "Set", "Rows", *(f"γ = {g}" for g in GAMMAS))
    for order, shuffled in {"shuffled": True, "in time order": False}.items():
        for name in SETS:
            rates = (uncalibrated_rates(name, gamma, shuffled) for gamma in GAMMAS)
            print_row(name, order, *(" / ".join(percent(pair)) for pair in rates))
    print_header("Detection at a true 1%", "Set", *(f"γ = {g}: ours / LW" for g in GAMMAS))
    for name in SETS:
        print_row(name, *(" / ".join(percent(power(name, gamma))) for gamma in GAMMAS))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        main()
