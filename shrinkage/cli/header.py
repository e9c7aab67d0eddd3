"""Cut a table out of its file, and name its columns."""

import re
from argparse import Namespace
from itertools import chain, takewhile

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import listed
from shrinkage.cli.cells import NUMBER, TEXT, Cells, matches
from shrinkage.cli.layout import BLANK, BREAK, COMMENT, DATA, NAMES, NOTED_NAMES, roles

CORNER = r"(?i)|name|id|index|sample|subject|label|date|time"
UNIT_OR_CODE = r"[(\[].*[)\]]|[µumck]?[gmsVA]|%|°C|k?Hz|k?Pa|[-\d.,]+"
CHOOSE = "choose one with --skip-rows or --last-row"


def _numbers_are_names(top: Cells, signals: Array, named: bool) -> bool | None:
    """Whether the first row is part of the header; None if it well may be."""
    rows = top.values[:, signals]
    first = rows[0][~np.isnan(rows[0])]
    distinct = len(set(first))
    whole = first.size and not (first % 1).any()
    stands_out = whole and (rows[1:] % 1 > 0).mean() > 0.5
    labels = top.text(0)
    has_digit, *digits_below = matches(labels, r"\d")
    is_corner = all(digits_below) and not has_digit  # "gene" above g1, g2, ...
    if named:  # Codes repeat. Starting values, all 0 or all 100, are data.
        are_codes = 1 < distinct < first.size > 3 and (0 in signals or not has_digit)
        return None if stands_out and (is_corner or are_codes) else False
    heading, *below = labels
    labelled = all(below) and not (top.values[:, 0] % 1 > 0).any()
    mixed = whole and TEXT in top.kinds[0, signals]
    if mixed or (labelled and (is_corner or re.fullmatch(CORNER, heading))):
        return True
    if distinct < max(first.size, 2):
        return False
    if first[0] in (0, 1) and (np.diff(first) == 1).all():  # as pandas numbers its columns
        return True if stands_out else None
    steps = np.diff(rows)
    rises = (steps[0] > 0).all()
    is_ordered, *ordered_below = np.all(steps * steps[:, :1] > 0, axis=1)  # Wavenumbers fall.
    are_wavelengths = distinct >= 8 and is_ordered and not any(ordered_below)
    return None if are_wavelengths or (stands_out and (distinct > 2 or rises)) else False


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
    skipped = cells.take(np.flatnonzero(role > NAMES))
    text = dict(skipped.words.group_by("line").agg(pl.col("word").str.join(" ")).rows())
    notes = [f"skipped row {line}: {text.get(line, '')[:60]!r}" for line in skipped.lines]
    comments = cells.lines[np.isin(role, [COMMENT, NOTED_NAMES])]
    if comments.size:
        notes.append(f"skipped the comments in rows {listed(comments)}")
    heads = cells.lines[role == NAMES]
    if heads.size > 1:
        notes.append(f"took rows {listed(heads)} for the header or a title")
    return notes


def _header_and_data(
    cells: Cells, role: Array, signals: Array, header: bool | None
) -> tuple[list[int], Array]:
    """The rows of each. `header` is what the user said of a first row of numbers."""
    heads = [*np.flatnonzero(role == NAMES)] or [*np.flatnonzero(role == NOTED_NAMES)[-1:]]
    rows = np.flatnonzero(role == DATA)
    rows = rows[rows > max(heads, default=-1)]
    seems = len(rows) > 1 and _numbers_are_names(cells.take(rows[:30]), signals, bool(heads))
    if seems is None and header is None:
        raise ValueError(
            f"row {cells.lines[rows[0]]} may be names or data; say --header or --no-header"
        )
    if (seems if header is None else header) and (seems is None or not heads):
        return [*heads, *rows[:1]], rows[1:]
    return heads, rows


def _refuse_other_tables(cells: Cells, role: Array, start: int, last: int) -> None:
    for line in cells.lines[start:last][role[start:last] == BREAK]:
        raise ValueError(f"row {line} has no numbers; if a second table starts there, {CHOOSE}")
    # A header has a few rows of codes or settings at most.
    if ((cells.kinds[:start][role[:start] > COMMENT] == NUMBER).sum(1) > 1).sum() > 5:
        raise ValueError(f"another table lies above row {cells.lines[start]}; {CHOOSE}")


def cut_table(cells: Cells, lengths: Array, head: pl.Series, arguments: Namespace) -> Cells:
    """The observations among `cells`, whose first rows are spelled out in `head`."""
    role, signals = roles(cells, lengths)
    heads, rows = _header_and_data(cells, role, signals, arguments.header)
    if not rows.size:
        raise ValueError("found no rows of numbers")
    table = cells.take(rows)
    start = int(rows[0])
    width = cells.kinds.shape[1]
    used = width - np.flip(table.kinds.any(0)).argmax()
    _refuse_other_tables(cells, role, start, rows[-1])
    long_header = [i for i in heads[-1:] if lengths[i] > width and role[i] != NOTED_NAMES]
    for i in chain(long_header, rows[((lengths < used) | (lengths > width))[rows]]):
        raise ValueError(f"row {cells.lines[i]} has {lengths[i]} cells, but the table has {width}")

    def spelled(i: int) -> list[str]:
        row = head[int(i)].str.strip_chars().to_list()
        if role[i] == NOTED_NAMES:
            row = [row[0].lstrip("#% "), *row[1:]][lengths[i] - width :]
        if len(row) == used - 1:  # R gives its row names no heading.
            row = ["", *row]
        return (row + [""] * width)[:width]

    # pandas gives the names of the index a row of their own, below those of the columns.
    above = cells.kinds[start - 1]
    index = list(takewhile(bool, spelled(start - 1))) if len(heads) > 1 and not above[-1] else []
    count = 0 if above[len(index) :].any() else len(index)
    names = _names(list(map(spelled, heads)), signals[signals >= count])
    role[heads] = NAMES
    role[rows] = BLANK
    arguments.notes += _report(cells, role)
    preamble = head[:start].list.join(",").to_list()
    return table._replace(names=index[:count] + names[count:], indexes=count, preamble=preamble)
