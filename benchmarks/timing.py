"""Time calls side by side, and measure their memory."""

import time
import tracemalloc
from collections.abc import Callable

Call = Callable[[], object]

ROUNDS = 3
ROUND_SECONDS = 0.15
SETTLE_SECONDS = 0.05  # BLAS threads spin for a while after a call, which would slow the next side


def best_times(*calls: Call) -> list[float]:
    """The shortest time of each call, over rounds that take turns so that drift hits all alike."""
    best = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for index, call in enumerate(calls):
            time.sleep(SETTLE_SECONDS)
            repeats = 100 if best[index] < 2e-5 else 1
            deadline = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < deadline:
                for _ in range(repeats):
                    call()
                best[index] = min(best[index], (time.perf_counter() - start) / repeats)
    return best


def peak_bytes(call: Call) -> int:
    """The most memory that numpy and numba hold during a call; LAPACK's workspace is not seen."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"
