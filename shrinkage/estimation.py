"""The entry points: from data, from a covariance matrix, or from its eigenvalues."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import chunk_size, fit_batch, for_chunks, items_of
from shrinkage._linalg.factors import Factors, Remarks
from shrinkage._linalg.scatter import from_matrices
from shrinkage._linalg.spectrum import from_eigenvalues
from shrinkage._methods.spiked import chosen_loss
from shrinkage._methods.stieltjes import UNSTABLE, dimension
from shrinkage._methods.table import fit_rows, fit_scatter, fit_spectrum
from shrinkage._support.inputs import (
    MISSING,
    ItemError,
    as_numbers,
    as_real,
    as_rows,
    as_square,
    one_of,
)
from shrinkage._support.labels import (
    aligned,
    column_labels,
    is_labelled,
    labelled,
    listed,
    unlabelled,
)
from shrinkage._support.options import KERNEL_METHODS, Options, checked_options
from shrinkage._support.parallel import Progress
from shrinkage._support.weights import checked_weights, equal_weights, weigh
from shrinkage.covariance import Covariance


class ShrinkageWarning(UserWarning):
    """The chosen method is unreliable on these data."""


def resolve_options(method: str, **given: Any) -> Options:
    options = checked_options(method, **given)
    if options.method == "spiked":
        return options._replace(loss=chosen_loss(options).name)
    return options


def warn_if_unstable(method: str, rank: Array, p: int, n: Array | float) -> None:
    if method in KERNEL_METHODS:
        gamma = dimension(rank, p, n) / n
        if (near := (UNSTABLE[0] < gamma) & (gamma < UNSTABLE[1])).any():
            warnings.warn(
                f"method={method!r} breaks down when p is near n (here p/n = "
                f'{gamma[near].flat[0]:.3g}); the default, method="auto" ("loo"), does not',
                ShrinkageWarning,
                stacklevel=3,
            )


def _checked_freedom(n: ArrayLike, batch: tuple[int, ...]) -> Array:
    """The degrees of freedom: one for all items, or flat with one for each."""
    counts = as_real(n, "n")
    if counts.size and not 1 <= counts.min() <= counts.max() < np.inf:
        raise ValueError(
            f"too few rows: n, the degrees of freedom, must be 1 or more; got {counts}"
        )
    if counts.ndim and counts.shape != batch:
        raise ValueError(
            f"n must be one number, or one an item of shape {batch}; got {counts.shape}"
        )
    return counts.reshape(-1) if counts.ndim else counts


def _freedom_of(counts: Array, chunk: slice) -> float:
    return float(counts[chunk.start] if counts.ndim else counts)


def row_weights(
    X: Any, data: Array, weights: Any, missing: str
) -> tuple[Array | None, Array | None]:
    """The weights of the rows of `data`, the numbers in `X`, and which rows are incomplete.

    Either is None where there is nothing to say. Incomplete rows get no weight.
    """
    raw = None
    if weights is not None:
        weights = aligned(weights, X.index if is_labelled(X) else None, 0, "weights")
        raw = checked_weights(unlabelled(weights, "weights"), data.shape[:-1])
    if one_of(missing, "missing", ("error", "drop")) == "drop":
        incomplete = np.isnan(data.min(-1))
        if incomplete.any():
            return ~incomplete * (1.0 if raw is None else raw), incomplete
    return raw, None


def with_missing_advice(error: ItemError, data: Array, labels: Any) -> ItemError:
    """If the fault is a missing value, name its columns and the way out."""
    if MISSING not in error.fault:
        return error
    fault = error.fault
    if labels is not None:
        fault = (
            f"X has missing values (NaN) in the columns {listed(labels[np.isnan(data).any(0)], 20)}"
        )
    return ItemError(
        f'{fault}; missing="drop" leaves out the incomplete rows', error.item, error.batch
    )


def estimate(
    X: ArrayLike,
    *,
    method: str = "auto",
    loss: str | None = None,
    assume_centered: bool = False,
    weights: ArrayLike | None = None,
    missing: str = "error",
    null_space: str = "fill",
    rows: str = "auto",
    scale: bool | None = None,
    outliers: str = "auto",
    noise: float | None = None,
    rank: int | None = None,
    floor: float | None = None,
    workers: int | None = None,
    progress: Progress = False,
) -> Covariance:
    """Estimate the covariance of the rows of `X`.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Real or complex observations. Leading axes are a batch of separate problems.
    method : {"auto", "loo", "spiked", "semicircle", "epanechnikov", "qis", "linear", "sample"}
        "auto" is "loo", or "spiked" when `loss`, `noise` or `rank` is given.
    loss : str, optional
        For "spiked": one of `LOSSES`; "F1" by default.
    assume_centered : bool
        Take the mean to be zero instead of estimating it.
    weights : array_like, shape (rows,) or (..., rows), optional
        The relative importance of each row; see `exponential_weights`.
    missing : {"error", "drop"}
        "drop" leaves out the rows with a NaN; the result's `dropped` counts them.
    null_space : {"fill", "empty"}
        Whether the directions that the data do not span get a positive variance, or none.
    rows : {"auto", "independent", "serial"}
        For "loo": whether the rows are autocorrelated.
    scale : bool, optional
        For "loo": False keeps the columns as given, and so the sample eigenvectors.
    outliers : {"auto", "keep"}
        For "loo": "auto" leaves out gross outlier rows; the result's `outliers` lists them.
    noise, rank : optional
        For "spiked": the noise variance, and the most spikes to keep. Estimated by default.
    floor : float, optional
        For "semicircle": a known lower bound on the population eigenvalues.
    workers : int, optional
        The most threads to use; by default as many as threadpoolctl allows BLAS.
    progress : bool or callable
        True draws a bar on standard error; a callable gets (items done, items in all).

    Returns
    -------
    Covariance

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((30, 100))
    >>> covariance = estimate(X)
    >>> covariance.matrix.shape, covariance.rank
    ((100, 100), 29)
    """
    options = resolve_options(
        method,
        loss=loss,
        noise=noise,
        rank=rank,
        floor=floor,
        scale=scale,
        rows=rows,
        outliers=outliers,
        null_space=null_space,
        assume_centered=assume_centered,
    )
    data, labels = as_rows(unlabelled(X, "X")), column_labels(X)
    count, p = data.shape[-2:]
    if count < (least := 2 - options.assume_centered):
        raise ValueError(f"too few rows: X has {count} sample(s), and needs at least {least}")
    raw, incomplete = row_weights(X, data, weights, missing)
    own_weights = raw is not None and raw.ndim > 1

    def fit(chunk: slice) -> Factors:
        if raw is None:
            return fit_rows(items_of(data, 2, chunk), equal_weights(count), options)
        weighed = weigh(items_of(raw, 1, chunk)[0] if own_weights else raw)
        return fit_rows(items_of(data, 2, chunk), weighed, options)

    most = 1 if own_weights else chunk_size((count // 2 + min(count, p)) * p)
    try:
        factors = fit_batch(fit, data, most, workers, progress)
    except ItemError as error:
        raise with_missing_advice(error, data, labels) from None
    if incomplete is not None:
        for item in map(tuple, np.argwhere(incomplete.any(-1))):
            dropped = int(incomplete[item].sum())
            factors.remarks[item] = (factors.remarks[item] or Remarks())._replace(
                incomplete=dropped
            )
    warn_if_unstable(options.method, factors.rank, p, factors.n)
    return Covariance(factors, options, labels, workers)


def shrink(
    S: ArrayLike,
    n: ArrayLike,
    *,
    method: str = "auto",
    loss: str | None = None,
    null_space: str = "fill",
    scale: bool | None = None,
    noise: float | None = None,
    rank: int | None = None,
    floor: float | None = None,
    workers: int | None = None,
    progress: Progress = False,
) -> Covariance:
    """Shrink a sample covariance matrix. The options are those of `estimate`.

    Parameters
    ----------
    S : array_like or DataFrame, shape (..., p, p)
        Hermitian and positive semidefinite.
    n : float or array_like, shape (...)
        Its degrees of freedom: the number of rows less one for ``numpy.cov``.

    Examples
    --------
    >>> shrink(np.diag([6.25, 1.0, 1.0]), 3, loss="F1", noise=1.0).matrix.diagonal()
    array([4., 1., 1.])
    """
    options = resolve_options(
        method, loss=loss, noise=noise, rank=rank, floor=floor, scale=scale, null_space=null_space
    )
    table: Any = S
    labels = column_labels(S)
    if labels is not None and set(table.index) == set(labels):
        S = aligned(S, labels, 0, "the rows of S")
    matrices = as_square(unlabelled(S, "S"), "S")
    p, counts = matrices.shape[-1], _checked_freedom(n, matrices.shape[:-2])

    def fit(chunk: slice) -> Factors:
        return fit_scatter(
            from_matrices(items_of(matrices, 2, chunk), _freedom_of(counts, chunk)), options
        )

    factors = fit_batch(
        fit, matrices, 1 if counts.ndim else chunk_size(3 * p * p), workers, progress
    )
    warn_if_unstable(options.method, factors.rank, p, factors.n)
    return Covariance(factors, options, labels, workers)


def shrink_eigenvalues(
    lam: ArrayLike,
    n: ArrayLike,
    *,
    method: str = "auto",
    loss: str | None = None,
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
    lam : array_like, shape (..., p)
        All p eigenvalues, zeros included, in any order. The result keeps the order.
    n : float or array_like, shape (...)
        The degrees of freedom of the matrix.

    Examples
    --------
    >>> shrink_eigenvalues([1.0, 6.25, 1.0], 3, loss="F1", noise=1.0)
    array([1., 4., 1.])
    """
    options = resolve_options(
        method, loss=loss, noise=noise, rank=rank, floor=floor, null_space=null_space
    )
    given = as_numbers(unlabelled(lam, "lam"), "lam")
    if given.dtype.kind == "c":
        raise TypeError("lam must be real; numpy.linalg.eigvalsh gives real eigenvalues")
    if given.ndim == 0 or given.shape[-1] == 0:
        raise ValueError(
            f"lam must hold all p eigenvalues on its last axis; got shape {given.shape}"
        )
    p, counts = given.shape[-1], _checked_freedom(n, given.shape[:-1])
    shrunk = np.empty((given.size // p, p))
    ranks = np.empty(len(shrunk), int)

    def run(chunk: slice) -> None:
        spectrum, order = from_eigenvalues(items_of(given, 1, chunk), _freedom_of(counts, chunk))
        np.put_along_axis(shrunk[chunk], order, fit_spectrum(spectrum, options), -1)
        ranks[chunk] = spectrum.rank

    for_chunks(
        run,
        given.shape[:-1],
        1 if counts.ndim else chunk_size(p * max(8, p // 16)),
        workers,
        progress,
    )
    warn_if_unstable(options.method, ranks, p, counts)
    table: Any = lam
    shrunk = shrunk.reshape(given.shape)
    return labelled(shrunk, *table.axes) if is_labelled(lam) else shrunk
