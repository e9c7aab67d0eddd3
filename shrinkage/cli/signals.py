"""Tell a table's signals from its labels, and refuse what would be misread."""

import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage.cli.cells import FAULT, NUMBER, TEXT, Cells
from shrinkage.cli.dates import is_ordered, readings
from shrinkage.cli.table import Table, choose, columns_at, positions

COUNTER = (
    r"(?i)|#|unnamed: \d.*|(__index_level_|level_|\.\.\.)\d_*|(.*[ _.])?(index|idx|id|no|nr)\.?"
    r"|row|samples?|obs|subject|trial|epoch|frame|year|month|day"
)
DATE = r"(?i)dates?|date_?time|datum|fecha|time ?stamps?"
TIME = rf"{DATE}|(times?|t|elapsed.*|sec(ond)?s?|year|month|day|period)([ _]?([(\[].*|m?s|sec))?"
STAMP = r"(19|20)\d\d(0\d|1[0-2])([0-3]\d)?\.0|1\d{9}(\d{3})?\.\d+"  # 20210131, or Unix time


def counts_rows(x: Array) -> bool:
    """Whether numbers are a counter, which may wrap, a steady clock, or time stamps."""
    if len(x) < 5 or not np.isfinite(x).all() or not (step := np.median(np.diff(x))):
        return False
    steady = len(x) >= 8 and np.abs(x - np.linspace(x[0], x[-1], len(x))).max() < 0.3 * abs(step)
    counter = not (x % 1).any() and (np.diff(x) == step).mean() > 0.8
    return bool(steady or counter or (is_ordered(x) and re.fullmatch(STAMP, str(x[0]))))


def _is_label(name: str, x: Array) -> bool:
    if re.fullmatch(COUNTER, name) and not (x % 1 > 0).any():
        return True
    return counts_rows(x) or (is_ordered(x) and any(re.fullmatch(p, name) for p in (COUNTER, TIME)))


def _passed_over(cells: Cells, excluded: list[int]) -> dict[int, str]:
    """Why each column that is no signal is none."""
    numbers, words, faults = ((cells.kinds == kind).sum(0) for kind in (NUMBER, TEXT, FAULT))
    reasons, leading = {}, len(numbers) > 1
    for j, name in enumerate(cells.names or ["?"] * len(numbers)):
        x = cells.values[:, j]
        if words[j] > numbers[j] + faults[j] and (leading or not numbers[j]):
            reasons[j] = "it holds text or dates"
        elif not numbers[j] and re.fullmatch(r"(?i)\??|description|(note|comment)s?", name):
            reasons[j] = "it is empty"
        elif j < cells.indexes or re.fullmatch(DATE, name) or (leading and _is_label(name, x)):
            reasons[j] = "it labels the rows"
        leading &= j in reasons or j in excluded
    return reasons


def _refuse_misfits(cells: Cells, labels: list[int], chosen: list[int], timed: bool) -> None:
    """Refuse a long table, and tables side by side that each have their own dates."""
    keys = labels + chosen[:1] * (len(chosen) == 2 and not (cells.values[:, chosen[0]] % 1).any())
    if len(keys) > 1 and (len(set(chosen) - set(keys)) == 1 or timed):
        texts, n = (cells.text(j).alias(str(j)) for j in keys), len(cells.lines)
        repeating = pl.DataFrame([text for text in texts if 1 < text.n_unique() < 0.8 * n])
        if repeating.width > 1 and repeating.n_unique() > 0.9 * n:
            raise ValueError(
                "it is a long table, of (date, name, value); pivot it to a column for each name, "
                "or use it as it is with --columns"
            )
    ends = [name.split()[-1:] for name in cells.names]
    for j in (j for j in labels[1:] if chosen[0] < j < chosen[-1] and ends):
        apart = ends[j] == ends[labels[0]] or not cells.kinds[:, j - 1].any()
        if apart and not cells.text(j).equals(cells.text(labels[0])):
            raise ValueError(f"column {j + 1} starts a second table, of other dates; use --columns")


def _refuse_codes(preamble: Sequence[str], values: Array, known: list[float]) -> None:
    said = " ".join(filter(re.compile(r"(?i)missing|no.?data|fill.?value").search, preamble))
    for code in re.findall(r"(?:-\d+|\b99+)(?:\.\d+)?\b", re.sub(r"(\d),(\d)", r"\1.\2", said)):
        if float(code) not in known and (values == float(code)).any():
            raise ValueError(f"it declares {code} to be a missing value; say --na {code}")


def _times(cells: Cells, j: int, name: str) -> list[Array]:
    x = cells.values[:, j]
    stamp = re.fullmatch(STAMP, str(x[0]))
    dates = readings(cells.text(j)) if np.isnan(x[0]) or (stamp and x[0] < 1e9) else []
    return dates or [x.copy()] * bool((stamp or re.fullmatch(TIME, name)) and is_ordered(x))


def to_table(cells: Cells, arguments: Namespace, notes: list[str]) -> Table:
    names = list(cells.names or map(str, range(cells.kinds.shape[1])))
    lead = int(cells.kinds.any(0).argmax())
    across = cells.text(lead).to_list() if arguments.transpose else []
    grouping = positions([arguments.grouping] if arguments.grouping else [], names)
    skipped = _passed_over(cells, positions(arguments.exclude, names, across) + grouping)
    labels = [j for j in skipped if cells.kinds[:, j].any()]
    skipped |= dict.fromkeys(grouping, "it names the groups")
    chosen = choose(names, arguments, skipped, notes, across)
    if not arguments.columns:
        _refuse_misfits(cells, labels, chosen, arguments.timed)
    for i, k in np.argwhere(columns_at(cells.kinds, chosen) >= TEXT)[:1].tolist():
        name, word = names[chosen[k]], cells.text(chosen[k])[i][:40]
        raise ValueError(f"row {cells.lines[i]}, column {name!r}: {word!r} is not a number")
    table = Table(columns_at(cells.values, chosen), [names[j] for j in chosen], cells.lines)
    _refuse_codes(cells.preamble, table.values, arguments.codes)
    if arguments.transpose:
        turned = table.transposed(across if lead in skipped else [], arguments, names)
        return turned._replace(times=readings(pl.Series(table.names)))
    groups = cells.text(grouping[0]).to_numpy() if grouping else None
    few = cells.take(np.arange(0, len(cells.lines), 1 + len(cells.lines) // 1000))
    for j in labels:  # A few rows show whether all the dates need to be parsed.
        if times := _times(few, j, names[j]):
            if arguments.timed or times[0][0] > times[0][-1]:
                table = table._replace(times=_times(cells, j, names[j]))
            break
    return table._replace(groups=groups)
