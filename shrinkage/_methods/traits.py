"""What a method's traits say about its factors."""

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.form import geometric_mean
from shrinkage._methods.table import TABLE
from shrinkage._support.options import Options


def noise_level(factors: Factors) -> Array:
    if "noise" in factors.findings:
        return factors.findings["noise"]
    return np.asarray(factors.floor * geometric_mean(factors.scales)[..., 0] ** 2)


def leaves_empty(options: Options) -> bool:
    return options.null_space == "empty" or TABLE[options.method].may_be_singular


def settled(factors: Factors, options: Options) -> Factors:
    """Record what the notes would read from the factors, before those are replaced."""
    method = TABLE[options.method]
    p = factors.p
    full_rank = p if leaves_empty(options) else np.minimum(p, factors.n.astype(int))
    may_scale = "scale" in method.options and options.scale is not False
    read = {
        "deficient": np.asarray((factors.rank < full_rank) & (not method.counts_spikes)),
        "scaled": np.asarray((np.ptp(factors.scales, axis=-1) > 0) & may_scale),
    }
    return factors._replace(findings=read | factors.findings)
