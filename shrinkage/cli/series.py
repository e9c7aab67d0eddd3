"""Make observations of a file's rows: mark the gaps, put them in time order, take returns."""

from argparse import Namespace

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.labels import listed
from shrinkage.cli.table import Table


def _rows(table: Table, at: Array | slice) -> Table:
    groups = None if table.groups is None else table.groups[at]
    times = [reading[at] for reading in table.times]
    return Table(table.values[..., at, :], table.names, table.rows[at], times, groups)


def _refuse(table: Table, faulty: Array, fault: str) -> None:
    if faulty.any():
        *item, row, column = map(int, np.unravel_index(faulty.argmax(), faulty.shape))
        where = f"item {listed(item)} of the batch, " * bool(item)
        raise ValueError(f"{where}row {table.rows[row]}, column {table.names[column]!r}: {fault}")


def _in_time_order(table: Table, needed: bool, notes: list[str]) -> Table:
    """Oldest first. Shuffled rows are sorted only if their order is `needed`."""
    if needed and not table.times:
        notes.append("found no dates, so the first row is taken to be the oldest")
    if all((t[1:] >= t[:-1]).all() for t in table.times):
        return table
    if all((t[1:] <= t[:-1]).all() for t in table.times):
        notes.append("the dates run backwards, so the rows were put oldest first")
        return _rows(table, slice(None, None, -1))
    if not needed:
        return table
    if len(table.times) > 1:
        raise ValueError(
            "the dates are out of order, and may have day or month first; use 2021-01-31"
        )
    notes.append("the dates are out of order, so the rows were put oldest first")
    return _rows(table, np.argsort(table.times[0], kind="stable"))


def _look_like_prices(values: Array) -> bool:
    """Whether most columns are positive and wander, as a random walk does."""
    if values.ndim > 2 or len(values) < 10 or values.dtype.kind == "c":
        return False
    x = np.ma.masked_invalid(values[-2000:, :50].astype(float))
    # The ratio of the steps' variance to the levels' is 2 for independent rows, and about 6/n for
    # a walk of n steps. Five times that takes in most walks, and no long stationary recording.
    wanders = (x[1:] - x[:-1]).var(0) < min(0.8, 30 / len(x)) * x.var(0)
    return bool((wanders & (x.min(0) > 0)).filled(False).mean() > 0.5)


def _closes_with_total(values: Array) -> bool:
    """Whether the last row is the sum of the others, too nearly for chance in a few columns."""
    if values.ndim > 2 or min(values.shape) < 3:
        return False
    last, above = values[-1, :50], values[:-1, :50]
    return bool(
        (abs(last - above.sum(0)) < 0.01 * abs(last)).all()
        and (abs(last) > abs(above).max(0)).any()
    )


def observations(table: Table, arguments: Namespace, notes: list[str]) -> Table:
    if arguments.codes:
        table = table._replace(
            values=np.where(np.isin(table.values, arguments.codes), np.nan, table.values)
        )
    if _closes_with_total(table.values) and not arguments.last_row:
        raise ValueError(
            f"row {table.rows[-1]} is the total of the others; end the table with --last-row"
        )
    table = _in_time_order(table, arguments.timed, notes)
    gaps = np.isnan(table.values)
    if gaps.ndim == 2 and (first := gaps.all(1).argmin()):  # as differences and returns leave
        notes.append(f"skipped row {listed(table.rows[:first].tolist())}: no values yet")
        table, gaps = _rows(table, slice(first, None)), gaps[first:]
    _refuse(table, np.isinf(table.values), "the value is infinite")
    if arguments.missing in (None, "error") and gaps.any():
        columns = listed(np.array(table.names)[gaps.reshape(-1, len(table.names)).any(0)].tolist())
        _refuse(
            table,
            gaps,
            "the value is missing; --missing impute fills the gaps, --missing drop leaves out "
            f"incomplete rows, and --exclude the columns with gaps ({columns})",
        )
    if arguments.prices:
        _refuse(table, table.values <= 0, "a price must be positive; see --exclude and --na")
        notes.append("took the simple return of each row over the one before")
        returns = table.values[..., 1:, :] / table.values[..., :-1, :] - 1
        return _rows(table, slice(1, None))._replace(values=returns)
    if _look_like_prices(table.values):
        notes.append("warning: the columns look like prices; --prices takes their returns")
    return table
