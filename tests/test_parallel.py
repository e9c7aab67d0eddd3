import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import shrinkage as sh
from shrinkage._support import parallel

X = np.random.default_rng(0).normal(size=(3000, 60, 10))


def matrices(workers=None):
    return sh.estimate(X, workers=workers).matrix


def test_threads_and_workers_change_nothing():
    expected, before = matrices(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(matrices, [None, 1, 2, None] * 2):
            assert_array_equal(result, expected)
        assert threadpool_info() == before


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
def test_a_forked_child_works_after_the_parent():
    expected = matrices()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(matrices).get(60), expected)


def test_threadpoolctl_limits_the_workers_and_progress_counts_up():
    seen = []
    with threadpool_limits(1):
        sh.estimate(
            X, workers=4, progress=lambda *count: seen.append((threading.get_ident(), *count))
        )
    threads, done, totals = zip(*seen, strict=True)
    assert set(threads) == {threading.get_ident()}
    assert len(done) > 2 and list(done) == sorted(done) and done[-1] == totals[-1] == len(X)


def test_blas_gets_its_threads_back_when_the_first_caller_leaves_first():
    before, inside, left = threadpool_info(), threading.Event(), threading.Event()

    def linger(*_):
        inside.set()
        assert left.wait(60)

    def start_another(done, total):
        if done == total:
            others.append(pool.submit(sh.estimate, X, progress=linger))
            assert inside.wait(60)

    with ThreadPoolExecutor(1) as pool:
        others = []
        sh.estimate(X, progress=start_another)
        left.set()
        others[0].result()
        assert threadpool_info() == before
        with threadpool_limits(1):
            assert {library["num_threads"] for library in threadpool_info()} == {1}


def test_minus_one_means_all_cores_for_the_dense_step_too(monkeypatch):
    limits, held_at = [], parallel._limit.held_at
    monkeypatch.setattr(parallel._limit, "held_at", lambda n: limits.append(n) or held_at(n))
    covariance = sh.estimate(np.tile(X, (3, 1, 1)), workers=-1)
    limits.clear()
    np.asarray(covariance)
    assert set(limits) == {1}


def test_ctrl_c_stops_a_long_batch(request):
    # A shell's background jobs start with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    seen, threads = [], threading.active_count()

    def interrupt(done, total):
        seen.append(done / total)
        if len(seen) == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        sh.estimate(np.broadcast_to(X[0], (100_000, 60, 10)), progress=interrupt)
    assert seen[-1] < 0.1 and threading.active_count() == threads


def test_working_memory_does_not_grow_with_the_batch():
    series = np.random.default_rng(0).normal(size=(2, 5300, 4))

    def peak(windows):
        view = np.lib.stride_tricks.sliding_window_view(series, 300, axis=1).mT[:, :windows]
        tracemalloc.start()
        sh.estimate(view, workers=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most - 2 * windows * 300  # less the result

    peak(500)
    assert peak(5000) < 1.3 * peak(1500)


def test_the_limit_on_threads_reaches_every_worker():
    """With OpenMP, as in conda-forge's OpenBLAS, a new thread starts without any limit."""
    if parallel._limit.allowed() < 2:
        pytest.skip("It takes two threads.")
    both = threading.Barrier(2, timeout=60)
    seen = []

    def task(chunk):
        both.wait()
        seen.extend(lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas")

    before = threadpool_info()
    parallel.run_chunks(task, 2, 1)
    assert set(seen) <= {1}
    assert threadpool_info() == before


def output_of(code):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, env=env)
    return done.stdout.decode().strip()


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_freed_memory_still_goes_back_to_the_system_after_an_import():
    code = """
import numpy, shrinkage
def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * __import__("mmap").PAGESIZE / 2**20
before = megabytes()
arrays = [numpy.ones(1 << 20) for _ in range(20)]
del arrays[:-1]
print(megabytes() - before)
"""
    assert float(output_of(code)) < 40  # One array of 8 MB is alive, out of 160.


def test_an_import_changes_no_setting():
    code = """
import gc, locale, logging, os, signal, sys, threading, warnings
import numba, numpy, scipy.linalg, scipy.optimize, scipy.special, scipy.stats, threadpoolctl
def settings():
    return {
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
        "locale": locale.setlocale(locale.LC_ALL),
        "numba": {key: value for key, value in vars(numba.config).items() if key.isupper()},
        "numpy": (numpy.geterr(), numpy.get_printoptions(), numpy.random.get_state()[1].tolist()),
        "BLAS": threadpoolctl.threadpool_info(),
        "threads": threading.active_count(),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "imports": (list(sys.path), list(sys.meta_path), sys.getrecursionlimit()),
        "handlers": (list(logging.root.handlers), signal.getsignal(signal.SIGINT), sys.excepthook),
    }
before = settings()
modules = dict(sys.modules)
import shrinkage
print(*[name for name, value in settings().items() if value != before[name]])
print(*[name for name, module in modules.items() if sys.modules[name] is not module])
print(*sys.modules.keys() & {"pandas", "polars", "pyarrow", "narwhals", "sklearn", "dask"})
"""
    assert output_of(code) == ""


def test_a_short_batch_of_large_matrices_is_shared_out():
    done = []
    S = np.tile(np.diag(np.arange(1.0, 301)), (8, 1, 1))
    sh.shrink(S, 900, progress=lambda count, total: done.append(count))
    assert done == [4, 8]
