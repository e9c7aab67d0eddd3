"""Turn a name or a function into a loss record."""

from __future__ import annotations

from collections.abc import Callable

from numpy.typing import ArrayLike

from shrinkage._kernels.jit import Array
from shrinkage._spiked.named import NAMED
from shrinkage._spiked.own.loss import OwnLoss
from shrinkage._spiked.record import Loss

LossLike = str | Callable[[Array, Array], ArrayLike] | Loss

LOSSES = tuple(NAMED)
_BY_NAME = {name.lower(): loss for name, loss in NAMED.items()}
_BY_NAME.update(frobenius=NAMED["F1"], operator=NAMED["O1"], nuclear=NAMED["N1"])


def find_loss(loss: LossLike) -> Loss:
    """Look a name up, in any letter case, or check a function.

    Nothing is remembered of a function, whose closure may change between calls. Pass the record
    on to have it checked only once.
    """
    if isinstance(loss, str) and loss.lower() in _BY_NAME:
        return _BY_NAME[loss.lower()]
    if isinstance(loss, Loss):
        return loss
    if callable(loss):
        return OwnLoss(loss, _BY_NAME)
    raise ValueError(
        f"unknown loss {loss!r}; choose from {', '.join(LOSSES)}, or frobenius, operator and "
        "nuclear for F1, O1 and N1, or pass a function of (truth, estimate)"
    )
