"""The one declaration of each option, which the functions, adapters and commands all follow."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from shrinkage._support.inputs import one_of, positive_number, true_or_false, whole_number


class Source(IntEnum):
    """What an estimate starts from. Each holds all that the earlier ones do."""

    EIGENVALUES = 0
    MATRIX = 1
    MOMENTS = 2
    ROWS = 3


class Option(NamedTuple):
    needs: Source  # the least input on which it has a meaning
    kind: type  # of its value on a command line
    summary: str
    check: Callable[[Any, str], Any] | None = None
    choices: tuple[str, ...] = ()


class Options(NamedTuple):
    """The checked options of one estimate. The defaults here are those of every interface."""

    method: str = "auto"
    loss: Any = None
    noise: float | None = None
    rank: int | None = None
    floor: float | None = None
    null_space: str = "fill"
    scale: bool | None = None
    assume_centered: bool = False
    rows: str = "auto"
    missing: str = "error"
    half_life: float | None = None
    outliers: str = "auto"
    pool: bool = False
    target: str | None = None  # ORDERED, BATCH or GIVEN; the matrix itself is never kept here


GIVEN = "given"
ORDERED = "ordered"
BATCH = "batch"


class LearntTarget(NamedTuple):
    """The pooled estimate of an earlier batch, as the `target` of items that were not in it."""

    estimate: Any


def _kind_of_target(value: Any, name: str) -> str:
    if not isinstance(value, str):
        return BATCH if isinstance(value, LearntTarget) else GIVEN
    if value.lower() not in (ORDERED, BATCH):
        raise ValueError(
            f'unknown {name} {value!r}; pass "ordered", "batch", a matrix or a Covariance'
        )
    return value.lower()


def _choice(needs: Source, summary: str, *choices: str) -> Option:
    return Option(needs, str, summary, lambda value, name: one_of(value, name, choices), choices)


# The table of methods checks `method` and `loss`, and says which methods take which options.
OPTIONS = {
    "method": Option(Source.EIGENVALUES, str, "how to shrink the eigenvalues"),
    "loss": Option(Source.EIGENVALUES, str, "the loss to minimise, such as F1 or stein"),
    "noise": Option(Source.EIGENVALUES, float, "the noise variance, if known", positive_number),
    "rank": Option(
        Source.EIGENVALUES, int, "the most spikes to keep", lambda k, name: whole_number(k, name, 0)
    ),
    "floor": Option(Source.EIGENVALUES, float, "a lower bound on the eigenvalues", positive_number),
    "null_space": _choice(
        Source.EIGENVALUES, "what to do in directions that the data do not span", "fill", "empty"
    ),
    "scale": Option(Source.MATRIX, bool, "scale the columns before shrinking", true_or_false),
    "target": Option(
        Source.MATRIX,
        str,
        "shrink toward an autoregression along the columns, or toward the other items of a batch",
        _kind_of_target,
        (ORDERED, BATCH),
    ),
    "assume_centered": Option(Source.MOMENTS, bool, "take the mean to be zero", true_or_false),
    "rows": _choice(
        Source.MOMENTS, "whether the rows are autocorrelated", "auto", "independent", "serial"
    ),
    "missing": _choice(Source.MOMENTS, "what to do about gaps", "error", "drop", "impute"),
    "half_life": Option(
        Source.MOMENTS, float, "the age in rows at which a row's weight halves", positive_number
    ),
    "outliers": _choice(
        Source.ROWS, "what to do about outlying rows", "auto", "keep", "drop", "downweight"
    ),
    "pool": Option(Source.ROWS, bool, "pool epochs, each about its own mean", true_or_false),
}
DEFAULTS = Options._field_defaults


def changed_options(source: Source, given: dict[str, Any]) -> dict[str, Any]:
    """Check the options, and return those that differ from their defaults."""
    changed = {}
    for name, value in given.items():
        option = OPTIONS.get(name)
        if option is None or option.needs > source:
            offered = ", ".join(key for key, each in OPTIONS.items() if each.needs <= source)
            fault = f"unknown option {name!r}" if option is None else f"{name}= needs the rows"
            raise TypeError(f"{fault}; the options here are {offered}")
        default = DEFAULTS[name]
        if value is not default and not (isinstance(value, str) and value.lower() == default):
            changed[name] = option.check(value, name) if option.check else value
    return changed
