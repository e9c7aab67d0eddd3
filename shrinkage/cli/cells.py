"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from shrinkage.kernels.jit import Array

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


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The mark that more of the first telling cells need; 1,234 and 1.234 tell nothing."""
    votes, doubtful = {".": 0, ",": 0}, {}
    for cell in cells:
        if "." in cell or "," in cell:
            fits = [mark for mark in votes if number(cell, mark) is not None]
            if len(fits) == 1:
                votes[fits[0]] += 1
                if votes[fits[0]] > 50:
                    break
            elif fits and not is_missing(cell):
                doubtful["," if "," in cell else "."] = cell
    if not any(votes.values()) and (
        cell := doubtful.get(",") or (doubtful.get(".", "") if delimiter == ";" else "")
    ):
        raise ValueError(
            f"{cell!r} may have decimals or thousands; give the decimal mark with --decimal"
        )
    return max(votes, key=votes.__getitem__)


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
