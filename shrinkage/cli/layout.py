"""Tell observations from titles, headers, comments and summaries. Masks here run over the rows."""

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array
from shrinkage._tables.date_patterns import LOOKS_DATED
from shrinkage.cli.cells import NUMBER, TEXT, Cells
from shrinkage.cli.signals import counts_rows

# DATA may have gaps or faults. A BREAK is text without numbers, which cannot stand inside a table.
# NOTED_NAMES is a comment that would do as a header, as numpy writes one.
BLANK, COMMENT, NOTED_NAMES, NAMES, BREAK, REMARK, DATA = np.arange(7, dtype=np.uint8)
SUMMARY = r"(?i)^(sum|mean|average|avg|median|variance|std|st\w*[ .]*dev\w*|transform|t?codes?)\W*$"
STATISTIC = r"(?i)^(sd|sem?|var|min(imum)?|max(imum)?|n|count|cv)\W*$"  # or a state, or a gene


def _has(text: pl.Series, pattern: str) -> Array:
    return text.str.contains(pattern).to_numpy(writable=True)


def _summaries(labels: pl.Series, fillers: Array) -> Array:
    """Rows of totals or statistics. `fillers` may stand among those that close a table."""
    summary = _has(labels, SUMMARY)
    summary[summary] = labels.filter(summary).is_unique()  # A category would repeat.
    summary |= _has(labels, r"(?i)^(grand |sub-? ?)?totals?\W*$")
    closing = summary | _has(labels, STATISTIC)
    closing &= np.logical_and.accumulate((closing | fillers)[::-1])[::-1]
    # A lone "Max" or "SD" may be a name.
    return summary | (np.logical_or.accumulate(closing) & (closing.sum() > 1))


def roles(cells: Cells, lengths: Array) -> tuple[Array, Array]:
    """The role of each row, judged beside those in the middle; and the columns of numbers."""
    kinds, width, first = cells.kinds, cells.kinds.shape[1], cells.text(0, numbers=False)
    filled, texts = (kinds > 0).sum(1, np.int32), (kinds == TEXT).sum(1, np.int32)
    counted = (kinds == NUMBER).any(1)
    comment = _has(first, "^(#|%|//|!)") & (kinds[:, 0] == TEXT)
    comment &= counted[~comment].any()  # Otherwise the rows are labelled #1, #2, ...
    if not len(sample := np.flatnonzero(counted & ~comment & (lengths == width))):
        raise ValueError("found no rows of numbers")
    sample = sample[len(sample) // 2 :][:30]
    numeric = (kinds[sample] == NUMBER).sum(0) > (kinds[sample] == TEXT).sum(0)
    lead = int(kinds[sample].any(0).argmax())
    labels, keys = cells.text(lead, numbers=False) if lead else first, cells.values[:, lead]
    dated, uneven = _has(labels, LOOKS_DATED), lengths != width
    indexed = dated[sample].mean() > 0.5 or (numeric.sum() > 1 and counts_rows(keys[sample]))
    numeric[lead] &= not indexed
    numbers, words = (((kinds == kind) & numeric).sum(1, np.int32) for kind in (NUMBER, TEXT))

    # Among dates or counts, a label without a digit marks a row that is no observation.
    stray = indexed & (kinds[:, lead] == TEXT) & ~_has(labels, r"\d")
    fillers = (numbers == 0) | np.isin(keys, [0.25, 0.5, 0.75])
    stray |= _summaries(labels.set(pl.Series(dated), ""), fillers)
    solid = (numbers > words) & (lengths >= width) & (filled >= min(3, filled[sample].min()))
    early = ~np.logical_or.accumulate(solid & ~stray & ~comment) & ~dated
    broad = (filled >= min(2, numeric.sum())) | (~uneven & (kinds[:, -1] == TEXT))
    broad &= early & (lengths >= width - 1)
    names = broad & ((((words > 0) | (texts > 1)) & (numbers == 0)) | (stray & solid))
    if not (2 * filled[names] >= numeric.sum()).any():
        names = broad & uneven & ~numeric[lead]  # R's header over row names, if it is all numbers
    prose = ((words > 0) | uneven | stray) & (texts > 0) & ~dated
    tests = {
        BLANK: filled == 0,
        NOTED_NAMES: comment & names & (~uneven | (_has(first, "^#$") & (lengths == width + 1))),
        COMMENT: comment,
        NAMES: names,
        BREAK: prose & (numbers == 0),
        REMARK: stray | (uneven & ((prose & (numbers <= words)) | (early & ~names.any()))),
    }
    return np.select(list(tests.values()), list(tests), DATA), np.flatnonzero(numeric)
