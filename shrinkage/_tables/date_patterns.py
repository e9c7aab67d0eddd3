"""What looks like a date. Both Python and polars run these patterns, and neither needs pandas."""

MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(1[7-9]|20)\d\d"
LOOKS_DATED = (
    r"(?i)\d[-/.年] ?\d\d?[-/.月] ?\d|\b\d\d?:\d\d(\D|$)|^\d\d/\d\d$"  # 1/31/21, 9:30, 01/31
    rf"|^{_YEAR}[ _]?[01]\d[ _]?[0-3]\d|^{_YEAR}\W?([-/qmw]\d\d?\d?|{MONTH})$"  # 2021_01_31, 2021Q1
    rf"|^(q\d|\dq|\d\d?\W|\d\d?\W+\w+\W)\W?{_YEAR}$"  # Q1 2021, 01/2021, 3 März 2021
    rf"|(\b|\d){MONTH}\W*\d\d|\b{MONTH}\W+\d\w*\W+\d"  # 31Jan21, Jan 1, 2021
)
# The names under which plain numbers are dates, or at least times.
DATE_NAME = r"(?i)dates?|date_?time|datum|fecha|time ?stamps?"
_LONG_UNIT = "second|sec|minute|min|hour|day|week|month|quarter|year"
TIME_NAME = rf"{DATE_NAME}|(times?|t|elapsed.*|period|{_LONG_UNIT})[ _]?([(\[].*|m?s|sec)?"
TIME_UNIT = rf"({_LONG_UNIT}|ms|s|h)s?"
# Among row labels, text with a year or a unit of time in it must be understood, or is refused.
# The like of S2001 and S1 only number the rows.
MAY_BE_DATED = (
    rf"{LOOKS_DATED}|(^|\s|fy|\d\D+){_YEAR}(\D|$)|^[-\d.]+ ?{TIME_UNIT}\b|\b({_LONG_UNIT})[ _]?\d"
)
