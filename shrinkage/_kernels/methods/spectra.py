"""What the kernels of the published estimators know of a batch of spectra."""

from shrinkage._kernels.helpers import of_item
from shrinkage._kernels.jit import Array, inline, kernel

# Descending eigenvalues, their ranks, p, n (one an item, or one for all), and a share of n. Wide
# data whose rank lies between that share and n have rows that depend on each other; any other lost
# rank is the columns'. Numba takes three times as long to accept a named tuple.
Spectra = tuple[Array, Array, int, Array, float]


@inline
def extent(spectra: Spectra, item: int) -> tuple[int, float, int]:
    """The dimensions that the population fills, the degrees of freedom, and the lesser of them."""
    _, ranks, p, ns, dependent_share = spectra
    rank = ranks[item]
    n = of_item(ns, item)
    if p > n and dependent_share * n < rank <= n - 1:
        n = float(rank)
    return rank if rank <= n - 1 else p, n, min(rank, int(n))


@kernel
def first_ratio_within(spectra: Spectra, low: float, high: float) -> tuple[int, float]:
    """The first item whose p/n lies between `low` and `high`, and that ratio; or −1 and 0."""
    _, rank, _, _, _ = spectra
    for item in range(len(rank)):
        size, dof, _ = extent(spectra, item)
        if low < size / dof < high:
            return item, size / dof
    return -1, 0.0
