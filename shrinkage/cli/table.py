"""A file's numbers, and the choice of its columns by name."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import listed


def columns_at(values: Array, at: list[int]) -> Array:
    """Some columns, without a copy if they are neighbours."""
    return values[..., slice(at[0], at[-1] + 1) if (np.diff(at) == 1).all() else at]


class Table(NamedTuple):
    values: Array  # (..., rows, columns)
    names: list[str]
    rows: Array  # each row's number in the file or, after transposing, its name
    roles: dict[str, Array]  # the rows' weights, groups, epochs or items
    dates: Any = None  # a pandas index of the labels that may be dates, if their order may matter

    def take(self, at: Array | slice) -> "Table":
        roles = {role: column[at] for role, column in self.roles.items()}
        dates = None if self.dates is None else self.dates[at]
        return Table(self.values[..., at, :], self.names, self.rows[at], roles, dates)

    def transposed(self, names: list[str], arguments: Namespace, others: list[str]) -> "Table":
        names = names or list(map(str, range(len(self.rows))))
        at = choose(names, arguments, {}, [], others)
        return Table(
            columns_at(self.values.mT, at), [names[j] for j in at], np.array(self.names), {}
        )


def positions(words: list[str], names: list[str], others: Sequence[str] = ()) -> list[int]:
    """Where `words`, or their parts between commas, are among `names`, if not among `others`."""
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    found = []
    for j, name in enumerate([*names, *others] if words else []):
        exact.setdefault(name, []).append(j)
        folded.setdefault(name.casefold(), []).append(j)
    for word in words:
        for name in [word] if word in exact else filter(None, map(str.strip, word.split(","))):
            if name.casefold() not in folded:
                raise ValueError(f"there is no column {name!r}; there are {listed(names, 30)}")
            found += exact.get(name) or folded[name.casefold()]
    return [j for j in dict.fromkeys(found) if j < len(names)]


def choose(
    names: list[str],
    arguments: Namespace,
    skipped: dict[int, str],
    notes: list[str],
    others: Sequence[str] = (),
) -> list[int]:
    """The columns that the user names, or else all that there is no reason to skip."""
    chosen = positions(arguments.columns, names, others)
    if not chosen:
        chosen = [j for j in range(len(names)) if j not in skipped]
        notes += [f"skipped column {names[j]!r}: {reason}" for j, reason in skipped.items()]
    excluded = set(positions(arguments.exclude, names, others))
    chosen = [j for j in chosen if j not in excluded]
    if not chosen:
        raise ValueError("; ".join(["no numeric columns are left to use", *notes[:4]]))
    return chosen
