"""The parts of a date that repeat: its weekday, month, day of the year and hour."""

from dataclasses import replace

import numpy as np

from runner.core.arrays import Array
from runner.data.table import Column

_HOUR, _DAY = 3600, 86400
# For each part: the least span that shows it repeating, and the step that is too coarse for it.
_NEEDS = {
    "weekday": (14 * _DAY, 7 * _DAY),
    "month": (365 * _DAY, 365 * _DAY),
    "day_of_year": (365 * _DAY, 28 * _DAY),
    "hour": (2 * _DAY, 23 * _HOUR),
}
_LEVELS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": tuple(str(month) for month in range(1, 13)),
    "hour": tuple(str(hour) for hour in range(24)),
}


def with_parts(column: Column) -> Column:
    """A column of dates, with the parts that its span and its steps can support."""
    times = np.unique(column.values[~column.missing])
    if len(times) < 2:
        return column
    span, step = times[-1] - times[0], np.diff(times).min()
    supported = (
        name for name, (least, coarse) in _NEEDS.items() if span >= least and step < coarse
    )
    return replace(column, parts=tuple(name for name in supported if np.ptp(_part(name, times))))


def part_columns(column: Column) -> list[Column]:
    """The day of the year is a number, and the other parts are categories."""
    missing, columns = column.missing, []
    for part in column.parts:
        name, values = f"{column.name}_{part}", _part(part, np.nan_to_num(column.values))
        if part in _LEVELS:
            columns.append(Column(name, "category", np.where(missing, -1, values), _LEVELS[part]))
        else:
            columns.append(Column(name, "number", np.where(missing, np.nan, values)))
    return columns


def _part(name: str, seconds: Array) -> Array:
    days = (seconds // _DAY).astype(np.int64)
    if name == "hour":
        return (seconds % _DAY // _HOUR).astype(np.int64)
    if name == "weekday":
        return (days + 3) % 7  # 1970 began on a Thursday.
    dates = days.astype("datetime64[D]")
    if name == "month":
        return dates.astype("datetime64[M]").astype(np.int64) % 12
    return (dates - dates.astype("datetime64[Y]")).astype(np.int64) + 1
