"""Get cells from text, a workbook or Parquet."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from shrinkage._support.extras import needs
from shrinkage._tables.reading import column_numbers
from shrinkage.cli.cells import MISSING, NUMBER, TEXT, Cells, Chunk, gather, parse
from shrinkage.cli.delimited import decimal_mark, split
from shrinkage.cli.header import cut_table
from shrinkage.cli.table import row_numbers

ACCOUNTING = r"^\s*(\p{Sc}?\s*\(\p{Sc}?[\d.,]+\)\s*|\p{Sc}\s*-\s*|-\s\s+)$"


def _unzip(path: Any, mode: str) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files; unpack the one to read")
    return archive.open(names[0])


OPENERS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _unzip}


def _table(chunks: Iterator[Chunk], arguments: Namespace) -> Cells:
    top = next(chunks, None)
    if top is None or not top.rows.explode().str.contains(r"\S").any():
        raise ValueError("the file is empty")
    mark = arguments.decimal or decimal_mark(top.rows, arguments.delimiter)
    dash = top.rows.explode().str.contains(ACCOUNTING).any()
    cells, lengths = gather(top, chunks, partial(parse, mark=mark, gaps=arguments.na, dash=dash))
    return cut_table(cells, lengths, top.rows, arguments)


def read_text(arguments: Namespace) -> Cells:
    opener: Any = OPENERS.get(arguments.file.suffix.lower(), open)
    raw = sys.stdin.buffer if str(arguments.file) == "-" else opener(arguments.file, "rb")
    with raw, io.TextIOWrapper(raw, arguments.encoding) as stream:
        return _table(split(stream, arguments), arguments)


def _holds_numbers(rows: list[list[Any]]) -> bool:
    return sum(any(type(x) in (int, float) for x in row) for row in rows) > 1


def _as_text(rows: list[list[Any]], mark: str) -> pl.Series:
    """As a CSV file with this decimal mark would have them. An error has its text in `value`."""

    def spelled(cell: Any) -> str:
        if isinstance(cell, float):
            return str(cell).removesuffix(".0").replace(".", mark)
        return str(getattr(cell, "value", cell))

    return pl.Series([list(map(spelled, row)) for row in rows], dtype=pl.List(str))


def read_workbook(arguments: Namespace) -> Cells:
    with needs("files"):
        from python_calamine import CalamineWorkbook
    with arguments.file.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = [name for name in book.sheet_names if name.lower() == (arguments.sheet or name).lower()]
    # Without `preserve_errors`, the like of #DIV/0! would pass for an empty cell.
    sheets = [
        book.get_sheet_by_name(name).to_python(skip_empty_area=False, preserve_errors=True)
        for name in names
    ]
    sheets = [rows for rows in sheets if len(names) == 1 or _holds_numbers(rows)]
    if len(sheets) != 1:
        raise ValueError(f"choose a sheet with --sheet: {', '.join(book.sheet_names)}")
    rows = sheets[0][arguments.skip_rows : arguments.last_row]
    text = _as_text(rows, ".")
    arguments.decimal = arguments.decimal or decimal_mark(text, ",")
    if arguments.decimal == ",":  # The true numbers must follow those that were typed as text.
        text = _as_text(rows, ",")
    return _table(iter([Chunk(row_numbers(rows, arguments.skip_rows), text)]), arguments)


def read_parquet(arguments: Namespace) -> Cells:
    with needs("files"), arguments.file.open("rb") as stream:
        import pandas
        import pyarrow  # noqa: F401 (pandas' own error would not name the extra)

        frame = pandas.read_parquet(stream, engine="pyarrow")
    is_numbered = isinstance(frame.index, pandas.RangeIndex) and frame.index.name is None
    levels = [] if is_numbered else [name or "" for name in frame.index.names]
    names = [" ".join(map(str, np.atleast_1d(name))) for name in [*levels, *frame.columns]]
    frame = frame.reset_index(drop=is_numbered, allow_duplicates=True)
    frame = frame.iloc[arguments.skip_rows : arguments.last_row]
    lines = row_numbers(frame, arguments.skip_rows)
    values = np.empty(frame.shape, float, "F")
    kinds = np.empty(frame.shape, np.uint8, "F")
    words = pl.DataFrame(schema={"line": int, "column": int, "word": str})
    for j, (_, column) in enumerate(frame.items()):
        numbers = column_numbers(column)
        if numbers is None:
            spelled = column.map(str) if column.dtype == object else column.astype(str)
            text = pl.Series(spelled.where(column.notna(), ""), dtype=pl.String)
            numbers, own_kinds = parse(text, arguments.decimal or ".", arguments.na, False)
            own_words = pl.DataFrame({"line": lines, "column": j, "word": text}, words.schema)
            words.extend(own_words.filter(own_kinds >= TEXT))
        else:
            own_kinds = np.where(np.isnan(numbers), MISSING, NUMBER)
        values[:, j] = numbers
        kinds[:, j] = own_kinds
    return Cells(lines, values, kinds, words, names, len(levels))


READERS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    ".parquet": read_parquet,
    ".pq": read_parquet,
}
