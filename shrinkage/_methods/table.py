"""The table of methods. No other code asks for a method's name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shrinkage._default import fit
from shrinkage._default.spectrum import of_eigenvalues
from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.spectrum import Shrunk, Spectrum, decompose
from shrinkage._methods import linear, spiked, stieltjes
from shrinkage._methods.null_space import empty_null_space, fill_null_space
from shrinkage._prepare.unequal_noise import noise_scales
from shrinkage._support.inputs import one_of
from shrinkage._support.options import Options, Source, changed_options

Rule = Callable[[Spectrum, Options], Shrunk]
DEFAULT = "loo"


class Method(NamedTuple):
    rule: Rule  # for the eigenvalues
    options: tuple[str, ...] = ()  # that it takes, of those that not every method does
    own_fit: Callable[[Sample, Options], Factors] | None = None  # if the rule is not all of it
    scales: Callable[[Sample, Options], Array | None] | None = None  # of the columns
    settle: Callable[[Options], Options] | None = None  # checks and completes its own options
    cutoff: Callable[[Spectrum, Options], float] | None = None  # if it needs only the top
    matrix: Callable[[Sample], tuple[Array, Sample]] | None = None  # if it needs no decomposition
    warning: Callable[[Factors, Options], str | None] | None = None  # why not to trust a fit
    leaves_zeros: bool = False  # Its formula gives nothing to a null space that the columns cause.
    may_be_singular: bool = False
    counts_spikes: bool = False  # Its `rank` is the spikes kept, and its `noise` is σ².
    sensitive: bool = False  # Its error changes sharply with p/n.

    @property
    def surveys_rows(self) -> bool:
        """Whether it allows for rows that depend on each other."""
        return "rows" in self.options

    def shrink(self, spectrum: Spectrum, options: Options) -> Shrunk:
        shrunk = self.rule(spectrum, options)
        if options.null_space == "empty":
            return empty_null_space(shrunk, spectrum)
        return fill_null_space(shrunk, spectrum) if self.leaves_zeros else shrunk

    def fit(self, sample: Sample, options: Options) -> Factors:
        """Scale the columns, decompose, and shrink the eigenvalues."""
        if self.own_fit:
            return self.own_fit(sample, options)
        scales = self.scales(sample, options) if self.scales else None
        cutoff = self.cutoff if options.null_space == "fill" else None
        spectrum, vectors = decompose(
            sample, scales, (lambda top: cutoff(top, options)) if cutoff else None
        )
        values, floor, rank, findings = self.shrink(spectrum, options)
        scales = np.ones(sample.mean.shape) if scales is None else scales
        n = sample.n + np.zeros(len(rank))
        vectors = vectors[:, : values.shape[1]]
        return Factors(vectors, values, floor, scales, sample.mean, rank, n, findings or {})


def _kernel_estimator(rule: Rule, *options: str) -> Method:
    settle = stieltjes.settle_loss
    warning = stieltjes.warning_near_square
    return Method(
        rule, ("loss", *options), settle=settle, warning=warning, leaves_zeros=True, sensitive=True
    )


def _fit_linear(sample: Sample, options: Options) -> Factors:
    return Method(partial(linear.shrink_linear, rows=linear.summary(sample))).fit(sample, options)


TABLE = {
    DEFAULT: Method(of_eigenvalues, ("scale", "rows", "outliers", "groups"), fit.fit),
    "spiked": Method(
        spiked.shrink_spiked,
        ("loss", "noise", "rank", "scale"),
        scales=noise_scales,
        settle=spiked.settle_loss,
        cutoff=spiked.cutoff,
        warning=spiked.warning_of_bulk,
        counts_spikes=True,
    ),
    "semicircle": _kernel_estimator(stieltjes.shrink_semicircle, "floor"),
    "epanechnikov": _kernel_estimator(stieltjes.shrink_epanechnikov),
    "qis": _kernel_estimator(stieltjes.shrink_qis),
    "linear": Method(linear.shrink_linear, own_fit=_fit_linear, matrix=linear.linear_matrix),
    "sample": Method(
        linear.keep_sample,
        scales=linear.unit_lengths,
        matrix=linear.sample_matrix,
        may_be_singular=True,
        sensitive=True,
    ),
}
METHODS = tuple(TABLE)
_OWNED = {name for method in TABLE.values() for name in method.options}
_SELECTS_SPIKED = {"loss", "noise", "rank"}


def refuse_foreign(name: str, method: str) -> None:
    """Refuse an option that the method would ignore."""
    if name in _OWNED and name not in TABLE[method].options:
        owners = " or ".join(repr(key) for key, each in TABLE.items() if name in each.options)
        raise ValueError(f"{name}= applies to method={owners}, not to {method!r}")


def resolve_options(source: Source, **given: Any) -> Options:
    """Check the options of an estimate from this `source`, and resolve method="auto"."""
    changed = changed_options(source, given)
    automatic = "spiked" if changed.keys() & _SELECTS_SPIKED else DEFAULT
    method = one_of(changed.pop("method", automatic), "method", ("auto", *TABLE))
    for name in changed:
        refuse_foreign(name, method)
    options = Options(method, **changed)
    settle = TABLE[method].settle
    return settle(options) if settle else options
