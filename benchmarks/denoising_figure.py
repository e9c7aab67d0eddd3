"""Draw docs/figures/denoising.png: real spectra under added noise, before and after `denoise`."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import shrinkage

NOISE = 300  # its standard deviation, in the sensor's counts
SHOWN = 60  # pixels of each class


def main() -> None:
    with (files("shrinkage") / "data/pines.npz").open("rb") as stream:
        recorded = np.concatenate(np.load(stream)["X"])
    noisy = recorded + np.random.default_rng(0).normal(0, NOISE, recorded.shape)
    clean = shrinkage.denoise(noisy)
    figure = Figure((10, 5.2), layout="constrained")
    images, curves = figure.subplots(2, 3, sharex=True, sharey="row")
    panels = {"With added noise": noisy, f"Denoised, rank {clean.rank}": clean.data}
    panels["As recorded"] = recorded
    for image, curve, (title, spectra) in zip(images, curves, panels.items(), strict=True):
        error = np.sqrt(np.mean((spectra - recorded) ** 2))
        by_class = (spectra - recorded.mean(0)).reshape(4, -1, recorded.shape[1])
        shown = np.concatenate(by_class[:, :SHOWN])
        image.imshow(shown, "RdBu_r", aspect="auto", vmin=-1200, vmax=1200, interpolation="none")
        image.set_title(f"{title}: RMS error {error:.0f}" if error else title, fontsize="medium")
        curve.plot(spectra[[0, -1]].T, linewidth=0.9)
        curve.set_xlabel("band")
    images[0].set_ylabel("pixel, less the mean spectrum")
    curves[0].set_ylabel("counts of two pixels")
    figure.savefig(Path(__file__).parents[1] / "docs/figures/denoising.png", dpi=90)


if __name__ == "__main__":
    main()
