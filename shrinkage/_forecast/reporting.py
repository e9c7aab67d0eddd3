"""Name the assets that need care: in warnings, and in the findings behind a result's notes."""

from typing import Any

import numpy as np

from shrinkage._forecast.panel import HALF_LIFE, STALE, WINDOW, Panel, sums_before
from shrinkage._forecast.volatility import RULES
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._support.warning import warn
from shrinkage._tables.labels import listed
from shrinkage._tables.table import Table

# In standard deviations. A larger return is named while, at its weight, it still counts as this.
SUSPECT = 10.0  # test_ordinary_heavy_tails_get_no_warning
# A price that was carried forward is named for so many rows after it moves again.
RESUMED = 60  # three months, after which its averages have all but caught up

_WARNINGS = {
    "unlisted": f"have fewer than {RULES.fewest} returns in the {WINDOW} rows before {{}}; there "
    "they get no correlation and a prohibitive variance, so leave them out of any fixed weights",
    "stopped": f"have not moved in the {STALE} rows before {{}}; they keep their last forecast, so "
    "leave them out of an optimiser if they cannot be traded",
    "resumed": f"stood still for {STALE} rows or more shortly before {{}}, as a price that is "
    "carried forward does; the move that followed was spread over those rows",
    "cash": "have had one constant return before {}, and are taken as cash without risk; mark the "
    "time before a listing by NaN",
}


def _suspects(panel: Panel, stops: Array) -> tuple[Array, Array, Array]:
    """The rows and assets of the extreme returns, and which of them matter at each of `stops`."""
    standard = panel.volatility.standard
    rows, assets = np.nonzero(np.abs(standard) > SUSPECT)
    ages = stops[:, None] - 1 - rows
    lives = 2 * HALF_LIFE * np.log2(np.abs(standard[rows, assets]) / SUSPECT)
    return rows, assets, (ages >= 0) & (ages < np.minimum(lives + STALE, WINDOW))


def _marks(panel: Panel, stops: Array) -> dict[str, Array]:
    """What was done to each asset, (stops, p), in each of these forecasts."""
    known = panel.listed(stops)
    cash = panel.constant[stops]

    def lately(marks: Array, rows: int) -> Array:
        counts = sums_before(marks)
        return counts[stops] > counts[np.maximum(stops - rows, 0)]

    # A lesser jump is noted while the fast average holds it.
    clipped = lately(np.abs(panel.volatility.standard) > RULES.clip, STALE)
    _, assets, mattering = _suspects(panel, stops)
    np.logical_or.at(clipped.T, assets, mattering.T)
    return {
        "unlisted": ~known & ~cash,
        "stopped": panel.stopped(stops),
        "resumed": lately(panel.resumed, RESUMED),
        "cash": cash,
        "clipped": clipped,
        "restarted": lately(np.diff(panel.volatility.ages, axis=0) < 0, WINDOW),
        "centred": panel.means[stops] != 0,
    }


def _warn_of_suspects(panels: list[Panel], positions: Array, names: Array, index: Any) -> None:
    places = []
    for panel in panels:
        rows, assets, mattering = _suspects(panel, panel.stops[positions])
        shown = mattering.any(0)
        given_rows = panel.stops.searchsorted(rows[shown] + 1) - 1
        for row, asset in zip(given_rows, assets[shown], strict=True):
            when = str(row if index is None else index[row]).removesuffix(" 00:00:00")
            places.append(f"{names[asset]} in row {when}")
    if places:
        more = len(places) - 20
        warn(
            f"extreme returns were clipped, latest first: column {', '.join(places[::-1][:20])}"
            f"{f' and {more} more' * (more > 0)}; look for a wrong price or an unadjusted split"
        )


def reported(fit: Factors, panels: list[Panel], positions: Array, table: Table) -> Factors:
    """Warn of the assets that the flat batch `fit` cannot vouch for; name others in its notes."""
    if not fit.n.size:
        return fit
    columns = range(fit.scales.shape[1]) if table.columns is None else table.columns
    names = np.array([listed([label]) for label in columns])
    by_panel = [_marks(panel, panel.stops[positions]) for panel in panels]
    marks = {kind: np.vstack([each[kind] for each in by_panel]) for kind in by_panel[0]}
    for kind, message in _WARNINGS.items():
        if marks[kind].any():
            named = listed([columns[j] for j in np.flatnonzero(marks[kind].any(0))], 20)
            count = marks[kind].any(1).sum()
            warn(f"the columns {named} {message.format(f'{count} of the forecasts')}")
    _warn_of_suspects(panels, positions, names, table.index)

    findings = {**fit.findings, "horizon": np.full(fit.n.shape, panels[0].horizon)}
    marks["hedged"] = findings.pop("hedged")
    for kind in "clipped", "restarted", "centred", "hedged":
        # Names, unlike positions, stay true when columns are selected from the result.
        ever = marks[kind].any(0)
        findings[f"{kind}_assets"] = np.where(marks[kind][:, ever], names[ever], "")
    return fit._replace(findings=findings)
