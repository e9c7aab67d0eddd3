"""Put a table's rows in date order, and find dates among them, for the library and the commands.

A `table` is whatever a user passed as X. Only one with row labels can have dates.
"""

from typing import Any

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.extras import needs
from shrinkage._tables.labels import (
    holds_tables,
    in_memory,
    is_labelled,
    listed,
    row_labels,
    unlabelled,
)

ADVICE = "write them like 2021-01-31"


class DateError(ValueError):
    """Row labels that look like dates, but cannot be put in order."""

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row  # the first that is at fault, if any one is


def _parser() -> Any:
    with needs("pandas"):  # Not at the top, since arrays never need it.
        from shrinkage._tables import date_parsing
    return date_parsing


def _row_dates(table: Any) -> list[Any]:
    """The possible readings of the rows' dates. Only an empty row, such as a footer, has none."""
    if (labels := row_labels(table)) is None or not len(labels):
        return []
    readings = _parser().row_readings(labels)
    if readings and (undated := np.isnat(readings[0].start)).any():
        values = np.asarray(unlabelled(table, "X")).reshape(len(labels), -1)
        if (unplaced := undated & ~np.isnan(values).all(1)).any():
            raise DateError(
                "the rows' labels look like dates, but cannot be put in order, since these are "
                f"missing or unreadable: {listed(labels[unplaced], 3)}; {ADVICE}",
                int(unplaced.argmax()),
            )
    return readings


def is_dated(table: Any) -> bool:
    return bool(_row_dates(table))


def _agreed(answers: list[Array]) -> Array:
    if any(not np.array_equal(answer, answers[0]) for answer in answers[1:]):
        raise DateError(f"the rows' dates may have the day or month first; {ADVICE}")
    return answers[0]


def _order(dates: Any) -> Array:
    dated = np.flatnonzero(~np.isnat(dates.start))
    if direction := dates.direction():  # Rows of one date then keep their order in time, too.
        return dated[::direction]
    if not dates.on_calendar:
        raise DateError(f"the rows' times are out of order, and have no day or year; {ADVICE}")
    return dated[dates.instants[dated].argsort(kind="stable")]


def date_order(table: Any, needed: bool = True) -> Array | None:
    """The positions of the rows, oldest first; None if they have no dates or are in order already.

    Rows with neither a date nor a value are left out, so this may be shorter than the table.
    Raises `DateError` if the labels look like dates but cannot be ordered. If the order is not
    `needed`, such rows stay as they are, and so do the several series of a panel.
    """
    if is_labelled(table) and table.index.dtype.kind == "M" and table.index.is_monotonic_increasing:
        return None
    try:
        if not (readings := _row_dates(table)):
            return None
        order, dates = _agreed([_order(dates) for dates in readings]), readings[0]
    except DateError:
        if needed:
            raise
        return None
    if not (needed or dates.direction() or np.diff(dates.instants[order]).all()):
        return None
    return None if np.array_equal(order, np.arange(len(dates.start))) else order


def oldest_first(table: Any) -> Any:
    """The table with its rows in `date_order`, and with their labels; likewise a list of them."""
    if holds_tables(table := in_memory(table)):
        return [oldest_first(item) for item in table]
    return table if (order := date_order(table)) is None else table.take(order)


def date_span(table: Any) -> tuple[np.datetime64, np.datetime64] | None:
    """The first and last date of the rows, in UTC if they have a zone; None if not known."""
    readings = [dates.instants for dates in _row_dates(table) if dates.on_calendar]
    if len(readings) != 1 or np.isnat(readings[0]).all():
        return None
    return np.nanmin(readings[0]), np.nanmax(readings[0])


def as_dates(values: Any, name: str = "at") -> Array:
    """Dates in any form as a ``datetime64[us]`` array of the same shape, which is easy to store.

    Each is the start of its day or period, on the clock of its own time zone.
    """
    return _parser().named_dates(values, name).start.reshape(np.shape(values))


def rows_before(table: Any, at: Any) -> Array:
    """How many rows of ``oldest_first(table)`` are over when each of `at` begins, in its shape.

    A row that is dated by a day or a period lasts to the end of it. So a row of the day or period
    that `at` names, or lies in, never counts. A date without a time zone is read on the clock of
    the side that has one.
    """
    if holds_tables(table):
        first, *others = (rows_before(item, at) for item in table)
        if any((other != first).any() for other in others):
            raise ValueError("at needs the same dates in every table of the list")
        return first
    if not (readings := [dates for dates in _row_dates(table) if dates.on_calendar]):
        raise TypeError("X has no dates in its index, so at must hold whole positions")
    wanted, counts = _parser().named_dates(at, "at"), []
    for dates in readings:
        # The running maximum is for the hour that repeats when the clocks go back.
        ends = np.maximum.accumulate(dates.beside(wanted).end[_order(dates)])
        counts.append(ends.searchsorted(wanted.beside(dates).start))
    return _agreed(counts).reshape(np.shape(at))


def find_date(dates: Any, when: Any) -> int:
    """The flat position of the date `when` among `dates`. Both may be in any form.

    It is the one that starts with `when`, or else the only one in its day or period.
    Raises `KeyError` if there is no such one.
    """
    known, wanted = _parser().named_dates(dates, "the dates"), _parser().named_dates(when, "at")
    if len(wanted.start) != 1:
        raise TypeError(f"at takes one date, got {len(wanted.start)}")
    known, wanted = known.beside(wanted), wanted.beside(known)
    if (same := known.start == wanted.start).any():
        return int(same.argmax())
    if (count := (near := (known.start <= wanted.end) & (known.end >= wanted.start)).sum()) != 1:
        among = listed(np.datetime_as_string(known.start, "auto").tolist(), 4)
        raise KeyError(f"{when} matches {count or 'none'} of the dates {among}")
    return int(near.argmax())
