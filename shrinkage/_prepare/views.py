"""Ways to see a sample's rows as independent ones, so that a row that is left out is really gone.

Each view has the scatter matrix of the sample, so one decomposition serves them all. Where the
data lie between two views, both are used, in proportion.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.methods.groups import EMPTY
from shrinkage._linalg.products import pair_sums
from shrinkage._linalg.sample import UNSET
from shrinkage._linalg.spectrum import Spectrum
from shrinkage._prepare.centring import about_each_mean, segment_weights
from shrinkage._prepare.projection import completed
from shrinkage._prepare.replicates import group_means, has_groups
from shrinkage._prepare.serial import band_inflation, decorrelate
from shrinkage._support.options import Options
from shrinkage._support.weights import Weights

Items = Array | slice
ALL = slice(None)
# Drift, mains hum and blinks take the first few directions. The next ones show the pass band.
ARTEFACTS, WITNESSES = 4, 4  # test_hum_and_drift_do_not_make_plentiful_rows_few
# In a short epoch they lie past the band, and understate the memory by up to this factor.
MOST_BEYOND_WITNESSES = 3.0  # test_filtered_rows_are_no_worse_than_linear


class View(NamedTuple):
    """With no `rows`, it is so many `independent` copies of the average row."""

    items: Items
    proportion: Array  # (items,): how much of each item's estimate it gives
    independent: Array  # (items,): the degrees of freedom that the rows are worth
    spanned: Array  # (items,): their rank, if the population has full rank
    rows: Array = UNSET  # (items, rows, parts·k), along the eigenvectors
    shares: Array = UNSET  # (items or 1, rows); see the `groups` kernels
    weights: Array = UNSET  # (items or 1, rows): what each row's squared size was multiplied by
    kind: str = "average"  # or "rows", "groups" or "frequencies"


def _where(proportion: Array) -> Items | None:
    items = proportion.nonzero()[0]
    return ALL if len(items) == len(proportion) else items if len(items) else None


def _weights(spectrum: Spectrum, items: Items) -> Weights:
    weights = spectrum.source.weights
    return weights.take(items) if isinstance(items, np.ndarray) else weights


def _free_shares(weights: Weights, constant: Array, options: Options) -> Array:
    """What centring leaves of rows that hold these squared parts of the `constant`."""
    present = np.sign(weights.values)
    if options.assume_centered:
        return present
    return present - constant / segment_weights(about_each_mean(weights, options))


def _blame_on_rows(spectrum: Spectrum, spanned: Array) -> Array | None:
    """How far lost rank is taken to come of rows that determine each other, as after detrending.

    The rank alone cannot tell that from columns that do. The rows are to blame if it takes fewer
    constraints on them, and leaves a fair part of them.
    """
    rank, p = spectrum.rank, spectrum.p
    if not np.count_nonzero(rank < p) or not np.count_nonzero(
        lost := (rank < p) & (rank <= spanned - 0.5)
    ):
        return None
    fewer = np.clip(2 * (p - rank) / np.maximum(spanned - rank, 1) - 1, 0, 1)
    return lost * fewer * np.clip(3 * rank / spanned - 0.5, 0, 1)


def _split(proportion: Array, blame: Array | None) -> Iterator[tuple[Items, Array, bool]]:
    """The items and proportions for which the rows are not to blame, and for which they are."""
    shares = [proportion] if blame is None else [proportion * (1 - blame), proportion * blame]
    for blamed, share in enumerate(shares):
        if (items := _where(share)) is not None:
            yield items, share[items], bool(blamed)


def _average_views(
    spectrum: Spectrum, proportion: Array, independent: Array, spanned: Array
) -> Iterator[View]:
    for items, share, blamed in _split(proportion, _blame_on_rows(spectrum, spanned)):
        n = (np.minimum(independent, spectrum.rank) if blamed else independent)[items]
        yield View(items, share, n, n)


def _row_views(
    spectrum: Spectrum, proportion: Array, n: Array, spanned: Array, options: Options
) -> Iterator[View]:
    for items, share, blamed in _split(proportion, _blame_on_rows(spectrum, spanned)):
        own, rows = _weights(spectrum, items), spectrum.rows[items]
        if not blamed:
            shares = _free_shares(own, own.values, options)
            if rows.shape[2] < spectrum.values.shape[1]:
                rows = completed(spectrum, shares)
            yield View(items, share, n[items], spanned[items], rows, shares, own.values, "rows")
            continue
        # Each row is then as free as its leverage says.
        rank, values = spectrum.rank[items] * 1.0, spectrum.values[items]
        inverse = (np.arange(values.shape[1]) < rank[:, None]) / np.maximum(values, 1e-300)
        shares = np.vecdot(pair_sums(rows**2, spectrum.source.parts), inverse[:, None])
        yield View(items, share, np.minimum(n[items], rank), rank, rows, shares, own.values, "rows")


def _group_view(
    spectrum: Spectrum, items: Items, proportion: Array, spanned: Array, options: Options
) -> View:
    """The groups' means, and the contrasts within them."""
    own, rows = _weights(spectrum, items), spectrum.rows[items]
    means, part = group_means(rows, own), own.values / segment_weights(own)
    present = own.values > 0
    shares = np.hstack([part - present + _free_shares(own, own.values, options), present - part])
    groups = (spanned - spectrum.source.findings["repeats"])[items]
    exact = spectrum.rank[items] <= groups  # The contrasts are zero.
    return View(
        items,
        proportion[items],
        np.maximum(groups, 1),
        np.where(exact, groups, spanned[items]),
        np.concatenate([means, rows - means], axis=1),
        shares,
        np.tile(own.values, 2) * (shares > EMPTY),
        "groups",
    )


def _serial_views(spectrum: Spectrum, n: Array, spanned: Array, options: Options) -> Iterator[View]:
    sample = spectrum.source
    serial, smooth, correlation, inflation, _ = sample.dependence
    if (items := _where(share := serial * smooth)) is not None:
        # The frequencies of a stop band are only leakage from the others, and give them away.
        first = min(ARTEFACTS, int(spectrum.rank.min()) // 2)
        witnesses = spectrum.projections(items, slice(first, first + WITNESSES))
        independent = n.copy()
        least = band_inflation(witnesses, sample.parts)
        independent[items] /= np.clip(inflation[items], least, MOST_BEYOND_WITNESSES * least)
        yield from _average_views(spectrum, share, np.maximum(independent, 1), spanned)
    if (items := _where(share := serial * (1 - smooth))) is not None:
        own = _weights(spectrum, items)
        waves, constant = decorrelate(spectrum.rows[items], own, correlation[items])
        shares, fewer = _free_shares(own, constant, options), (n / inflation)[items]
        weights = 1.0 * (shares > EMPTY)
        yield View(
            items, share[items], fewer, spanned[items], waves, shares, weights, "frequencies"
        )


def views(spectrum: Spectrum, options: Options) -> Iterator[View]:
    sample, n = spectrum.source, spectrum.by_item(spectrum.n)
    if sample is None or sample.columns is None:
        yield from _average_views(spectrum, 1 + 0 * n, n, n)
        return
    weights, (serial, _, _, inflation, replicated) = sample.weights, sample.dependence
    spanned, plain = n, 1 - serial
    if not weights.equal:
        means = np.count_nonzero(np.diff(weights.bounds), -1) if options.pool else 1
        spanned = spectrum.by_item(weights.rows - 1.0 * means * (not options.assume_centered))
    if has_groups(weights, options):
        if (items := _where(plain)) is not None:
            yield _group_view(spectrum, items, plain, spanned, options)
    else:
        if "repeats" in sample.findings:
            fewer = np.maximum((n + 1) / inflation - 1, 1)
            yield from _average_views(spectrum, plain * replicated, fewer, spanned)
            plain = plain * (1 - replicated)
        yield from _row_views(spectrum, plain, n, spanned, options)
    if np.count_nonzero(serial):  # last, since it overwrites the rows
        yield from _serial_views(spectrum, n, spanned, options)
