"""The commands `estimate`, `compare` and `tables`."""

import re
import sys
from argparse import Namespace
from typing import Any

import shrinkage
from shrinkage._spiked import tables as stored
from shrinkage._support.labels import listed
from shrinkage.cli.reading import read
from shrinkage.cli.series import observations
from shrinkage.cli.table import Table
from shrinkage.cli.writing import check_destination, write_matrix

CODE = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def load(arguments: Namespace) -> tuple[Table, dict[str, Any]]:
    notes: list[str] = []
    arguments.timed = arguments.prices or getattr(arguments, "half_life", None) is not None
    arguments.codes = [float(x.replace(",", ".")) for x in arguments.na if CODE.fullmatch(x)]
    try:
        table = observations(read(arguments, notes), arguments, notes)
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}") from None
    for note in notes:
        _say(note)
    rows, columns = table.values.shape[-2:]
    _say(f"using {rows} rows and {columns} columns: {listed(table.names, 100)}")
    return table, {
        name: getattr(arguments, name) for name in ("missing", "assume_centered", "rows")
    }


def estimate(arguments: Namespace) -> None:
    check_destination(arguments.output, arguments.file)
    table, options = load(arguments)
    if arguments.half_life is not None:
        options["weights"] = shrinkage.exponential_weights(
            table.values.shape[-2], arguments.half_life
        )
    covariance = shrinkage.estimate(
        table.values,
        method=arguments.method,
        loss=arguments.loss,
        outliers=arguments.outliers,
        **options,
    )
    _say(repr(covariance))
    if covariance.outliers:
        _say(f"the outliers are rows {listed(table.rows[list(covariance.outliers)])} of the file")
    write_matrix(getattr(covariance, arguments.what), table.names, arguments.output)


def compare(arguments: Namespace) -> None:
    table, options = load(arguments)
    print(shrinkage.compare(table.values, **options))


def tables(arguments: Namespace) -> None:
    folder, fresh = arguments.out or stored.FOLDER, stored.compute_all(progress=True)
    if not arguments.check:
        stored.write(fresh, folder)
        print(f"wrote {len(fresh)} tables to {folder}")
    elif faults := stored.differences(fresh, folder):
        raise ValueError("\n".join(faults))
    else:
        print(f"all {len(fresh)} tables agree with fresh ones")
