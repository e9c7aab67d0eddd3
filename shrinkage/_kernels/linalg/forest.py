"""The one step of multiplying by a forest of regressions, or by its inverse."""

from shrinkage._kernels.jit import Array, kernel


@kernel
def add_along_links(sources: Array, targets: Array, gains: Array, values: Array) -> None:
    """For each link in turn, add its gain times one row of `values` to another, in place."""
    for link in range(len(gains)):
        gain = gains[link]
        source = values[sources[link]]
        target = values[targets[link]]
        for k in range(len(target)):
            target[k] += gain * source[k]
