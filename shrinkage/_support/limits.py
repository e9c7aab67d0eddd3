"""The memory and the cores that this process may use, on a machine or in a container."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

ROOT = Path("/")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of all those around it, whose limits bind too.

    A container may see its own group as the top one, so that the deeper folders do not exist.
    """
    top = ROOT / "sys/fs/cgroup"
    own = top / controller
    yield from (top, own)
    for line in _words(ROOT / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":/")
        if not controllers or controller in controllers.split(","):  # Version 2 names none.
            mount = own if controllers else top
            inner = Path(group)
            yield from (mount / path for path in (inner, *inner.parents))


def _numbers(folder: Path, *files: str) -> list[int]:
    """The limits in these files. "max" and -1 stand for none."""
    return [int(word) for file in files for word in _words(folder / file) if word.isdigit()]


@cache
def memory_limit() -> float:
    """The most bytes for one dense result: half of the machine's or container's memory."""
    if not hasattr(os, "sysconf"):  # Windows refuses an allocation that it cannot honour.
        return math.inf
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for folder in _control_groups("memory"):
        limits += _numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")
        # In version 1 this also has the limits of outer groups that a container cannot see.
        pairs = pairwise(_words(folder / "memory.stat"))
        limits += [int(value) for key, value in pairs if key == "hierarchical_memory_limit"]
    return min(limits) / 2


@cache
def core_quota() -> int | None:
    """The cores' worth of time that a container grants, rounded up; None if there is no limit."""
    shares = (
        _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for folder in _control_groups("cpu")
    )
    return min(
        (math.ceil(share[0] / share[1]) for share in shares if len(share) == 2), default=None
    )


def usable_cores() -> int:
    """The most threads that can run at once."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, core_quota() or cores)
