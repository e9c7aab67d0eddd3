"""The 26 losses of Donoho, Gavish and Johnstone (2013), Table 1, and their compiled shrinkers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._kernels.spiked import codes
from shrinkage._kernels.spiked.closed_forms import closed_form, sample_eigenvalues
from shrinkage._kernels.spiked.golden import minimise
from shrinkage._kernels.spiked.interpolation import OUTSIDE, interpolate
from shrinkage._kernels.spiked.losses import pair_losses
from shrinkage._kernels.spiked.roots import polish
from shrinkage._spiked import definitions
from shrinkage._spiked.elementwise import apply
from shrinkage._spiked.record import Loss
from shrinkage._spiked.tables import shipped

LARGEST = 1e120  # The slopes of larger spikes' losses underflow.


def _golden(code: int, lam: Array, gamma: Array, out: Array) -> None:
    spikes = np.empty_like(lam)
    closed_form(codes.ELL, lam, gamma, spikes)
    minimise(code, np.minimum(spikes, LARGEST), gamma, out)
    # Past that cap the shrinker is either constant or proportional to the spike.
    grows = (spikes > LARGEST) & (out > LARGEST**0.5)
    out[grows] *= spikes[grows] / LARGEST


def _table(code: int, lam: Array, gamma: Array, out: Array, exact: bool = False) -> None:
    if interpolate(code, lam, gamma, out, shipped(code), exact):
        outside = out == OUTSIDE
        lam = lam[outside]
        gamma = np.broadcast_to(gamma, out.shape)[outside]
        eta = np.empty_like(lam)
        _golden(code, lam, gamma, eta)
        if exact:
            polish(code, lam, gamma, eta)
        out[outside] = eta


def _exact(code: int, lam: Array, gamma: Array, out: Array) -> None:
    if code in (codes.F5, codes.N5, codes.F7):  # These have no closed form.
        _table(code, lam, gamma, out, True)
    else:
        closed_form(code, lam, gamma, out)


def _least_losses(code: int, ell: Array, gamma: Array, out: Array) -> None:
    eta = np.empty_like(ell)
    sample_eigenvalues(True, ell, gamma, out)
    _exact(code, out, gamma, eta)
    pair_losses(code, eta, ell, gamma, out)


_ROUTES = {"auto": _exact, "table": _table, "golden": _golden}
_SHIFTS = {  # Tables 5 and 6, over γ. The other shrinkers have slopes below 1.
    **dict.fromkeys(["O1", "O2", "O4", "O5", "O7", "F4"], -1),
    **dict.fromkeys(["F1", "F5", "N4", "entropy"], -2),
    **dict.fromkeys(["N1", "N5", "frechet"], -3),
}
_NORMS = {"F": "Frobenius", "O": "operator", "N": "nuclear"}


@dataclass(frozen=True)
class NamedLoss(Loss):
    name: str
    code: int  # for the kernels alone
    combines: str = "add"
    norm: str | None = None  # None for the statistical discrepancies
    pivot: int = 0

    def shrink(self, lam: Array, gamma: ArrayLike, via: str = "auto") -> Array:
        return apply(_ROUTES[via], self.code, lam, gamma=gamma)

    def of_spikes(self, eta: Array, ell: Array, gamma: Array) -> Array:
        return apply(pair_losses, self.code, eta, ell, gamma=gamma)

    def of_optimum(self, ell: Array, gamma: Array) -> Array:
        return apply(_least_losses, self.code, ell, gamma=gamma)  # a chunk at a time, in the cache

    def of_matrices(self, truth: Array, estimate: Array) -> Array:
        if self.norm:
            return definitions.norm_of_pivot(self.norm, self.pivot, truth, estimate)
        return definitions.DISCREPANCIES[self.name](truth, estimate)

    def shift(self, gamma: Array) -> Array:
        return gamma * _SHIFTS.get(self.name, -np.inf)


def _record(name: str, code: int) -> NamedLoss:
    if name in definitions.DISCREPANCIES:
        return NamedLoss(name, code)
    norm = _NORMS[name[0]]
    return NamedLoss(name, code, "maximum" if norm == "operator" else "add", norm, int(name[1]))


NAMED = {name: _record(name, code) for code, name in enumerate(codes.NAMES)}
