"""Write results as labelled CSV or as ``.npy``."""

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.atomic import replacing


def check_destination(output: Path | None, source: Path, what: str) -> None:
    """Refuse a bad output path before any work is done."""
    if output is None:
        return
    if output.suffix.lower() not in (".csv", ".tsv", ".txt", ".npy", ".npz", ""):
        raise ValueError(f"cannot write {output.suffix} files; use .csv, .tsv, .npy or .npz")
    if output.suffix.lower() == ".npz" and what != "matrix":
        raise ValueError(f"an .npz file holds the whole estimate; write the {what} as .npy or .csv")
    if output.exists() and source.exists() and output.samefile(source):
        raise ValueError(f"the output {output} would replace the input")


def as_text(label: str) -> str:
    """Keep a spreadsheet from running a label as a formula."""
    return (
        "'" + label
        if label.lstrip().startswith(("=", "+", "-", "@")) or label[:1] in ("\t", "\r")
        else label
    )


def write_rows(rows: Iterable[Sequence[object]], output: Path | None) -> None:
    if output is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
        return
    delimiter = "\t" if output.suffix.lower() == ".tsv" else ","
    with replacing(output) as stream:
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
        text.detach()


def write_matrix(matrix: Array, names: list[str], output: Path | None) -> None:
    if output is not None and output.suffix.lower() == ".npy":
        with replacing(output) as stream:
            np.save(stream, matrix)
        return
    if matrix.ndim > 2:
        raise ValueError("a batch of matrices does not fit a table; write it to .npy or .npz")
    labels = [as_text(name) for name in names]
    body = ([label, *row.tolist()] for label, row in zip(labels, matrix, strict=True))
    write_rows(chain([["", *labels]], body), output)
