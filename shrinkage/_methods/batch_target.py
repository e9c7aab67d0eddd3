"""Targets from a batch: for each item, the pooled estimate of the others."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage._default import fit
from shrinkage._default.numerics import median, ramp
from shrinkage._default.rows import survey_rows
from shrinkage._kernels.jit import TINY, Array
from shrinkage._linalg.batching import chunk_size, fit_batch, for_chunks
from shrinkage._linalg.factors import Factors, gather
from shrinkage._linalg.form import Form
from shrinkage._linalg.sample import Sample, Summary
from shrinkage._linalg.scatter import Scatter, gram
from shrinkage._support.options import BATCH, Options

DENSE = 300  # Wide data with more columns get factored targets, which several items share.
FOLDS = 4  # of such items; each takes the estimate from the other folds
# An item's log variances along the target's eigenvectors are regressed on the target's own. With
# the second slope it takes the whole target, since its own factors keep the slope under 1.
NO_LIKENESS = 0.2  # test_unlike_items_lose_little
FULL_LIKENESS = 0.7
# A column takes its own unit as its log variance goes this far below the target's, or this far
# above. An artefact raises variances too, but the shrinker finds that as a spike.
FAR_BELOW = (0.7, 1.5)  # test_a_channel_with_another_gain_keeps_its_variance
FAR_ABOVE = (2.0, 4.0)
NO_BATCH = (
    'target="batch" needs a batch of two or more items, such as an array (items, rows, p) or a '
    "list of runs, since each is shrunk toward the others"
)


class Pool(NamedTuple):
    """The items' scatters, each with a typical variance of its degrees of freedom."""

    parts: Array  # (items, p, p) or, if `wide`, the (items, p, rows) that make them
    n: Array
    wide: bool
    rounding: float


def pool_of(
    samples: Callable[[slice], Sample],
    batch: tuple[int, ...],
    most: int,
    options: Options,
    workers: int | None,
) -> Pool:
    """`samples` gives those of a chunk. Each item counts by its rows, however large its values."""
    found: dict[int, tuple[Array, Array, Array, bool, float]] = {}

    def add(chunk: slice) -> None:
        sample = samples(chunk)
        survey = survey_rows(sample, options)[0]
        scatter = survey.scatter
        wide = scatter.wide and scatter.diagonal.shape[1] > DENSE
        part = scatter.matrix
        if scatter.wide:
            part = scatter.columns if wide else gram(scatter.columns)
        found[chunk.start] = part, scatter.diagonal, survey.n, wide, sample.rounding

    for_chunks(add, batch, most, workers, False)
    pieces, diagonals, n, are_wide, roundings = zip(*map(found.pop, sorted(found)), strict=True)
    if wide := any(are_wide):
        rows = max(piece.shape[2] for piece in pieces)
        pieces = tuple(
            np.pad(piece, ((0, 0), (0, 0), (0, rows - piece.shape[2]))) for piece in pieces
        )
    parts = np.concatenate(pieces)
    diagonal = np.concatenate(diagonals)
    counts = np.concatenate(n)
    varies = diagonal > 0
    logs = np.log(np.where(varies, diagonal / counts[:, None], 1))
    shapes = logs - logs.mean(-1, keepdims=True, where=varies)
    usual = shapes.sum(0, where=varies) / np.maximum(varies.sum(0), 1)
    sizes = np.exp(np.mean(logs - usual, -1, where=varies))
    parts /= (np.sqrt(sizes) if wide else sizes)[:, None, None]
    return Pool(parts, counts, wide, roundings[0])


def _estimate(scatter: Scatter, n: Array, pool: Pool) -> Factors:
    mean = np.zeros(scatter.diagonal.shape, pool.parts.dtype)
    sample = Sample(scatter, mean, n, n, pool.rounding, Summary(n, None, None))
    return fit.fit(sample, Options(target=BATCH))


def pooled(pool: Pool, items: Array | slice = slice(None)) -> Factors:
    """The estimate of some items together. If wide, it keeps as many vectors as an item has."""
    n = pool.n[items].sum()[None]
    parts = pool.parts[items]
    if not pool.wide:
        return _estimate(Scatter.of_matrix(parts.sum(0)[None]), n, pool)
    whole = _estimate(Scatter.of_rows(np.concatenate(parts, 1)[None]), n, pool)
    _, p, k = parts.shape
    values = whole.values
    floor = whole.floor + (values[:, k:] - whole.floor).sum(-1) / (p - k)
    return whole._replace(vectors=whole.vectors[:, :k], values=values[:, :k], floor=floor)


def of_the_others(pool: Pool, batch: tuple[int, ...], workers: int | None) -> Form:
    if (items := len(pool.n)) < 2:
        raise ValueError(NO_BATCH)
    if pool.wide:
        folds = np.arange(items) % FOLDS
        others = [pooled(pool, folds != fold) for fold in range(min(FOLDS, items))]
        places = [(slice(fold, fold + 1),) for fold in range(len(others))]
        return Form.of(gather(others, places, (len(others),)).take((folds,)).reshaped(batch))
    total = pool.parts.sum(0)

    def fit_others(chunk: slice) -> Factors:
        matrices = total - pool.parts[chunk]
        # Subtracting loses the precision of a column which the item dominates.
        lost = (matrices.diagonal(0, 1, 2).real < 1e-6 * total.diagonal().real).any(-1)
        for item in np.flatnonzero(lost):
            matrices[item] = np.delete(pool.parts, chunk.start + item, 0).sum(0)
        return _estimate(Scatter.of_matrix(matrices), pool.n.sum() - pool.n[chunk], pool)

    shaped = pool.parts.reshape(*batch, *total.shape)
    return Form.of(fit_batch(fit_others, shaped, chunk_size(3 * total.size), workers, False))


def _gains(target: Form, sample: Sample) -> Array:
    """Each column's spread over that of the target, if that is far from the usual ratio.

    Whitening would otherwise swamp a column of small variance in one item, as of a poor electrode.
    """
    varies = sample.scatter.varies
    logs = np.log(np.where(varies, sample.scatter.diagonal, 1)) - np.log(target.diagonal())
    logs -= median(logs, varies)
    return np.exp(varies * logs * (ramp(-logs, *FAR_BELOW) + ramp(logs, *FAR_ABOVE)) / 2)


def tempered(target: Form, sample: Sample) -> Form:
    """Raise the factors of a flat batch of targets to the power that each item bears out.

    A target that is unlike its item then becomes the identity, and does no harm.
    """
    scatter = sample.scatter
    items, p = sample.mean.shape
    k = target.values.shape[1]
    target = target.repeated(items)
    units = scatter.lengths * (target.scales / np.sqrt(target.diagonal()))
    along = scatter.along(target.vectors, units)
    rest = (scatter.trace(units) - along.sum(-1)) / max(p - k, 1)
    seen = np.c_[along, rest]
    directions = np.r_[np.ones(k), p - k]
    seen = np.log(np.maximum(seen, 1e-12 * seen.max(-1, keepdims=True)))
    logs = np.log(np.c_[target.values, target.floor])
    logs -= (logs @ directions)[:, None] / p
    slopes = ((seen * logs) @ directions / (logs**2 @ directions + TINY))[:, None]
    exponents = ramp(slopes, NO_LIKENESS, FULL_LIKENESS)
    powers = np.exp(logs * exponents)
    scales = np.log(target.scales)
    scales = np.exp((scales - scales.mean(-1, keepdims=True)) * exponents)
    target = target._replace(values=powers[:, :k], floor=powers[:, k], scales=scales)
    mixing = ramp(slopes, NO_LIKENESS / 2, NO_LIKENESS)  # The identity swamps nothing.
    return target._replace(scales=scales * _gains(target, sample) ** mixing)
