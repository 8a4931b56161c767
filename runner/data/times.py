"""The time column, whose order decides what is past and what is future."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from runner.data.calendar import with_parts
from runner.data.columns import ColumnParser
from runner.data.table import Column, Kind, number_text

_YEAR, _MONTH, _DAY = r"(19|20)\d\d", r"(0[1-9]|1[012])", r"(0[1-9]|[12]\d|3[01])"
# A spreadsheet drops a number's leading zero, and a fraction's trailing ones.
_FIRST_MONTH, _FIRST_DAY = r"(0?[1-9]|1[012])", r"(0?[1-9]|[12]\d|3[01])"
_PERIOD = r"([1-9]|[1-4]\d|5[0-3])"
_YEAR_FIRST = rf"{_YEAR}{_MONTH}{_DAY}?"
_YEAR_LAST = (
    rf"({_FIRST_DAY}{_MONTH}|{_FIRST_MONTH}{_DAY})({_YEAR}|\d\d)",
    rf"{_FIRST_MONTH}{_YEAR}",
    rf"0?{_PERIOD}[.,](19|20?)\d{{1,2}}",
)


def read(parser: ColumnParser, name: str, kind: Kind | None) -> Column:
    column = parser.complete(name, "time", kind)
    if column.kind == "category":
        if not all(level.isdecimal() for level in column.levels):
            raise parser.table.error(name, 0, f"{column.text(0)!r} is neither a date nor a number.")
        column = Column(name, "number", np.array(column.levels, dtype=float)[column.values])
    cells = parser.table.columns[parser.table.names.index(name)]
    if column.kind == "number" and kind != "number":
        texts = pc.unique(cells).cast(pa.string())
        if _are_dates_out_of_order(texts):
            raise parser.table.error(
                name,
                0,
                f"{texts[0].as_py()!r} and the other cells look like dates, which as numbers "
                "would not be in the order of time. Write them as 2024-01-31 or 2024-01 or, if a "
                f"larger number is always later, add 'numeric=[{name}]'.",
            )
    return column


def _are_dates_out_of_order(texts: Any) -> bool:
    def every(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(texts, f"^({pattern})$")).as_py())

    if every(rf"{_YEAR}[.,]{_PERIOD}"):  # 2021.10 is no later than 2021.1.
        return len(pc.unique(pc.utf8_length(texts))) > 1
    if every(r"\d{5}") and len(pc.unique(pc.utf8_slice_codeunits(texts, 3))) > 20:
        return False  # A spreadsheet's serial dates end in more "years" than real dates do.
    return not every(_YEAR_FIRST) and any(map(every, _YEAR_LAST))


def calendar(time: Column) -> Column | None:
    """Models see the parts of the time, and not the time itself, which every test row exceeds."""
    dated = with_parts(time) if time.kind == "date" else time
    return replace(dated, kind="calendar") if dated.parts else None


def summary(column: Column) -> str:
    ends = column.values.min(), column.values.max()
    if column.kind == "date":
        return "dates, {} to {}".format(*(np.datetime64(int(e // 86400), "D") for e in ends))
    return "numbers, {} to {}".format(*map(number_text, ends))
