"""The entry points: from data, from a covariance matrix, or from its eigenvalues."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.batching import batch_chunk_size, items_of
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.sample import Sample, from_matrices
from shrinkage._methods.batch_target import of_the_others, pool_of, pooled
from shrinkage._methods.fitting import fit_data, fit_items, pool_data
from shrinkage._methods.pipeline import fit_sample
from shrinkage._methods.table import DEFAULT, refuse_foreign, resolve_options
from shrinkage._prepare.arrangement import arrange
from shrinkage._prepare.target import given_target
from shrinkage._result.warnings import warn_of_fit, warn_of_lost_rows, with_missing_advice
from shrinkage._spiked.losses import LossLike
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import BATCH, DEFAULTS, OPTIONS, ORDERED, Options, Source
from shrinkage._support.parallel import Progress
from shrinkage._tables.arrays import as_real, read_square
from shrinkage.covariance import Covariance

_DEFAULTS = [DEFAULTS[name] for name in OPTIONS]
_PLAIN = {str, bool, int, float, type(None)}


def _options(source: Source, arguments: dict[str, Any]) -> Options:
    """The options among a function's `arguments`. Checking them anew is a tenth of a small call."""
    values = tuple(map(arguments.get, OPTIONS, _DEFAULTS))
    plain = _PLAIN.issuperset(map(type, values))
    return (_resolved if plain else _resolved.__wrapped__)(source, *values)


@lru_cache(maxsize=64, typed=True)
def _resolved(source: Source, *values: Any) -> Options:
    pairs = zip(OPTIONS.items(), values, strict=True)
    given = {name: value for (name, option), value in pairs if option.needs <= source}
    if given["method"] == ORDERED and given.get("target", False) is None:  # as `compare` names it
        given |= {"method": "auto", "target": ORDERED}
    return resolve_options(source, **given)


def _checked_n(n: ArrayLike, batch: tuple[int, ...]) -> Array:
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
    return counts.flatten()


def _n_of(counts: Array, chunk: slice) -> Array:
    return counts[chunk] if len(counts) > 1 else counts


def estimate(
    X: ArrayLike,
    *,
    method: str = "auto",
    loss: LossLike | None = None,
    assume_centered: bool = False,
    weights: ArrayLike | None = None,
    half_life: float | None = None,
    groups: ArrayLike | None = None,
    pool: bool = False,
    target: Any = None,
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
    loss : str or callable, optional
        For "spiked": one of `LOSSES`, or a function of (truth, estimate); "F1" by default. The
        kernel estimators take "F1", "entropy", "F2", "stein" and "divergence".
    assume_centered : bool
        Take the mean to be zero instead of estimating it.
    weights : array_like, shape (rows,) or (..., rows), optional
        The relative importance of each row; see `exponential_weights`.
    half_life : float, optional
        Halve the weight every so many rows before the last. Dated rows are first put in order.
    groups : array_like, shape (rows,), optional
        For "loo": rows with one label are replicates, and are left out together.
    pool : bool
        Make one estimate from the epochs on the axis before the rows, or from a list of runs of
        any lengths. Each is taken about its own mean.
    target : array_like, DataFrame, Covariance, "ordered" or "batch", optional
        Shrink toward a multiple of this positive definite matrix, not of the identity. A batch
        takes one for all, or one an item. "ordered" fits an autoregression along columns that are
        successive times, wavelengths or array elements. "batch" shrinks each item toward
        the pooled estimate of the others, as far as it is like them.
    missing : {"error", "drop", "impute"}
        "drop" leaves out the rows with a NaN, and "impute" averages eight fits with the gaps
        drawn from regressions on the other columns, repeatably.
    null_space : {"fill", "empty"}
        Whether the directions that the data do not span get a positive variance, or none.
    rows : {"auto", "independent", "serial"}
        For "loo": whether the rows are autocorrelated.
    scale : bool, optional
        For "loo": False keeps the columns as given, and so the sample eigenvectors. For
        "spiked": True allows for unequal noise in the columns.
    outliers : {"auto", "keep", "drop", "downweight"}
        For "loo": "auto" keeps every row and warns of probable mistakes, and "keep" is silent.
        "drop" leaves out outlying rows, which the result's `outliers` lists. "downweight"
        gives every row the same size, for heavy tails and clutter.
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
        Factored, with a record of what was detected and done.

    References
    ----------
    Donoho, Gavish and Johnstone (2013), "Optimal shrinkage of eigenvalues in the spiked covariance
    model", for "spiked". Ledoit and Wolf (2004, 2020 and 2022) for "linear", "epanechnikov" and
    "qis". Robinson and Malinas for "semicircle".

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((30, 100))
    >>> covariance = estimate(X)
    >>> covariance.matrix.shape, covariance.rank
    ((100, 100), 29)
    """
    options = _options(Source.ROWS, locals())
    if groups is not None:
        refuse_foreign("groups", options.method)
    given = arrange(X, weights, groups, options)
    form = given_target(target, given.labels, given.data)
    try:
        fit = fit_data(given, options, workers, progress, form)
    except ItemError as error:
        raise with_missing_advice(error, given.data, given.labels) from None
    if isinstance(fit, Factors):
        warn_of_lost_rows(fit, given.data, given.labels)
        warn_of_fit(fit, options, given.labels, given.index)
    return Covariance(fit, options, given.labels, workers)


def batch_target(
    X: ArrayLike, *, weights: Any = None, workers: int | None = None, **options: Any
) -> Covariance:
    """The pooled estimate of a whole batch. In a `LearntTarget` it serves items to come."""
    chosen = resolve_options(Source.ROWS, **{**options, "target": None})
    given = arrange(X, weights, None, chosen)
    fit = pooled(pool_data(given, chosen, workers)).reshaped(())
    return Covariance(fit, Options(DEFAULT), given.labels)


def shrink(
    S: ArrayLike,
    n: ArrayLike,
    *,
    method: str = "auto",
    loss: LossLike | None = None,
    target: Any = None,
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

    Returns
    -------
    Covariance
        With a mean of zero.

    Examples
    --------
    >>> shrink(np.diag([6.25, 1.0, 1.0]), 3, loss="F1", noise=1.0).matrix.diagonal()
    array([4., 1., 1.])
    """
    options = _options(Source.MATRIX, locals())
    table = read_square(S, "S")
    matrices = table.values
    labels = table.columns
    batch = matrices.shape[:-2]
    counts = _checked_n(n, batch)

    def sample(chunk: slice) -> Sample:
        return from_matrices(items_of(matrices, 2, chunk), _n_of(counts, chunk))

    form = given_target(target, labels, matrices)
    most = batch_chunk_size(matrices.shape[-1] ** 2, batch)
    if options.target == BATCH and form is None and matrices.size:
        form = of_the_others(pool_of(sample, batch, most, options, workers), batch, workers)
    factors = fit_items(
        lambda chunk, own: fit_sample(sample(chunk), options, own),
        matrices,
        form,
        most,
        workers,
        progress,
    )
    warn_of_fit(factors, options, labels)
    return Covariance(factors, options, labels, workers)
