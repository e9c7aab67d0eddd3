"""What the benchmarks share: the real data, and printing."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

DATA = Path(os.environ.get("SHRINKAGE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@cache
def load(name: str) -> dict[str, np.ndarray]:
    path = DATA / f"{name}.npz"
    if not path.exists():
        raise SystemExit(f"{path} is missing; see the Data section of docs/accuracy.md")
    with np.load(path) as archive:
        return dict(archive)


def series(name: str, rng: np.random.Generator) -> np.ndarray:
    """One recording of a data set, in time order, as floats."""
    if name == "eeg64 8-30 Hz":  # Each epoch is filtered on its own, as people do.
        epochs = series("eeg64", rng).reshape(-1, 256, 64)
        band = signal.butter(4, (8, 30), "band", fs=256, output="sos")
        return signal.sosfiltfilt(band, epochs, axis=1).reshape(-1, 64)
    data = load(name)
    X = data["X"].astype(float)
    if name == "sp500":
        return X[:, rng.choice(X.shape[1], 100, replace=False)]
    if name == "pines":
        return X[data["y"] == rng.choice(np.unique(data["y"]))][:, rng.integers(2) :: 2]
    if name == "eeg64":
        return X[data["subject"] == rng.integers(10)]
    return X


def splits(
    name: str, gamma: float, shuffled: bool, count: int, seed: int = 0, held_out: int = 250
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Training rows with p/n = `gamma`, and the rows that follow them."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        X = series(name, rng)
        rows = round(X.shape[1] / gamma) + 1
        X = rng.permutation(X) if shuffled else X
        start = rng.integers(len(X) - rows - held_out)
        yield X[start : start + rows], X[start + rows : start + rows + held_out]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, *cells: object) -> None:
    print(f"\n### {title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))
