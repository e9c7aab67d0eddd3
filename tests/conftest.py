from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_folder():
    return Path(__file__).with_name("data")


@pytest.fixture(scope="session")
def pines():
    """Real spectra; shrinkage/data/README.md has their credit."""
    with (files("shrinkage") / "data/pines.npz").open("rb") as stream:
        X = np.load(stream)["X"].astype(float)
    return X.reshape(-1, X.shape[-1])
