"""The result of an estimate."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.components import leading_components
from shrinkage._linalg.factors import Deferred, Factors
from shrinkage._linalg.form import Form
from shrinkage._linalg.refactoring import marginal, multiplied
from shrinkage._methods.traits import settled
from shrinkage._result import storage
from shrinkage._result.diagnostics import Diagnostics, by_item
from shrinkage._result.pickling import Picklable
from shrinkage._result.selection import column_positions, indexed_dates
from shrinkage._result.warnings import warn
from shrinkage._support.inputs import (
    positive_number,
    read_only,
    refuse_first,
    require_finite,
    whole_number,
)
from shrinkage._support.options import Options
from shrinkage._tables.arrays import as_numbers
from shrinkage._tables.dates import find_date
from shrinkage._tables.labels import aligned, is_labelled, labelled
from shrinkage._tables.new_rows import as_new_rows, per_row
from shrinkage._tables.reading import in_memory, read_table
from shrinkage._tables.table import Table

ROUGH = 1e-6  # the relative error of a component's variance past which the user is told


@dataclass(frozen=True, eq=False, repr=False)
class Covariance(Diagnostics, Picklable):
    """An estimated covariance matrix, or a batch of them, kept in factored form.

    Nothing of size p×p is built unless `matrix`, `precision`, `correlation` or
    `partial_correlation` is asked for. Those are read-only; ``numpy.asarray`` gives a matrix of
    one's own. With labels, from a DataFrame, results are labelled and arguments are aligned by
    label. Indexing selects from the batch. Multiplying or dividing by a positive number scales the
    covariance, and leaves the mean as it is.

    Attributes
    ----------
    labels
        The labels of the columns, or None.
    dates
        The dates along the last axis of a batch of forecasts, as ``datetime64``, or None.

    Examples
    --------
    >>> from shrinkage import shrink
    >>> daily = shrink(np.diag([4.0, 1.0]), 100, method="sample")
    >>> (252 * daily).variances
    array([1008.,  252.])
    """

    labels: Any = None
    _workers: int | None = None
    dates: Array | None = None

    _RECORDS: ClassVar = {"factors": Factors, "options": Options}

    @property
    def _is_batch(self) -> bool:
        return self._fit.mean.ndim > 1

    @property
    def _p(self) -> int:
        return self.shape[-1]

    @property
    def _parts(self) -> int:
        """How many real numbers make a value."""
        return 2 if self._fit.mean.dtype.kind == "c" else 1

    @property
    def _centre(self) -> Array:
        """The mean as (..., 1, p), to take from rows."""
        return self._fit.mean[..., None, :]

    @property
    def _shown(self) -> Any:
        """The labels that go on results. No table holds a batch, but its items have them."""
        return None if self._is_batch else self.labels

    @property
    def mean(self) -> Any:
        """The mean of the rows; zero if they were taken as centred, or only a matrix was given."""
        return labelled(read_only(self._fit.mean), self._shown)

    @property
    def scales(self) -> Any:
        """What each column was divided by before its eigenvalues were shrunk.

        A target mixes the columns, as strong pairs do. These are then only the scales of the
        stored factors.
        """
        return labelled(read_only(self._factors.scales), self._shown)

    @cached_property
    def _form(self) -> Form:
        return Form.of(self._factors)

    @cached_property
    def _inverse(self) -> Form:
        if self._options.null_space == "fill":
            refuse_first(
                self._factors.floor == 0,
                f"the {self.method} estimate is singular; use the default method, "
                'or null_space="empty" to work within the span of the data',
            )
        return self._form.inverse()

    def _framed(self, matrix: Array) -> Any:
        return labelled(read_only(matrix), self._shown, self._shown)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a Covariance is factored, so making an array of it always copies")
        if isinstance(self._fit, Deferred):
            return np.array(self._fit.matrix, dtype)
        return np.asarray(Form.of(self._fit).dense(self._workers), dtype)

    @cached_property
    def _matrix(self) -> Array:
        return self._fit.matrix if isinstance(self._fit, Deferred) else self.__array__()

    @cached_property
    def _precision(self) -> Array:
        return self._inverse.dense(self._workers)

    @property
    def matrix(self) -> Any:
        """The covariance matrix, of shape ``(..., p, p)``."""
        return self._framed(self._matrix)

    @property
    def precision(self) -> Any:
        """The inverse; with ``null_space="empty"``, a generalised inverse."""
        return self._framed(self._precision)

    @cached_property
    def _variances(self) -> Array:
        return self._form.diagonal()

    @property
    def variances(self) -> Any:
        """The diagonal of `matrix`."""
        return labelled(self._variances.copy(), self._shown)

    @cached_property
    def _correlation(self) -> Array:
        return self._form.correlation(self._workers)

    @property
    def correlation(self) -> Any:
        """`matrix`, scaled to a unit diagonal."""
        return self._framed(self._correlation)

    @cached_property
    def _partial_correlation(self) -> Array:
        refuse_first(
            self._factors.floor == 0,
            "the estimate is singular, so that the other columns leave nothing to correlate; "
            'use the default method, with null_space="fill"',
        )
        return self._inverse.partial_correlation(self._workers)

    @property
    def partial_correlation(self) -> Any:
        """The correlation of each two columns given all the others, with ones on the diagonal."""
        return self._framed(self._partial_correlation)

    @cached_property
    def _volume(self) -> tuple[Array, Array]:
        return self._form.volume()

    @property
    def logdet(self) -> Any:
        """The log determinant; with ``null_space="empty"``, that of the non-zero eigenvalues."""
        logdet, _ = self._volume
        if self._options.null_space == "fill":
            logdet = np.where(self._factors.floor > 0, logdet, -np.inf)
        return by_item(logdet)

    def components(self, k: int) -> tuple[Array, Any]:
        """The principal components of the estimate, found without its matrix on wide data.

        Parameters
        ----------
        k : int
            How many, from 1 to p.

        Returns
        -------
        variances : ndarray, shape (..., k)
            The largest eigenvalues of `matrix`, in descending order.
        vectors : ndarray or DataFrame, shape (..., k, p)
            Their eigenvectors, as rows. The largest entry of each is real and positive.

        Examples
        --------
        >>> from shrinkage import shrink
        >>> variances, vectors = shrink([[5, 2], [2, 2]], 100, method="sample").components(1)
        >>> variances, vectors.round(3)
        (array([6.]), array([[0.894, 0.447]]))
        """
        k = whole_number(k, "k", 1)
        if k > self._p:
            raise ValueError(f"k must be at most the number of features, {self._p}; got {k}")
        values, vectors, error = leading_components(self._form, k)
        if error > ROUGH:
            warn(
                "the leading variances are too close together to tell their components apart; "
                f"they are within {error:.0e} of eigenvalues, in relative terms"
            )
        is_pandas = hasattr(self._shown, "nlevels")
        return values, labelled(vectors, range(k) if is_pandas else None, self._shown)

    def solve(self, b: ArrayLike) -> Any:
        """Return ``precision @ b``.

        Weights made from this are fitted to the estimate, so the variance that it gives them is
        too low. `minimum_variance` returns them with their variance on new rows.

        Parameters
        ----------
        b : array_like
            One vector ``(p,)``, one vector an item ``(*batch, p)``, or columns ``(..., p, k)``.

        Returns
        -------
        ndarray, Series or DataFrame
            The solutions, laid out as `b` is.

        Examples
        --------
        >>> from shrinkage import shrink
        >>> shrink(np.diag([4.0, 1.0]), 100, method="sample").solve([1, 1])
        array([0.25, 1.  ])
        """
        return self._times(b, self._inverse)

    def dot(self, b: ArrayLike) -> Any:
        """Return ``matrix @ b``, for `b` as in `solve`."""
        return self._times(b, self._form)

    def _times(self, b: ArrayLike, form: Form) -> Any:
        given: Any = aligned(in_memory(b), self.labels, 0, "b")
        array = as_numbers(given, "b")
        is_vector = array.ndim == 1 or array.shape == form.scales.shape
        item_axes = 1 if is_vector else 2
        if array.ndim == 0 or array.shape[-item_axes] != self._p:
            raise ValueError(f"b must have {self._p} rows, one a feature; got shape {array.shape}")
        require_finite(array, "b", item_axes)
        product = (
            form.times(array[..., None, :])[..., 0, :] if is_vector else form.times(array.mT).mT
        )
        if is_labelled(given) and not self._is_batch:
            return labelled(product, *given.axes)
        return labelled(product, self._shown)

    def _of_centred(self, X: Table, apply: Callable[[Array], Array]) -> Array:
        """Apply a function of centred rows (..., m, p) to the rows of `X`, or to its one row."""
        rows = as_new_rows(X, self.labels, self._p, "X")
        results = apply(np.atleast_2d(rows) - self._centre)
        return results.squeeze(len(self.shape) - 2) if rows.ndim == 1 else results

    def whiten(self, X: ArrayLike) -> Any:
        """Centre rows ``(..., m, p)``, or one row, and transform them to unit covariance."""
        table = read_table(X).with_columns(self.labels, "X")
        white = self._of_centred(table, self._inverse.root_adjoint)
        return white if self._is_batch else labelled(white, *table.axes)

    def mahalanobis(self, X: ArrayLike) -> Any:
        """The squared Mahalanobis distance of each row from the mean.

        The rows of the fit lie nearer than new ones, and neither kind follows a chi-squared
        distribution, so a threshold from either would raise too many alarms. ``fit_detector(X)``
        gives thresholds that hold on new rows, and held-out distances for the rows of the fit.

        Parameters
        ----------
        X : array_like or DataFrame, shape (..., m, p) or (p,)

        Returns
        -------
        ndarray, Series or float
            One distance a row.

        Examples
        --------
        >>> from shrinkage import shrink
        >>> round(shrink(np.diag([4.0, 1.0]), 100, method="sample").mahalanobis([2, 3]), 6)
        10.0
        """
        table = read_table(X)
        return per_row(self._of_centred(table, self._inverse.distances), table)

    def log_likelihood(self, X: ArrayLike) -> Any:
        """The Gaussian log density of each row; circular Gaussian if the estimate is complex."""
        logdet, dimension = self._volume
        half = self._parts / 2
        constant = (logdet + dimension * np.log(np.pi / half))[..., None]
        table = read_table(X)
        deviances = self._of_centred(table, lambda rows: self._inverse.distances(rows) + constant)
        return per_row(-half * deviances, table)

    def select(self, columns: Any) -> Covariance:
        """The estimate of some of the columns: that block of `matrix`, with nothing fitted again.

        Parameters
        ----------
        columns : sequence, slice or mask
            Labels or positions, in the order wanted. Integers are labels if any label is a number;
            a slice is always of positions.

        Returns
        -------
        Covariance
            With the notes of the whole fit.

        Examples
        --------
        >>> from shrinkage import shrink
        >>> shrink(np.diag([4.0, 1.0, 9.0]), 100, method="sample").select([2, 0]).variances
        array([9., 4.])
        """
        places = column_positions(columns, self.labels, self._p)
        part = marginal(settled(self._factors, self._options), places)
        return replace(self, _fit=part, labels=None if self.labels is None else self.labels[places])

    def at(self, date: Any) -> Covariance:
        """The item of a dated batch, such as ``forecast(X, at=dates)``, that is for this date.

        Parameters
        ----------
        date : str, date or timestamp
            One of `dates`, such as "2020-03-16".

        Returns
        -------
        Covariance
            Without the last axis of the batch.
        """
        if self.dates is None:
            raise TypeError("only a batch of forecasts from dated rows has dates; index this one")
        return self[..., find_date(self.dates, date)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the factors, labels and notes to an ``.npz`` file, which `load` opens.

        Parameters
        ----------
        path : str or path
            The file's exact name. One that exists is replaced whole or not at all.
        """
        stored = storage.Stored(self._factors, self._options, self.labels, self.dates)
        storage.write(Path(path), stored, self.notes)

    def __mul__(self, number: Any) -> Covariance:
        if getattr(number, "ndim", 0):  # An array takes us as a matrix.
            return NotImplemented
        return self._multiplied(positive_number(number, "a multiplier of a Covariance"))

    __rmul__ = __mul__

    def __truediv__(self, number: Any) -> Covariance:
        if getattr(number, "ndim", 0):
            return NotImplemented
        return self._multiplied(1 / positive_number(number, "a divisor of a Covariance"))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """A numpy scalar on the left multiplies as any number does. All else gets the matrix."""
        is_product = ufunc is np.multiply and method == "__call__" and not keywords
        if is_product and inputs[1] is self and getattr(inputs[0], "ndim", None) == 0:
            return self * inputs[0]
        if any(isinstance(out, Covariance) for out in keywords.get("out", ())):
            return NotImplemented
        arrays = (each._matrix if isinstance(each, Covariance) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **keywords)

    def _multiplied(self, number: float) -> Covariance:
        return replace(self, _fit=multiplied(self._factors, number))

    def __len__(self) -> int:
        if not self._is_batch:
            raise TypeError("a single Covariance has no length; only a batch has")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Covariance:
        if not self._is_batch:
            raise TypeError("indexing selects from a batch; for an entry, index .matrix")
        key = key if isinstance(key, tuple) else (key,)
        fit = self._factors.take(key)
        return replace(self, _fit=fit, dates=indexed_dates(self.dates, self.shape[:-2], key))

    def __iter__(self) -> Iterator[Covariance]:
        return (self[item] for item in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        return Picklable.__getstate__(replace(self, _fit=self._factors, _workers=None))


def load(path: str | os.PathLike[str]) -> Covariance:
    """Open an estimate that `Covariance.save` wrote. No pickle is read, so no code is run.

    Raises
    ------
    ValueError
        If the file is damaged, of another kind, or of a newer version of the format.

    Examples
    --------
    >>> import tempfile
    >>> from shrinkage import shrink
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     shrink(np.diag([4.0, 1.0]), 100, method="sample").save(f"{folder}/risk.npz")
    ...     load(f"{folder}/risk.npz").variances
    array([4., 1.])
    """
    stored = storage.read(Path(path))
    return Covariance(stored.fit, stored.options, stored.labels, dates=stored.dates)
