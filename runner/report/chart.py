"""A figure as plain values, so that it can be hashed, and drawn by another process."""

from typing import Literal

from msgspec import Struct


class Series(Struct):
    """One line, or one set of points."""

    label: str
    style: int
    """A model keeps its style through all figures; -1 is the baseline's."""
    x: list[float]
    y: list[float] = []
    low: list[float] = []
    high: list[float] = []
    mark: tuple[float, float] | None = None
    filled: bool = True
    rings: list[int] = []
    """The positions of the points to draw a ring around."""


class Chart(Struct):
    """All that is drawn in one figure."""

    kind: Literal["intervals", "curves", "lines", "points", "cloud", "ranks"]
    x_label: str
    y_label: str
    series: list[Series]
    guide: Literal["diagonal"] | float | None = None
    x_names: list[str] = []
    log_x: bool = False
    unit_square: bool = False
    bars: list[list[int]] = []
    """Of `ranks`: the positions of the series that each bar joins."""
    breaks: list[float] = []
    whole_x: bool = False
    ranks_y: bool = False
