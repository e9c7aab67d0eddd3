"""Read labels as dates, with pandas' parser. Text such as 01/02/2021 has several readings."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage._kernels.jit import Array
from shrinkage._tables.labels import DATE_NAME, LOOKS_DATED, TIME_NAME

CLOCK = (
    r"^(?P<day>.*?)(?:t?(?P<hour>\d\d?):(?P<minute>\d\d(?:\.\d+)?):?(?P<second>\d\d(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:(?P<utc>z|utc|gmt)|[a-z]{2,4})?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?P<year> \d{4})?)?$"
)
# The formats of a label's date, once it is cut into words, and the period that each one names.
# A quarter is parsed in the place of a month.
FORMATS = {
    "D": "%Y %m %d,%m %d %Y,%d %m %Y,%m %d %y,%d %m %y,%y %m %d,%Y%m%d,"
    "%d %b %Y,%b %d %Y,%Y %b %d,%d %b %y,%b %d %y,%b %d,%d %b,%m %d,%d %m,",
    "M": "%Y %m,%m %Y,%Y m %m,%Y%m,%b %Y,%Y %b,%b %y",
    "Q": "%Y q %m,q %m %Y,%m q %Y,q %m %y,%m q %y",
    "W": "%G w %V,%Y %m %d to",
    "Y": "%Y",
}
COMPACT = r"(18|19|20)\d\d((0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?)?"  # 2021, 202101, 202101310930
TICK, MINUTE, DAY = np.timedelta64(1, "us"), np.timedelta64(1, "m"), np.timedelta64(1, "D")


class Dates(NamedTuple):
    """One reading of some labels, as ``datetime64[us]``, with NaT where a label is no date."""

    start: Array  # on the local clock
    end: Array  # the last microsecond of the day or period, or else the start
    offset: Array | None = None  # how far that clock is ahead of UTC, if there is a zone
    on_calendar: bool = True  # False for times of day, elapsed times and dates without a year

    @property
    def instants(self) -> Array:
        return self.start if self.offset is None else self.start - self.offset

    def beside(self, other: "Dates") -> "Dates":
        """On a clock shared with `other`: UTC if both have a zone, or else the local one."""
        if self.offset is None or other.offset is None:
            return self
        return Dates(self.instants, self.end - self.offset, 0 * self.offset)

    def direction(self) -> int:
        """1 if the labels run forwards, -1 if backwards, and 0 if they are shuffled."""
        steps = np.diff(self.instants[~np.isnat(self.start)]).astype(np.int64)
        up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        wraps = 0 if self.on_calendar else (up + down) // 7  # as a clock does, or a day of the week
        return 1 if down <= wraps else -1 if up <= wraps else 0


def _of_stamps(stamps: Any, offset: Array | None = None, on_calendar: bool = True) -> Dates:
    """From a PeriodIndex or a DatetimeIndex. Times that are all midnight stand for whole days."""
    if isinstance(stamps, pd.PeriodIndex):
        start, after = (np.asarray(x.to_timestamp(), "M8[us]") for x in (stamps, stamps + 1))
        return Dates(start, after - TICK, offset, on_calendar)
    start = np.asarray(stamps.tz_localize(None), "M8[us]")
    if stamps.tz is not None:
        offset = start - np.asarray(stamps.tz_convert(None), "M8[us]")
    timed = (start > start.astype("M8[D]")).any()
    return Dates(start, start if timed else start + DAY - TICK, offset, on_calendar)


def _text(labels: Any) -> Any:
    text = labels.astype(str).where(labels.notna(), "")
    return text.str.removesuffix(".0") if labels.dtype.kind == "f" else text


def _words(day: str) -> str:
    """'monday, march 2nd, 2020' becomes 'mar 2 2020'."""
    day = re.sub(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", day)
    day = re.sub(r"/\d{4}-\d\d-\d\d$", " to", day)  # a week, as pandas writes it
    return " ".join(number or word[:3] for number, word in re.findall(r"(\d+)|([a-z]+)", day))


def _periods(words: Any, form: str, period: str) -> Any:
    if form.startswith("%Y%"):  # Without separators, only the length tells the fields apart.
        words = words.where(words.str.len() == len(form) + 2)
    if "%V" in form:
        words, form = words + " 1", form + " %u"
    elif "%y" not in form.lower():  # A leap year has every day.
        words, form = words + " 2000", form + " %Y"
    days = pd.to_datetime(words, format=form, errors="coerce")
    if "%y" in form:  # 60 is 1960, and not 2060.
        days = days.where(days.year < pd.Timestamp.now().year + 10, days - pd.DateOffset(years=100))
    if period == "Q":
        return days.to_period("Y").asfreq("Q", "start") + np.nan_to_num(days.month - 1).astype(int)
    return days if period == "D" else days.to_period(period)


def _clock(parts: Any) -> tuple[Array, Array | None]:
    """The time of day and any offset from UTC, from the groups of `CLOCK`."""
    hour, minute, second, hours_ahead, minutes_ahead = (
        pd.to_numeric(parts[name].str.replace(",", ".")).fillna(0).to_numpy(float)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    hour = np.where(parts["half"] == "", hour, hour % 12 + 12 * (parts["half"] == "pm"))
    time = (1e6 * (3600 * hour + 60 * minute + second)).round() * TICK
    ahead = np.where(parts["sign"] == "-", -1, 1) * (60 * hours_ahead + minutes_ahead)
    return time, ahead * MINUTE if (parts["utc"] + parts["sign"] != "").any() else None


def _of_text(text: Any) -> list[Dates]:
    """The readings that leave the fewest labels unread."""
    if text.str.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?").all():  # the commonest, and far faster
        return [_of_stamps(pd.to_datetime(text, format="ISO8601", errors="coerce"))]
    plain = text.str.strip().str.lower()
    plain = plain.str.replace(r"^(\d{8})[t _]?(\d\d)(\d\d)", r"\1 \2:\3:", regex=True)
    parts = plain.str.extract(CLOCK).fillna("")
    (time, offset), (at, distinct) = _clock(parts), pd.factorize(parts["day"] + parts["year"])
    words = pd.Index([_words(day) for day in distinct], dtype=object)
    usual, found = words[at[len(at) // 2]], []
    for period, forms in FORMATS.items():
        for form in forms.split(","):
            if len(form.split()) == len(usual.split()):
                days = _periods(words, form, period)[at].where(text != "")
                stamps = days + time if period == "D" else days
                found.append(_of_stamps(stamps, offset, bool(re.search("%[YyG]", form))))
    found = found or [_of_stamps(pd.DatetimeIndex([pd.NaT] * len(text)))]
    fewest = min(np.isnat(dates.start).sum() for dates in found)
    best = (dates for dates in found if np.isnat(dates.start).sum() == fewest)
    return list({dates.start.tobytes(): dates for dates in best}.values())


def _of_numbers(labels: Any) -> list[Dates]:
    """The like of 20210131, and Unix times; under a name such as "date", any numbers."""
    x, name = labels.to_numpy(float, na_value=np.nan), str(labels.name)
    if not len(known := x[np.isfinite(x)]):
        return []
    low, high = known.min(), known.max()
    named = re.fullmatch(TIME_NAME, name)
    compact = (named or low > 1e4) and high < 2 * low  # 1999, 1998, ... may only count the rows.
    if compact and all(re.fullmatch(rf"{COMPACT}\.0", str(number)) for number in set(known)):
        return _of_text(_text(labels))
    for unit, size in {"s": 1e9, "ms": 1e12, "us": 1e15, "ns": 1e18}.items():
        if (0.3 if named else 1) * size <= low <= high < 2.5 * size:
            dates = _of_stamps(pd.to_datetime(x, unit=unit))
            return [dates] if named or dates.direction() else []
    if re.fullmatch(DATE_NAME, name) and 10_000 < low <= high < 80_000:  # Excel's, from 1927 on
        return [_of_stamps(pd.to_datetime(x, unit="D", origin="1899-12-30"))]
    if not named:
        return []
    ranks = pd.to_datetime(pd.Series(x).rank(method="dense").to_numpy(), unit="s")
    return [dates] if (dates := _of_stamps(ranks, None, False)).direction() else []


def _readings(labels: Any) -> list[Dates]:
    if not len(labels):
        return []
    if isinstance(labels.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        labels = pd.Index(labels.tolist(), name=labels.name)
    if isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return [_of_stamps(labels)]
    if labels.dtype.kind in "iuf":
        return _of_numbers(labels)
    if re.match(r"-?\d+ days \+?\d\d:", str(labels[0])):  # a TimedeltaIndex, or its text
        elapsed = pd.to_timedelta(labels, errors="coerce")
        return [_of_stamps(pd.Timestamp(0) + elapsed, on_calendar=False)]
    few = [str(label).strip() for label in labels[:: 1 + len(labels) // 50].dropna()]
    if all(label.isdecimal() and len(label) > 4 for label in few):
        return _of_numbers(pd.to_numeric(labels, errors="coerce"))
    if 2 * sum(bool(re.search(rf"{LOOKS_DATED}|^{COMPACT}$", x)) for x in few) <= len(few):
        return []
    return _of_text(_text(labels))


def _finest_level(index: Any) -> list[Dates]:
    """The readings of the level with the most dates. Parts of a date or time are joined."""
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    named = {str(level.name).lower(): level for level in levels}
    if {"year", "month"} <= named.keys():
        year, *rest = (_text(named[key]) for key in ("year", "month", "day") if key in named)
        levels.append(year.str.cat(rest, "-"))
    for time in [level for level in levels if re.match(r"\d\d?:\d\d", str(level[0]))][:1]:
        levels += [_text(day) + " " + _text(time) for day in levels if day is not time]

    def detail(readings: list[Dates]) -> tuple[bool, int]:
        distinct = pd.Index(readings[0].start).nunique()
        return readings[0].on_calendar and distinct > 0, distinct

    return max(filter(None, map(_readings, levels)), key=detail, default=[])


def row_readings(index: Any) -> list[Dates]:
    """The readings of an index. One that keeps the rows in order is the one meant."""
    readings = _finest_level(index) if index.nlevels > 1 else _readings(index.get_level_values(0))
    return [dates for dates in readings if dates.direction()] or readings


def named_dates(values: Any, name: str) -> Dates:
    """The dates that a user names, flat. Each must have one reading."""
    labels = values if isinstance(values, pd.Index) else pd.Index(np.ravel(values))
    readings = [dates for dates in _readings(labels) if dates.on_calendar]
    if len(readings) == 1 and not np.isnat(readings[0].start).any():
        return readings[0]
    if len(labels) == 1:
        fault = "may have the day or month first" if readings[1:] else "is no date"
        raise ValueError(f"{name} must hold dates such as '2021-01-31', but {labels[0]!r} {fault}")
    each = [named_dates(labels[i : i + 1], name) for i in range(len(labels))]  # in several forms
    start, end = (np.array([getattr(d, f)[0] for d in each], "M8[us]") for f in ("start", "end"))
    return Dates(start, end)
