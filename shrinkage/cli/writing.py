"""Write results as labelled CSV or as ``.npy``."""

import csv
import io
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.atomic import replacing


def check_destination(arguments: Namespace) -> None:
    """Refuse a bad output path before any work is done."""
    output = arguments.output
    if output is None:
        return
    suffix = output.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".npy", ".npz", ""):
        raise ValueError(f"cannot write {output.suffix} files; use .csv, .tsv, .npy or .npz")
    if suffix == ".npz" and arguments.what != "matrix":
        raise ValueError(
            f"an .npz file holds the whole estimate; write the {arguments.what} as .npy or .csv"
        )
    if output.exists() and any(file.exists() and output.samefile(file) for file in arguments.files):
        raise ValueError(f"the output {output} would replace the input")


def as_text(label: str) -> str:
    """Keep a spreadsheet from running a label as a formula."""
    return re.sub(r"^(?=\s*[-=+@]|[\t\r])", "'", label)


def write_rows(rows: Iterable[Sequence[object]], output: Path | None) -> None:
    if output is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
        return
    delimiter = "\t" if output.suffix.lower() == ".tsv" else ","
    with replacing(output) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
        text.detach()


def write_matrix(
    matrix: Array,
    names: list[str],
    items: list[str],
    output: Path | None,
    row_names: list[str] | None = None,
) -> None:
    """In a table, the matrices of a batch are stacked, with their `items` in a first column.

    The rows have the `names` of the columns, unless they have their own.
    """
    if output is not None and output.suffix.lower() == ".npy":
        with replacing(output) as stream:
            np.save(stream, matrix)
        return
    header = list(map(as_text, names))
    labels = list(map(as_text, row_names or names))
    batch = matrix.shape[:-2]
    keys = [[as_text(item)] for item in items] if batch == (len(items),) else np.ndindex(batch)
    body = (
        [*key, label, *row.tolist()]
        for key, one in zip(keys, matrix.reshape(-1, *matrix.shape[-2:]), strict=True)
        for label, row in zip(labels, one, strict=True)
    )
    write_rows(chain([["item"] * len(batch) + ["", *header]], body), output)
