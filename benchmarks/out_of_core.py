"""Estimate from tall data that are many times larger than the memory of a local cluster."""

import time

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import shrinkage
from benchmarks.common import print_header, print_row

ROWS, FEATURES, BLOCK, WORKERS, LIMIT = 5_000_000, 200, 25_000, 2, 1e9


def peak_resident_bytes() -> int:
    import resource

    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    spreads = np.linspace(1, 3, FEATURES)
    X = (
        1e6
        + da.random.default_rng(0).standard_normal((ROWS, FEATURES), chunks=(BLOCK, -1)) * spreads
    )
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    calls = {
        "shrinkage.dask.estimate": shrinkage.dask.estimate,
        "dask.array.cov": lambda X: da.cov(X.T).compute(),
    }
    print_header(
        f"{X.nbytes / 1e9:.0f} GB on {WORKERS} workers of {LIMIT / 1e9:.0f} GB",
        "Call",
        "Seconds",
        "Largest error",
        "Peak GB a worker",
    )
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        for name, call in calls.items():
            call(X[: 4 * BLOCK])
            start = time.perf_counter()
            matrix = np.asarray(call(X))
            seconds = time.perf_counter() - start
            error = np.abs(matrix / np.outer(spreads, spreads) - np.eye(FEATURES)).max()
            print_row(
                name,
                f"{seconds:.1f}",
                f"{error:.4f}",
                f"{max(client.run(peak_resident_bytes).values()) / 1e9:.2f}",
            )


if __name__ == "__main__":
    main()
