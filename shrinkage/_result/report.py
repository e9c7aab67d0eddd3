"""Say what an estimate detected and did."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import OUTLIERS, Factors
from shrinkage._methods.traits import leaves_empty, settled
from shrinkage._support.options import BATCH, GIVEN, ORDERED, Options

_LAST = np.iinfo(np.int64).max
# These findings of a forecast hold the names of assets, padded with empty ones.
_ASSET_NOTES = {
    "clipped_assets": "extreme returns of {} were clipped",
    "restarted_assets": "the volatility of {} was restarted after a lasting change",
    "centred_assets": "a steady mean was taken out of {}",
    "hedged_assets": "a hedge and its tracking error replaced {}",
}


def outlier_rows(factors: Factors) -> Array:
    """Each item's outlying rows, in order and once each, padded with −1."""
    found = factors.findings.get(OUTLIERS, np.zeros((*factors.n.shape, 0), int))
    rows = np.sort(np.where(found > 0, found - 1, _LAST))
    rows[..., 1:][rows[..., 1:] == rows[..., :-1]] = _LAST
    rows = np.sort(rows)[..., : (rows < _LAST).sum(-1).max(initial=0)]
    return np.where(rows < _LAST, rows, -1)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"


def _forecast_findings(factors: Factors) -> dict[str, Array]:
    """The notes of a forecast, each with the items that it holds for."""
    horizons = factors.found("horizon")
    horizon = horizons.max(initial=0)
    of_sum = f" of the next {horizon}, whose sum has {horizon} times its covariance" * int(
        horizon > 1
    )
    findings = {
        f"the forecast was made for one row{of_sum}": horizons,
        "autocorrelation was counted over the horizon": factors.found("lagged"),
    }
    for kind, text in _ASSET_NOTES.items():
        names = factors.findings.get(kind, np.full((*factors.n.shape, 0), ""))
        named = dict.fromkeys(names[names != ""].tolist())
        findings[text.format(", ".join(named))] = (names != "").any(-1)
    return findings


def notes(factors: Factors, options: Options) -> tuple[str, ...]:
    is_batch = factors.n.ndim > 0
    empty = leaves_empty(options)
    deficient, scaled = map(settled(factors, options).found, ("deficient", "scaled"))
    repeats, dropped, imputed = map(factors.found, ("repeats", "dropped", "imputed"))
    ordered, serial = map(factors.found, ("ordered", "serial"))
    outliers = outlier_rows(factors)
    every = np.ones(factors.n.shape, bool)
    fate = {"drop": "left out", "downweight": "downweighted"}.get(options.outliers, "kept")
    pairs, clipped, unlisted = map(factors.found, ("pairs", "clipped", "unlisted"))
    findings = {
        "shrunk toward the given target": every & (options.target == GIVEN),
        "shrunk toward the pooled estimate of the other items": every & (options.target == BATCH),
        "shrunk toward an autoregression along the columns": ordered,
        "the columns showed no order, so the target is diagonal": (
            (ordered == 0) & (options.target == ORDERED)
        ),
        "the rows are autocorrelated, so n counts them as fewer independent ones": serial,
        "columns were scaled by their residual spread": scaled,
        f"the data are rank-deficient: the null space was {'left empty' if empty else 'filled'}": (
            deficient
        ),
        f"{repeats.sum()} rows were taken as replicates of earlier ones": repeats,
        f"{dropped.sum()} rows with missing values were dropped": dropped,
        f"{imputed.sum()} missing values were imputed": imputed,
        f"{_counted((outliers >= 0).sum(), 'outlying row')} {fate}": (outliers >= 0).any(-1),
        f"{_counted(pairs.sum(), 'strong correlation')} kept from shrinking": pairs,
        f"{_counted(clipped.sum(), 'extreme return')} clipped when measuring volatility": clipped,
        f"{unlisted.sum()} asset{'s' * int(unlisted.sum() != 1)} had no recent returns": unlisted,
        "rows were divided by their Mahalanobis distances": every
        & (options.outliers == "downweight"),
        "epochs were pooled": every & options.pool,
        f"weights halve every {options.half_life or 0:g} rows": every & bool(options.half_life),
        **_forecast_findings(factors),
    }
    return tuple(
        f"{text} in {count} of {factors.n.size} items" if is_batch else text
        for text, items in findings.items()
        if (count := np.count_nonzero(items))
    )
