"""Name the assets that need care: in warnings, and in the findings behind a result's notes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage._forecast.panel import STALE, WINDOW, Panel, recent_counts
from shrinkage._forecast.volatility import RULES
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._support.warning import warn
from shrinkage._tables.labels import listed, named
from shrinkage._tables.table import Table

# In standard deviations. A larger return is named for as long as it is in the window. Nearly all
# splits are larger, and a real stock's return is about once in 30 years.
SUSPECT = 13.0  # test_ordinary_heavy_tails_get_no_warning
# A price that was carried forward is named for so many rows after it moves again: three months.
RESUMED = 60  # test_a_price_that_was_carried_forward_is_no_jump

MOST_LISTED = 20

_WARNINGS = {
    "unlisted": f"have fewer than {RULES.fewest} returns in the {WINDOW} rows before {{}} of the "
    "forecasts; there they get no correlation and a prohibitive variance, so leave them out of "
    "any fixed weights",
    "stopped": f"have not moved in the {STALE} rows before {{}} of the forecasts; they keep their "
    "last forecast, so leave them out of an optimiser if they cannot be traded",
    "resumed": f"stood still for {STALE} rows or more shortly before {{}} of the forecasts, as a "
    "price that is carried forward does; the move that followed was spread over those rows",
    "cash": "have had one constant return before {} of the forecasts, and are taken as cash "
    "without risk; mark the time before a listing by NaN",
}


def _marks(panel: Panel, stops: Array) -> dict[str, Array]:
    """What was done to each asset, (stops, p), in each of these forecasts."""

    def lately(marks: Array, rows: int) -> Array:
        return recent_counts(marks, rows)[stops] > 0

    cash = panel.constant[stops]
    sizes = np.abs(panel.volatility.standard)
    return {
        "unlisted": ~panel.listed[stops] & ~cash,
        "stopped": panel.stopped[stops],
        "resumed": lately(panel.resumed, RESUMED),
        "cash": cash,
        # A lesser jump is noted while the fast average holds it.
        "clipped": lately(sizes > SUSPECT, WINDOW) | lately(sizes > RULES.clip, STALE),
        "restarted": lately(np.diff(panel.volatility.ages, axis=0) < 0, WINDOW),
        "centred": panel.means[stops] != 0,
    }


def _suspects(panel: Panel, stops: Array, names: Array, index: Any) -> Iterator[str]:
    """Where the extreme returns in the windows of these forecasts are, the latest first."""
    for row, asset in np.argwhere(np.abs(panel.volatility.standard) > SUSPECT)[::-1]:
        if row >= stops.min() - WINDOW:
            given = panel.stops.searchsorted(row, "right") - 1
            when = given if index is None else index[given]
            yield f"{names[asset]} in row {when}".removesuffix(" 00:00:00")


def reported(fit: Factors, panels: list[Panel], stops: Array, table: Table) -> Factors:
    """Warn of the assets that the flat batch `fit` cannot vouch for; name others in its notes."""
    if not fit.n.size:
        return fit
    columns = range(fit.scales.shape[1]) if table.columns is None else table.columns
    names = np.array([listed([label]) for label in columns])
    by_panel = list(map(_marks, panels, stops))
    marks = {kind: np.vstack([each[kind] for each in by_panel]) for kind in by_panel[0]}
    for kind, message in _WARNINGS.items():
        marked = marks[kind]
        if marked.any():
            assets = named(np.flatnonzero(marked.any(0)), columns, MOST_LISTED)
            warn(f"the columns {assets} {message.format(marked.any(1).sum())}")
    places = [
        place
        for panel, some in zip(panels, stops, strict=True)
        for place in _suspects(panel, some, names, table.index)
    ]
    if places:
        warn(
            f"extreme returns were clipped, {len(places)} in all, latest first: column "
            f"{', '.join(places[:MOST_LISTED])}; unless they are real, look for a wrong price or "
            "an unadjusted split"
        )

    findings = {
        **fit.findings,
        "horizon": np.full(fit.n.shape, panels[0].horizon),
        "unlisted": marks["unlisted"].sum(1),
    }
    marks["hedged"] = findings.pop("hedged")
    for kind in "clipped", "restarted", "centred", "hedged":
        # Names, unlike positions, stay true when columns are selected from the result.
        marked = marks[kind]
        ever = marked.any(0)
        findings[f"{kind}_assets"] = np.where(marked[:, ever], names[ever], "")
    return fit._replace(findings=findings)
