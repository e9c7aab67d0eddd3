"""Make observations of a file's rows: mark the gaps, put them in time order, take returns."""

from argparse import Namespace

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.dates import DateError, date_order, is_dated
from shrinkage._tables.labels import labelled, listed
from shrinkage.cli.table import Table


def _refuse(table: Table, faulty: Array, fault: str) -> None:
    if faulty.any():
        *item, row, column = map(int, np.unravel_index(faulty.argmax(), faulty.shape))
        where = f"item {listed(item)} of the batch, " * bool(item)
        raise ValueError(f"{where}row {table.rows[row]}, column {table.names[column]!r}: {fault}")


def _in_time_order(table: Table, arguments: Namespace, notes: list[str]) -> Table:
    """Oldest first, by the library's own reading of the dates."""
    rows, order = None, None
    if table.dates is not None:
        rows = labelled(np.where(np.isnan(table.values).all(1), np.nan, 0), table.dates)
    try:
        order = date_order(rows, arguments.timed)
    except DateError as error:
        excluded = [name.casefold() for word in arguments.exclude for name in word.split(",")]
        if not any(name.casefold() in excluded for name in table.dates.names):
            where = "" if error.row is None else f"row {table.rows[error.row]}: "
            raise ValueError(f"{where}{error}, or --exclude them if the oldest is first") from None
        rows = None
    if order is None and arguments.timed and not is_dated(rows):
        notes.append("found no dates, so the first row is taken to be the oldest")
        return table._replace(dates=None)
    if order is not None and (steps := np.diff(order)).min(initial=0) < 0:
        backwards = "the dates run backwards, so the rows were put oldest first"
        notes.append(backwards if steps.max() < 0 else "the rows were sorted by date")
    return table if order is None else table.take(order)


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
    is_sum = abs(last - np.ones(len(above)) @ above) < 0.01 * abs(last)
    return bool(is_sum.all() and (abs(last) > abs(above).max(0)).any())


def _complete(table: Table, arguments: Namespace, notes: list[str]) -> Table:
    """One run of observations: without its empty rows, with its faults refused, as returns."""
    gaps = np.isnan(table.values)
    if gaps.ndim == 2 and gaps.any() and not (empty := np.asarray(gaps.all(1))).all():
        # Differences and returns begin with empty rows. Prices have them on holidays.
        skipped = empty if arguments.prices else np.logical_and.accumulate(empty)
        if skipped.any():
            notes.append(f"skipped row {listed(table.rows[skipped].tolist())}: no values")
            table, gaps = table.take(~skipped), gaps[~skipped]
    _refuse(table, np.isinf(table.values), "the value is infinite")
    if arguments.missing in (None, "error") and gaps.any():
        columns = listed(np.array(table.names)[gaps.reshape(-1, len(table.names)).any(0)].tolist())
        _refuse(
            table,
            gaps,
            "the value is missing; --missing impute fills the gaps, --missing drop leaves out "
            f"incomplete rows, and --exclude the columns with gaps ({columns})",
        )
    for role, marks in table.roles.items():
        column = table._replace(names=[arguments.roles[role]])
        if role == "weights":
            _refuse(column, ~(marks[:, None] >= 0), "a weight must be a number, and not negative")
        else:
            _refuse(column, marks[:, None] == "", "it is empty")
    if not arguments.prices:
        return table
    _refuse(table, table.values <= 0, "a price must be positive; see --exclude and --na")
    notes.append("took the simple return of each row over the one before")
    returns = table.values[..., 1:, :] / table.values[..., :-1, :] - 1
    return table.take(slice(1, None))._replace(values=returns)


def observations(table: Table, arguments: Namespace, notes: list[str]) -> dict[str, Table]:
    """The file's items or epochs by name, in the order in which they appear; or else one, ""."""
    if arguments.codes:
        coded = np.isin(table.values, arguments.codes)
        table = table._replace(values=np.where(coded, np.nan, table.values))
    if _closes_with_total(table.values) and not arguments.last_row:
        raise ValueError(
            f"row {table.rows[-1]} is the total of the others; end the table with --last-row"
        )
    role = next((role for role in ("items", "epochs") if role in table.roles), None)
    members: dict[str, list[int]] = {name: [] for name in table.roles[role]} if role else {}
    table = _in_time_order(table, arguments, notes)
    for row, name in enumerate(table.roles[role] if role else ()):
        members[name].append(row)
    runs = {name: table.take(np.array(at)) for name, at in members.items() if at} or {"": table}
    if not arguments.prices and _look_like_prices(next(iter(runs.values())).values):
        notes.append("warning: the columns look like prices; --prices takes their returns")
    return {name: _complete(run, arguments, notes) for name, run in runs.items()}
