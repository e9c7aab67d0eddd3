"""Shrink a sample spectrum under the spiked model: σ²·η*(λ/σ²)."""

import math
from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.lanes import WIDTH
from shrinkage._kernels.methods.noise import noise_levels
from shrinkage._kernels.methods.spikes import bulk_misfits, in_noise_units, restore_units
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.spectrum import EIGH_ERROR, Shrunk, Spectrum
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.record import Loss
from shrinkage._support.options import Options

# So many eigenvalues this near above the edge suggest a bulk that spills over it.
CROWD, NEAR_EDGE = 4, 1.15  # test_a_large_matrix_with_a_wide_bulk_is_decomposed_in_full


class _Name(str):
    """The name of a loss, with its record at hand. An estimate stores only the name."""

    record: Loss

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def settle_loss(options: Options) -> Options:
    record = find_loss("F1" if options.loss is None else options.loss)
    name = _Name(record.name)
    name.record = record
    return options._replace(loss=name)


def _parts(spectrum: Spectrum) -> int:
    return spectrum.source.parts if spectrum.source else 1


def noise_level(spectrum: Spectrum, options: Options) -> Array:
    """The noise variance of each item, given or estimated."""
    values, rank, rest, p, n = spectrum[:5]
    if options.rank is not None:
        most = p if options.noise else math.ceil(min(p, n.min())) - 1
        if options.rank > most:
            raise ValueError(
                f"rank can be at most {most} with p = {p} and n = {n.min():g}, got {options.rank}"
            )
    if options.noise:
        return np.full(len(values), options.noise)
    given = -1 if options.rank is None else options.rank
    return noise_levels((values, rank, p, n), rest, _parts(spectrum), given, False, EIGH_ERROR)[0]


def cutoff(spectrum: Spectrum, options: Options) -> float:
    """The level below which the eigenvalues of a single item matter only through their sum."""
    values = spectrum.values[0]
    if options.rank is not None:
        if options.rank >= len(values):
            return float(values[-1]) / 2
        return float(values[options.rank - 1]) * (1 - 1e-9) if options.rank else 2 * values[0]
    edge = noise_level(spectrum, options)[0] * (1 + math.sqrt(spectrum.p / spectrum.n[0])) ** 2
    crowded = np.count_nonzero((edge < values) & (values < NEAR_EDGE * edge)) >= CROWD
    return 0.0 if crowded else float(edge)  # Only the whole bulk can show that it does not fit.


def shrink_spiked(spectrum: Spectrum, options: Options) -> Shrunk:
    values, rank, _, p, n = spectrum[:5]
    loss, noise, parts = options.loss.record, noise_level(spectrum, options), _parts(spectrum)
    counted = options.rank is None
    # Noise often crosses the edge, which a shrinker that jumps there would magnify.
    strict = counted and loss.combines == "maximum"
    most = p if options.rank is None else options.rank
    units = in_noise_units(values, noise, p, n, parts, most, strict)
    eta = loss.shrink(units, p / n.item() if len(n) == 1 else p / n[:, None])
    spikes, needed = restore_units(eta, noise)
    findings = None
    if counted:
        misfits, any_misfit = bulk_misfits((values, rank, p, n), noise, parts)
        findings = {"misfit": misfits} if any_misfit else None
    return Shrunk(eta[:, : max(needed, WIDTH)], noise, spikes, findings)  # Tiny cuts cost a copy.


def doubt_bulk(fit: Factors, options: Options) -> str | None:
    if "misfit" not in fit.findings or not (count := np.count_nonzero(fit.findings["misfit"])):
        return None
    where = f" in {count} of {fit.n.size} items" if fit.n.ndim else ""
    unequal = "" if options.scale else "scale=True allows for unequal noise in the columns, and "
    return (
        f"the bulk of the eigenvalues is too wide for the Marchenko-Pastur law{where}, so the "
        f"spiked model takes noise for spikes; {unequal}the default method assumes no such law"
    )
