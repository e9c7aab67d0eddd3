"""The result of an estimate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.dense import expand
from shrinkage._linalg.factors import Deferred, Factors, gather
from shrinkage._methods.table import TABLE
from shrinkage._migration import upgrade_estimate
from shrinkage._result.report import gross_rows, notes
from shrinkage._support.inputs import as_numbers, read_only, refuse_first, require_finite
from shrinkage._support.labels import aligned, axes_of, is_labelled, labelled, unlabelled
from shrinkage._support.new_rows import as_new_rows, per_row
from shrinkage._support.options import Options


def _plain(values: Array) -> Any:
    """A Python number for a single estimate; a read-only array for a batch."""
    return read_only(values) if values.ndim else values.item()


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


@dataclass(frozen=True, eq=False, repr=False)
class Covariance:
    """An estimated covariance matrix, or a batch of them, kept in factored form.

    Nothing of size p×p is built unless `matrix`, `precision` or `correlation` is asked for. Those
    three are read-only; ``numpy.asarray`` gives a matrix of one's own. With labels, from a
    DataFrame, results are labelled and arguments are aligned by label. Indexing selects from the
    batch.
    """

    _fit: Factors | Deferred
    _options: Options
    labels: Any = None
    _workers: int | None = None

    @cached_property
    def _factors(self) -> Factors:
        return self._fit.factors() if isinstance(self._fit, Deferred) else self._fit

    @property
    def shape(self) -> tuple[int, ...]:
        """``(..., p, p)``."""
        return (*self._fit.mean.shape, self._fit.mean.shape[-1])

    @property
    def method(self) -> str:
        return self._options.method

    @property
    def loss(self) -> str | None:
        """The loss that the spiked model's shrinker minimises."""
        return self._options.loss

    @property
    def mean(self) -> Any:
        """The mean of the rows; zero if they were taken as centred, or only a matrix was given."""
        return labelled(read_only(self._fit.mean), self.labels)

    @property
    def n(self) -> Any:
        """The degrees of freedom behind the estimate."""
        return _plain(self._factors.n)

    @property
    def rank(self) -> Any:
        """The rank of the data or, for the spiked model, the number of spikes kept."""
        return _plain(self._factors.rank)

    @property
    def noise(self) -> Any:
        """σ² of the spiked model; otherwise the variance that the estimate has at its low end."""
        return _plain(
            np.asarray(self._factors.floor * np.exp(2 * np.log(self._factors.scales).mean(-1)))
        )

    @property
    def scales(self) -> Any:
        """What each column was divided by before its eigenvalues were shrunk."""
        return labelled(read_only(self._factors.scales), self.labels)

    @property
    def serial(self) -> Any:
        """Whether the rows were treated as autocorrelated."""
        return _plain(self._factors.found("serial").astype(bool))

    @property
    def repeats(self) -> Any:
        """How many rows were taken as replicates of an earlier one."""
        return _plain(self._factors.found("repeats"))

    @property
    def outliers(self) -> Any:
        """The positions of the rows that ``outliers="drop"`` left out.

        For a batch, an array with them on its last axis, padded with −1.
        """
        rows = gross_rows(self._factors)
        rows = rows if self._options.outliers == "drop" else rows[..., :0]
        return read_only(rows) if rows.ndim > 1 else tuple(rows.tolist())

    @property
    def dropped(self) -> Any:
        """How many rows ``missing="drop"`` left out."""
        return _plain(self._factors.found("dropped"))

    @property
    def imputed(self) -> Any:
        """How many cells ``missing="impute"`` found missing."""
        return _plain(self._factors.found("imputed"))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was detected and done, in words."""
        return notes(self._factors, self._options)

    def _dense(self, values: Array, floor: Array, scales: Array) -> Array:
        excess = values - floor[..., None]
        return expand(self._factors.vectors, excess, floor, scales, self._workers).reshape(
            self.shape
        )

    def _framed(self, matrix: Array) -> Any:
        return labelled(read_only(matrix), self.labels, self.labels)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a Covariance is factored, so making an array of it always copies")
        fit = self._fit
        if isinstance(fit, Deferred):
            return np.array(fit.matrix, dtype)
        matrix = self._dense(fit.values, fit.floor, fit.scales)
        return matrix if dtype is None else matrix.astype(dtype, copy=False)

    @cached_property
    def _matrix(self) -> Array:
        return self._fit.matrix if isinstance(self._fit, Deferred) else self.__array__()

    @cached_property
    def _precision(self) -> Array:
        return self._dense(*self._inverse, 1 / self._factors.scales)

    @property
    def matrix(self) -> Any:
        return self._framed(self._matrix)

    @property
    def precision(self) -> Any:
        """The inverse; with ``null_space="empty"``, a generalised inverse."""
        return self._framed(self._precision)

    @cached_property
    def _scaled_variances(self) -> Array:
        vectors, values, floor = self._factors[:3]
        excess = (values - floor[..., None])[..., None, :]
        return (excess @ np.abs(vectors) ** 2)[..., 0, :] + floor[..., None]

    @property
    def variances(self) -> Any:
        """The diagonal of `matrix`."""
        return labelled(self._scaled_variances * self._factors.scales**2, self.labels)

    @cached_property
    def _correlation(self) -> Array:
        variances = self._scaled_variances
        scales = np.sqrt(
            _reciprocal(variances * (variances > 1e-25 * variances.max(-1, keepdims=True)))
        )
        matrix = self._dense(self._factors.values, self._factors.floor, scales)
        np.einsum("...ii->...i", matrix)[...] = 1
        return matrix

    @property
    def correlation(self) -> Any:
        return self._framed(self._correlation)

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        if self._options.null_space == "fill":
            refuse_first(
                self._factors.floor == 0,
                f"the {self.method} estimate is singular; use the default method, "
                'or null_space="empty" to work within the span of the data',
            )
        return _reciprocal(self._factors.values), _reciprocal(self._factors.floor)

    @cached_property
    def _volume(self) -> tuple[Array, Array]:
        """The log of the product of the non-zero eigenvalues, and their number."""
        vectors, values, floor, scales = self._factors[:4]
        p, k = self.shape[-1], values.shape[-1]
        logs = np.log(values, out=np.zeros_like(values), where=values > 0).sum(-1)
        logdet = np.array(
            logs + (p - k) * np.log(np.where(floor > 0, floor, 1)) + 2 * np.log(scales).sum(-1)
        )
        for item in map(tuple, np.argwhere(floor == 0)):
            span = (vectors[item][values[item] > 0] * scales[item]).T[np.argsort(-scales[item])]
            logdet[item] = logs[item] + 2 * np.log(np.abs(np.linalg.qr(span).R.diagonal())).sum()
        return logdet, np.where(floor > 0, p, (values > 0).sum(-1))

    @property
    def logdet(self) -> Any:
        """The log determinant; with ``null_space="empty"``, that of the non-zero eigenvalues."""
        if self._options.null_space == "empty":
            return _plain(self._volume[0])
        return _plain(np.where(self._factors.floor > 0, self._volume[0], -np.inf))

    def _apply(self, rows: Array, values: Array, floor: Array) -> Array:
        """Multiply rows by the matrix with these eigenvalues on our eigenvectors."""
        vectors = self._factors.vectors
        parts = (rows.conj() @ vectors.mT).conj() * (values - floor[..., None])[..., None, :]
        return parts @ vectors + rows * floor[..., None, None]

    def solve(self, b: ArrayLike) -> Any:
        """Return ``precision @ b``.

        `b` is one vector ``(p,)``, one vector an item ``(*batch, p)``, or columns ``(..., p, k)``.
        """
        return self._times(b, *self._inverse, 1 / self._factors.scales)

    def dot(self, b: ArrayLike) -> Any:
        """Return ``matrix @ b``, for `b` as in `solve`."""
        return self._times(b, self._factors.values, self._factors.floor, self._factors.scales)

    def _times(self, b: ArrayLike, values: Array, floor: Array, scales: Array) -> Any:
        given: Any = aligned(b, self.labels, 0, "b")
        array, scales = as_numbers(unlabelled(given, "b"), "b"), scales[..., None, :]
        is_vector = array.ndim == 1 or array.shape == self.shape[:-1]
        if array.ndim == 0 or array.shape[-1 if is_vector else -2] != self.shape[-1]:
            raise ValueError(
                f"b must have {self.shape[-1]} rows, one a feature; got shape {array.shape}"
            )
        require_finite(array, "b", 1 if is_vector else 2)
        rows = array[..., None, :] if is_vector else array.mT
        product = self._apply(rows * scales, values, floor) * scales
        product = product[..., 0, :] if is_vector else product.mT
        if is_labelled(given) and len(self.shape) == 2:
            return labelled(product, *given.axes)
        return labelled(product, self.labels)

    def _whitened(self, X: ArrayLike) -> Array:
        rows = as_new_rows(X, self.labels, self.shape[-1], "X")
        centred = np.atleast_2d(rows) - self._factors.mean[..., None, :]
        centred /= self._factors.scales[..., None, :]
        white = self._apply(centred, *map(np.sqrt, self._inverse))
        return white[..., 0, :] if rows.ndim == 1 else white

    def whiten(self, X: ArrayLike) -> Any:
        """Centre rows ``(..., m, p)``, or one row, and transform them to unit covariance."""
        rows = aligned(X, self.labels, -1, "X")
        white = self._whitened(rows)
        return labelled(white, *axes_of(rows)) if len(self.shape) == 2 else white

    def _distances(self, X: ArrayLike) -> Array:
        white = self._whitened(X)
        return np.vecdot(white, white).real

    def mahalanobis(self, X: ArrayLike) -> Any:
        """The squared Mahalanobis distance of each row from the mean."""
        return per_row(self._distances(X), X)

    def log_likelihood(self, X: ArrayLike) -> Any:
        """The Gaussian log density of each row; circular Gaussian if the estimate is complex."""
        distances, (logdet, dimension) = self._distances(X), self._volume
        half = 1.0 if self._factors.vectors.dtype.kind == "c" else 0.5
        constant = logdet + dimension * np.log(np.pi / half)
        return per_row(
            -half * (distances + (constant[..., None] if np.ndim(X) > 1 else constant)), X
        )

    def __len__(self) -> int:
        if len(self.shape) == 2:
            raise TypeError("a single Covariance has no length; only a batch has")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> "Covariance":
        if len(self.shape) == 2:
            raise TypeError("indexing selects from a batch; for an entry, index .matrix")
        return replace(self, _fit=self._factors.take(key if isinstance(key, tuple) else (key,)))

    def __iter__(self) -> Iterator["Covariance"]:
        return (self[item] for item in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._factors._asdict(), self._options._asdict(), self.labels)

    def __repr__(self) -> str:
        def span(values: Array) -> str:
            ends = dict.fromkeys(f"{end:.6g}" for end in (np.min(values), np.max(values)))
            return " to ".join(ends)

        facts = [f"method={self.method!r}", f"shape={self.shape}"]
        if self._factors.n.size:
            facts += [f"n={span(self.n)}", f"rank={span(self.rank)}"]
            if TABLE[self.method].counts_spikes:
                facts += [f"loss={self.loss!r}", f"noise={span(self.noise)}"]
        return f"Covariance({'; '.join([', '.join(facts), *self.notes])})"


def _restore(factors: dict[str, Any], options: dict[str, Any], labels: Any) -> Covariance:
    """Unpickle by field name, so that fields can be added later."""
    factors, options = upgrade_estimate(factors, options)
    return Covariance(Factors(**factors), Options(**options), labels)


def gathered(
    parts: Sequence[Covariance], places: Sequence[tuple[slice, ...]], batch: tuple[int, ...]
) -> Covariance:
    """Put estimates of blocks of a batch together."""
    return Covariance(gather([part._factors for part in parts], places, batch), parts[0]._options)
