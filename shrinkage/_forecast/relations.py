"""Find the columns that others all but determine: a second share class, a spread, a fund.

Each is regressed on a few others, over the rows that have all of them.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import TINY, Array

CLOSE = 0.1  # the most of a column's variance that a relation leaves; test_hedges_keep_their_risk
SPARE_ROWS = 8  # beyond the regressors; fewer fit too well by chance
# The search costs rows·p², so data with more columns for each row go without it.
WIDEST = 4
BREADTH = 8  # It follows so many regressors for each column, among the most promising columns.


class Relations(NamedTuple):
    """Regressions of q columns."""

    contrasts: Array  # a row for each: 1 on the column, and minus its slopes
    scores: Array  # (q,): the log of the share left unexplained, with a penalty for chance
    inflation: Array  # (q,): of the residuals' variance, to allow for the fitted slopes


def _regress(
    columns: Array, seen: Array, weights: Array, chosen: Array
) -> tuple[Relations, Array, Array]:
    """Regress the first of the `chosen` columns, (q, k), on the others.

    `columns` end in one of zeros, which stands for no regressor. Also return the weighted
    residuals, and which regressors are stronger than the best of chance.
    """
    p = len(columns) - 1
    weights = seen[chosen].all(1) * weights
    design = columns[chosen]
    gram = (design * weights[:, None]) @ design.mT
    inverse = np.linalg.inv(gram[:, 1:, 1:] + 1e-10 * np.eye(chosen.shape[1] - 1))
    slopes = np.vecdot(inverse, gram[:, :1, 1:])
    contrast = np.insert(-slopes, 0, 1, axis=1)
    residuals = (contrast[:, None] @ design)[:, 0]
    squares = np.vecdot(residuals, weights * residuals) + TINY
    k = np.maximum(np.sum(chosen[:, 1:] < p, 1), 1)
    rows = weights.sum(1) ** 2 / (np.vecdot(weights, weights) + TINY)
    dof = np.maximum(rows - k - 1, 1)
    penalty = 2 + 2 * np.log(p / k)  # for choosing k of p (Foster and Stine, 1999)
    # Exact relations differ only by rounding, so the bound lets the shortest of them win.
    unexplained = np.maximum(squares / np.maximum(gram[:, 0, 0], squares), 1e-12)
    scores = np.log(unexplained * (1 + k / dof)) + k * penalty / dof
    scores[dof < SPARE_ROWS] = np.inf
    contrasts = np.zeros((len(chosen), p + 1))
    np.put_along_axis(contrasts, chosen, contrast, 1)
    strong = slopes**2 > inverse.diagonal(0, 1, 2) * (penalty * squares / dof)[:, None]
    return Relations(contrasts, scores, 1 + (k + 1) / dof), weights * residuals, strong


def find_relations(rows: Array, seen: Array, weights: Array) -> Relations:
    """Each column's best relation to the others, in `rows` (rows, p) that are zero if not `seen`.

    This is orthogonal matching pursuit, which doubles the regressors while that pays. A column
    without a close relation gets zeros.
    """
    p = rows.shape[1]
    spreads = np.sqrt(np.vecdot(rows.T, rows.T) / seen.sum(0))
    columns = np.pad((rows / spreads).T, ((0, 1), (0, 0)))
    seen = np.pad(seen.T, ((0, 1), (0, 0)), constant_values=True)
    best = Relations(np.zeros((p, p + 1)), *np.zeros((2, p)))
    chosen = np.arange(p)[:, None]
    residuals = columns[:p] * weights
    scores = np.full(p, np.inf)
    going = np.full(p, p <= WIDEST * len(rows))
    while going.any() and chosen.shape[1] < p:
        k = min(max(2 * chosen.shape[1] - 2, 1), p - 1)
        kept = np.flatnonzero(going)[scores[going].argsort()[: BREADTH * p // k]]
        pulls = np.abs(residuals[kept] @ columns[:p].T)
        np.put_along_axis(pulls, chosen[kept], -1, 1)
        chosen = np.hstack([chosen[kept], np.argsort(-pulls)])[:, : k + 1]
        found, residuals, strong = _regress(columns, seen, weights, chosen)
        going = found.scores < scores[kept]
        scores = found.scores
        close = going & (scores < np.log(CLOSE))
        if close.any():
            pruned = np.where(np.insert(strong, 0, True, axis=1), chosen, p)
            for trial in found, _regress(columns, seen, weights, pruned)[0]:
                better = close & (trial.scores < best.scores[chosen[:, 0]])
                for field, new in zip(best, trial, strict=True):
                    field[chosen[better, 0]] = new[better]
    return best._replace(contrasts=best.contrasts[:, :p] * spreads[:, None] / spreads)
