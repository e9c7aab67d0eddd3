"""Score the methods on the user's own data."""

from __future__ import annotations

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._held_out.folds import first_of_groups, split
from shrinkage._kernels.jit import Array
from shrinkage._methods.dependence import dependence
from shrinkage._methods.table import METHODS, TABLE, resolve_options
from shrinkage._prepare.arrangement import group_numbers
from shrinkage._result.pickling import Picklable
from shrinkage._support.inputs import ShrinkageWarning, whole_number
from shrinkage._support.options import ORDERED, Source
from shrinkage._support.weights import incomplete_rows
from shrinkage._tables.arrays import read_rows
from shrinkage._tables.dates import date_order
from shrinkage.estimation import estimate

FEWEST_ROWS = 4
TIE = 1e-6  # nats


def _options_of(name: str) -> dict[str, str]:
    return {"target": ORDERED} if name == ORDERED else {"method": name}


class Score(NamedTuple):
    log_likelihood: float  # held out, in nats per row and feature; −inf for a singular estimate
    seconds: float  # for one fit
    note: str


@dataclass(frozen=True, repr=False)
class Comparison(Picklable, Mapping[str, Score]):
    """Maps each method to its `Score`, best first, and prints as a table."""

    scores: dict[str, Score]
    folds: int
    serial: bool  # whether the folds were contiguous, because the rows are autocorrelated
    dropped: int  # rows with a missing value

    _RECORDS: ClassVar = {"score": Score}

    def __getitem__(self, method: str) -> Score:
        return self.scores[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def best(self) -> str:
        """The name with the highest score."""
        return next(iter(self))

    @property
    def options(self) -> dict[str, str]:
        """What makes `estimate` use the best: ``estimate(X, **comparison.options)``."""
        return _options_of(self.best)

    def __repr__(self) -> str:
        kind = "contiguous folds (the rows are autocorrelated)" if self.serial else "random folds"
        lines = [
            f"Held-out log-likelihood in nats per feature, on {self.folds} {kind}"
            + f"; {self.dropped} incomplete rows dropped" * bool(self.dropped),
            f"{'method':14}{'score':>12}{'behind':>12}{'time (ms)':>12}",
        ]
        for method, (score, seconds, note) in self.items():
            behind = round(self[self.best].log_likelihood - score, 5) + 0.0
            lines.append(
                f"{method:14}{score:12.5g}{behind:12.3g}{1e3 * seconds:12.2f}  {note}".rstrip()
            )
        return "\n".join(lines)


def _score(
    X: Array, splits: list[tuple[Array, Array]], name: str, groups: Any, rows: str, centred: bool
) -> Score:
    """`groups` and `rows` are for the methods that take them."""
    chosen: dict[str, Any] = _options_of(name)
    method = TABLE[resolve_options(Source.ROWS, **chosen).method]
    groups = groups if "groups" in method.options else None
    chosen |= {"rows": rows} if method.surveys_rows else {}
    note = f'target="{ORDERED}"' * (name == ORDERED)
    total = 0.0
    seconds = np.inf
    for train, test in splits:
        training = X[train]
        own = None if groups is None else groups[train]
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ShrinkageWarning):
            fit = estimate(training, groups=own, assume_centered=centred, **chosen)
        seconds = min(seconds, time.perf_counter() - start)  # The first fit may have compiled.
        if fit.noise == 0:
            return Score(-np.inf, seconds, "singular")
        if method.warning and method.warning(fit._factors, fit._options):
            reason = "the noise is not white" if method.counts_spikes else "p is near n"
            note = f"unreliable: {reason}"
        total += fit.log_likelihood(X[test]).sum()
    return Score(float(total / X.size), seconds, note)


def compare(
    X: ArrayLike,
    *,
    methods: Iterable[str] = (*METHODS, ORDERED),
    folds: int = 5,
    rows: str = "auto",
    groups: ArrayLike | None = None,
    assume_centered: bool = False,
    missing: str = "error",
) -> Comparison:
    """Measure each method's held-out Gaussian log-likelihood, and its time, on `X`.

    Parameters
    ----------
    X : array_like or DataFrame, shape (rows, p)
    methods : iterable of str
        All of them by default, and "ordered", which is the default with ``target="ordered"``.
    folds : int
    rows : {"auto", "independent", "serial"}
        Autocorrelated rows are held out in contiguous stretches, with a gap on either side.
    groups : array_like, shape (rows,), optional
        Rows with one label are held out together. Without it, replicates are looked for. The
        methods that take `groups` and `rows` are given them.
    assume_centered : bool
    missing : {"error", "drop"}
        As in `estimate`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((40, 60))
    >>> compare(X, methods=["linear", "sample"]).best
    'linear'
    """
    names = [methods] if isinstance(methods, str) else list(methods)
    if not names:
        raise ValueError("methods is empty")
    table = read_rows(X)
    data = table.values
    if data.ndim > 2:
        raise ValueError(f"compare takes one 2-D data set, not a batch; got shape {data.shape}")
    if str(missing).lower() == "impute":
        raise ValueError('compare scores whole rows, so it cannot impute; pass missing="drop"')
    # This refuses bad data, and warns of probable mistakes, by their own labels.
    estimate(table, missing=missing, assume_centered=assume_centered, rows=rows, groups=groups)
    dated = date_order(table, needed=False)
    rows = rows.lower()
    given_rows = len(data)
    used = np.arange(given_rows) if dated is None else dated
    used = used[~incomplete_rows(data)[used]]
    data = data[used]
    if groups is None:
        found = dependence(data[None], rows=rows)
        serial = bool(found.serial[0])
        first = found.first[0]
    else:
        first = groups = group_numbers(groups, table.index, given_rows)[used]
        serial = rows == "serial"
    distinct = len(np.unique(first))
    if distinct < FEWEST_ROWS:
        raise ValueError(f"too few rows to hold any out: X has {distinct}, and needs {FEWEST_ROWS}")
    folds = min(whole_number(folds, "folds", 2), distinct)
    places = np.arange(len(used))
    order = places if serial else np.random.default_rng(0).permutation(places)
    first = first_of_groups(first)
    masks = split(first, 1.0 * (first == places), order, folds, np.array(serial))
    splits = list(zip(*masks, strict=True))
    scores = {name: _score(data, splits, name, groups, rows, assume_centered) for name in names}
    # Rounding must not put "ordered" before the default, which it is if it finds no order.
    ranked = sorted(
        scores.items(), key=lambda pair: -pair[1].log_likelihood + TIE * (pair[0] == ORDERED)
    )
    return Comparison(dict(ranked), folds, serial, given_rows - len(used))
