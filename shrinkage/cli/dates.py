"""Read row labels as dates. The first label gives the pattern, and polars parses them all."""

import re

import numpy as np
import polars as pl

from shrinkage._kernels.jit import Array

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)\d[-/.]\d\d?[-/.]\d|\d:\d\d|^\d{4}\W?[-/qm]\d\d?$|^(q\d|\d\d?)\W\d{4}$"
    rf"|(\b|\d){MONTH}\W*\d\d|\b{MONTH}\W+\d\W+\d"
)
FIELDS = {
    r"\d\d?:\d\d:\d\d(\.\d+)?": "%H:%M:%S%.f",
    r"\d\d?:\d\d": "%H:%M",
    r"%H(.*?)[ap]m\b": r"%I\1%p",
    r"([Mfp] ?)[-+](%H:%M|\d{4})$": r"\1%z",
    MONTH: "%B",
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "%A",
    r"\d{8}": "%Y%m%d",
    r"\d{6}": "%Y%m",
    r"\d{4}": "%Y",
}
# What the other numbers may be. A quarter's number stands in for a month: it keeps its order.
ORDERS = ("", "m", "d", "y", "md", "dm", "dy", "mdy", "dmy", "ymd")


def is_ordered(x: Array) -> bool:
    return bool(((x[1:] >= x[:-1]).all() or (x[1:] <= x[:-1]).all()) and x[0] != x[-1])


def readings(labels: pl.Series) -> list[Array]:
    """The labels as dates: no reading, one, or several where day and month may change places."""
    if not re.search(rf"{DATE}|^(19|20)\d\d(\d\d){{0,2}}$", pattern := labels[0]):
        return []
    pattern = pattern.replace("%", "%%").replace("{", "{{").replace("}", "}}")
    for field, code in FIELDS.items():
        pattern = re.sub(field, code, pattern, count=1, flags=re.I)
    pattern, slots = re.subn(r"\d\d?", "%{}", pattern)
    if "%z" in pattern:  # A day is the local one, unless a change of clocks breaks the order.
        local = readings(labels.str.replace(r" ?[-+]\d\d:?\d\d$", ""))
        if local and is_ordered(local[0]):
            return local
    found, dated = [], False
    for form in (pattern.format(*order) for order in ORDERS if len(order) == slots):
        year, month, day = (len(re.findall(f"%[{codes}]", form)) for codes in ("Yy", "mB", "d"))
        if max(year, month, day) > 1 or day > month or re.match("%Y.%d", form):
            continue
        lacking = "%Y " * (not year) + "%m " * (not month) + "%d " * (not day)
        filled = lacking.replace("%Y", "2000").replace("%m", "1").replace("%d", "1") + labels
        dates = filled.str.to_datetime(lacking + form, strict=False)
        if "%y" in form:  # 60 is 1960, and not 2060
            ahead = dates.dt.year() > np.datetime64("today").item().year + 10
            dates = dates.dt.offset_by("-100y").zip_with(ahead, dates)
        found += [dates.to_numpy()] * (not dates.null_count() and dates.min() != dates.max())
        dated |= bool(year)
    # A reading that keeps the rows in order is the one meant. Without a year, they may wrap.
    return list(filter(is_ordered, found)) or found * dated
