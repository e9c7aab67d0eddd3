"""Draw the gaps of each column in turn from its regression on the others (van Buuren, 2007).

A column's own draws never enter its own regression, so its errors cannot feed on themselves from
round to round. A round fits all the regressions at once, and then draws one column after another.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shrinkage._gaps.predictors import closest, structure
from shrinkage._gaps.regression import Regression, regression
from shrinkage._gaps.table import Table
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.sweep import sweep
from shrinkage._linalg.scatter import STRIP_VALUES

Noise = Callable[[int], Array]  # from a seed to standard noise, (items, p, rows)

FEWEST_PARTNERS = 8
MOST_PARTNERS = 40
ROWS_A_PARTNER = 5
DISCOUNT = 2
FEWEST_ROUNDS = 3
MOST_ROUNDS = 24
KEPT_ROUNDS = 4
FALL = 0.1
CHANCE = 3
EXACT = 1e-6
PRIOR = 1
DK = 8
T = 2
TP = 2
SS = 2
S = 0


class Equations(NamedTuple):
    targets: Array  # the columns that have a gap in some item
    loadings: Array
    partners: Array  # (items, targets, partners)
    fitted: Regression


def _equations(columns: Array, table: Table, most: int, only_fuller: bool = False) -> Equations:
    items, p, rows = columns.shape
    item = np.arange(items)[:, None, None]
    loadings, roots = structure(columns, table)
    loadings *= not only_fuller
    scores = (loadings @ columns)[:, None]
    first = loadings[:, None, :1]
    usual = PRIOR * (first.mean(3).conj() / (np.vecdot(first, first) + TINY))[..., None]
    most = min(most, p, max(rows // ROWS_A_PARTNER, FEWEST_PARTNERS))
    gappy = np.flatnonzero(table.gaps.any((0, 2)))
    strips = 1 + gappy.size * items * max(2 * most * rows, p) // STRIP_VALUES
    parts = []
    for targets in np.array_split(gappy, min(strips, gappy.size)):
        place = np.s_[:, targets, None]
        own = columns[place]
        weights = table.evidence[place]
        partners, sizes = closest(roots, targets, most, only_fuller)
        n = weights.sum(3) ** 2 / (np.vecdot(weights, weights) + TINY)
        sizes *= np.arange(most) < np.maximum(n // ROWS_A_PARTNER, FEWEST_PARTNERS)
        # A draw of a close partner only echoes the last round's error, so its row counts less.
        discounts = DISCOUNT * np.log1p(-(sizes**2) * n / (n + DK * p))
        weights = weights * np.exp(discounts[:, :, None] @ table.gaps[item, partners])
        # The ridge shrinks a small predictor most, so the closer partners are made larger.
        scales = (SS * sizes**S * (n * sizes**2 / (n * sizes**2 + T * np.log(p + 1))) ** TP)[
            ..., None
        ]
        components = scores - loadings.mT[:, targets, :, None] * own
        design = np.concatenate([components, scales * columns[item, partners]], 2)
        fitted = regression(design, own, weights, table.gaps[place], table, usual)
        fitted.slopes[..., -most:] *= scales.mT
        parts.append((partners, *fitted))
    partners, *fields = map(np.hstack, zip(*parts, strict=True))
    return Equations(gappy, loadings, partners, Regression(*fields))


def _drawn(columns: Array, table: Table, equations: Equations, noise: Array) -> Array:
    targets, loadings, partners, (slopes, gains, offsets, error) = equations
    # The mean of an epoch is uncertain too, and its error is shared by that epoch's gaps.
    noise = table.centred(noise, table.shares(table.evidence))[:, targets, None]
    offsets = offsets + np.sqrt(error) * noise
    cells = np.argwhere(table.gaps[:, targets])
    columns = columns.copy()
    sweep(columns, loadings @ columns, loadings, cells, targets, partners, slopes, gains, offsets)
    return columns


def settle(columns: Array, table: Table, noise: Noise, most: int, fewest: int) -> None:
    """Draw the gaps in place, for each item until no column's error is still falling.

    At first only fuller columns predict, which is exact for late starts (Stambaugh, 1997).
    """
    going = np.flatnonzero(table.gaps.any((1, 2)))
    least = np.full(columns.shape[:2], np.inf)
    margins = 1 + FALL + CHANCE / np.sqrt(np.count_nonzero(table.evidence, 2) + 1)
    for turn in range(MOST_ROUNDS):
        if not going.size:
            break
        some = table.take(going)
        equations = _equations(columns[going], some, most, only_fuller=not turn)
        columns[going] = _drawn(columns[going], some, equations, noise(turn)[going])
        # A column with no gaps in this item has no error.
        errors = equations.fitted.error[..., 0, 0].clip(EXACT)
        place = np.ix_(going, equations.targets)
        falling = (errors * margins[place] < least[place]) & (errors > EXACT)
        least[place] = np.minimum(least[place], errors)
        going = going[falling.any(1) | (turn + 1 < fewest)]


def completions(columns: Array, table: Table, noise: Noise) -> Iterator[Array]:
    """Yield the columns with new draws, in pairs whose opposite noise cancels in their mean."""
    settle(columns, table, noise, MOST_PARTNERS, FEWEST_ROUNDS)
    for turn in range(KEPT_ROUNDS):
        equations = _equations(columns, table, MOST_PARTNERS)
        shocks = noise(MOST_ROUNDS + turn)
        yield _drawn(columns, table, equations, -shocks)
        columns = _drawn(columns, table, equations, shocks)
        yield columns
