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
from shrinkage.cli.table import row_numbers

CHUNK = 1 << 21  # characters; parsing takes some twenty times as many bytes
SAMPLED = 20_000  # cells that settle the decimal mark
JOINT = "\x1f"  # ASCII's own separator of cells
ASK = "give the mark with --decimal"


def _delimiter(text: str, arguments: Namespace) -> str:
    """The separator that leaves most characters in numbers, in lines clear of any title."""
    lines = [
        line[:2000].strip(" ") for line in text.split("\n")[:2000] if re.match(r"(?!#)\s*\S", line)
    ]

    middle = lines[len(lines) // 2 :][:30]
    number = f"{spelling('.')}|{spelling(',')}"

    def covered(delimiter: str) -> float:
        rows = csv.reader(middle, delimiter=delimiter, skipinitialspace=True)
        cells = pl.Series([x.strip() for row in rows if row[1:] for x in row], dtype=pl.String)
        return sum(map(len, cells.filter(matches(cells, number))))

    pairs = [i for i, line in enumerate(lines) if re.fullmatch(r"-?\d+(,\d+)?", line)]
    if covered(",") and 2 * len(pairs) > len(lines) and "," not in lines[max(pairs[0] - 1, 0)]:
        if not arguments.decimal:  # It may be one named column.
            raise ValueError(f"its commas may be separators or decimals; {ASK}")
        return "," if arguments.decimal == "." else ";"
    return max(",\t;| ", key=covered)


def decimal_mark(rows: pl.Series, delimiter: str) -> str:
    """The mark that most cells need. Numbers like 1,234 fit both, and cannot settle it alone."""
    cells = rows.explode().tail(SAMPLED)
    is_first = pl.int_ranges(rows.list.len(), eager=True).explode().tail(SAMPLED).to_numpy() == 0
    fits_point = matches(cells, spelling("."))
    fits_comma = matches(cells, spelling(","))
    # A time stamp in the first column may keep its point among decimal commas.
    may_be_stamp = is_first & (delimiter == ";" and matches(cells, ",").any())
    points = np.sum(fits_point & ~fits_comma & ~may_be_stamp)
    commas = np.sum(fits_comma & ~fits_point)
    if points or commas:
        return "," if commas > points else "."
    # Fixed decimals seldom stand beside whole numbers other than a counter, but thousands do.
    first = cells.filter(is_first & fits_point).cast(pl.Int64, strict=False)
    is_counter = is_first & (first.is_sorted() and not first.has_nulls())
    has_whole = matches(cells.filter(~is_counter), r"^-?\d+$").any()
    doubtful = "[.,]" if delimiter == ";" or (has_whole and delimiter != ",") else ","
    for cell in cells.filter(fits_comma & matches(cells, doubtful)):
        raise ValueError(f"{cell!r} may have decimals or thousands; {ASK}")
    return "."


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
    # A header alone may fill a chunk, so two more lines come with it.
    while text := stream.read(CHUNK) + "".join(islice(stream, 3)):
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
            chunk = Chunk(row_numbers(rows, done), rows)
        yield chunk
        done = int(chunk.lines[-1])
