import numpy as np
import pytest

from shrinkage._kernels.methods.secular import held_out_residues
from tests.naive import assert_close, draw, left_out_residues


def residues(rows):
    _, singular, basis = np.linalg.svd(rows, full_matrices=False)
    projections = np.abs(rows @ basis.conj().T)[None] ** 2
    out = np.full_like(projections, np.nan)
    held_out_residues(
        singular[None] ** 2, np.array([len(singular)]), projections, 0, len(singular), out
    )
    return out[0]


@pytest.mark.parametrize(
    ("n", "p"), [(40, 1), (40, 7), (30, 17), (25, 24), (24, 24), (12, 30), (2, 5)]
)
@pytest.mark.parametrize("spread", [1, 1e4])
@pytest.mark.parametrize("complex_rows", [False, True])
def test_agrees_with_really_leaving_each_row_out(n, p, spread, complex_rows, rng):
    rows = draw(rng, np.diag(np.geomspace(1, spread, p)), n, complex_rows=complex_rows)
    expected = left_out_residues(rows)
    expected = np.add.reduceat(
        expected, np.arange(min(n, p)), axis=1
    )  # The null space is one term.
    assert_close(residues(rows) / expected.mean(0), expected / expected.mean(0), 1e-7)


def test_sparse_rows_and_tied_eigenvalues_keep_each_row_s_length(rng):
    for rows in (
        np.tile(np.eye(9), (2, 1)),
        rng.normal(size=(30, 12)) * (rng.random((30, 12)) < 0.1),
    ):
        rows = rows[:, rows.any(0)]
        assert_close(residues(rows).sum(1), (rows**2).sum(1), 1e-7)
