from importlib.resources import files

import numpy as np
import pytest


def packaged(name):
    with (files("shrinkage") / "data" / name).open("rb") as file:
        return dict(np.load(file))


@pytest.fixture(scope="session")
def spectra():
    """Real pixels and their classes, shuffled."""
    X = packaged("pines.npz")["X"]
    order = np.random.default_rng(0).permutation(X.shape[0] * X.shape[1])
    return X.reshape(len(order), -1)[order], order // X.shape[1]


@pytest.fixture(scope="session")
def muse():
    """Real EEG in volts, (channels, times) at 256 Hz, and the marker of each time."""
    data = packaged("muse.npz")
    return 1e-6 * data["microvolts_per_count"] * data["counts"], data["markers"]
