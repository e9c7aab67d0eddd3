"""Replace an asset that the others all but determine by its tracking error, and put it back.

Dividing each asset by its own moving volatility would break the relation.
"""

from typing import NamedTuple

import numpy as np

from shrinkage._forecast.linear_map import mapped
from shrinkage._forecast.panel import WINDOW, Panel
from shrinkage._forecast.relations import find_relations
from shrinkage._forecast.volatility import RULES, Volatility, follow_volatility
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._support.weights import exponential_weights

# The search looks back over the window, or so many rows an asset, since a fund may hold them all.
ROWS_PER_ASSET = 3
HALF_LIFE = 0.4  # as a share of those rows; it takes a fifth off the error of drifting weights
WIDEST = 4  # assets for each row; the search costs rows·p², so wider panels go without it
# Of the asset's volatility. It keeps an exact relation from making the matrix singular.
LEAST_ERROR = 1e-5  # test_an_exact_copy_leaves_the_matrix_definite
# A fund holds fixed numbers of shares, not fixed weights, if that cuts the variance it leaves
# unexplained by this factor, which chance does not reach.
SHARES_GAIN = 1.25  # test_returns_in_percent_give_the_same_hedge


class Hedges(NamedTuple):
    """An asset may be hedged with those later in this order, and with those that are not in it."""

    assets: Array  # (q,)
    weights: Array  # (q, p): 1 on the asset, and minus the positions that replicate it
    drifting: Array  # (q,): whether those move with the prices, from what they were at the search
    errors: Volatility  # of the returns of those portfolios
    searched: int  # the number of rows before the search

    def weights_at(self, growth: Array) -> Array:
        """(items, q, p), once the prices have had this `growth`, (items, p), since the search."""
        relative = growth[:, None] / growth[:, self.assets, None]
        return self.weights * np.where(self.drifting[:, None], relative, 1)


def _search(panel: Panel, stop: int) -> tuple[Array, Array, Array]:
    """The hedged assets, their portfolios, and whether those drift."""
    _, p = panel.returns.shape
    longest = max(WINDOW, ROWS_PER_ASSET * p)
    length = min(stop, longest)
    rows = slice(stop - length, stop)
    # A return that was clipped may be a split, which is no tracking error.
    seen = (np.abs(panel.volatility.standard[rows]) < RULES.clip) & panel.one_row[rows]
    returns = np.where(seen, panel.returns[rows], 0)
    free = panel.listed[stop] & ~panel.stopped[stop] & returns.any(0)
    assets = []
    portfolios = []
    drifting = []
    while 1 < free.sum() <= WIDEST * length:
        pool = np.flatnonzero(free)
        fading = exponential_weights(length, HALF_LIFE * longest)
        changes = returns[:, pool]
        usable = seen[:, pool]
        fixed = find_relations(changes, usable, fading)
        if not fixed.scores.any():
            break
        moving = find_relations(changes * panel.growth(stop, rows, pool), usable, fading)
        by_shares = (fixed.scores < 0) & (moving.scores < fixed.scores - np.log(SHARES_GAIN))
        scores = np.where(by_shares, moving.scores, fixed.scores)
        # Each relation is found from all its members. The closest is replaced, or the one with the
        # shortest history; test_a_late_share_class_leaves_the_first_alone
        merits = scores + np.log(usable.sum(0)) + 1e-6 * panel.ranks[pool]
        for j in sorted(np.flatnonzero(scores), key=merits.take):
            asset = pool[j]
            drifts = by_shares[j]
            relations = moving if drifts else fixed
            portfolio = np.zeros(p)
            portfolio[pool] = relations.contrasts[j]
            if not portfolio[~free].any():
                free[asset] = False
                assets.append(asset)
                portfolios.append(portfolio)
                drifting.append(drifts)
    weights = np.reshape(portfolios, (-1, p))
    return np.array(assets, int), weights, np.array(drifting, bool)


def find_hedges(panel: Panel, stop: int) -> Hedges:
    """Search the rows before `stop`, and follow the tracking errors through all the rows."""
    assets, portfolios, drifting = _search(panel, stop)
    members = np.flatnonzero(portfolios.any(0))
    held = portfolios[:, members].T
    legs = np.nan_to_num(panel.returns[:, members])
    growth = panel.growth(stop, slice(-1), members)
    of_shares = (legs * growth) @ held / growth[:, members.searchsorted(assets)]
    errors = np.where(drifting, of_shares, legs @ held)
    # Rounding alone would leave zeros, which have no volatility to follow.
    noise = np.random.default_rng(0).standard_normal(errors.shape)
    errors += LEAST_ERROR * panel.volatility.foreseen[stop, assets] * noise
    errors[~panel.one_row[:, members] @ (held != 0)] = np.nan
    followed = follow_volatility(errors, panel.lasting, panel.volatility.peers[..., assets])
    return Hedges(assets, portfolios, drifting, followed, stop)


def unhedged(fit: Factors, assets: Array, weights: Array) -> Factors:
    """Turn a flat batch of covariances of tracking errors and other assets into that of assets."""
    units = np.zeros_like(weights)
    units[:, np.arange(assets.size), assets] = 1
    # Each hedged asset is a sum of the fitted columns, of these sizes.
    parts = (units + np.linalg.solve(weights[..., assets], units - weights)) * fit.scales[:, None]
    norms = np.linalg.norm(parts, axis=2)
    scales = fit.scales.copy()
    scales[:, assets] = norms
    return mapped(fit, parts / norms[..., None] - units, units)._replace(scales=scales)
