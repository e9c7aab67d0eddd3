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

Chunk = tuple[Array, pl.Series]  # each row's number in the file, and the list of its cells
Parser = Callable[[pl.Series], tuple[Array, Array]]
THREADS = 2  # One thread splits about as fast as two parse.
EMPTY, MISSING, NUMBER, TEXT, FAULT = range(5)
GAP = r"(?i)^(n/?a|#n/a.*|<na>|nan|null|none|--?|[–—?]|\.\.?)$"
# Such as "1.5 kg", Excel's #REF!, or a number with the other decimal mark.
MEANT_AS_NUMBER = r"^([-+<>~]?(\d*[.,]\d+\s?[^\d\s]{0,4}|\d+\s[^\d\s]{1,4})|#[A-Z/0]+[!?])$"


def spelling(mark: str) -> str:
    """A pattern for the numbers that people write with this decimal mark."""
    whole = rf"([1-9][0-9]?[0-9]?([{',.'.replace(mark, '')}'’\s][0-9]{{3}})+|[0-9]+)"
    digits = rf"({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"
    amount = rf"[-+−]?([$€£¥]\s*[-−]?)?{digits}\s?[%$€£¥]?"
    return rf"^\s*({amount}|[$€£¥]?\s*\({amount}\)%?)\s*$"


def parse(cells: pl.Series, mark: str, gaps: list[str], dash: bool) -> tuple[Array, Array]:
    """The values and kinds of `cells`. With `dash`, a lone "-" is an accountant's zero."""
    plain = cells if mark == "." else cells.str.replace_many([".", ","], ["!", "."])
    padded = plain.tail(1000).str.contains(r"^ | $").any()  # Only a shortcut: see `dressed`.
    plain = plain.str.strip_chars() if padded else plain
    values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    kinds = np.full(len(cells), NUMBER, np.uint8)
    kinds[odd := np.flatnonzero(np.isnan(values))] = TEXT
    # Dates and times are the bulk of the text, and are none of what follows.
    unsure = ~(rest := cells[odd]).str.contains(r"[0-9][-/:][0-9]") | rest.is_in(gaps)
    odd, rest = odd[unsure.to_numpy()], rest.filter(unsure).str.strip_chars()
    dressed = rest.filter(fits := rest.str.contains(spelling(mark)))
    bare = dressed.str.replace("[(−]", "-").str.replace_all(f"[^-+0-9eE{mark}]", "")
    values[odd[fits]] = bare.str.replace(",", ".").cast(pl.Float64, strict=False)
    values[odd[fits][dressed.str.contains("%")]] /= 100
    values[odd[rest.str.contains(r"(?i)^(false|[$€£¥]\s*-|-\s*[$€£¥]" + "|-" * dash + ")$")]] = 0
    values[odd[rest.str.contains("(?i)^true$")]] = 1
    kinds[odd[~np.isnan(values[odd])]] = NUMBER
    meant = rest.filter(near := rest.str.contains(MEANT_AS_NUMBER) & ~fits)
    kinds[odd[near][~meant.str.contains(LOOKS_DATED)]] = FAULT  # but not 2021 Jan
    kinds[odd[np.isnan(values[odd]) & rest.str.contains(GAP).to_numpy()]] = MISSING
    kinds[odd[rest.is_in(gaps)]], kinds[odd[rest == ""]] = MISSING, EMPTY
    values[odd[kinds[odd] != NUMBER]] = np.nan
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
        at = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows  # no copy
        return Cells(self.lines[at], self.values[at], self.kinds[at], self.words)

    def text(self, j: int, numbers: bool = True) -> pl.Series:
        """Column `j` as text, with or without its numbers."""
        text = pl.repeat("", len(self.lines), eager=True)
        if numbers and (self.kinds[:, j] == NUMBER).any():
            text = pl.Series(self.values[:, j], nan_to_null=True).cast(pl.String)
            text = text.str.strip_suffix(".0").fill_null("")
        own = np.isin(self.words["line"], self.lines) & (self.words["column"] == j).to_numpy()
        words = self.words.filter(own)
        if len(words) == len(text):
            return words["word"]
        return text.scatter(np.searchsorted(self.lines, words["line"]), words["word"])


def _lay_out(chunk: Chunk, width: int, parser: Parser) -> tuple[Cells, Array]:
    """A chunk's cells, cut or padded to `width`, and the length of each row."""
    lines, cells, counts = chunk[0], chunk[1].explode(), chunk[1].list.len().to_numpy().astype(int)
    (values, kinds), starts = parser(cells), counts.cumsum() - counts
    kept = kinds >= TEXT  # and labels such as NA or 0050, which only look like gaps or numbers
    kept[starts] |= cells[starts].str.contains(r"^(NA|0\d+)$").to_numpy()
    row = np.searchsorted(starts, at := np.flatnonzero(kept), "right") - 1
    word = cells[at].str.strip_chars() + ""  # The copy lets the chunk go.
    words = pl.DataFrame({"line": lines[row], "column": at - starts[row], "word": word})
    if (counts != width).any():
        column = np.arange(len(cells)) - np.repeat(starts, counts)
        ends = np.maximum.reduceat((column + 1) * (kinds != EMPTY), starts)
        at = np.where(np.arange(width) < counts[:, None], starts[:, None] + np.arange(width), -1)
        values, kinds = np.append(values, np.nan)[at], np.append(kinds, np.uint8(EMPTY))[at]
        counts = np.maximum(counts.clip(max=width), ends)  # Empty cells past the end are none.
    return Cells(lines, values, kinds, words), counts.astype(np.int32)


def gather(top: Chunk, rest: Iterable[Chunk], parser: Parser) -> tuple[Cells, Array]:
    """A file's cells, at the width of the rows that hold most numbers; and each row's length."""
    counts = top[1].list.len().to_numpy().astype(int)
    numbers = np.add.reduceat(
        parser(top[1].explode())[1] == NUMBER, counts.cumsum() - counts, dtype=int
    )
    width = max(1, int(np.bincount(counts, numbers**2).argmax()))  # Short settings weigh little.
    buffers, words, chunks = [bytearray() for _ in range(4)], [], chain([top], rest)
    with ThreadPoolExecutor(THREADS) as pool:
        jobs = (pool.submit(_lay_out, chunk, width, parser) for chunk in chunks)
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
