"""Test which principal components stand out of white noise, and say how well each is known."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.leading import decompose_lazily
from shrinkage._linalg.sample import NO_VARIANCE, from_rows
from shrinkage._linalg.scatter import power
from shrinkage._methods.spiked import describe_misfits
from shrinkage._prepare.white_noise import checked_noise, checked_rows
from shrinkage._result.pickling import Picklable
from shrinkage._spiked.elementwise import unwrap
from shrinkage._spiked.maps import cosine
from shrinkage._spiked.masks import for_unmasked
from shrinkage._spiked.misfit import has_heavy_tails, has_wide_bulk
from shrinkage._spiked.noise import LEVEL, Separation, UnitSpikes, excess_of, separate
from shrinkage._spiked.tracy_widom import p_value
from shrinkage._support.inputs import ItemError, positive_number
from shrinkage._support.parallel import Progress
from shrinkage._support.warning import warn
from shrinkage._support.weights import equal_weights

HEADER = "spike           value  standard error    sample value          cosine         p-value"
ROW = "{:5}{:16.5g}{:16.2g}{:16.5g}{:16.4g}{:16.2g}"
FIELDS = 5  # that describe a spike
MOST_PRINTED = 10  # items of a batch


@dataclass(frozen=True, eq=False, repr=False)
class Spikes(Picklable):
    """The result of `spikes`, which prints as a table.

    The arrays of shape (..., k) go up to the largest rank, and hold NaN past an item's own.

    Attributes
    ----------
    rank : int or ndarray, shape (...)
        The number of spikes that are significant at the `level`.
    noise : float or ndarray, shape (...)
        The noise variance.
    level : float
    values, standard_errors : ndarray, shape (..., k)
        The population eigenvalues, noise included, in the data's units.
    sample_values : ndarray, shape (..., k)
        The eigenvalues of the sample covariance.
    cosines : ndarray, shape (..., k)
        Of the angle between each sample eigenvector and the population's.
    p_values : ndarray, shape (..., k)
        The chance of so large an eigenvalue, if there were only the spikes above it.
    """

    rank: Any
    noise: Any
    level: float
    values: Array
    standard_errors: Array
    sample_values: Array
    cosines: Array
    p_values: Array

    def _table(self, item: tuple[int, ...]) -> str:
        rank = np.asarray(self.rank)[item]
        noise = np.asarray(self.noise)[item]
        name = f"item {', '.join(map(str, item))}: " if item else ""
        count = "1 spike" if rank == 1 else f"{rank} spikes"
        lines = [f"{name}{count} at level {self.level:g}, over a noise variance of {noise:.4g}"]
        if rank:
            lines.append(HEADER)
        fields = self.values, self.standard_errors, self.sample_values, self.cosines, self.p_values
        for j in range(rank):
            lines.append(ROW.format(j + 1, *(field[*item, j] for field in fields)))
        return "\n".join(lines)

    def tables(self, most: int | None = None) -> list[str]:
        """The printed table of each item, or of the first `most`."""
        return [self._table(item) for item in islice(np.ndindex(np.shape(self.rank)), most)]

    def __repr__(self) -> str:
        tables = self.tables(MOST_PRINTED)
        others = np.size(self.rank) - len(tables)
        if others:
            tables.append(f"and {others} more items")
        return "\n\n".join(tables) or "no items"


def _describe(found: Separation, top: UnitSpikes, beta: int) -> Array:
    """The five arrays of `Spikes`, stacked."""
    lam, gamma, n = top
    is_spike = lam > 0
    k = lam.shape[1]
    sample_values = found.values[:, :k]
    m = excess_of(lam, gamma)  # A significant eigenvalue may still lie inside the edge.
    noise = found.noise[:, None]
    values = np.where(noise > 0, noise * (1 + m), sample_values)
    values = np.minimum.accumulate(values, 1)  # Deflation must not reorder spikes that nearly tie.
    with np.errstate(all="ignore"):
        # λ has the variance 2ℓ²·slope/(βn), where slope = dλ/dℓ (Paul, 2007).
        slope = 1 - (np.sqrt(gamma) / m) ** 2
        errors = values * np.sqrt(2 / (beta * n * slope))
    own = np.where(is_spike, p_value(found.scores[:, :k], beta), 1)
    # A spike below may vouch for one that its equals hide, at the square of the level.
    vouched = np.minimum.accumulate(own[:, ::-1], 1)[:, ::-1]
    p_values = np.minimum(own, np.sqrt(vouched))
    return np.where(is_spike, [values, errors, sample_values, cosine(lam, gamma), p_values], np.nan)


def spikes(
    X: ArrayLike,
    level: float = LEVEL,
    noise: ArrayLike | None = None,
    assume_centered: bool = False,
    *,
    workers: int | None = None,
    progress: Progress = False,
) -> Spikes:
    """Find the eigenvalues of the covariance of `X` that stand out of white noise.

    It warns if the other eigenvalues do not look like such noise, as under heavy tails.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Real or complex, with independent rows. Leading axes are a batch of separate problems.
        Rows of zeros and constant columns are taken for masked, and left out.
    level : float
        The chance of finding a spike in pure noise, for each item.
    noise : float or array_like of shape (...), optional
        The noise variance. Estimated for each item by default.
    assume_centered, workers, progress
        As in `estimate`.

    Returns
    -------
    Spikes
        Each spike's size, standard error, cosine and p-value.

    References
    ----------
    Johnstone (2001) for the Tracy–Widom test, and Paul (2007) for the standard errors.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((400, 50))
    >>> X[:, 0] *= 3
    >>> found = spikes(X)
    >>> found.rank, bool(abs(found.values[0] - 9) < 2 * found.standard_errors[0])
    (1, True)
    """
    table, options = checked_rows(X, assume_centered)
    data = table.values
    level = positive_number(level, "level")
    if level >= 1:
        raise ValueError(f"level must be between 0 and 1, got {level}")
    batch = data.shape[:-2]
    given_noise = checked_noise(noise, batch)
    noises = np.empty(batch)
    ranks = np.empty(batch, int)
    misfits = np.empty(batch, bool)
    described = []

    def run(patches: Array, at: Array) -> None:
        if not patches.size:
            raise ItemError(NO_VARIANCE)
        sample = from_rows(patches, equal_weights(patches.shape[1]), options)
        spectrum, leading = decompose_lazily(sample)
        found = separate(spectrum, None if given_noise is None else given_noise[at], None, level)
        top = found.deflated() if noise is None else found.as_published(spectrum, tested=True)
        fields = _describe(found, top, spectrum.parts)
        scores = leading(fields.shape[2]).conj() @ sample.scatter.columns
        misfits.flat[at] = has_wide_bulk(found) | has_heavy_tails(found, power(scores))
        noises.flat[at] = found.noise
        ranks.flat[at] = found.rank
        described.append((at, fields))

    for_unmasked(run, data, options.assume_centered, workers, progress)
    causes = "heavy tails, unequal noise in the columns and dependent rows all do that"
    if message := describe_misfits(misfits, causes):
        warn(message)
    k = ranks.max(initial=0)
    stacked = np.full((FIELDS, ranks.size, k), np.nan)
    for at, fields in described:
        stacked[:, at, : fields.shape[2]] = fields[..., :k]
    return Spikes(unwrap(ranks), unwrap(noises), level, *stacked.reshape(FIELDS, *batch, k))
