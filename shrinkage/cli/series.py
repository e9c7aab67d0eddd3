"""Make observations of a file's rows: mark the gaps, put them in time order, take returns."""

from argparse import Namespace
from itertools import compress

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.dates import DateError, date_order
from shrinkage._tables.labels import listed
from shrinkage._tables.table import Table as Labelled
from shrinkage.cli.table import Table

# In standard deviations. A smaller move across a missing price is left for an estimate to impute,
# since it spans more rows than the other columns' moves, and would loosen its correlations.
LARGE_MOVE = 3.0  # test_missing_prices_do_not_part_two_share_classes


def _refuse(table: Table, faulty: Array, fault: str) -> None:
    if faulty.any():
        *item, row, column = np.unravel_index(faulty.argmax(), faulty.shape)
        where = f"item {listed(item)} of the batch, " if item else ""
        raise ValueError(f"{where}row {table.rows[row]}, column {table.names[column]!r}: {fault}")


def _in_time_order(table: Table, arguments: Namespace) -> Table:
    """Oldest first, by the library's own reading of the dates."""
    rows = Labelled(table.values, table.dates)
    try:
        order = date_order(rows, arguments.timed)
    except DateError as error:
        if not table.dates_excluded:
            where = "" if error.row is None else f"row {table.rows[error.row]}: "
            raise ValueError(f"{where}{error}, or --exclude them if the oldest is first") from None
        return _in_time_order(table._replace(dates=None), arguments)
    if arguments.timed and not rows.dates:
        arguments.notes.append("found no dates, so the first row is taken to be the oldest")
        return table._replace(dates=None)
    if order is None:
        return table
    goes_back = np.diff(order) < 0
    if goes_back.any():
        backwards = "the dates run backwards, so the rows were put oldest first"
        arguments.notes.append(backwards if goes_back.all() else "the rows were sorted by date")
    return table.take(order)


def _look_like_prices(values: Array) -> bool:
    """Whether most columns are positive and wander, as a random walk does."""
    if values.ndim > 2 or len(values) < 10 or values.dtype.kind == "c":
        return False
    x = np.ma.masked_invalid(values[-2000:, :50].astype(float))
    # The variance of the differences over that of the levels is 2 for independent rows, and about
    # 6/n for a walk of n. Five times that takes in most walks, and no long stationary recording.
    wanders = np.diff(x, axis=0).var(0) < min(0.8, 30 / len(x)) * x.var(0)
    return bool((wanders & (x.min(0) > 0)).filled(False).mean() > 0.5)


def _closes_with_total(values: Array) -> bool:
    """Whether the last row is the sum of the others, too nearly for chance in a few columns."""
    if values.ndim > 2 or min(values.shape) < 3:
        return False
    last = values[-1, :50]
    above = values[:-1, :50]
    size = abs(last)
    is_sum = abs(last - np.ones(len(above)) @ above) < 0.01 * size
    return bool(is_sum.all() and (size > abs(above).max(0)).any())


def _refuse_repeated_dates(table: Table) -> None:
    """Two prices of one date would pass for a day without a move."""
    readings = Labelled(table.values, table.dates).dates
    if not readings or table.dates_excluded:
        return
    for i in np.flatnonzero(np.diff(readings[0].instants) == 0):
        raise ValueError(
            f"rows {table.rows[i]} and {table.rows[i + 1]} both have the date {table.dates[i]}; "
            "keep one row of prices for each date, or --exclude the dates if the rows are "
            "successive prices, oldest first"
        )


def _as_returns(table: Table, arguments: Namespace) -> Table:
    """Each price's return over the last one that is known, scaled to the size of one row's."""
    _refuse(table, table.values <= 0, "a price must be positive; see --exclude and --na")
    _refuse_repeated_dates(table)
    arguments.notes.append("took the simple return of each row over the one before")
    prices = table.values
    rows = np.arange(prices.shape[-2])[:, None]
    last_known = np.maximum.accumulate(rows * ~np.isnan(prices), -2)[..., :-1, :]
    spans = rows[1:] - last_known
    returns = prices[..., 1:, :] / np.take_along_axis(prices, last_known, -2) - 1
    returns /= np.sqrt(spans)
    bridges = spans > 1
    if arguments.command != "forecast":
        usual = np.ma.masked_invalid(returns).std(-2, keepdims=True).filled(0)
        returns[bridges & (np.abs(returns) < LARGE_MOVE * usual)] = np.nan
    count = np.isfinite(returns).sum(where=bridges)
    if count:
        arguments.notes.append(
            f"counted {count} move(s) across missing prices, each scaled to one row"
        )
    return table.take(slice(1, None))._replace(values=returns)


def _complete(table: Table, arguments: Namespace) -> Table:
    """One run of observations: without its empty rows, with its faults refused, as returns."""
    gaps = np.isnan(table.values)
    if gaps.ndim == 2 and gaps.any() and not gaps.all():
        empty = np.all(gaps, axis=1)
        # Differences and returns begin with empty rows. Prices have them on holidays.
        skipped = empty if arguments.prices else np.logical_and.accumulate(empty)
        if skipped.any():
            arguments.notes.append(f"skipped row {listed(table.rows[skipped].tolist())}: no values")
            table = table.take(~skipped)
            gaps = gaps[~skipped]
    _refuse(table, np.isinf(table.values), "the value is infinite")
    if "missing" not in arguments:  # The command has no way to deal with gaps.
        _refuse(table, gaps, "the value is missing")
    elif arguments.missing in (None, "error") and gaps.any():
        columns = compress(table.names, np.any(gaps.reshape(-1, len(table.names)), axis=0))
        _refuse(
            table,
            gaps,
            "the value is missing; --missing impute fills the gaps, --missing drop leaves out "
            f"incomplete rows, and --exclude the columns with gaps ({listed(columns)})",
        )
    for role, marks in table.roles.items():
        column = table._replace(names=[arguments.roles[role]])
        cells = marks[:, None]
        if role == "weights":
            _refuse(column, ~(cells >= 0), "a weight must be a number, and not negative")
        else:
            _refuse(column, cells == "", "it is empty")
    return _as_returns(table, arguments) if arguments.prices else table


def observations(table: Table, arguments: Namespace) -> dict[str, Table]:
    """The file's items or epochs by name, in the order in which they appear; or else one, ""."""
    if arguments.codes:
        coded = np.isin(table.values, arguments.codes)
        table = table._replace(values=np.where(coded, np.nan, table.values))
    if _closes_with_total(table.values) and not arguments.last_row:
        raise ValueError(
            f"row {table.rows[-1]} is the total of the others; end the table with --last-row"
        )
    members: dict[str, list[int]] = {name: [] for name in table.runs}
    table = _in_time_order(table, arguments)
    for row, name in enumerate(table.runs):
        members[name].append(row)
    runs = {name: table.take(np.array(at)) for name, at in members.items() if at} or {"": table}
    first, *_ = runs.values()
    if not arguments.prices and _look_like_prices(first.values):
        arguments.notes.append(
            "warning: the columns look like prices; --prices takes their returns"
        )
    return {name: _complete(run, arguments) for name, run in runs.items()}
