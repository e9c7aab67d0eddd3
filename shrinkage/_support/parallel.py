"""Run chunks of work on all cores.

Each call starts its own threads and the kernels release the GIL. Numba's threading layers and a
global pool both break after a fork, or when users call from several threads.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any

from threadpoolctl import ThreadpoolController

from shrinkage._support.inputs import whole_number
from shrinkage._support.limits import core_quota, usable_cores

Progress = bool | Callable[[int, int], object]

_local = threading.local()


@cache
def _libraries(interface: str) -> Any:
    return ThreadpoolController().select(user_api=interface)


def _blas_threads() -> list[int]:
    return [blas.num_threads for blas in _libraries("blas").lib_controllers]


class _BlasLimit:
    """Most builds of BLAS have one thread count for the process, and OpenMP one for each thread.

    Of overlapping calls, the first holds the process's limit and the others leave it alone. Every
    thread that works sets its own limit on OpenMP; test_the_limit_on_threads_reaches_every_worker.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.before: int | None = None
        self.limiter: Any = None

    def allowed(self) -> int:
        """The most threads that the user's own limits allow."""
        own = getattr(_local, "allowed", None)
        return own or self.before or min([usable_cores(), *_blas_threads()])

    @contextmanager
    def held_at(self, threads: int) -> Iterator[None]:
        allowed = self.allowed()
        threads = min(threads, allowed)
        with ExitStack() as stack:
            if self.lock.acquire(blocking=False):
                stack.callback(self.lock.release)
                stack.callback(setattr, self, "before", None)
                self.before = allowed
                self.limiter = stack.enter_context(_libraries("blas").limit(limits=threads))
            stack.enter_context(_libraries("openmp").limit(limits=threads))
            stack.callback(setattr, _local, "allowed", getattr(_local, "allowed", None))
            _local.allowed = threads
            yield

    def forget_other_threads(self) -> None:
        if self.before and self.limiter:
            self.limiter.restore_original_limits()
        self.lock = threading.Lock()
        self.before = None


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.forget_other_threads)


def single_blas_thread() -> AbstractContextManager[None]:
    """For work that something else has already spread over the cores."""
    return _limit.held_at(1)


def show_progress(done: int, total: int) -> None:
    """Draw a progress bar on standard error."""
    bar = "#" * (30 * done // total)
    print(f"\r[{bar:30}] {done}/{total}", end="\n" * (done == total), file=sys.stderr, flush=True)


def _even_slices(total: int, most: int) -> list[slice]:
    count = math.ceil(total / most)
    if 1 < count < total:
        count += count % 2  # An even number shares out better.
    return [slice(*ends) for ends in pairwise(total * i // count for i in range(count + 1))]


def run_chunks(
    task: Callable[[slice], object],
    total: int,
    most: int,
    workers: int | None = None,
    progress: Progress = False,
) -> None:
    """Call `task` on even slices of ``range(total)`` of at most `most` items.

    The slices depend only on `total` and `most`. Of several errors, the earliest slice's is raised.
    """
    workers = None if workers in (None, -1) else whole_number(workers, "workers", 1)
    if not total:
        return
    # Setting limits would be much of a small call. BLAS needs them only in a container, since it
    # counts the cores of the whole machine.
    quota = core_quota()
    exceeds_quota = quota and max(_blas_threads(), default=1) > quota
    if total <= most and not (workers or progress or exceeds_quota):
        task(slice(0, total))
        return
    chunks = _even_slices(total, most)
    report = show_progress if progress is True else progress
    allowed = _limit.allowed()
    allowed = min(workers or allowed, allowed)
    threads = min(allowed, len(chunks))
    with ExitStack() as stack:
        if threads == 1:
            stack.enter_context(_limit.held_at(allowed))
            results: Any = map(task, chunks)
        else:
            stack.enter_context(single_blas_thread())
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(_limit.held_at(1)(task), chunks)
        for chunk, _ in zip(chunks, results, strict=True):
            if report:
                report(chunk.stop, total)


def run_pairwise(task: Callable[[slice], object], size: int, cost: float = 1) -> None:
    """Split ``range(size)`` for a task that pairs each index with all the others, `cost` times."""
    pairs = cost * size * size
    chunks = max(2, pairs / 4e7)  # each a fraction of a second
    most = max(64, int(size / chunks) + 1)
    run_chunks(task, size, size if pairs < 1e6 else most)  # Less is not worth a thread.
