"""Dates as plain arrays: when each starts and ends, and on which clock."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkage._kernels.jit import Array

TICK = np.timedelta64(1, "us")
DAY = np.timedelta64(1, "D")
KNOWN_ZONE = "utc"  # stands for any zone whose offset from UTC is known


class Dates(NamedTuple):
    """One reading of some labels, as ``datetime64[us]``, with NaT where a label is no date."""

    start: Array  # on the local clock
    end: Array  # the last microsecond of the day or period, or else the start
    on_calendar: bool = True  # False for times of day, elapsed times and dates without a year
    zone: str = ""  # none, `KNOWN_ZONE`, or a name such as "cst", which several zones share
    offset: Any = 0 * TICK  # how far the local clock is ahead of UTC, in a known zone
    ties: Any = ()  # the levels that order the rows of one date, finest first

    @property
    def instants(self) -> Array:
        return self.start - self.offset

    @property
    def unread(self) -> Array:
        return np.isnat(self.start)

    def beside(self, other: "Dates") -> "Dates":
        """On a clock shared with `other`: UTC if both have a zone, or else the local one."""
        if not (self.zone and other.zone):
            return self
        if self.zone != other.zone:
            name = other.zone if self.zone == KNOWN_ZONE else self.zone
            raise ValueError(
                f"cannot compare a date in {name.upper()} with one in another time zone, since a "
                "name does not fix the offset; write the offset instead, as in 15:00+09:00"
            )
        return Dates(self.instants, self.end - self.offset)

    def direction(self) -> int:
        """1 if the labels run forwards, -1 if backwards, and 0 if they are shuffled."""
        differences = np.diff(self.instants[~self.unread].view(np.int64))
        up = np.count_nonzero(differences > 0)
        down = np.count_nonzero(differences < 0)
        wraps = 0 if self.on_calendar else (up + down) // 7  # as a clock does, or a day of the week
        return 1 if down <= wraps else -1 if up <= wraps else 0


def of_stamps(stamps: Any, on_calendar: bool = True) -> Dates:
    """From a PeriodIndex or a DatetimeIndex. Times that are all midnight stand for whole days."""
    if isinstance(stamps, pd.PeriodIndex):
        start, after = (np.asarray(x.to_timestamp(), "M8[us]") for x in (stamps, stamps + 1))
        return Dates(start, after - TICK, on_calendar)
    start = np.asarray(stamps.tz_localize(None), "M8[us]")
    has_times = (start > start.astype("M8[D]")).any()
    dates = Dates(start, start if has_times else start + DAY - TICK, on_calendar)
    if stamps.tz is None:
        return dates
    offset = start - np.asarray(stamps.tz_convert(None), "M8[us]")
    return dates._replace(zone=KNOWN_ZONE, offset=offset)
