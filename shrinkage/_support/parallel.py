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
    lock = threading.Lock()
    done = 0
    allowed = _limit.allowed()
    allowed = min(workers or allowed, allowed)
    threads = min(allowed, count)
    inner = 1 if threads > 1 else allowed
    pending: SimpleQueue[Any] = SimpleQueue()
    for index in [*range(count), *[None] * threads]:  # Each thread stops at a None.
        pending.put(index)

    def work() -> None:
        nonlocal done
        index = count
        try:
            for index in iter(pending.get, None):
                if errors and index > min(errors.copy()):  # An earlier slice must still be tried.
                    return
                chunk = slice(total * index // count, total * (index + 1) // count)
                task(chunk)
                if report:
                    with lock:
                        done += chunk.stop - chunk.start
                        report(done, total)
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error

    limited_work = _limit.held_at(inner)(work)
    with _limit.held_at(inner), ThreadPoolExecutor(threads) as pool:
        for _ in range(threads - 1):
            pool.submit(limited_work)
        work()
    if errors:
        raise errors[min(errors)]


def run_pairwise(task: Callable[[slice], object], size: int, cost: float = 1) -> None:
    """Split ``range(size)`` for a task that pairs each index with all the others, `cost` times."""
    pairs = cost * size * size
    run_chunks(task, size, size if pairs < 1e6 else max(64, int(size / max(2, pairs / 4e7)) + 1))
