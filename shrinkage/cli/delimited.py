"""Find the header, the rows and the numeric columns in delimited text."""

import csv
import re
from argparse import Namespace
from collections import Counter
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from shrinkage.cli.cells import decimal_mark, is_measurement, is_missing, is_number, numbers
from shrinkage.cli.table import UNNAMED, Table, choose_columns, is_row_label
from shrinkage.extras import needs
from shrinkage.kernels.jit import Array

with needs("files"):
    import clevercsv

SAMPLE_LINES = 30
SAMPLE_CHARACTERS = 20_000
SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\b:?", re.I)
WHOLE = re.compile(r"\d+")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def _delimiter(lines: list[str]) -> str:
    """Ask the sniffer about lines from the middle, clear of any title or footer."""
    lines = [line.strip("\r\n") for line in lines if line.strip()]
    middle = lines[len(lines) // 2 :][:SAMPLE_LINES]
    middle = middle[: max(1, min(len(middle) - 1, SAMPLE_CHARACTERS // len(middle[0])))]
    sample = "\n".join(line[:SAMPLE_CHARACTERS] for line in middle)
    # A comma or a space is often inside a cell, so the others have the first turn.
    for candidates in ([";", "\t", "|"], [","], [" "]):
        present = [
            mark for mark in candidates if all(mark in line.strip(" ") for line in middle[:1])
        ]
        dialect = clevercsv.Detector().detect(sample, delimiters=present) if present else None
        if dialect and dialect.delimiter:
            return dialect.delimiter
    return ","


def _rows(arguments: Namespace) -> tuple[list[Row], str]:
    try:
        with arguments.file.open(encoding=arguments.encoding, newline="") as stream:
            lines = list(stream)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read it as text ({error}); name its encoding with --encoding"
        ) from None
    if not any(map(str.strip, lines)):
        raise ValueError("the file is empty")
    delimiter = _delimiter(lines)
    reader = csv.reader(
        map(str.strip, lines) if delimiter == " " else lines,
        delimiter=delimiter,
        skipinitialspace=True,
    )
    try:
        rows = [Row(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise ValueError(
            f"row {reader.line_num}: {error}; is a quotation mark left open?"
        ) from None
    return [row for row in rows if any(row.cells)], delimiter


def _numbers_name_columns(first: Row, body: list[Row], numeric: list[int]) -> bool:
    """Whether a first row that has numbers above numbers is a header all the same."""
    names = [first.cells[j] for j in numeric if first.cells[j]]
    if not first.cells[0] and all(row.cells[0] for row in body) and len(first.cells) > 1:
        if 0 not in numeric or all(WHOLE.fullmatch(row.cells[0]) for row in body):
            return True
    below = [row.cells[j] for row in body for j in numeric if j < len(row.cells)]
    whole_below = np.mean([bool(WHOLE.fullmatch(cell.lstrip("-"))) for cell in below]) > 0.7
    if len(names) > 1 and names in (
        [str(j + start) for j in range(len(names))] for start in (0, 1)
    ):
        if not whole_below:
            return True
    elif len(set(names)) < len(names) or len(names) < 2:
        return False
    elif whole_below or not all(map(WHOLE.fullmatch, names)):

        def rises(row: Row) -> bool:
            return bool(
                (
                    np.diff(numbers([row.cells[j] for j in numeric if j < len(row.cells)], ".")[0])
                    > 0
                ).all()
            )

        if len(names) < 8 or not rises(first) or any(map(rises, body)):
            return False
    raise ValueError(
        f"row {first.line} may be names or data; say which with --header or --no-header"
    )


def _split(
    rows: list[Row], header: bool | None, notes: list[str]
) -> tuple[list[str] | None, list[Row]]:
    """Return the names, if there are any, and the rows of data."""
    sample = rows[len(rows) // 2 :][:SAMPLE_LINES]
    width = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
    sample = [row for row in sample if len(row.cells) == width]
    numeric = [j for j in range(width) if any(is_number(row.cells[j]) for row in sample[:10])]

    def is_data(row: Row) -> bool:
        own = [row.cells[j] for j in numeric if j < len(row.cells) and not is_missing(row.cells[j])]
        count = sum(map(is_number, own))
        return (
            2 * count > len(own)
            and not row.cells[0].startswith("#")
            and (len(row.filled) > 2 or count == len(row.filled) or len(numeric) < 2)
        )

    start = next((i for i, row in enumerate(rows) if is_data(row)), None)
    if start is None:
        raise ValueError("found no rows of numbers")
    above = [
        i
        for i in range(start)
        if len(rows[i].filled) >= max(len(numeric) - 1, min(len(numeric), 2))
        and len(rows[i].cells) >= width - 1
        and not all(is_missing(rows[i].cells[j]) for j in numeric if j < len(rows[i].cells))
    ]
    distinct = [i for i in above if len(set(rows[i].filled)) == len(rows[i].filled)]
    at = (distinct or above or [None])[-1]
    if at is None and header is None and len(rows[start].cells) == width and len(rows) > start + 1:
        header = _numbers_name_columns(rows[start], rows[start + 1 :][:SAMPLE_LINES], numeric)
    if at is None and header:
        at = start
    first, stop = start if at is None else at + 1, len(rows)
    while stop > first and (
        SUMMARY.fullmatch(rows[stop - 1].cells[0])
        or (
            len(numeric) > 1
            and len(rows[stop - 1].filled) == 1
            and len(rows[stop - 1].cells[0].split()) > 1
            and not is_data(rows[stop - 1])
        )
    ):
        stop -= 1
    for row in chain(rows[: start if at is None else at], rows[stop:]):
        notes.append(f"skipped row {row.line}: {' '.join(row.filled)[:60]!r}")

    names = None if at is None else rows[at].cells
    if names is not None and len(names) == width - 1:
        # A trailing separator on the data, or R's way of leaving the row names without a heading.
        names = [*names, ""] if not any(row.cells[-1] for row in sample) else ["", *names]
    return names, rows[first:stop]


def _columns(body: list[Row], width: int) -> list[tuple[str, ...]]:
    """Transpose the rows. Only empty cells may lie past `width` or be left off a row's end."""
    widest = max(len(row.cells) if row.cells[-1] else 0 for row in body)
    for line, cells in body:
        if len(cells) != width:
            if any(cells[width:]) or len(cells) < min(widest, width):
                raise ValueError(
                    f"row {line} has {len(cells)} cells, but the table has {width} columns"
                )
            cells[:] = (cells + [""] * width)[:width]
    return list(zip(*(row.cells for row in body), strict=True))


def read_delimited(arguments: Namespace) -> Table:
    rows, delimiter = _rows(arguments)
    notes: list[str] = []
    header, body = _split(rows, arguments.header, notes) if rows else (None, [])
    if not body:
        raise ValueError("found no rows of numbers")
    width = len(header) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    columns, names = _columns(body, width), header or list(map(str, range(width)))

    def is_text(position: int) -> bool:
        cells = [
            cell for cell in columns[position][:: 1 + len(body) // 200] if not is_missing(cell)
        ]
        return 2 * sum(map(is_measurement, cells)) < len(cells)

    text = set(filter(is_text, range(width)))
    mark = arguments.decimal or decimal_mark(
        (cell for row in body for j, cell in enumerate(row.cells) if j not in text), delimiter
    )

    @cache
    def parsed(position: int) -> tuple[Array, int | None]:
        return numbers(columns[position], mark)

    def why_not(position: int, leading: bool) -> str | None:
        if position in text and (leading or not any(map(is_number, columns[position]))):
            return "it holds text or dates"
        if not any(columns[position]) and (not header or UNNAMED.fullmatch(header[position])):
            return "it is empty"
        if (
            leading
            and width > 1
            and is_row_label(header[position] if header else None, parsed(position)[0])
        ):
            return "it labels the rows"
        return None

    chosen = choose_columns(names, arguments, why_not, notes)
    faults = [(row, j) for j in chosen if (row := parsed(j)[1]) is not None]
    if faults:
        row, j = min(faults)
        raise ValueError(
            f"row {body[row].line}, column {names[j]!r}: {columns[j][row][:40]!r} is not a number"
        )
    values = np.array([parsed(j)[0] for j in chosen]).T
    return Table(values, [names[j] for j in chosen], notes, np.array([row.line for row in body]))
