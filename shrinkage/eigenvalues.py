"""The entry point for a sample covariance matrix of which only the eigenvalues are at hand."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import chunk_size, for_chunks, items_of
from shrinkage._linalg.factors import Factors, Findings
from shrinkage._linalg.spectrum import from_eigenvalues
from shrinkage._methods.table import TABLE
from shrinkage._result.warnings import warn_of_fit
from shrinkage._spiked.losses import LossLike
from shrinkage._support.inputs import whole_number
from shrinkage._support.options import Source
from shrinkage._support.parallel import Progress
from shrinkage._support.warning import warn
from shrinkage._tables.labels import labelled
from shrinkage._tables.reading import read_table
from shrinkage.estimation import _checked_n, _n_of, _options

# When p is n or n + 1, the least eigenvalue that is not zero is of the order of the median over n².
# For white noise it passes x times that with a chance of about exp(−x/3).
FAR_FROM_ZERO = 60  # test_a_square_sample_is_not_taken_for_a_thin_svd


def _warn_of_thin_svd(lam: Array, n: Array) -> None:
    """A thin SVD of wide data gives n or n + 1 values, which keep further from zero than p can."""
    count = lam.shape[-1]
    is_square = (n <= count) & (count <= n + 1)
    if count > 2 and is_square.any():
        # The least of all is passed over, since centring makes it zero.
        ascending = np.sort(lam.reshape(-1, count)).T
        lowest, second = ascending[:2]
        least = np.where(lowest > 1e-6 * second, lowest, second)
        if (is_square & (least > FAR_FROM_ZERO / n**2 * ascending[count // 2])).any():
            warn(
                f"lam is too far from zero to be all the eigenvalues of {count} features; if it "
                "comes from a thin SVD of wider data, pass their number of features as p"
            )


def shrink_eigenvalues(
    lam: ArrayLike,
    n: ArrayLike,
    p: int | None = None,
    *,
    method: str = "auto",
    loss: LossLike | None = None,
    null_space: str = "fill",
    noise: float | None = None,
    rank: int | None = None,
    floor: float | None = None,
    workers: int | None = None,
    progress: Progress = False,
) -> Any:
    """Shrink the eigenvalues of a sample covariance matrix. The options are those of `estimate`.

    Parameters
    ----------
    lam : array_like, shape (..., k)
        The eigenvalues, in any order. From an SVD of the centred rows they are ``s**2 / n``.
    n : float or array_like, shape (...)
        The degrees of freedom of the matrix.
    p : int, optional
        The number of features, if `lam` leaves out eigenvalues of zero, as a thin SVD of wide
        data does. By default `lam` holds them all.

    Returns
    -------
    ndarray, shape (..., p)
        Those of `lam`, in its order, and then those of the p − k zeros that it left out.

    Examples
    --------
    >>> shrink_eigenvalues([1.0, 6.25, 1.0], 3, loss="F1", noise=1.0)
    array([1., 4., 1.])
    >>> shrink_eigenvalues([9.0, 2.0], 2, p=4, loss="O1", noise=1.0, rank=1).round(2)
    array([6.65, 1.  , 1.  , 1.  ])
    """
    options = _options(Source.EIGENVALUES, locals())
    table = read_table(lam, "lam")
    given = table.values
    if given.dtype.kind == "c":
        raise TypeError("lam must be real; numpy.linalg.eigvalsh gives real eigenvalues")
    if given.ndim == 0 or given.shape[-1] == 0:
        raise ValueError(
            f"lam must hold all p eigenvalues on its last axis; got shape {given.shape}"
        )
    batch = given.shape[:-1]
    count = given.shape[-1]
    dof = _checked_n(n, batch)
    features = count if p is None else whole_number(p, "p", count)
    if np.any(count < np.minimum(dof, features)):
        raise ValueError(
            f"lam has {count} values, but a matrix of {features} features has min(n, p) that are "
            "not zero; the noise is measured from them all, so a truncated SVD will not do"
        )
    items = given.size // count
    ranks = np.empty(items, int)
    shrunk = np.empty((items, features))
    findings: Findings = {}

    def run(chunk: slice) -> None:
        values = items_of(given, 1, chunk)
        zeros = np.zeros((len(values), features - count), given.dtype)
        spectrum, order = from_eigenvalues(np.hstack([values, zeros]), _n_of(dof, chunk))
        answer = TABLE[options.method].shrink(spectrum, options)
        ranks[chunk] = spectrum.rank
        np.put_along_axis(shrunk[chunk], order, answer.padded(features), -1)
        for name, found in (answer.findings or {}).items():
            findings.setdefault(name, np.zeros(items, found.dtype))[chunk] = found

    for_chunks(run, batch, chunk_size(features * max(8, features // 16)), workers, progress)
    if p is None:
        _warn_of_thin_svd(given, dof)
    empty = shrunk[:, :0]
    dof = np.broadcast_to(dof, ranks.shape)
    fit = Factors(empty, shrunk, shrunk[:, -1], shrunk, empty, ranks, dof, findings)
    warn_of_fit(fit.reshaped(batch), options)
    shrunk = shrunk.reshape(*batch, features)
    return labelled(shrunk, *table.axes) if features == count else shrunk
