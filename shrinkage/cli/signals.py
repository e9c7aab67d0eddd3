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
REMARKS = r"(?i)\??|description|(note|comment)s?"
DECLARES_CODE = r"(?i)missing|no.?data|fill.?value"
WEIGHT = re.compile(r"(?i)(.*[ _.])?(weights?|wg?ts?|multiplicity)")
STAMP = r"(19|20)\d\d(0\d|1[0-2])([0-3]\d)?\.0|1\d{9}(\d{3})?\.\d+"  # 20210131, or Unix time


def _is_ordered(x: Array) -> bool:
    differences = np.diff(x)
    return (differences >= 0).all() != (differences <= 0).all()


def counts_rows(x: Array) -> bool:
    """Whether numbers are a counter or a steady clock, which may restart, or time stamps."""
    n = len(x)
    if n < 5 or not np.isfinite(x).all():
        return False
    differences = np.diff(x)
    step = np.median(differences)
    if not step:
        return False
    jitter = 0.3 * abs(step)
    steady = np.abs(x - np.linspace(x[0], x[-1], n)).max() < jitter
    ticks = abs(differences - step) < jitter
    starts = (x[1:] if step > 0 else x[:-1]) == x.min()
    clock = n >= 8 and (steady or (ticks.mean() > 0.6 and (ticks | starts).all()))
    counter = not (x % 1).any() and (differences == step).mean() > 0.8
    return bool(clock or counter or (_is_ordered(x) and re.fullmatch(STAMP, str(x[0]))))


def _numbers_runs(values: Array, j: int) -> bool:
    """Whether column `j` changes only where a counter near it restarts, as a unit's number does."""
    x = values[:, j]
    changes = np.diff(x) != 0
    if 2 * changes.sum() >= changes.size or (x % 1).any():
        return False
    near = values[:, 0 if changes.any() else j : j + 3]
    counters = map(np.diff, filter(counts_rows, near.T))
    return any(
        (differences[changes] * np.median(differences) < 0).all() for differences in counters
    )


def _is_label(name: str, values: Array, j: int) -> bool:
    x = values[:, j]
    counter = re.fullmatch(COUNTER, name)
    if re.fullmatch(UNNAMED, name) or (counter and not (x % 1 > 0).any()):
        return True
    rises = (counter or re.fullmatch(TIME_NAME, name)) and _is_ordered(x)
    return rises or counts_rows(x) or _numbers_runs(values, j)


def _passed_over(cells: Cells, names: list[str], excluded: list[int]) -> dict[int, str]:
    """Why each column that is no signal is none."""
    numbers, words, faults = ((cells.kinds == kind).sum(0) for kind in (NUMBER, TEXT, FAULT))
    is_wordy = words > numbers + faults
    reasons = {}
    leading = len(numbers) > 1
    top = cells.values[:50_000]  # enough to show a label
    for j, name in enumerate(names):
        dated = re.fullmatch(DATE_NAME, name)
        no_numbers = not numbers[j]
        if is_wordy[j] and (leading or no_numbers):
            reasons[j] = "it holds text or dates"
        elif no_numbers and (not cells.names or re.fullmatch(REMARKS, name)):
            reasons[j] = "it is empty"
        elif j < cells.indexes or dated or (leading and _is_label(name, top, j)):
            reasons[j] = "it labels the rows"
        leading &= j in reasons or j in excluded
    return reasons


def _refuse_long_table(cells: Cells, names: list[str], keys: list[int]) -> None:
    """In one, several `keys` repeat, not all of them times, and together tell the rows apart."""
    n = len(cells.lines)
    texts = ((names[j], cells.text(j)) for j in keys)
    repeating = [(name, text) for name, text in texts if 1 < text.n_unique() < 0.8 * n]
    are_times = all(
        re.fullmatch(TIME_NAME, name) or matches(text.head(50), LOOKS_DATED).any()
        for name, text in repeating
    )
    together = pl.DataFrame([text for _, text in repeating], numbered(len(repeating)))
    if not are_times and together.width > 1 and together.n_unique() > 0.9 * n:
        raise ValueError(
            "it is a long table, of (date, name, value); pivot it to a column for each name, "
            "or use it as it is with --columns"
        )


def _refuse_misfits(
    cells: Cells, names: list[str], labels: list[int], chosen: list[int], timed: bool
) -> None:
    """Refuse a long table, and tables side by side that each have their own dates."""
    first, *others = chosen
    is_key = len(others) == 1 and not (cells.values[:, first] % 1).any()  # a numbered name
    keys = [*labels, first] if is_key else labels
    if len(keys) > 1 and (timed or is_key or not others):
        _refuse_long_table(cells, names, keys)
    for j in labels[1:]:
        same_heading = names[j].split()[-1:] == names[labels[0]].split()[-1:]
        starts_table = first < j < chosen[-1] and (same_heading or not cells.kinds[:, j - 1].any())
        if starts_table and not cells.text(j).equals(cells.text(labels[0])):
            raise ValueError(f"column {j + 1} starts a second table, of other dates; use --columns")


def _refuse_codes(preamble: Sequence[str], values: Array, known: list[float]) -> None:
    said = " ".join(line for line in preamble if re.search(DECLARES_CODE, line))
    for code in re.findall(r"(?:-\d+|\b99+)(?:\.\d+)?\b", re.sub(r"(\d),(\d)", r"\1.\2", said)):
        value = float(code)
        if value not in known and value in values:
            raise ValueError(f"it declares {code} to be a missing value; say --na {code}")


def _needs_no_sorting(label: pl.Series) -> bool:
    """Whether a column of labels is plainly in order, or plainly holds no dates."""
    if label.dtype.is_float() or re.match(r"\d{4}-\d\d", label[0]):
        return label.is_sorted()
    return not matches(label.head(50), rf"{MAY_BE_DATED}|^(\d{{4,8}}|{MONTH})$").any()


def _dates(labels: list[pl.Series], needed: bool) -> Any:
    """An index of the `labels`. Unless it is `needed`, None if they plainly need no sorting."""
    if not labels or (not needed and all(map(_needs_no_sorting, labels))):
        return None
    import pandas  # Only now, since that is a tenth of the time of a large file.

    levels = [pandas.Index(x.to_numpy(), name=x.name) for x in labels]
    return pandas.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]


def to_table(cells: Cells, arguments: Namespace) -> Table:
    is_filled: Any = cells.kinds.any(0)
    names = list(cells.names) or numbered(is_filled.size)
    lead = int(is_filled.argmax())
    row_names = cells.text(lead).to_list() if arguments.transpose else []
    roles = {role: positions([name], names)[0] for role, name in arguments.roles.items()}
    excluded = positions(arguments.exclude, names, row_names)
    skipped = _passed_over(cells, names, [*excluded, *roles.values()])
    labels = [j for j in skipped if is_filled[j]]
    skipped |= {j: f"it gives the {role}" for role, j in roles.items()}
    chosen = choose(names, arguments, skipped, row_names)
    if not (arguments.columns or roles.keys() & {"items", "epochs"}):
        _refuse_misfits(cells, names, labels, chosen, arguments.timed)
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
        return table.chosen(choose(row_names, arguments, {}, names))
    if "weights" in arguments and not (arguments.weights or arguments.columns):
        for name in filter(WEIGHT.fullmatch, table.names):  # It may be a body's.
            arguments.notes.append(
                f"warning: column {name!r} is a signal, unless you name it in --weights"
            )

    dates = _dates([cells.typed(j).alias(names[j]) for j in labels], arguments.keeps_dates)
    marks = {
        role: cells.values[:, j] if role == "weights" else cells.text(j).to_numpy()
        for role, j in roles.items()
    }
    dates_excluded = any(j in labels for j in excluded)
    return table._replace(roles=marks, dates=dates, dates_excluded=dates_excluded)
