"""Time ``shrinkage estimate`` on large CSV files, beside pandas and scikit-learn.

Run ``python -m benchmarks.files``. Each figure is the best of three fresh processes.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import shrinkage
from benchmarks.common import print_header, print_row
from benchmarks.timing import ROUNDS

PEER = """
import sys, numpy, pandas
from sklearn.covariance import ledoit_wolf
numpy.save(sys.argv[2], ledoit_wolf(pandas.read_csv(sys.argv[1], index_col=0))[0])
"""
READING = """
import sys, time
from shrinkage.cli import commands, formats, parse_arguments, signals
start = time.perf_counter()
commands.load(parse_arguments(["estimate", sys.argv[1]]))
print(time.perf_counter() - start)
"""
# A child's peak memory counts that of its parent, so the files are made in processes of their own.
WRITING = "import sys; from benchmarks.files import write; write(*sys.argv[1:])"


def write(path: str, rows: str, columns: str, quote: str) -> None:
    values = np.random.default_rng(0).standard_normal((int(rows), int(columns)))
    times = np.datetime64("2020-01-01T00:00:00") + np.arange(len(values))
    form = f"{quote}%s{quote}" + ",%.6f" * values.shape[1] + "\n"
    with open(path, "w") as stream:
        stream.write("Date" + "".join(f",c{j}" for j in range(values.shape[1])) + "\n")
        stream.writelines(form % (when, *row) for when, row in zip(times, values, strict=True))


def made(folder: str, rows: int, columns: int, quote: str = "") -> Path:
    path = Path(folder, "data.csv")
    subprocess.run(
        [sys.executable, "-c", WRITING, path, str(rows), str(columns), quote], check=True
    )
    return path


def measured(*words: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a Python process."""
    runs = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, words)], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"failed: {words}")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        runs.append((time.perf_counter() - start, megabytes))
    return min(runs)


def reading_seconds(path: Path) -> float:
    command = [sys.executable, "-c", READING, path]
    runs = (subprocess.run(command, capture_output=True, check=True) for _ in range(ROUNDS))
    return min(float(run.stdout) for run in runs)


def main() -> None:
    compileall.compile_dir(shrinkage.__path__[0], quiet=1)  # as pip has done for the peer
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.npy")
        ours = ["-m", "shrinkage", "estimate", "-o", out]
        start_up = measured(*ours, made(folder, 100, 10))[1]
        print_header("From the shell", "File", "MB", "Speed-up", "Memory above start-up / size")
        for shape in [(72_000, 100), (72_000, 100, '"'), (1_030_000, 5), (7_300, 1000)]:
            path = made(folder, *shape)
            size = path.stat().st_size / 1e6
            seconds, peak = measured(*ours, path)
            peer, _ = measured("-c", PEER, path, out)
            name = f"{shape[0]:,} × {shape[1]:,}" + ", quoted labels" * (len(shape) > 2)
            print_row(
                name, f"{size:.0f}", f"{peer / seconds:.2f}", f"{(peak - start_up) / size:.1f}"
            )
        print_header("Growth of the time to read", "From", "To", "Ratio")
        for shapes in [((7_200, 100), (72_000, 100)), ((100, 7_200), (100, 72_000))]:
            small, large = (reading_seconds(made(folder, *shape)) for shape in shapes)
            print_row(*(f"{n:,} × {p:,}" for n, p in shapes), f"{large / small:.1f}")


if __name__ == "__main__":
    main()
