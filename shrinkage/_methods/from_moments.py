"""Reduce rows to their moments a strip at a time, and estimate from those alone."""

from functools import reduce

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._linalg.factors import Factors
from shrinkage._linalg.moments import Moments, merged, moments_of, moved, steps_and_ends
from shrinkage._linalg.products import joined
from shrinkage._linalg.sample import OUT_OF_RANGE, Dependence, Sample, from_rows
from shrinkage._methods.pipeline import fit_scatter
from shrinkage._methods.table import TABLE
from shrinkage._prepare.centring import NO_VARIANCE, centred
from shrinkage._prepare.mistakes import inspect
from shrinkage._prepare.serial import memory_of
from shrinkage._support.inputs import ItemError, describe_nonfinite
from shrinkage._support.options import Options
from shrinkage._support.parallel import run_chunks
from shrinkage._support.weights import weights_of

STRIP_VALUES = 1 << 18
# With this many independent rows a feature, the average row serves as well as each row.
PLENTIFUL = 1000  # test_large_data_with_few_rows_a_feature_are_left_out_row_by_row


class _Doubtful(Exception):
    """A strip holds what may be a mistake, which only the rows themselves can name."""


def _strip_moments(X: Array, raw: Array | None, watch: bool) -> Moments:
    sample = from_rows(X[None], weights_of(None if raw is None else raw[None], len(X)))
    if watch and inspect(sample, Options()).findings:
        raise _Doubtful
    ends = steps_and_ends(sample.columns[0], sample.weights.values[0])
    sample = centred(sample, sample.weights, keep_mean=False)
    if np.isnan(sample.squares).any():
        raise ItemError(f"X {OUT_OF_RANGE}")
    return moments_of(sample, 1.0 if raw is None else raw.sum() / sample.weights.rows[0], ends)


def moments_in_strips(X: Array, raw: Array | None = None, watch: bool = False) -> Moments:
    """The moments of at least one row, of shape (rows, p), with positive weights `raw`."""
    found: dict[int, Moments] = {}
    step = max(STRIP_VALUES // X.shape[1], 8 * X.shape[1])

    def run(share: slice) -> None:
        cuts = np.linspace(share.start, share.stop, 2 + (share.stop - share.start - 1) // step)
        runs = map(slice, cuts[:-1].astype(int), cuts[1:].astype(int))
        parts = (_strip_moments(X[run], None if raw is None else raw[run], watch) for run in runs)
        found[share.start] = reduce(merged, parts)

    try:
        run_chunks(run, len(X), max(step, len(X) // 8 + 1))
    except ItemError as error:  # A strip does not know the row's place in the whole.
        raise ItemError(describe_nonfinite(X, "X") or error.fault) from None
    return reduce(merged, (found[start] for start in sorted(found)))


def _memory(moments: Moments, count: float, options: Options) -> Dependence:
    with np.errstate(all="ignore"):
        one, two, three = steps = moments.steps[:, :-1] / moments.steps[:, -1:]
        lags = 1 - steps * moments.weight / (2 * moments.scatter.diagonal())
        # A band of high frequencies shows its memory only at the longer lags.
        level = (np.abs(lags) ** (1 / np.arange(1, 4)[:, None])).max(0)
        correlations = np.array([[two / one / 2 - 1, (three - 2 * two + one) / one / 2, level]])
    return memory_of(correlations, np.array([count]), options)


def fit_moments(moments: Moments, options: Options) -> Factors:
    """The default leaves out the average row, and allows for memory by counting fewer rows."""
    count = round(moments.weight**2 / moments.squared_weight, 9)
    if (n := count - (not options.assume_centered)) < 1:
        raise ValueError(f"too few rows: those taken in count as only {count:.3g}")
    freedom, findings = n, {}
    if TABLE[options.method].surveys_rows:
        memory = _memory(moments, count, options)
        freedom, findings = (
            max(n / memory.inflation[0], min(n, 2)),
            {"serial": memory.serial >= 0.5},
        )
    if options.assume_centered:
        moments = moved(moments, np.zeros_like(moments.mean))
    if not moments.scatter.any():
        raise ValueError(NO_VARIANCE)
    scatter = joined(moments.scatter[None], moments.parts)
    sample = Sample(
        moments.rounding,
        moments.parts,
        findings,
        diagonal=scatter.diagonal(0, 1, 2).real.copy(),
        scatter=scatter,
        mean=moments.mean[None].copy().view(scatter.dtype),
        n=np.array([freedom]),
        divisor=np.array([moments.weight * n / count]),
        effective=np.array([count]),
        kurtosis=np.array([moments.fourth * moments.weight]),
    )
    return fit_scatter(sample, options).reshaped(())


def fit_if_plentiful(X: Array, options: Options) -> Factors | None:
    """Fit very tall data without a copy of them, unless their rows need a closer look."""
    rows, p = X.shape
    if rows < PLENTIFUL * p or X.size < 2 * STRIP_VALUES:
        return None
    surveys = TABLE[options.method].surveys_rows
    try:
        moments = moments_in_strips(X, watch=surveys)
    except _Doubtful:
        return None
    fit = fit_moments(moments, options)
    if not surveys:
        return fit
    # Leaving rows out costs no degrees of freedom, so the result names those of the rows.
    enough = fit.n >= PLENTIFUL * p / 10
    return fit._replace(n=np.array(rows - 1.0 + options.assume_centered)) if enough else None
