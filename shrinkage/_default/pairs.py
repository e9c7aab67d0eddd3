"""Step 5: find the correlations that the data plainly show, and that the fit has overturned.

No choice of eigenvalues keeps one correlation of 0.95 among a hundred unrelated columns. So the
pairs whose correlation the fit has cut by more than chance allows are linked, along a spanning
forest (Chow and Liu, 1968). `fit.py` then takes them out for a second fit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkage._default.quantiles import ramp
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import pair_products
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.scatter import MOST_PAIRED, ROUGH, Scatter, diagonal_of

# Nearly perfect correlations are limited by rare events, which few rows seldom show and the fit
# allows for. So a cut counts for less by this share of the square of what the fit has kept.
DISCOUNT = 0.6  # test_ahead_of_the_packaged_methods_on_real_spectra
CLOSEST = 0.999  # Closer pairs are treated alike, so that exact copies leave a residual.


class Pairs(NamedTuple):
    """Of columns; each field has one value a pair."""

    items: Array
    first: Array
    second: Array
    seen: Array  # their correlation in the rows
    kept: Array  # and in the fit; once tested, the share of the regression to take out

    def take(self, some: Array) -> "Pairs":
        return Pairs(*(field[some] for field in self))


class Links(NamedTuple):
    """The regressions among the columns of those `items` that have any."""

    items: Array
    forest: Forest


def _candidates(whole: Scatter, fit: Factors, spreads: Array, least: Array) -> Iterator[Pairs]:
    """The pairs whose correlation the fit has moved by over arctanh(`least`), on Fisher's scale."""
    least = least[:, None, None]
    roots = np.sqrt(np.maximum(fit.values - fit.floor[:, None], 0))[..., None]
    for start, rough in whole.rough_correlations():
        strong = np.abs(rough) > least - ROUGH
        if not strong.any():
            continue
        left = start + np.flatnonzero(strong.any((0, 2)))
        right = start + np.flatnonzero(strong.any((0, 1)))
        seen = whole.correlations(left, right)
        sides = [fit.vectors[..., some] * roots / spreads[:, None, some] for some in (left, right)]
        kept = sides[0].mT @ sides[1].conj()
        # |r − s|/(1 − rs) is the tanh of the gap between r and s, and needs no logarithms.
        moved = np.abs(seen - kept) > least * (1 + ROUGH - (seen * kept.conj()).real)
        moved &= (np.abs(seen) > least) & (left[:, None] < right)
        items, first, second = np.nonzero(moved)
        yield Pairs(items, left[first], right[second], seen[moved], kept[moved])


def _tested(pairs: Pairs, survey: Survey, chance: Array) -> Pairs:
    """Those that both all the rows and the Huber-weighted ones bear out, beyond `chance`."""
    r = pairs.seen
    rows = survey.huber.rows[pairs.items]
    fourth = 0 * rows
    if survey.weights.size:
        places = np.array(pairs[:3])
        r, fourth = pair_products(survey.scatter.columns, places, 1 / survey.scatter.lengths)
    phase = np.sign(r).conj()
    seen = np.clip(np.minimum(np.abs(r), (pairs.seen * phase).real), 0, CLOSEST)
    kept = np.clip((pairs.kept * phase).real, -CLOSEST, CLOSEST)
    # Gaussian rows give Σx²y² = (1 + 2r²)/n. A correlation that rests on a few large rows has more.
    n = np.minimum((1 + 2 * seen**2) / (fourth + TINY), rows) / survey.span[pairs.items]
    # On Fisher's scale, the error of a correlation has a density like cosh^(3 − n) (Fisher, 1921).
    cuts = np.maximum(np.arctanh(seen) - np.arctanh(kept), 0) * (1 - DISCOUNT * kept**2)
    errors = np.sqrt(2 * np.log(np.cosh(cuts)) * np.maximum(n - 3, 0))
    return pairs._replace(seen=r, kept=errors).take(errors > chance[pairs.items])


def _strongest_forest(pairs: Pairs, chance: Array, centrality: Array) -> Pairs:
    """The pairs that make it, from the strongest on. Copies tie, so their `centrality` decides."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and most data have no such pair.

    ends = (pairs.items * centrality.shape[1] + np.array(pairs[1:3])).astype(np.int32)
    strengths = (np.abs(pairs.seen) * ramp(pairs.kept, 0, chance[pairs.items] + 1)).round(9)
    order = np.lexsort((-centrality.take(ends).sum(0), -strengths))
    ranks = coo_array((1.0 + np.arange(len(order)), tuple(ends[:, order])), (centrality.size,) * 2)
    return pairs.take(order[np.sort(csgraph.minimum_spanning_tree(ranks).data).astype(int) - 1])


def _regressions(pairs: Pairs, centrality: Array, lengths: Array) -> Links:
    """Root each tree at its most central column, so that the columns' order does not matter."""
    from scipy.sparse import coo_array, csgraph

    items, places = np.unique(pairs.items, return_inverse=True)
    p = centrality.shape[1]
    nodes = np.arange(len(items) * p)
    first, second = places * p + np.array(pairs[1:3])
    # Dear edges join one more node to all the others. The cheapest tree takes one for each root.
    costs = np.r_[np.ones(len(first)), 2 + np.argsort(np.argsort(-centrality[items].ravel()))]
    ends = np.array([np.r_[first, nodes], np.r_[second, 0 * nodes + len(nodes)]], np.int32)
    tree = csgraph.minimum_spanning_tree(coo_array((costs, tuple(ends)), (len(nodes) + 1,) * 2))
    parents = csgraph.breadth_first_order(tree, len(nodes), directed=False)[1][:-1]
    parents = np.where(parents == len(nodes), nodes, parents)
    r = pairs.kept * np.sign(pairs.seen) * np.minimum(np.abs(pairs.seen), CLOSEST)
    is_forward = parents[first] == second
    children = np.where(is_forward, first, second)
    lengths = lengths[items].ravel()
    slopes = np.zeros(len(nodes), r.dtype)
    slopes[children] = (
        np.where(is_forward, r, r.conj()) * lengths[children] / lengths[parents[children]]
    )
    return Links(items, Forest(parents.reshape(-1, p) % p, slopes.reshape(-1, p)))


def _chance(p: Array, real: Array | int) -> Array:
    """The standard errors that chance does not reach among p² pairs, if so many are `real`.

    The more are real, the more false ones can be afforded (Benjamini and Hochberg, 1995).
    """
    return np.sqrt(2 * np.log(p * p / real))


def overturned_pairs(
    whole: Scatter, survey: Survey, fit: Factors, most: int | None
) -> Links | None:
    """At most the `most` strongest of each item. None if there are none, as in most data."""
    if whole.wide and whole.diagonal.shape[1] > MOST_PAIRED:
        return None
    p = np.maximum(whole.varying, 2)
    lenient = _chance(p, p / 2)
    # The tanh of the least cut that could reach it.
    least = np.sqrt(-np.expm1(-(lenient**2) / np.maximum(survey.n - 2, TINY)))
    # A column that the others explain well has a large variance in its own scale.
    centrality = np.sqrt(diagonal_of(fit.vectors, fit.values, fit.floor) + TINY)
    strict = _chance(p, 1)
    pairs = None
    for candidates in _candidates(whole, fit, centrality, least):
        found = _tested(candidates, survey, lenient)
        pairs = Pairs(*map(np.hstack, zip(pairs, found, strict=True))) if pairs else found
        if len(pairs.items) > 2 * centrality.size:  # Keep the memory linear in the columns.
            pairs = _strongest_forest(pairs, strict, centrality)
    if pairs is None or not (pairs.kept > strict[pairs.items]).any():
        return None
    forest = _strongest_forest(pairs, strict, centrality)
    real = np.bincount(forest.items, forest.kept > strict[forest.items], len(p))
    shares = ramp(forest.kept - _chance(p, np.maximum(real, 1))[forest.items], 0, 1)
    forest = forest._replace(kept=shares).take(shares > 0)
    if not forest.items.size:
        return None
    if most:
        forest = forest.take(np.argsort(forest.items, kind="stable"))
        forest = forest.take(
            np.arange(len(forest.items)) - np.searchsorted(forest.items, forest.items) < most
        )
    return _regressions(forest, centrality, survey.scatter.lengths)
