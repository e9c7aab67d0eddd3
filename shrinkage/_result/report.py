"""Say what an estimate detected and did."""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import OUTLIERS, Factors
from shrinkage._methods.traits import leaves_empty, settled
from shrinkage._support.options import BATCH, GIVEN, ORDERED, Options

# A forecast records the names of these assets, padded with empty ones.
_ASSET_NOTES = {
    "clipped_assets": "extreme returns of {} were clipped",
    "restarted_assets": "the volatility of {} was restarted after a lasting change",
    "centred_assets": "a steady mean was taken out of {}",
    "hedged_assets": "a hedge and its tracking error replaced {}",
}


def outlier_rows(factors: Factors) -> Array:
    """Each item's outlying rows, in order and once each, padded with −1."""
    found = factors.findings.get(OUTLIERS, np.zeros((*factors.n.shape, 0), int))
    rows = np.sort(found)
    is_new = np.diff(rows, prepend=0) > 0  # neither padding nor a repeat
    first = np.argsort(~is_new, kind="stable")[..., : is_new.sum(-1).max(initial=0)]
    return np.take_along_axis(rows * is_new, first, -1) - 1


def _counts(factors: Factors, options: Options) -> dict[str, Any]:
    """Each note, with a count or a truth value for each item, or one for them all.

    "{count}" stands for the total, and "{s}" and "{were}" agree with it.
    """
    found = settled(factors, options).found
    ordered = found("ordered")
    null_space = "left empty" if leaves_empty(options) else "filled"
    outliers = np.sum(outlier_rows(factors) >= 0, -1)
    fate = {"drop": "left out", "downweight": "downweighted"}.get(options.outliers, "kept")
    horizons = found("horizon")
    horizon = horizons.max(initial=0)
    of_sum = f" of the next {horizon}, whose sum has {horizon} times its covariance"
    return {
        "shrunk toward the given target": options.target == GIVEN,
        "shrunk toward the pooled estimate of the other items": options.target == BATCH,
        "shrunk toward an autoregression along the columns": ordered,
        "the columns showed no order, so the target is diagonal": (
            options.target == ORDERED and ordered == 0
        ),
        "the rows are autocorrelated, so n counts them as fewer independent ones": found("serial"),
        "columns were scaled by their residual spread": found("scaled"),
        f"the data are rank-deficient: the null space was {null_space}": found("deficient"),
        "{count} rows were taken as replicates of earlier ones": found("repeats"),
        "{count} rows with missing values were dropped": found("dropped"),
        "{count} missing values were imputed": found("imputed"),
        "{count} outlying row{s} {were} " + fate: outliers,
        "{count} strong correlation{s} {were} kept from shrinking": found("pairs"),
        "{count} extreme return{s} {were} clipped when measuring volatility": found("clipped"),
        "{count} asset{s} had no recent returns": found("unlisted"),
        "rows were divided by their Mahalanobis distances": options.outliers == "downweight",
        "epochs were pooled": options.pool,
        f"weights halve every {options.half_life or 0:g} rows": options.half_life or 0,
        f"the forecast was made for one row{of_sum if horizon > 1 else ''}": horizons,
        "autocorrelation was counted over the horizon": found("lagged"),
    }


def notes(factors: Factors, options: Options) -> tuple[str, ...]:
    by_text = {}
    for template, counts in _counts(factors, options).items():
        total = np.sum(counts)
        s, were = ("", "was") if total == 1 else ("s", "were")
        by_text[template.format(count=total, s=s, were=were)] = counts
    for kind, template in _ASSET_NOTES.items():
        if kind in factors.findings:
            names = factors.findings[kind]
            is_named = names != ""
            by_text[template.format(", ".join(dict.fromkeys(names[is_named])))] = is_named.any(-1)
    n = factors.n
    return tuple(
        f"{text} in {items} of {n.size} items" if n.ndim else text
        for text, counts in by_text.items()
        if (items := np.count_nonzero(np.broadcast_to(counts, n.shape)))
    )
