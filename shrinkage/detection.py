"""Detectors of a known shift in the mean, or of any anomaly, with measured error rates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import scipy  # It loads scipy.special, which is slow, on first use.
from numpy.typing import ArrayLike

from shrinkage._held_out.anomalies import measure_noise
from shrinkage._held_out.calibration import Distribution, calibrated, distance_distribution, nominal
from shrinkage._held_out.distances import ChiSquare, Distances
from shrinkage._held_out.distributions import Ace, Linear, Student, Wider
from shrinkage._held_out.drift import distance_growth
from shrinkage._held_out.filters import (
    Signatures,
    as_signatures,
    checked_rows,
    matched,
    numbered,
)
from shrinkage._held_out.measurement import Scoring
from shrinkage._held_out.refits import Training, read_once
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import power
from shrinkage._migration import upgrade_detector
from shrinkage._result.pickling import Picklable, State
from shrinkage._support.inputs import one_of, require_finite, true_or_false
from shrinkage._tables.arrays import as_hermitian, as_real
from shrinkage._tables.labels import is_labelled, labelled
from shrinkage._tables.new_rows import per_row
from shrinkage._tables.reading import read_table
from shrinkage._tables.table import Table
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

# Four folds cost under six estimates. With about as many rows as features, so few can give ACE four
# times its false-alarm rate, as on band-passed EEG; test_held_out_scores_are_those_of_refits
SCORING = Scoring(lambda fit, signatures: matched(fit, signatures)[0], folds=lambda _: 4)
ACE_SCORING = SCORING._replace(folds=lambda ratio: 10 if 0.75 < ratio < 1.5 else 4)


class LacksError(AttributeError, ValueError):
    """This detector has no such result."""


def _statistic(kind: str, phase: str, parts: int, outputs: Array, lengths: Array) -> Array:
    """From the filters' outputs, (..., rows, k), and the squared distances, (..., rows, 1)."""
    if kind == "linear":
        return outputs.real if phase == "known" else np.abs(outputs)
    if kind == "anomaly":
        return lengths
    return np.minimum(power(outputs) / (parts * np.maximum(lengths, TINY)), 1)


@dataclass(frozen=True, eq=False, repr=False)
class Detector(Picklable):
    """A fitted detector; see `fit_detector`.

    Thresholds and rates have the shape of the batch, then an axis for the signatures if there are
    several. Arguments broadcast against that shape.
    """

    covariance: Covariance
    kind: str
    calibrated: bool
    phase: str
    _filters: Array  # (..., p, k), where k is 0 with no signature
    _deflection: Array  # (..., k), as is the next
    _spread: Array
    _distribution: Any
    _held_out: Array | None  # (..., rows, k or 1)
    _index: Any  # of the training rows
    _several: bool
    _names: Any

    _RECORDS: ClassVar = {
        "Ace": Ace,
        "ChiSquare": ChiSquare,
        "Distances": Distances,
        "Linear": Linear,
        "Student": Student,
        "Wider": Wider,
    }

    @staticmethod
    def _upgraded(fields: State, version: int) -> State:
        return upgrade_detector(fields, Detector._RECORDS)

    def _each(self, values: Array) -> Array:
        return values if self._several else values[..., 0]

    def _with_signature(self, wanted: str) -> Self:
        if self.kind == "anomaly":
            raise LacksError(f"an anomaly detector has no {wanted}: that needs a signature, mu")
        return self

    @property
    def weights(self) -> Array:
        """The filter w, with the features on the last axis: T(y) = Re w′(y − mean)."""
        filters = self._with_signature("weights")._filters
        return (filters.mT if self._several else filters[..., 0]).copy()

    @property
    def deflection(self) -> Any:
        """How far the signature moves T: √(μ′R̂⁻¹μ), times √2 for complex data."""
        return self._each(self._with_signature("deflection")._deflection).copy()[()]

    @property
    def spread(self) -> Any:
        """The standard deviation of T on noise: measured if calibrated, otherwise 1."""
        return self._each(self._with_signature("spread")._spread).copy()[()]

    @property
    def held_out(self) -> Any:
        """The statistic of each training row, from a fit without it; NaN for one that has none."""
        if self._held_out is None:
            raise LacksError("this detector has no held_out scores: fit it with calibrate=True")
        values = self._each(self._held_out).copy()
        return labelled(values, self._index, self._names)

    def _statistic(self, Y: Table) -> Array:
        """The statistic, with the shape (..., rows, k or 1)."""
        given = checked_rows(Y, self.covariance, "Y", finite=False)
        rows = np.atleast_2d(given)
        filters = self._filters.conj()
        mean = self.covariance._centre
        with np.errstate(invalid="ignore"):
            outputs = lengths = rows @ filters - mean @ filters
            if self.kind != "linear":
                lengths = self.covariance._inverse.distances(rows - mean)[..., None]
        if not np.isfinite(lengths).all():  # cheaper than a pass over Y
            require_finite(given, "Y", min(given.ndim, 2))
        return _statistic(self.kind, self.phase, self.covariance._parts, outputs, lengths)

    def _like_rows(self, values: Array, Y: Table) -> Any:
        values = self._each(values[..., 0, :] if Y.values.ndim == 1 else values)
        return per_row(values, Y, numbered(self._names, values) if self._several else None)

    def statistic(self, Y: ArrayLike) -> Any:
        """The statistic of one row, or of rows ``(..., m, p)``; several signatures add an axis."""
        table = read_table(Y, "Y")
        return self._like_rows(self._statistic(table), table)

    def threshold(self, false_alarm: ArrayLike) -> Any:
        """The value that the statistic exceeds on noise at the rate `false_alarm`."""
        rate = as_real(false_alarm, "false_alarm")
        if not ((rate > 0) & (rate < 1)).all():
            raise ValueError(f"false_alarm must be a rate strictly between 0 and 1, got {rate}")
        return self._distribution.quantile(rate)[()]

    def detect(self, Y: ArrayLike, false_alarm: ArrayLike) -> Any:
        """Whether each row sets off the detector, at this false-alarm rate."""
        threshold = self.threshold(false_alarm)
        threshold = threshold[..., None, :] if self._several else threshold[..., None, None]
        table = read_table(Y, "Y")
        return self._like_rows(self._statistic(table) > threshold, table)

    def _holds_rows(self, shape: tuple[int, ...]) -> bool:
        """Whether thresholds of this shape are the statistics of rows, in a batch."""
        batch = self._filters.shape[:-2]
        own = self._spread.shape if self._several else batch
        if len(shape) != len(own) + 1 or shape[: len(batch)] != batch:
            return False
        broadcasts = all(size in (1, other) for size, other in zip(shape[1:], own, strict=True))
        return self.kind == "anomaly" or not broadcasts

    def false_alarm(self, t: ArrayLike) -> Any:
        """The predicted rate at which noise exceeds `t`. For a `statistic`, that is its p-value."""
        table = read_table(t, "t")
        level = as_real(table, "t")
        if self.covariance._is_batch and self._holds_rows(level.shape):
            axis = self._filters.ndim - 2
            return np.moveaxis(self._distribution.tail(np.moveaxis(level, axis, 0)), 0, axis)
        rates = self._distribution.tail(level)[()]
        is_table = is_labelled(t) and rates.shape == level.shape
        return labelled(rates, *table.axes) if is_table else rates

    def miss(self, t: ArrayLike) -> Any:
        """The predicted rate at which noise plus the signature stays below the threshold `t`."""
        shift = self._with_signature("miss rate").deflection
        level = as_real(t, "t")
        if self.phase == "known":  # T is signed, and symmetric about the shift.
            return self._distribution.tail(shift - level)[()]
        return self._distribution.miss(level, shift)[()]

    def roc(self, false_alarm: ArrayLike | None = None) -> tuple[Array, Array]:
        """False-alarm rates and the predicted detection rates, which have them on the last axis."""
        default = scipy.special.expit(np.linspace(-12, 12, 201))
        rates = default if false_alarm is None else as_real(false_alarm, "false_alarm").reshape(-1)
        grid = rates.reshape(-1, *[1] * np.ndim(self._with_signature("ROC curve").spread))
        return rates, np.moveaxis(np.clip(1 - self.miss(self.threshold(grid)), 0, 1), 0, -1)

    def _true_spread(self, truth: ArrayLike) -> Array:
        matrix = as_hermitian(truth, "truth")
        filters = self._with_signature("xi or nu")._filters
        p = self.covariance._p
        if matrix.shape[-1] != p:
            raise ValueError(f"truth must have {p} features, got shape {matrix.shape}")
        variance = np.vecdot(filters.mT, (matrix @ filters).mT).real
        return self._each(np.sqrt(variance / self.covariance._parts))

    def xi(self, truth: ArrayLike) -> Any:
        """The paper's ξ: the variance of T if the noise has the covariance `truth`."""
        return self._true_spread(truth) ** 2

    def nu(self, truth: ArrayLike) -> Any:
        """The paper's ν: the deflection in units of the true spread of T. It sets the power."""
        return self.deflection / self._true_spread(truth)

    def __repr__(self) -> str:
        rates = "calibrated on held-out rows" if self.calibrated else "uncalibrated"
        signatures = f"{self._filters.shape[-1]} signature(s), " * (self.kind != "anomaly")
        return f"Detector({self.kind!r}, {signatures}{rates}, {self.covariance!r})"


def _checked_kind(kind: str | None, mu: ArrayLike | None) -> str:
    has_signature = mu is not None
    if kind is None:
        return "linear" if has_signature else "anomaly"
    kind = one_of(kind, "kind", ("linear", "ace", "anomaly"))
    if has_signature == (kind == "anomaly"):
        fault = "takes no" if has_signature else "needs a"
        raise ValueError(f"kind={kind!r} {fault} signature, mu")
    return kind


def fit_detector(
    X: ArrayLike,
    mu: ArrayLike | None = None,
    *,
    kind: str | None = None,
    method: str = "auto",
    assume_centered: bool = False,
    calibrate: bool = True,
    phase: str = "known",
    **options: Any,
) -> Detector:
    """Learn the noise from the rows of `X`, to test new rows for the shift `mu` or for anomalies.

    With y a row less the mean, let T = μ′R̂⁻¹y/√(μ′R̂⁻¹μ) and d = y′R̂⁻¹y.

    Parameters
    ----------
    X : array_like or DataFrame, shape (..., rows, p)
        Rows of noise, real or complex. A few anomalies among them do not raise the thresholds.
    mu : array_like, shape (p,), (..., p) or (..., k, p), optional
        The shift to detect. With as many axes as `X`, it holds k signatures for each problem.
    kind : {"linear", "ace", "anomaly"}, optional
        The statistic: T, the default with `mu`; the normalised matched filter ``|T|²/d``, whose
        rate does not depend on the clutter's power; or d, the RX detector, which takes no `mu`.
    method, assume_centered, **options
        As in `estimate`.
    calibrate : bool
        Measure the error rates on held-out rows. False takes the estimate for the truth, as the
        paper does. That holds only for large p and a `mu` that is unrelated to the covariance.
    phase : {"known", "unknown"}
        For "linear" on complex data: "unknown" detects `mu` times any phase, by the modulus of T.
        ACE never depends on the phase or the sign.

    Returns
    -------
    Detector

    References
    ----------
    Robinson and Malinas, for "linear". Kraut and Scharf (1999), "The CFAR adaptive subspace
    detector is a scale-invariant GLRT", for "ace". Reed and Yu (1990), for "anomaly".

    Examples
    --------
    >>> noise = np.random.default_rng(0).standard_normal((200, 50))
    >>> rows = [noise.mean(0), np.full(50, 2.0)]
    >>> fit_detector(noise, np.ones(50)).detect(rows, false_alarm=0.01)
    array([False,  True])
    >>> fit_detector(noise).detect(rows, false_alarm=0.01)
    array([False,  True])
    """
    kind = _checked_kind(kind, mu)
    phase = one_of(phase, "phase", ("known", "unknown"))
    calibrate = true_or_false(calibrate, "calibrate")
    X = read_once(X)
    covariance = estimate(X, method=method, assume_centered=assume_centered, **options)
    parts = covariance._parts
    *batch, p, _ = covariance.shape
    if kind == "linear" and phase == "unknown" and parts == 1:
        raise ValueError('phase="unknown" applies to complex data, but X is real')
    if kind == "ace" and p == 1:
        raise ValueError('kind="ace" needs two features or more: with one, its statistic is 1')
    phase = phase if kind == "linear" else "unknown"
    along = 1 if phase == "known" else parts  # the real dimensions of T
    none = Signatures(np.zeros((*batch, p, 0)), several=False, names=None)
    signatures, several, names = none if mu is None else as_signatures(mu, covariance)
    scores = index = None
    spread = np.ones((*batch, signatures.shape[-1]))
    distribution: Distribution
    if calibrate and covariance._factors.mean.size:
        scoring = ACE_SCORING if kind == "ace" else SCORING
        training = Training.of(covariance, X, options)
        training, held, weights = measure_noise(training, signatures, scoring)
        covariance = training.covariance
        index = training.given.index
        if kind == "anomaly":
            distribution = distance_distribution(held, weights, distance_growth(training, held))
        else:
            distribution, spread = calibrated(kind, held, weights, p, parts, along, several)
        with np.errstate(invalid="ignore"):
            scores = _statistic(kind, phase, parts, held.outputs.mT, held.distances[..., None])
    else:
        distribution = nominal(kind, spread.shape, p, parts, along, several)
    filters, deflection = matched(covariance, signatures)
    return Detector(
        covariance,
        kind,
        calibrate,
        phase,
        filters,
        deflection,
        spread,
        distribution,
        scores,
        index,
        several,
        names,
    )
