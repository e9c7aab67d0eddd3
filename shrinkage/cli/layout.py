"""Tell the title, the header, the data and the footer apart among rows of cells."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from shrinkage.cli.cells import is_missing, is_number, numbers

SAMPLE_ROWS = 30
SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.I)
LABEL_NAME = re.compile(r"name|id|index|sample|subject|label|date|time", re.I)
WHOLE = re.compile(r"-?\d+")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Shape(NamedTuple):
    """What the rows in the middle of the file look like."""

    width: int
    numeric: list[int]  # the columns that hold numbers
    ends_empty: bool

    def values(self, row: Row) -> list[str]:
        """The cells of `row` where numbers belong, less the missing ones."""
        cells = (row.cells[j] for j in self.numeric if j < len(row.cells))
        return [cell for cell in cells if not is_missing(cell)]

    def is_data(self, row: Row) -> bool:
        """Whether `row` is an observation, even if a damaged one."""
        values = self.values(row)
        found = list(filter(is_number, values))
        if not found or row.cells[0].startswith(("# ", "##")):
            return False
        if len(row.filled) == 2 < len(self.numeric) and not is_number(row.cells[0]):
            return False  # a setting, such as "Sampling rate, 256"
        has_fraction = not all(map(WHOLE.fullmatch, found))
        return 2 * len(found) > len(values) or (has_fraction and len(row.cells) == self.width)

    def could_be_header(self, row: Row) -> bool:
        named = len(row.filled) >= max(len(self.numeric) - 1, min(len(self.numeric), 2))
        return named and len(row.cells) >= self.width - 1 and bool(self.values(row))

    def is_footer(self, row: Row) -> bool:
        remark = len(row.filled) == 1 < len(self.numeric) and not is_number(row.filled[0])
        if remark and (len(row.cells) == 1 or re.search(r"[^\W\d]\W* ", row.cells[0])):
            return True
        return bool(SUMMARY.fullmatch(row.cells[0]))


def _shape(rows: list[Row]) -> Shape:
    sample = rows[len(rows) // 2 :][:SAMPLE_ROWS]
    width = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
    sample = [row for row in sample if len(row.cells) == width]
    numeric = [j for j in range(width) if any(is_number(row.cells[j]) for row in sample)]
    return Shape(width, numeric, not any(row.cells[-1] for row in sample))


def _numbers_are_names(first: Row, below: list[Row], shape: Shape) -> bool:
    """Whether a first row of numbers is a header, as pandas writes or as wavelengths are."""

    def rises(row: Row) -> bool:
        return bool((np.diff(numbers(shape.values(row), ".")[0]) > 0).all())

    is_label = WHOLE.fullmatch if 0 in shape.numeric else bool
    if not first.cells[0] and all(is_label(row.cells[0]) for row in below):  # above an index
        return True
    if 0 not in shape.numeric:  # "Date" above dates, or "sample" above s1, s2, ...
        digits = [bool(re.search(r"\d", row.cells[0])) for row in (first, *below)]
        if LABEL_NAME.fullmatch(first.cells[0]) or (all(digits[1:]) and not digits[0]):
            return True
    names = shape.values(first)
    if len(set(names)) < max(len(names), 2):
        return False
    whole_below = (
        np.mean([bool(WHOLE.fullmatch(x)) for row in below for x in shape.values(row)] or 0) > 0.7
    )
    counts = names in ([str(start + j) for j in range(len(names))] for start in (0, 1))
    stands_out = all(map(WHOLE.fullmatch, names)) and not whole_below
    if counts and stands_out:
        return True
    if (
        counts
        or (stands_out and (len(names) > 2 or rises(first)))
        or (len(names) >= 8 and rises(first) and not any(map(rises, below)))
    ):
        raise ValueError(
            f"row {first.line} may be names or data; say which with --header or --no-header"
        )
    return False


def split(rows: list[Row], header: bool | None) -> tuple[list[str] | None, list[Row], list[Row]]:
    """Return the names, if there are any, the rows of data, and the rows that are neither."""
    shape = _shape(rows) if rows else Shape(0, [], False)
    start = next((i for i, row in enumerate(rows) if shape.is_data(row)), None)
    if start is None:
        raise ValueError("found no rows of numbers")
    above = [i for i in range(start) if shape.could_be_header(rows[i])]
    distinct = [i for i in above if len(set(rows[i].filled)) == len(rows[i].filled)]
    at = (distinct or above)[-1] if above else None
    if (
        at is None
        and header is None
        and len(rows[start].cells) == shape.width
        and rows[start + 1 :]
    ):
        header = _numbers_are_names(rows[start], rows[start + 1 :][:SAMPLE_ROWS], shape)
    if at is None and header:
        at = start
    stop = len(rows)
    while stop > start + 1 and shape.is_footer(rows[stop - 1]):
        stop -= 1
    if at is None:
        # Rows with nothing but gaps are data too.
        while (
            start
            and len(rows[start - 1].cells) == shape.width
            and all(map(is_missing, rows[start - 1].cells))
        ):
            start -= 1
        return None, rows[start:stop], rows[:start] + rows[stop:]
    names = [rows[at].cells[0].removeprefix("# "), *rows[at].cells[1:]]
    if names[0] == "#" and len(names) > shape.width:  # numpy's savetxt, with spaces
        del names[0]
    if len(names) == shape.width - 1:
        # A trailing separator on the data, or R's way of leaving the row names without a heading.
        names = [*names, ""] if shape.ends_empty else ["", *names]
    return names, rows[at + 1 : stop], rows[:at] + rows[stop:]
