"""Read a file of observations, by its suffix. Array files need no extra."""

from argparse import Namespace
from typing import Any

import numpy as np
from numpy.lib import format as npy

from shrinkage._kernels.jit import Array
from shrinkage._support.extras import needs
from shrinkage._tables.arrays import read_rows
from shrinkage._tables.labels import listed
from shrinkage.cli.table import Table, choose, numbered, positions

TEXT = ("", ".csv", ".tsv", ".txt", ".dat", ".gz", ".bz2", ".xz", ".zip")
UNKNOWN = "its format is unknown; use delimited text, Excel, Parquet, .npy or .npz"


def _outline(archive: Any, key: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, order and type of a member, which stays unread."""
    with archive.zip.open(f"{key}.npy") as stream:
        old = npy.read_magic(stream) == (1, 0)
        return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)


def _read_archive(arguments: Namespace) -> Table:
    """The wanted array of an .npz file, with any lists of text that could name its columns."""
    with arguments.file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
        members = {key: _outline(archive, key) for key in archive}
        keys = [key for key, (shape, *_) in members.items() if shape[1:]] or list(members)
        key = arguments.key or (keys[0] if len(keys) == 1 else "X")
        if key not in members:
            raise ValueError(f"choose one of its arrays with --key: {listed(members)}")
        if len(members) > 1:
            arguments.notes.append(f"read the array {key!r}")
        texts = [archive[name] for name, (*_, dtype) in members.items() if dtype.kind == "U"]
        return _array_table(archive[key], texts, arguments)


def _array_table(loaded: Array, texts: list[Array], arguments: Namespace) -> Table:
    values = read_rows(loaded).values[..., arguments.skip_rows : arguments.last_row, :]
    values = values.mT if arguments.transpose else values
    *batch, rows, p = values.shape
    distinct = [text.tolist() for text in texts if text.shape == (p,) == np.unique(text).shape]
    names = distinct[0] if len(distinct) == 1 else numbered(p)
    roles = {}
    skipped = {}
    if "weights" in arguments.roles and not batch:
        j, *_ = positions([arguments.weights], names)
        roles["weights"] = values[:, j]
        skipped[j] = "it gives the weights"
    first = 1 if arguments.transpose else arguments.skip_rows + 1
    table = Table(values, names, np.arange(rows) + first, roles)
    return table.chosen(choose(names, arguments, skipped))


def read(arguments: Namespace) -> Table:
    """The signals in a file."""
    suffix = arguments.file.suffix.lower()
    if suffix in (".json", ".jsonl", ".xml", ".html"):
        raise ValueError(UNKNOWN)
    try:
        if suffix == ".npz":
            return _read_archive(arguments)
        if suffix == ".npy":
            with arguments.file.open("rb") as stream:
                return _array_table(npy.read_array(stream), [], arguments)
        with needs("files"):
            from shrinkage.cli import formats, signals
        cells = formats.READERS.get(suffix, formats.read_text)(arguments)
    except (UnicodeError, LookupError) as error:
        advice = f"cannot read it as text ({error}); name its encoding with --encoding"
        raise ValueError(advice if suffix in TEXT else f"{UNKNOWN}, or give --encoding") from None
    except (ValueError, TypeError, MemoryError, ImportError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        if getattr(error, "filename", None):
            raise
        if "can't start new thread" in str(error):  # There is no room for its stack.
            raise MemoryError from error
        raise ValueError(f"it is damaged, or not what its name says ({error})") from error
    return signals.to_table(cells, arguments)
