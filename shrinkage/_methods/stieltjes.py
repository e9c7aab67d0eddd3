"""The kernel estimators of Ledoit and Wolf, built on the Stieltjes transform of the spectrum."""

from functools import partial

import numpy as np

from shrinkage._kernels.methods.hilbert import CAUCHY, EPANECHNIKOV, SEMICIRCLE, hilbert_transform
from shrinkage._kernels.methods.oracle import BOTH, PRECISION, VARIANCE, shrink_by_transform
from shrinkage._kernels.methods.spectra import first_ratio_within
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.noise import spectra_of
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_pairwise

UNSTABLE = (0.9, 1.1)  # the range of p/n in which they break down
# The true product of u′Σu and u′Σ⁻¹u is at least 1, but from p/n = 0.7 the estimate of the second
# can be negative. It is raised to this product; 1 would alter LIS and GIS where they are valid.
LEAST_PRODUCT = 0.75  # test_the_inverse_is_not_estimated_as_negative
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
    name = find_loss(options.loss).name
    if name not in _GOALS:
        raise ValueError(
            f"method={options.method!r} takes the losses {', '.join(_GOALS)}, not {name}; "
            'method="spiked" takes any'
        )
    return options._replace(loss=name)


def warning_near_square(fit: Factors, options: Options) -> str | None:
    spectra = spectra_of(np.empty((0, 0)), fit.rank.ravel(), fit.scales.shape[-1], fit.n.ravel())
    item, gamma = first_ratio_within(spectra, *UNSTABLE)
    if item < 0:
        return None
    return (
        f"method={options.method!r} breaks down when p is near n (here p/n = {gamma:.3g}); "
        'the default, method="auto", does not'
    )


def _shrink(shape: int, exponent: float, spectrum: Spectrum, options: Options) -> Shrunk:
    """`exponent` is the published rate at which the bandwidth falls as the sample grows."""
    spectra = spectra_of(spectrum.values, spectrum.rank, spectrum.p, spectrum.n)
    goal = _GOALS[options.loss or "F1"]
    items, k = spectrum.values.shape
    item, gamma = first_ratio_within(spectra, 1 - 1e-12, np.inf) if goal != VARIANCE else (-1, 0)
    if item >= 0:
        raise ItemError(
            f"loss={options.loss!r} with method={options.method!r} needs p < n, but p/n is "
            f'{gamma:.3g}; method="spiked" takes this loss at any p/n',
            item,
        )
    transform = np.empty((items, 2, k + 1))

    def smooth(part: slice) -> None:
        hilbert_transform(shape, spectra, exponent, part.start, part.stop, transform)

    run_pairwise(smooth, k + 1)
    least = options.floor or 0.0
    values, floor = shrink_by_transform(shape, goal, spectra, transform, least, LEAST_PRODUCT)
    return Shrunk(values, floor, spectrum.rank)


# Analytical nonlinear shrinkage (Ledoit and Wolf 2020).
shrink_epanechnikov = partial(_shrink, EPANECHNIKOV, 1 / 3)
# Proposition 2.5 of Robinson and Malinas, corrected.
shrink_semicircle = partial(_shrink, SEMICIRCLE, 0.35)
# Quadratic-inverse shrinkage (Ledoit and Wolf 2022); LIS and GIS for the other losses.
shrink_qis = partial(_shrink, CAUCHY, 0.35)
