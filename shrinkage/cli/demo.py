"""Shrink a batch of covariance matrices of real spectra, and score them on held-out pixels."""

import time
import warnings
from argparse import Namespace
from importlib.resources import files
from typing import Any

import numpy as np

from shrinkage import ShrinkageWarning, estimate

DRAWS = 25
TRAINING_ROWS = 120
METHODS: dict[str, dict[str, Any]] = {
    "sample": {"method": "sample"},
    "linear": {"method": "linear"},
    "spiked F1": {"loss": "F1"},
    "default": {},
}


def demo(arguments: Namespace) -> None:
    path = files("shrinkage") / "data/pines.npz"
    with path.open("rb") as stream, np.load(stream) as data:
        pixels = data["X"]
        names = data["classes"]
        credit = str(data["credit"])
    warnings.simplefilter("ignore", ShrinkageWarning)  # The spiked model is here as a poor fit.
    random = np.random.default_rng(0)
    draws = np.stack([random.permutation(pixels, axis=1) for _ in range(DRAWS)], axis=1)
    train = draws[..., :TRAINING_ROWS, :]
    test = draws[..., TRAINING_ROWS:, :]
    p = pixels.shape[-1]
    print(
        f"{len(names) * DRAWS} covariances of {p} spectral bands, from {TRAINING_ROWS} pixels each."
    )
    print("Held-out log-likelihood in nats per band; higher is better. The first run compiles.\n")
    print(" " * 9, *map("{:>16}".format, names), f"{'time':>9}", flush=True)
    for label, options in METHODS.items():
        scores = estimate(train, **options).log_likelihood(test).mean((1, 2)) / p
        start = time.perf_counter()
        np.asarray(estimate(train, **options))
        milliseconds = 1e3 * (time.perf_counter() - start)
        print(f"{label:9}", *map("{:16.3f}".format, scores), f"{milliseconds:6.0f} ms", flush=True)
    print(f"\n{credit}")
