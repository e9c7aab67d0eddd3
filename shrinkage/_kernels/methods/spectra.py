"""The type of a batch of spectra as plain arrays."""

from shrinkage._kernels.jit import Array

Spectra = tuple[Array, Array, int, Array, float]
