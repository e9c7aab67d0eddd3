"""`denoise` beside DIPY's `mppca`, on the 5×5×5 patches of a simulated diffusion MRI series.

`mppca` denoises every patch of a volume and averages where they overlap. Ours are cut and averaged
here, with the same weights. With `--cpu`, times are those of the processor, on one thread.
"""

import sys
import time

import numpy as np
from dipy.denoise.localpca import mppca
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

import shrinkage
from benchmarks.common import print_header, print_row
from benchmarks.timing import duration

SIDE = 14
PATCH = 5
CORNERS = SIDE - PATCH + 1
ON_CPU = "--cpu" in sys.argv


def phantom(volumes: int, rng: np.random.Generator) -> np.ndarray:
    """Two fibres in each voxel, whose directions and shares vary smoothly, at b = 1000 and 2000."""

    def smooth(*shape: int) -> np.ndarray:
        return gaussian_filter(rng.normal(size=(SIDE, SIDE, SIDE, *shape)), 2, axes=(0, 1, 2))

    gradients = rng.normal(size=(3, volumes))
    gradients /= np.linalg.norm(gradients, axis=0)
    fibres = smooth(2, 3)
    fibres /= np.linalg.norm(fibres, axis=-1, keepdims=True)
    shares = np.exp(10 * smooth(2, 1))
    decay = np.resize([1, 2], volumes) * (0.3 + 1.4 * (fibres @ gradients) ** 2)
    return (shares * np.exp(-decay)).sum(-2) / shares.sum(-2)


def patches_of(series: np.ndarray) -> np.ndarray:
    windows = sliding_window_view(series, (PATCH,) * 3, (0, 1, 2))
    return np.moveaxis(windows, 3, -1).reshape(-1, PATCH**3, series.shape[-1])


def averaged(clean: shrinkage.Denoised) -> np.ndarray:
    volumes = clean.data.shape[-1]
    weights = 1 / (1 + clean.rank.reshape(CORNERS, CORNERS, CORNERS, 1))
    patches = clean.data.reshape(*(CORNERS,) * 3, *(PATCH,) * 3, volumes)
    total = np.zeros((SIDE, SIDE, SIDE, volumes))
    weight = np.zeros((SIDE, SIDE, SIDE, 1))
    for offset in np.ndindex(PATCH, PATCH, PATCH):
        voxels = tuple(slice(start, start + CORNERS) for start in offset)
        total[voxels] += weights * patches[:, :, :, *offset]
        weight[voxels] += weights
    return (total / weight).clip(min=0)


def timed(call, *arguments):
    """Its result, and the least time a patch of three calls."""
    clock = time.process_time if ON_CPU else time.perf_counter
    times = []
    for _ in range(3):
        start = clock()
        result = call(*arguments)
        times.append(clock() - start)
    return result, min(times) / CORNERS**3


def main() -> None:
    rng = np.random.default_rng(0)
    headings = "Volumes", "SNR", "Type", "A patch", "mppca", "Speed-up", "RMS error over mppca's"
    print_header("denoise beside mppca", *headings)
    for volumes, snr, dtype in (30, 30, float), (60, 10, float), (60, 30, "f4"), (100, 30, float):
        truth = phantom(volumes, rng)
        series = (truth + rng.normal(size=truth.shape) / snr).astype(dtype)
        clean, ours = timed(shrinkage.denoise, patches_of(series))
        theirs, peer = timed(mppca, series)
        errors = np.linalg.norm(averaged(clean) - truth) / np.linalg.norm(theirs - truth)
        times = duration(ours), duration(peer)
        print_row(volumes, snr, series.dtype, *times, f"{peer / ours:.2f}×", f"{errors:.3f}")


if __name__ == "__main__":
    main()
