"""The 26 losses on the 2×2 problem A = diag(ℓ, 1), B = I + (η − 1)vv′, v = (c, s).

Everything is written in x = η − 1, m = ℓ − 1 and q = m·s², so that no term cancels.
"""

import math

from shrinkage._kernels.jit import Array, inline, kernel
from shrinkage._kernels.spiked import codes


@inline
def overlap(m: float, gamma: float) -> tuple[float, float]:
    """Return c² and q for a population spike."""
    root = math.sqrt(gamma)
    if m <= root:
        return 0.0, m
    return (m - root) / m * ((m + root) / (m + gamma)), gamma * ((1 + m) / (m + gamma))


@inline
def _log_ratio(x: float, m: float) -> float:
    """log(η/ℓ)."""
    change = (x - m) / (1 + m)
    return math.log1p(change) if change > -0.5 else math.log((1 + x) / (1 + m))


@inline
def _sum_and_gap(size: float, root_det: float, positive: bool) -> tuple[float, float]:
    """σ₁ + σ₂ and σ₁ − σ₂ of a 2×2 matrix; `size` is hypot(trace, Δ₁₂ − Δ₂₁)."""
    if positive:
        return size, math.sqrt(max(size - 2 * root_det, 0.0)) * math.sqrt(size + 2 * root_det)
    return math.hypot(size, 2 * root_det), size


@inline
def singular_values(pivot: int, x: float, m: float, c2: float, q: float) -> tuple[float, float]:
    """Return the sum and the difference of the two singular values of a pivot."""
    eta, ell = 1 + x, 1 + m
    coupling = math.sqrt(m * c2) * math.sqrt(q)  # m·c·s
    root_det = math.sqrt(q) * math.sqrt(abs(x))  # of A − B
    whitened_trace = (x - m) / ell + q * (x / ell)
    if pivot == 1:
        size = abs(m - x)
    elif pivot == 2:
        size, root_det = abs(x - m) / eta / ell, root_det / math.sqrt(eta) / math.sqrt(ell)
    elif pivot == 3:
        size, root_det = math.hypot(whitened_trace, coupling * (x / ell)), root_det / math.sqrt(ell)
    elif pivot == 4:
        size = math.hypot((m - x) / eta + q * (x / eta), coupling * (x / eta))
        root_det /= math.sqrt(eta)
    elif pivot == 5:
        miss, twist = (x - m) / eta * ((x - m) / ell), coupling * ((x - m) / ell) * (x / eta)
        mean = math.sqrt(eta) * math.sqrt(ell)
        near = miss + q * (x / mean) * (math.sqrt(eta) - math.sqrt(ell)) ** 2 / mean
        trace = miss + q * (x / ell + x / eta)
        gap = math.sqrt(abs(near)) * math.sqrt(abs(2 * trace - near))
        return math.hypot(trace, twist), math.hypot(gap, twist)
    else:
        size, root_det = abs(whitened_trace), root_det / math.sqrt(ell)
    both, gap = _sum_and_gap(size, root_det, x < 0)
    if pivot < 7:
        return both, gap
    # The two eigenvalues of A⁻¹B have the product η/ℓ; the larger is the accurate one.
    larger = (both + gap) / 2
    top = larger if whitened_trace > 0 else root_det * (root_det / larger) if larger > 0 else 0.0
    first = math.log1p(math.copysign(top, x))
    second = abs(_log_ratio(x, m) - first)
    return abs(first) + second, abs(abs(first) - second)


@inline
def pair_loss(code: int, x: float, m: float, c2: float, q: float) -> float:
    """Return the loss of the estimate 1 + x of the spike 1 + m."""
    if code < codes.STEIN:
        both, gap = singular_values(code % 7 + 1, x, m, c2, q)
        if code // 7 == codes.FROBENIUS:
            return both * both / 2 + gap * gap / 2
        return both / 2 + gap / 2 if code // 7 == codes.OPERATOR else both
    eta, ell = 1 + x, 1 + m
    stein = (q * (x / ell) + ((x - m) / ell - _log_ratio(x, m))) / 2
    entropy = (q * (x / eta) + ((m - x) / eta + _log_ratio(x, m))) / 2
    if code <= codes.DIVERGENCE:
        return stein if code == codes.STEIN else entropy + (stein if code > codes.ENTROPY else 0)
    root_eta, root_ell = math.sqrt(eta), math.sqrt(ell)
    miss = (x - m) / (root_eta + root_ell)
    if code == codes.AFFINITY:
        excess = miss / root_eta * (miss / root_ell) / 2 + q * (x / root_eta / root_ell) / 4
        return math.log1p(excess) / 2
    return miss * miss + 2 * q * (x / (root_eta + 1) / (root_ell + 1))


@kernel
def pair_losses(code: int, eta: Array, ell: Array, gamma: Array, out: Array) -> None:
    """Write the loss of each estimate `eta` of the spike `ell` into `out`."""
    for i in range(out.size):
        c2, q = overlap(ell[i] - 1, gamma[i])
        out[i] = pair_loss(code, eta[i] - 1, ell[i] - 1, c2, q)
