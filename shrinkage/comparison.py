"""Score the methods on the user's own data."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shrinkage._held_out.folds import dependence, first_of_groups, split
from shrinkage._methods.table import METHODS, TABLE
from shrinkage._prepare.arrangement import group_numbers
from shrinkage._prepare.dropping import incomplete_rows
from shrinkage._support.inputs import ShrinkageWarning, as_rows, whole_number
from shrinkage._support.labels import is_labelled, unlabelled
from shrinkage.estimation import estimate

FEWEST_ROWS = 4


class Score(NamedTuple):
    log_likelihood: float  # held out, in nats per row and feature; −inf for a singular estimate
    seconds: float  # for one fit
    note: str


@dataclass(frozen=True, repr=False)
class Comparison(Mapping[str, Score]):
    """Maps each method to its `Score`, best first, and prints as a table."""

    scores: dict[str, Score]
    folds: int
    serial: bool  # whether the folds were contiguous, because the rows are autocorrelated
    dropped: int  # rows with a missing value

    def __getitem__(self, method: str) -> Score:
        return self.scores[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def best(self) -> str:
        return next(iter(self))

    def __repr__(self) -> str:
        kind = "contiguous folds (the rows are autocorrelated)" if self.serial else "random folds"
        lines = [
            f"Held-out log-likelihood in nats per feature, on {self.folds} {kind}"
            + f"; {self.dropped} incomplete rows dropped" * bool(self.dropped),
            f"{'method':14}{'score':>12}{'behind':>12}{'time (ms)':>12}",
        ]
        for method, (score, seconds, note) in self.items():
            behind = self[self.best].log_likelihood - score
            lines.append(
                f"{method:14}{score:12.5g}{behind:12.3g}{1e3 * seconds:12.2f}  {note}".rstrip()
            )
        return "\n".join(lines)


def _score(X: np.ndarray, splits: list[tuple[Any, Any]], method: str, centred: bool) -> Score:
    total, seconds, note = 0.0, np.inf, ""
    for train, test in splits:
        rows, start = X[train], time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ShrinkageWarning)
            covariance = estimate(rows, method=method, assume_centered=centred)
        seconds = min(seconds, time.perf_counter() - start)  # The first fit may have compiled.
        if TABLE[covariance.method].doubt and caught:
            note = "unreliable: p is near n"
        if covariance.noise == 0:
            total, note = -np.inf, "singular"
        else:
            total += covariance.log_likelihood(X[test]).sum()
    return Score(float(total / X.size), seconds, note)


def compare(
    X: ArrayLike,
    *,
    methods: Iterable[str] = METHODS,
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
        All of them by default.
    folds : int
    rows : {"auto", "independent", "serial"}
        Autocorrelated rows are held out in contiguous stretches, with a gap on either side.
    groups, assume_centered, missing
        As in `estimate`.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((40, 60))
    >>> compare(X, methods=["loo", "sample"]).best
    'loo'
    """
    names = [methods] if isinstance(methods, str) else list(methods)
    if not names:
        raise ValueError("methods is empty")
    data = as_rows(unlabelled(X, "X"))
    if data.ndim > 2:
        raise ValueError(f"compare takes one 2-D data set, not a batch; got shape {data.shape}")
    checked = estimate(X, missing=missing, assume_centered=assume_centered, rows=rows)
    used = ~incomplete_rows(data)
    found = dependence(data[used][None], rows=rows.lower())
    serial, first = bool(found[0][0]), found[1][0]
    if groups is not None:
        index = X.index if is_labelled(X) else None  # type: ignore[union-attr]
        serial, first = False, group_numbers(groups, index, len(data))[used]
    data, dropped, distinct = data[used], checked.dropped, len(np.unique(first))
    if distinct < FEWEST_ROWS:
        raise ValueError(f"too few rows to hold any out: X has {distinct}, and needs {FEWEST_ROWS}")
    folds = min(whole_number(folds, "folds", 2), distinct)
    order = np.arange(len(data)) if serial else np.random.default_rng(0).permutation(len(data))
    masks = split(first_of_groups(first[order]), np.ones(len(data)), folds, gap=serial)
    splits = [(np.sort(order[train]), order[test]) for train, test in masks]
    scores = {method: _score(data, splits, method, assume_centered) for method in names}
    ranked = sorted(scores.items(), key=lambda pair: -pair[1].log_likelihood)
    return Comparison(dict(ranked), folds, serial, dropped)
