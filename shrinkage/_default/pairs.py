"""Step 5: find the correlations that the data plainly show, and that the fit has overturned.

No choice of eigenvalues keeps one correlation of 0.95 among a hundred unrelated columns. So the
pairs whose correlation the fit has cut by more than chance allows are linked, along a spanning
forest (Chow and Liu, 1968). `fit.py` then takes them out for a second fit.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkage._default.numerics import ramp
from shrinkage._default.rows import Survey
from shrinkage._kernels.jit import TINY, Array
from shrinkage._kernels.linalg.columns import far_apart, pair_products
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.forest import Forest
from shrinkage._linalg.scatter import MOST_PAIRED, Scatter, sums_of_squares
from shrinkage._linalg.selection import some_of

# Nearly perfect correlations are limited by rare events, which few rows seldom show and the fit
# allows for. So a cut counts for less, by this share of a high power of what the fit has kept.
DISCOUNT = 0.7  # test_close_bands_of_real_spectra_keep_room_for_rare_events
STEEPNESS = 8  # test_a_band_of_neighbours_survives_in_wide_data
CLOSEST = 0.999  # Closer pairs are tested as this one is; test_a_copied_column_counts_once
DIGITS = 8  # Values that agree to so many tie, whatever their rounding errors.


class Pairs(NamedTuple):
    """Of columns; each field has one entry a pair."""

    items: Array
    ends: Array  # (pairs, 2): the two columns, counted through the whole batch
    seen: Array  # their correlation in the rows
    kept: Array  # and in the fit; once tested, the cut in standard errors


def _candidates(whole: Scatter, loadings: Array, least: Array) -> Iterator[Pairs]:
    """Those whose correlation the fit has moved by over arctanh(`least`), on Fisher's scale."""
    every = np.arange(whole.diagonal.size).reshape(whole.diagonal.shape)
    for rows, columns, seen in whole.correlation_strips(least):
        loadings = loadings.astype(seen.dtype, copy=False)
        kept = loadings[..., rows].mT @ loadings[..., columns].conj()
        places = np.flatnonzero(far_apart(seen, kept, least))
        if places.size:
            items, row, column = np.unravel_index(places, seen.shape)
            ends = np.c_[every[:, rows][items, row], every[:, columns][items, column]]
            yield Pairs(items, ends, seen.take(places), kept.take(places))


def _tested(pairs: Pairs, survey: Survey) -> Pairs:
    """Measure the cuts that both all the rows and the Huber-weighted ones bear out."""
    r = pairs.seen
    fourth = np.zeros(())
    if survey.has_rows:
        r, fourth = pair_products(survey.scatter.columns, pairs.ends, 1 / survey.scatter.lengths)
    phase = np.sign(r).conj()
    seen = np.clip(np.minimum(np.abs(r), (pairs.seen * phase).real), 0, CLOSEST)
    kept = np.clip((pairs.kept * phase).real, -CLOSEST, CLOSEST)
    # Gaussian rows give Σx²y² = (1 + 2r²)/n. A correlation that rests on a few large rows has more.
    rows = np.minimum((1 + 2 * seen**2) / (fourth + TINY), survey.huber.rows[pairs.items])
    dof = np.maximum(rows / survey.span[pairs.items] - 3, 0)
    # On Fisher's scale, the error of a correlation has a density like cosh^−dof (Fisher, 1921).
    cuts = np.maximum(np.arctanh(seen) - np.arctanh(kept), 0) * (1 - DISCOUNT * kept**STEEPNESS)
    return pairs._replace(seen=r, kept=np.sqrt(2 * dof * np.log(np.cosh(cuts))))


def _strongest_forest(pairs: Pairs, chance: Array, centrality: Array) -> Pairs:
    """The pairs that make it, each as a child and its parent, from the strongest on.

    The `centrality` of the columns picks the roots and breaks ties, so their order does not matter.
    """
    from scipy.sparse import coo_array, csgraph  # Slow to import, and most data have no such pair.

    strengths = np.abs(pairs.seen) * ramp(pairs.kept, 0, chance[pairs.items] + 1)
    pairs = some_of(
        pairs, np.lexsort((-centrality.take(pairs.ends).sum(-1), -strengths.round(DIGITS)))
    )
    # The dearest edges join one more node to all the others. The cheapest tree takes one a root.
    hub = centrality.size
    edges = np.c_[
        pairs.ends.T, [np.argsort(-centrality, None, "stable"), np.full(hub, hub)]
    ].astype(np.int32)
    costs = coo_array((np.arange(1.0, edges.shape[1] + 1), tuple(edges)), (hub + 1, hub + 1))
    tree = csgraph.minimum_spanning_tree(costs)
    parents = csgraph.breadth_first_order(tree, hub, directed=False)[1]
    is_child = parents[pairs.ends] == pairs.ends[:, ::-1]
    ends = np.where(is_child[:, :1], pairs.ends, pairs.ends[:, ::-1])
    seen = np.where(is_child[:, 0], pairs.seen, pairs.seen.conj())
    return some_of(pairs._replace(ends=ends, seen=seen), is_child.any(-1))


def _chance(p: Array, real: Array | int) -> Array:
    """The standard errors that chance does not reach among p² pairs, if so many are `real`.

    The more are real, the more false ones can be afforded (Benjamini and Hochberg, 1995).
    """
    return np.sqrt(2 * np.log(p * p / real))


def _regressions(pairs: Pairs, shares: Array, lengths: Array) -> Forest:
    """Take these `shares` of each child's regression on its parent."""
    children, parents = pairs.ends.T
    forest = Forest(
        np.zeros(lengths.shape, int), np.zeros(lengths.shape, np.result_type(pairs.seen, float))
    )
    forest.parents.put(children, parents % lengths.shape[1])
    forest.slopes.put(
        children, shares * pairs.seen * lengths.take(children) / lengths.take(parents)
    )
    return forest


def overturned_pairs(whole: Scatter, survey: Survey, fit: Factors, most: int) -> Forest | None:
    """Link at most the `most` strongest of each item. None if there are none, as in most data."""
    if whole.wide and whole.diagonal.shape[1] > MOST_PAIRED:
        return None
    p = np.maximum(whole.varying, 2)
    strict = _chance(p, 1)
    lenient = _chance(p, p / 2)
    # The tanh of the least cut that could reach it.
    least = np.sqrt(-np.expm1(-(lenient**2) / np.maximum(survey.n - 2, TINY)))
    floor = fit.floor[:, None]
    loadings = fit.vectors * np.sqrt(fit.values - floor)[..., None]
    # A column that the others explain well has a large variance in its own scale.
    centrality = sums_of_squares(loadings.mT) + floor + TINY
    loadings *= centrality[:, None] ** -0.5
    centrality = np.log(centrality).round(DIGITS)
    pairs = None
    for candidates in _candidates(whole, loadings, least):
        found = _tested(candidates, survey)
        found = some_of(found, found.kept > lenient[found.items])
        pairs = Pairs(*map(np.concatenate, zip(pairs, found, strict=True))) if pairs else found
        if len(pairs.items) > 2 * centrality.size:  # Keep the memory linear in the columns.
            pairs = _strongest_forest(pairs, strict, centrality)
    if pairs is None or not (pairs.kept > strict[pairs.items]).any():
        return None
    pairs = _strongest_forest(pairs, strict, centrality)
    pairs = some_of(pairs, np.argsort(pairs.items, kind="stable"))
    real = np.bincount(pairs.items, pairs.kept > strict[pairs.items], len(p))
    shares = np.clip(pairs.kept - _chance(p, np.maximum(real, 1))[pairs.items], 0, 1)
    shares *= np.arange(len(shares)) - np.searchsorted(pairs.items, pairs.items) < most
    return _regressions(pairs, shares, survey.scatter.lengths)
