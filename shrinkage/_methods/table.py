"""The table of methods. No other code asks for a method's name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.sample import Sample
from shrinkage._linalg.spectrum import Shrunk, Spectrum
from shrinkage._methods import linear, loo, spiked, stieltjes
from shrinkage._methods.null_space import fill_null_space
from shrinkage._prepare.centring import centre, form_scatter
from shrinkage._prepare.heavy_rows import downweight
from shrinkage._prepare.mistakes import inspect
from shrinkage._prepare.replicates import count_replicates
from shrinkage._prepare.scaling import scale_by_residuals, standardise
from shrinkage._prepare.serial import measure_memory
from shrinkage._prepare.unequal_noise import equalise_noise
from shrinkage._support.inputs import one_of
from shrinkage._support.options import Options, Source, changed_options

Stage = Callable[[Sample, Options], Sample]


class Method(NamedTuple):
    rule: Callable[[Spectrum, Options], Shrunk]
    options: tuple[str, ...] = ()  # that it takes, of those that not every method does
    row_stages: tuple[Stage, ...] = (centre, form_scatter)  # from rows to a scatter matrix
    stages: tuple[Stage, ...] = ()  # from there to the decomposition
    spectrum_stages: tuple[Callable[[Spectrum, Options], Spectrum], ...] = ()  # and on to the rule
    settle: Callable[[Options], Options] | None = None  # checks and completes its own options
    cutoff: Callable[[Spectrum, Options], float] | None = None  # if it needs only the top
    matrix: Callable[[Sample], Array] | None = None  # if it needs no decomposition
    doubt: Callable[[Factors, Options], str | None] | None = None  # why not to trust a fit
    fill: Callable[[Shrunk, Spectrum], Shrunk] | None = None  # unless its rule covers a null space
    may_be_singular: bool = False
    counts_spikes: bool = False  # Its `rank` is the spikes kept, and its `noise` is σ².
    sensitive: bool = False  # Its error changes sharply with p/n.

    @property
    def surveys_rows(self) -> bool:
        """Whether it allows for rows that depend on each other."""
        return "rows" in self.options


def _kernel_estimator(rule: Callable[[Spectrum, Options], Shrunk], *options: str) -> Method:
    fill = partial(fill_null_space, only_zeros=True)
    return Method(
        rule,
        ("loss", *options),
        settle=stieltjes.settle_loss,
        doubt=stieltjes.doubt_near_square,
        fill=fill,
        sensitive=True,
    )


TABLE = {
    "loo": Method(
        loo.shrink_loo,
        ("scale", "rows", "outliers", "groups"),
        row_stages=(inspect, centre, downweight, measure_memory, form_scatter),
        stages=(scale_by_residuals,),
        spectrum_stages=(count_replicates,),
        fill=fill_null_space,
    ),
    "spiked": Method(
        spiked.shrink_spiked,
        ("loss", "noise", "rank", "scale"),
        stages=(equalise_noise,),
        settle=spiked.settle_loss,
        cutoff=spiked.cutoff,
        doubt=spiked.doubt_bulk,
        counts_spikes=True,
    ),
    "semicircle": _kernel_estimator(stieltjes.shrink_semicircle, "floor"),
    "epanechnikov": _kernel_estimator(stieltjes.shrink_epanechnikov),
    "qis": _kernel_estimator(stieltjes.shrink_qis),
    "linear": Method(
        linear.shrink_linear,
        stages=(linear.measure_kurtosis,),
        matrix=linear.linear_matrix,
    ),
    "sample": Method(
        linear.keep_sample,
        stages=(standardise,),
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
    automatic = "spiked" if changed.keys() & _SELECTS_SPIKED else "loo"
    method = one_of(changed.pop("method", automatic), "method", ("auto", *TABLE))
    for name in changed:
        refuse_foreign(name, method)
    options, settle = Options(method, **changed), TABLE[method].settle
    return settle(options) if settle else options
