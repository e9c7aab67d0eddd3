"""Draw the gaps of each column in turn from its regression on the others (van Buuren, 2007).

A column's own draws never enter its own regression, so its errors cannot feed on themselves from
round to round. A round fits all the regressions at once, and then draws one column after another.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shrinkage._gaps.predictors import closest, structure
from shrinkage._gaps.regression import Regression, effective_rows, regression
from shrinkage._gaps.table import Table
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.sweep import sweep
from shrinkage._linalg.scatter import STRIP_VALUES, gram

Noise = Callable[[int], Array]  # from a seed to standard normal noise, (items, p, rows)

# With nearly as many partners as rows, chance relations would confirm themselves round by round.
# So a column has a few, and one more for each so many of its rows.
FEWEST_PARTNERS = 4  # test_a_short_total_finds_its_parts_among_many_columns
ROWS_A_PARTNER = 6  # test_wide_noise_settles_at_once
# The best of p unrelated columns has nρ² near 2 log p. A partner must be well past that, and is
# then as large as a strong component, or the ridge that chance needs would shrink true ones too.
SIGNIFICANT = 3  # test_gaps_keep_a_strong_pair
PARTNER_SCALE = 6  # test_gaps_keep_a_strong_pair
# With fewer than this many rows for each column, partial correlations are too rough to weigh rows,
# which would cost 0.04 nats on short windows of EEG.
ROWS_TO_DISCOUNT = 8  # test_a_total_stays_the_sum_of_its_parts
# The rounds go on while some column's noise falls by the factor FALL + log₁₀(p)/√n. The second
# term is about what chance gives the luckiest of p columns, and only saves rounds.
FALL = 1.1  # test_close_relations_beyond_a_few_factors_are_found
EXACT = 1e-6  # A noise variance under this need fall no further.
KEPT_ROUNDS = 4  # Twice as many gain 0.002 nats.


class Effort(NamedTuple):
    partners: int
    fewest_rounds: int
    most_rounds: int


class Equations(NamedTuple):
    targets: Array  # the columns that have a gap in some item
    loadings: Array
    partners: Array  # (items, targets, partners)
    fitted: Regression


def _equations(columns: Array, table: Table, count: int, only_fuller: bool = False) -> Equations:
    """Regress each column with gaps on the components and on `count` partners."""
    items, p, rows = columns.shape
    item = np.arange(items)[:, None, None]
    loadings, roots = structure(columns, table)
    loadings *= not only_fuller
    scores = (loadings @ columns)[:, None]
    # Until it shows otherwise, a column follows the first component as the others do on average.
    first = loadings[:, None, :1]
    prior = first.conj().mean(3, keepdims=True) / (gram(first) + TINY)
    count = min(count, p, rows // ROWS_A_PARTNER + FEWEST_PARTNERS)
    gappy = np.flatnonzero(table.gaps.any((0, 2)))
    step = max(STRIP_VALUES // (items * max(2 * count * rows, p)), 1)
    parts = []
    for targets in np.split(gappy, range(step, gappy.size, step)):
        place = np.s_[:, targets, None]
        own = columns[place]
        weights = table.evidence[place]
        partners, squares = closest(roots, targets, count, only_fuller)
        squares = squares[:, :, None]
        n = effective_rows(weights)
        squares *= np.argsort(-squares).argsort() < n // ROWS_A_PARTNER + FEWEST_PARTNERS
        # A partner's draw only echoes the last round's error. A row that lacks a partner of partial
        # correlation ρ has (1 − ρ²)² of the information on that error, and is weighted so.
        discounts = 2 * np.log1p(-squares * n / (n + ROWS_TO_DISCOUNT * p))
        weights = weights * np.exp(discounts @ table.gaps[item, partners])
        # Until the gaps are filled, they hide how close a partner is, so all count alike;
        # test_the_last_of_some_shares_keeps_its_variance
        chance = TINY if only_fuller else SIGNIFICANT * np.log1p(p) / n
        scales = PARTNER_SCALE * (squares / (squares + chance)) ** 2
        components = scores - loadings.mT[:, targets, :, None] * own
        design = np.concatenate([components, scales.mT * columns[item, partners]], 2)
        fitted = regression(design, own, weights, table.gaps[place], prior, table)
        fitted.slopes[..., -count:] *= scales
        parts.append((partners, *fitted))
    partners, *fields = map(np.hstack, zip(*parts, strict=True))
    return Equations(gappy, loadings, partners, Regression(*fields))


def _drawn(columns: Array, table: Table, equations: Equations, noise: Array) -> Array:
    """Draw each gap from a normal distribution, with its regression's prediction and variance."""
    targets, loadings, partners, (slopes, gains, offsets, variance) = equations
    # The mean of an epoch is uncertain too, and its error is shared by that epoch's gaps.
    noise = table.centred(noise, table.shares(table.evidence))[:, targets, None]
    draws = offsets + np.sqrt(variance) * noise  # The sweep adds the slopes times the predictors.
    cells = np.argwhere(table.gaps[:, targets])
    columns = columns.copy()
    sweep(columns, loadings @ columns, loadings, cells, targets, partners, slopes, gains, draws)
    return columns


def settle(columns: Array, table: Table, noise: Noise, effort: Effort) -> None:
    """Draw the gaps in place, for each item until no column's noise is still falling.

    At first only fuller columns predict, which is exact for late starts (Stambaugh, 1997).
    """
    going = np.flatnonzero(table.gaps.any((1, 2)))
    _, p, _ = columns.shape
    margins = FALL + np.log10(p) / np.sqrt(effective_rows(table.evidence))
    goals = np.full_like(margins, np.inf)
    for turn in range(effort.most_rounds):
        if not going.size:
            break
        some = table.take(going)
        current = columns[going]
        equations = _equations(current, some, effort.partners, only_fuller=not turn)
        columns[going] = _drawn(current, some, equations, noise(turn)[going])
        variances = equations.fitted.variance[..., 0].clip(EXACT)
        place = np.ix_(going, equations.targets)
        falling = (variances < goals[place]) & some.gaps[:, equations.targets].any(2, keepdims=True)
        np.minimum.at(goals, place, variances / margins[place])
        if turn + 1 >= effort.fewest_rounds:
            going = going[falling.any((1, 2))]


def completions(columns: Array, table: Table, noise: Noise, effort: Effort) -> Iterator[Array]:
    """Yield the columns with new draws, in pairs whose opposite noise cancels in their mean."""
    settle(columns, table, noise, effort)
    for turn in range(KEPT_ROUNDS):
        equations = _equations(columns, table, effort.partners)
        shocks = noise(effort.most_rounds + turn)
        yield _drawn(columns, table, equations, -shocks)
        columns = _drawn(columns, table, equations, shocks)
        yield columns
