"""Split rows into folds for held-out scoring."""

from collections.abc import Iterator

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._methods.default import standardised
from shrinkage._prepare.serial import detect
from shrinkage._prepare.unusual_rows import are_copies, first_copies
from shrinkage._support.weights import equal_weights

GAP = 0.25  # of a fold


def survey(X: Array) -> tuple[bool, Array]:
    """Whether one item's rows are autocorrelated, and for each the first copy of it."""
    survey = standardised(X[None], equal_weights(len(X)), assume_centered=False)
    assert survey.scatter.columns is not None
    serial = detect(survey.scatter.columns, survey.live, len(X), centred=True)[0]
    first = first_copies(X, survey.marks[0]) if survey.repeated[0] else None
    return bool(serial), first if first is not None and are_copies(X, first) else np.arange(len(X))


def split(
    first: Array, weights: Array, folds: int, gap: Array | bool
) -> Iterator[tuple[Array, Array]]:
    """Yield masks of the training rows and of a held-out stretch; the stretches are of like weight.

    `first`, of shape (..., rows), gives the first copy of each row; copies stay together. With
    `gap`, the rows next to a stretch, which would give it away, are not used for training either.
    """
    own = weights * (first == np.arange(first.shape[-1]))
    middle = (own.cumsum(-1) - own / 2) * (folds / own.sum(-1, keepdims=True))
    place, margin = np.take_along_axis(middle, first, -1), GAP * gap
    for fold in range(folds):
        yield (place < fold - margin) | (place >= fold + 1 + margin), place // 1 == fold
