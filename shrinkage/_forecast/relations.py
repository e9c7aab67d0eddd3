"""Find the columns that others all but determine: a second share class, a spread, a fund.

Each is regressed on a few others, over the rows that have all of them.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._gaps.regression import effective_rows
from shrinkage._kernels.jit import TINY, Array

CLOSE = 0.1  # the most of a column's variance that a relation leaves; test_hedges_keep_their_risk
# A relation needs so many more rows than regressors, since fewer fit too well by chance.
SPARE_ROWS = 8  # test_a_few_shared_rows_make_no_hedge
# A row counts for at most so many usual ones, so that it makes no relation by itself.
LARGE_ROW = 10.0  # test_a_crash_makes_no_hedge
# To bound the cost, only the most promising columns are followed, with so many regressors in all
# for each column of the data.
BREADTH = 8


class Relations(NamedTuple):
    """The best regression of each column. Both are zero if it has no close one."""

    contrasts: Array  # (p, p): in each row, 1 on the column and minus its slopes
    scores: Array  # (p,): the log of the share left unexplained, with a penalty for chance


def _regress(
    columns: Array, seen: Array, weights: Array, chosen: Array
) -> tuple[Array, Array, Array]:
    """Regress the first of the `chosen` columns, (q, k + 1), on the others.

    Return the contrasts over the chosen columns, their scores, and the weighted residuals.
    """
    k = chosen.shape[1] - 1
    weights = seen[chosen].all(1) * weights
    design = columns[chosen]
    gram = (design * weights[:, None]) @ design.mT
    slopes = np.linalg.solve(gram[:, 1:, 1:] + 1e-10 * np.eye(k), gram[:, 1:, :1])
    contrasts = np.insert(-slopes[..., 0], 0, 1, axis=1)
    residuals = np.einsum("qk,qkr->qr", contrasts, design)
    weighted = weights * residuals
    squares = np.vecdot(residuals, weighted) + TINY
    dof = np.maximum(effective_rows(weights)[:, 0] - k - 1, 1)
    # A regressor costs 1 for the noise that it fits, and the rest for being one of k chosen among p
    # (Foster and Stine, 1999).
    penalty = 3 + 2 * np.log(len(columns) / k)
    # Exact relations differ only by rounding, so the bound lets the shortest of them win.
    unexplained = np.maximum(squares / (gram[:, 0, 0] + TINY), 1e-12)
    scores = np.log(unexplained) + k * penalty / dof
    return contrasts, np.where(dof < SPARE_ROWS, np.inf, scores), weighted


def find_relations(rows: Array, seen: Array, weights: Array) -> Relations:
    """Each column's best relation to the others, in `rows` (rows, p) that are zero if not `seen`.

    This is orthogonal matching pursuit, which doubles the regressors while that pays.
    """
    p = rows.shape[1]
    spreads = np.sqrt(np.vecdot(rows.T, rows.T) / seen.sum(0))
    columns = np.ascontiguousarray((rows / spreads).T)
    weights = weights / np.maximum(np.mean(columns**2, 0) / LARGE_ROW, 1)
    best = Relations(np.zeros((p, p)), np.zeros(p))
    chosen = np.arange(p)[:, None]
    residuals = columns * weights
    scores = np.full(p, np.inf)
    going = np.full(p, True)
    k = 0
    others = p - 1
    while going.any() and k < others:
        k = min(max(2 * k, 1), others)
        kept = np.flatnonzero(going)[scores[going].argsort()[: BREADTH * p // k]]
        chosen = chosen[kept]
        before = scores[kept]
        pulls = np.abs(residuals[kept] @ columns.T)
        np.put_along_axis(pulls, chosen, -1, 1)
        chosen = np.hstack([chosen, np.argsort(-pulls)])[:, : k + 1]
        contrasts, scores, residuals = _regress(columns, seen.T, weights, chosen)
        going = scores < before
        close = going & (scores < np.log(CLOSE))
        # The regressors only grow, so each contrast covers the one that it replaces.
        members = chosen[close]
        best.contrasts[members[:, :1], members] = contrasts[close]
        best.scores[members[:, 0]] = scores[close]
    return Relations(best.contrasts * spreads[:, None] / spreads, best.scores)
