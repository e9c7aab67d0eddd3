"""Read the numeric columns of delimited text."""

import csv
import re
from argparse import Namespace
from collections import Counter

import numpy as np

from shrinkage._support.extras import needs
from shrinkage.cli.cells import decimal_marks, is_measurement, is_missing, is_number, numbers
from shrinkage.cli.layout import Row, split
from shrinkage.cli.table import UNNAMED, Table, choose_columns, is_row_label

with needs("files"):
    import clevercsv

DECIMAL_COMMA = re.compile(r"-?\d+(,\d+)?")
SAMPLE_LINES = 30
SAMPLE_CHARACTERS = 20_000


def _delimiter(lines: list[str]) -> str:
    """Ask the sniffer about lines from the middle, clear of any title or footer."""
    lines = [line.strip("\r\n") for line in lines if line.strip()]
    middle = lines[len(lines) // 2 :][:SAMPLE_LINES]
    middle = middle[: max(1, min(len(middle) - 1, SAMPLE_CHARACTERS // len(middle[0])))]
    sample = "\n".join(line[:SAMPLE_CHARACTERS] for line in middle)
    # A comma or a space is often inside a cell, so the others have the first turn.
    for candidates in ([";", "\t", "|"], [","], [" "]):
        present = [mark for mark in candidates if mark in middle[0].strip(" ")]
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


def _is_text(column: tuple[str, ...]) -> bool:
    cells = [cell for cell in column[:: 1 + len(column) // 20] if not is_missing(cell)]
    return 2 * sum(map(is_measurement, cells)) < len(cells)


def _may_be_one_column(rows: list[Row]) -> bool:
    """Whether comma-separated rows could be one named column with decimal commas."""
    pairs = (",".join(row.cells) for row in rows[1:])
    return len(rows) > 1 and len(rows[0].cells) == 1 and all(map(DECIMAL_COMMA.fullmatch, pairs))


def read_delimited(arguments: Namespace) -> Table:
    rows, delimiter = _rows(arguments)
    if delimiter == "," and arguments.decimal != "." and _may_be_one_column(rows):
        if not arguments.decimal and any(len(row.cells) > 1 for row in rows):
            raise ValueError(
                "its commas may be separators or decimals; give the mark with --decimal"
            )
        rows = [Row(line, [",".join(cells)]) for line, cells in rows]
    header, body, skipped = split(rows, arguments.header)
    if not body:
        raise ValueError("found no rows of numbers")
    notes = [f"skipped row {row.line}: {' '.join(row.filled)[:60]!r}" for row in skipped]
    width = len(header) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    columns, names = _columns(body, width), header or list(map(str, range(width)))

    def why_not(position: int, leading: bool) -> str | None:
        column, name = columns[position], header[position] if header else None
        if _is_text(column) and (leading or not any(map(is_number, column))):
            return "it holds text or dates"
        if not any(column) and UNNAMED.fullmatch(name or ""):
            return "it is empty"
        if (
            leading
            and width > 1
            and is_row_label(name, numbers(column, "," if "," in column[-1] else ".")[0])
        ):
            return "it labels the rows"
        return None

    chosen = choose_columns(names, arguments, why_not, notes)
    columns, names = [columns[j] for j in chosen], [names[j] for j in chosen]
    marks = (
        [arguments.decimal] * len(chosen)
        if arguments.decimal
        else decimal_marks(columns, delimiter)
    )
    values, faults = zip(*map(numbers, columns, marks), strict=True)
    if bad := [(row, j) for j, row in enumerate(faults) if row is not None]:
        row, j = min(bad)
        raise ValueError(
            f"row {body[row].line}, column {names[j]!r}: {columns[j][row][:40]!r} is not a number"
        )
    return Table(np.array(values).T, names, notes, np.array([row.line for row in body]))
