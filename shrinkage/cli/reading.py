"""Read a file of observations, by its suffix."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.extras import needs
from shrinkage._support.inputs import as_rows
from shrinkage._support.labels import listed, unlabelled
from shrinkage.cli.table import Table, choose_columns, is_row_label


def _arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as stream:
        try:
            loaded = np.load(stream)
            return {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except Exception as error:  # A damaged file fails in zipfile, zlib or numpy, each its way.
            raise ValueError(f"it is damaged, or holds more than plain arrays ({error})") from error


def _read_arrays(arguments: Namespace) -> Table:
    arrays = _arrays(arguments.file)
    keys = [key for key, array in arrays.items() if array.ndim > 1] or list(arrays)
    key = arguments.key or (keys[0] if len(keys) == 1 else "X")
    if key not in arrays:
        raise ValueError(f"choose one of its arrays with --key: {listed(arrays)}")
    values = as_rows(arrays[key])
    p = values.shape[-1]
    texts = [a.tolist() for a in arrays.values() if a.dtype.kind == "U" and a.shape == (p,)]
    texts = [text for text in texts if len(set(text)) == p]
    names = texts[0] if len(texts) == 1 else list(map(str, range(p)))
    notes = [f"read the array {key!r}"] * (len(arrays) > 1)
    chosen = choose_columns(names, arguments, lambda position, leading: None, notes)
    return Table(
        values if chosen == list(range(p)) else values[..., chosen],
        [names[j] for j in chosen],
        notes,
    )


def _read_parquet(arguments: Namespace) -> Table:
    with needs("files"):
        import pandas
        import pyarrow
    try:
        frame = pandas.read_parquet(arguments.file)
    except pyarrow.ArrowException as error:
        raise ValueError(f"it is not a readable Parquet file ({error})") from error
    names, notes = list(map(str, frame.columns)), list[str]()
    for position in np.flatnonzero([kind.kind == "O" for kind in frame.dtypes]):
        numbers = pandas.to_numeric(frame.iloc[:, position].astype(str), errors="coerce")
        if numbers.notna().mean() > 0.5:  # decimals, or numbers stored as text
            frame.isetitem(position, numbers)

    def why_not(position: int, leading: bool) -> str | None:
        column = frame.iloc[:, position]
        if column.dtype.kind not in "biufc":
            return "it is not numeric"
        if leading and is_row_label(names[position], unlabelled(column, "X").real):
            return "it labels the rows"
        return None

    chosen = choose_columns(names, arguments, why_not, notes)
    return Table(unlabelled(frame.iloc[:, chosen], "the table"), [names[j] for j in chosen], notes)


def _require_complete(table: Table, missing: str) -> None:
    bad = np.isinf(table.values) if missing == "drop" else ~np.isfinite(table.values)
    if bad.ndim == 2 and bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        line = row + 1 if table.lines is None else table.lines[row]
        where = f"row {line}, column {table.names[column]!r}"
        if np.isinf(table.values[row, column]):
            raise ValueError(f"{where}: the value is infinite")
        columns = listed([table.names[j] for j in np.flatnonzero(bad.any(0))])
        raise ValueError(
            f"{where}: the value is missing; --missing drop leaves out incomplete rows, "
            f"and --exclude the columns with gaps ({columns})"
        )


def read(arguments: Namespace) -> Table:
    suffix = arguments.file.suffix.lower()
    try:
        if suffix in (".npy", ".npz"):
            table = _read_arrays(arguments)
        elif suffix in (".parquet", ".pq"):
            table = _read_parquet(arguments)
        elif suffix in (".xlsx", ".xls", ".ods", ".gz", ".zip", ".json"):
            raise ValueError(f"cannot read {suffix} files; use CSV, TSV, .npy, .npz or Parquet")
        else:
            from shrinkage.cli.delimited import read_delimited

            table = read_delimited(arguments)
        _require_complete(table, arguments.missing)
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}") from None
    return table
