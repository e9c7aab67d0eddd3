"""Tell observations from titles, headers, comments and summaries. Masks here run over the rows."""

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage._tables.date_patterns import LOOKS_DATED
from shrinkage.cli.cells import NUMBER, TEXT, Cells, matches
from shrinkage.cli.signals import counts_rows

# DATA may have gaps or faults. A BREAK is text without numbers, which cannot stand inside a table.
# NOTED_NAMES is a comment that would do as a header, as numpy writes one.
BLANK, COMMENT, NOTED_NAMES, NAMES, BREAK, REMARK, DATA = np.arange(7, dtype=np.uint8)
SUMMARY = r"(?i)^(sum|mean|average|avg|median|variance|std|st\w*[ .]*dev\w*|transform|t?codes?)\W*$"
STATISTIC = r"(?i)^(sd|sem?|var|min(imum)?|max(imum)?|n|count|cv)\W*$"  # or a state, or a gene


def _summaries(labels: pl.Series, fillers: Array) -> Array:
    """Rows of totals or statistics. `fillers` may stand among those that close a table."""
    summary = matches(labels, SUMMARY)
    summary[summary] = labels.filter(summary).is_unique()  # A category would repeat.
    summary |= matches(labels, r"(?i)^(grand |sub-? ?)?totals?\W*$")
    closing = summary | matches(labels, STATISTIC)
    closing &= np.logical_and.accumulate((closing | fillers)[::-1])[::-1]
    # A lone "Max" or "SD" may be a name.
    return summary | (np.logical_or.accumulate(closing) & (closing.sum() > 1))


def roles(cells: Cells, lengths: Array) -> tuple[Array, Array]:
    """The role of each row, judged beside those in the middle; and the columns of numbers."""
    kinds = cells.kinds
    width = kinds.shape[1]
    first = cells.words_in(0)
    is_number = kinds == NUMBER
    is_text = kinds == TEXT
    filled = (kinds > 0).sum(1, np.int32)
    texts = is_text.sum(1, np.int32)
    has_number = is_number.any(1)
    uneven = lengths != width
    comment = matches(first, "^(#|%|//|!)") & is_text[:, 0]
    comment &= ~(matches(first, "^##+$") & has_number)  # Excel's mark for a narrow cell
    comment &= has_number[~comment].any()  # Otherwise the rows are labelled #1, #2, ...
    sample = np.flatnonzero(has_number & ~comment & ~uneven)
    if not sample.size:
        raise ValueError("found no rows of numbers")
    sample = sample[sample.size // 2 :][:30]
    numeric = is_number[sample].sum(0) > is_text[sample].sum(0)
    lead = int(kinds[sample].any(0).argmax())
    labels = cells.words_in(lead)
    keys = cells.values[:, lead]
    dated = matches(labels, LOOKS_DATED)
    indexed = dated[sample].mean() > 0.5 or (numeric.sum() > 1 and counts_rows(keys[sample]))
    numeric[lead] &= not indexed
    count = numeric.sum()
    numbers = (is_number & numeric).sum(1, np.int32)
    words = (is_text & numeric).sum(1, np.int32)
    no_numbers = numbers == 0
    has_words = words > 0

    # Among dates or counts, a label without a digit marks a row that is no observation.
    marked = indexed & is_text[:, lead] & ~matches(labels, r"\d")
    fillers = no_numbers | np.isin(keys, [0.25, 0.5, 0.75])
    marked |= _summaries(labels, fillers)
    full_row = (numbers > words) & (lengths >= width) & (filled >= filled[sample].min(initial=3))
    above_table = ~np.logical_or.accumulate(full_row & ~marked & ~comment) & ~dated
    wide_enough = (filled >= min(2, count)) | (~uneven & is_text[:, -1])
    wide_enough &= above_table & (lengths >= width - 1)
    names = wide_enough & (((has_words | (texts > 1)) & no_numbers) | (marked & full_row))
    if not (2 * filled[names] >= count).any():
        # R's header over row names, if it is all numbers.
        names = wide_enough & uneven & ~numeric[lead]
    sentence = (has_words | uneven | marked) & (texts > 0) & ~dated
    tests = {
        BLANK: filled == 0,
        NOTED_NAMES: comment & names & (~uneven | (matches(first, "^#$") & (lengths == width + 1))),
        COMMENT: comment,
        NAMES: names,
        BREAK: sentence & no_numbers,
        REMARK: marked
        | (uneven & ((sentence & (numbers <= words)) | (above_table & ~names.any()))),
    }
    return np.select(list(tests.values()), list(tests), DATA), np.flatnonzero(numeric)
