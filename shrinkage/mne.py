"""Noise and data covariances for MNE-Python."""

from __future__ import annotations

import math
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._linalg.subspace import nearest_to_columns, open_subspace
from shrinkage._prepare.classes import about_class_means
from shrinkage._result.warnings import warn, warn_of_fit
from shrinkage._support.extras import needs
from shrinkage._support.inputs import ShrinkageWarning, true_or_false
from shrinkage._tables.arrays import as_real
from shrinkage._tables.arrow import Names
from shrinkage._tables.targets import as_matrix, is_matrix
from shrinkage.covariance import Covariance
from shrinkage.estimation import estimate

with needs("mne"):
    import mne

# In Hz. MNE also takes a lower high-pass edge to leave offsets in the epochs.
SLOW_DRIFT = 0.5  # test_offsets_without_a_baseline_are_pointed_out
# Samples for each channel, around a short window, that show which dimensions the recording has.
SAMPLES_AROUND = 10  # test_few_samples_leave_empty_only_what_was_removed


def _channels(info: Any, picks: Any) -> list[int]:
    """As in MNE, a bad channel is left out unless it is picked by name or number.

    They are numbers, since MNE refuses a name, such as "eeg", that is also that of a type.
    """
    stand_in = mne.EvokedArray(np.zeros((info["nchan"], 1)), info, verbose="error")
    stand_in.pick("data" if picks is None else picks, exclude="bads", verbose="error")
    kinds = zip(stand_in.ch_names, stand_in.get_channel_types(), strict=True)
    names = [name for name, kind in kinds if picks is not None or kind != "ref_meg"]
    return [info.ch_names.index(name) for name in names]


def _stretches(
    raw: Any, channels: list[int], window: slice, reject: bool
) -> tuple[list[Array], Array]:
    """The unbroken stretches of a recording, and the number of each of their samples."""
    data, times = raw.get_data(
        channels, window.start, window.stop, "omit" if reject else None, True, verbose="error"
    )
    samples = np.rint(times * raw.info["sfreq"]).astype(int)
    notes = raw.annotations
    marks = ("edge", "bad") if reject else ("edge",)
    breaks = np.array([text.lower().startswith(marks) for text in notes.description], bool)
    onsets = raw.time_as_index(notes.onset[breaks] - raw.first_time, use_rounding=True)
    return np.split(data.T, np.unique(samples.searchsorted(onsets))), samples


def _without_evoked(data: Array, events: Array) -> Array:
    """Independent epochs with the scatter of the residuals: one fewer for each kind of event."""
    _, kinds = np.unique(events, return_inverse=True)
    pooled = about_class_means(data.reshape(len(data), -1), kinds, None, np.ones(kinds.shape))
    return pooled.residuals.reshape(data.shape)[pooled.independent]


def _warn_of_offsets(epochs: Any, data: Array) -> None:
    if epochs.baseline is None and epochs.info["highpass"] < SLOW_DRIFT and len(data):
        rows = np.concatenate(data)
        if np.median(np.abs(rows.mean(0)) - rows.std(0)) > 0:
            warn(
                "the epochs are not baseline corrected, and the channels' offsets dominate the "
                "covariance; apply a baseline or a high-pass filter, or pass assume_centered=False"
            )


def _removable(info: Any, names: list[str], types: Array) -> Array:
    """As rows, what the projections and an average reference may have removed from the data."""
    projections = [projection["data"] for projection in info["projs"]]
    rows = [own["data"] @ np.equal.outer(own["col_names"], names) for own in projections]
    return np.vstack([types, *rows])


def _units(runs: list[Array], types: Array) -> Array:
    """The amplitude of each channel's type beside the first's, as of teslas beside volts."""
    if len(types) == 1:
        return np.ones(types.size)
    # Differences leave out the offsets, which may be far larger than the signal.
    amplitudes = sum(np.nansum(np.abs(np.diff(run, axis=0)), 0) for run in runs)
    by_type = [np.compress(members, amplitudes) for members in types]
    units = np.select(list(types), [np.median(own) or own.max() or 1.0 for own in by_type])
    return units / units[0]


def _fitted(runs: list[Array], pool: bool, **options: Any) -> Covariance:
    """Without warnings, since they would lack the channels' names."""
    with warnings.catch_warnings(action="ignore", category=ShrinkageWarning):
        return estimate(runs if pool else np.concatenate(runs), pool=pool, **options)


def compute_covariance(
    inst: Any,
    *,
    tmin: float | None = None,
    tmax: float | None = None,
    picks: Any = None,
    keep_sample_mean: bool = True,
    reject_by_annotation: bool = True,
    weights: ArrayLike | None = None,
    assume_centered: bool | None = None,
    pool: bool = True,
    target: Any = None,
    null_space: str | None = None,
    **options: Any,
) -> Any:
    """Estimate the covariance of the channels, in place of MNE's own two functions for it.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        It is not changed, and need not be loaded.
    tmin, tmax : float, optional
        The first and the last time to use, in seconds.
    picks : str, list or slice, optional
        As in MNE; by default the data channels that are not bad. Each type is brought to the unit
        of the first channel's, in which `noise` and `floor` are given too.
    keep_sample_mean : bool
        For epochs: False takes out the evoked response to each kind of event.
    reject_by_annotation : bool
        For raw data: leave out the spans that are annotated as bad.
    weights : array_like, optional
        For raw data, one a sample of the recording. For epochs, one an epoch, or (epochs, times).
    assume_centered : bool, optional
        As in MNE, no mean is removed from epochs, so an evoked response is part of a data
        covariance; raw data are taken about their mean. True or False overrides that.
    pool : bool
        Treat each epoch, or unbroken stretch of raw data, as a separate run, with its own mean if
        one is removed. False joins them end to end.
    target : mne.Covariance, array_like, DataFrame or "ordered", optional
        As in `shrinkage.estimate`, such as the covariance of the empty room.
    null_space : {"empty", "fill"}, optional
        By default only the dimensions that a reference, projections, ICA or Maxwell filtering
        removed stay empty, since MNE reads the rank from the matrix. Those that the samples are
        too few to span are filled.
    **options
        As in `shrinkage.estimate`.

    Returns
    -------
    mne.Covariance
        With the names of the channels, the bad ones among them, and the projections.

    Examples
    --------
    >>> data = 1e-5 * np.random.default_rng(0).standard_normal((3, 500))
    >>> raw = mne.io.RawArray(data, mne.create_info(["Fz", "Cz", "Pz"], 100, "eeg"), verbose=False)
    >>> raw.info["bads"] = ["Cz"]
    >>> compute_covariance(raw).ch_names
    ['Fz', 'Pz']
    """
    is_raw = isinstance(inst, mne.io.BaseRaw)
    if not (is_raw or isinstance(inst, mne.BaseEpochs)):
        raise TypeError(f"inst must be MNE's Raw or Epochs, got {type(inst).__name__}")
    info = inst.info
    times = inst.times
    half = 0.5 / info["sfreq"]
    ends = [-np.inf if tmin is None else tmin - half, np.inf if tmax is None else tmax + half]
    window = slice(*times.searchsorted(ends).tolist())
    channels = _channels(info, picks)
    names = [info.ch_names[channel] for channel in channels]
    labels = Names(names)
    p = len(names)
    if window.start >= window.stop:
        raise ValueError(
            f"no samples from tmin to tmax; the data span {times[0]:g} to {times[-1]:g} s"
        )
    samples: Any
    if is_raw:
        count = 1  # of the windows: one for each epoch
        runs, samples = _stretches(inst, channels, window, reject_by_annotation)
        shapes: list[tuple[int, ...]] = [times.shape]
    else:
        if weights is not None and not keep_sample_mean:
            raise ValueError("weights cannot be combined with keep_sample_mean=False")
        inst = inst if inst.preload else inst.copy()  # Reading drops the rejected epochs.
        whole = inst.get_data(channels, verbose="error").mT
        epochs = whole[:, window]
        if not keep_sample_mean and len(epochs):
            epochs = _without_evoked(epochs, inst.events[:, 2])
        elif assume_centered is None:
            _warn_of_offsets(inst, epochs)
        runs = list(epochs)
        samples = np.s_[:, window]
        count = len(runs)
        shapes = [(count,), (count, len(times))]
    runs = [run for run in runs if len(run)]
    if not runs:
        raise ValueError("no samples are left to estimate from")
    if weights is not None:
        weights = as_real(weights, "weights")
        if weights.shape not in shapes:
            raise ValueError(f"weights must have one of the shapes {shapes}, got {weights.shape}")
        weights = np.broadcast_to(weights.T, shapes[-1][::-1]).T[samples].ravel()

    kinds = inst.get_channel_types(channels)
    types = np.equal.outer(np.unique(kinds), kinds)  # (types, channels)
    units = _units(runs, types)
    squared_units = np.outer(units, units)
    if isinstance(target, mne.Covariance):
        target = mne.pick_channels_cov(target, names, [], ordered=True, verbose="error")
        target = np.diag(target.data) if target["diag"] else target.data
    if is_matrix(target):
        target = as_matrix(target, labels, p) / squared_units
    runs = [run / units for run in runs]
    options |= {
        "pool": true_or_false(pool, "pool") and len(runs) > 1,
        "assume_centered": not is_raw if assume_centered is None else assume_centered,
        "weights": weights,
    }
    at_first = "empty" if null_space is None else null_space
    fit = _fitted(runs, target=target, null_space=at_first, **options)
    warn_of_fit(fit._factors, fit._options, labels)
    matrix = np.asarray(fit)
    _, spanned = fit._volume
    if null_space is None and spanned < p:
        # The samples around the window also show which dimensions the recording has.
        margin = math.ceil(SAMPLES_AROUND * p / count)
        wider = slice(max(window.start - margin, 0), min(window.stop + margin, len(times)))
        around = (
            _stretches(inst, channels, wider, reject_by_annotation)[0]
            if is_raw
            else whole[:, wider]
        )
        basis = open_subspace(
            np.concatenate(around) / units, _removable(info, names, types) * units
        )
        if min(spanned, fit.n) < basis.shape[1]:
            basis = nearest_to_columns(basis)
            target = basis.T @ target @ basis if is_matrix(target) else target
            fit = _fitted([run @ basis for run in runs], target=target, **options)
            matrix = basis @ np.asarray(fit) @ basis.T
    return mne.Covariance(
        matrix * squared_units,
        names,
        [name for name in info["bads"] if name in names],
        deepcopy(info["projs"]),
        nfree=round(fit.n),
        method=f"shrinkage.{fit.method}",
    )
