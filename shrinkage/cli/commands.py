"""The commands that read a file, and `tables`."""

import sys
from argparse import Namespace
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import shrinkage
from shrinkage._kernels.jit import Array
from shrinkage._spiked import tables as stored
from shrinkage._support.options import OPTIONS
from shrinkage._tables.arrow import Names
from shrinkage._tables.dates import rows_before
from shrinkage._tables.labels import labelled, listed
from shrinkage._tables.table import Table as Labelled
from shrinkage.cli.arguments import for_file, parse_arguments
from shrinkage.cli.reading import read
from shrinkage.cli.series import observations
from shrinkage.cli.table import Table, numbered
from shrinkage.cli.writing import check_destination, write_matrix


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _read(file: Path, arguments: Namespace) -> dict[str, Table]:
    """Read one file's observations, and say which they are."""
    arguments = for_file(arguments, file)
    try:
        with np.errstate(invalid="ignore"):  # An infinite value is refused later, by its place.
            table = read(arguments)
            if arguments.roles.keys() != table.roles.keys():
                raise ValueError("flags such as --groups need a table with one observation a row")
            runs = observations(table, arguments)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    rows = sum(len(run.rows) for run in runs.values())
    used = f"using {rows} rows and {len(table.names)} columns: {listed(table.names, 100)}"
    prefix = f"{file}: " * (len(arguments.files) > 1)
    for note in dict.fromkeys([*arguments.notes, used]):
        _say(prefix + note)
    return {(prefix + name).removesuffix(": "): run for name, run in runs.items()}


def load(arguments: Namespace) -> dict[str, Table]:
    """The runs of observations in all the files, by name."""
    check_destination(arguments)
    if len(set(arguments.files)) < len(arguments.files):
        raise ValueError("a file is given twice")
    return {name: run for file in arguments.files for name, run in _read(file, arguments).items()}


def _named(table: Table, timed: bool = False) -> Any:
    """So that the library names rows and columns as the file does, and has the dates it needs."""
    if timed and table.dates is not None:
        return labelled(table.values, table.dates, table.names)
    return Labelled(table.values, table.rows, Names(table.names, "numpy"))


def _options(arguments: Namespace, table: Table) -> dict[str, Any]:
    given = vars(arguments) | table.roles
    known = {*OPTIONS, "weights", "groups"}
    return {name: value for name, value in given.items() if name in known and value is not None}


def _target(word: str, names: list[str]) -> Any:
    """What --target names: a kind of target, a saved estimate, or a matrix in a file."""
    kind = word.lower()
    if kind in OPTIONS["target"].choices:
        return kind
    path = Path(word)
    if path.suffix.lower() == ".npz":
        return shrinkage.load(word)
    matrix = read(for_file(parse_arguments(["compare", "--", word]), path))
    own = [name if name in names else name.removeprefix("'") for name in matrix.names]
    return matrix.values if own == numbered(len(own)) else _named(matrix._replace(names=own))


def _write(covariance: Any, names: list[str], items: list[str], arguments: Namespace) -> None:
    _say(repr(covariance))
    if not arguments.output or arguments.output.suffix.lower() != ".npz":
        matrix = np.asarray(getattr(covariance, arguments.what))
        return write_matrix(matrix, names, items, arguments.output)
    labels = import_module("pandas").Index(names) if find_spec("pandas") else covariance.labels
    replace(covariance, labels=labels).save(arguments.output)


def _say_outliers(covariance: shrinkage.Covariance, rows: dict[str, Array]) -> None:
    """Turn their positions into the `rows` of each item's file."""
    for (item, own), at in zip(rows.items(), np.atleast_2d(covariance.outliers), strict=True):
        outliers = own[at[at >= 0].astype(int)].tolist()
        if outliers:
            _say(f"left out as outliers{item}: row {listed(outliers, 100)}")


def estimate(arguments: Namespace) -> None:
    several = arguments.files[1:] or arguments.items or arguments.epochs
    if (several and arguments.groups) or (arguments.items and arguments.epochs):
        raise ValueError("choose one of --groups, --epochs and --items; --groups takes one file")
    runs = load(arguments)
    parts = runs.values()
    X = [_named(run, arguments.timed) for run in parts]
    first, *_ = parts
    options = _options(arguments, first)
    if arguments.epochs:
        options["pool"] = True
    if several and arguments.weights:
        options["weights"] = [run.roles["weights"] for run in parts]
    if arguments.target:
        options["target"] = _target(arguments.target, first.names)
    items = list(runs) if several and not options.get("pool") else []
    if items:
        _say(f"the items are {listed(items, 100)}; messages count them, and their rows, from 0")
    covariance = shrinkage.estimate(X if several else X[0], **options)
    if first.values.ndim == 2:
        pooled = {"": np.hstack([run.rows for run in parts])}
        _say_outliers(covariance, {f" in {item!r}": runs[item].rows for item in items} or pooled)
    _write(covariance, first.names, items, arguments)


def forecast(arguments: Namespace) -> None:
    arguments.missing = "impute"  # A forecast takes gaps as they come.
    (table,) = load(arguments).values()
    X = _named(table, timed=True)
    if table.dates is None and not all(map(str.isdecimal, arguments.at)):
        raise ValueError("the file's dates were not found; give --at a number of rows")
    at = arguments.at
    if any(map(str.isdecimal, at)):
        at = [int(when if when.isdecimal() else rows_before(X, when)) for when in at]
    at = at[0] if len(at) == 1 else at or None
    covariance = shrinkage.forecast(X, horizon=arguments.horizon, at=at)
    _write(covariance, table.names, arguments.at, arguments)


def compare(arguments: Namespace) -> None:
    (table,) = load(arguments).values()
    print(shrinkage.compare(_named(table), **_options(arguments, table)))


def spikes(arguments: Namespace) -> None:
    for name, run in load(arguments).items():
        if name:
            print(f"{name}:", flush=True)
        found = shrinkage.spikes(run.values, arguments.level, **_options(arguments, run))
        print(*found.tables(), sep="\n\n", flush=True)


def denoise(arguments: Namespace) -> None:
    arguments.what = "denoised data"
    (table,) = load(arguments).values()
    if not arguments.transpose:  # Dated rows go back to the order of the file.
        table = table.take(table.rows.argsort())
    clean = shrinkage.denoise(table.values, **_options(arguments, table))
    _say(repr(clean))
    if arguments.transpose:
        write_matrix(clean.data.mT, table.rows.tolist(), [], arguments.output, table.names)
    else:
        labels = table.rows if table.dates is None else table.dates
        levels = (label if isinstance(label, tuple) else [label] for label in labels)
        row_names = [" ".join(str(part).removesuffix(".0") for part in row) for row in levels]
        write_matrix(clean.data, table.names, [], arguments.output, row_names)


def tables(arguments: Namespace) -> None:
    folder = arguments.out or stored.FOLDER
    fresh = stored.compute_all(progress=True)
    if not arguments.check:
        stored.write(fresh, folder)
        print(f"wrote {len(fresh)} tables to {folder}")
        return
    faults = stored.differences(fresh, folder)
    if faults:
        raise ValueError("\n".join(faults))
    print(f"all {len(fresh)} tables agree with fresh ones")
