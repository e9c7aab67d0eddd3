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
