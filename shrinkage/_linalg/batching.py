"""Work through a batch in chunks that fit the cache."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors, Gatherer
from shrinkage._support.inputs import ItemError, working_dtype
from shrinkage._support.parallel import Progress, run_chunks

CHUNK_VALUES = 1 << 18
FEWEST_SMALL = 16  # Small matrices go in at least this many at a time, to fill the SIMD lanes.


def room_for_rows(rows: int, p: int) -> int:
    """About how many values the fit of one item holds at a time: half its rows, and its vectors."""
    return (rows // 2 + min(rows, p)) * p


def chunk_size(values: int) -> int:
    """How many items to take at once, if each needs room for so many values."""
    return max(CHUNK_VALUES // max(values, 1), FEWEST_SMALL if values < CHUNK_VALUES // 2 else 1)


def batch_chunk_size(values: int, batch: Sequence[int]) -> int:
    """A `batch` that is worth two threads is halved.

    Its chunks may then grow to twice the usual size, since larger ones wait less for the GIL.
    """
    half = (math.prod(batch) + 1) // 2
    return min(chunk_size(values // 2), max(CHUNK_VALUES // values, half))


def items_of(array: Array, axes: int, chunk: slice) -> Array:
    """A slice of the flattened leading axes, which never copies the rest of the batch."""
    batch = array.shape[:-axes]
    if len(batch) <= 1 or array.flags.c_contiguous:
        return array.reshape(-1, *array.shape[-axes:])[chunk]
    return array[np.unravel_index(np.arange(chunk.start, chunk.stop), batch)]


def for_chunks(
    task: Callable[[slice], object],
    batch: tuple[int, ...],
    most: int,
    workers: int | None,
    progress: Progress,
) -> None:
    """Run `task` over the batch, and name the item in any error."""

    def run(chunk: slice) -> None:
        try:
            task(chunk)
        except ItemError as error:
            raise ItemError(error.fault, chunk.start + error.item, batch) from None

    if math.prod(batch) > 2 * most:
        # glibc returns freed memory to the system until it has seen a block of half that size
        # freed. Each chunk would fault its pages in again, which takes a third of its time.
        np.empty(8 * CHUNK_VALUES)  # test_the_chunks_of_a_batch_reuse_their_memory
    run_chunks(run, math.prod(batch), most, workers, progress)


def fit_batch(
    fit: Callable[[slice], Factors],
    array: Array,
    most: int,
    workers: int | None,
    progress: Progress,
) -> Factors:
    """Gather the factors of every item of `array`, of shape (..., rows, p) or (..., p, p)."""
    batch = array.shape[:-2]
    rows, p = array.shape[-2:]
    total = math.prod(batch)
    if 0 < total <= most:
        parts = []
        for_chunks(lambda chunk: parts.append(fit(chunk)), batch, most, workers, progress)
        return parts[0].reshaped(batch)
    whole = Gatherer((total,), min(rows, p), p, working_dtype(array))
    for_chunks(lambda chunk: whole.add((chunk,), fit(chunk)), batch, most, workers, progress)
    return whole.result().reshaped(batch)
