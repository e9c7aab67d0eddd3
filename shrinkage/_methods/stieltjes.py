"""The kernel estimators of Ledoit and Wolf, built on the Stieltjes transform of the spectrum."""

from shrinkage._kernels.methods.hilbert import CAUCHY, EPANECHNIKOV, SEMICIRCLE, hilbert_transform
from shrinkage._kernels.methods.oracle import (
    BOTH,
    PRECISION,
    VARIANCE,
    first_ratio_within,
    lay_out,
    shrink_by_transform,
)
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._spiked.losses import find_loss
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_pairwise

UNSTABLE = (0.9, 1.1)  # the range of p/n in which they break down
_GOALS = {
    "F1": VARIANCE,
    "entropy": VARIANCE,
    "F2": PRECISION,
    "stein": PRECISION,
    "divergence": BOTH,
}


def settle_loss(options: Options) -> Options:
    if options.loss is None:
        return options
    if (name := find_loss(options.loss).name) not in _GOALS:
        raise ValueError(
            f"method={options.method!r} takes the losses {', '.join(_GOALS)}, not {name}; "
            'method="spiked" takes any'
        )
    return options._replace(loss=name)


def doubt_near_square(fit: Factors, options: Options) -> str | None:
    p = fit.scales.shape[-1]
    item, gamma = first_ratio_within(fit.rank.ravel(), p, fit.n.ravel(), *UNSTABLE)
    if item < 0:
        return None
    return (
        f"method={options.method!r} breaks down when p is near n (here p/n = {gamma:.3g}); "
        'the default, method="auto" ("loo"), does not'
    )


def _shrink(shape: int, spectrum: Spectrum, options: Options) -> Shrunk:
    spectra = values, rank, p, n = spectrum.values, spectrum.rank, spectrum.p, spectrum.n
    goal = _GOALS[options.loss or "F1"]
    if goal != VARIANCE and (wide := first_ratio_within(rank, p, n, 1 - 1e-12, float("inf")))[1]:
        raise ItemError(
            f"loss={options.loss!r} with method={options.method!r} needs p < n, but p/n is "
            f'{wide[1]:.3g}; method="spiked" takes this loss at any p/n',
            wide[0],
        )
    points, counts, widths, transform = lay_out(shape, spectra)
    run_pairwise(
        lambda part: hilbert_transform(
            shape, points, counts, widths, part.start, part.stop, transform
        ),
        values.shape[1] + 1,
    )
    return Shrunk(*shrink_by_transform(shape, goal, spectra, transform, options.floor or 0.0), rank)


def shrink_epanechnikov(spectrum: Spectrum, options: Options) -> Shrunk:
    """Analytical nonlinear shrinkage (Ledoit and Wolf 2020)."""
    return _shrink(EPANECHNIKOV, spectrum, options)


def shrink_semicircle(spectrum: Spectrum, options: Options) -> Shrunk:
    """Proposition 2.5 of Robinson and Malinas, corrected."""
    return _shrink(SEMICIRCLE, spectrum, options)


def shrink_qis(spectrum: Spectrum, options: Options) -> Shrunk:
    """Quadratic-inverse shrinkage (Ledoit and Wolf 2022); LIS and GIS for the other losses."""
    return _shrink(CAUCHY, spectrum, options)
