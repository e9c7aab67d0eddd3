"""Take white noise out of a matrix of data, by shrinking its singular values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.leading import decompose_lazily
from shrinkage._linalg.sample import from_rows
from shrinkage._methods.spiked import cutoff, to_shrink
from shrinkage._prepare.white_noise import checked_noise, checked_rows
from shrinkage._result.pickling import Picklable
from shrinkage._spiked.elementwise import unwrap
from shrinkage._spiked.masks import for_unmasked
from shrinkage._spiked.noise import check_rank, columns_needed, most_spikes, separate
from shrinkage._spiked.singular_values import LOSSES, gains
from shrinkage._support.inputs import one_of, whole_number
from shrinkage._support.options import Options
from shrinkage._support.parallel import Progress
from shrinkage._support.warning import warn
from shrinkage._support.weights import equal_weights
from shrinkage._tables.labels import labelled


@dataclass(frozen=True, eq=False, repr=False)
class Denoised(Picklable):
    """The result of `denoise`.

    Attributes
    ----------
    data : ndarray or DataFrame, shape (..., rows, p)
        With the mean put back. Single precision stays single, and integers become floats.
    noise : float or ndarray, shape (...)
        The variance of the noise in one value; zero if there was none to take out.
    rank : int or ndarray, shape (...)
        How many components were kept, beside the mean.
    """

    data: Any
    noise: Any
    rank: Any

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    def __repr__(self) -> str:
        noise = np.array2string(np.asarray(self.noise), precision=4, threshold=6)
        rank = np.array2string(np.asarray(self.rank), threshold=6)
        return f"Denoised(shape={self.data.shape}, noise={noise}, rank={rank})"


def _denoised(X: Array, noise: Array | None, options: Options) -> tuple[Array, Array, Array]:
    """The data, noise and rank of (items, rows, p)."""
    items, rows, p = X.shape
    sample = from_rows(X, equal_weights(rows), options)
    if options.rank is not None:  # A mask may have left too few dimensions for it.
        options = options._replace(rank=min(options.rank, most_spikes(p, sample.n[0], noise)))
    # Only a single item has a cutoff, and beyond that it only matters whether the noise is given.
    options = options._replace(noise=None if noise is None else noise[0])
    spectrum, leading = decompose_lazily(sample, lambda top: cutoff(top, options))
    found = separate(spectrum, noise, options.rank)
    lam, gamma, _ = to_shrink(found, spectrum, options, jumps=options.loss == "operator")
    gain = gains(lam, gamma, options.loss)
    rank = np.count_nonzero(gain, 1)
    kept = columns_needed(gain)
    vectors = leading(kept)
    scores = (vectors.conj() * gain[:, :kept, None]) @ sample.scatter.columns
    # The mean goes back as one more component, which saves a pass over the result.
    scores = np.hstack([scores, np.ones((items, 1, rows))])
    clean = scores.mT @ np.hstack([vectors, sample.mean[:, None]])
    is_noiseless = found.noise == 0
    clean[is_noiseless] = X[is_noiseless]
    return clean, found.noise, rank


def denoise(
    X: ArrayLike,
    loss: str = "frobenius",
    noise: ArrayLike | None = None,
    rank: int | None = None,
    assume_centered: bool = False,
    *,
    workers: int | None = None,
    progress: Progress = False,
) -> Denoised:
    """Estimate the low-rank signal under white noise, by shrinking the singular values of `X`.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Real or complex, tall or wide. Leading axes are a batch, such as the patches of an image.
        Rows of zeros and constant columns are taken for masked, and stay as they are.
    loss : {"frobenius", "operator", "nuclear", "threshold"}
        The norm of the error to minimise. "threshold" keeps each component whole or drops it,
        whichever leaves the less squared error.
    noise : float or array_like of shape (...), optional
        The variance of the noise in one value. Estimated for each item by default.
    rank : int, optional
        The most components to keep. By default, those that `spikes` finds.
    assume_centered : bool
        Shrink the matrix as it is. By default each column's mean is taken out and put back.
    workers, progress
        As in `estimate`.

    Returns
    -------
    Denoised
        With `data`, `noise` and `rank`.

    References
    ----------
    Gavish and Donoho (2014), "The optimal hard threshold for singular values is 4/√3", and (2017),
    "Optimal shrinkage of singular values". Leeb (2021) for the operator norm.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> signal = random.normal(size=(200, 2)) @ random.normal(size=(2, 50))
    >>> clean = denoise(signal + random.normal(size=(200, 50)))
    >>> clean.rank, round(clean.noise, 1), bool(np.mean((clean.data - signal) ** 2) < 0.07)
    (2, 1.0, True)
    """
    table, options = checked_rows(X, assume_centered)
    data = table.values
    options = options._replace(
        loss=one_of(loss, "loss", LOSSES),
        rank=None if rank is None else whole_number(rank, "rank", 0),
    )
    batch = data.shape[:-2]
    rows, p = data.shape[-2:]
    dof = rows - (not options.assume_centered)
    given_noise = checked_noise(noise, batch)
    check_rank(options.rank, p, dof, given_noise)
    dtype = np.result_type(data, np.float32) if data.dtype.kind in "fc" else float
    ranks = np.zeros(batch, int)
    noises = np.zeros(batch) if given_noise is None else given_noise.reshape(batch).copy()
    clean = np.empty((ranks.size, rows, p), dtype)

    def run(patches: Array, at: Array) -> Array:
        if not patches.size:
            return patches
        own_noise = None if given_noise is None else given_noise[at]
        patches, noises.flat[at], ranks.flat[at] = _denoised(patches, own_noise, options)
        return patches

    for_unmasked(run, data, options.assume_centered, workers, progress, clean)
    if noise is None and rank is None and min(dof, p) == 1:
        warn("X has only one singular value, so all of it was taken for noise; pass noise=")
    result = labelled(clean.reshape(data.shape), *table.axes)
    return Denoised(result, unwrap(noises), unwrap(ranks))
