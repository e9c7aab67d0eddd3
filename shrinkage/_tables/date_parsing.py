"""Read labels of any type as dates. Text such as 01/02/2021 has several readings."""

import re
from typing import Any

import numpy as np
import pandas as pd

from shrinkage._tables.date_patterns import DATE_NAME, MAY_BE_DATED, TIME_NAME
from shrinkage._tables.date_text import fits_a_format, of_text
from shrinkage._tables.timestamps import Dates, of_stamps

COMPACT = r"(18|19|20)\d\d((0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?)?"  # 2021, 202101, 202101310930
UNIX_2001 = {"s": 1e9, "ms": 1e12, "us": 1e15, "ns": 1e18}  # September 2001, in each unit
# So many labels tell whether text is meant as dates, though a few of them may be remarks.
SAMPLED = 50  # test_a_remark_above_the_dates_does_not_hide_them


def _text(labels: Any) -> Any:
    text = labels.astype(str).where(labels.notna(), "")
    return text.str.removesuffix(".0") if labels.dtype.kind == "f" else text


def _of_numbers(labels: Any) -> list[Dates]:
    """The like of 20210131, and Unix times; under a name such as "date", any numbers."""
    numbers = labels.to_numpy(float, na_value=np.nan)
    known = numbers[np.isfinite(numbers)]
    if not known.size:
        return []
    low = known.min()
    high = known.max()
    is_named = re.fullmatch(TIME_NAME, str(labels.name))
    # Without a name, 1999, 1998, ... may only count the rows.
    may_be_compact = (is_named or low > 1e4) and high < 2 * low
    if may_be_compact and all(re.fullmatch(rf"{COMPACT}\.0", str(x)) for x in set(known)):
        return of_text(_text(labels))
    for unit, scale in UNIX_2001.items():
        if (0.3 if is_named else 1) * scale <= low <= high < 2.5 * scale:  # 1979 to 2049
            dates = of_stamps(pd.to_datetime(numbers, unit=unit))
            return [dates] if is_named or dates.direction() else []
    if not is_named:
        return []
    is_date = re.fullmatch(DATE_NAME, labels.name)
    if is_date and 10_000 < low <= high < 80_000:  # Excel's, from 1927
        return [of_stamps(pd.to_datetime(numbers, unit="D", origin="1899-12-30"))]
    ranks = pd.Series(numbers).rank(method="dense").to_numpy()
    dates = of_stamps(pd.to_datetime(ranks, unit="s"), on_calendar=False)
    return [dates] if is_date or dates.direction() else []


def _readings(labels: Any) -> list[Dates]:
    if isinstance(labels.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        labels = pd.Index(labels.tolist(), name=labels.name)
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return [of_stamps(labels)]
    if labels.dtype.kind == "m":
        return [of_stamps(pd.Timestamp(0) + labels, on_calendar=False)]
    if labels.dtype.kind in "iuf":
        return _of_numbers(labels)
    sample = [str(label).strip() for label in labels[:: 1 + len(labels) // SAMPLED].dropna()]
    dated = [label for label in sample if re.search(rf"{MAY_BE_DATED}|^{COMPACT}$", label)]
    are_long_numbers = all(label.isdecimal() and len(label) > 4 for label in sample)
    half = len(sample) / 2
    if len(dated) > half and not are_long_numbers:
        return of_text(_text(labels))
    if np.isfinite(pd.to_numeric(sample, errors="coerce")).all():
        return _of_numbers(pd.to_numeric(labels, errors="coerce"))
    # The like of 1Q05 and 15-Mar may be codes. They are dates if all are read, and are in order.
    readings = of_text(_text(labels)) if sum(map(fits_a_format, sample)) > half else []
    return [dates for dates in readings if dates.direction() and not dates.unread.any()]


def _detail(readings: list[Dates]) -> tuple[bool, int]:
    dates, *_ = readings
    distinct = pd.Index(dates.start).nunique()
    return dates.on_calendar and distinct > 0, distinct


def _finest_level(index: Any) -> list[Dates]:
    """The readings of the level with the most dates. Parts of a date or time are joined."""
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    named = {str(level.name).lower(): level for level in levels}
    if {"year", "month"} <= named.keys():
        year, *rest = (_text(named[key]) for key in ("year", "month", "day") if key in named)
        levels.append(year.str.cat(rest, "-"))
    for time in [level for level in levels if re.match(r"\d\d?:\d\d", str(level[0]))][:1]:
        levels += [_text(day) + " " + _text(time) for day in levels if day is not time]
    ties = [
        level
        for name, level in reversed(named.items())
        if level.dtype.kind in "iufm" and re.fullmatch(TIME_NAME, name)
    ]
    finest = max(filter(None, map(_readings, levels)), key=_detail, default=[])
    return [dates._replace(ties=ties) for dates in finest]


def row_readings(index: Any) -> list[Dates]:
    """The readings of an index. One that keeps the rows in order is the one meant."""
    if index.empty:
        return []
    readings = _finest_level(index)
    return [dates for dates in readings if dates.direction()] or readings


def named_dates(values: Any, name: str) -> list[Dates]:
    """The dates that a user names, flat: all together, or one by one if their forms differ."""
    if hasattr(values, "to_pandas"):  # numpy would drop the zone of a polars or pyarrow column.
        values = list(values)
    labels = values if isinstance(values, pd.Index) else pd.Index(np.ravel(values))
    readings = [dates for dates in _readings(labels) if dates.on_calendar]
    if len(readings) == 1 and not readings[0].unread.any():
        return readings
    if len(labels) == 1:
        fault = "may have the day or month first" if readings[1:] else "is no date"
        raise ValueError(f"{name} must hold dates such as '2021-01-31', but {labels[0]!r} {fault}")
    return [dates for label in labels for dates in named_dates([label], name)]
