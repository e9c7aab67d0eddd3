"""Split text into cells. Its separator and decimal mark are settled on the first chunk."""

import csv
import io
import re
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from shrinkage.cli.cells import Chunk, matches, spelling

CHUNK = 1 << 21  # characters; parsing takes some twenty times as many bytes
JOINT = "\x1f"  # ASCII's own separator of cells
ASK = "give the mark with --decimal"


def _delimiter(text: str, arguments: Namespace) -> str:
    """The separator that leaves most characters in numbers, in lines clear of any title."""
    lines = [
        line[:2000].strip(" ") for line in text.split("\n")[:2000] if re.match(r"(?!#)\s*\S", line)
    ]

    def covered(delimiter: str) -> float:
        rows = csv.reader(lines[len(lines) // 2 :][:30], delimiter=delimiter, skipinitialspace=True)
        cells = pl.Series([cell for row in rows if row[1:] for cell in row], dtype=pl.String)
        fits = matches(cells, f"{spelling('.')}|{spelling(',')}")
        return sum(len(cell.strip()) for cell in cells.filter(fits))

    pairs = [i for i, line in enumerate(lines) if re.fullmatch(r"-?\d+(,\d+)?", line)]
    if covered(",") and 2 * len(pairs) > len(lines) and "," not in lines[max(pairs[0] - 1, 0)]:
        if not arguments.decimal:  # It may be one named column.
            raise ValueError(f"its commas may be separators or decimals; {ASK}")
        return "," if arguments.decimal == "." else ";"
    return max(",\t;| ", key=covered)


def decimal_mark(rows: pl.Series, delimiter: str) -> str:
    cells = pl.DataFrame({"cell": rows, "at": pl.int_ranges(rows.list.len(), eager=True)})
    cells = cells.explode("cell", "at").tail(20_000)
    cell = pl.col("cell")
    is_first = pl.col("at") == 0
    fits_point = cell.str.contains(spelling("."))
    fits_comma = cell.str.contains(spelling(","))
    has_comma = cell.str.contains(",")
    # A time stamp in the first column may keep its point among decimal commas.
    may_be_stamp = is_first & (delimiter == ";") & has_comma.any()
    votes = cells.select(a=fits_point & ~fits_comma & ~may_be_stamp, b=fits_comma & ~fits_point)
    points, commas = votes.sum().row(0)
    # Fixed decimals seldom stand beside whole numbers, but thousands do.
    whole = cell.str.contains(r"^-?\d+$")
    rises = (cell.filter(whole).cast(pl.Float64, strict=False).diff() >= 0).all().over("at")
    mixed = (whole & ~(is_first & rises)).any() | whole.any().over("at") | (delimiter == ";")
    dotted = mixed & cell.str.contains(r"\.") & (delimiter != ",")
    doubtful = cells.filter(fits_point, fits_comma, has_comma | dotted)
    if len(doubtful) and not (points or commas):
        raise ValueError(f"{doubtful['cell'][0]!r} may have decimals or thousands; {ASK}")
    return "," if commas > points else "."


def _split_quoted(source: Iterator[str], count: int, delimiter: str, done: int) -> Chunk:
    """Split `count` lines, or more if a quoted cell runs on past the last."""
    if delimiter == " ":
        source = (line.expandtabs(1).strip() + "\n" for line in source)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    numbers_in_quotes = re.compile(rf"\n[^{JOINT}]*\d{re.escape(delimiter)}\s*-?\d")
    csv.field_size_limit(2**31 - 1)
    rows = {}
    while reader.line_num < count:
        first = done + reader.line_num + 1
        row = JOINT.join(next(reader))
        if numbers_in_quotes.search(row):
            raise ValueError(f"row {first} leaves a quotation mark open")
        rows[done + reader.line_num] = row
    return Chunk(np.array(list(rows)), pl.Series(list(rows.values())).str.split(JOINT))


def split(stream: TextIO, arguments: Namespace) -> Iterator[Chunk]:
    if arguments.last_row:
        stream = io.StringIO("".join(islice(stream, arguments.last_row)))
    done = len(list(islice(stream, arguments.skip_rows)))
    while True:
        # A header alone may fill a chunk, so two more lines come with it.
        text = stream.read(CHUNK) + "".join(islice(stream, 3))
        if not text:
            return
        if "\0" in text:
            raise UnicodeError("it holds null bytes")
        mark = arguments.delimiter = arguments.delimiter or _delimiter(text, arguments)
        parts = text.split('"')
        quoted = "".join(parts[1::2])
        if mark == " " or "\n" in quoted or mark in quoted or "" in parts[2:-1:2]:
            lines = io.StringIO(text).readlines()
            chunk = _split_quoted(chain(lines, stream), len(lines), mark, done)
        else:  # No quotation mark protects anything.
            whole = pl.Series(["".join(parts).removesuffix("\n")])
            rows = whole.str.split("\n")[0].str.split(mark)
            chunk = Chunk(np.arange(len(rows)) + done + 1, rows)
        yield chunk
        done = int(chunk.lines[-1])
