import numpy as np
import pytest

from shrinkage._linalg.scatter import ridge_inverse
from tests.naive import draw


@pytest.mark.parametrize("p", [5, 19, 250, 400])
@pytest.mark.parametrize("condition", [10, 1e5, 1e11])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_the_ridge_inverse_has_three_digits(p, condition, complex_rows, rng):
    basis = np.linalg.qr(draw(rng, np.eye(p), p, complex_rows=complex_rows)).Q
    values = condition * np.geomspace(1, 1e-40, p)
    matrix = basis * values @ basis.conj().T
    expected = basis / (values + 1) @ basis.conj().T
    assert np.abs(ridge_inverse(matrix[None], np.ones(1))[0] - expected).max() < 1e-3
