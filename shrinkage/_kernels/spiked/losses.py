"""The 26 losses on the 2×2 problem A = diag(ℓ, 1), B = I + (η − 1)vv′, v = (c, s).

This is F(η, ℓ) of Donoho, Gavish and Johnstone (2013), eq. (6.3). Everything is written in
x = η − 1, m = ℓ − 1 and q = m·s², so that no term cancels.

η may carry a derivative in its imaginary part: the complex step of Squire and Trapp (1998). Given
x + ih, with h tiny, the first four functions return f(x) + ih·f′(x), as arithmetic does by itself.
"""

import numpy as np

from shrinkage._kernels import lanes
from shrinkage._kernels.jit import TINY, Array, inline, kernel
from shrinkage._kernels.lanes import (
    WIDTH,
    Lanes,
    at_least,
    at_most,
    imag,
    like,
    load,
    real,
    store,
    where,
)
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import load_gamma, midpoint


@inline
def absolute(x: Lanes) -> Lanes:
    return x * lanes.copysign(1.0, real(x))


@inline
def sqrt(x: Lanes) -> Lanes:
    root = lanes.sqrt(at_least(real(x), 0.0))
    return like(x, root, where(root > 0.0, 0.5 * imag(x) / root, 0.0))


@inline
def log(x: Lanes, excess: Lanes) -> Lanes:
    """log x, where `excess` is x − 1 before it was rounded into x."""
    value = real(x)
    correction = where(value > 0.5, (real(excess) - (value - 1.0)) / value, 0.0)
    result = where(
        value > 5e307, np.inf, where(value < 3e-308, -np.inf, lanes.log(value) + correction)
    )
    return like(x, result, imag(x) / value)


@inline
def hypot(x: Lanes, y: Lanes) -> Lanes:
    a = lanes.absolute(real(x))
    b = lanes.absolute(real(y))
    larger = at_least(a, b)
    ratio = at_most(b, a) / at_least(larger, TINY)
    size = larger * lanes.sqrt(1.0 + ratio * ratio)
    divisor = size + TINY
    return like(x, size, real(x) / divisor * imag(x) + real(y) / divisor * imag(y))


@inline
def overlap(m: Lanes, gamma: Lanes) -> tuple[Lanes, Lanes]:
    """Return c² and q for a population spike: eq. (1.2)."""
    root = sqrt(gamma)
    divisor = m + gamma
    c2 = (m - root) / m * ((m + root) / divisor)
    q = gamma * ((1.0 + m) / divisor)
    is_hidden = m <= root
    return where(is_hidden, 0.0, c2), where(is_hidden, m, q)


@inline
def _share(eta: Lanes, x: Lanes) -> Lanes:
    """(η − 1)/η, in the form whose derivative does not cancel either."""
    small = real(x) < 1.0
    part = where(small, x, 1.0) / eta
    return where(small, part, 1.0 - part)


@inline
def _norm(norm: int, total: Lanes, difference: Lanes) -> Lanes:
    """A norm from the sum and the difference of two singular values."""
    if norm == codes.FROBENIUS:
        return 0.5 * total * total + 0.5 * difference * difference
    return midpoint(total, difference) if norm == codes.OPERATOR else total


@inline
def _pivot_terms(
    pivot: int, eta: Lanes, x: Lanes, gap: Lanes, ell: Lanes, q: Lanes
) -> tuple[Lanes, Lanes]:
    """The trace of any pivot Δ but the fifth, and the y for which its determinant is −q·y."""
    if pivot == 1:
        return gap, x
    if pivot in (2, 4):
        share = _share(eta, x)
        error = gap / eta
        return (error / ell, share / ell) if pivot == 2 else (q * share - error, share)
    y = x / ell
    return gap / ell + q * y, y


@inline
def _norm_of_pivot(
    norm: int, pivot: int, eta: Lanes, x: Lanes, gap: Lanes, ell: Lanes, q: Lanes, mc2: Lanes
) -> Lanes:
    """From the trace of Δ, its determinant, and its `skew` Δ₁₂ − Δ₂₁.

    The singular values of a 2×2 matrix satisfy σ₁² + σ₂² = trace² + skew² − 2·det and
    σ₁σ₂ = |det|, which give their sum and their difference.
    """
    root_q = sqrt(q)
    coupling = sqrt(mc2) * root_q
    if pivot == 5:
        share = _share(eta, x)
        error = gap / ell
        root_eta = sqrt(eta)
        root_ell = sqrt(ell)
        mismatch = gap / eta * error
        skew = coupling * error * share
        mean = root_eta * root_ell
        root_difference = root_eta - root_ell
        first_term = mismatch + q * (x / mean) * (root_difference * root_difference / mean)
        trace = mismatch + q * (x / ell + share)
        difference = sqrt(absolute(first_term)) * sqrt(absolute(2.0 * trace - first_term))
        return _norm(norm, hypot(trace, skew), hypot(difference, skew))
    trace, y = _pivot_terms(pivot, eta, x, gap, ell, q)
    is_skew = pivot in (3, 4)
    skew = coupling * y if is_skew else like(x, 0.0, 0.0)
    if norm == codes.FROBENIUS and pivot < 7:
        return trace * trace + skew * skew + 2.0 * q * y

    # `size` is σ₁ + σ₂ if the determinant is positive, and otherwise σ₁ − σ₂.
    size = hypot(trace, skew) if is_skew else absolute(trace)
    root_det = root_q * sqrt(absolute(y))
    twice_root = 2.0 * root_det
    positive = real(x) < 0.0
    total = where(positive, size, hypot(size, twice_root))
    difference = where(positive, sqrt(size - twice_root) * sqrt(size + twice_root), size)
    if pivot < 7:
        return _norm(norm, total, difference)
    # The two eigenvalues of A⁻¹B have the product η/ℓ; the larger is the accurate one.
    larger = _norm(codes.OPERATOR, total, difference)
    top = where(real(trace) < 0.0, root_det * (root_det / larger), larger)
    top = top * where(positive, -1.0, 1.0)
    log_top = log(1.0 + top, top)
    first = absolute(log_top)
    second = absolute(log(eta / ell, gap / ell) - log_top)
    return _norm(norm, first + second, absolute(first - second))


@inline
def pair_loss(code: int, eta: Lanes, m: Lanes, c2: Lanes, q: Lanes) -> Lanes:
    """Return the loss of the estimate `eta` of the spike 1 + m."""
    x = eta - 1.0
    ell = 1.0 + m
    gap = x - m  # η − ℓ
    if code < codes.STEIN:
        return _norm_of_pivot(code // 7, code % 7 + 1, eta, x, gap, ell, q, m * c2)
    if code <= codes.DIVERGENCE:
        log_ratio = log(eta / ell, gap / ell)
        third_trace, _ = _pivot_terms(3, eta, x, gap, ell, q)
        fourth_trace, _ = _pivot_terms(4, eta, x, gap, ell, q)
        stein = 0.5 * (third_trace - log_ratio)
        entropy = 0.5 * (fourth_trace + log_ratio)
        if code == codes.DIVERGENCE:
            return stein + entropy
        return stein if code == codes.STEIN else entropy
    root_eta = sqrt(eta)
    root_ell = sqrt(ell)
    mismatch = gap / (root_eta + root_ell)
    if code == codes.AFFINITY:
        excess = 0.5 * mismatch / root_eta * (mismatch / root_ell) + 0.25 * q * (
            x / root_eta / root_ell
        )
        return 0.5 * log(1.0 + excess, excess)
    return mismatch * mismatch + 2.0 * q * (x / (root_eta + 1.0) / (root_ell + 1.0))


@kernel
def pair_losses(code: int, eta: Array, ell: Array, gamma: Array, out: Array) -> None:
    """Write the loss of each estimate `eta` of the spike `ell` into `out`."""
    for i in range(0, out.size, WIDTH):
        count = out.size - i
        m = load(ell, i, count) - 1.0
        c2, q = overlap(m, load_gamma(gamma, i, count))
        store(out, i, pair_loss(code, load(eta, i, count), m, c2, q), count)
