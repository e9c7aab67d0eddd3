"""Shrink a sample spectrum under the spiked model: σ²·η*(λ/σ²)."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.misfit import has_wide_bulk
from shrinkage._spiked.noise import Separation, UnitSpikes, columns_needed, separate
from shrinkage._spiked.record import Loss
from shrinkage._support.options import Options

# So many eigenvalues this near above the edge suggest a bulk that reaches past it.
CROWD = 4  # test_a_large_matrix_with_a_wide_bulk_is_decomposed_in_full
NEAR_EDGE = 1.15
# Data without noise get this share of their least spike, in all, so that there is an inverse.
LEAST_NOISE = 1e-3  # test_data_without_noise_keep_their_spikes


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


def _separate(spectrum: Spectrum, options: Options) -> Separation:
    noise = None if options.noise is None else np.array([options.noise])
    return separate(spectrum, noise, options.rank, within_span=options.null_space == "empty")


def to_shrink(found: Separation, spectrum: Spectrum, options: Options, jumps: bool) -> UnitSpikes:
    """A given noise gets the papers' formulas, on every eigenvalue past the bulk edge.

    But noise often crosses that edge, which a shrinker that `jumps` there would magnify.
    """
    if options.noise is None:
        return found.deflated()
    return found.as_published(spectrum, tested=jumps or options.rank is not None)


def cutoff(spectrum: Spectrum, options: Options) -> float:
    """The level below which the eigenvalues of a single item matter only through their sum."""
    values = spectrum.values[0]
    if options.rank is not None:
        if options.rank >= len(values):
            return float(values[-1]) / 2
        return float(values[options.rank - 1]) * (1 - 1e-9) if options.rank else 2 * values[0]
    found = _separate(spectrum, options)
    n = spectrum.n[0]
    spikes = found.rank[0]
    edge = found.noise[0] / n * (np.sqrt(n - spikes) + np.sqrt(spectrum.p - spikes)) ** 2
    crowded = np.count_nonzero((edge < values) & (values < NEAR_EDGE * edge)) >= CROWD
    return 0.0 if crowded else float(edge)  # Only the whole bulk can show that it does not fit.


def shrink_spiked(spectrum: Spectrum, options: Options) -> Shrunk:
    loss = options.loss.record
    found = _separate(spectrum, options)
    findings = None
    if options.rank is None and not spectrum.rest.any():  # Lanczos has not seen the bulk.
        misfits = has_wide_bulk(found)
        findings = {"misfit": misfits} if misfits.any() else None
    noise = found.noise
    if not noise.all():
        least_spike = found.values[np.arange(len(noise)), found.rank - 1]
        noise = np.where(noise > 0, noise, LEAST_NOISE * least_spike / spectrum.p)
    found = found._replace(noise=noise)
    lam, gamma, _ = to_shrink(found, spectrum, options, jumps=loss.combines == "maximum")
    eta = loss.shrink(lam.T, gamma.T).T  # in the layout of `leading`
    if options.noise is None:  # Deflation must not reorder spikes that nearly tie.
        eta = np.where(lam > 0, np.minimum.accumulate(eta, 1), 1)
    is_moved = eta != 1
    needed = columns_needed(is_moved)
    return Shrunk(eta[:, :needed] * noise[:, None], noise, is_moved.sum(1), findings)


def describe_misfits(misfits: Array, advice: str) -> str | None:
    """The warning for the items that `has_wide_bulk` marks, in the shape of their batch."""
    if not misfits.any():
        return None
    where = f" in {np.count_nonzero(misfits)} of {misfits.size} items" if misfits.ndim else ""
    return (
        f"the bulk of the eigenvalues does not fit the Marchenko-Pastur distribution{where}, so "
        f"the spiked model cannot tell its noise from its spikes; {advice}"
    )


def warning_of_bulk(fit: Factors, options: Options) -> str | None:
    unequal = "" if options.scale else "scale=True allows for unequal noise in the columns, and "
    misfits = np.asarray(fit.findings.get("misfit", False))
    return describe_misfits(misfits, f"{unequal}the default method assumes no shape")
