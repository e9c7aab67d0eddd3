"""Tell a table's signals from its labels, and refuse what would be misread."""

import re
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage._tables.date_patterns import DATE_NAME, LOOKS_DATED, MAY_BE_DATED, MONTH, TIME_NAME
from shrinkage.cli.cells import FAULT, NUMBER, TEXT, Cells, matches
from shrinkage.cli.table import Table, as_slice, choose, numbered, positions

UNNAMED = r"(?i)|unnamed: \d.*|(__index_level_|level_|\.\.\.)\d_*|row.?names?"  # by R or pandas
COUNTER = (
    r"(?i)#|(.*[ _.])?(index|idx|id|no|nr)\.?"
    r"|row|samples?|obs|subject|trial|epoch|frame|year|month|day"
)
WEIGHT = re.compile(r"(?i)(.*[ _.])?(weights?|wg?ts?|multiplicity)")
STAMP = r"(19|20)\d\d(0\d|1[0-2])([0-3]\d)?\.0|1\d{9}(\d{3})?\.\d+"  # 20210131, or Unix time


def _is_ordered(x: Array) -> bool:
    differences = np.diff(x)
    return bool((differences >= 0).all() != (differences <= 0).all())


def counts_rows(x: Array) -> bool:
    """Whether numbers are a counter or a steady clock, which may restart, or time stamps."""
    if len(x) < 5 or not np.isfinite(x).all():
        return False
    differences = np.diff(x)
    step = np.median(differences)
    if not step:
        return False
    jitter = 0.3 * abs(step)
    steady = np.abs(x - np.linspace(x[0], x[-1], len(x))).max() < jitter
    ticks = abs(differences - step) < jitter
    starts = (x[1:] if step > 0 else x[:-1]) == x.min()
    clock = len(x) >= 8 and (steady or (ticks.mean() > 0.6 and (ticks | starts).all()))
    counter = not (x % 1).any() and (differences == step).mean() > 0.8
    return bool(clock or counter or (_is_ordered(x) and re.fullmatch(STAMP, str(x[0]))))


def _numbers_runs(values: Array, j: int) -> bool:
    """Whether column `j` changes only where a counter near it restarts, as a unit's number does."""
    changes = np.diff(values[:, j]) != 0
    if 2 * changes.sum() >= len(changes) or (values[:, j] % 1).any():
        return False
    near = range(0 if changes.any() else j, min(j + 3, values.shape[1]))
    counters = (np.diff(values[:, k]) for k in near if counts_rows(values[:, k]))
    return any(
        (differences[changes] * np.median(differences) < 0).all() for differences in counters
    )


def _is_label(name: str, values: Array, j: int) -> bool:
    x = values[:, j]
    counter = re.fullmatch(COUNTER, name)
    if re.fullmatch(UNNAMED, name) or (counter and not (x % 1 > 0).any()):
        return True
    rises = (counter or re.fullmatch(TIME_NAME, name)) and _is_ordered(x)
    return bool(rises) or counts_rows(x) or _numbers_runs(values, j)


def _passed_over(cells: Cells, excluded: list[int]) -> dict[int, str]:
    """Why each column that is no signal is none."""
    numbers, words, faults = ((cells.kinds == kind).sum(0) for kind in (NUMBER, TEXT, FAULT))
    reasons = {}
    leading = len(numbers) > 1
    top = cells.values[:50_000]  # enough to show a label
    for j, name in enumerate(cells.names or ["?"] * len(numbers)):
        dated = re.fullmatch(DATE_NAME, name)
        if words[j] > numbers[j] + faults[j] and (leading or not numbers[j]):
            reasons[j] = "it holds text or dates"
        elif not numbers[j] and re.fullmatch(r"(?i)\??|description|(note|comment)s?", name):
            reasons[j] = "it is empty"
        elif j < cells.indexes or dated or (leading and _is_label(name, top, j)):
            reasons[j] = "it labels the rows"
        leading &= j in reasons or j in excluded
    return reasons


def _tells_time(name: str, text: pl.Series) -> bool:
    return bool(re.fullmatch(TIME_NAME, name) or matches(text.head(50), LOOKS_DATED).any())


def _refuse_misfits(cells: Cells, labels: list[int], chosen: list[int], timed: bool) -> None:
    """Refuse a long table, and tables side by side that each have their own dates."""
    names = cells.names or [""] * cells.kinds.shape[1]
    keys = labels + chosen[:1] * (len(chosen) == 2 and not (cells.values[:, chosen[0]] % 1).any())
    if len(keys) > 1 and (len(set(chosen) - set(keys)) == 1 or timed):
        texts = (cells.text(j).alias(str(j)) for j in keys)
        n = len(cells.lines)
        repeating = pl.DataFrame([text for text in texts if 1 < text.n_unique() < 0.8 * n])
        named = any(not _tells_time(names[int(x.name)], x) for x in repeating)
        if named and repeating.width > 1 and repeating.n_unique() > 0.9 * n:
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


def _dates(labels: list[pl.Series], needed: bool) -> Any:
    """An index of the `labels`. Unless it is `needed`, None if they plainly need no sorting."""
    maybe = rf"{MAY_BE_DATED}|^(\d{{4,8}}|{MONTH})$"
    dated = [x for x in labels if x.dtype.is_float() or x.head(50).str.contains(maybe).any()]
    sortable = all(x.dtype.is_float() or re.match(r"\d{4}-\d\d", x[0]) for x in dated)
    if not labels or (sortable and all(x.is_sorted() for x in dated) and not needed):
        return None
    import pandas  # Only now, since that is a tenth of the time of a large file.

    levels = [pandas.Index(x.to_numpy(), name=x.name) for x in labels]
    return pandas.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]


def to_table(cells: Cells, arguments: Namespace, notes: list[str]) -> Table:
    names = list(cells.names) or numbered(cells.kinds.shape[1])
    is_filled: Any = cells.kinds.any(0)
    lead = int(is_filled.argmax())
    row_names = cells.text(lead).to_list() if arguments.transpose else []
    roles = {role: positions([name], names)[0] for role, name in arguments.roles.items()}
    excluded = positions(arguments.exclude, names, row_names)
    skipped = _passed_over(cells, [*excluded, *roles.values()])
    labels = [j for j in skipped if is_filled[j]]
    skipped |= {j: f"it gives the {role}" for role, j in roles.items()}
    chosen = choose(names, arguments, skipped, notes, row_names)
    if not (arguments.columns or roles.keys() & {"items", "epochs"}):
        _refuse_misfits(cells, labels, chosen, arguments.timed)
    faulty = cells.kinds[:, as_slice(chosen)] >= TEXT
    if faulty.any():
        i, k = divmod(int(faulty.argmax()), len(chosen))
        j = chosen[k]
        word = cells.words_in(j)[i][:40]
        raise ValueError(f"row {cells.lines[i]}, column {names[j]!r}: {word!r} is not a number")
    table = Table(cells.values, names, cells.lines, {}).chosen(chosen)
    _refuse_codes(cells.preamble, table.values, arguments.codes)
    if arguments.transpose:
        row_names = row_names if lead in skipped else numbered(len(row_names))
        dates = _dates([pl.Series(table.names)], arguments.keeps_dates)
        table = Table(table.values.T, row_names, np.array(table.names), {}, dates)
        return table.chosen(choose(row_names, arguments, {}, [], names))
    if "weights" in arguments and not (arguments.weights or arguments.columns):
        for name in filter(WEIGHT.fullmatch, table.names):  # It may be a body's.
            notes.append(f"warning: column {name!r} is a signal, unless you name it in --weights")

    dates = _dates([cells.typed(j).alias(names[j]) for j in labels], arguments.keeps_dates)
    marks = {
        role: cells.values[:, j] if role == "weights" else cells.text(j).to_numpy()
        for role, j in roles.items()
    }
    return table._replace(roles=marks, dates=dates)
