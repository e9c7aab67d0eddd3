"""The kernel estimators of Ledoit and Wolf, built on the Stieltjes transform of the spectrum."""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.hilbert import CAUCHY, EPANECHNIKOV, SEMICIRCLE, hilbert_transform
from shrinkage._kernels.methods.isotonic import make_decreasing
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_pairwise

UNSTABLE = (0.9, 1.1)  # the range of p/n in which they break down


class _Problem(NamedTuple):
    """Spectra in units of their top eigenvalue. One more column stands for the null space."""

    lam: Array  # (items, k + 1); zero past `smoothed`
    smoothed: Array  # (items,): eigenvalues that the kernel smooths
    dimension: Array  # (items,): p, or the rank if the data lie in a subspace
    gamma: Array  # (items, 1)
    unit: Array  # (items, 1)

    @property
    def used(self) -> Array:
        return np.arange(self.lam.shape[1]) < self.smoothed[:, None]

    @property
    def multiplicity(self) -> Array:
        """How many directions each column stands for."""
        weights = self.used.astype(float)
        weights[np.arange(len(weights)), self.smoothed] = self.dimension - self.smoothed
        return weights


def _shape(rank: Array, p: int, n: Array) -> tuple[Array, Array]:
    """The dimensions that the population fills and the degrees of freedom, as the rank shows them.

    Wide data of a rank a little under n have rows that depend on each other. Any other lost rank
    is the columns'.
    """
    n = np.where((p > n) & (2 * rank > n) & (rank < np.floor(n)), rank, n)
    return np.where(rank < np.floor(n), rank, p), n


def doubt_near_square(fit: Factors, options: Options) -> str | None:
    gamma = np.divide(*_shape(fit.rank, fit.scales.shape[-1], fit.n))
    if not (near := (UNSTABLE[0] < gamma) & (gamma < UNSTABLE[1])).any():
        return None
    return (
        f"method={options.method!r} breaks down when p is near n (here p/n = "
        f'{gamma[near].flat[0]:.3g}); the default, method="auto" ("loo"), does not'
    )


def _problem(spectrum: Spectrum) -> _Problem:
    (size, n), unit = _shape(spectrum.rank, spectrum.p, spectrum.n), spectrum.values[:, :1]
    count = np.minimum(spectrum.rank, n.astype(int))
    lam = np.zeros((len(count), spectrum.values.shape[1] + 1))
    lam[:, :-1] = spectrum.values / unit
    problem = _Problem(lam, count, size, (size / n)[:, None], unit)
    lam *= problem.used
    return problem


def _transform(shape: int, points: Array, problem: _Problem, widths: Array | float) -> Array:
    items, k = points.shape
    out, widths = np.ones((items, 2, k)), np.full(items, widths)
    run_pairwise(
        lambda part: hilbert_transform(
            shape, points, problem.smoothed, widths, part.start, part.stop, out
        ),
        int(problem.smoothed.max()) + 1,
    )
    return out.transpose(1, 0, 2)


def _oracle_formula(shape: int, problem: _Problem, width: Array) -> Array:
    lam, gamma = problem.lam, problem.gamma
    real, imaginary = _transform(shape, lam, problem, width)
    tall = (1 - gamma - gamma * lam * real) ** 2 + (gamma * lam * imaginary) ** 2
    wide = (lam * real) ** 2 + (lam * imaginary) ** 2
    divisor = np.where(problem.used, np.where(gamma <= 1, tall, wide), (gamma - 1) * real)
    return np.divide(
        np.where(problem.used, lam, 1), divisor, out=np.zeros_like(lam), where=divisor > 0
    )


def _finish(values: Array, problem: _Problem, spectrum: Spectrum) -> Shrunk:
    """Give the directions that the data do not span the null-space value, if there is one."""
    least = np.where(problem.used, values, np.inf).min(-1)
    floor = np.where(
        problem.dimension > problem.smoothed,
        values[np.arange(len(values)), problem.smoothed],
        least * (spectrum.rank == spectrum.p),
    )
    values = np.where(problem.used, values, floor[:, None])[:, :-1]
    return Shrunk(values * problem.unit, floor * problem.unit[:, 0], spectrum.rank)


def shrink_epanechnikov(spectrum: Spectrum, options: Options) -> Shrunk:
    """Analytical nonlinear shrinkage (Ledoit and Wolf 2020)."""
    problem = _problem(spectrum)
    return _finish(
        _oracle_formula(EPANECHNIKOV, problem, spectrum.n ** (-1 / 3)), problem, spectrum
    )


def shrink_semicircle(spectrum: Spectrum, options: Options) -> Shrunk:
    """Proposition 2.5 of Robinson and Malinas, corrected."""
    problem = _problem(spectrum)
    values = np.minimum(_oracle_formula(SEMICIRCLE, problem, spectrum.n**-0.35), 1)
    values = np.maximum(values, (options.floor or 0) / problem.unit)
    make_decreasing(values, problem.multiplicity)
    return _finish(values, problem, spectrum)


def shrink_qis(spectrum: Spectrum, options: Options) -> Shrunk:
    """Quadratic-inverse shrinkage (Ledoit and Wolf 2022)."""
    problem = _problem(spectrum)
    gamma, used = problem.gamma, problem.used
    inverse = np.divide(1, problem.lam, out=np.zeros_like(problem.lam), where=used)
    widths = (np.minimum(gamma, 1 / gamma)[:, 0] ** 2 / problem.dimension) ** 0.35
    theta, conjugate = _transform(CAUCHY, inverse, problem, widths)
    amplitude = theta**2 + conjugate**2
    tall = (1 - gamma + gamma * theta) ** 2 + (gamma * conjugate) ** 2
    null = (gamma - 1) * inverse.sum(-1, keepdims=True) / problem.smoothed[:, None]
    precision = np.where(used, inverse * np.where(gamma <= 1, tall, amplitude), null)
    values = np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0)
    trace = (spectrum.values / problem.unit).sum(-1, keepdims=True)
    values *= trace / (values * problem.multiplicity).sum(-1, keepdims=True)
    return _finish(values, problem, spectrum)
