"""Say what an estimate detected and did."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors, Remarks
from shrinkage._support.labels import listed
from shrinkage._support.options import Options


def remarked(factors: Factors, name: str, dtype: type[Any]) -> Array:
    """One field of each item's `Remarks`."""
    found, usual = np.empty(factors.remarks.shape, dtype), Remarks()
    for index, remarks in np.ndenumerate(factors.remarks):
        found[index] = getattr(remarks or usual, name)
    return found


def notes(factors: Factors, options: Options) -> tuple[str, ...]:
    p, is_batch = factors.scales.shape[-1], factors.n.ndim > 0
    empty = options.null_space == "empty" or options.method == "sample"
    full_rank = p if empty else np.minimum(p, factors.n.astype(int))
    deficient = (factors.rank < full_rank) & (options.method != "spiked")
    scaled = (np.ptp(factors.scales, axis=-1) > 0) & (options.method == "loo")
    repeats, dropped = remarked(factors, "repeats", int), remarked(factors, "incomplete", int)
    outliers, null = remarked(factors, "outliers", object), "left empty" if empty else "filled"
    which = "" if is_batch else f": {listed(outliers.item())}"
    findings = {
        "autocorrelated rows were decorrelated": factors.serial,
        "columns were scaled by their residual spread": scaled,
        f"the data are rank-deficient: the null space was {null}": deficient,
        f"{repeats.sum()} repeated rows were merged": repeats,
        f"{dropped.sum()} rows with missing values were dropped": dropped,
        f"gross outlier rows were left out{which}": outliers.astype(bool),
    }
    return tuple(
        f"{text} in {count} of {factors.n.size} items" if is_batch else text
        for text, items in findings.items()
        if (count := np.count_nonzero(items))
    )
