from importlib.resources import files

import numpy as np
import pytest

from benchmarks.common import DATA, load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def real_data():
    if not DATA.exists():
        pytest.skip("the real data sets are not part of a clone")
    return load


@pytest.fixture(scope="session")
def pines():
    """Real spectra; shrinkage/data/README.md has their credit."""
    with (files("shrinkage") / "data/pines.npz").open("rb") as stream:
        X = np.load(stream)["X"].astype(float)
    return X.reshape(-1, X.shape[-1])
