"""Shrink a sample spectrum under the spiked model: σ²·η*(λ/σ²)."""

from functools import lru_cache

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.lanes import WIDTH
from shrinkage._kernels.methods.noise import noise_levels, restore_units
from shrinkage._linalg.spectrum import EIGH_ERROR, Shrunk, Spectrum
from shrinkage._spiked.losses import Loss, find_loss
from shrinkage._spiked.maps import bulk_edges
from shrinkage._spiked.shrinkers import shrinker
from shrinkage._support.options import Options

TRACY_WIDOM_99 = {"real": 2.0234, "complex": 0.4776}


def chosen_loss(options: Options) -> Loss:
    return find_loss("F1" if options.loss is None else options.loss)


def noise_ceiling(p: Array | float, n: Array | float, field: str) -> Array:
    """What n times the top eigenvalue of unit white noise stays below in 99 samples of 100."""
    half = 0.5 if field == "real" else 0.0
    root_p, root_n = np.sqrt(p - half), np.sqrt(n - half)
    width = (root_p + root_n) * (1 / root_p + 1 / root_n) ** (1 / 3)
    return (root_p + root_n) ** 2 + TRACY_WIDOM_99[field] * width


def settle_loss(options: Options) -> Options:
    return options._replace(loss=chosen_loss(options).name)


@lru_cache(maxsize=32)
def _spike_limits(p: int, freedom: bytes, field: str) -> Array:
    """Limits for `noise_levels`. They leave one eigenvalue, and half the rows, to the noise."""
    n = np.frombuffer(freedom)[:, None]
    r = np.arange(min(p - 1, int(n.max() / 2)))
    left = np.maximum(n - r, 2)
    limits = noise_ceiling(p - r, left, field) / ((p - r - 1) * (left - 1))
    return np.where(r < n // 2, limits, np.inf)


def _field(spectrum: Spectrum) -> str:
    return "complex" if spectrum.source and spectrum.source.parts == 2 else "real"


def _estimated_noise(spectrum: Spectrum, rank: int | None) -> Array:
    values, data_rank, rest, p, n = spectrum[:5]
    noise = np.empty(len(values))
    limits = _spike_limits(p, n.tobytes(), _field(spectrum)) if rank is None else np.empty((1, 0))
    noise_levels(values, rest, p, n, limits, rank or 0, noise)
    if data_rank.min() < min(values.shape[1], n.max()):
        # Where the spikes took up all that the data span, look for the noise inside that span.
        last = values[np.arange(len(values)), data_rank - 1]
        lost = ~(noise > 1e-3 * last / p) & (data_rank < np.minimum(p, n))
        for span in map(int, np.unique(data_rank[lost])):
            items = lost & (data_rank == span)
            own = n[items] if len(n) > 1 else n
            inside = Spectrum(
                values[items, :span], data_rank[items], rest[items], span, own, spectrum.source
            )
            noise[items] = _estimated_noise(inside, None if rank is None else min(rank, span - 1))
    return np.maximum(noise, EIGH_ERROR * values[:, 0])


def noise_level(spectrum: Spectrum, options: Options) -> Array:
    """The noise variance of each item, given or estimated."""
    if options.rank is not None:
        n = spectrum.n.min()
        most = spectrum.p if options.noise else int(np.ceil(min(spectrum.p, n))) - 1
        if options.rank > most:
            raise ValueError(
                f"rank can be at most {most} with p = {spectrum.p} and n = {n:g}, "
                f"got {options.rank}"
            )
    if options.noise:
        return np.full(len(spectrum.values), options.noise)
    return _estimated_noise(spectrum, options.rank)


def _threshold(spectrum: Spectrum, options: Options) -> Array | float:
    """The least λ/σ² that counts. Noise often crosses the edge, which a jump would magnify."""
    if options.rank is not None:
        return 0.0
    return (noise_ceiling(spectrum.p, spectrum.n, _field(spectrum)) / spectrum.n)[:, None]


def cutoff(spectrum: Spectrum, options: Options) -> float:
    """The level below which the eigenvalues of a single item matter only through their sum."""
    values = spectrum.values[0]
    if options.rank is not None:
        if options.rank >= len(values):
            return float(values[-1]) / 2
        return float(values[options.rank - 1]) * (1 - 1e-9) if options.rank else 2 * values[0]
    edge = bulk_edges(spectrum.p / spectrum.n[0])[1]
    return float(noise_level(spectrum, options)[0] * edge)


def shrink_spiked(spectrum: Spectrum, options: Options) -> Shrunk:
    loss = chosen_loss(options)
    noise = noise_level(spectrum, options)
    units = spectrum.values[:, : options.rank] / noise[:, None]
    if loss.is_operator_norm:
        units[units <= _threshold(spectrum, options)] = 0
    eta = np.empty_like(units)
    gamma = (spectrum.p / spectrum.n).repeat(units.shape[1] if len(spectrum.n) > 1 else 1)
    shrinker(loss)(loss.code, units.reshape(-1), gamma, eta.reshape(-1))
    rank = np.empty(len(eta), np.int64)
    kept = max(restore_units(eta, noise, rank), WIDTH)  # Cutting tiny matrices would cost a copy.
    return Shrunk(eta[:, :kept], noise, rank)
