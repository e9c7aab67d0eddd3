"""Time the public calls beside their peers. Arguments keep only the rows that contain them."""

import sys
import warnings

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks import cases, other_cases
from benchmarks.common import print_header, print_row
from benchmarks.timing import best_times, duration, peak_bytes

GROUPS = [
    cases.shrinkers,
    cases.shrink_batches,
    cases.batches,
    cases.uneven_batches,
    cases.single_matrices,
    cases.spectra,
    cases.new_process,
    other_cases.theory,
    other_cases.results,
    other_cases.decisions,
    other_cases.options,
    other_cases.workflows,
    other_cases.growth,
    other_cases.adapters,
]


def main(words: list[str]) -> None:
    blas = {
        f"{i['architecture']}, {i['num_threads']} threads"
        for i in threadpool_info()
        if "architecture" in i
    }
    print_header(
        f"Speed (BLAS: {'; '.join(blas)})",
        "Work",
        "Time",
        "Peer",
        "Speed-up",
        "Target",
        "Time / floor",
        "Peak MB",
    )
    for group in GROUPS:
        for case in group():
            if words and not any(word in case.work for word in words):
                continue
            ours, peer, *floor = best_times(*filter(None, (case.ours, case.peer, case.floor)))
            missed = " **missed**" if case.target and peer / ours < case.target else ""
            print_row(
                case.work,
                duration(ours),
                case.peer_name,
                f"{peer / ours:.3g}×",
                f"{case.target:.3g}×{missed}" if case.target else "",
                f"{ours / floor[0]:.2f}" if floor else "",
                f"{peak_bytes(case.ours) / 1e6:.1f}",
            )


if __name__ == "__main__":
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        main(sys.argv[1:])
