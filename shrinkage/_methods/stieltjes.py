"""The kernel estimators of Ledoit and Wolf, built on the Stieltjes transform ζ of the spectrum.

For a sample eigenvector u they estimate a = u′Σu and, if p < n, b = u′Σ⁻¹u.
"""

from functools import partial

import numpy as np

from shrinkage._default.numerics import falling
from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.hilbert import CAUCHY, EPANECHNIKOV, SEMICIRCLE, hilbert_transform
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import reciprocal
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._spiked.losses import find_loss
from shrinkage._spiked.noise import _span
from shrinkage._support.inputs import ItemError
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_pairwise

UNSTABLE = (0.9, 1.1)  # the range of p/n in which they break down
# The true product of u′Σu and u′Σ⁻¹u is at least 1, but from p/n = 0.7 the estimate of the second
# can be negative. It is raised to this product; 1 would alter LIS and GIS where they are valid.
LEAST_PRODUCT = 0.75  # test_the_inverse_is_not_estimated_as_negative
VARIANCE, PRECISION, BOTH = range(3)  # The best eigenvalue is a, 1/b or √(a/b).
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
    unused = np.empty(0)
    _, n, p = _span(
        Spectrum(unused, fit.rank.ravel(), unused, fit.mean.shape[-1], fit.n.ravel(), 1)
    )
    gamma = p / n
    low, high = UNSTABLE
    unstable = gamma[(low < gamma) & (gamma < high)]
    if not unstable.size:
        return None
    return (
        f"method={options.method!r} breaks down when p is near n (here p/n = {unstable[0]:.3g}); "
        'the default, method="auto", does not'
    )


def _require_tall(gamma: Array, options: Options) -> None:
    is_wide = gamma > 1 - 1e-12
    if is_wide.any():
        item = int(is_wide.argmax())
        raise ItemError(
            f"loss={options.loss!r} with method={options.method!r} needs p < n, but p/n is "
            f'{gamma[item]:.3g}; method="spiked" takes this loss at any p/n',
            item,
        )


def _transform(shape: int, lam: Array, count: Array, bandwidth: Array) -> Array:
    """The two parts of ζ, (2, k + 1, items), at the first `count` eigenvalues and then at zero."""
    k, items = lam.shape
    out = np.ones((2, items, k + 1))
    by_item = lam.T.copy()
    bandwidths = np.full(items, bandwidth)

    def smooth(part: slice) -> None:
        hilbert_transform(shape, by_item, count, bandwidths, part.start, part.stop, out)

    run_pairwise(smooth, k + 1)
    return out.mT.copy()


def _best(goal: int, lam: Array, real: Array, imaginary: Array, gamma: Array) -> Array:
    """The shrunk eigenvalues, where λζ(λ) = `real` + i·`imaginary`.

    a = λ/|1 − γ − γλζ|² and b = (1 − γ − 2γλ·Re ζ)/λ (Ledoit and Péché, 2011). For wide data ζ is
    that of the non-zero eigenvalues, and the formula is that of γ = 1.
    """
    gamma = np.minimum(gamma, 1)
    real = gamma * real
    real_part = 1 - gamma - real
    a = lam / (real_part**2 + (gamma * imaginary) ** 2)
    if goal == VARIANCE:
        return a
    b = np.maximum((real_part - real) / lam, LEAST_PRODUCT / a).clip(1)
    return 1 / b if goal == PRECISION else np.sqrt(a / b)


def _shrink(shape: int, exponent: float, spectrum: Spectrum, options: Options) -> Shrunk:
    """`exponent` is the published rate at which the bandwidth falls as the sample grows."""
    goal = _GOALS[options.loss or "F1"]
    n, p = (column.ravel() for column in _span(spectrum)[1:])
    gamma = p / n
    if goal != VARIANCE:
        _require_tall(gamma, options)
    values = spectrum.values.T.copy()  # numpy is slow along a short last axis.
    k, items = values.shape
    count = np.minimum(spectrum.rank, n.astype(int))
    places = np.arange(k + 1)[:, None]
    at_count = count, np.arange(items)
    spanned = places[:k] < count
    unit = values[0]
    lam = np.where(spanned, values / unit, 1)
    if shape == CAUCHY:
        transform = _transform(shape, lam, count, (np.minimum(gamma, n / p) ** 2 / p) ** exponent)
        real, imaginary = -transform[:, :k]  # QIS's θ estimates −λ·Re ζ.
        at_zero = (spanned / lam).sum(0) / count
    else:
        transform = _transform(shape, lam, count, spectrum.n**-exponent)
        real, imaginary = lam * transform[:, :k]
        at_zero = transform[0][at_count]
    null = reciprocal(np.maximum((gamma - 1) * at_zero, 0))  # where the data do not reach
    shrunk = np.where(spanned, _best(goal, lam, real, imaginary, gamma), null)
    if shape == SEMICIRCLE:
        bounded = np.maximum(np.vstack([shrunk, null]).clip(max=1), (options.floor or 0) / unit)
        weights = np.where(places == count, p - count, 1.0 * (places < count))
        ordered = falling(bounded.T.copy(), weights.T.copy()).T
        shrunk = ordered[:k]
        null = ordered[at_count]
    if shape == CAUCHY and goal == VARIANCE:  # QIS keeps the trace.
        unit = values.sum(0) / ((shrunk * spanned).sum(0) + (p - count) * null)
    # A floor of zero leaves a rank that the columns have lost to be filled.
    floor = np.where(p > count, null, shrunk.min(0) * (spectrum.rank == spectrum.p))
    shrunk = np.where(spanned, shrunk, floor) * unit
    return Shrunk(shrunk.T.copy(), floor * unit, spectrum.rank)


# Analytical nonlinear shrinkage (Ledoit and Wolf 2020).
shrink_epanechnikov = partial(_shrink, EPANECHNIKOV, 1 / 3)
# Proposition 2.5 of Robinson and Malinas, corrected.
shrink_semicircle = partial(_shrink, SEMICIRCLE, 0.35)
# Quadratic-inverse shrinkage (Ledoit and Wolf 2022); LIS and GIS for the other losses.
shrink_qis = partial(_shrink, CAUCHY, 0.35)
