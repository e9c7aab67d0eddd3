"""Cut a table out of its file, and name its columns."""

import re

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import listed
from shrinkage.cli.cells import NUMBER, TEXT, Cells
from shrinkage.cli.layout import BLANK, BREAK, COMMENT, DATA, NAMES, NOTED_NAMES, roles

CORNER = r"(?i)|name|id|index|sample|subject|label|date|time"
UNIT_OR_CODE = r"[(\[].*[)\]]|[µumck]?[gmsVA]|%|°C|k?Hz|k?Pa|[-\d.,]+"
CHOOSE = "choose one with --skip-rows or --last-row"


def _numbers_are_names(top: Cells, signals: Array, named: bool) -> bool | None:
    """Whether the first row is part of the header; None if it well may be."""
    rows, labels = top.values[:, signals], top.text(0).to_list()
    first, rises = rows[0][~np.isnan(rows[0])], np.asarray((np.diff(rows) > 0).all(1))
    whole, distinct = len(first) > 0 and not (first % 1).any(), len(set(first))
    stands_out = whole and 2 * (rows[1:] % 1 > 0).sum() > rows[1:].size
    digits = [bool(re.search(r"\d", label)) for label in labels]
    corner = all(digits[1:]) and not digits[0]  # "gene" above g1, g2, ...
    if named:  # Codes repeat. Starting values, all 0 or all 100, are data.
        repeats = 1 < distinct < len(first) > 3 and (0 in signals or not digits[0])
        return None if stands_out and (corner or repeats) else False
    labelled = len(labels) > 1 and all(labels[1:]) and not (top.values[:, 0] % 1 > 0).any()
    mixed = whole and TEXT in top.kinds[0, signals]
    if mixed or (labelled and (corner or re.fullmatch(CORNER, labels[0]))):
        return True
    if distinct < max(len(first), 2):
        return False
    if first[0] in (0, 1) and (np.diff(first) == 1).all():  # as pandas numbers its columns
        return True if stands_out else None
    wavelengths = len(first) >= 8 and rises[0] and not rises[1:].any()
    return None if wavelengths or (stands_out and (len(first) > 2 or rises[0])) else False


def _names(levels: list[list[str]], signals: Array) -> list[str]:
    """The lowest header row that tells the `signals` apart, or else the fewest that do."""
    for level in levels[::-1]:
        own = [level[j] for j in signals]
        minor = 2 * sum(bool(re.fullmatch(UNIT_OR_CODE, name)) for name in own) > len(own)
        if len(set(own) - {""}) == len(own) and (level is levels[0] or not minor):
            return level
    names = levels[-1] if levels else []
    for level in levels[-2::-1]:
        for j in signals[signals > 0]:  # A merged cell is written in its first column only.
            level[j] = level[j] or level[j - 1]
        names = [" ".join(pair).strip() for pair in zip(level, names, strict=True)]
        if len({names[j] for j in signals}) == len(signals):
            break
    return names


def _report(cells: Cells, role: Array) -> list[str]:
    skipped = cells.lines[role > NAMES]
    said = cells.words.filter(np.isin(cells.words["line"], skipped)).group_by("line")
    text = dict(said.agg(pl.col("word").str.join(" ")).rows())
    notes = [f"skipped row {line}: {text.get(line, '')[:60]!r}" for line in skipped]
    if len(comments := cells.lines[(role == COMMENT) | (role == NOTED_NAMES)]):
        notes.append(f"skipped the comments in rows {listed(comments)}")
    heads = cells.lines[role == NAMES]
    return notes + [f"took rows {listed(heads)} for the header or a title"] * (len(heads) > 1)


def cut_table(
    cells: Cells, lengths: Array, head: pl.Series, header: bool | None, notes: list[str]
) -> Cells:
    """The observations among `cells`, whose first rows are spelled out in `head`."""
    (role, signals), lines, width = roles(cells, lengths), cells.lines, cells.kinds.shape[1]
    heads = [*np.flatnonzero(role == NAMES)] or [*np.flatnonzero(role == NOTED_NAMES)[-1:]]
    rows = np.flatnonzero(role == DATA)
    rows = rows[rows > max(heads, default=-1)]
    seems = len(rows) > 1 and _numbers_are_names(cells.take(rows[:30]), signals, bool(heads))
    if seems is None and header is None:
        raise ValueError(f"row {lines[rows[0]]} may be names or data; say --header or --no-header")
    if (seems if header is None else header) and (seems is None or not heads):
        heads, rows = [*heads, *rows[:1]], rows[1:]
    if not len(rows):
        raise ValueError("found no rows of numbers")
    table = cells.take(rows)
    start, used = int(rows[0]), width - int(np.flip(table.kinds.any(0)).argmax())
    for line in lines[start : rows[-1]][role[start : rows[-1]] == BREAK][:1]:
        raise ValueError(f"row {line} has no numbers; if a second table starts there, {CHOOSE}")
    # A header has a few rows of codes or settings at most.
    if ((cells.kinds[:start][role[:start] > COMMENT] == NUMBER).sum(1) > 1).sum() > 5:
        raise ValueError(f"another table lies above row {lines[start]}; {CHOOSE}")
    misfits = [i for i in heads[-1:] if lengths[i] > width and role[i] != NOTED_NAMES]
    for i in [*misfits, *rows[(lengths[rows] < used) | (lengths[rows] > width)][:1]]:
        raise ValueError(f"row {lines[i]} has {lengths[i]} cells, but the table has {width}")

    def spelled(i: int) -> list[str]:
        row = head[int(i)].str.strip_chars().to_list()
        if role[i] == NOTED_NAMES:
            row = [row[0].lstrip("#% "), *row[1:]][lengths[i] - width :]
        corner = [""] * (len(row) == used - 1)  # R gives its row names no heading.
        return (corner + row + [""] * width)[:width]

    index = spelled(start - 1) if len(heads) > 1 and not cells.kinds[start - 1, -1] else [""]
    index = index[: index.index("")]  # pandas gives the names of the index a row of their own
    index *= not cells.kinds[start - 1, len(index) :].any()
    names = index + _names(list(map(spelled, heads)), signals[signals >= len(index)])[len(index) :]
    role[heads], role[rows] = NAMES, BLANK
    notes += _report(cells, role)
    preamble = head[:start].list.join(",").to_list()
    return table._replace(names=names, indexes=len(index), preamble=preamble)
