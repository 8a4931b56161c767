"""Dates in any common spelling, without guessing whether the day or the month comes first."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from runner.core.arrays import Array

_TIME = (
    r"(,?[ T]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([AaPp]\.?[Mm]\.?)? ?(Z|UTC|GMT|[-+]\d\d:?(\d\d)?)?)?"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_YEAR_LAST = r"\d{1,2}[-/]\d{1,2}[-/](\d{4}|\d\d)|\d{1,2}\. ?\d{1,2}\. ?\d{4}|\d\d\.\d\d\.\d\d"
DATE = (
    rf"(\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|(19|20)\d\d-(0\d|1[012])|{_YEAR_LAST}"
    rf"|([a-z]+day,? |[a-z]{{3}},? )?({_DAY}[-. ]+{_MONTH}|{_MONTH}[- ]{_DAY}),?[- ](\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]\d{{4}}){_TIME}"
)
_PARTS = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d\d)\b(.*)$"
_SHORT_YEAR = re.compile(
    rf"(?P<day>\b({_DAY}[-. ]+{_MONTH}|{_MONTH}[- ]{_DAY}),?[- ])(?P<year>\d\d)(?![\d:])", re.I
)
# As in POSIX: 69 to 99 are of the 1900s.
_FIRST_YEAR = 69
_SERIAL_OF_1970 = 25569


class Unclear(Exception):
    """The text at `position` is no date, or could be two."""

    def __init__(self, position: int, cause: str) -> None:
        self.position, self.cause = position, cause


def seconds(
    texts: Sequence[str], dayfirst: bool | None, if_unclear: bool | None = None
) -> tuple[Array, bool | None]:
    """Seconds since 1970 in UTC, with NaN for an empty text; and whether the day came first."""
    cells = pd.Series(texts, dtype="str")
    numbered = cells.str.match(_PARTS).to_numpy()
    if numbered.any():
        reordered, dayfirst = _year_first(cells[numbered], dayfirst, if_unclear)
        cells = cells.mask(numbered, reordered)
    # Without a digit there is no date, though pandas reads `now` and `May` as one.
    readable = cells.str.contains(r"\d")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(cells.where(readable), format="ISO8601", utc=True, errors="coerce")
        # Each later try is slower, and gets only what the earlier ones could not read.
        for spelling in (None, "mixed"):
            rest = dates.isna() & readable
            if rest.any():
                whole = cells[rest].str.replace(_SHORT_YEAR, _with_century, regex=True)
                more = pd.to_datetime(whole, format=spelling, utc=True, errors="coerce")
                dates = dates.dt.as_unit("us").mask(rest, more.dt.as_unit("us"))
    wrong = (dates.isna() & (cells != "")).to_numpy()
    if wrong.any():
        raise Unclear(int(wrong.argmax()), "is not a date. Correct it, or list it in `missing`")
    micro = dates.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(micro), np.nan, micro.astype(np.int64) / 1e6), dayfirst


def from_serial(days: Array) -> Array:
    """Seconds since 1970, from a spreadsheet's days since the end of 1899."""
    return np.round((days - _SERIAL_OF_1970) * 86400)


def could_be_serial(days: Array, first_year: int, last_year: int) -> bool:
    years = 1970 + (days[~np.isnan(days)] - _SERIAL_OF_1970) / 365.25
    return bool(len(years) and first_year <= years.min() and years.max() <= last_year)


def _with_century(match: re.Match[str]) -> str:
    """The parser's own choice of century moves with today's date."""
    return match["day"] + ("19" if int(match["year"]) >= _FIRST_YEAR else "20") + match["year"]


def _year_first(
    cells: pd.Series, dayfirst: bool | None, if_unclear: bool | None
) -> tuple[pd.Series, bool | None]:
    first, second, year, time = (
        cells.str.replace(_PARTS, rf"\{n}", regex=True) for n in (1, 2, 3, 4)
    )
    a, b = first.astype(int), second.astype(int)
    if dayfirst is None:
        dayfirst = True if (a > 12).any() else False if (b > 12).any() else if_unclear
    if dayfirst is None and (a != b).any():
        raise Unclear(
            int((a != b).idxmax()),
            "could have the day or the month first. Add dayfirst=true or dayfirst=false",
        )
    day, month = (first, second) if dayfirst else (second, first)
    if (wrong := month.astype(int) > 12).any():
        order = "day" if dayfirst else "month"
        raise Unclear(
            int(wrong.idxmax()), f"is not a date with the {order} first, as the others are"
        )
    early = year.astype(int) < _FIRST_YEAR
    century = pd.Series(np.where(early, "20", "19"), index=year.index, dtype="str")
    year = year.where(year.str.len() == 4, century + year)
    date = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)
    return date + time.str.lstrip(","), dayfirst
