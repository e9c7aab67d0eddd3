"""Make, store, load and check the interpolation tables of η*."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._kernels.spiked import interpolation as grid
from shrinkage._kernels.spiked.codes import NAMES
from shrinkage._kernels.spiked.golden import minimise
from shrinkage._support.atomic import replacing
from shrinkage._support.parallel import Progress, run_chunks

AXES = np.array([grid.STEP, grid.FIRST_ROW, grid.FIRST_COLUMN])
AGREEMENT = 1e-6  # between processors, beyond the rounding of the stored single precision

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the tables inside the package; a checkout has them beside it.
FOLDER = _PACKAGE / "tables" if (_PACKAGE / "tables").is_dir() else _PACKAGE.parent / "tables"


def compute(code: int) -> Array:
    """Minimise a loss at every node and return log(η*/ℓ)."""
    odds = np.exp(grid.FIRST_ROW + grid.STEP * np.arange(grid.ROWS))
    gamma = odds / (1 + odds) if grid.needs_tall_data(code) else odds
    beyond = np.exp(grid.FIRST_COLUMN + grid.STEP * np.arange(grid.COLUMNS))
    spikes = 1 + np.outer(grid.departure(code, gamma), 1 + beyond)
    eta = np.empty_like(spikes)
    minimise(code, spikes.ravel(), gamma.repeat(grid.COLUMNS), eta.ravel())
    return np.log(eta / spikes)


def read(name: str, folder: Path) -> Array:
    """Read one table; the archive's checksum shows any damage."""
    path = folder / f"{name}.npz"
    try:
        with path.open("rb") as stream, np.load(stream) as archive:
            table = archive["log_ratio"].astype(float)
            axes = archive["axes"]
        if table.shape != (grid.ROWS, grid.COLUMNS) or not np.array_equal(axes, AXES):
            raise ValueError("it is on another grid")
        if not (np.isfinite(table).all() and table.max() <= 0):
            raise ValueError("it holds impossible values")
    except Exception as error:  # A damaged archive fails in zipfile, zlib or numpy, each its way.
        raise ValueError(
            f"the table {path} is missing or damaged ({error}); "
            "rebuild it with `python -m shrinkage tables`"
        ) from error
    return np.ascontiguousarray(table)


@cache
def shipped(code: int) -> Array:
    return read(NAMES[code], FOLDER)


def compute_all(progress: Progress = False) -> dict[str, Array]:
    tables = {}

    def run(chunk: slice) -> None:
        for name in NAMES[chunk]:
            tables[name] = compute(NAMES.index(name))

    run_chunks(run, len(NAMES), 1, progress=progress)
    return {name: tables[name] for name in NAMES}


def write(tables: dict[str, Array], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        with replacing(folder / f"{name}.npz") as stream:
            np.savez_compressed(stream, log_ratio=table.astype(np.float32), axes=AXES)


def differences(tables: dict[str, Array], folder: Path) -> list[str]:
    """Describe each table in `folder` that is unreadable or is not the same as in `tables`."""
    faults = []
    for name, table in tables.items():
        try:
            gap = (np.abs(read(name, folder) - table) - 2.0**-24 * np.abs(table)).max()
        except ValueError as error:
            faults.append(str(error))
        else:
            if gap > AGREEMENT:
                faults.append(f"the table of {name} differs from a fresh one by {gap:.1e}")
    return faults
