"""Read text as dates. A label is read whole or not at all, whatever the locale."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parserinfo

from shrinkage._tables.date_patterns import TIME_UNIT
from shrinkage._tables.timestamps import KNOWN_ZONE, TICK, Dates, of_stamps

# These are English, whereas `strptime` would take the names from the locale.
MONTHS = {name.lower(): f"*{i}" for i, names in enumerate(parserinfo.MONTHS, 1) for name in names}
FILLERS = {*chain(*parserinfo.WEEKDAYS), "Tues", "Thur", "Thurs", "St", "Nd", "Rd", "Th", *"年月日"}
CLOCK = (
    r"^(?P<day>.*?)(?:t?(?<!\d)(?P<hour>\d\d?|^\d+):(?P<minute>\d\d(?:\.\d+)?):?"
    r"(?P<second>\d\d(?:[.,]\d+)?)? ?(?P<half>[ap]m)? ?(?:(?P<utc>z|utc|gmt)|(?P<zone>[a-z]{2,4}))?"
    r"(?: ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?P<year> \d{4})?)?$"
)
# The formats of a label's date, once it is cut into words, and the period that each one names.
# "*%m" is a month that was given by name. A quarter is parsed in the place of a month.
FORMATS = {
    "D": (
        *("%Y %m %d", "%m %d %Y", "%d %m %Y", "%m %d %y", "%d %m %y", "%y %m %d"),
        *("%d *%m %Y", "*%m %d %Y", "%Y *%m %d", "%d *%m %y", "*%m %d %y"),
        *("*%m %d", "%d *%m", "%m %d", "%d %m"),
        "",  # a time of day alone
    ),
    "M": ("%Y %m", "%m %Y", "%Y m %m", "*%m %Y", "%Y *%m", "*%m %y"),
    "Q": ("%Y q %m", "q %m %Y", "%m q %Y", "q %m %y", "%m q %y"),
    "W": ("%G w %V", "%Y %m %d to"),
    "Y": ("%Y",),
}
# The same with "%" for every number, to tell cheaply whether a label is worth parsing.
OUTLINES = {re.sub("%.", "%", form) for forms in FORMATS.values() for form in forms}


def _words(day: str) -> str:
    """'monday, march 2nd, 2020' becomes '*3 2 2020'. A word that is not known stays."""
    if not re.search(r"w\d\d$", day):  # That is a whole week, and not its Monday.
        with suppress(ValueError):
            day = str(datetime.date.fromisoformat(day.upper()))
    day = re.sub(r"/\d{4}-\d\d-\d\d$", " to", day)  # a week, as pandas writes it
    words = re.findall(r"^\d{4}(?=\d\d$)|\d+|[^\W\d_]+", day)  # 202101 is a year and a month.
    return " ".join(MONTHS.get(word, word) for word in words if word.title() not in FILLERS)


def fits_a_format(label: str) -> bool:
    """Whether the label has a format's words, and a number of two digits, as MARCH1 has not."""
    outline = re.sub(r"\d+", "%", _words(label.lower()))
    return outline in OUTLINES and bool(re.search(r"\d\d", label))


def _periods(words: Any, form: str, period: str) -> Any:
    if "%V" in form:
        words += " 1"
        form += " %u"
    elif "%y" not in form.lower():  # A leap year has every day.
        words += " 2000"
        form += " %Y"
    days = pd.to_datetime(words, format=form, errors="coerce")
    if "%y" in form:  # 60 is 1960, and not 2060.
        days = days.where(days.year < pd.Timestamp.now().year + 10, days - pd.DateOffset(years=100))
    if period == "Q":
        quarters = days.to_period("Y").asfreq("Q") + np.nan_to_num(days.month - 4).astype(int)
        return quarters.where(days.month <= 4)
    return days if period == "D" else days.to_period(period)


def _clock(parts: Any) -> tuple[Any, Any]:
    """The time of day and the offset from UTC, from the groups of `CLOCK`."""
    hour, minute, second, hours_ahead, minutes_ahead = (
        pd.to_numeric(parts[name].str.replace(",", ".")).fillna(0).to_numpy(float)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    hour = np.where(parts.half == "", hour, hour % 12 + 12 * (parts.half == "pm"))
    time = np.rint(1e6 * (3600 * hour + 60 * minute + second))
    ahead = np.where(parts.sign == "-", -6e7, 6e7) * (60 * hours_ahead + minutes_ahead)
    return time * TICK, ahead * TICK


def _by_format(text: Any) -> Iterator[Dates]:
    """A reading for each format that has as many words as the label in the middle."""
    text = text.str.replace(r"^(\d{8})[t _]?(\d\d)(\d\d)", r"\1 \2:\3:", regex=True)
    parts = text.astype(object).str.extract(CLOCK).fillna("")
    time, offset = _clock(parts)
    zones = np.where(parts.utc + parts.sign == "", parts.zone, KNOWN_ZONE)
    codes, days = pd.factorize(parts.day + parts.year)
    words = pd.Index([_words(day.strip()) for day in days], dtype=object)
    middle = len(text) // 2
    zone = zones[middle]
    length = len(words[codes[middle]].split())
    # Times in EDT and EST are on two clocks, and their names do not say how far apart.
    is_comparable = (text != "") & (zones == zone)
    for period, forms in FORMATS.items():
        for form in forms:
            if len(form.split()) == length:
                stamps = _periods(words, form, period)[codes].where(is_comparable)
                has_year = bool(re.search("%[YyG]", form))
                dates = of_stamps(stamps + time if period == "D" else stamps, has_year)
                yield dates._replace(zone=zone, offset=offset)


def _as_elapsed(text: Any, unit: str) -> Iterator[Dates]:
    """Durations, such as "1 day, 2:00:00", and counts of one `unit`, such as "week 5"."""
    counts = pd.to_numeric(text.str.replace(f"{unit}s?_?", " ", regex=True), errors="coerce")
    for elapsed in (pd.to_timedelta(text, errors="coerce"), pd.to_timedelta(counts, "s")):
        yield of_stamps(pd.Timestamp(0) + elapsed, on_calendar=False)


def of_text(text: Any) -> list[Dates]:
    """The readings that leave the fewest labels unread."""
    if text.str.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?").all():  # the commonest, and far faster
        return [of_stamps(pd.to_datetime(text, format="ISO8601", errors="coerce"))]
    text = text.str.strip().str.lower()
    # Python writes no unit before the first day is over, so look at both ends.
    unit = re.search(rf"(?<![a-z]){TIME_UNIT}(?![a-z])", " ".join(text[[0, len(text) // 2, -1]]))
    readings = [*_by_format(text), *(_as_elapsed(text, unit[1]) if unit else ())]
    readings = readings or [of_stamps(pd.DatetimeIndex([pd.NaT] * len(text)))]
    fewest = min(dates.unread.sum() for dates in readings)
    best = (dates for dates in readings if dates.unread.sum() == fewest)
    return list({dates.start.tobytes(): dates for dates in best}.values())
