"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Sequence

import numpy as np

from shrinkage._kernels.jit import Array

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "?", "."}
TRUTH = {"true": 1.0, "false": 0.0}


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+"
    return re.compile(
        rf"[-+]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?",
        re.I,
    )


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_GROUPS = {".": re.compile(r"[,'’\s]"), ",": re.compile(r"[.'’\s]")}
_DRESSED = re.compile(r"(\()?([-+]?)[$€£¥]?\s?(.*?)\s?(%|[$€£¥])?(?(1)\))", re.S)
_WITH_UNIT = re.compile(r"[-+<>~]?\d*[.,]\d+\s?[^\d\s]{1,4}|[-+<>~]?\d+\s[^\d\s]{1,4}")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def number(cell: str, mark: str) -> float | None:
    """The value of a cell, with NaN for a missing one; None if it is not a number."""
    if is_missing(cell) or cell.lower() in TRUTH:
        return TRUTH.get(cell.lower(), np.nan)
    dressed = _DRESSED.fullmatch(cell.replace("−", "-"))
    if not dressed or not _NUMBER[mark].fullmatch(digits := dressed[2] + dressed[3]):
        return None
    value = float(_GROUPS[mark].sub("", digits).replace(",", "."))
    return (-value if dressed[1] else value) / (100 if dressed[4] == "%" else 1)


def is_number(cell: str) -> bool:
    return not is_missing(cell) and (number(cell, ".") is not None or number(cell, ",") is not None)


def is_measurement(cell: str) -> bool:
    """Whether a cell is a number or, like "1.5 kg", was meant as one."""
    return is_number(cell) or bool(_WITH_UNIT.fullmatch(cell))


def _evidence(column: Sequence[str]) -> tuple[str | None, str | None]:
    """The decimal mark that the first telling cells need, and a cell that could have either."""
    votes, doubtful = {".": 0, ",": 0}, None
    for cell in column:
        if ("." in cell or "," in cell) and not is_missing(cell):
            fits = [mark for mark in votes if number(cell, mark) is not None]
            if len(fits) == 2:
                doubtful = cell
            elif fits:
                votes[fits[0]] += 1
                if votes[fits[0]] > 2:
                    break
    return (max(votes, key=votes.__getitem__) if any(votes.values()) else None), doubtful


def decimal_marks(columns: Sequence[Sequence[str]], delimiter: str) -> list[str]:
    """The decimal mark of each column. One that has only the likes of 1,234 follows the others."""
    evidence = [_evidence(column) for column in columns]
    known = {mark for mark, _ in evidence if mark}
    marks = []
    for column, (mark, doubtful) in zip(columns, evidence, strict=True):
        if not mark and doubtful:
            # Fixed decimals never stand beside whole numbers, but thousands do.
            plain = "." in doubtful and delimiter != ";" and not any(map(str.isdigit, column))
            if len(known) != 1 and not plain:
                raise ValueError(
                    f"{doubtful!r} may have decimals or thousands; give the mark with --decimal"
                )
            mark = next(iter(known)) if len(known) == 1 else "."
        marks.append(mark or ".")
    return marks


def numbers(cells: Sequence[str], mark: str) -> tuple[Array, int | None]:
    """The values of a column, and the position of its first cell that is not a number."""
    joined = "\0".join(cells)
    if "_" not in joined and (mark == "." or "." not in joined):
        try:
            return np.array(joined.replace(mark, ".").split("\0"), float), None
        except ValueError:
            pass
    values = [number(cell, mark) for cell in cells]
    return np.array(values, float), values.index(None) if None in values else None
