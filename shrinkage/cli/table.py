"""A file's numbers, and the choice of its columns."""

import re
from argparse import Namespace
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._support.labels import listed

UNNAMED = re.compile(r"|unnamed: \d+|__index_level_\d+__", re.I)
DATE_NAME = re.compile(r"dates?|datetime|datum|fecha|timestamps?", re.I)
COUNTER_NAME = re.compile(
    r"(time|t|index|idx|id|row|no|nr|#|sample|obs|year|month|day|period)"
    r"([ _]?(id|no|\(.*\)|\[.*\]|s|ms))?\.?",
    re.I,
)


class Table(NamedTuple):
    values: Array  # (..., rows, columns)
    names: list[str]
    notes: list[str]  # what was passed over
    lines: Array | None = None  # each row's number in a text file


def is_row_label(name: str | None, values: Array) -> bool:
    """Whether a leading column of numbers, which may have no `name`, counts or dates the rows."""
    whole, steps = (values == np.round(values)).all(), np.diff(values)
    if name is not None and (DATE_NAME.fullmatch(name) or (whole and UNNAMED.fullmatch(name))):
        return True
    ordered = (steps > 0).all() or (steps < 0).all()
    if name is not None and (UNNAMED.fullmatch(name) or COUNTER_NAME.fullmatch(name)):
        return bool(ordered or (whole and name.lower().endswith(("id", "index"))))
    if not whole or len(values) < 5:
        return False
    month, day = values // 100 % 100, values % 100
    dated = (
        (values > 1.8e7)
        & (values < 2.2e7)
        & (month >= 1)
        & (month <= 12)
        & (day >= 1)
        & (day <= 31)
    )
    return bool((steps == 1).all() or (ordered and dated.all()))


def _positions(wanted: list[str], names: list[str]) -> list[int]:
    positions = []
    for word in wanted:
        for name in [word] if word in names else filter(None, map(str.strip, word.split(","))):
            found = [i for i, own in enumerate(names) if own == name]
            found = found or [i for i, own in enumerate(names) if own.casefold() == name.casefold()]
            if not found:
                raise ValueError(
                    f"there is no column {name!r}; the columns are {listed(names, 30)}"
                )
            positions += found
    return list(dict.fromkeys(positions))


def choose_columns(
    names: list[str],
    arguments: Namespace,
    why_not: Callable[[int, bool], str | None],
    notes: list[str],
) -> list[int]:
    """The positions of the columns to use.

    Unless the user names them, ``why_not(position, is_leading)`` gives any reason to pass one over.
    """
    excluded = set(_positions(arguments.exclude or [], names))
    chosen: list[int] = []
    for position in (
        _positions(arguments.columns, names) if arguments.columns else range(len(names))
    ):
        if position in excluded:
            continue
        if not arguments.columns and (reason := why_not(position, not chosen)):
            notes.append(f"skipped column {names[position]!r}: {reason}")
        else:
            chosen.append(position)
    if not chosen:
        raise ValueError("; ".join(["no numeric columns are left to use", *notes[:4]]))
    return chosen
