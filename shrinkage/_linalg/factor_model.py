"""A first filling of gaps, from a few factors that are fitted to the observed values alone.

Refitting to filled rows forgets a poor start only as fast as a column's observed share allows.
Here each column is regressed on its own rows, so a short one has its correlations at once.
"""

import numpy as np

from shrinkage._kernels.jit import Array

FACTORS = 4  # From 3 to 20 score alike; none triples the loss on short spectra.
POWER_STEPS = 3


def _outer(rows: Array) -> Array:
    return rows.conj()[..., :, None] * rows[..., None, :]


def _summed(weights: Array, matrices: Array) -> Array:
    """Sums of matrices (items, m, r, r) with the weights (items, n, m)."""
    sums = weights @ matrices.reshape(*matrices.shape[:2], -1)
    return sums.reshape(*sums.shape[:2], *matrices.shape[2:])


def _leading_loadings(rows: Array, shares: Array, count: int) -> Array:
    """Roughly the first principal components, each times its spread: (items, p, count)."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[2], count))
    for _ in range(POWER_STEPS):
        scores = rows @ basis.conj()
        basis, triangle = np.linalg.qr(rows.mT @ (shares[..., None] * scores.conj()))
    return basis * np.sqrt(np.abs(np.diagonal(triangle, 0, 1, 2)))[:, None]


def factor_draws(
    rows: Array, seen: Array, weights: Array, noise: Array, steps: int, fit_mean: bool
) -> Array:
    """Draw every cell of `rows`, (items, rows, p), given the cells of its row that are `seen`.

    The rows hold zeros elsewhere, and their columns have about zero mean and unit variance.
    This is factor analysis by `steps` of EM, with each column's loadings pulled toward those of
    all: a new stock is taken to move with the market until it shows otherwise.
    """
    p, present = rows.shape[2], seen.astype(float)
    shares = weights / weights.sum(1, keepdims=True)
    count = min(FACTORS, (p + 1) // 2)
    # Each column's weights add up to the number of equal rows that would be as informative.
    evidence = present * shares[..., None]
    evidence /= evidence.max(1, keepdims=True)
    evidence *= (evidence.sum(1) / (evidence**2).sum(1))[:, None]
    counts = evidence.sum(1)
    averaging = fit_mean * evidence.mT / counts[..., None]
    mean = np.vecdot(averaging, rows.mT)
    weighted, offsets = evidence * (rows - mean[:, None]), mean
    squares = np.vecdot(rows.mT, weighted.mT).real

    loadings = _leading_loadings(rows, shares, count)
    unique = np.maximum(1 - np.vecdot(loadings, loadings).real, 0.1)
    for _ in range(steps):
        pull = loadings / unique[..., None]
        doubt = np.linalg.inv(
            _summed(present, _outer(loadings) / unique[..., None, None]) + np.eye(count)
        )
        scores = np.einsum(
            "inab,inb->ina", doubt, (rows - present * offsets[:, None]) @ pull.conj()
        )
        # A short column's mean is off by what the factors were doing in its time.
        drift = averaging @ scores
        gram = _summed(evidence.mT, _outer(scores) + doubt.conj())
        gram -= counts[..., None, None] * _outer(drift)
        cross = weighted.mT @ scores.conj()
        usual = loadings.mean(1, keepdims=True)
        variety = loadings.var(1, keepdims=True) + 0.1 * np.abs(usual) ** 2 + 1e-12
        ridge = unique[..., None] / variety
        loadings = np.linalg.solve(
            gram + ridge[..., None] * np.eye(count), (cross + ridge * usual)[..., None]
        )[..., 0]
        offsets = mean - (loadings * drift).sum(2)
        explained = np.vecdot(loadings, 2 * cross - np.einsum("ijab,ijb->ija", gram, loadings))
        typical = np.median(unique, axis=1, keepdims=True)
        unique = (np.maximum(squares - explained.real, 0) + 2 * typical) / (counts + 1)
    return offsets[:, None] + scores @ loadings.mT + np.sqrt(unique)[:, None] * noise
