"""Choose what predicts each column: the leading components, and the closest other columns."""

from typing import NamedTuple

import numpy as np

from shrinkage._gaps.table import Table
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import MOST_PAIRED, gram, power
from shrinkage._linalg.spectrum import eigh

COMPONENTS = 8  # Sixteen lose 0.004 nats on the real sets.
# Times p/n, this is about the largest eigenvalue that noise gives correlations when p is n.
NOISE_EDGE = 4
CLOSEST = 0.99  # The ridge is undone only roughly, so a partial correlation may exceed 1.


class Structure(NamedTuple):
    loadings: Array  # (items, components, p): times the columns, they give the scores
    roots: Array  # (items, p, k): their inner products are the partial correlations


def structure(columns: Array, table: Table) -> Structure:
    """Decompose the correlations R of the filled columns, with no p×p matrix if they are wide.

    With R = LL′ and L′L = Λ, the ridge precision (R + rI)⁻¹ is a multiple of I − H, where
    H = L(Λ + rI)⁻¹L′. Dividing H by √(1 − h) on each side, with h its diagonal, gives partial
    correlations. The ridge has shrunk each by about √h on each side, which is undone too.
    """
    weights = table.weights.values[:, None]
    scaled = table.centred(columns, table.shares(weights)) * np.sqrt(weights)
    scaled /= np.linalg.norm(scaled, axis=2, keepdims=True) + TINY
    _, p, rows = scaled.shape
    if p > rows:
        values, vectors = eigh(gram(scaled.mT))
        loadings = scaled @ vectors.conj().mT
    else:
        values, vectors = eigh(gram(scaled))
        loadings = vectors.mT * np.sqrt(values.clip(0))[:, None]
    values = values[:, None]
    ridged = values + NOISE_EDGE * p / table.weights.effective[:, None, None]
    roots = loadings / np.sqrt(ridged)
    explained = power(roots).sum(2, keepdims=True)
    roots /= np.sqrt(explained * (1 - explained) + TINY)
    # A ridge regression shrinks a small predictor most, so those that may be noise are made small.
    loadings *= values / ridged
    return Structure(loadings[..., :COMPONENTS].conj().mT.copy(), roots)


def closest(roots: Array, targets: Array, count: int, only_fuller: bool) -> tuple[Array, Array]:
    """The partners of the `targets`, and the squares of their partial correlations."""
    sizes = np.abs(roots[:, targets].conj() @ roots[:, :MOST_PAIRED].mT)
    barred = np.less_equal if only_fuller else np.equal
    sizes[:, barred.outer(targets, range(sizes.shape[2]))] = 0
    # Without the copy, each strip's whole table of places would stay in memory.
    partners = np.argpartition(sizes, -count)[..., -count:].copy()
    return partners, np.take_along_axis(sizes, partners, 2).clip(0, CLOSEST) ** 2
