"""The linear detector of Robinson and Malinas, for a known shift in the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._held_out.calibration import held_out_spread, project
from shrinkage._kernels.jit import Array
from shrinkage._prepare.arrangement import arrange
from shrinkage._prepare.dropping import incomplete_rows
from shrinkage._support.inputs import (
    as_hermitian,
    as_real,
    as_rows,
    one_of,
    refuse_first,
    require_finite,
)
from shrinkage._support.labels import is_labelled, unlabelled
from shrinkage._support.new_rows import as_new_rows, per_row
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

GAUSSIAN = 1e12  # degrees of freedom at which Student's t is the normal law, to ten digits


def _special() -> Any:
    from scipy import special  # Slow to import, and only error rates need it.

    return special


def _filters(covariance: Covariance, signatures: Array) -> tuple[Array, Array]:
    """R⁻¹μ/√(μ′R⁻¹μ), and that root, for signatures as the columns of (..., p, k).

    For complex data both have a factor √2, so that the real part of T has unit variance.
    """
    solved = np.asarray(covariance.solve(signatures))
    root = np.sqrt(np.maximum(np.vecdot(signatures.mT, solved.mT).real, 0))
    refuse_first((root == 0).any(-1), "mu is zero in every direction that the estimate spans")
    gain = np.sqrt(2) if solved.dtype.kind == "c" else 1.0
    return solved * (gain / root[..., None, :]), gain * root


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """A fitted detector; see `fit_detector`.

    Thresholds and rates have the shape of the batch, then an axis for the signatures if there are
    several. Arguments broadcast against that shape.
    """

    covariance: Covariance
    calibrated: bool
    phase: str
    _filters: Array  # (..., p, k)
    _deflection: Array  # (..., k), as are the next two
    _spread: Array
    _freedom: Array
    _several: bool
    _names: Any

    def _each(self, values: Array) -> Array:
        return values if self._several else values[..., 0]

    @property
    def weights(self) -> Array:
        """The filter w, with the features on the last axis: T(y) = Re w′(y − mean)."""
        return (self._filters.mT if self._several else self._filters[..., 0]).copy()

    @property
    def deflection(self) -> Any:
        """How far the signature moves T: √(μ′R̂⁻¹μ), times √2 for complex data."""
        return self._each(self._deflection).copy()[()]

    @property
    def spread(self) -> Any:
        """The standard deviation of T on noise: measured if calibrated, otherwise 1."""
        return self._each(self._spread).copy()[()]

    def _statistic(self, Y: ArrayLike) -> Array:
        """T with the shape (..., rows, k)."""
        rows = as_new_rows(Y, self.covariance.labels, self._filters.shape[-2], "Y", finite=False)
        with np.errstate(invalid="ignore"):
            values = project(self.covariance, self._filters, np.atleast_2d(rows))
        if not np.isfinite(values).all():  # cheaper than a pass over Y
            require_finite(rows, "Y", min(rows.ndim, 2))
        if values.dtype != self._filters.dtype:
            raise TypeError("Y is complex, but the detector was fitted on real data")
        return values.real if self.phase == "known" else np.abs(values)

    def _like_rows(self, values: Array, Y: Any) -> Any:
        values = self._each(values[..., 0, :] if np.ndim(Y) == 1 else values)
        several = self._several and values.ndim == 2
        names = range(values.shape[-1]) if several and self._names is None else self._names
        return per_row(values, Y, names if several else None)

    def statistic(self, Y: ArrayLike) -> Any:
        """T for one row, or for rows ``(..., m, p)``; several signatures add a last axis."""
        return self._like_rows(self._statistic(Y), Y)

    def threshold(self, false_alarm: ArrayLike) -> Any:
        """The value that T exceeds on noise at the rate `false_alarm`."""
        rate, freedom = as_real(false_alarm, "false_alarm"), self._each(self._freedom)
        if not ((rate > 0) & (rate < 1)).all():
            raise ValueError(f"false_alarm must be a rate strictly between 0 and 1, got {rate}")
        if self.phase == "known":
            return -self.spread * _special().stdtrit(freedom, rate)
        return self.spread * np.sqrt(2 * freedom * np.expm1(-np.log(rate) / freedom))

    def detect(self, Y: ArrayLike, false_alarm: ArrayLike) -> Any:
        """Whether each row holds the signature, at this false-alarm rate."""
        threshold = np.asarray(self.threshold(false_alarm))
        threshold = np.atleast_1d(threshold if self._several else threshold[..., None])
        return self._like_rows(self._statistic(Y) > threshold[..., None, :], Y)

    def false_alarm(self, t: ArrayLike) -> Any:
        """The predicted rate at which noise exceeds the threshold `t`."""
        level, freedom = as_real(t, "t") / self.spread, self._each(self._freedom)
        if self.phase == "known":
            return _special().stdtr(freedom, -level)
        return np.exp(-freedom * np.log1p(np.maximum(level, 0) ** 2 / (2 * freedom)))

    def miss(self, t: ArrayLike) -> Any:
        """The predicted rate at which noise plus the signature stays below the threshold `t`."""
        level, shift = as_real(t, "t") / self.spread, self.deflection / self.spread
        if self.phase == "known":
            return _special().stdtr(self._each(self._freedom), level - shift)
        return _special().chndtr(np.maximum(level, 0) ** 2, 2, shift**2)

    def roc(self, false_alarm: ArrayLike | None = None) -> tuple[Array, Array]:
        """False-alarm rates and the predicted detection rates, which have them on the last axis."""
        default = _special().expit(np.linspace(-12, 12, 201))
        rates = default if false_alarm is None else as_real(false_alarm, "false_alarm").reshape(-1)
        grid = rates.reshape(-1, *[1] * np.ndim(self.spread))
        return rates, np.moveaxis(1 - self.miss(self.threshold(grid)), 0, -1)

    def _true_spread(self, truth: ArrayLike) -> Array:
        matrix, filters = as_hermitian(truth, "truth"), self._filters
        if matrix.shape[-1] != filters.shape[-2]:
            raise ValueError(
                f"truth must have {filters.shape[-2]} features, got shape {matrix.shape}"
            )
        variance = np.vecdot(filters.mT, (matrix @ filters).mT).real
        return self._each(np.sqrt(variance / (2 if filters.dtype.kind == "c" else 1)))

    def xi(self, truth: ArrayLike) -> Any:
        """The paper's ξ: the variance of T if the noise has the covariance `truth`."""
        return self._true_spread(truth) ** 2

    def nu(self, truth: ArrayLike) -> Any:
        """The paper's ν: the deflection in units of the true spread of T. It sets the power."""
        return self.deflection / self._true_spread(truth)

    def __repr__(self) -> str:
        rates = "calibrated on held-out rows" if self.calibrated else "the paper's error rates"
        return f"Detector({self._filters.shape[-1]} signature(s), {rates}, {self.covariance!r})"


def _signatures(mu: ArrayLike, covariance: Covariance, axes: int) -> tuple[Array, bool]:
    """Signatures as the columns of (..., p, k), and whether the user gave an axis of them."""
    *batch, p, _ = covariance.shape
    given = as_new_rows(mu, covariance.labels, p, "mu")
    if given.dtype.kind == "c" and covariance.mean.dtype.kind != "c":
        raise TypeError("mu is complex, but X is real")
    several = given.ndim == axes
    rows = given if several else given[..., None, :]
    try:
        rows = np.broadcast_to(rows, (*batch, *rows.shape[-2:]))
    except ValueError:
        raise ValueError(
            f"mu must have the shape ({p},), {(*batch, p)} for one signature a problem, or "
            f"(..., k, {p}) with as many axes as X for k signatures; got {given.shape}"
        ) from None
    refuse_first(~rows.any(-1).all(-1), "mu is zero, so there is nothing to detect")
    return rows.mT, several


def fit_detector(
    X: ArrayLike,
    mu: ArrayLike,
    *,
    method: str = "auto",
    assume_centered: bool = False,
    calibrate: bool = True,
    phase: str = "known",
    **options: Any,
) -> Detector:
    """Fit the test T(y) = μ′R̂⁻¹(y − mean)/√(μ′R̂⁻¹μ) for a shift `mu` in the mean.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Noise-only rows, real or complex.
    mu : array_like, shape (p,), (..., p) or (..., k, p)
        The shift to detect. With as many axes as `X`, it holds k signatures for each problem.
    method, assume_centered, **options
        As in `estimate`.
    calibrate : bool
        Measure the spread of T on held-out rows. False gives the paper's error rates, which hold
        only for large p and a `mu` that is unrelated to the covariance.
    phase : {"known", "unknown"}
        For complex data: "unknown" detects `mu` times any phase, by the modulus of T.

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_normal((200, 50))
    >>> detector = fit_detector(noise, np.ones(50))
    >>> detector.detect([np.zeros(50), np.ones(50)], false_alarm=0.01)
    array([False,  True])
    """
    options.update(method=method, assume_centered=assume_centered)
    covariance = estimate(X, **options)
    data = as_rows(unlabelled(X, "X"))
    phase = one_of(phase, "phase", ("known", "unknown"))
    if phase == "unknown" and data.dtype.kind != "c":
        raise ValueError('phase="unknown" applies to complex data, but X is real')
    signatures, several = _signatures(mu, covariance, data.ndim)
    filters, deflection = _filters(covariance, signatures)
    spread, freedom = np.ones_like(deflection), np.full_like(deflection, GAUSSIAN)
    if calibrate and deflection.size:
        raw = arrange(X, options.get("weights"), None, covariance._options).weights
        raw = ~incomplete_rows(data) * (1.0 if raw is None else raw)
        spread, freedom = held_out_spread(
            data,
            raw,
            covariance,
            filters,
            lambda fit: _filters(fit, signatures)[0],
            phase == "known",
            options,
        )
    table: Any = mu
    names = table.index if several and is_labelled(mu) else None
    return Detector(
        covariance, bool(calibrate), phase, filters, deflection, spread, freedom, several, names
    )
