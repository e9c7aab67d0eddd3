"""Choose what predicts each column: the leading components, and the closest other columns."""

from typing import NamedTuple

import numpy as np

from shrinkage._gaps.table import Table
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.scatter import gram
from shrinkage._linalg.spectrum import eigh

COMPONENTS = 8
# Times p/n, this is about the largest eigenvalue that noise gives the correlations of wide data.
NOISE_EDGE = 4
POWER = 2


class Structure(NamedTuple):
    loadings: Array  # (items, components, p): times the columns, they give the scores
    roots: Array  # (items, p, k): their inner products are the partial correlations, negated


def structure(columns: Array, table: Table) -> Structure:
    """Decompose the correlations R of the filled columns, with no p×p matrix if they are wide.

    With R = LL′ and L′L = Λ, the ridge precision (R + rI)⁻¹ is a multiple of I − L(Λ + rI)⁻¹L′.
    """
    weights = table.weights.values[:, None]
    scaled = table.centred(columns, table.shares(weights)) * np.sqrt(weights)
    scaled /= np.linalg.norm(scaled, axis=2, keepdims=True) + TINY
    if scaled.shape[1] > scaled.shape[2]:
        values, vectors = eigh(gram(scaled.mT))
        loadings = scaled @ vectors.conj().mT
    else:
        values, vectors = eigh(gram(scaled))
        loadings = vectors.mT * np.sqrt(values.clip(0))[:, None]
    ridge = NOISE_EDGE * values.sum(1) / table.weights.effective + TINY
    ridged = (values + ridge[:, None])[:, None]
    roots = loadings / np.sqrt(ridged)
    explained = np.vecdot(roots, roots).real[..., None]
    roots /= np.sqrt(explained * (1 - explained) + TINY)
    # The regressions shrink a small predictor most, so those that may be noise are made smaller.
    loadings *= (values[:, None] / ridged) ** POWER
    return Structure(loadings[..., :COMPONENTS].conj().mT.copy(), roots)


def closest(roots: Array, targets: Array, most: int, only_fuller: bool) -> tuple[Array, Array]:
    """The partners of the `targets`, closest first, and the sizes of their partial correlations."""
    sizes = np.abs(roots[:, targets].conj() @ roots.mT)
    may_predict = np.less if only_fuller else np.not_equal
    sizes *= may_predict(np.arange(roots.shape[1]), targets[:, None])
    partners = np.argpartition(-sizes, range(most))[..., :most].copy()
    return partners, np.take_along_axis(sizes, partners, 2).clip(0, 0.99)
