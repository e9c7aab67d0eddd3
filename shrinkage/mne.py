"""Noise and data covariances for MNE-Python."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._result.doubts import warn_of_doubts
from shrinkage._support.arrow import Names
from shrinkage._support.extras import needs
from shrinkage._support.inputs import ShrinkageWarning, as_real, true_or_false
from shrinkage._support.targets import as_matrix, is_matrix
from shrinkage.estimation import estimate

with needs("mne"):
    import mne


def _channels(info: Any, picks: Any) -> list[str]:
    """As in MNE, a bad channel is left out unless it is picked by name or number."""
    stand_in = mne.EvokedArray(np.zeros((info["nchan"], 1)), info, verbose="error")
    stand_in.pick("data" if picks is None else picks, exclude="bads", verbose="error")
    kinds = zip(stand_in.ch_names, stand_in.get_channel_types(), strict=True)
    return [name for name, kind in kinds if picks is not None or kind != "ref_meg"]


def _stretches(
    raw: Any, names: list[str], window: slice, reject: bool
) -> tuple[list[Array], Array]:
    """The unbroken stretches of a recording, and the number of each of their samples."""
    data, times = raw.get_data(
        names, window.start, window.stop, "omit" if reject else None, True, verbose="error"
    )
    samples, notes = np.rint(times * raw.info["sfreq"]).astype(int), raw.annotations
    marks = ("edge", "bad") if reject else ("edge",)
    breaks = np.array([text.lower().startswith(marks) for text in notes.description], bool)
    onsets = raw.time_as_index(notes.onset[breaks] - raw.first_time, use_rounding=True)
    return np.split(data.T, np.unique(samples.searchsorted(onsets))), samples


def _epochs(epochs: Any, names: list[str], window: slice, keep_sample_mean: bool) -> Array:
    epochs = epochs if epochs.preload else epochs.copy()  # Reading drops the rejected ones.
    data = epochs.get_data(names, verbose="error")[..., window].mT
    if keep_sample_mean:
        return data
    data, events = data.copy(), epochs.events[:, 2]
    kept = np.ones(len(data), bool)
    for event in np.unique(events):
        members = np.flatnonzero(events == event)
        # Reflect the evoked response into the first epoch: the others stay independent.
        root = len(members) ** 0.5
        data[members] -= (data[members].mean(0) * root + data[members[0]]) / (root + 1)
        kept[members[0]] = False
    return data[kept]


def _units(runs: list[Array], kinds: list[str]) -> Array:
    """The typical size of each channel's type beside the first's, as of teslas beside volts."""
    units = np.ones(len(kinds))
    if len(set(kinds)) > 1:
        sizes = np.nansum([np.nansum(np.abs(np.diff(run, axis=0)), 0) for run in runs], 0)
        for kind in set(kinds):
            members = np.equal(kinds, kind)
            units[members] = np.median(sizes[members]) or sizes[members].max() or 1
    return units / units[0]


def compute_covariance(
    inst: Any,
    *,
    tmin: float | None = None,
    tmax: float | None = None,
    picks: Any = None,
    keep_sample_mean: bool = True,
    reject_by_annotation: bool = True,
    weights: ArrayLike | None = None,
    pool: bool = True,
    target: Any = None,
    null_space: str = "empty",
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
    pool : bool
        Take each epoch, or unbroken stretch of raw data, about its own mean. False joins them.
    target : mne.Covariance, array_like, DataFrame or "ordered", optional
        As in `shrinkage.estimate`, such as the covariance of the empty room.
    null_space : {"empty", "fill"}
        By default the dimensions that a reference, projections, ICA or Maxwell filtering removed
        stay empty, since MNE reads the rank from the matrix.
    **options
        As in `shrinkage.estimate`. ``assume_centered=True`` is MNE's way with epochs.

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
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise TypeError(f"inst must be MNE's Raw or Epochs, got {type(inst).__name__}")
    info, times, half = inst.info, inst.times, 0.5 / inst.info["sfreq"]
    ends = [-np.inf if tmin is None else tmin - half, np.inf if tmax is None else tmax + half]
    window, names = slice(*times.searchsorted(ends).tolist()), _channels(info, picks)
    if window.start >= window.stop:
        raise ValueError(
            f"no samples from tmin to tmax; the data span {times[0]:g} to {times[-1]:g} s"
        )
    weights = None if weights is None else as_real(weights, "weights")
    if isinstance(inst, mne.io.BaseRaw):
        runs, samples = _stretches(inst, names, window, reject_by_annotation)
        shapes: list[tuple[int, ...]] = [times.shape]
    else:
        if weights is not None and not keep_sample_mean:
            raise ValueError("weights cannot be combined with keep_sample_mean=False")
        runs = list(_epochs(inst, names, window, keep_sample_mean))
        samples = np.arange(len(runs) * len(times)).reshape(-1, len(times))[:, window].ravel()
        shapes = [(len(runs),), (len(runs), len(times))]
    if not (runs := [run for run in runs if len(run)]):
        raise ValueError("no samples are left to estimate from")
    if weights is not None:
        if weights.shape not in shapes:
            raise ValueError(f"weights must have one of the shapes {shapes}, got {weights.shape}")
        weights = np.broadcast_to(weights.T, shapes[-1][::-1]).T.ravel()[samples]

    units = _units(runs, inst.get_channel_types(names))
    if isinstance(target, mne.Covariance):
        target = mne.pick_channels_cov(target, names, [], ordered=True, verbose="error")
        target = np.diag(target.data) if target["diag"] else target.data
    if is_matrix(target):
        target = as_matrix(target, Names(names), len(names)) / np.outer(units, units)
    runs = runs if (units == 1).all() else [run / units for run in runs]
    pool = true_or_false(pool, "pool") and len(runs) > 1
    data = runs if pool else runs[0] if len(runs) == 1 else np.concatenate(runs)
    with warnings.catch_warnings(action="ignore", category=ShrinkageWarning):
        fit = estimate(
            data, weights=weights, pool=pool, target=target, null_space=null_space, **options
        )
    warn_of_doubts(fit._factors, fit._options, Names(names))  # now with the channels' names
    return mne.Covariance(
        np.asarray(fit) * np.outer(units, units),
        names,
        [name for name in info["bads"] if name in names],
        deepcopy(info["projs"]),
        nfree=round(fit.n),
        method=f"shrinkage.{fit.method}",
    )
