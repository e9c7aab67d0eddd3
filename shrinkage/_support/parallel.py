"""Run chunks of work on all cores.

Each call starts its own threads and the kernels release the GIL. Numba's threading layers and a
global pool both break after a fork, or when users call from several threads.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any

from threadpoolctl import ThreadpoolController

from shrinkage._support.inputs import whole_number
from shrinkage._support.limits import core_quota, usable_cores

Progress = bool | Callable[[int, int], object]

_local = threading.local()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> list[int]:
    return [blas.num_threads for blas in _blas().lib_controllers]


class _BlasLimit:
    """BLAS's thread count is global, and only the thread that changed it can change it back.

    So of overlapping calls the first holds the limit, and the others leave it alone.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.before: int | None = None
        self.limiter: Any = None

    def allowed(self) -> int:
        """The most threads that the user's own limits allow."""
        return self.before or min([usable_cores(), *_blas_threads()])

    @contextmanager
    def held_at(self, threads: int) -> Iterator[None]:
        with ExitStack() as stack:
            if self.lock.acquire(blocking=False):
                stack.callback(self.lock.release)
                stack.callback(setattr, self, "before", None)
                self.before = self.allowed()
                self.limiter = stack.enter_context(_blas().limit(limits=min(threads, self.before)))
            yield

    def forget_other_threads(self) -> None:
        if self.before and self.limiter:
            self.limiter.restore_original_limits()
        self.lock, self.before = threading.Lock(), None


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
    if workers is not None:
        workers = None if workers == -1 else whole_number(workers, "workers", 1)
    if not total:
        return
    if total <= most and workers is None and not progress:
        quota = core_quota()  # BLAS counts the machine's cores, not the container's.
        if quota and max(_blas_threads(), default=1) > quota:
            with _limit.held_at(quota):
                task(slice(0, total))
        else:
            task(slice(0, total))
        return
    count = -(-total // most)
    count = min(count + count % 2 * (count > 1), total)  # An even number shares out better.
    report = show_progress if progress is True else progress
    errors: dict[int, BaseException] = {}
    lock, done = threading.Lock(), 0
    allowed = getattr(_local, "allowed", None) or _limit.allowed()
    allowed = min(workers or allowed, allowed)
    threads = min(allowed, count)
    inner = 1 if threads > 1 else allowed
    pending: SimpleQueue[int] = SimpleQueue()
    for index in range(count + threads):  # Each thread stops at an index past the end.
        pending.put(index)

    def work() -> None:
        nonlocal done
        outer, _local.allowed = getattr(_local, "allowed", None), inner
        index = count
        try:
            while not errors and (index := pending.get()) < count:
                chunk = slice(total * index // count, total * (index + 1) // count)
                task(chunk)
                if report:
                    with lock:
                        done += chunk.stop - chunk.start
                        report(done, total)
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error
        finally:
            _local.allowed = outer

    with _limit.held_at(inner), ThreadPoolExecutor(threads) as pool:
        for _ in range(threads - 1):
            pool.submit(work)
        work()
    if errors:
        raise errors[min(errors)]


def run_pairwise(task: Callable[[slice], object], size: int, cost: float = 1) -> None:
    """Split ``range(size)`` for a task that pairs each index with all the others, `cost` times."""
    pairs = cost * size * size
    run_chunks(task, size, size if pairs < 1e6 else max(64, int(size / max(2, pairs / 4e7)) + 1))
