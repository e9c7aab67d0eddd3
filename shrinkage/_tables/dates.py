"""Put a table's rows in date order, and find dates among them, for the library and the commands.

Each function takes a `Table`, or anything that `read_table` does.
"""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import listed
from shrinkage._tables.reading import as_list, is_nested, read_table
from shrinkage._tables.table import Table, date_parser, stacked

ADVICE = "write them like 2021-01-31 or 2021-01-31 16:00-05:00"


class DateError(ValueError):
    """Row labels that look like dates, but cannot be put in order."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row  # the first that is at fault, if any one is


def _row_dates(table: Table) -> list[Any]:
    """The possible readings of the rows' dates. Only an empty row, such as a footer, has none."""
    for dates in table.dates:
        for row in np.flatnonzero(dates.unread):
            if not np.isnan(table.values[row]).all():
                raise DateError(
                    "the rows' labels look like dates, but cannot be put in order, since these are "
                    "missing, unreadable or in another named time zone: "
                    f"{listed(table.index[dates.unread], 3)}; {ADVICE}",
                    int(row),
                )
    return table.dates


def _agreed(answers: list[Array]) -> Array:
    first, *others = answers
    if any(not np.array_equal(answer, first) for answer in others):
        raise DateError(f"the rows' dates may have the day or month first; {ADVICE}")
    return first


def _order(dates: Any) -> Array:
    direction = dates.direction()
    # Rows of one date that run backwards are turned round with the others.
    rows = np.flatnonzero(~dates.unread)[:: direction or 1]
    if dates.on_calendar:
        return rows[np.lexsort([key[rows] for key in (*dates.ties, dates.instants)])]
    if not direction:
        raise DateError(f"the rows' times are out of order, and have no day or year; {ADVICE}")
    return rows


def date_order(table: Any, needed: bool = True) -> Array | None:
    """The positions of the rows, oldest first; None if they have no dates or are in order already.

    Rows with neither a date nor a value are left out, so this may be shorter than the table.
    Raises `DateError` if the labels look like dates but cannot be ordered. If the order is not
    `needed`, such rows stay as they are, and so do the several series of a panel.
    """
    table = read_table(table)
    is_sorted = hasattr(table.index, "tz") and table.index.is_monotonic_increasing  # a shortcut
    if is_sorted or not table.dates:
        return None
    try:
        order = _agreed([_order(dates) for dates in _row_dates(table)])
    except DateError:
        if needed:
            raise
        return None
    dates = table.dates[0]
    if not (needed or dates.direction() or np.diff(dates.instants[order]).all()):
        return None
    return None if np.array_equal(order, np.arange(len(table.index))) else order


def oldest_first(values: Any) -> Table:
    """Read a table, or each one of a list, with its rows in `date_order`."""
    values = as_list(values)
    if is_nested(values):  # Footers go first, since they may make the lengths differ.
        return stacked([oldest_first(item) for item in values], "X")
    table = read_table(values)
    order = None if table.columns is None else date_order(table)
    return table if order is None else table.take(order)


def date_span(table: Any) -> tuple[np.datetime64, np.datetime64] | None:
    """The first and last date of the rows, in UTC if they have a zone; None if not known."""
    readings = _row_dates(read_table(table))
    if len(readings) != 1:
        return None
    (dates,) = readings
    known = dates.instants[~dates.unread]
    return (known.min(), known.max()) if dates.on_calendar and known.size else None


def as_timestamps(index: Any) -> Array | None:
    """Timestamps in the order of the index's dates, which any part of it can be sorted by alone."""
    readings = date_parser().row_readings(index)
    if not readings:
        return None
    order = _agreed([_order(dates) for dates in readings])
    dates = readings[0]
    stamps = dates.instants
    if not dates.on_calendar:  # Such times may wrap, so they are numbered instead.
        stamps[order] = np.arange(len(order))
    return stamps


def as_dates(values: Any, name: str = "at") -> Array:
    """Dates in any form as a ``datetime64[us]`` array of the same shape, which is easy to store.

    Each is the start of its day or period, on the clock of its own time zone.
    """
    starts = [dates.start for dates in date_parser().named_dates(values, name)]
    return np.hstack(starts).reshape(np.shape(values))


def _count_before(dates: Any, wanted: Any) -> Array:
    # The running maximum is for the hour that repeats when the clocks go back.
    ends = np.maximum.accumulate(dates.beside(wanted).end[_order(dates)])
    return ends.searchsorted(wanted.beside(dates).start)


def rows_before(table: Any, at: Any) -> Array:
    """How many rows of ``oldest_first(table)`` are over when each of `at` begins, in its shape.

    A row that is dated by a day or a period lasts to the end of it. So a row of the day or period
    that `at` names, or lies in, never counts. A date without a time zone is read on the clock of
    the side that has one.
    """
    table = read_table(table)
    if table.items:
        first, *others = (rows_before(item, at) for item in table.items)
        if any((other != first).any() for other in others):
            raise ValueError("at needs the same dates in every table of the list")
        return first
    readings = [dates for dates in _row_dates(table) if dates.on_calendar]
    if not readings:
        raise TypeError("X has no dates in its index, so at must hold whole positions")
    named = date_parser().named_dates(at, "at")
    counts = [np.hstack([_count_before(dates, wanted) for wanted in named]) for dates in readings]
    return _agreed(counts).reshape(np.shape(at))


def find_date(dates: Any, when: Any) -> int:
    """The flat position of the date `when`, in any form, among stored dates, which have no zone.

    It is the one that starts with `when`, or else the only one in its day or period.
    Raises `KeyError` if there is no such one.
    """
    given = np.size(when)
    if given != 1:
        raise TypeError(f"at takes one date, got {given}")
    parser = date_parser()
    (known,) = parser.named_dates(dates, "the dates")
    (wanted,) = parser.named_dates(when, "at")
    same = known.start == wanted.start
    if same.any():
        return int(same.argmax())
    overlaps = (known.start <= wanted.end) & (known.end >= wanted.start)
    count = overlaps.sum()
    if count != 1:
        among = listed(np.datetime_as_string(known.start, "auto").tolist(), 4)
        raise KeyError(f"{when} matches {count or 'none'} of the dates {among}")
    return int(overlaps.argmax())
