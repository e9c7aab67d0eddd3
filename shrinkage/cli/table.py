"""A file's numbers, and the choice of its columns by name."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import listed


def as_slice(at: Any) -> Any:
    """Neighbouring positions as a slice, which selects without a copy; others as they are."""
    return slice(at[0], at[-1] + 1) if len(at) and (np.diff(at) == 1).all() else at


class Table(NamedTuple):
    values: Array  # (..., rows, columns)
    names: list[str]
    rows: Array  # each row's number in the file or, after transposing, its name
    roles: dict[str, Array]  # the rows' weights, groups, epochs or items
    dates: Any = None  # a pandas index of the labels that may be dates, if their order may matter
    dates_excluded: bool = False  # The user then vouches for the order of the file.

    @property
    def runs(self) -> Any:
        """The item or epoch of each row, if a column marks them."""
        return self.roles.get("items", self.roles.get("epochs", ()))

    def take(self, at: Array | slice) -> "Table":
        roles = {role: column[at] for role, column in self.roles.items()}
        dates = None if self.dates is None else self.dates[at]
        values = self.values[..., at, :]
        return self._replace(values=values, rows=self.rows[at], roles=roles, dates=dates)

    def chosen(self, at: list[int]) -> "Table":
        names = [self.names[j] for j in at]
        return self._replace(values=self.values[..., as_slice(at)], names=names)


def row_numbers(rows: Sized, skipped: int) -> Array:
    """The numbers in their file of `rows` that follow so many others."""
    return np.arange(len(rows)) + (skipped + 1)


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return list(map(str, range(count)))


def positions(words: list[str], names: list[str], others: Sequence[str] = ()) -> list[int]:
    """Where `words`, or their parts between commas, are among `names`, if not among `others`."""
    exact = defaultdict(list)
    folded = defaultdict(list)
    for j, name in enumerate([*names, *others]):
        exact[name].append(j)
        folded[name.casefold()].append(j)
    found = []
    for word in words:
        for name in [word] if word in exact else filter(None, map(str.strip, word.split(","))):
            places = exact.get(name) or folded.get(name.casefold())
            if not places:
                raise ValueError(f"there is no column {name!r}; there are {listed(names, 30)}")
            found += places
    return [j for j in dict.fromkeys(found) if j < len(names)]


def choose(
    names: list[str],
    arguments: Namespace,
    skipped: dict[int, str],
    others: Sequence[str] = (),
) -> list[int]:
    """The columns that the user names, or else all that there is no reason to skip."""
    chosen = positions(arguments.columns, names, others)
    if not chosen:
        chosen = [j for j in range(len(names)) if j not in skipped]
        arguments.notes += [f"skipped column {names[j]!r}: {why}" for j, why in skipped.items()]
    excluded = set(positions(arguments.exclude, names, others))
    chosen = [j for j in chosen if j not in excluded]
    if not chosen:
        raise ValueError("; ".join(["no numeric columns are left to use", *arguments.notes[:4]]))
    return chosen
