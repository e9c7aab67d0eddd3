"""Type and parse cells. They go to polars as one long column, so that width costs nothing extra."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage._tables.date_patterns import LOOKS_DATED
from shrinkage.cli.table import as_slice

Parser = Callable[[pl.Series], tuple[Array, Array]]
THREADS = 2  # One thread splits about as fast as two parse.
EMPTY, MISSING, NUMBER, TEXT, FAULT = range(5)
GAP = r"(?i)^(n/?a|#n/a.*|<na>|nan|null|none|--?|[–—?]|\.\.?)$"
ZERO = r"(?i)^(false|\p{Sc}\s*-|-\s*\p{Sc})$"
# Such as "1.5 kg", Excel's #REF!, or a number with the other decimal mark.
MEANT_AS_NUMBER = r"^([-+<>~]?(\d*[.,]\d+\s?[^\d\s]{0,4}|\d+\s[^\d\s]{1,4})|#[A-Z/0]+[!?])$"


class Chunk(NamedTuple):
    lines: Array  # each row's number in the file
    rows: pl.Series  # the list of its cells


def matches(text: pl.Series, pattern: str) -> Array:
    return text.str.contains(pattern).to_numpy(writable=True)


def spelling(mark: str) -> str:
    """A pattern for the numbers that people write with this decimal mark."""
    whole = rf"([1-9][0-9]?[0-9]?([{',.'.replace(mark, '')}'’\s][0-9]{{3}})+|[0-9]+)"
    digits = rf"({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    currency = r"\p{Sc}"
    amount = rf"[-+−]?({currency}\s*[-−]?)?{digits}\s?[%{currency}]?"
    return rf"^\s*({amount}|{currency}?\s*\({amount}\)%?)\s*$"


def _parse_formatted(
    cells: pl.Series, mark: str, gaps: list[str], dash: bool
) -> tuple[Array, Array]:
    """As `parse`, for the few cells that are no plain numbers: $1,200, (3.5), 4%, n/a or text."""
    signed = cells.str.extract(spelling(mark), 0).str.replace("[(−]", "-")
    digits = signed.str.replace_all(f"[^-+0-9eE{mark}]", "").str.replace(",", ".")
    divisors = np.where(matches(cells, "%"), 100, 1)
    values = digits.cast(pl.Float64, strict=False).to_numpy() / divisors
    values[matches(cells, f"{ZERO}|^-$" if dash else ZERO)] = 0
    values[matches(cells, "(?i)^true$")] = 1
    is_fault = matches(cells, MEANT_AS_NUMBER) & ~matches(cells, LOOKS_DATED)  # but not 2021 Jan
    is_code = cells.is_in(gaps).to_numpy()
    tests = [matches(cells, "^$"), is_code, ~np.isnan(values), matches(cells, GAP), is_fault]
    kinds = np.select(tests, [EMPTY, MISSING, NUMBER, MISSING, FAULT], TEXT)
    return np.where(is_code, np.nan, values), kinds


def parse(cells: pl.Series, mark: str, gaps: list[str], dash: bool) -> tuple[Array, Array]:
    """The values and kinds of `cells`. With `dash`, a lone "-" is an accountant's zero."""
    plain = cells if mark == "." else cells.str.replace_many([".", ","], ["!", "."])
    if matches(plain.tail(1000), r"^ | $").any():  # Only a shortcut: the rest are stripped below.
        plain = plain.str.strip_chars()
    values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    kinds = np.full(len(cells), NUMBER, np.uint8)
    others = np.flatnonzero(np.isnan(values))
    kinds[others] = TEXT
    # Dates and times are the bulk of the text, and need no closer look.
    text = cells[others]
    unsure = others[~matches(text, r"[0-9][-/:][0-9]") | text.is_in(gaps).to_numpy()]
    values[unsure], kinds[unsure] = _parse_formatted(
        cells[unsure].str.strip_chars(), mark, gaps, dash
    )
    return values, kinds


class Cells(NamedTuple):
    lines: Array  # each row's number in the file
    values: Array  # (rows, columns), NaN where there is no number
    kinds: Array
    words: pl.DataFrame  # the line, column and word of each cell of text
    names: Sequence[str] = ()  # none without a header
    indexes: int = 0  # how many leading columns the file itself declares to be labels
    preamble: Sequence[str] = ()

    def take(self, rows: Array) -> "Cells":
        at = as_slice(rows)
        lines = self.lines[at]
        words = self.words.filter(np.isin(self.words["line"], lines))
        return Cells(lines, self.values[at], self.kinds[at], words)

    def words_in(self, j: int) -> pl.Series:
        """The text in column `j`, and "" in its other cells."""
        lines, _, words = self.words.filter(column=j)
        count = len(self.lines)
        if len(words) == count:  # as in a column of dates
            return words
        return pl.repeat("", count, eager=True).scatter(self.lines.searchsorted(lines), words)

    def text(self, j: int) -> pl.Series:
        """Column `j` as text, with its numbers."""
        words = self.words_in(j)
        is_word = words != ""
        if is_word.all():
            return words
        numbers = pl.Series(self.values[:, j], nan_to_null=True).cast(pl.String)
        return words.zip_with(is_word, numbers.str.strip_suffix(".0").fill_null(""))

    def typed(self, j: int) -> pl.Series:
        """Column `j` as text if it holds any, and otherwise as numbers."""
        return self.text(j) if j in self.words["column"] else pl.Series(self.values[:, j])


def _lay_out(chunk: Chunk, width: int, parser: Parser) -> tuple[Cells, Array]:
    """A chunk's cells, cut or padded to `width`, and the length of each row."""
    rows = chunk.rows
    lengths = rows.list.len().to_numpy()
    if (lengths != width).any():
        # Empty cells past the end do not count.
        overflows = matches(rows.list.slice(width).list.join(""), r"\S")
        lengths = np.where(overflows, lengths, lengths.clip(max=width))
        rows = rows.list.gather(list(range(width)), null_on_oob=True)
    cells = rows.explode().fill_null("")
    values, kinds = parser(cells)
    is_word = kinds >= TEXT
    # Labels such as NA or 0050 only look like gaps or numbers, and long ones would lose digits.
    is_word[::width] |= matches(rows.list.first(), r"^(NA|0\d+|\d{16,})$")
    at = np.flatnonzero(is_word)
    row, column = np.divmod(at, width)
    word = cells[at].str.strip_chars() + ""  # The copy lets the chunk go.
    words = pl.DataFrame({"line": chunk.lines[row], "column": column, "word": word})
    return Cells(chunk.lines, values, kinds, words), lengths.astype(np.int32)


def gather(top: Chunk, rest: Iterable[Chunk], parser: Parser) -> tuple[Cells, Array]:
    """A file's cells, at the width of the rows that hold most numbers; and each row's length."""
    counts = top.rows.list.len().to_numpy().astype(int)
    _, kinds = parser(top.rows.explode())
    numbers = np.add.reduceat(kinds == NUMBER, counts.cumsum() - counts, dtype=int)
    width = max(1, int(np.bincount(counts, numbers**2).argmax()))  # Short settings weigh little.
    buffers = [bytearray() for _ in range(4)]
    words = []
    with ThreadPoolExecutor(THREADS) as pool:
        jobs = (pool.submit(_lay_out, chunk, width, parser) for chunk in chain([top], rest))
        ahead = deque(islice(jobs, THREADS))
        while ahead:
            ahead.extend(islice(jobs, 1))
            cells, lengths = ahead.popleft().result()
            words.append(cells.words)
            for buffer, part in zip(buffers, (*cells[:3], lengths), strict=True):
                buffer += part.data  # It grows in place; joining arrays needs twice the room.
    lines, values, kinds, lengths = map(np.frombuffer, buffers, (int, float, np.uint8, np.int32))
    # numpy sums short rows several times faster when they are stored by column.
    grid = values.reshape(-1, width), kinds.reshape(-1, width).copy("F" if width < 30 else "C")
    return Cells(lines, *grid, pl.concat(words)), lengths
