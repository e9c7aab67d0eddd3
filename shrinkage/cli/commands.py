"""The commands `estimate`, `forecast`, `compare` and `tables`."""

import re
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import shrinkage
from shrinkage._kernels.jit import Array
from shrinkage._spiked import tables as stored
from shrinkage._support.labels import listed
from shrinkage._support.options import OPTIONS
from shrinkage.cli.arguments import parse_arguments
from shrinkage.cli.reading import read
from shrinkage.cli.series import observations
from shrinkage.cli.table import Table
from shrinkage.cli.writing import check_destination, write_matrix


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _read(arguments: Namespace, notes: list[str]) -> Table:
    try:
        table = read(arguments, notes)
        if arguments.grouping and table.groups is None:
            raise ValueError("--groups and --epochs need a table with one observation a row")
        return observations(table, arguments, notes)
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}") from None


def load(arguments: Namespace) -> Table:
    """Read the observations, and say which they are."""
    table = _read(arguments, notes := list[str]())
    rows, columns = table.values.shape[-2:]
    _say(
        "\n".join([*notes, f"using {rows} rows and {columns} columns: {listed(table.names, 100)}"])
    )
    return table


def _framed(values: Array, rows: Any, names: list[str]) -> Any:
    """With labels, the library's warnings and results name rows and columns as the file does."""
    if values.ndim > 2 or not find_spec("pandas"):
        return values
    import pandas

    return pandas.DataFrame(values, pandas.Index(rows), names, copy=False)


def _options(arguments: Namespace, table: Table) -> dict[str, Any]:
    given = {k: v for k, v in vars(arguments).items() if k in OPTIONS and v is not None}
    return given | ({"groups": table.groups} if arguments.groups else {})


def _target(word: str, names: list[str]) -> Any:
    """What --target names: a kind of target, a saved estimate, or a matrix in a file."""
    if word.lower() == "ordered":
        return "ordered"
    if Path(word).suffix.lower() == ".npz":
        return shrinkage.load(word)
    matrix = read(parse_arguments(["compare", "--", word]), [])
    own = [name if name in names else name.removeprefix("'") for name in matrix.names]
    if matrix.values.shape != (len(own), len(own)):
        raise ValueError(f"the target must be square, but {word} has shape {matrix.values.shape}")
    numbered = own == list(map(str, range(len(own))))
    return matrix.values if numbered else _framed(matrix.values, own, own)


def _write(covariance: shrinkage.Covariance, table: Table, arguments: Namespace) -> None:
    def in_the_file(positions: re.Match[str]) -> str:
        rows = table.rows[list(map(int, positions[2].split(", ")))]
        return f"{positions[1]}: the file's {listed(rows.tolist())}"

    _say(re.sub(r"(gross rows were [a-z ]+): (\d+(?:, \d+)*)", in_the_file, repr(covariance)))
    if arguments.output and arguments.output.suffix.lower() == ".npz":
        covariance.save(arguments.output)
    else:
        write_matrix(np.asarray(getattr(covariance, arguments.what)), table.names, arguments.output)


def estimate(arguments: Namespace) -> None:
    check_destination(arguments.output, arguments.file, arguments.what)
    if arguments.epochs and arguments.prices:
        raise ValueError("--prices would take returns across the joins of --epochs")
    table = load(arguments)
    X, options = _framed(table.values, table.rows, table.names), _options(arguments, table)
    if arguments.epochs:
        X, options["pool"] = [epoch for _, epoch in X.groupby(table.groups, sort=False)], True
        table = table._replace(rows=np.concatenate([epoch.index for epoch in X]))
    if arguments.target:
        options["target"] = _target(arguments.target, table.names)
    _write(shrinkage.estimate(X, **options), table, arguments)


def _position(when: str, table: Table) -> int:
    """How many rows lie before `when`."""
    if when.isdecimal():
        return int(when)
    if not re.match(r"\d{4}-\d\d", when):
        raise ValueError(f"--at takes a number of rows, or a date such as 2021-01-31; got {when!r}")
    found = {
        (dates < np.datetime64(when)).sum() for dates in table.times if dates.dtype.kind == "M"
    }
    if len(found) != 1:
        fault = "may have day or month first" if found else "were not found"
        raise ValueError(f"the file's dates {fault}; give --at a number of rows")
    return int(found.pop())


def forecast(arguments: Namespace) -> None:
    check_destination(arguments.output, arguments.file, arguments.what)
    arguments.missing = "impute"  # A forecast takes gaps as they come.
    table = load(arguments)
    at = [_position(when, table) for when in arguments.at or []]
    covariance = shrinkage.forecast(
        _framed(table.values, table.rows, table.names),
        horizon=arguments.horizon,
        at=at[0] if len(at) == 1 else at or None,
    )
    _write(covariance, table, arguments)


def compare(arguments: Namespace) -> None:
    table = load(arguments)
    X = _framed(table.values, table.rows, table.names)
    print(shrinkage.compare(X, **_options(arguments, table)))


def tables(arguments: Namespace) -> None:
    folder, fresh = arguments.out or stored.FOLDER, stored.compute_all(progress=True)
    if not arguments.check:
        stored.write(fresh, folder)
        print(f"wrote {len(fresh)} tables to {folder}")
    elif faults := stored.differences(fresh, folder):
        raise ValueError("\n".join(faults))
    else:
        print(f"all {len(fresh)} tables agree with fresh ones")
