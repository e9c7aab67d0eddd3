"""The 26 losses on the 2×2 problem A = diag(ℓ, 1), B = I + (η − 1)vv′, v = (c, s).

This is F(η, ℓ) of Donoho, Gavish and Johnstone (2013), eq. (6.3). Everything is written in
x = η − 1, m = ℓ − 1 and q = m·s², so that no term cancels. x may carry a derivative.
"""

import math

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.tangents import Tangent, absolute, hypot, log, log1p, sqrt


@inline
def overlap(m: float, gamma: float) -> tuple[float, float]:
    """Return c² and q for a population spike: eq. (1.2)."""
    root = math.sqrt(gamma)
    if m <= root:
        return 0.0, m
    return (m - root) / m * ((m + root) / (m + gamma)), gamma * ((1 + m) / (m + gamma))


@inline
def _log_ratio(x: Tangent, m: float) -> Tangent:
    """log(η/ℓ)."""
    change = (x - m) / (1 + m)
    return log1p(change) if change.real > -0.5 else log((1 + x) / (1 + m))


@inline
def _share(x: Tangent) -> Tangent:
    """(η − 1)/η, in the form whose derivative does not cancel either."""
    return x / (1 + x) if x.real < 1 else 1 - 1 / (1 + x)


@inline
def _sum_and_gap(size: Tangent, root_det: Tangent, positive: bool) -> tuple[Tangent, Tangent]:
    """σ₁ + σ₂ and σ₁ − σ₂ of a 2×2 matrix; `size` is hypot(trace, Δ₁₂ − Δ₂₁)."""
    if positive:
        return size, sqrt(size - 2 * root_det) * sqrt(size + 2 * root_det)
    return hypot(size, 2 * root_det), size


@inline
def _singular_values(
    pivot: int, x: Tangent, m: float, c2: float, q: float
) -> tuple[Tangent, Tangent]:
    """Return the sum and the difference of the two singular values of a pivot."""
    eta, ell = 1 + x, 1 + m
    coupling = sqrt(m * c2) * sqrt(q)  # m·c·s
    root_det = sqrt(q) * sqrt(absolute(x))  # of A − B
    share = _share(x)
    root_share = sqrt(q) * sqrt(absolute(share))
    whitened_trace = (x - m) / ell + q * (x / ell)
    if pivot == 1:
        size = absolute(m - x)
    elif pivot == 2:
        size, root_det = absolute(x - m) / eta / ell, root_share / sqrt(ell)
    elif pivot == 3:
        size, root_det = hypot(whitened_trace, coupling * (x / ell)), root_det / sqrt(ell)
    elif pivot == 4:
        size, root_det = hypot((m - x) / eta + q * share, coupling * share), root_share
    elif pivot == 5:
        miss, twist = (x - m) / eta * ((x - m) / ell), coupling * ((x - m) / ell) * share
        mean = sqrt(eta) * sqrt(ell)
        near = miss + q * (x / mean) * (sqrt(eta) - sqrt(ell)) ** 2 / mean
        trace = miss + q * (x / ell + share)
        gap = sqrt(absolute(near)) * sqrt(absolute(2 * trace - near))
        return hypot(trace, twist), hypot(gap, twist)
    else:
        size, root_det = absolute(whitened_trace), root_det / sqrt(ell)
    both, gap = _sum_and_gap(size, root_det, x.real < 0)
    if pivot < 7:
        return both, gap
    # The two eigenvalues of A⁻¹B have the product η/ℓ; the larger is the accurate one.
    larger = (both + gap) / 2
    top = root_det * (root_det / larger) if whitened_trace.real < 0 else larger
    first = log1p(-top if x.real < 0 else top)
    second = absolute(_log_ratio(x, m) - first)
    return absolute(first) + second, absolute(absolute(first) - second)


@inline
def pair_loss(code: int, x: Tangent, m: float, c2: float, q: float) -> Tangent:
    """Return the loss of the estimate 1 + x of the spike 1 + m."""
    if code < codes.STEIN:
        both, gap = _singular_values(code % 7 + 1, x, m, c2, q)
        if code // 7 == codes.FROBENIUS:
            return both * both / 2 + gap * gap / 2
        return both / 2 + gap / 2 if code // 7 == codes.OPERATOR else both
    eta, ell = 1 + x, 1 + m
    stein = (q * (x / ell) + ((x - m) / ell - _log_ratio(x, m))) / 2
    entropy = (q * _share(x) + ((m - x) / eta + _log_ratio(x, m))) / 2
    if code <= codes.DIVERGENCE:
        return stein if code == codes.STEIN else entropy + (stein if code > codes.ENTROPY else 0)
    root_eta, root_ell = sqrt(eta), sqrt(ell)
    miss = (x - m) / (root_eta + root_ell)
    if code == codes.AFFINITY:
        excess = miss / root_eta * (miss / root_ell) / 2 + q * (x / root_eta / root_ell) / 4
        return log1p(excess) / 2
    return miss * miss + 2 * q * (x / (root_eta + 1) / (root_ell + 1))


@kernel
def pair_losses(code: int, eta: Array, ell: Array, gamma: Array, out: Array) -> None:
    """Write the loss of each estimate `eta` of the spike `ell` into `out`."""
    for i in range(out.size):
        c2, q = overlap(ell[i] - 1, gamma[i])
        out[i] = pair_loss(code, eta[i] - 1, ell[i] - 1, c2, q)
